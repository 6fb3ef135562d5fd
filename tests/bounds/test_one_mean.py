"""Error rates at the boundary, and power, of the bounds on one mean."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from harmbound.bounds.betting import betting_upper
from harmbound.bounds.binomial import clopper_pearson_lower, clopper_pearson_upper


def worst_miss(uppers, trials):
    """A bound on 0/1 values misses most often for a rate just above one of its possible values."""
    rates = np.minimum(uppers + 1e-9, 1.0)
    masses = stats.binom.pmf(np.arange(trials + 1), trials, rates[:, None])
    return (masses * (uppers < rates[:, None])).sum(axis=1).max()


@pytest.mark.parametrize("trials", [1, 5, 30, 200])
@pytest.mark.parametrize("delta", [0.001, 0.05, 0.3])
def test_clopper_pearson_spends_all_of_delta_and_no_more(trials, delta):
    uppers = np.array([clopper_pearson_upper(ones, trials, delta) for ones in range(trials + 1)])
    assert 0.999 * delta <= worst_miss(uppers, trials) <= delta


def test_clopper_pearson_matches_scipy():
    interval = stats.binomtest(28, 40).proportion_ci(0.9)
    assert clopper_pearson_lower(28, 40, 0.05) == pytest.approx(interval.low)
    assert clopper_pearson_upper(28, 40, 0.05) == pytest.approx(interval.high)


def on_ones(trials, delta):
    return np.array([betting_upper((np.arange(trials) < k).astype(float), delta) for k in range(trials + 1)])


@pytest.mark.parametrize("trials", [1, 5, 30, 200])
@pytest.mark.parametrize("delta", [0.05, 0.3])
def test_betting_by_enumeration_on_the_widest_distribution(trials, delta):
    assert worst_miss(on_ones(trials, delta), trials) <= delta


@pytest.mark.parametrize(("first", "second"), [(0.02, 0.6), (0.0, 0.2), (0.5, 1.0), (0.1, 0.9)])
def test_betting_by_enumeration_for_units_that_differ(first, second):
    masses = np.convolve(*(stats.binom.pmf(np.arange(21), 20, rate) for rate in (first, second)))
    assert masses[on_ones(40, 0.2) < (first + second) / 2].sum() <= 0.2


def test_betting_by_enumeration_on_a_skewed_distribution():
    levels, chances, trials = np.array([0.0, 0.1, 1.0]), [0.6, 0.33, 0.07], 40
    counts = [(a, b, trials - a - b) for a, b in product(range(trials + 1), repeat=2) if a + b <= trials]
    missed = [betting_upper(np.repeat(levels, count), 0.2) < levels @ chances for count in counts]
    assert 0 < stats.multinomial.pmf(counts, trials, chances) @ missed <= 0.2


def test_betting_beats_hoeffding_on_values_that_vary_little_and_ignores_order():
    values = np.random.default_rng(0).beta(4, 16, 1000)
    hoeffding = np.sqrt(np.log(20) / 2000)
    assert 0 < betting_upper(values, 0.05) - values.mean() < hoeffding / 3
    assert betting_upper(values, 0.05) == pytest.approx(betting_upper(np.sort(values), 0.05))
