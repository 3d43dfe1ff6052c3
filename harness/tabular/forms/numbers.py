"""Columns that hold a mean and a spread, or draws."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import quoted
from harness.predictives import Normal, Predictive, Samples
from harness.tabular.forms.interface import PredictionColumns
from harness.tabular.forms.long_tables import DRAW_NAMES, draw_columns, wide_draws


class MeanAndSd(PredictionColumns):
    """A normal distribution, as a column of means and one of standard deviations."""

    flags: ClassVar[tuple[str, ...]] = ("mean", "sd")
    rule = f"{PredictionColumns.rule}, and every sd above 0"

    def predictive(self, values: Array) -> Predictive:
        mean, sd = values.T.copy()
        return Normal(mean, sd)

    def cells(self, predictive: Any) -> dict[str, Array]:
        mean_name, sd_name = self.names
        return {mean_name: predictive.mean, sd_name: predictive.sd}

    def _find(self, typed: Sequence[str]) -> list[str]:
        return self._two_columns(typed)

    def _is_valid(self, values: Array) -> Array:
        lower_bounds = [-np.inf, 0]  # of the mean and of the spread
        return np.isfinite(values) & (values > lower_bounds)


class MeanAndVariance(MeanAndSd):
    """A normal distribution, as a column of means and one of variances."""

    flags = ("mean", "variance")
    rule = f"{PredictionColumns.rule}, and every variance above 0"

    def predictive(self, values: Array) -> Predictive:
        mean, variance = values.T
        # A negative variance gives a negative sd, which is just as invalid.
        sd = np.sign(variance) * np.sqrt(np.abs(variance))
        return Normal(mean.copy(), sd)

    def cells(self, predictive: Any) -> dict[str, Array]:
        mean_name, variance_name = self.names
        return {mean_name: predictive.mean, variance_name: predictive.sd**2}


class DrawColumns(PredictionColumns):
    """Draws of the target: wide, with one column a draw; or long, with one row a draw."""

    flags = ("draws",)

    def predictive(self, values: Array) -> Predictive:
        if len(self.names) < 2:
            raise InputError(
                f"Draws take at least two columns, but only {quoted(self.names[0])} matches. "
                "Give a pattern such as 'draw_*', in quotes; or give one row a draw, with a column "
                f"named {DRAW_NAMES[0]}."
            )
        self._note_draws()
        return Samples(values)

    def _find(self, typed: Sequence[str]) -> list[str]:
        names = super()._find(typed)
        if len(names) > 1:
            return names
        id_columns = draw_columns(self.table, taken={*names, *self.reserved})
        if id_columns:  # it is a long table
            self.table, names = wide_draws(self.table, id_columns, names[0])
        return names
