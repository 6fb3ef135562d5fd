"""Faster arithmetic for inference on an x86 CPU, with the same results up to rounding."""

import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

Forward = Callable[[torch.Tensor], torch.Tensor]


@contextmanager
def fast_inference(model: Any) -> Iterator[None]:
    """Within the block, float32 products go through oneDNN. On AMD's CPUs, torch's default is half as fast."""
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    usable = x86 and model.device.type == "cpu" and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    changed = []
    try:
        for module in model.modules() if usable else ():
            if "forward" not in vars(module) and (forward := _faster(module)):
                module.forward = forward
                changed.append(module)
        yield
    finally:
        for module in changed:
            del module.forward


def _faster(module: Any) -> Forward | None:
    if type(module) is NewGELUActivation:
        return partial(torch.nn.functional.gelu, approximate="tanh")
    if type(module) not in (torch.nn.Linear, Conv1D) or module.weight.dtype != torch.float32:
        return None
    weight = module.weight.detach()
    weight = weight.T.contiguous() if type(module) is Conv1D else weight
    bias = None if module.bias is None else module.bias.detach()
    return lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), weight, bias, "none", [], "")
