"""What every univariate offers, and what follows from its CDF and its density.

The *normal score* of a probability p is Φ⁻¹(p), where Φ is the standard normal CDF. Scores keep
their digits far out in both tails, where a probability rounds to 0 or 1.
"""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.records import Record
from harness.predictives.univariates import far_tails, grid, inversion
from harness.predictives.univariates.bare import BareUnivariate
from harness.predictives.univariates.far_tails import FAR_SCORE, FAR_TAIL, LOWER, UPPER

_BELOW_A_COUNT = 1e-12  # a step that survives rounding, as a share of 1 + |count|


class NotStorable(InputError):
    """Raised on storing a prediction that consists of code, which the cache does not hold."""


class Univariate(Record, BareUnivariate):
    """A `BareUnivariate` with all that can be computed from it. Override what has a closed form."""

    @property
    @abstractmethod
    def family(self) -> str:
        """What kind of distribution it is, by SciPy's name where there is one."""

    def log_tails(self, y: Array) -> tuple[Array, Array]:
        """log P(Y ≤ y) and log P(Y > y) for one y a point, however far out it lies."""
        at_most = np.clip(self.cdf(y), 0, 1)
        with np.errstate(divide="ignore"):
            log_at_most = np.log(at_most)
            log_above = np.log1p(-at_most)

        # Where a tail is too small for the CDF, compute it afresh, and the other one from it.
        sides = [(LOWER, log_at_most, log_above), (UPPER, log_above, log_at_most)]
        for side, log_tail, log_rest in sides:
            rows = np.flatnonzero(log_tail < np.log(FAR_TAIL))
            if len(rows):
                log_tail[rows] = self.take(rows).log_far_tail(y[rows], side)
                log_rest[rows] = np.log1p(-np.exp(log_tail[rows]))
        return log_at_most, log_above

    def log_far_tail(self, y: Array, side: int) -> Array:
        """The log of the `LOWER` or `UPPER` tail at y, where the CDF is too coarse to give it."""
        return far_tails.log_tail(self, y, side)

    def scores(self, y: Array) -> Array:
        """The normal score of P(Y ≤ y). It is infinite beyond the support."""
        return normal_scores(*self.log_tails(y))

    def score_range(self, y: Array) -> tuple[Array, Array]:
        """The normal scores of P(Y < y) and P(Y ≤ y). They differ where y has a mass of its own."""
        upper = self.scores(y)
        lower = self.scores(just_below(y)) if self.is_discrete else upper
        return lower, upper

    def log_mass(self, y: Array) -> Array:
        """log P(Y = y)."""
        return self.log_density(y) if self.is_discrete else np.full(self.size, -np.inf)

    def quantiles(self, levels: Array) -> Array:
        """The quantiles, by inverting the CDF. For levels beyond `FAR_TAIL`, use `values_at`."""
        return inversion.quantiles(self, levels)

    def values_at(self, scores: Array) -> Array:
        """The quantiles at normal `scores` of any size. Both have shape (levels, points)."""
        values = self.quantiles(ndtr(np.clip(scores, -FAR_SCORE, FAR_SCORE)))
        for side in (LOWER, UPPER):
            is_far = side * scores > FAR_SCORE
            rows = np.flatnonzero(is_far.any(axis=0))
            if len(rows):
                depths = np.maximum(side * scores[:, rows], FAR_SCORE)
                far = self.take(rows).far_values(depths, side)
                values[:, rows] = np.where(is_far[:, rows], far, values[:, rows])
        return values

    def far_values(self, depths: Array, side: int) -> Array:
        """The quantiles that lie `depths` normal scores out, from `FAR_SCORE` on."""
        return far_tails.values_at(self, depths, side)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The mean and the sd, which need not be finite."""
        return self._moments()

    def _moments(self) -> tuple[Array, Array]:
        """Compute `moments`. This is the one to override."""
        return grid.moments(self)

    def crps(self, y: Array) -> Array:
        """The continuous ranked probability score of one y a point."""
        return grid.crps_of_counts(self, y) if self.is_discrete else grid.crps(self, y)

    @property
    def is_of_angles(self) -> bool:
        """Whether values that lie a whole turn apart are the same."""
        return False

    def unwrapped(self, y: Array) -> Array:
        """y itself; or an angle, moved by whole turns to lie nearest to the distribution."""
        return y


class ScoredUnivariate(Univariate):
    """A univariate that gives `scores` and `values_at` itself. Its CDF and quantiles follow."""

    def cdf(self, y: Array) -> Array:
        return ndtr(np.apply_along_axis(self.scores, -1, y))

    def log_tails(self, y: Array) -> tuple[Array, Array]:
        scores = self.scores(y)
        return log_ndtr(scores), log_ndtr(-scores)

    def quantiles(self, levels: Array) -> Array:
        return self.values_at(ndtri(levels).reshape(len(levels), -1))


class HoldsCode:
    """A mixin for a univariate that calls a library's own object, and so cannot be stored."""

    def stored_fields(self) -> dict[str, Any]:
        raise NotStorable("Use one of SciPy's named distributions here, or draws as Samples.")


def normal_scores(log_below: Array, log_above: Array) -> Array:
    """The normal scores of probabilities that are given as the logs of both their tails.

    Each comes from whichever tail is the smaller, and so the more exact.
    """
    depth = -ndtri_exp(np.minimum(log_below, log_above))
    return np.where(log_below < log_above, -depth, depth)


def scores_between(lower: Array, upper: Array, shares: Array) -> Array:
    """The normal scores that lie `shares` of the way, in probability, from `lower` to `upper`.

    That is Φ⁻¹((1 − share) Φ(lower) + share Φ(upper)), computed in logs.
    """
    log_lower_weight = np.log1p(-shares)
    log_upper_weight = np.log(shares)

    def log_weighted_cdf(first: Array, second: Array) -> Array:
        return np.logaddexp(log_lower_weight + log_ndtr(first), log_upper_weight + log_ndtr(second))

    log_below = log_weighted_cdf(lower, upper)
    log_above = log_weighted_cdf(-lower, -upper)
    return np.clip(normal_scores(log_below, log_above), lower, upper)


def log_mass_between(lower: Array, upper: Array) -> Array:
    """log(Φ(upper) − Φ(lower)), the standard normal's log probability between two scores."""
    with np.errstate(invalid="ignore", divide="ignore"):
        # Mirror a range in the upper half into the lower, where Φ does not round to 1.
        is_in_upper_half = lower + upper > 0
        log_to_end = log_ndtr(np.where(is_in_upper_half, -lower, upper))
        log_to_start = log_ndtr(np.where(is_in_upper_half, -upper, lower))
        log_mass = log_to_end + np.log(-np.expm1(log_to_start - log_to_end))
    return np.where(lower < upper, log_mass, -np.inf)


def just_below(counts: Array) -> Array:
    """Values at which a discrete CDF is P(Y < count)."""
    return counts - _BELOW_A_COUNT * (1 + np.abs(counts))
