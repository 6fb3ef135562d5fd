"""Figures and pages, drawn from results. The names in `__all__` load on first use."""

from typing import TYPE_CHECKING

from harmbound._lazy import lazy_attributes

if TYPE_CHECKING:
    from harmbound.reports.experiment_figures import plot_experiments
    from harmbound.reports.saved import write_report

__all__ = ["plot_experiments", "write_report"]

__getattr__ = lazy_attributes(__name__, {"plot_experiments": "experiment_figures", "write_report": "saved"})


def __dir__() -> list[str]:
    return __all__
