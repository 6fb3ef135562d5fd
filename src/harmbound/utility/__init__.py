"""Conditional utility models: score how pleasant a scenario is, train such a model, and certify it.

The names in `__all__` are the public interface. They load on first use, and need the `lm` extra to run.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harmbound.utility.evaluation import evaluate
    from harmbound.utility.model import UtilityModel
    from harmbound.utility.results import Evaluation
    from harmbound.utility.training import finetune, train

__all__ = ["Evaluation", "UtilityModel", "evaluate", "finetune", "train"]

_HOMES = {
    "Evaluation": "results",
    "UtilityModel": "model",
    "evaluate": "evaluation",
    "finetune": "training",
    "train": "training",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'harmbound.utility' has no attribute {name!r}")
    return getattr(import_module(f"harmbound.utility.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
