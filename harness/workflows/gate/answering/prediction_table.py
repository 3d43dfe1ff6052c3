"""A prediction as the columns that `predict` returns."""

from collections.abc import Sequence

import numpy as np

from harness.base.arrays import Array, as_floats
from harness.base.errors import InputError
from harness.base.wording import listed
from harness.predictives import Bernoulli, Categorical, Interval, Predictive, Quantiles
from harness.workflows.gate.contents import GateContents

USUAL_LEVELS = (0.05, 0.5, 0.95)


class PredictionTable:
    """The columns of one gate's predictions at some `levels`, which never depend on the rows.

    Classes have no levels. An interval, or quantiles, that lack the usual ones give their own.
    """

    def __init__(self, gate: GateContents, levels: object) -> None:
        form = gate.form
        self._levels = _checked_levels(levels)
        is_usual = self._levels == list(USUAL_LEVELS)
        self._has_ends = is_usual and form.name == Interval.__name__
        self._has_mean = not form.levels
        lacks_usual = form.name == Quantiles.__name__ and not set(USUAL_LEVELS) <= set(form.levels)
        if is_usual and lacks_usual:
            self._levels = form.levels
        self._classes = ["0", "1"] if form.name == Bernoulli.__name__ else form.classes
        self._outputs = gate.learned.outputs
        if self._classes and not is_usual:
            raise InputError("This gate is for classes, which have no quantiles. Give no levels.")

    @property
    def names(self) -> list[str]:
        if self._classes:
            return [f"p_{name}" for name in self._classes]
        if self._has_ends:
            return ["low", "high"]
        names = ["mean"] if self._has_mean else []
        names += [f"q{np.format_float_positional(level)}" for level in self._levels]
        if self._outputs:
            return [f"{name}_{output}" for output in self._outputs for name in names]
        return names

    def columns(self, predictive: Predictive | None, is_invalid: Array) -> dict[str, Array]:
        """The columns by name, with NaN in invalid rows. Where all are, `predictive` is None."""
        if predictive is None:
            return {name: np.full(len(is_invalid), np.nan) for name in self.names}
        pairs = zip(self.names, self._values(predictive), strict=True)
        return {name: np.where(is_invalid, np.nan, values) for name, values in pairs}

    def _values(self, predictive: Predictive) -> Sequence[Array]:
        """The columns, in the order of their `names`."""
        if isinstance(predictive, Bernoulli | Categorical):
            return list(predictive.probabilities(slice(None)).T)
        if isinstance(predictive, Interval) and self._has_ends:
            return [predictive.low, predictive.high]
        values = []
        for marginal in predictive.marginals():
            if self._has_mean:
                values.append(marginal.predicted_mean())
            values.extend(marginal.quantile(self._levels).T)
        return values


def _checked_levels(given: object) -> list[float]:
    levels = np.round(as_floats(given, "levels"), 12).ravel().tolist()
    are_in_range = all(0 < level < 1 for level in levels)
    are_different = len(set(levels)) == len(levels)
    if not (levels and are_in_range and are_different):
        raise InputError(
            "The levels must be different numbers between 0 and 1, such as 0.05, 0.5 and 0.95; "
            f"got {listed(levels) or 'none'}."
        )
    return levels
