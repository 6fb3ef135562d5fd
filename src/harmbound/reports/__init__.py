"""Figures and pages, drawn from results."""

from harmbound.reports.experiment_figures import plot_experiments

__all__ = ["plot_experiments"]
