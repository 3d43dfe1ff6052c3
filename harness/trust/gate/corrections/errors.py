"""A prediction's errors as normal scores, of which some are only known to lie in a range."""

import math
from dataclasses import dataclass, replace

import numpy as np

from harness.base.arrays import Array
from harness.predictives import Predictive
from harness.predictives.parts.bounds import Bounds
from harness.predictives.parts.error_shape import ErrorShape
from harness.predictives.univariates.interface import log_mass_between, scores_between

_LARGEST_LOSS = 1e6  # of one row, in nats, so that a sum of losses is finite


@dataclass(frozen=True)
class _LocalNormals:
    """A normal distribution for each of some errors, with the two maps of an `ErrorShape`."""

    bias: Array
    scale: Array

    def score_of(self, errors: Array) -> Array:
        return (errors - self.bias) / self.scale

    def error_at(self, scores: Array) -> Array:
        return self.bias + self.scale * scores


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
        """The errors that y's normal `scores` stand for. A y on a bound may lie anywhere beyond."""
        lower, upper = predictive.score_range(y, scores)
        lower = np.where(y <= bounds.low, -np.inf, lower)
        upper = np.where(y >= bounds.high, np.inf, upper)
        return cls(lower, upper, scores)

    @property
    def is_censored(self) -> Array:
        """Where the range is open at one end, as it is for a target on a bound."""
        return np.isinf(self.lower) | np.isinf(self.upper)

    def standardised(self, bias: Array, scale: Array) -> "Errors":
        """What is left of the errors once this bias and scale are taken out."""
        return Errors(
            lower=(self.lower - bias) / scale,
            upper=(self.upper - bias) / scale,
            point=(self.point - bias) / scale,
        )

    def imputed(self, bias: Array, scale: Array, shares: Array) -> "Errors":
        """A copy with each censored point drawn from a normal of its row's bias and scale.

        `shares` are uniform random numbers, one a row.
        """
        rows = np.flatnonzero(self.is_censored)
        return self.redrawn(rows, _LocalNormals(bias[rows], scale[rows]), shares[rows])

    def redrawn(
        self, rows: Array, distribution: ErrorShape | _LocalNormals, shares: Array
    ) -> "Errors":
        """A copy with the points of these `rows` drawn from `distribution`, each within its range.

        `shares` are uniform random numbers, one for each of the `rows`.
        """
        lower = distribution.score_of(self.lower[rows])
        upper = distribution.score_of(self.upper[rows])
        point = self.point.copy()
        point[rows] = distribution.error_at(scores_between(lower, upper, shares))
        return replace(self, point=point)

    def __len__(self) -> int:
        return len(self.point)

    def take(self, rows: Array) -> "Errors":
        return Errors(self.lower[rows], self.upper[rows], self.point[rows])

    def log_likelihoods(self, shape: ErrorShape) -> Array:
        """Under `shape`, the log probability of each range, or an exact error's log density."""
        lower = shape.score_of(self.lower)
        upper = shape.score_of(self.upper)
        log_masses = log_mass_between(lower, upper)
        log_densities = -0.5 * upper**2 - np.log(math.sqrt(math.tau) * shape.slope_at(self.upper))
        logs = np.where(np.isfinite(log_masses), log_masses, log_densities)
        return np.maximum(logs, -_LARGEST_LOSS)
