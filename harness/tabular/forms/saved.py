"""Find in a new file the columns that held a prediction when it was evaluated."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness.base.records import Record
from harness.predictives import Predictive
from harness.tabular.files.spelling import name_key
from harness.tabular.files.table import Table
from harness.tabular.forms import prediction_columns
from harness.tabular.forms.classes import ClassColumns
from harness.tabular.forms.interface import PredictionColumns

_USUAL_FLAGS = {
    "Normal": {"mean": "mean", "sd": "sd"},
    "Samples": {"draws": "draw*"},
    "Interval": {"low": "low", "high": "high"},
    "Quantiles": {"quantiles": "q*"},
    "Bernoulli": {"probability": "p"},
    "Categorical": {"probabilities": "p_*"},
}


@dataclass(frozen=True)
class SavedColumns(Record):
    """What was typed for each of the prediction's flags, and the `names` that it matched."""

    flags: dict[str, str]
    names: list[str]

    @classmethod
    def usual(cls, predictive: Predictive) -> "SavedColumns | None":
        """For a prediction that came from no file. None where columns cannot hold its form."""
        flags = _USUAL_FLAGS.get(type(predictive).__name__)
        if flags is None or predictive.task_kind == "several outputs":
            return None
        return cls(flags, [f"p_{name}" for name in getattr(predictive, "classes", ())])

    def find(
        self,
        table: Table,
        others: Collection[str],
        outputs: int,
        level: float,
        classes: Sequence[str],
    ) -> PredictionColumns:
        """`others` are the inputs and targets, which no pattern may match."""
        reserved = {table.find(name) if table.has(name) else name for name in others}
        flags = self.flags
        # Without all saved columns, the pattern may still find other draws, or a long file.
        is_as_saved = bool(self.names) and (bool(classes) or all(map(table.has, self.names)))
        if is_as_saved:
            names = [table.find(name) for name in self.names]
            reserved = (reserved | set(table.names)) - set(names)
            flags = {flag: _as_widened(text, names) for flag, text in flags.items()}
            position = {name: index for index, name in enumerate(names)}
            order = sorted(range(len(table.names)), key=lambda i: position.get(table.names[i], -1))
            table = replace(table, frame=table.frame.iloc[:, order])
        columns: Any = prediction_columns(table, flags, reserved, outputs, level)
        if isinstance(columns, ClassColumns):
            columns.classes = list(classes)  # only the labels could tell them from the names
        return columns


def _as_widened(typed: str, names: list[str]) -> str:
    """`lookup` prints a long table with one row a forecast, in columns such as 'value at 0.5'."""
    is_widened = all(name_key(name).startswith(f"{name_key(typed)} at ") for name in names)
    return "* at *" if is_widened else typed
