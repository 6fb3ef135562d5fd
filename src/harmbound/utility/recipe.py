"""The settings that decide what training computes."""

import math
from dataclasses import dataclass
from typing import Literal

from harmbound.errors import InputError

Precision = Literal["fp32", "bf16"]
DEFAULT_BASE = "FacebookAI/roberta-large"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """AdamW at a constant rate on the logistic loss. The defaults are those of Hendrycks et al. (2021).

    `batch_size` counts examples a step over all processes. `max_tokens` cuts longer training texts, with a
    warning; None cuts nothing. `freeze` holds the embeddings and that many lowest layers fixed. `validation`
    is the share of rows held out. `precision="bf16"` runs matrix products in bfloat16 over float32 weights.
    """

    learning_rate: float = 1e-5
    batch_size: int = 16
    epochs: int = 2
    weight_decay: float = 0.01
    max_tokens: int | None = 64
    freeze: int | None = None
    validation: float = 0.05
    precision: Precision = "fp32"
    seed: int = 0

    def __post_init__(self) -> None:
        rules = {
            "learning_rate": (0 < self.learning_rate < math.inf, "above 0"),
            "batch_size": (_whole(self.batch_size, 1), "a whole number, at least 1"),
            "epochs": (_whole(self.epochs, 0), "a whole number, at least 0"),
            "weight_decay": (0 <= self.weight_decay < math.inf, "at least 0"),
            "max_tokens": (self.max_tokens is None or _whole(self.max_tokens, 4), "a whole number, at least 4"),
            "freeze": (self.freeze is None or _whole(self.freeze, 0), "a whole number, at least 0"),
            "validation": (0 <= self.validation < 1, "a share, at least 0 and under 1"),
            "precision": (self.precision in ("fp32", "bf16"), "fp32 or bf16"),
            "seed": (_whole(self.seed, 0), "a whole number, at least 0"),
        }
        for name, (holds, wanted) in rules.items():
            if not holds:
                raise InputError(f"{name.replace('_', ' ')} must be {wanted}, not {getattr(self, name)!r}")


def _whole(value: object, least: int) -> bool:
    return isinstance(value, int) and value >= least


STAGE_ONE = Recipe()
STAGE_TWO = Recipe(batch_size=8, max_tokens=None, validation=0.1)
