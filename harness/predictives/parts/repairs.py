"""What the forms of a number share in order to be repaired.

A repair works on normal scores, row by row. It says to which score each of a few quantiles should
move (`QuantileMoves`), or how the score is really distributed (`Reshaping`). The form then turns
those scores back into values of y. One that has no CDF does so along a `QuantileCurve`.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from harness.base.arrays import Array
from harness.base.records import Record
from harness.predictives.parts.bounds import Bounds
from harness.predictives.parts.error_shape import ErrorShape
from harness.predictives.parts.jitter import rank_jitter

LEAST_SCALE = 1e-9  # of a repair, so that no prediction shrinks to a point

# One knot in so many, at either end, sets no slope: the outermost of many draws are too erratic.
_KNOTS_PER_ERRATIC_ONE = 40
_FLATTEST_TAIL = 0.1  # of a row's overall slope
_USUAL_RUN = 0.5  # in normal scores; see `_slopes_off_a_heap`


@dataclass(frozen=True)
class TargetValues(Record):
    """What the evaluated targets were like.

    unit: their spread, which stands in where a prediction has none of its own.
    is_whole: repaired draws stay so.
    low, high: the range that no repaired quantile leaves, or None.
    is_never_negative: stands in for the range in a gate of version 1.
    """

    unit: float = 1.0
    is_whole: bool = False
    is_never_negative: bool = False
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, y: Array, stated: Bounds | None) -> "TargetValues":
        """Describe the targets y. Unless a range is `stated`, those never negative must stay so."""
        bounds = stated
        if bounds is None:
            bounds = Bounds(low=0.0) if y.min() >= 0 else Bounds()
        return cls(
            unit=float(y.std()) or 1.0,
            is_whole=bool((y == np.rint(y)).all()),
            low=bounds.low if math.isfinite(bounds.low) else None,
            high=bounds.high if math.isfinite(bounds.high) else None,
        )

    @property
    def bounds(self) -> Bounds:
        low = -math.inf if self.low is None else self.low
        high = math.inf if self.high is None else self.high
        return Bounds(low, high)

    def kept_non_negative(self, repaired: Array, original: Array) -> Array:
        """The `repaired` values, kept from being negative in rows whose `original` ones were not.

        This is the rule of a gate of version 1, and changes nothing for others. Both arrays have
        shape (points, any).
        """
        stays = self.is_never_negative & (original.min(axis=1, keepdims=True) >= 0)
        return np.where(stays, np.maximum(repaired, 0), repaired)


@dataclass(frozen=True)
class QuantileMoves:
    """A repair that moves a few quantiles of each row.

    The quantile at `levels[j]` moves to where the prediction has the normal score `scores[:, j]`.
    `scores` has shape (points, levels).
    """

    levels: Array
    scores: Array

    def at(self, scores: Array) -> Array:
        """Where any `scores`, shape (points, any), move to."""
        curve = QuantileCurve(values=self.scores, scores=ndtri(self.levels), unit=1.0)
        return curve.value_at(scores)

    def as_line(self) -> tuple[Array, Array]:
        """Each row's shift and scale of the normal score that move the two outer levels rightly."""
        low, high = ndtri(self.levels[[0, -1]])
        new_low = self.scores[:, 0]
        new_high = self.scores[:, -1]
        scale = np.maximum((new_high - new_low) / (high - low), LEAST_SCALE)
        return new_low - scale * low, scale


@dataclass(frozen=True)
class Reshaping:
    """A repair of skew and tails too: each row's normal score is really shift + scale × an error.

    `shift` and `scale` have shape (points,). The error has the same `shape` in all rows.
    """

    shift: Array
    scale: Array
    shape: ErrorShape

    def scores_of(self, errors: Array, rows: slice) -> Array:
        """The normal scores of the same `errors` in each of some `rows`: shape (rows, errors)."""
        return self.shift[rows, None] + self.scale[rows, None] * errors


