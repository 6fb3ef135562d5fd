"""The joint test, by enumeration of every outcome."""

import numpy as np
import pytest
from scipy import stats

from harmbound.bounds.two_rates import WeightedRate, contrast_is_negative


def passes(u, v, offset, n, m, xs, ys, delta=0.05):
    return np.array(
        [
            [contrast_is_negative(WeightedRate(u, x, n), WeightedRate(v, y, m), offset, delta) for y in ys]
            for x in xs
        ]
    )


@pytest.mark.parametrize(("n", "m"), [(1, 1), (3, 40), (12, 12), (60, 7), (35, 50), (4, 300)])
@pytest.mark.parametrize(
    ("u", "v", "offset", "delta"),
    [(0.8, -1, 0, 0.05), (1, -1, -0.1, 0.05), (1, -1, -0.4, 0.01), (1, 2, -1.2, 0.2)],
    ids=["ratio", "difference", "wide difference", "sum"],
)
def test_false_passes_all_along_the_boundary(n, m, u, v, offset, delta):
    xs, ys = np.arange(n + 1), np.arange(m + 1)
    passed = passes(u, v, offset, n, m, xs, ys, delta)
    ps = np.linspace(0, 1, 2001)
    qs = -(offset + u * ps) / v
    ps, qs = ps[(qs >= 0) & (qs <= 1), None], qs[(qs >= 0) & (qs <= 1), None]
    errors = np.einsum("ix,xy,iy->i", stats.binom.pmf(xs, n, ps), passed, stats.binom.pmf(ys, m, qs))
    assert errors.max() <= delta
    if min(n, m) > 30:
        assert errors.max() > 0.7 * delta  # little of it is wasted


def test_false_passes_with_large_groups():
    """With these sizes only a window of outcomes is summed, so check that nothing is lost outside it."""
    n, m, p = 3000, 1200, 0.3
    xs, ys = np.arange(780, 1021, 1), np.arange(m + 1)
    least = np.zeros(len(xs), dtype=int)
    y = 0
    for index, x in enumerate(xs):
        while not passes(0.8, -1, 0, n, m, [x], [ys[y]])[0, 0]:
            y += 1
        least[index] = y
    error = stats.binom.pmf(xs, n, p) @ stats.binom.sf(least - 1, m, 0.8 * p)
    assert 0.04 < error <= 0.05
