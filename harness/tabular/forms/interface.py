"""What every way of holding a prediction in a file's columns offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import listed_quoted, quoted
from harness.predictives import Predictive
from harness.tabular.features.columns import cure_for_sign, read_numbers, require_numbers
from harness.tabular.features.patterns import match_columns
from harness.tabular.files.table import Table

_CORRECT_IT = "Correct the prediction; dropping its row would flatter the model."


class PredictionColumns(ABC):
    """The columns `names` of one prediction. Patterns never match the `reserved` columns.

    `typed` holds the text of each of the `flags`, and `level` is any that was asked for intervals.
    A form whose predictions span several rows replaces `table` by one with a row for each.

    A subclass gives its `flags` and `predictive`. It may override `_find`, which chooses the
    columns, and `_is_valid` with the `rule` that puts it into words.
    """

    flags: ClassVar[tuple[str, ...]]  # without their dashes
    rule = "Every prediction must be a finite number"
    takes_several_targets = False  # whether several target columns go with one such prediction

    def __init__(
        self, table: Table, typed: Sequence[str], reserved: set[str], level: float | None = None
    ) -> None:
        self.table = table
        self.reserved = reserved
        self.level = level
        self.notes: list[str] = []
        self.names = self._find(typed)

    @abstractmethod
    def predictive(self, values: Array) -> Predictive:
        """The prediction in the columns' `values`, which have shape (rows, columns)."""

    def cells(self, predictive: Predictive) -> dict[str, Array]:
        """The reverse of `predictive`: what each of the columns would hold."""
        values = predictive.main_array.reshape(len(predictive), -1)
        return dict(zip(self.names, values.T, strict=True))

    def read(self) -> Array:
        """The values, after checking every row: a failed prediction must not vanish."""
        values = np.empty((len(self.table.frame), len(self.names)))
        for position, name in enumerate(self.names):
            values[:, position] = read_numbers(self.table, name).values
        valid = self._is_valid(values)
        if not valid.all():
            row, position = np.argwhere(~valid)[0]  # the first invalid cell
            name = self.names[position]
            cure = cure_for_sign(self.table.column(name).iloc[row]) or _CORRECT_IT
            self.table.require(valid[:, position], name, self.rule, cure)
        return values

    def read_each_row(self) -> tuple[Array, Array]:
        """For a lookup: the values, and for each row what is wrong with its cells, or ''."""
        values = np.empty((len(self.table.frame), len(self.names)))
        faults = np.full(len(values), "", dtype=object)
        for position, name in reversed(list(enumerate(self.names))):  # the first has the last word
            numbers = read_numbers(self.table, name, strict=False)
            values[:, position] = numbers.values
            faults[np.isnan(numbers.values)] = f"the prediction is invalid: {name} is missing"
            faults[numbers.is_word] = f"the prediction is invalid: {name} is not a plain number"
        return values, faults

    def read_target(self, targets: list[str], positive: str | None) -> tuple[Array, list[str]]:
        """The y that goes with this form, with NaN where it is missing, and notes.

        `positive` is the label of class 1, if the user named it.
        """
        return require_numbers(self.table, targets[0]), []

    def complements(self, values: Array) -> list[str]:
        """Other columns that merely restate this prediction, and so are no inputs."""
        return []

    def _find(self, typed: Sequence[str]) -> list[str]:
        """The names of the columns, from what was typed. It runs once, as the object is made."""
        return match_columns(self.table, typed[0], self.reserved)

    def _two_columns(self, typed: Sequence[str]) -> list[str]:
        """As `_find`, for a form with two flags that each name one column."""
        first, second = map(self.table.find, typed)
        if first == second:
            both = " and the ".join(self.flags)
            raise InputError(f"{quoted(first)} cannot be both the {both}. Name two columns.")
        return [first, second]

    def _is_valid(self, values: Array) -> Array:
        """For each cell, whether this form can hold it."""
        return np.isfinite(values)

    def _note_draws(self) -> None:
        if len(self.names) > 1:
            note = f"Read {len(self.names):,} columns as draws: {listed_quoted(self.names)}."
            self.notes.append(note)
