"""Candidate selection: from candidate rows alone, models ordered from most likely to pass to most accurate.

The most accurate classifier under constraints on rates thresholds the label's probability plus a multiple of
each row's expected effect on each rate. So a logistic model of the label and a ridge model of each effect are
cross-fitted once, and the search runs over their few mixing weights, on held-out scores. Every mix is still one
linear model, a step costs nothing in the number of features, and the margins are honest about new rows.
"""

from typing import Any, NamedTuple

import numpy as np

from harmbound.certificates.columns import Floats, fingerprint
from harmbound.training.crossfit import CrossFitter, Fit, sigmoid
from harmbound.training.design import Design, Matrix, Singles
from harmbound.training.search import Search
from harmbound.training.surrogate import Rates, Surrogate
from harmbound.training.task import Task

_REDUNDANT = 0.02  # a score is left out when earlier ones explain all but this share of its variance
_LABEL_WEIGHT = (
    0.3  # accuracy is judged mostly against held-out probabilities, which are steadier than labels
)


class Linear(NamedTuple):
    coefficients: Floats
    intercept: float

    def scores(self, features: Matrix) -> Floats:
        scores: Floats = features @ self.coefficients + self.intercept
        return scores

    def fingerprint(self) -> str:
        return fingerprint([self.coefficients, np.array([self.intercept])])


class Ladder(NamedTuple):
    rungs: list[Linear]
    unconstrained: Linear


def _effects(task: Task, rates: Rates) -> list[Floats]:
    """What the corrections should predict: each row's effect on each rate, and the groups that it is in."""
    distinct: dict[bytes, Floats] = {}
    for column in (*np.sign(rates.slopes), *task.masks):
        signs = column.astype(np.int8)
        if signs.min() < signs.max() and (-signs).tobytes() not in distinct:
            distinct[signs.tobytes()] = signs.astype(float)
    return list(distinct.values())


def _orthonormal(fits: list[Fit]) -> tuple[Singles, Floats]:
    """Uncorrelated held-out scores of unit variance, then a row of ones; and the weights behind each row."""
    rows, width = len(fits[0].held_out), len(fits[0].weights)
    scores: list[Any] = [np.ones(rows, dtype=np.float32)]
    weights = [np.eye(1, width, width - 1)[0]]
    for fit in fits:
        overlaps = np.array([float(score @ fit.held_out) / rows for score in scores])
        rest = fit.held_out - overlaps.astype(np.float32) @ scores
        spread = float(rest.std())
        if spread**2 > _REDUNDANT * fit.held_out.var() + 1e-16:
            scores.append(rest / spread)
            weights.append((np.append(fit.weights[:-1], 0.0) - overlaps @ weights) / spread)
    return np.array([*scores[1:], scores[0]]), np.array([*weights[1:], weights[0]])


def build_ladder(design: Design, folds: list[slice], task: Task, safety_ratio: float) -> Ladder:
    """`safety_ratio` is the number of safety units for each candidate unit."""
    fitter, rates = CrossFitter(design, folds), Rates(task)
    label = fitter.logistic(task.labels.astype(float))
    plain = Linear(*design.unscaled(label.weights))
    spread = float(label.held_out.std())
    if spread < 1e-7 or not rates.slopes.any(axis=1).all():
        return Ladder([plain], plain)  # the features say nothing, or a group has no candidate rows
    basis, weights = _orthonormal([label, *map(fitter.ridge, _effects(task, rates))])
    chances = sigmoid(label.held_out + np.float32(label.weights[-1])).astype(float)
    chances += _LABEL_WEIGHT * (task.labels - chances)
    start = np.zeros(len(basis))
    start[0], start[-1] = 1.0, (label.weights[-1] + label.held_out.mean()) / spread
    mixes = Search(Surrogate(task, rates, basis, chances, safety_ratio), spread).climb(start)
    if task.decisions == "hard":  # the scale is free, so give scores the spread of the label's log-odds
        mixes = [mix * spread / (np.linalg.norm(mix[:-1]) + 1e-9) for mix in mixes]
    return Ladder([Linear(*design.unscaled(mix @ weights)) for mix in mixes], plain)
