"""Measure the harm in models, and train models that come with a statistical guarantee.

The names in `__all__` are the public interface. They load on first use, so importing harmbound is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from harmbound._version import __version__
from harmbound.errors import HarmboundError, HarmboundWarning, NoSolutionFound

if TYPE_CHECKING:
    from harmbound.certificates.audit import certify
    from harmbound.certificates.certificate import Certificate
    from harmbound.constraints.presets import preset
    from harmbound.data.liar import load_liar
    from harmbound.text.features import TextFeatures
    from harmbound.training.classifier import SeldonianClassifier
    from harmbound.training.features import TableFeatures
    from harmbound.training.storage import load, save

__all__ = [
    "Certificate",
    "HarmboundError",
    "HarmboundWarning",
    "NoSolutionFound",
    "SeldonianClassifier",
    "TableFeatures",
    "TextFeatures",
    "__version__",
    "certify",
    "load",
    "load_liar",
    "preset",
    "save",
]

_HOMES = {
    "Certificate": "certificates.certificate",
    "SeldonianClassifier": "training.classifier",
    "TableFeatures": "training.features",
    "TextFeatures": "text.features",
    "certify": "certificates.audit",
    "load": "training.storage",
    "load_liar": "data.liar",
    "preset": "constraints.presets",
    "save": "training.storage",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'harmbound' has no attribute {name!r}")
    return getattr(import_module(f"harmbound.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
