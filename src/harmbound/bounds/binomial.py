"""The exact bound for a rate."""

from scipy.special import betainccinv


def clopper_pearson_upper(ones: int, trials: int, delta: float) -> float:
    """An upper bound on the rate of independent, identically distributed 0/1 values.

    It is below the true rate with probability at most `delta`, at every sample size (Clopper and Pearson 1934).

    >>> round(clopper_pearson_upper(0, 5, 0.05), 3)
    0.451
    """
    return 1.0 if ones >= trials else float(betainccinv(ones + 1, trials - ones, delta))


def clopper_pearson_lower(ones: int, trials: int, delta: float) -> float:
    """The matching lower bound."""
    return 1.0 - clopper_pearson_upper(trials - ones, trials, delta)
