"""Find in a new file the columns that held a prediction when it was evaluated."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from harness.base.records import Record
from harness.predictives import (
    Bernoulli,
    Categorical,
    Interval,
    Normal,
    Predictive,
    Quantiles,
    Samples,
)
from harness.tabular.files.spelling import name_key
from harness.tabular.files.table import Table
from harness.tabular.forms import prediction_columns
from harness.tabular.forms.classes import ClassColumns
from harness.tabular.forms.interface import PredictionColumns

# By a predictive's form: the flags that a file of such predictions is read with.
_USUAL_FLAGS: dict[type[Predictive], dict[str, str]] = {
    Normal: {"mean": "mean", "sd": "sd"},
    Samples: {"draws": "draw*"},
    Interval: {"low": "low", "high": "high"},
    Quantiles: {"quantiles": "q*"},
    Bernoulli: {"probability": "p"},
    Categorical: {"probabilities": "p_*"},
}


@dataclass(frozen=True)
class SavedColumns(Record):
    """What was typed for each of the prediction's flags, and the `names` that it matched."""

    flags: dict[str, str]
    names: list[str]

    @classmethod
    def usual(cls, predictive: Predictive) -> "SavedColumns | None":
        """The columns to expect of a prediction that came from no file.

        None where columns cannot hold its form.
        """
        flags = _USUAL_FLAGS.get(type(predictive))
        if flags is None or predictive.task_kind == "several outputs":
            return None
        classes = getattr(predictive, "classes", ())
        return cls(flags, names=[f"p_{name}" for name in classes])

    def find(
        self,
        table: Table,
        others: Collection[str],
        outputs: int,
        level: float,
        classes: Sequence[str],
    ) -> PredictionColumns:
        """The prediction's columns in a new table.

        `others` are the inputs and targets, which no pattern may match. `outputs`, `level` and
        `classes` are those of the prediction that was evaluated.
        """
        reserved = {table.find(name) if table.has(name) else name for name in others}
        flags = self.flags

        # Without all saved columns, the pattern may still find other draws, or a long file.
        # Classes need every one.
        if self.names and (bool(classes) or all(map(table.has, self.names))):
            # Let the patterns match the saved columns alone, and in the saved order.
            names = [table.find(name) for name in self.names]
            reserved = (reserved | set(table.names)) - set(names)
            flags = {flag: _as_widened(text, names) for flag, text in flags.items()}
            table = _with_columns_last(table, names)

        columns = prediction_columns(table, flags, reserved, outputs=outputs, level=level)
        if isinstance(columns, ClassColumns):
            columns.classes = list(classes)  # only the labels could tell them from the names
        return columns


def _with_columns_last(table: Table, names: list[str]) -> Table:
    """The table with the columns of these `names` at its end, in their order."""
    rank = {name: index for index, name in enumerate(names)}
    order = sorted(range(len(table.names)), key=lambda i: rank.get(table.names[i], -1))
    return replace(table, frame=table.frame.iloc[:, order])


def _as_widened(typed: str, names: list[str]) -> str:
    """What was typed, or a pattern for the `names` if they come from a long table.

    `lookup` prints such a table with one row a forecast, in columns such as 'value at 0.5'.
    """
    prefix = f"{name_key(typed)} at "
    is_widened = all(name_key(name).startswith(prefix) for name in names)
    return "* at *" if is_widened else typed
