"""What the forms of a number share in order to be repaired.

A repair works on normal scores: it says to which score each of a few quantiles should move, row by
row. The form then turns those scores back into values of y.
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

_FLATTEST_TAIL = 0.1  # of a row's overall slope
_USUAL_RUN = 0.5  # in normal scores; see `_slopes_off_a_heap`


@dataclass(frozen=True)
class TargetValues(Record):
    """What the evaluated targets were like.

    unit: their spread, which stands in where a prediction has none of its own.
    is_whole: repaired draws stay so.
    low, high: the range that no repaired quantile leaves, or None.
    is_never_negative: stands in for the range in a gate of version 1. See `bounded`.
    """

    unit: float = 1.0
    is_whole: bool = False
    is_never_negative: bool = False
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, y: Array, stated: Bounds | None) -> "TargetValues":
        """Unless a range is `stated`, a target that was never negative is taken to stay so."""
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

    def bounded(self, repaired: Array, original: Array) -> Array:
        """Version 1's rule: not negative, in rows whose prediction was not negative either."""
        stays = self.is_never_negative & (original.min(axis=1, keepdims=True) >= 0)
        return np.where(stays, np.maximum(repaired, 0), repaired)


@dataclass(frozen=True)
class QuantileMoves:
    """The quantile at `levels[j]` moves to where the prediction has the score `scores[:, j]`."""

    levels: Array
    scores: Array

    def at(self, scores: Array) -> Array:
        """Where any `scores`, shape (points, any), move to."""
        return QuantileCurve(self.scores, ndtri(self.levels), 1.0).value_at(scores)

    def as_line(self) -> tuple[Array, Array]:
        """Each row's shift and scale of the normal score that do so for the two outer levels."""
        low, high = ndtri(self.levels[[0, -1]])
        scale = np.maximum((self.scores[:, -1] - self.scores[:, 0]) / (high - low), 1e-9)
        return self.scores[:, 0] - scale * low, scale


@dataclass(frozen=True)
class Reshaping:
    """In each row, the normal score is really `shift` + `scale` × an error of this `shape`."""

    shift: Array
    scale: Array
    shape: ErrorShape

    def scores_of(self, errors: Array, rows: slice) -> Array:
        """The normal scores of the same `errors` in each of some `rows`: shape (rows, errors)."""
        return self.shift[rows, None] + self.scale[rows, None] * errors


class QuantileCurve:
    """Sorted `values`, (points, rungs), that stand at the same normal `scores` in every row.

    It runs straight from rung to rung, and on beyond the last with the slope of that side.
    """

    def __init__(self, values: Array, scores: Array, unit: float) -> None:
        self.values, self.scores, last = values, scores, len(scores) - 1
        # The outermost of many draws are too erratic to set a slope.
        low, middle, high = last // 40, last // 2, last - last // 40

        def slope(start: int, end: int) -> Array:
            return (values[:, end] - values[:, start]) / ((scores[end] - scores[start]) or 1.0)

        overall = slope(low, high)
        self.spread = np.where(overall > 0, overall, unit)
        sides = slope(low, last - middle), slope(middle, high)
        self._slopes = [np.where(s > 0, s, self.spread) for s in sides]
        self._slopes = [np.maximum(s, _FLATTEST_TAIL * self.spread) for s in self._slopes]

    @classmethod
    def of_target(cls, values: Array, scores: Array, target: TargetValues) -> "QuantileCurve":
        """Rungs that are heaped on a bound of the target's range say nothing of the other tail."""
        ladder = cls(values, scores, target.unit)
        if target.low is not None:
            rows, slopes = _slopes_off_a_heap(values, scores, target.low, target.unit)
            ladder._slopes[1][rows] = slopes
        if target.high is not None:
            mirrored = -values[:, ::-1]
            rows, slopes = _slopes_off_a_heap(mirrored, -scores[::-1], -target.high, target.unit)
            ladder._slopes[0][rows] = slopes
        return ladder

    def value_at(self, scores: Array) -> Array:
        """`scores` has shape (points, any)."""
        position = np.interp(scores, self.scores, np.arange(len(self.scores)))
        rung = position.astype(np.intp)
        share = position - rung
        flat = rung + len(self.scores) * np.arange(len(self.values))[:, None]
        values = self.values.ravel()
        lower = values.take(flat)
        upper = values.take(flat + (share > 0))
        under = self._slopes[0][:, None] * np.minimum(scores - self.scores[0], 0)
        over = self._slopes[1][:, None] * np.maximum(scores - self.scores[-1], 0)
        return lower + share * (upper - lower) + under + over

    def score_of(self, y: Array, seed: int) -> Array:
        """A y that is tied with several rungs lies at random among them."""
        below, at_most = self._rungs_up_to(y)
        rows, last = np.arange(len(y)), len(self.scores) - 1
        lower, upper = np.maximum(below - 1, 0), np.minimum(below, last)
        start, end = self.values[rows, lower], self.values[rows, upper]
        share = (y - start) / np.where(end > start, end - start, np.inf)
        z = self.scores[lower] + share * (self.scores[upper] - self.scores[lower])
        z += np.minimum(y - self.values[:, 0], 0) / self._slopes[0]
        z += np.maximum(y - self.values[:, -1], 0) / self._slopes[1]
        levels = np.r_[0, ndtr(self.scores), 1]
        jitter = rank_jitter(len(y), seed)
        among = ndtri(levels[below] + jitter * (levels[at_most + 1] - levels[below]))
        return np.where(at_most > below + 1, among, z)

    def tied_range(self, y: Array, scores: Array) -> tuple[Array, Array]:
        """The scores of the first and the last rung that equal y; `scores` unless several do."""
        below, at_most = self._rungs_up_to(y)
        is_tied = at_most > below + 1
        first = self.scores[np.where(is_tied, below, 0)]
        last = self.scores[np.where(is_tied, at_most - 1, 0)]
        return np.where(is_tied, first, scores), np.where(is_tied, last, scores)

    def _rungs_up_to(self, y: Array) -> tuple[Array, Array]:
        """In each row, how many rungs lie below y, and how many at or below it."""
        below = (self.values < y[:, None]).sum(axis=1)
        at_most = (self.values <= y[:, None]).sum(axis=1)
        return below, at_most


def _slopes_off_a_heap(
    values: Array, scores: Array, bound: float, unit: float
) -> tuple[Array, Array]:
    """The rows that have over half of their rungs on a lower bound, and their slope above it.

    Few rungs above it give an erratic slope, so a short run at the target's usual one is added.
    """
    rows = np.flatnonzero(values[:, len(scores) // 2] == bound)
    last_on_bound = (values[rows] <= bound).sum(axis=1) - 1
    rise = values[rows, -1] - bound
    run = scores[-1] - scores[last_on_bound]
    return rows, (rise + unit * _USUAL_RUN) / (run + _USUAL_RUN)
