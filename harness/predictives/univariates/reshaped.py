"""A univariate whose skew, tails and range a gate has repaired. The form `Reshaped` holds one."""

from dataclasses import dataclass

import numpy as np

from harness.base.arrays import Array, row_blocks
from harness.predictives.parts.error_shape import ErrorShape
from harness.predictives.univariates import quadrature
from harness.predictives.univariates.families import NormalFamily
from harness.predictives.univariates.interface import log_mass_between
from harness.predictives.univariates.normals import NormalMixtureUnivariate
from harness.predictives.univariates.repaired import RepairedUnivariate

_KNOTS_OF_A_MIXTURE = 40  # between which its value is taken to be straight in its score


@dataclass(frozen=True, eq=False)
class ReshapedUnivariate(RepairedUnivariate):
    """The distribution under which the normal score of `base` is shift + scale × an error.

    The error has this `shape`. The values are those that `base` takes, so counts stay counts.
    Whatever probability would lie beyond `bounds`, the least and the largest value, lies on them.
    That moves no quantile between the two, and lets a target be exactly 0.
    """

    shape: ErrorShape
    bounds: Array

    @property
    def family(self) -> str:
        return f"reshaped {self.base.family}"

    def support(self) -> tuple[Array, Array]:
        low, high = np.clip(self.base.support(), *self.bounds)
        return low, high

    def scores(self, y: Array) -> Array:
        low, high = self.bounds
        scores = self._from_base(self.base.scores(y))
        scores = np.where(y >= high, np.inf, scores)
        return np.where(y < low, -np.inf, scores)

    def score_range(self, y: Array) -> tuple[Array, Array]:
        """The normal scores of P(Y < y) and P(Y ≤ y). Beyond the bounds, as if there were none."""
        low, high = self.bounds
        lower, upper = map(self._from_base, self.base.score_range(y))
        return np.where(y == low, -np.inf, lower), np.where(y == high, np.inf, upper)

    def log_density(self, y: Array) -> Array:
        """The log density at one y a point. Of a count, and on a bound, the log probability."""
        base_log_density = self.base.log_density(y)
        _, base_scores = self.base.score_range(y)
        errors = (base_scores - self.shift) / self.scale
        scores = self.shape.score_of(errors)

        # The change of variables: the base's density times φ(score) / (stretch × φ(base's score)).
        stretch = self.scale * self.shape.slope_at(errors)
        with np.errstate(invalid="ignore"):
            logs = base_log_density + (base_scores**2 - scores**2) / 2 - np.log(stretch)
        logs = np.where(np.isneginf(base_log_density) | np.isnan(logs), -np.inf, logs)

        log_masses = self.log_mass(y)
        return np.where(np.isfinite(log_masses), log_masses, logs)

    def log_mass(self, y: Array) -> Array:
        return log_mass_between(*self.score_range(y))

    def values_at(self, scores: Array) -> Array:
        return self._values_at_errors(self.shape.error_at(scores))

    def _from_base(self, base_scores: Array) -> Array:
        """The normal scores here of the values that have `base_scores` under `base`."""
        return self.shape.score_of((base_scores - self.shift) / self.scale)

    def _values_at_errors(self, errors: Array) -> Array:
        return np.clip(self.base.values_at(self.shift + self.scale * errors), *self.bounds)

    def _moments(self) -> tuple[Array, Array]:
        """The mean and the sd: in closed form if the base is normal or a mixture of normals.

        A normal is straight in its score, and a mixture nearly so between a few dozen knots.
        """
        if not isinstance(self.base, NormalFamily | NormalMixtureUnivariate):
            return quadrature.moments(self)
        mean = np.empty(self.size)
        sd = np.empty(self.size)
        points = np.arange(self.size)
        knots = _KNOTS_OF_A_MIXTURE if isinstance(self.base, NormalMixtureUnivariate) else 2
        for rows in row_blocks(self.size, 2 * knots):
            mean[rows], sd[rows] = self.take(points[rows])._moments_along_knots()
        return mean, sd

    def _moments_along_knots(self) -> tuple[Array, Array]:
        """The mean and the sd, with y taken to be straight in the error between knots."""
        outermost_errors = self.shape.errors[[0, -1], None]
        values = self._values_at_errors(outermost_errors)
        if isinstance(self.base, NormalMixtureUnivariate):
            start, end = np.clip(self.base.rough_range(), values[0], values[1])
            inner = np.linspace(start, end, _KNOTS_OF_A_MIXTURE)
            values = np.vstack([values[0], inner, values[1]])
        errors = (self.base.scores(values) - self.shift) / self.scale
        return quadrature.moments_along(self.shape, errors, values)
