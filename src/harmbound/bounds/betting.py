"""The exact bound for the mean of bounded values."""

import math

import numpy as np
from numpy.typing import NDArray

_LARGEST_STAKE = 0.98
_TOLERANCE = 1e-10


def _stakes(count: int, delta: float) -> NDArray[np.float64]:
    """Shares of wealth to bet, about a factor of 2 apart. They depend on no observed value."""
    smallest = min(0.25, math.sqrt(-math.log(delta) / count))
    return np.geomspace(smallest, _LARGEST_STAKE, math.ceil(-math.log2(smallest)))


def betting_upper(values: NDArray[np.float64], delta: float) -> float:
    """An upper bound on the average expectation of independent values in [0, 1].

    It is below the truth with probability at most `delta`, at every sample size. The values need not be
    identically distributed, and their order does not matter.

    To refute a mean `m`, stake a constant share `f` of one's wealth on each value falling short of it, which
    multiplies the wealth by `1 - f + f * (1 - x) / (1 - m)`. If the expectations average `m` or more, the
    expected final wealth is at most 1, by the inequality of arithmetic and geometric means; so is its average
    over a fixed grid of stakes. By Markov's inequality that average reaches `1 / delta` with probability at
    most `delta` (after Waudby-Smith and Ramdas 2024, "Estimating means of bounded random variables by betting").

    >>> round(betting_upper(np.tile([0.2, 0.4], 100), 0.05), 2)
    0.32
    """
    from scipy.optimize import brentq  # slow to import, and most commands take no betting bound

    shortfalls, counts = np.unique(1.0 - values, return_counts=True)
    stakes = _stakes(len(values), delta)
    target = math.log(len(stakes) / delta)

    def surplus(mean: float) -> float:
        gains = shortfalls / (1.0 - mean) - 1.0
        wealths = [float(np.log1p(stake * gains) @ counts) for stake in stakes]
        return float(np.logaddexp.reduce(wealths)) - target

    estimate, top = float(values.mean()), 1.0 - _TOLERANCE
    if estimate >= top or surplus(top) <= 0:
        return 1.0
    return min(1.0, float(brentq(surplus, estimate, top, xtol=_TOLERANCE)) + 2 * _TOLERANCE)
