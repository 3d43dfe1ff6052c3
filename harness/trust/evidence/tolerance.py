"""What the tolerance allows of a normal score, of an interval's coverage and of a quantile.

Users set one number. Every limit follows from it by asking what a normal prediction would show
if its bias or its sd were off by just that much.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from harness.base.arrays import Array
from harness.stats.few_draws import rank_coverage, rank_response
from harness.stats.rate_band import RateBand

# The normal scores at which their distribution's shape is checked.
SHAPE_SCORES = ndtri(np.array([0.05, 0.25, 0.5, 0.75, 0.95]))

_TINY = 1e-300  # keeps a logarithm finite


class FaultSizes(NamedTuple):
    """How large a bias and a wrong spread are, each with its limit as 1."""

    bias: Array
    spread: Array


class Tolerance:
    """The limits for a bias of `tolerance` sds, or an sd that is off by the factor 1 + `tolerance`.

    Ranks among few `draws` understate a fault, so the limits are then what such ranks would show.

    most_mean: the limit of the absolute mean of the normal scores z.
    least_sd, most_sd: the limits of their sd.
    ranks: how the ranks respond to a fault, or None without `draws`.
    """

    def __init__(self, tolerance: float, draws: int | None = None) -> None:
        self._ratio = 1 + tolerance
        self._draws = draws
        self.ranks = None if draws is None else rank_response(draws)
        if self.ranks is None:
            self.most_mean = tolerance
            self.least_sd = 1 / self._ratio
            self.most_sd = self._ratio
        else:
            self.most_mean = self.ranks.mean(tolerance)
            self.least_sd = self.ranks.sd(1 / self._ratio)
            self.most_sd = self.ranks.sd(self._ratio)

    def coverage(self, level: float) -> RateBand:
        """The share of targets that a central interval may hold, with the sd at its limits.

        At the default tolerance, 90% intervals may cover 0.812 to 0.960.
        """
        return RateBand(
            nominal=level,
            low=self._coverage_at(level, self._ratio),
            high=self._coverage_at(level, 1 / self._ratio),
        )

    def _coverage_at(self, level: float, ratio: float) -> float:
        """The coverage of a central interval, if the true sd is `ratio` times the predicted."""
        if self._draws is not None:
            return rank_coverage(self._draws, level, ratio)
        half_width = ndtri((1 + level) / 2)
        return 2 * ndtr(half_width / ratio) - 1

    def quantile(self, level: float) -> RateBand:
        """The share of targets below a quantile, with the bias or else the sd at its limit."""
        score = ndtri(level)
        bias = self._ratio - 1
        shares = ndtr([score - bias, score + bias, score * self._ratio, score / self._ratio])
        return RateBand(level, shares.min(), shares.max())

    @cached_property
    def shares_below(self) -> RateBand:
        """The share of z below each of `SHAPE_SCORES`, with the bias and the sd at their limits.

        Each field has shape (scores, 1), so that it can test counts of shape (scores, sets).
        """
        bias = self._ratio - 1
        scores = SHAPE_SCORES[:, None]
        shares = []
        for shifted in (scores - bias, scores + bias):
            for factor in (self._ratio, 1 / self._ratio):
                shares.append(ndtr(shifted * factor))
        return RateBand(ndtr(scores), np.min(shares, axis=0), np.max(shares, axis=0))

    def margin(self) -> float:
        """The distance from a calibrated z to the nearest limit, in sds of one point's evidence.

        Among n points, the mean has the standard error 1/√n, and the log of the sd has 1/√(2n).
        """
        nearest_ratio = min(self.most_sd, 1 / self.least_sd)
        return min(self.most_mean, math.sqrt(2) * math.log(nearest_ratio))

    def sizes(self, mean: Array, sd: Array) -> FaultSizes:
        """The faults of normal scores with this `mean` and `sd`. The sd counts on a log scale."""
        sd_limit = np.where(sd > 1, self.most_sd, self.least_sd)
        return FaultSizes(
            bias=np.abs(mean) / self.most_mean,
            spread=np.log(np.maximum(sd, _TINY)) / np.log(sd_limit),
        )
