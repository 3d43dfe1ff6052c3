"""The range that a repaired prediction keeps to."""

import math
from dataclasses import dataclass, replace

import numpy as np

from harness.base.arrays import Array
from harness.base.notes import WarningNote
from harness.base.wording import counted
from harness.predictives.parts.summary import Summary

# The least normal score of a target beyond the range. It misses every usual interval, and yet one
# such row among thousands does not decide the verdict.
_SCORE_BEYOND = 4.0


@dataclass(frozen=True)
class Bounds:
    """The least and the largest value of a target. Both can occur, and either may be infinite."""

    low: float = -math.inf
    high: float = math.inf

    def __bool__(self) -> bool:
        """Whether it sets any bound."""
        return math.isfinite(self.low) or math.isfinite(self.high)

    def __str__(self) -> str:
        if math.isinf(self.high):
            return f"at least {self.low:g}"
        if math.isinf(self.low):
            return f"at most {self.high:g}"
        return f"between {self.low:g} and {self.high:g}"

    def excludes(self, values: Array) -> Array:
        return (values < self.low) | (values > self.high)

    def clip(self, values: Array) -> Array:
        return np.clip(values, self.low, self.high) if self else values

    def clip_finite(self, ends: Array) -> Array:
        """Clip the ends of intervals. An infinite end claims nothing, and stays."""
        return np.where(np.isinf(ends), ends, self.clip(ends))

    def cdf(self, unbounded: Array, y: Array) -> Array:
        """The CDF at y, once all probability beyond a bound has moved onto that bound."""
        cdf = np.where(y >= self.high, 1.0, unbounded)
        return np.where(y < self.low, 0.0, cdf)

    def applied_to(self, summary: Summary, y: Array) -> Summary:
        """The summary with its intervals cut at the bounds.

        A target beyond them is a miss, and gets a note.
        """
        points = dict(summary.points)
        for end in {"low", "high"} & points.keys():
            points[end] = self.clip_finite(points[end])
        is_beyond = self.excludes(y)
        if not is_beyond.any():
            return replace(summary, points=points)

        if "z" in points:
            z = points["z"]
            z = np.where(y < self.low, np.minimum(z, -_SCORE_BEYOND), z)
            points["z"] = np.where(y > self.high, np.maximum(z, _SCORE_BEYOND), z)
            points["inside"] = points["inside"] & ~is_beyond
        note = WarningNote(
            f"the gate that repaired these predictions takes the target to be {self}, but it is "
            f"not in {counted(int(is_beyond.sum()), 'row')}, such as {y[is_beyond][0]:g}. Make the "
            "gate again with a wider target_range; (None, None) sets no bound."
        )
        return replace(summary, points=points, notes=[*summary.notes, note])
