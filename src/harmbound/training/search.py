"""The most accurate mix of scores at each of several safety margins."""

from functools import lru_cache

import numpy as np
from scipy.optimize import minimize

from harmbound.certificates.audit import TRIVIAL_SPREAD
from harmbound.certificates.columns import Floats
from harmbound.training.surrogate import Outlook, Surrogate

# Margins, in standard deviations. A rung at 0 has an even chance of passing.
_TARGETS = (-1.0, -0.5, 0.0, 0.5, 1.0, 1.6, 2.4, 3.4)
_SHORTFALL_COST = 30.0  # points of accuracy that one standard deviation of a missed margin is worth
# Flat probabilities pass most parity rules, so without this floor the search would settle for a useless model.
_LEAST_SPREAD = 1.4 * TRIVIAL_SPREAD


class _Problem:
    """Maximise accuracy with every margin at `target`. A point is a mix and then the shortfall that it is allowed."""

    def __init__(self, surrogate: Surrogate, target: float, sharpness: float) -> None:
        self.hard, self.target, self.sharpness = surrogate.hard, target, sharpness
        self._seen = lru_cache(maxsize=None)(lambda mix: surrogate.smooth(np.frombuffer(mix), sharpness))

    def at(self, point: Floats) -> Outlook:
        return self._seen(point[:-1].tobytes())

    def cost(self, point: Floats) -> float:
        return float(_SHORTFALL_COST * point[-1] - 100 * self.at(point).accuracy)

    def cost_slope(self, point: Floats) -> Floats:
        return np.append(-100 * self.at(point).accuracy_slope, _SHORTFALL_COST)

    def slack(self, point: Floats) -> Floats:
        """Randomised decisions must also be neither sharper than the rows can support, nor flat."""
        outlook, weights = self.at(point), point[:-2]
        margins: Floats = outlook.margins + point[-1] - self.target
        if self.hard:
            return margins
        room = self.sharpness - weights @ weights / self.sharpness
        return np.append(margins, [room, np.log(outlook.spread / _LEAST_SPREAD)])

    def slack_slopes(self, point: Floats) -> Floats:
        outlook = self.at(point)
        slopes = np.zeros((len(outlook.margins) + (0 if self.hard else 2), len(point)))
        slopes[: len(outlook.margins), :-1], slopes[: len(outlook.margins), -1] = outlook.margin_slopes, 1.0
        if not self.hard:
            slopes[-2, :-2] = -2 * point[:-2] / self.sharpness
            slopes[-1, :-1] = outlook.spread_slope / outlook.spread
        return slopes

    def point(self, mix: Floats) -> Floats:
        point = np.append(mix, 0.0)
        point[-1] = max(0.0, self.target - self.at(point).margins.min())
        return point

    def solve(self, mix: Floats) -> Floats:
        """By sequential quadratic programming. The result is never worse than the start."""
        start, reach = self.point(mix), 3 * self.sharpness
        found = minimize(  # type: ignore[call-overload]
            self.cost,
            start,
            jac=self.cost_slope,
            method="SLSQP",
            bounds=[*[(-reach, reach)] * len(mix), (0.0, np.inf)],
            constraints={"type": "ineq", "fun": self.slack, "jac": self.slack_slopes},
            options={"maxiter": 40, "ftol": 3e-3},
        ).x
        return min(start, self.point(found[:-1]), key=self.cost) if np.isfinite(found).all() else start


class Search:
    """Mixes start with the label's log-odds, whose standard deviation is `odds_spread`, and end with the intercept."""

    def __init__(self, surrogate: Surrogate, odds_spread: float) -> None:
        self.surrogate = surrogate
        # The blur narrows as a kernel's bandwidth does, and is never wider than the label's own uncertainty.
        self.sharpness = 2.0 * max(surrogate.basis.shape[1] ** 0.2, odds_spread)

    def _margin(self, mix: Floats) -> float:
        return float(self.surrogate.actual(mix).margins.min(initial=np.inf))

    def _restart(self, size: int, lean: float) -> Floats:
        """Mostly positive, balanced and mostly negative models lie in different basins."""
        mix = np.zeros(size)
        mix[0], mix[-1] = (1.0, 1.5 * lean) if self.surrogate.hard else (0.1, lean)
        return mix

    def _rung(self, start: Floats, target: float) -> tuple[float, Floats]:
        problem = _Problem(self.surrogate, target, self.sharpness)
        point = problem.solve(start)
        if point[-1] > 0.1:
            others = (problem.solve(self._restart(len(start), lean)) for lean in (1.0, 0.0, -1.0))
            point = min(point, *others, key=problem.cost)
        margin = self._margin(point[:-1])
        # Where the blur flatters hard decisions, as it does for scores with few distinct values, anneal it.
        while margin < problem.at(point).margins.min() - 1 and problem.sharpness < 5 * self.sharpness:
            problem = _Problem(self.surrogate, target, 3 * problem.sharpness)
            point = problem.solve(point[:-1])
            margin = self._margin(point[:-1])
        return margin, point[:-1]

    def climb(self, unconstrained: Floats) -> list[Floats]:
        """Warm-start each target from the last. Returns mixes from the safest to the most accurate."""
        if not self.surrogate.hard:
            unconstrained = unconstrained * self.sharpness / max(1.0, abs(unconstrained[-1]) / 2)
        found = [(self._margin(unconstrained), unconstrained)]
        for target in _TARGETS:
            if found[-1][0] < target:
                found.append(self._rung(found[-1][1], target))
                if found[-1][0] < target - 1:
                    break
        mixes, best = [], -1.0
        for _, mix in sorted(found, key=lambda rung: -rung[0]):
            accuracy = self.surrogate.accuracy(mix, self.sharpness)
            if accuracy > best:
                mixes.append(mix)
                best = accuracy
        return mixes
