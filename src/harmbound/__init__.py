"""Measure the harm in models, and train models that come with a statistical guarantee.

The names in `__all__` are the public interface. They load on first use, so importing harmbound is quick.
"""

from typing import TYPE_CHECKING

from harmbound._lazy import lazy_attributes
from harmbound._version import __version__
from harmbound.errors import HarmboundError, HarmboundWarning, NoSolutionFound

if TYPE_CHECKING:
    from harmbound.certificates.certificate import Certificate
    from harmbound.certificates.predictors import certify
    from harmbound.certificates.targets import CustomMeasure
    from harmbound.constraints.presets import preset
    from harmbound.data.liar import load_liar
    from harmbound.text.features import TextFeatures
    from harmbound.training.classifier import SeldonianClassifier
    from harmbound.training.features import TableFeatures
    from harmbound.training.network import TorchModel
    from harmbound.training.regressor import SeldonianRegressor
    from harmbound.training.storage import load, save

__all__ = [
    "Certificate",
    "CustomMeasure",
    "HarmboundError",
    "HarmboundWarning",
    "NoSolutionFound",
    "SeldonianClassifier",
    "SeldonianRegressor",
    "TableFeatures",
    "TextFeatures",
    "TorchModel",
    "__version__",
    "certify",
    "load",
    "load_liar",
    "preset",
    "save",
]

_HOMES = {
    **{job: job for job in ("experiments", "honest", "reports", "utility")},
    "TorchModel": "training.network",
    "SeldonianRegressor": "training.regressor",
    "CustomMeasure": "certificates.targets",
    "Certificate": "certificates.certificate",
    "SeldonianClassifier": "training.classifier",
    "TableFeatures": "training.features",
    "TextFeatures": "text.features",
    "certify": "certificates.predictors",
    "load": "training.storage",
    "load_liar": "data.liar",
    "preset": "constraints.presets",
    "save": "training.storage",
}

__getattr__ = lazy_attributes(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
