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

__all__ = [
    "Certificate",
    "HarmboundError",
    "HarmboundWarning",
    "NoSolutionFound",
    "__version__",
    "certify",
    "preset",
]

_HOMES = {
    "Certificate": "certificates.certificate",
    "certify": "certificates.audit",
    "preset": "constraints.presets",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'harmbound' has no attribute {name!r}")
    return getattr(import_module(f"harmbound.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
