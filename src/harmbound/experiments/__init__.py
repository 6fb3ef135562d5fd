"""Seldonian experiments: how much data a guarantee needs, what it costs, and how often each method breaks the rule."""

from harmbound.experiments.liar import liar_studies
from harmbound.experiments.runner import run
from harmbound.experiments.spec import Experiment
from harmbound.experiments.summary import summarise

__all__ = ["Experiment", "liar_studies", "run", "summarise"]
