"""Accuracy and safety margins as smooth functions of a few mixing weights, on held-out scores."""

import math
from typing import NamedTuple

import numpy as np

from harmbound.certificates.classification import rate_measures
from harmbound.certificates.columns import Floats
from harmbound.certificates.forecast import Forecast
from harmbound.certificates.rules import measure_names
from harmbound.training.crossfit import sigmoid
from harmbound.training.design import Singles
from harmbound.training.task import Task


class Rates:
    """Every mean is affine in the rows' decisions: `base + slopes @ decisions`."""

    def __init__(self, task: Task) -> None:
        rows = len(task.labels)
        when_negative = rate_measures(measure_names(task.rules), task.labels, np.zeros(rows), task.decisions)
        self.slopes = np.zeros((len(task.members), rows), dtype=np.float32)
        self.base = np.zeros(len(task.members))
        for index, (mean, members) in enumerate(task.members.items()):
            measure = when_negative[mean.measure]
            covered = members.rows if measure.rows is None else members.rows & measure.rows
            weights = covered.astype(float)
            if task.clusters is not None:
                weights /= np.bincount(task.clusters, weights).clip(min=1)[task.clusters]
            weights /= max(weights.sum(), 1.0)
            self.base[index] = weights @ measure.values
            self.slopes[index] = weights * (1 - 2 * measure.values)


class Outlook(NamedTuple):
    """A model's accuracy, margins and standard deviation of outputs, each with its gradient."""

    accuracy: float
    accuracy_slope: Floats
    margins: Floats
    margin_slopes: Floats
    spread: float
    spread_slope: Floats


class Surrogate:
    """A model's score is `mix @ basis`, where the rows of `basis` are orthonormal but for a last row of ones."""

    def __init__(
        self, task: Task, rates: Rates, basis: Singles, chances: Floats, safety_ratio: float
    ) -> None:
        self.rates, self.basis, self.hard = rates, basis, task.decisions == "hard"
        evidence = task.evidence((chances > np.median(chances)).astype(float))
        self.forecast = Forecast(task.rules, evidence, safety_ratio)
        self.pooling = np.array([_pooling(sample.lows) for sample in evidence.samples.values()])
        self.floor = 1 - float(chances.mean())
        gains = ((2 * chances - 1) / len(chances)).astype(np.float32)
        self.linear = np.vstack([gains, rates.slopes])
        self.sizes = np.abs(rates.slopes)

    def _scale(self, mix: Floats, sharpness: float) -> float:
        """Hard decisions are blurred by a sigmoid with `sharpness` per standard deviation of the score."""
        return sharpness / (float(np.linalg.norm(mix[:-1])) + 1e-9) if self.hard else 1.0

    def _positive(self, mix: Floats, sharpness: float) -> Singles:
        return sigmoid((mix * self._scale(mix, sharpness)).astype(np.float32) @ self.basis)

    def accuracy(self, mix: Floats, sharpness: float) -> float:
        return self.floor + float(self.linear[0] @ self._positive(mix, sharpness))

    def actual(self, mix: Floats) -> Outlook:
        """The outlook of the decisions that the model would really make. It has no use for gradients."""
        if not self.hard:
            return self.smooth(mix, 0.0)
        return self._outlook((mix.astype(np.float32) @ self.basis > 0).astype(np.float32))

    def smooth(self, mix: Floats, sharpness: float) -> Outlook:
        outlook = self._outlook(self._positive(mix, sharpness))
        if not self.hard:
            return outlook
        scale = self._scale(mix, sharpness)
        chain = scale * (
            np.eye(len(mix)) - np.outer(mix, np.append(mix[:-1], 0.0)) * (scale / sharpness) ** 2
        )
        return outlook._replace(
            accuracy_slope=outlook.accuracy_slope @ chain, margin_slopes=outlook.margin_slopes @ chain
        )

    def _outlook(self, positive: Singles) -> Outlook:
        doubt = positive * (1 - positive)
        moving = self.basis * doubt
        totals, slopes = (self.linear @ positive).astype(float), (self.linear @ moving.T).astype(float)
        means = self.rates.base + totals[1:]
        variances, variance_slopes = means * (1 - means), (1 - 2 * means)[:, None] * slopes[1:]
        spread, spread_slope = 0.5, np.zeros(len(self.basis))
        if not self.hard:
            centred = positive - positive.mean()
            spread = math.sqrt(centred @ centred / len(centred)) + 1e-12
            spread_slope += moving @ centred / (len(centred) * spread)
            # A value is p or 1 - p, so either way its square falls short of it by p * (1 - p).
            variances -= self.sizes @ doubt
            variance_slopes -= (self.sizes * (1 - 2 * positive)) @ moving.T
        margins = self.forecast.margins(means, variances * self.pooling)
        margin_slopes = margins.by_mean @ slopes[1:] + (margins.by_variance * self.pooling) @ variance_slopes
        return Outlook(self.floor + totals[0], slopes[0], margins.values, margin_slopes, spread, spread_slope)


def _pooling(values: Floats) -> float:
    """The share of the variance of 0/1 rows that is left once they are averaged within units."""
    rows = values.mean() * (1 - values.mean())
    return float(values.var() / rows) if rows > 0 else 1.0
