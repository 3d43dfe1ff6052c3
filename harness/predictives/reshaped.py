"""What a gate makes of a normal, a mixture or a distribution whose shape it repairs."""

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
        """The `given` Normal, NormalMixture or Distribution, reshaped and kept to the `bounds`."""
        if isinstance(given, Normal | NormalMixture):
            given = Distribution(given.as_univariate())
        assert isinstance(given, Distribution)

        # The bounds, in the units of the univariate.
        low, high = (np.array([bounds.low, bounds.high]) - given.shift) / given.scale
        if given.univariate.is_discrete:
            low = np.ceil(low)
            high = np.floor(high)

        univariate = ReshapedUnivariate(
            base=given.univariate,
            shift=reshaping.shift,
            scale=reshaping.scale,
            shape=reshaping.shape,
            bounds=np.array([low, high]),
        )
        return cls(univariate)._with(shift=given.shift, scale=given.scale)

    @property
    def mean(self) -> Array:
        mean, _ = self.univariate.moments
        return self._in_target_units(mean)

    @property
    def sd(self) -> Array:
        _, sd = self.univariate.moments
        return self.scale * sd

    def predicted_mean(self) -> Array:
        return self.mean

    def __repr__(self) -> str:
        return f"Reshaped(mean={self.mean!r}, sd={self.sd!r})"

    def with_moved_quantiles(self, moves: QuantileMoves, target: TargetValues) -> Self:
        """A second repair, by a gate that was made from repaired predictions. Atoms stay."""
        shift, scale = moves.as_line()
        return self.of(self, Reshaping(shift, scale, ErrorShape.normal()), target.bounds)

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        """A distribution's summary, and the probability on a bound as an atom."""
        summary = super()._summarise(y, level, seed, for_distances)
        if self.univariate.is_discrete:
            return summary

        values = self._in_univariate_units(y)
        is_on_bound = np.isfinite(self.univariate.log_mass(values))
        if is_on_bound.any():
            summary = summary.with_points({"is_on_bound": is_on_bound})
        if not np.isfinite(self.univariate.bounds).any():
            return summary
        return with_atoms(summary, self._atoms(values, ndtr(summary.points["z"])))

    def _scores(self, values: Array, seed: int) -> Array:
        """The normal scores. A value with a mass of its own lies at random within that mass."""
        lower, scores = self.univariate.score_range(values)
        rows = np.flatnonzero(lower < scores)
        jitter = rank_jitter(len(values), seed)
        scores[rows] = scores_between(lower[rows], scores[rows], jitter[rows])
        return finite_scores(scores)
