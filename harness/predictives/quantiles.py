"""Quantiles at given levels, as quantile regression and forecast hubs give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from harness.base.arrays import Array, as_floats
from harness.base.errors import InputError
from harness.base.level_names import levels_in
from harness.base.wording import counted, exact_percent, listed, listed_quoted
from harness.predictives.interface import Predictive
from harness.predictives.interval import SAME_LEVEL, as_level
from harness.predictives.parts.bounds import Bounds
from harness.predictives.parts.names import stated_names
from harness.predictives.parts.ownership import sealed
from harness.predictives.parts.repairs import QuantileCurve, QuantileMoves, TargetValues
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import LevelView, View

_SCANNED_LEVELS = (0.1, 0.5, 0.9)  # neighbouring levels say much the same
OUTERMOST_SHOWN = 0.05  # to show that rarer ones hold would take thousands of points a region
_LEVEL_DECIMALS = 9  # beyond which a difference of levels is only rounding
_ROUNDING_IN_NAMES = 0.0051  # as in q97 for 0.975
_MOSTLY_CROSSED = 0.9  # if a larger share of the rows cross, the columns may be in another order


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

    def __init__(self, values: ArrayLike, levels: ArrayLike) -> None:
        given_levels = as_floats(levels, "levels").ravel().tolist()
        levels = np.array([as_level(level, "Each level") for level in given_levels])
        values, names = _as_table(values, len(levels))
        if len(set(levels)) < len(levels):
            raise InputError(f"Each level may occur once; got {levels.tolist()}.")
        self._check(np.isfinite(values), values, "values must be finite")

        values = values[:, _rising_columns(levels, names)]
        with np.errstate(invalid="ignore"):  # in rows that are not finite
            falls = (np.maximum.accumulate(values, axis=1) - values).max(axis=1)
        self._set(values=np.sort(values, axis=1), levels=np.sort(levels), falls=falls)

    @property
    def crossed_rows(self) -> int:
        """The number of rows whose quantiles were not in the order of their levels."""
        return int(np.count_nonzero(self.falls))

    def natural_level(self, usual: float) -> float:
        """The level nearest to `usual` among those of its central intervals, if it has any."""
        lower_levels = [level for level in self.levels.tolist() if level < 0.5]
        candidates = [round(1 - 2 * low, _LEVEL_DECIMALS) for low in lower_levels]
        enclosed = [level for level in candidates if self._interval_columns(level)]
        return min(enclosed, key=lambda level: abs(level - usual), default=usual)

    def _take(self, rows: Array) -> Self:
        return self._with(values=self.values[rows], falls=self.falls[rows])

    def _quantile(self, levels: Array) -> Array:
        """Interpolated between its levels as a normal's quantiles run. Beyond them are none."""
        first, last = self.levels[[0, -1]].tolist()
        is_beyond = (levels < first - SAME_LEVEL) | (levels > last + SAME_LEVEL)
        if is_beyond.any():
            raise InputError(
                f"These quantiles run from the level {first:g} to {last:g}, and say nothing of "
                f"{levels[is_beyond][0]:g}. Ask for levels within that range."
            )

        # A level that is one of its own but for rounding gives exactly that column.
        nearest = self.levels[np.abs(levels[:, None] - self.levels).argmin(axis=1)]
        levels = np.where(np.abs(levels - nearest) <= SAME_LEVEL, nearest, levels)
        scores = np.broadcast_to(ndtri(levels), (len(self), len(levels)))
        return self._curve(TargetValues()).value_at(scores)

    def _cdf(self, y: Array) -> Array:
        """The inverse of `_quantile`. It is NaN beyond the outermost values."""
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
        """The quantile that is nearest to the median, and the width between the outermost."""
        middle = self._nearest_column(0.5)
        level = self.levels[middle]
        name = "median" if level == 0.5 else f"{exact_percent(level)} quantile"
        columns = {f"predicted {name}": self.values[:, middle]}
        if len(self.levels) > 1:
            columns["predicted width"] = np.ptp(self.values, axis=1)
        return columns

    def centre_and_spread(self, target: TargetValues) -> list[Array]:
        return [self.values[:, self._nearest_column(0.5)], self._curve(target).spread]

    def scores(self, y: Array, target: TargetValues, seed: int) -> Array:
        return self._curve(target).score_of(y, seed)

    def score_range(self, y: Array, scores: Array) -> tuple[Array, Array]:
        return self._curve(TargetValues()).tied_range(y, scores)

    def stated_levels(self, level: float) -> Array:
        return self.levels

    def with_moved_quantiles(self, moves: QuantileMoves, target: TargetValues) -> "Quantiles":
        moved = self._curve(target).value_at(moves.scores)
        return Quantiles(target.kept_non_negative(moved, self.values), self.levels)

    def _clipped(self, bounds: Sequence[Bounds]) -> dict[str, Array]:
        return {"values": sealed(bounds[0].clip(self.values))}

    def _curve(self, target: TargetValues) -> QuantileCurve:
        return QuantileCurve.of_target(self.values, ndtri(self.levels), target)

    def _nearest_column(self, level: float) -> int:
        return int(np.abs(self.levels - level).argmin())

    def _interval_columns(self, level: float) -> list[int]:
        """The two columns that enclose the central interval of this `level`, or none."""
        end_levels = [(1 - level) / 2, (1 + level) / 2]
        columns = [self._nearest_column(end_level) for end_level in end_levels]
        has_both = np.allclose(self.levels[columns], end_levels, rtol=0, atol=SAME_LEVEL)
        return columns if has_both else []

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        errors = y[:, None] - self.values
        coordinates = self.coordinates()
        # The weighted interval score is twice the mean pinball loss (Bracher et al. 2021).
        wis = 2 * np.mean(errors * (self.levels - (errors < 0)), axis=1)
        points = {"wis": wis, **coordinates}
        views: list[View] = []
        notes = self._notes_on_crossing()

        interval_columns = self._interval_columns(level)
        if interval_columns:
            low, high = self.values[:, interval_columns].T
            points["low"] = low
            points["high"] = high
            points["inside"] = (low <= y) & (y <= high)
            points["strictly_inside"] = (low < y) & (y < high)
            views.append(LevelView(level=level, happened="inside", strictly="strictly_inside"))
        else:
            notes.append(
                f"No two levels enclose a central {exact_percent(level)}, so there is no coverage."
            )

        for column, view in enumerate(self._quantile_views(has_interval=bool(interval_columns))):
            points[view.happened] = errors[:, column] <= 0
            points[view.strictly] = errors[:, column] < 0
            views.append(view)
        views.sort(key=lambda view: view.is_aside)
        return Summary(points, views, axes={label: label for label in coordinates}, notes=notes)

    def _quantile_views(self, has_interval: bool) -> list[LevelView]:
        """A view of each column. Without an interval, the one nearest the median is not aside."""
        scanned_columns = {self._nearest_column(level) for level in _SCANNED_LEVELS}
        middle = self._nearest_column(0.5)
        views = []
        for column, level in enumerate(self.levels.tolist()):
            is_scanned = column in scanned_columns
            is_far_out = min(level, 1 - level) <= OUTERMOST_SHOWN - 10**-_LEVEL_DECIMALS
            view = LevelView(
                level=level,
                is_quantile=True,
                happened=f"at_most_{column}",
                strictly=f"below_{column}",
                is_aside=has_interval or column != middle,
                is_scanned=is_scanned,
                must_be_shown=is_scanned or not is_far_out,
            )
            views.append(view)
        return views

    def _notes_on_crossing(self) -> list[str]:
        if not self.crossed_rows:
            return []
        note = f"The quantiles cross in {counted(self.crossed_rows, 'row')}, and were sorted there."
        if self.crossed_rows > _MOSTLY_CROSSED * len(self):
            note += " Check that the levels are in the columns' order."
        return [note]


def _as_table(values: Any, level_count: int) -> tuple[Array, list[str]]:
    """The user's values as floats of shape (points, levels), and any names of their columns."""
    if "quantile" in getattr(values, "dims", ()):  # an xarray's own quantiles come first
        values = values.transpose(..., "quantile")
    names = stated_names(values)
    table = as_floats(values, "values")
    if table.ndim == 1 and level_count == 1:
        table = table[:, None]
    if table.ndim != 2 or table.shape[1] != level_count or not level_count:
        is_transposed = table.ndim == 2 and len(table) == level_count
        hint = " Transpose it (.T)." if is_transposed else ""
        raise InputError(
            f"values must have shape (points, {level_count}), one column a level; "
            f"got {table.shape}.{hint}"
        )
    return table, names


def _rising_columns(levels: Array, names: list[str]) -> Array:
    """The columns' positions in the order of their levels. Names that state levels decide."""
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