class QuantileCurve:
    """Each row's value as a function of the normal score, through a few known quantiles or draws.

    It runs straight from knot to knot, and on beyond the outermost with the slope of that side.

    values: those of the knots, shape (points, knots), sorted in each row.
    scores: the knots' normal scores, shape (knots,), the same in every row.
    spread: each row's overall slope, which for a normal is its sd. A level row has `unit`.
    """

    def __init__(self, values: Array, scores: Array, unit: float) -> None:
        self.values = values
        self.scores = scores

        last = len(scores) - 1
        low = last // _KNOTS_PER_ERRATIC_ONE
        high = last - low
        overall = self._slope_between(low, high)
        self.spread = np.where(overall > 0, overall, unit)

        # Of an even number of knots, each half takes both of the middle ones.
        middle = last // 2
        self._lower_slope = self._tail_slope(low, last - middle)
        self._upper_slope = self._tail_slope(middle, high)

    @classmethod
    def of_target(cls, values: Array, scores: Array, target: TargetValues) -> "QuantileCurve":
        """A curve whose slopes allow for the target's range.

        Knots that are heaped on one bound say nothing of the other tail.
        """
        curve = cls(values, scores, target.unit)
        if target.low is not None:
            rows, slopes = _slopes_off_a_heap(values, scores, target.low, target.unit)
            curve._upper_slope[rows] = slopes
        if target.high is not None:
            mirrored = -values[:, ::-1]
            rows, slopes = _slopes_off_a_heap(mirrored, -scores[::-1], -target.high, target.unit)
            curve._lower_slope[rows] = slopes
        return curve

    def value_at(self, scores: Array) -> Array:
        """The values at normal `scores`. Both have shape (points, any)."""
        knots = len(self.scores)
        position = np.interp(scores, self.scores, np.arange(knots))
        knot = position.astype(np.intp)
        share = position - knot  # of the way to the next knot

        flat_values = self.values.ravel()
        flat_index = knot + knots * np.arange(len(self.values))[:, None]
        lower = flat_values.take(flat_index)
        upper = flat_values.take(flat_index + (share > 0))  # the last knot has no next one

        below_first = self._lower_slope[:, None] * np.minimum(scores - self.scores[0], 0)
        above_last = self._upper_slope[:, None] * np.maximum(scores - self.scores[-1], 0)
        return lower + share * (upper - lower) + below_first + above_last

    def score_of(self, y: Array, seed: int) -> Array:
        """The normal score of one y a point. If several knots equal y, it is random among them."""
        below, at_most = self._knots_up_to(y)

        # Interpolate between the knots on either side, and go on beyond the outermost.
        rows = np.arange(len(y))
        lower = np.maximum(below - 1, 0)
        upper = np.minimum(below, len(self.scores) - 1)
        start = self.values[rows, lower]
        end = self.values[rows, upper]
        share = (y - start) / np.where(end > start, end - start, np.inf)
        scores = self.scores[lower] + share * (self.scores[upper] - self.scores[lower])
        scores += np.minimum(y - self.values[:, 0], 0) / self._lower_slope
        scores += np.maximum(y - self.values[:, -1], 0) / self._upper_slope

        # A tied y has any level from that of the knot before the tie to that of the one after it.
        levels = np.r_[0, ndtr(self.scores), 1]
        level_before = levels[below]
        level_after = levels[at_most + 1]
        tied_level = level_before + rank_jitter(len(y), seed) * (level_after - level_before)
        is_tied = at_most > below + 1
        return np.where(is_tied, ndtri(tied_level), scores)

    def tied_range(self, y: Array, scores: Array) -> tuple[Array, Array]:
        """The scores of the first and the last knot that equal y; `scores` unless several do."""
        below, at_most = self._knots_up_to(y)
        is_tied = at_most > below + 1
        first = self.scores[np.where(is_tied, below, 0)]
        last = self.scores[np.where(is_tied, at_most - 1, 0)]
        return np.where(is_tied, first, scores), np.where(is_tied, last, scores)

    def _knots_up_to(self, y: Array) -> tuple[Array, Array]:
        """In each row, how many knots lie below y, and how many at or below it."""
        below = (self.values < y[:, None]).sum(axis=1)
        at_most = (self.values <= y[:, None]).sum(axis=1)
        return below, at_most

    def _slope_between(self, start: int, end: int) -> Array:
        """Each row's slope from one knot to another. It is 0 if they are the same."""
        rise = self.values[:, end] - self.values[:, start]
        run = self.scores[end] - self.scores[start]
        return rise / (run or 1.0)

    def _tail_slope(self, start: int, end: int) -> Array:
        """The slope between two knots, made steep enough for a tail to go on with."""
        slope = self._slope_between(start, end)
        slope = np.where(slope > 0, slope, self.spread)
        return np.maximum(slope, _FLATTEST_TAIL * self.spread)


def _slopes_off_a_heap(
    values: Array, scores: Array, bound: float, unit: float
) -> tuple[Array, Array]:
    """The rows that have over half of their knots on a lower bound, and their slope above it.

    Few knots above it give an erratic slope, so a short run at the target's usual one is added.
    """
    rows = np.flatnonzero(values[:, len(scores) // 2] == bound)
    last_on_bound = (values[rows] <= bound).sum(axis=1) - 1
    rise = values[rows, -1] - bound
    run = scores[-1] - scores[last_on_bound]
    return rows, (rise + unit * _USUAL_RUN) / (run + _USUAL_RUN)
