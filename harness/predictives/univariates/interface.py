"""What every law offers, and what follows from its CDF and its density."""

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


class NotStorable(InputError):
    """The prediction is code, and the cache holds none."""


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
        for side, near, far in ((LOWER, log_at_most, log_above), (UPPER, log_above, log_at_most)):
            rows = np.flatnonzero(near < np.log(FAR_TAIL))
            if len(rows):
                near[rows] = self.take(rows).log_far_tail(y[rows], side)
                far[rows] = np.log1p(-np.exp(near[rows]))
        return log_at_most, log_above

    def log_far_tail(self, y: Array, side: int) -> Array:
        """One of `log_tails`, where it is too small to be read off the CDF."""
        return far_tails.log_tail(self, y, side)

    def scores(self, y: Array) -> Array:
        """The normal score of P(Y ≤ y). It is infinite beyond the support."""
        return normal_scores(*self.log_tails(y))

    def score_range(self, y: Array) -> tuple[Array, Array]:
        """The normal scores of P(Y < y) and P(Y ≤ y). They differ where y has a mass of its own."""
        upper = self.scores(y)
        return (self.scores(just_below(y)) if self.is_discrete else upper), upper

    def log_mass(self, y: Array) -> Array:
        """log P(Y = y)."""
        return self.log_density(y) if self.is_discrete else np.full(self.size, -np.inf)

    def quantiles(self, levels: Array) -> Array:
        """By inverting the CDF. For levels beyond `FAR_TAIL`, use `values_at`."""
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
        return grid.moments(self)

    def crps(self, y: Array) -> Array:
        return grid.crps_of_counts(self, y) if self.is_discrete else grid.crps(self, y)

    @property
    def is_of_angles(self) -> bool:
        return False

    def unwrapped(self, y: Array) -> Array:
        """y itself, unless it is an angle: then the turn of it that is nearest to the law."""
        return y


class ScoredUnivariate(Univariate):
    """A law that gives `scores` and `values_at` itself. Its CDF and quantiles follow from them."""

    def cdf(self, y: Array) -> Array:
        return ndtr(np.apply_along_axis(self.scores, -1, y))

    def log_tails(self, y: Array) -> tuple[Array, Array]:
        scores = self.scores(y)
        return log_ndtr(scores), log_ndtr(-scores)

    def quantiles(self, levels: Array) -> Array:
        return self.values_at(ndtri(levels).reshape(len(levels), -1))


class HoldsCode:
    """For a law that calls a library's own object."""

    def stored_fields(self) -> dict[str, Any]:
        raise NotStorable("Use one of SciPy's named distributions here, or draws as Samples.")


def normal_scores(log_below: Array, log_above: Array) -> Array:
    """From whichever tail is the smaller, and so the more exact."""
    depth = -ndtri_exp(np.minimum(log_below, log_above))
    return np.where(log_below < log_above, -depth, depth)


def scores_between(lower: Array, upper: Array, shares: Array) -> Array:
    """The scores that have these `shares` of the normal's mass from `lower` to `upper` below."""
    of_lower = np.log1p(-shares)
    of_upper = np.log(shares)
    log_below = np.logaddexp(of_lower + log_ndtr(lower), of_upper + log_ndtr(upper))
    log_above = np.logaddexp(of_lower + log_ndtr(-lower), of_upper + log_ndtr(-upper))
    return np.clip(normal_scores(log_below, log_above), lower, upper)


def log_mass_between(lower: Array, upper: Array) -> Array:
    """Of the standard normal, taken on the side where it does not round to 0."""
    with np.errstate(invalid="ignore", divide="ignore"):
        near, far = log_ndtr(np.where(lower + upper > 0, [-lower, -upper], [upper, lower]))
        logs = near + np.log(-np.expm1(far - near))
    return np.where(lower < upper, logs, -np.inf)


def just_below(counts: Array) -> Array:
    return counts - 1e-12 * (1 + np.abs(counts))
