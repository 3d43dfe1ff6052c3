"""Read the targets and the groups of new rows. One bad cell does not fail its batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import counted, listed_quoted
from harness.predictives.parts.names import column_names, order_by_name
from harness.tabular.features.columns import read_labels, read_numbers
from harness.tabular.features.frames import as_cells, named_table, positional_table
from harness.tabular.features.labels import class_positions, obvious_opposite, obvious_positive
from harness.tabular.features.markers import group_labels
from harness.tabular.files.spelling import label_key, parse_number
from harness.tabular.files.table import Table
from harness.trust.monitor.groups import NO_GROUP


@dataclass(frozen=True)
class Targets:
    """The targets of a batch.

    values: numbers or the positions of classes, and NaN where there is none.
    is_unreadable: a cell holds something, but nothing that the target can be.
    """

    values: Array
    is_unreadable: Array

    @classmethod
    def missing(cls, rows: int) -> "Targets":
        return cls(np.full(rows, np.nan), np.zeros(rows, dtype=bool))

    @property
    def is_given(self) -> Array:
        """Whether a row came with a target, readable or not. Of several outputs, one is enough."""
        by_output = self.values.reshape(len(self.values), -1)
        return np.asarray(np.isfinite(by_output).any(axis=1) | self.is_unreadable)


@dataclass(frozen=True, kw_only=True)
class TargetReader:
    """Reads new values of the target that a gate was made for.

    names: of its columns.
    outputs: the names of several outputs.
    classes: those of a `Categorical`.
    is_binary, positive: for a `Bernoulli`, and the label of its class 1 if the user named one.
    negative: the label of class 0 that was evaluated beside that one, if any.
    """

    names: Sequence[str]
    outputs: Sequence[str]
    classes: Sequence[str]
    is_binary: bool
    positive: str | None
    negative: str | None

    @property
    def labels(self) -> list[str]:
        """The classes' labels, in their order. Empty for numbers, and where they are obvious."""
        if not self.is_binary or self.positive is None:
            return list(self.classes)
        negative = self.negative or obvious_opposite(self.positive)
        return [self.positive] if negative is None else [negative, self.positive]

    @property
    def why_unreadable(self) -> str:
        """The reason for which a row with such a target is outside."""
        if self.labels:
            return f"the target is none of {listed_quoted(self.labels)}"
        if self.is_binary:
            return "the target is neither 0 nor 1, nor a word such as yes or no"
        return "the target is not a plain, finite number"

    def in_memory(self, y: object, rows: int) -> Targets:
        """Read `y`, which is as `evaluate` takes it, or None, for so many `rows`."""
        if y is None:
            return Targets.missing(rows)
        cells = np.atleast_1d(as_cells(y, "y"))
        if len(cells) != rows or cells.ndim > 2:
            raise InputError(
                f"There are {counted(rows, 'prediction')}, and y has shape {cells.shape}. Give one "
                "target a row, or None to watch the inputs alone."
            )
        cells = cells.reshape(rows, -1)
        if cells.shape[1] > 1 and column_names(y):
            cells = cells[:, self._order_of(column_names(y))]
        names = [f"y{index + 1}" for index in range(cells.shape[1])]
        return self.in_table(positional_table(cells, names), names)

    def in_table(self, table: Table, names: Sequence[str]) -> Targets:
        """Read these columns, which are in the order of the gate's outputs or classes."""
        if not names:
            return Targets.missing(len(table.frame))
        if len(names) == len(self.classes):
            return _from_indicators(table, names)
        if len(names) != max(len(self.outputs), 1):
            raise InputError(
                f"The gate's target is {listed_quoted(self.names)}, but {len(names)} columns were "
                "given for it. Give one for each output."
            )
        if self.classes or self.is_binary:
            return self._from_labels(table, names[0])
        numbers = _from_numbers(table, names)
        return numbers if self.outputs else Targets(numbers.values[:, 0], numbers.is_unreadable)

    def _order_of(self, given: Sequence[str]) -> Array:
        """For each of the gate's outputs or classes, its position among the `given` columns."""
        wanted = self.outputs or self.classes
        try:
            return order_by_name(given, wanted, whose="the gate's")
        except InputError:
            raise InputError(
                f"The columns of y are {listed_quoted(given)}, but the gate's are "
                f"{listed_quoted(wanted)}. Name them alike, or pass an array in that order."
            ) from None

    def _from_labels(self, table: Table, name: str) -> Targets:
        """Read a column of labels as the positions of their classes."""
        column = table.column(name)
        if column.dtype.kind in "iuf":  # much quicker than as text
            codes, distinct = pd.factorize(column)
            levels = [str(value) for value in distinct]
        else:
            labels = read_labels(table, name, self.labels)
            codes = labels.codes
            levels = labels.levels
        if self.is_binary:
            positions = [self._binary_position(level) for level in levels]
        else:
            positions = class_positions(levels, list(self.classes))
        values = np.array([*positions, np.nan])[codes]  # an empty cell's code is -1
        is_unknown = values < 0
        return Targets(np.where(is_unknown, np.nan, values), is_unreadable=is_unknown)

    def _binary_position(self, label: str) -> int:
        """1 for class 1, 0 for the other, and -1 for a label that says neither."""
        if self.positive is not None:
            (position,) = class_positions([label], self.labels)
            return -1 if position < 0 else int(self.labels[position] == self.positive)
        number = parse_number(label_key(label), ".")
        key = label_key(label) if number is None else f"{number:g}"
        class_one = obvious_positive([key])
        return -1 if class_one is None else int(key == class_one)


