"""What a gate makes of a normal, a mixture or a distribution whose shape it mends."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from harness.base.arrays import Array
from harness.predictives.distribution import Distribution, finite_scores
from harness.predictives.interface import Predictive
from harness.predictives.mixture import NormalMixture
from harness.predictives.normal import Normal
from harness.predictives.parts.atoms import with_atoms
from harness.predictives.parts.bounds import Bounds
from harness.predictives.parts.error_shape import ErrorShape
from harness.predictives.parts.jitter import rank_jitter
from harness.predictives.parts.repairs import QuantileMoves, Reshaping, TargetValues
from harness.predictives.parts.summary import Summary
from harness.predictives.univariates.interface import scores_between
from harness.predictives.univariates.reshaped import ReshapedUnivariate


@dataclass(frozen=True, eq=False, init=False)
class Reshaped(Distribution):
    """A prediction with the skew and the tails that held-out rows showed. `Gate.repair` makes it.

    It has `mean`, `sd`, `quantile` and `cdf`, and `evaluate` takes it. It is no normal, so read its
    intervals from `quantile`, and not from the mean and the sd.
    """

    univariate: ReshapedUnivariate

    @classmethod
    def of(cls, given: Predictive, reshaping: Reshaping, bounds: Bounds) -> Self:
        if isinstance(given, Normal | NormalMixture):
            given = Distribution(given.as_univariate())
        assert isinstance(given, Distribution)
        low, high = (np.array([bounds.low, bounds.high]) - given.shift) / given.scale
        if given.univariate.is_discrete:
            low = np.ceil(low)
            high = np.floor(high)
        univariate = ReshapedUnivariate(
            given.univariate,
            reshaping.shift,
            reshaping.scale,
            reshaping.shape,
            np.array([low, high]),
        )
        return cls(univariate)._with(shift=given.shift, scale=given.scale)

    @property
    def mean(self) -> Array:
        return self.shift + self.scale * self.univariate.moments[0]

    @property
    def sd(self) -> Array:
        return self.scale * self.univariate.moments[1]

    def predicted_mean(self) -> Array:
        return self.mean

    def __repr__(self) -> str:
        return f"Reshaped(mean={self.mean!r}, sd={self.sd!r})"

    def with_moved_quantiles(self, moves: QuantileMoves, target: TargetValues) -> Self:
        """For a gate that was made from repaired predictions. It keeps their atoms."""
        shift, scale = moves.as_line()
        return self.of(self, Reshaping(shift, scale, ErrorShape.normal()), target.bounds)

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        summary = super()._summarise(y, level, seed, for_distances)
        if self.univariate.is_discrete:
            return summary
        own = self._in_law_units(y)
        is_on_bound = np.isfinite(self.univariate.log_mass(own))
        if is_on_bound.any():
            summary = summary.with_points({"is_on_bound": is_on_bound})
        if not np.isfinite(self.univariate.bounds).any():
            return summary
        return with_atoms(summary, self._atoms(own, ndtr(summary.points["z"])))

    def _scores(self, own: Array, seed: int) -> Array:
        """A y with a mass of its own lies at random within it."""
        lower, upper = self.univariate.score_range(own)
        rows = np.flatnonzero(lower < upper)
        upper[rows] = scores_between(lower[rows], upper[rows], rank_jitter(len(own), seed)[rows])
        return finite_scores(upper)
