"""Where draws' normal scores are not standard normal, and whether chance could explain it.

A *fault* is a mean, an sd or a tail of one quantity's scores that is beyond the tolerance. It is
*beyond chance* if right draws with the same effective sample size (ESS) would hardly give it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from harness.base.arrays import Array
from harness.stats.posteriors.true_ess import ScoreErrors

Kind = Literal["mean", "sd", "lower tail", "upper tail", "outliers"]

TAIL_SHARE = 0.025  # of right draws, in each tail

_ERROR_RATE = 0.01  # shared among both directions of both moments of every quantity
_LEAST_ESS = 100  # or a chain that hardly moves could never be shown to be off
# An estimated ESS is itself noisy. The kurtosis of z², 15, costs it a degree of freedom for every 7
# effective draws, and the sum over the lags one for about every 3.
_DRAWS_A_DEGREE_OF_FREEDOM = 10
_LEAST_ESS_FOR_TAILS = 400  # with less, the tails are not judged
_TOLERATED_SHARE = 0.005  # the least in a tail, and the most far out
_FAR_OUT = 3.5  # a score
_FEWEST_FOR_ESS = 4  # draws a chain


@dataclass(frozen=True)
class Fault:
    """A statistic of one quantity's scores that is beyond the tolerance.

    quantity: its position.
    size: their mean, their sd, or the share of them in that tail or far out.
    expected: what right draws give.
    """

    quantity: int
    kind: Kind
    size: float
    expected: float


class FaultFinder:
    """The faults of one fit. An ESS is slow to compute, so only faulty quantities get one.

    Args:
        scores: shape (quantities, chains, draws).
        errors: of these scores.
        reference_sizes: for each quantity, the reference's effective number of draws.
        largest_score: that of a draw beyond all of the reference's.
        tolerance: for the mean. The sd may be off by a factor of 1 + tolerance.
    """

    def __init__(
        self,
        scores: Array,
        errors: ScoreErrors,
        reference_sizes: Array,
        largest_score: float,
        tolerance: float,
    ) -> None:
        self._scores = scores
        self._draws = scores[0].size
        self._means = errors.signed[0]
        self._log_sds = errors.signed[1] / math.sqrt(2)
        self._reference_sizes = reference_sizes
        self._far_out = min(_FAR_OUT, largest_score)
        # No score lies past the largest, so that one stands for all that would.
        self._share_far_out = 2 * max(ndtr(-_FAR_OUT), 2 * ndtr(-largest_score))
        self._tolerance = tolerance
        self._level = _ERROR_RATE / (4 * len(scores))  # of each one-sided test

    def faults(self) -> list[Fault]:
        """All faults, those of moments before those of tails, and each kind the gravest first.

        A tail is listed only where independent draws would not give it.
        """
        return [*self._of_moments(), *self._of_tails()]

    def is_beyond_chance(self, fault: Fault) -> bool:
        """Whether right draws would hardly give this fault.

        It allows for the chains' autocorrelation, the reference's own noise and all the tests.
        """
        scores = self._scores[fault.quantity]
        if fault.kind == "mean":
            return self._exceeds_noise(fault.quantity, abs(fault.size), scores)
        if fault.kind == "sd":
            error = math.sqrt(2) * abs(math.log(fault.size))
            return self._exceeds_noise(fault.quantity, error, scores**2)
        ess = min(effective_size(scores), effective_size(scores**2))
        return self._is_unlikely_share(fault, ess)

    def is_suspect(self, fault: Fault) -> bool:
        """Whether it keeps the fit from being accurate, even if it is not beyond chance.

        A run of wild draws lowers the ESS of z², and must not excuse itself by that.
        """
        if fault.kind in ("mean", "sd"):
            return True
        return self._is_unlikely_share(fault, effective_size(self._scores[fault.quantity]))

    def _of_moments(self) -> Iterator[Fault]:
        """The means and sds beyond the tolerance, the largest error first.

        An sd's error is √2 |log sd|, which has the same noise as that of a mean.
        """
        errors = np.stack([np.abs(self._means), math.sqrt(2) * np.abs(self._log_sds)])
        limits = np.array([self._tolerance, math.sqrt(2) * math.log1p(self._tolerance)])
        moments, quantities = np.nonzero(errors > limits[:, None])

        for index in np.argsort(-errors[moments, quantities], kind="stable"):
            quantity = int(quantities[index])
            is_mean = moments[index] == 0
            if is_mean:
                yield Fault(quantity, "mean", float(self._means[quantity]), expected=0.0)
            else:
                yield Fault(quantity, "sd", math.exp(self._log_sds[quantity]), expected=1.0)

    def _of_tails(self) -> list[Fault]:
        """The tails that are nearly empty, and the quantities with too many scores far out.

        Moments alone pass a missed mode of small weight, a cut funnel, and a few wild draws.
        """
        if self._draws < _LEAST_ESS_FOR_TAILS:
            return []
        edge = -ndtri(TAIL_SHARE)
        shares: dict[Kind, Array] = {
            "lower tail": (self._scores < -edge).mean(axis=(1, 2)),
            "upper tail": (self._scores > edge).mean(axis=(1, 2)),
            "outliers": (np.abs(self._scores) >= self._far_out).mean(axis=(1, 2)),
        }

        unlikely = []
        for kind, share in shares.items():
            if kind == "outliers":
                is_faulty = share > _TOLERATED_SHARE
                expected = self._share_far_out
            else:
                is_faulty = share < _TOLERATED_SHARE
                expected = TAIL_SHARE
            for quantity in np.flatnonzero(is_faulty):
                fault = Fault(int(quantity), kind, float(share[quantity]), expected)
                if self._chance_of_share(fault, self._draws) < self._level:
                    unlikely.append(fault)
        return sorted(unlikely, key=_gravity_of_share, reverse=True)

    def _exceeds_noise(self, quantity: int, error: float, series: Array) -> bool:
        """Whether the error of a moment is beyond chance.

        `error` has the variance 1/ESS of `series`, plus 1/ESS of the reference.
        """
        of_reference = 1 / self._reference_sizes[quantity]
        if error > -ndtri(self._level) * math.sqrt(1 / _LEAST_ESS + of_reference):
            return True

        ess = effective_size(series)
        critical_t = -stdtrit(ess / _DRAWS_A_DEGREE_OF_FREEDOM, self._level)
        return bool(error > critical_t * math.sqrt(1 / ess + of_reference))

    def _is_unlikely_share(self, fault: Fault, ess: float) -> bool:
        """Whether a fault of a tail is beyond chance, for draws with this ESS."""
        size = min(ess, self._draws)
        if not size >= _LEAST_ESS_FOR_TAILS:  # or is NaN
            return False
        return self._chance_of_share(fault, round(size)) < self._level

    def _chance_of_share(self, fault: Fault, draws: int) -> float:
        """The probability of a share as bad, among so many independent right draws.

        The count is beta-binomial, since the reference's draws place the edge only roughly.
        """
        reference = self._reference_sizes[fault.quantity]
        inside = fault.expected * reference
        outside = reference - inside
        count = round(fault.size * draws)
        if fault.kind == "outliers":
            return 1 - _beta_binomial_cdf(count - 1, draws, inside, outside)
        return _beta_binomial_cdf(count, draws, inside, outside)


def effective_size(series: Array) -> float:
    """The ESS of the mean of `series`, which has shape (chains, draws), by ArviZ's estimate."""
    from arviz_stats.base import array_stats  # slow to import

    if series.shape[1] < _FEWEST_FOR_ESS:
        return float(series.size)
    return float(array_stats.ess(series, chain_axis=0, draw_axis=1, method="mean"))


def _gravity_of_share(fault: Fault) -> float:
    """How far a share is from the expected one, in proportion to its standard error."""
    return abs(fault.size - fault.expected) / math.sqrt(fault.expected)


def _beta_binomial_cdf(count: int, draws: int, inside: float, outside: float) -> float:
    from scipy.stats import betabinom  # slow to import

    return float(betabinom.pmf(np.arange(count + 1), draws, inside, outside).sum())
