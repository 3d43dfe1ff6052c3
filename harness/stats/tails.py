"""Logs of one-sided tail probabilities, which stay finite however far out a value lies."""

from collections.abc import Sequence

import numpy as np
from scipy.special import bdtr, bdtrc, chdtr, chdtrc, log_ndtr, ndtri_exp, rel_entr, stdtr

from harness.base.arrays import Array

_TINY = 1e-300  # a smaller probability is taken to have underflowed
_LARGEST_T = 1e150  # its square is still finite
_LEAST_DEVIATE = -40  # stands for the −∞ of a p-value of 1


def chi_square_exponent(statistic: Array, degrees: Array) -> Array:
    """The exponent E of Chernoff's bound e^−E on the χ² tail that holds `statistic`.

    E = degrees (r − 1 − log r) / 2, where r = statistic / degrees
    """
    ratio = np.maximum(statistic / degrees, _TINY)
    return 0.5 * degrees * (ratio - 1 - np.log(ratio))


def chi_square_tails(statistic: Array, degrees: Array) -> Array:
    """The log probabilities of at most and of at least `statistic`, stacked."""
    tails = [chdtr(degrees, statistic), chdtrc(degrees, statistic)]
    return _logs(tails, chi_square_exponent(statistic, degrees))


def binomial_tails(count: Array, n: Array, rate: Array | float) -> Array:
    """The log probabilities of at most and of at least `count` successes, stacked."""
    count = np.rint(count).astype(int)
    n = np.rint(n).astype(int)
    rate = np.clip(rate, 0, 1)
    tails = [bdtr(count, n, rate), bdtrc(count - 1, n, rate)]

    # Chernoff's bound has the exponent n KL(share ‖ rate).
    trials = np.maximum(n, 1)
    share = count / trials
    exponent = trials * (rel_entr(share, rate) + rel_entr(1 - share, 1 - rate))
    return _logs(tails, exponent)


def student_tail(t: Array, degrees: Array) -> Array:
    """The log probability of at least `t`, under Student's distribution."""
    exponent = degrees / 2 * np.log1p(np.minimum(t, _LARGEST_T) ** 2 / degrees)
    (log_tail,) = _logs([stdtr(degrees, -t)], exponent)
    return log_tail


def deflated(log_p: Array, factor: Array, degrees: Array | None = None) -> Array:
    """A one-sided test, redone for a statistic whose variance is `factor` times what it assumed.

    The p-value is turned into a normal deviate, which is scaled down. Where the factor is itself
    an estimate with some `degrees` of freedom, the result is read off Student's distribution.
    """
    deviate = -ndtri_exp(np.minimum(log_p, 0))
    deviate = np.maximum(deviate, _LEAST_DEVIATE) / np.sqrt(factor)
    result = log_ndtr(-deviate) if degrees is None else student_tail(deviate, degrees)
    return np.where(np.isneginf(log_p), log_p, result)


def _logs(tails: Sequence[Array], exponent: Array) -> Array:
    """The logs of the tails. Where one underflows, that of its bound e^−exponent stands in."""
    values = np.asarray(tails)
    return np.where(values < _TINY, -exponent, np.log(np.maximum(values, _TINY)))
