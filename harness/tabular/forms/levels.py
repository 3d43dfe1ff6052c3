"""Columns that hold the ends of intervals, or quantiles."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.base.arrays import Array
from harness.base.level_names import interval_level, levels_in
from harness.base.settings import Settings
from harness.base.wording import counted, exact_percent, listed
from harness.predictives import Interval, Predictive, Quantiles
from harness.tabular.features.patterns import match_columns
from harness.tabular.forms.interface import PredictionColumns
from harness.tabular.forms.long_tables import level_column, wide_quantiles


class IntervalColumns(PredictionColumns):
    """The two ends of intervals. Their level is what their names state, or else `level`."""

    flags = ("low", "high")
    rule = "Every end must be a number, and no --low above its --high"

    def predictive(self, values: Array) -> Predictive:
        return Interval(values[:, 0], values[:, 1], self._judged_level)

    def cells(self, predictive: Any) -> dict[str, Array]:
        low_name, high_name = self.names
        return {low_name: predictive.low, high_name: predictive.high}

    def _find(self, typed: Sequence[str]) -> list[str]:
        low, high = self._two_columns(typed)
        level = interval_level(low, high, self.level, self.reserved)
        if level is None:
            level = Settings().level
            advice = " If they claim another level, give it with --level."
        else:
            advice = ""
        self.notes.append(f"The intervals are judged at {exact_percent(level)}.{advice}")
        self._judged_level = level
        return [low, high]

    def _is_valid(self, values: Array) -> Array:
        low = values[:, 0]
        high = values[:, 1]
        # Unlike low <= high, this does not blame the low end for a high one that is NaN.
        is_valid_low = (low < np.inf) & ~(low > high)
        return np.column_stack([is_valid_low, high > -np.inf])


class QuantileColumns(PredictionColumns):
    """Quantiles: wide, with the levels in the columns' names; or long, with one row a level."""

    flags = ("quantiles",)

    def predictive(self, values: Array) -> Predictive:
        return Quantiles(values, self.levels)

    def cells(self, predictive: Predictive) -> dict[str, Array]:
        rising = [self.names[index] for index in np.argsort(self.levels)]
        return dict(zip(rising, predictive.main_array.T, strict=True))

    def _find(self, typed: Sequence[str]) -> list[str]:
        names = match_columns(self.table, typed[0], self.reserved, one_family=False)
        column_of_levels = None
        if len(names) == 1:  # it may be a long table
            column_of_levels = level_column(self.table, taken={*names, *self.reserved})
        if column_of_levels:
            self.table, names, self.levels = wide_quantiles(self.table, column_of_levels, names[0])
        else:
            self.levels = levels_in(names)

        shown = listed([exact_percent(level) for level in sorted(self.levels)])
        self.notes.append(f"Read {counted(len(names), 'quantile')}, at {shown}.")
        return names
