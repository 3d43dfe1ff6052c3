"""A prediction's errors as normal scores, of which some are only known to lie in a range."""

import math
from dataclasses import dataclass, replace

import numpy as np

from harness.base.arrays import Array
from harness.predictives import Predictive
from harness.predictives.parts.bounds import Bounds
from harness.predictives.parts.error_shape import ErrorShape
from harness.predictives.univariates.interface import log_mass_between, scores_between

_LARGEST_LOSS = 1e6


@dataclass(frozen=True)
class Errors:
    """Each error lies between `lower` and `upper`.

    The two are equal unless the target is a count, or lies on a bound of its range. `point` is any
    value between them.
    """

    lower: Array
    upper: Array
    point: Array

    @classmethod
    def of(cls, predictive: Predictive, y: Array, scores: Array, bounds: Bounds) -> "Errors":
        """From y's normal `scores`. A y on a bound might have lain anywhere beyond it."""
        lower, upper = predictive.score_range(y, scores)
        lower = np.where(y <= bounds.low, -np.inf, lower)
        upper = np.where(y >= bounds.high, np.inf, upper)
        return cls(lower, upper, scores)

    @property
    def is_censored(self) -> Array:
        """Where the range is open at one end, as it is for a target on a bound."""
        return np.isinf(self.lower) | np.isinf(self.upper)

    def standardised(self, bias: Array, scale: Array) -> "Errors":
        return Errors(*((each - bias) / scale for each in (self.lower, self.upper, self.point)))

    def imputed(self, bias: Array, scale: Array, shares: Array) -> "Errors":
        """With each censored point drawn within its range, from a normal of this bias and scale.

        `shares` are uniform random numbers, one a row.
        """
        rows = np.flatnonzero(self.is_censored)
        standard = self.standardised(bias, scale).take(rows)
        drawn = scores_between(standard.lower, standard.upper, shares[rows])
        point = self.point.copy()
        point[rows] = bias[rows] + scale[rows] * drawn
        return replace(self, point=point)

    def __len__(self) -> int:
        return len(self.point)

    def take(self, rows: Array) -> "Errors":
        return Errors(self.lower[rows], self.upper[rows], self.point[rows])

    def log_likelihoods(self, shape: ErrorShape) -> Array:
        upper = shape.score_of(self.upper)
        log_masses = log_mass_between(shape.score_of(self.lower), upper)
        log_densities = -0.5 * upper**2 - np.log(math.sqrt(math.tau) * shape.slope_at(self.upper))
        logs = np.where(np.isfinite(log_masses), log_masses, log_densities)
        return np.maximum(logs, -_LARGEST_LOSS)
