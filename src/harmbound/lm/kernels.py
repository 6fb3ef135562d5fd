"""Faster CPU kernels for the two operations that dominate a transformer: linear layers and dropout.

PyTorch sends float32 matrix products to MKL, which is slow on AMD processors, and draws one random
number for each element that dropout sees. The replacements compute the same functions.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_LEVELS = 2**16
_SMALLEST_WEIGHT = 2**14  # Under this many elements, oneDNN's set-up costs more than it saves.


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return result


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        for_inputs, for_weight, for_bias = ctx.needs_input_grad
        rows = gradient.reshape(-1, weight.shape[0])
        return (
            _product(rows, weight.t()).view(inputs.shape) if for_inputs else None,
            _product(rows.t(), inputs.reshape(-1, weight.shape[1]).t()) if for_weight else None,
            rows.sum(0) if for_bias else None,
        )


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    plain = input.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    large = weight.dim() == 2 and weight.numel() >= _SMALLEST_WEIGHT and input.dim() > 1 and input.numel() > 0
    if not (plain and large):
        return functional.linear(input, weight, bias)
    result: Tensor = _Linear.apply(input, weight, bias)  # type: ignore[no-untyped-call]
    return result


def _dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Dropout that cuts each 64-bit draw into four, so `p` is rounded to a multiple of 1/65,536."""
    dropped = round(p * _LEVELS)
    if not training or inplace or not 0 < dropped < _LEVELS:
        return functional.dropout(input, p, training, inplace)
    words = torch.empty((input.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(torch.int16)[: input.numel()].view(input.shape)
    kept = (draws >= dropped - _LEVELS // 2).view(torch.uint8).to(input.dtype)
    return input * kept * (_LEVELS / (_LEVELS - dropped))


_REPLACEMENTS: dict[Callable[..., Any], Callable[..., Any]] = {functional.dropout: _dropout}
if torch.backends.cpu.get_cpu_capability().startswith("AVX") and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
):
    _REPLACEMENTS[functional.linear] = _linear


class _Kernels(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        return _REPLACEMENTS.get(func, func)(*args, **(kwargs or {}))


def fast_kernels(device: torch.device) -> AbstractContextManager[object]:
    """A context in which any model on the CPU uses the faster kernels. Other devices are left alone."""
    return _Kernels() if device.type == "cpu" else nullcontext()
