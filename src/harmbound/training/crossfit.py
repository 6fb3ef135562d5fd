"""Penalised linear models, fitted once for each fold so that every row gets a score from a model that never saw it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from harmbound.certificates.columns import Floats
from harmbound.training.design import Design, Singles

_WIDEST_GRAM = 600
_PENALTIES = np.geomspace(3e4, 0.3, 21)
_MOST_STEPS = 100
_MOST_REFITS = 6
_TOLERANCE = 5e-3

Preconditioner = Callable[[Floats], Floats]


class Fit(NamedTuple):
    """The folds' average weights, and each row's held-out score less its intercept."""

    weights: Floats
    held_out: Singles


def sigmoid(scores: Singles) -> Singles:
    """The logistic function through tanh, which NumPy vectorises and which cannot overflow."""
    values: Singles = np.tanh(scores * np.float32(0.5))
    values += 1
    values *= 0.5
    return values


class CrossFitter:
    """Fits all folds at once by conjugate gradients with Newton step lengths: two matrix products a step.

    With few features, the Gram matrix picks the penalty by generalised cross-validation and preconditions the
    steps. With many, the penalty falls until the held-out error stops improving.
    """

    def __init__(self, design: Design, folds: list[slice]) -> None:
        self.design, self.folds = design, folds
        self.penalised = np.append(np.ones(design.width - 1), 0.0)
        self.grams: list[Floats] = []
        self.lightest = 1e-3
        if design.width <= _WIDEST_GRAM:
            parts = [design.gram(fold) for fold in folds]
            whole = np.add.reduce(parts)
            self.grams = [whole - part for part in parts]
            spectrum, self.axes = np.linalg.eigh(whole[:-1, :-1])
            self.spectrum = spectrum.clip(min=0)
            self.lightest += 1e-6 * float(spectrum[-1])  # clear of single precision's rounding

    def ridge(self, target: Floats) -> Fit:
        """Least squares."""
        singles = target.astype(np.float32)
        if not self.grams:
            return self._fit(*self._path(singles)[1:])
        moments = self.design.backward(self._training(np.tile(singles, (len(self.folds), 1))))
        weights = self._newton(self._penalty(singles), 1.0)(moments)
        return self._fit(weights, self.design.forward(weights))

    def logistic(self, labels: Floats) -> Fit:
        """Logistic regression. It starts from the penalty that suits least squares, which is too heavy for
        skewed features and well-separated classes, and lightens it while the held-out loss improves.
        """
        singles = labels.astype(np.float32)
        rate = (labels.sum() + 0.5) / (len(labels) + 1)
        curvature = rate * (1 - rate)
        penalty = curvature * (self._penalty(singles) if self.grams else self._path(singles)[0])
        start = np.zeros((len(self.folds), self.design.width))
        start[:, -1] = np.log(rate / (1 - rate))
        weights, scores = self._minimise(singles, True, penalty, start, self._newton(penalty, curvature))
        for _ in range(_MOST_REFITS):
            lighter = max(self._lighter(penalty, curvature, weights), curvature * self.lightest)
            if lighter > penalty / 2:
                break
            trial = self._minimise(singles, True, lighter, weights, self._newton(lighter, curvature))
            if self._log_loss(trial[1], singles) >= self._log_loss(scores, singles):
                break
            penalty, (weights, scores) = lighter, trial
        return self._fit(weights, scores)

    def _lighter(self, penalty: float, curvature: float, weights: Floats) -> float:
        """MacKay's evidence update: the effective number of weights over their squared length."""
        if not self.grams:
            return penalty / 4
        effective = float((self.spectrum / (self.spectrum + penalty / curvature)).sum())
        return max(effective / (float(np.square(weights[:, :-1]).sum(axis=1).mean()) + 1e-300), penalty / 30)

    def _log_loss(self, scores: Singles, labels: Singles) -> float:
        return float(np.logaddexp(0, self._held_out(scores) * (1 - 2 * labels)).mean())

    def _training(self, values: Singles) -> Singles:
        """Zero each fold's own rows."""
        for index, fold in enumerate(self.folds):
            values[index, fold] = 0
        return values

    def _held_out(self, scores: Singles) -> Singles:
        return np.concatenate([scores[index, fold] for index, fold in enumerate(self.folds)])

    def _fit(self, weights: Floats, scores: Singles) -> Fit:
        # A fold's intercept leans away from its own rows' targets, which would look like signal.
        return Fit(weights.mean(axis=0), self._held_out(scores - weights[:, -1:].astype(np.float32)))

    def _penalty(self, target: Singles) -> float:
        centred = target - target.mean()
        loadings = (self.design.backward(centred[None])[0, :-1] @ self.axes) ** 2
        damped = self.spectrum + _PENALTIES[:, None]
        errors = float(centred @ centred) - (loadings * (damped + _PENALTIES[:, None]) / damped**2).sum(
            axis=1
        )
        freedom = len(target) - 1 - (self.spectrum / damped).sum(axis=1)
        scores = np.where(
            freedom > 0.1 * len(target), errors.clip(min=0) / freedom.clip(min=1e-9) ** 2, np.inf
        )
        return max(float(_PENALTIES[scores.argmin()]), self.lightest)

    def _newton(self, penalty: float, curvature: float) -> Preconditioner:
        if not self.grams:
            return lambda gradient: gradient
        ridge = np.diag(penalty * self.penalised)
        factors = [cho_factor(curvature * gram + ridge, check_finite=False) for gram in self.grams]
        return lambda gradient: np.array(
            [
                cho_solve(factor, row, check_finite=False)
                for factor, row in zip(factors, gradient, strict=True)
            ]
        )

    def _path(self, target: Singles) -> tuple[float, Floats, Singles]:
        weights = np.zeros((len(self.folds), self.design.width))
        weights[:, -1] = target.mean()
        fits = []
        for penalty in _PENALTIES[::2]:
            weights, scores = self._minimise(target, False, penalty, weights, lambda gradient: gradient)
            fits.append((float(np.square(self._held_out(scores) - target).mean()), penalty, weights, scores))
            if len(fits) > 1 and fits[-1][0] > fits[-2][0] * (1 + 1e-3):
                break
        return min(fits, key=lambda fit: fit[0])[1:]

    def _minimise(
        self, target: Singles, logistic: bool, penalty: float, weights: Floats, precondition: Preconditioner
    ) -> tuple[Floats, Singles]:
        scores, ridge = self.design.forward(weights), penalty * self.penalised
        direction, before = np.zeros_like(weights), np.zeros_like(weights)
        size, first = np.full(len(weights), np.inf), None
        for _ in range(_MOST_STEPS):
            fitted = sigmoid(scores) if logistic else scores
            gradient = self.design.backward(self._training(fitted - target)) + ridge * weights
            bent = precondition(gradient)
            carry = (_dots(bent, gradient - before) / size).clip(0, 10)
            before, size = gradient, _dots(bent, gradient).clip(min=1e-30)
            first = size if first is None else first
            if (size <= _TOLERANCE**2 * first + 1e-8).all():
                break
            direction = carry[:, None] * direction - bent
            change = self.design.forward(direction)
            weighted = self._training(change * (fitted * (1 - fitted) + 1e-3) if logistic else change.copy())
            curve = _dots(weighted, change) + _dots(ridge * direction, direction)
            step = (-_dots(gradient, direction) / curve.clip(min=1e-30))[:, None]
            weights = weights + step * direction
            scores += step.astype(np.float32) * change
        return weights, scores


def _dots(left: Floats | Singles, right: Floats | Singles) -> Floats:
    return np.asarray(np.vecdot(left, right), dtype=float)
