"""An interval a point, as conformal prediction gives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from harness.base.arrays import Array, as_flat
from harness.base.errors import InputError
from harness.base.level_names import interval_level
from harness.predictives.interface import Predictive
from harness.predictives.parts.bounds import Bounds
from harness.predictives.parts.names import name_of
from harness.predictives.parts.repairs import QuantileCurve, QuantileMoves, TargetValues
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import LevelView

SAME_LEVEL = 1e-7  # levels that differ by no more are the same
_USUAL_LEVEL = 0.9


@dataclass(frozen=True, eq=False, init=False)
class Interval(Predictive):
    """An interval a point. It claims its coverage alone, and not that the two tails are equal.

    Args:
        low, high: its ends, each of shape (points,). They count as inside, and may be infinite.
        level: the share of targets that it should hold. By default the one that the ends' names
            state, as Series named `lower_95` and `upper_95` do, or else 0.9.

    >>> result = harness.evaluate([0, 1], [1, 3], harness.Interval([0, 0], [2, 2], level=0.9))
    >>> result.metrics["coverage"], round(result.metrics["interval_score"], 6)
    (0.5, 12.0)
    """

    low: Array
    high: Array
    level: float

    def __init__(self, low: ArrayLike, high: ArrayLike, level: float | None = None) -> None:
        if level is not None:
            level = as_level(level, "level")
        level = interval_level(name_of(low), name_of(high), level) or _USUAL_LEVEL
        low = as_flat(low, "low")
        high = as_flat(high, "high")
        if low.shape != high.shape:
            raise InputError(
                f"low has {len(low)} values and high has {len(high)}; give one of each a point."
            )

        self._check(~np.isnan(low), low, "low must be a number")
        self._check(~np.isnan(high), high, "high must be a number")
        is_reversed = (low > high) | (low == np.inf) | (high == -np.inf)
        if is_reversed.any():
            row = is_reversed.argmax()
            self._note_flaw(
                is_reversed,
                "low must not exceed high",
                f"low must not exceed high, but row {row} (counting from 0) runs from {low[row]:g} "
                f"to {high[row]:g}. Check their order; give an empty interval two equal ends.",
            )
        self._set(low=low, high=high, level=level)

    def natural_level(self, usual: float) -> float:
        return self.level

    def _take(self, rows: Array) -> Self:
        return type(self)(self.low[rows], self.high[rows], self.level)

    def _quantile(self, levels: Array) -> Array:
        """Its ends, at the levels that they have if both tails are equal.

        Those of a one-sided interval are not, so its quantiles are NaN.
        """
        tail = (1 - self.level) / 2
        is_low = np.isclose(levels, tail, rtol=0, atol=SAME_LEVEL)
        is_high = np.isclose(levels, 1 - tail, rtol=0, atol=SAME_LEVEL)
        is_an_end = is_low | is_high
        if not is_an_end.all():
            raise InputError(
                f"An interval has only its ends, at the levels {tail:g} and {1 - tail:g}, and says "
                f"nothing of {levels[~is_an_end][0]:g}. Ask for those two."
            )
        ends = np.where(is_low, self.low[:, None], self.high[:, None])
        is_one_sided = np.isinf(self.low) != np.isinf(self.high)
        ends[is_one_sided] = np.nan
        return ends

    def _cdf(self, y: Array) -> Array:
        raise InputError("An interval states no distribution, and so has no CDF.")

    def rescaled(self, shift: float, scale: float) -> "Interval":
        return Interval(shift + scale * self.low, shift + scale * self.high, self.level)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        raise InputError("An interval states no distribution to draw from.")

    def coordinates(self, y: Array | None = None) -> dict[str, Array]:
        """The centre and the width or, if any end is infinite, the ends that are ever finite."""
        columns = self.all_coordinates()
        if np.isfinite(self.low).all() and np.isfinite(self.high).all():
            return {label: columns[label] for label in ("predicted centre", "predicted width")}
        ends = ("predicted lower end", "predicted upper end")
        return {label: columns[label] for label in ends if np.isfinite(columns[label]).any()}

    def all_coordinates(self) -> dict[str, Array]:
        low = np.where(np.isfinite(self.low), self.low, np.nan)
        high = np.where(np.isfinite(self.high), self.high, np.nan)
        return {
            "predicted centre": low / 2 + high / 2,
            "predicted width": high - low,
            "predicted lower end": low,
            "predicted upper end": high,
        }

    def centre_and_spread(self, target: TargetValues) -> list[Array]:
        curve = self._curve(target)
        return [curve.values.mean(axis=1), curve.spread]

    def scores(self, y: Array, target: TargetValues, seed: int) -> Array:
        """The normal score of each y, as if the interval were a normal's. It is 0 without ends."""
        is_bounded = np.isfinite(self.low) | np.isfinite(self.high)
        return self._curve(target).score_of(y, seed) * is_bounded

    def stated_levels(self, level: float) -> Array:
        """The levels of its ends. Where one is always infinite, the other takes all the misses."""
        low_level, high_level = super().stated_levels(self.level)
        if np.isinf(self.high).all():
            low_level = 1 - self.level
        if np.isinf(self.low).all():
            high_level = self.level
        return np.array([low_level, high_level])

    def with_moved_quantiles(self, moves: QuantileMoves, target: TargetValues) -> "Interval":
        ends = np.column_stack([self.low, self.high])
        moved = self._curve(target).value_at(moves.scores)
        moved = target.kept_non_negative(moved, ends)
        low, high = np.where(np.isfinite(ends), moved, ends).T
        return Interval(low, high, self.level)

    def _clipped(self, bounds: Sequence[Bounds]) -> dict[str, Array]:
        return {"low": bounds[0].clip_finite(self.low), "high": bounds[0].clip_finite(self.high)}

    def _curve(self, target: TargetValues) -> QuantileCurve:
        """The straight line through its two ends, as if both tails were equal.

        An infinite end is replaced by one at a usual distance from the other.
        """
        end_score = ndtri((1 + self.level) / 2)
        usual_width = 2 * end_score * target.unit
        low = np.where(self.low > -np.inf, self.low, self.high - usual_width)
        low = np.nan_to_num(low, posinf=0)  # where both ends are infinite
        high = np.where(self.high < np.inf, self.high, low + usual_width)
        scores = np.array([-end_score, end_score])
        return QuantileCurve(np.column_stack([low, high]), scores, target.unit)

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        if not math.isclose(level, self.level):
            raise InputError(
                f"The intervals have level {self.level:g}, and cannot be judged at {level:g}. "
                f"Give --level {self.level:g} (in Python, level=)."
            )
        coordinates = self.coordinates()
        inside = (self.low <= y) & (y <= self.high)
        points = {"low": self.low, "high": self.high, "inside": inside, **coordinates}
        view = LevelView(level=self.level, happened="inside")
        return Summary(points, [view], axes={label: label for label in coordinates})


def as_level(value: object, name: str) -> float:
    """`value` as a float strictly between 0 and 1. An error calls it `name`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must lie between 0 and 1, such as 0.9 for 90%; got {value!r}.")
    return float(value)