def _from_numbers(table: Table, names: Sequence[str]) -> Targets:
    """Read columns of numbers, as (rows, columns). A word or an infinity is unreadable."""
    columns = [read_numbers(table, name) for name in names]
    values = np.column_stack([column.values for column in columns])
    is_word = np.column_stack([column.is_word for column in columns])
    return Targets(values, (is_word | np.isinf(values)).any(axis=1))


def _from_indicators(table: Table, names: Sequence[str]) -> Targets:
    """Read one column of 0 and 1 a class. A row is valid with a single 1."""
    numbers = _from_numbers(table, names)
    marks = numbers.values
    is_valid = np.isin(marks, (0, 1)).all(axis=1) & (marks.sum(axis=1) == 1)
    is_empty = np.isnan(marks).all(axis=1) & ~numbers.is_unreadable
    return Targets(np.where(is_valid, marks.argmax(axis=1), np.nan), ~is_valid & ~is_empty)


def group_keys(x: object, columns: Sequence[str], salt: str) -> Array:
    """A hash of each row's labels in the gate's group `columns`, or `NO_GROUP` if it lacks one.

    The `salt`, of 16 characters, keeps the hashes of two gates' states apart.
    """
    table = named_table(x, columns)
    if table is None or not all(map(table.has, columns)):
        raise InputError(
            f"The gate takes rows with the same {listed_quoted(columns)} as one group, and the "
            "monitor must too. Give that with the inputs."
        )
    keys = np.zeros(len(table.frame), dtype=np.uint64)
    has_group = np.ones(len(keys), dtype=bool)
    for name in columns:
        codes, labels = group_labels(table, table.find(name))
        # A column of whole numbers with a gap is read as floats, so 7.0 must be the group 7.
        texts = np.array([label_key(label).removesuffix(".0") for label in labels], dtype=object)
        hashes = pd.util.hash_array(texts, hash_key=salt, categorize=False)
        by_row = np.append(hashes, np.uint64(NO_GROUP))[codes]  # an empty cell's code is -1
        keys = pd.util.hash_array(keys ^ by_row)
        has_group &= codes >= 0
    return np.where(has_group, keys, np.uint64(NO_GROUP))
