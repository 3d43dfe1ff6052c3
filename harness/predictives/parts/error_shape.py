"""The shape of a prediction's errors, as a monotone map from normal scores to errors.

An error here is what is left of a prediction's normal score once its local bias and scale are
taken out. With `error = g(w)` and a standard normal w, any skew and any tails can be stated.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr

from harness.base.arrays import Array
from harness.base.records import Record

FURTHEST_SCORE = 7.0  # about one row in 10¹² lies further out


@dataclass(frozen=True, eq=False)
class ErrorShape(Record):
    """A map from normal scores to errors, given by its knots.

    The error is `errors[j]` at the normal score `scores[j]`, and both rise strictly. The map runs
    straight from one knot to the next, which is a *piece*, and straight on beyond both ends.
    """

    scores: Array
    errors: Array

    @classmethod
    def normal(cls, sd: float = 1.0) -> Self:
        """The shape of normal errors with mean 0 and this sd."""
        scores = np.array([-FURTHEST_SCORE, FURTHEST_SCORE])
        return cls(scores, sd * scores)

    def error_at(self, scores: Array) -> Array:
        return _interpolated(scores, self.scores, self.errors)

    def score_of(self, errors: Array) -> Array:
        return _interpolated(errors, self.errors, self.scores)

    def slope_at(self, errors: Array) -> Array:
        """By how much the error rises with the score."""
        return self._slopes[self._piece_of(errors)]

    def moments_up_to(self, errors: Array) -> Array:
        """E[Xᵏ; X ≤ error] for the error X, with k = 0, 1, 2 along a new first axis."""
        piece = self._piece_of(errors)
        scores = self.scores[piece] + (errors - self.errors[piece]) / self._slopes[piece]
        return self._moment_offsets[:, piece] + self._moments_of_line(piece, scores)

    def _piece_of(self, errors: Array) -> Array:
        """The index of the piece in which each error lies."""
        return np.searchsorted(self.errors[1:-1], errors)

    @cached_property
    def _slopes(self) -> Array:
        return np.diff(self.errors) / np.diff(self.scores)

    @cached_property
    def _moment_offsets(self) -> Array:
        """For each piece: the moments below it, less those that its own line would have there."""
        pieces = np.arange(len(self._slopes))
        at_start = self._moments_of_line(pieces, self.scores[:-1])
        at_start[:, 0] = 0  # the first piece reaches down without end
        within = self._moments_of_line(pieces, self.scores[1:]) - at_start
        return np.cumsum(within, axis=1) - within - at_start

    def _moments_of_line(self, piece: Array, scores: Array) -> Array:
        """The integrals of (a + b w)ᵏ φ(w) up to `scores`, where a + b w is the piece's line."""
        slope = self._slopes[piece]
        intercept = self.errors[piece] - slope * self.scores[piece]
        # In the upper tail, Φ(w) − 1 keeps the digits that Φ(w) would round away.
        mass = np.where(self.scores[piece] > 0, -ndtr(-scores), ndtr(scores))
        density = np.exp(-0.5 * scores**2) / np.sqrt(2 * np.pi)
        first = intercept * mass - slope * density
        second = (intercept**2 + slope**2) * mass
        second -= slope * (2 * intercept + slope * scores) * density
        return np.array([mass, first, second])


def _interpolated(values: Array, knots: Array, images: Array) -> Array:
    """Linear interpolation that continues beyond the outermost knots."""
    first_slope = (images[1] - images[0]) / (knots[1] - knots[0])
    last_slope = (images[-1] - images[-2]) / (knots[-1] - knots[-2])
    below = first_slope * np.minimum(values - knots[0], 0)
    above = last_slope * np.maximum(values - knots[-1], 0)
    return np.interp(values, knots, images) + below + above
