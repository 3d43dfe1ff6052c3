"""How many independent draws a fit is as good as, judged by its errors against a known answer.

A quantity has two errors: the mean of its normal scores z, and √2 log sd z. For n independent right
draws the square of each is about χ²₁/n. So

    true_ess = c / the largest squared error,

where c is the median of n × that largest square for right draws. A chain's own autocorrelation
plays no part, since a chain that is stuck in one mode has a fine ESS.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtri, fdtri

from harness.base.arrays import Array
from harness.base.records import Record

INTERVAL_LEVEL = 0.9

_LEAST_SD = 0.01  # of scores. Draws that never move, or all lie beyond the reference's, have 0
_SIMULATED_FITS = 1000  # their median is good to about 2%
_LEVEL_OF_REPEATS_TEST = 0.05  # of the F test that repeats differ, shared among all the errors
_MOST_DEGREES = 1e6  # of freedom. It stands in for infinity


@dataclass(frozen=True, eq=False)
class ScoreErrors(Record):
    """One fit's errors. Its arrays have shape (2, quantities): of the mean, and of the sd.

    signed: mean z, and √2 log sd z, over all chains.
    between_chains: the variance of the chains' own parts in these. 0 for one chain.
    """

    signed: Array
    between_chains: Array
    chains: int

    @classmethod
    def of(cls, scores: Array) -> Self:
        """The errors of normal `scores`, which have shape (quantities, chains, draws)."""
        chain_means = scores.mean(axis=2)
        mean = chain_means.mean(axis=1)
        # About the fit's mean: chains in different modes are narrow, and yet right together.
        chain_variances = scores.var(axis=2) + (chain_means - mean[:, None]) ** 2
        variance = np.maximum(chain_variances.mean(axis=1), _LEAST_SD**2)
        signed = np.stack([mean, np.log(variance) / math.sqrt(2)])

        chains = scores.shape[1]
        if chains == 1:
            return cls(signed, np.zeros_like(signed), chains)
        parts_in_log_sd = chain_variances / variance[:, None] / math.sqrt(2)  # to first order
        between_chains = np.stack([chain_means, parts_in_log_sd]).var(axis=2, ddof=1)
        return cls(signed, between_chains, chains)

    @property
    def largest_squares(self) -> Array:
        """For each quantity, the larger of its two squared errors."""
        return (self.signed**2).max(axis=0)

    def take(self, quantities: Array) -> Self:
        """The errors of only the quantities at these positions."""
        signed = self.signed[:, quantities]
        return type(self)(signed, self.between_chains[:, quantities], self.chains)


@dataclass(frozen=True)
class TrueEss:
    """A `true_ess`, with the ends of its interval. They are NaN for a single chain."""

    value: float
    low: float
    high: float


class Calibration:
    """The errors that right draws would have, with the dependence between these quantities.

    For many draws, √n × the errors are normal, with the correlations of z and z². Random sums of
    the reference's own draws have just these.
    """

    def __init__(self, reference_scores: Array) -> None:
        """`reference_scores` has shape (quantities, draws)."""
        terms = np.concatenate([reference_scores, reference_scores**2]).astype(np.float32)
        terms -= terms.mean(axis=1, keepdims=True)

        rng = np.random.default_rng(0)
        factors = rng.standard_normal((_SIMULATED_FITS, terms.shape[1]), dtype=np.float32)
        squares = (factors @ terms.T) ** 2
        self._squares = squares / squares.mean(axis=0)  # each column is χ²₁
        self._typical_errors: dict[tuple[int, int], float] = {}

    def typical_error(self, repeats: int = 1, chains: int = 1) -> float:
        """c: the median of n × the largest pooled error, where a fit has n right draws."""
        if (repeats, chains) not in self._typical_errors:
            errors = self._squares / repeats
            if repeats > 1:
                errors += (1 - 1 / repeats) * self._variances(repeats * chains - 1)
            self._typical_errors[repeats, chains] = float(np.median(errors.max(axis=1)))
        return self._typical_errors[repeats, chains]

    def _variances(self, degrees: int) -> Array:
        """Simulated estimates of a variance of 1, with these `degrees` of freedom.

        For each simulated fit, that is the mean of the squares of so many fits that follow it.
        """
        count = min(degrees, _SIMULATED_FITS - 1)
        is_other = np.tri(_SIMULATED_FITS, k=count) - np.tri(_SIMULATED_FITS)
        is_other += np.tri(_SIMULATED_FITS, k=count - _SIMULATED_FITS)  # the last rows wrap round
        return is_other.astype(np.float32) @ self._squares / count


def true_ess(fits: Sequence[ScoreErrors], calibration: Calibration) -> TrueEss:
    """What one of these fits is worth, pooled over all of them before the largest error is taken.

    With R repeats of C chains, each squared error is

        (mean over all chains)² + (variance between all chains) × (1/C − 1/RC),

    which estimates the mean squared error of one fit. For R = 1 it is that fit's squared error.
    """
    repeats = len(fits)
    have_equal_chains = len({fit.chains for fit in fits}) == 1
    chains = fits[0].chains if have_equal_chains else 1
    bias = np.mean([fit.signed for fit in fits], axis=0)
    variance, degrees = _variance_of_one_fit(fits, chains)
    errors = bias**2 + variance * (1 - 1 / repeats)

    worst = np.unravel_index(np.argmax(errors), errors.shape)
    if not errors[worst]:
        return TrueEss(math.inf, math.nan, math.nan)
    value = calibration.typical_error(repeats, chains) / float(errors[worst])
    if not degrees[worst]:
        return TrueEss(value, math.nan, math.nan)
    low, high = _interval_factors(bias[worst], variance[worst], degrees[worst], repeats)
    return TrueEss(value, value * low, value * high)


def _variance_of_one_fit(fits: Sequence[ScoreErrors], chains: int) -> tuple[Array, Array]:
    """The variance of each of a fit's errors, and the degrees of degrees of that estimate.

    Chains with a common start may err together, as when each repeat misses another mode. Taken as
    independent, their errors would partly cancel. So where the repeats differ more than their
    chains explain, by an F test, the repeats alone give the variance.
    """
    repeats = len(fits)
    signed = np.array([fit.signed for fit in fits])
    between_repeats = signed.var(axis=0, ddof=1) if repeats > 1 else np.zeros(signed.shape[1:])
    repeats_degrees = repeats - 1
    if chains == 1:
        return between_repeats, np.full(between_repeats.shape, repeats_degrees)

    by_chains = np.mean([fit.between_chains for fit in fits], axis=0) / chains
    chains_degrees = repeats * (chains - 1)
    degrees = repeats_degrees + chains_degrees
    pooled = (repeats_degrees * between_repeats + chains_degrees * by_chains) / degrees

    level = _LEVEL_OF_REPEATS_TEST / pooled.size
    largest_ratio = fdtri(repeats_degrees, chains_degrees, 1 - level) if repeats > 1 else 0.0
    err_together = between_repeats > largest_ratio * by_chains
    variance = np.where(err_together, between_repeats, pooled)
    return variance, np.where(err_together, repeats_degrees, degrees)


def _interval_factors(
    bias: float, variance: float, degrees: int, repeats: int
) -> tuple[float, float]:
    """The factors that take `true_ess` to the ends of its interval.

    The largest error is taken as a scaled χ² of the same mean and variance. The arguments are those
    of that error: its mean over the repeats, its variance in one fit, and that one's degrees.
    """
    variance_of_bias = variance / repeats
    spread = variance - variance_of_bias
    squared_bias = max(bias**2 - variance_of_bias, 0)
    error = squared_bias + variance
    variance_of_error = (
        4 * squared_bias * variance_of_bias + 2 * variance_of_bias**2 + 2 * spread**2 / degrees
    )

    # A scaled χ² with k degrees of freedom has variance / mean² = 2 / k.
    matched_degrees = _MOST_DEGREES
    if variance_of_error:
        matched_degrees = min(2 * error**2 / variance_of_error, _MOST_DEGREES)
    tail = (1 - INTERVAL_LEVEL) / 2
    low, high = chdtri(matched_degrees, [1 - tail, tail]) / matched_degrees
    return float(low), float(high)
