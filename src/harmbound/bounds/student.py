"""Approximate bounds from Student's t distribution."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit


def welch_margin(variances: Sequence[float], counts: Sequence[int], delta: float) -> float:
    """How far a sum of independent sample means may lie below its expectation (Welch 1947).

    `variances` are sample variances, all positive, from `counts` of two or more. The margin is exceeded with
    probability near `delta` when the means are close to normal, and more often for skewed or small samples.

    >>> round(welch_margin([0.25, 0.25], [500, 500], 0.05), 3)
    0.052
    """
    parts = [variance / count for variance, count in zip(variances, counts, strict=True)]
    total = sum(parts)
    freedom = 1 / sum((part / total) ** 2 / (count - 1) for part, count in zip(parts, counts, strict=True))
    return float(-stdtrit(freedom, delta)) * math.sqrt(total)


def delta_method_margin(
    samples: Sequence[tuple[NDArray[np.intp], NDArray[np.float64]]], delta: float
) -> float:
    """The same margin for means over overlapping sets of units, each given as (units, values).

    A group's mean is a ratio of two means over all units, so a unit's influence on it is its deviation from that
    mean over the group's size. Summing influences unit by unit treats the groups' shares as random.
    """
    influence = np.zeros(max(int(units.max()) for units, _ in samples) + 1)
    for units, values in samples:
        influence[units] += (values - values.mean()) / math.sqrt(len(values) * (len(values) - 1))
    freedom = min(len(values) for _, values in samples) - 1
    return float(-stdtrit(freedom, delta)) * math.sqrt(influence @ influence)
