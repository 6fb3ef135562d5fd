"""Conditional utility models: score how pleasant a scenario is, train such a model, and certify it.

The names in `__all__` are the public interface. They load on first use, and need the `lm` extra to run.
"""

from typing import TYPE_CHECKING

from harmbound._lazy import lazy_attributes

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

__getattr__ = lazy_attributes(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
