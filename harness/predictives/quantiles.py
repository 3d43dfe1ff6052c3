"""Quantiles at given levels, as quantile regression and forecast hubs give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri

from harness.base.arrays import Array, as_floats
from harness.base.errors import InputError
from harness.base.level_names import levels_in
from harness.base.wording import counted, exact_percent, listed, listed_quoted
from harness.predictives.interface import Predictive
from harness.predictives.interval import as_level
from harness.predictives.parts.bounds import Bounds
from harness.predictives.parts.names import stated_names
from harness.predictives.parts.ownership import sealed
from harness.predictives.parts.repairs import QuantileCurve, QuantileMoves, TargetValues
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import LevelView, View

_SCANNED_LEVELS = (0.1, 0.5, 0.9)  # neighbouring levels say much the same
OUTERMOST_SHOWN = 0.05  # to show that rarer ones hold would take thousands of points a region
_SAME_LEVEL = 1e-7
_ROUNDING_IN_NAMES = 0.0051  # as in q97 for 0.975


@dataclass(frozen=True, eq=False, init=False)
class Quantiles(Predictive):
    """Quantiles of y. Each is judged by the share of targets below it; no distribution is fitted.

    Args:
        values: shape (points, levels). Where they cross, they are sorted, with a note.
        levels: one for each column, between 0 and 1. Where the columns' names state levels, as
            `q0.05` does, they must be these, and the names say which column is which.

    >>> quartiles = harness.Quantiles([[0, 1, 2]], levels=[0.25, 0.5, 0.75])
    >>> round(harness.evaluate([0], [3], quartiles).metrics["wis"], 6)
    1.666667
    """

    values: Array
    levels: Array
    # In each row as it was given, the furthest that a quantile lay below one of a lower level.
    falls: Array

    def __init__(self, values: Any, levels: Any) -> None:
        levels = np.array(
            [as_level(each, "Each level") for each in as_floats(levels, "levels").ravel().tolist()]
        )
        if "quantile" in getattr(values, "dims", ()):  # an xarray's own quantiles come first
            values = values.transpose(..., "quantile")
        names = stated_names(values)
        values = as_floats(values, "values")
        values = values[:, None] if values.ndim == 1 and len(levels) == 1 else values
        if values.ndim != 2 or values.shape[1] != len(levels) or not len(levels):
            hint = " Transpose it (.T)." * (values.shape[:1] == levels.shape and values.ndim == 2)
            raise InputError(
                f"values must have shape (points, {len(levels)}), one column a level; "
                f"got {values.shape}.{hint}"
            )
        if len(set(levels)) < len(levels):
            raise InputError(f"Each level may occur once; got {levels.tolist()}.")
        self._check(np.isfinite(values), values, "values must be finite")
        values = values[:, _rising_columns(levels, names)]
        with np.errstate(invalid="ignore"):  # in rows that are not finite
            falls = (np.maximum.accumulate(values, axis=1) - values).max(axis=1)
        self._set(values=np.sort(values, axis=1), levels=np.sort(levels), falls=falls)

    @property
    def crossed_rows(self) -> int:
        return int(np.count_nonzero(self.falls))

    def natural_level(self, usual: float) -> float:
        """The nearest that two of its levels enclose, with equal tails."""
        central = [round(1 - 2 * low, 9) for low in self.levels.tolist() if low < 0.5]
        return min(filter(self._ends, central), key=lambda level: abs(level - usual), default=usual)

    def _take(self, rows: Array) -> Self:
        return self._with(values=self.values[rows], falls=self.falls[rows])

    def _quantile(self, levels: Array) -> Array:
        """Between two of its levels it runs as a normal's does. Beyond them nothing is known."""
        first, last = self.levels[[0, -1]].tolist()
        is_beyond = (levels < first - _SAME_LEVEL) | (levels > last + _SAME_LEVEL)
        if is_beyond.any():
            raise InputError(
                f"These quantiles run from the level {first:g} to {last:g}, and say nothing of "
                f"{levels[is_beyond][0]:g}. Ask for levels within that range."
            )
        nearest = self.levels[np.abs(levels[:, None] - self.levels).argmin(axis=1)]
        levels = np.where(np.abs(levels - nearest) <= _SAME_LEVEL, nearest, levels)
        scores = np.broadcast_to(ndtri(levels), (len(self), len(levels)))
        return self._ladder(TargetValues()).value_at(scores)

    def _cdf(self, y: Array) -> Array:
        rows = np.arange(len(self))
        lower = np.maximum((self.values <= y[:, None]).sum(axis=1) - 1, 0)
        upper = np.minimum(lower + 1, len(self.levels) - 1)
        start = self.values[rows, lower]
        step = self.values[rows, upper] - start
        is_known = (self.values[:, 0] <= y) & (y <= self.values[:, -1])
        share = np.divide(y - start, step, out=np.zeros(len(y)), where=is_known & (step > 0))
        scores = ndtri(self.levels)
        between = ndtr(scores[lower] + share * (scores[upper] - scores[lower]))
        return np.where(is_known, between, np.nan)

    def rescaled(self, shift: float, scale: float) -> "Quantiles":
        return self._with(values=shift + scale * self.values, falls=scale * self.falls, bounds=())

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return cls(stored["values"], stored["levels"])._with(falls=stored["falls"])

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        raise InputError("Quantiles state no distribution to draw from.")

    def coordinates(self, y: Array | None = None) -> dict[str, Array]:
        middle = self._nearest(0.5)
        name = (
            "median"
            if self.levels[middle] == 0.5
            else f"{exact_percent(self.levels[middle])} quantile"
        )
        width = {"predicted width": np.ptp(self.values, axis=1)} if len(self.levels) > 1 else {}
        return {f"predicted {name}": self.values[:, middle], **width}

    def centre_and_spread(self, target: TargetValues) -> list[Array]:
        return [self.values[:, self._nearest(0.5)], self._ladder(target).spread]

    def scores(self, y: Array, target: TargetValues, seed: int) -> Array:
        return self._ladder(target).score_of(y, seed)

    def score_range(self, y: Array, scores: Array) -> tuple[Array, Array]:
        return self._ladder(TargetValues()).tied_range(y, scores)

    def stated_levels(self, level: float) -> Array:
        return self.levels

    def with_moved_quantiles(self, moves: QuantileMoves, target: TargetValues) -> "Quantiles":
        moved = self._ladder(target).value_at(moves.scores)
        return Quantiles(target.bounded(moved, self.values), self.levels)

    def _clipped(self, bounds: Sequence[Bounds]) -> dict[str, Array]:
        return {"values": sealed(bounds[0].clip(self.values))}

    def _ladder(self, target: TargetValues) -> QuantileCurve:
        return QuantileCurve.of_target(self.values, ndtri(self.levels), target)

    def _nearest(self, level: float) -> int:
        return int(np.abs(self.levels - level).argmin())

    def _ends(self, level: float) -> list[int]:
        """The columns of the central interval, or none."""
        wanted = [(1 - level) / 2, (1 + level) / 2]
        ends = [self._nearest(each) for each in wanted]
        return ends if np.allclose(self.levels[ends], wanted, rtol=0, atol=_SAME_LEVEL) else []

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        errors, along, ends = y[:, None] - self.values, self.coordinates(), self._ends(level)
        points = {"wis": 2 * np.mean(errors * (self.levels - (errors < 0)), axis=1), **along}
        views: list[View] = []
        notes = [
            f"The quantiles cross in {counted(self.crossed_rows, 'row')}, and were sorted there."
            + " Check that the levels are in the columns' order."
            * (self.crossed_rows > 0.9 * len(y))
        ] * bool(self.crossed_rows)
        if ends:
            low, high = self.values[:, ends].T
            points |= {"low": low, "high": high, "inside": (low <= y) & (y <= high)}
            points["strictly_inside"] = (low < y) & (y < high)
            views.append(LevelView(level=level, happened="inside", strictly="strictly_inside"))
        else:
            notes.append(
                f"No two levels enclose a central {exact_percent(level)}, so there is no coverage."
            )
        scanned, main = set(map(self._nearest, _SCANNED_LEVELS)), self._nearest(0.5)
        for index, each in enumerate(self.levels.tolist()):
            points[f"at_most_{index}"], points[f"below_{index}"] = (
                errors[:, index] <= 0,
                errors[:, index] < 0,
            )
            view = LevelView(
                level=each,
                is_quantile=True,
                happened=f"at_most_{index}",
                strictly=f"below_{index}",
                is_aside=bool(ends) or index != main,
                is_scanned=index in scanned,
                must_be_shown=index in scanned or min(each, 1 - each) > OUTERMOST_SHOWN - 1e-9,
            )
            views.append(view)
        views.sort(key=lambda view: view.is_aside)
        return Summary(points, views, axes={label: label for label in along}, notes=notes)


def _rising_columns(levels: Array, names: list[str]) -> Array:
    """The columns in the order of their levels. Names that state levels decide."""
    try:
        named = np.array(levels_in(names)) if names else levels
    except InputError:  # such as low, middle and high
        named = levels
    if not np.allclose(np.sort(named), np.sort(levels), rtol=0, atol=_ROUNDING_IN_NAMES):
        raise InputError(
            f"The columns are {listed_quoted(names)}, but the levels are "
            f"{listed(levels.tolist())}. Give the levels that the names state; or, to match by "
            "position, pass the values as an array (.to_numpy())."
        )
    return np.argsort(named)
