"""Turn a user's columns into an array of inputs, and new rows in the same way.

A *column* is the user's. It becomes one or more *features*, the columns of x: a number or a date
gives one, labels give a 0/1 feature for each level, and gaps add a 0/1 feature for "missing".
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import ValidationError

from harness.base.arrays import Array, as_floats, require
from harness.base.errors import InputError
from harness.base.feature import DateFeature, Feature
from harness.base.validation import first_fault
from harness.base.wording import counted, listed_quoted
from harness.tabular.features.columns import (
    read_days,
    read_each_day,
    read_labels,
    read_numbers,
    require_numbers,
)
from harness.tabular.features.constants import Constant
from harness.tabular.features.frames import as_cells, named_table, positional_table
from harness.tabular.features.selection import Selection, as_names, select_inputs
from harness.tabular.features.stored_encoding import StoredColumn, StoredEncoding
from harness.tabular.files import limits
from harness.tabular.files.spelling import TRUTH_AS_DIGIT, label_key
from harness.tabular.files.table import Table

_UNSEEN = -1.0  # the position of a label that is none of a column's levels


@dataclass(frozen=True, kw_only=True)
class InputColumn:
    """One of the user's columns. `kind` is 'number', 'date' or 'category'."""

    name: str
    kind: str = "number"
    levels: tuple[str, ...] = ()
    has_missing: bool = False

    @property
    def indicated_levels(self) -> range:
        """The levels that get a 0/1 input. With only two, the second one's input says it all."""
        first = 1 if len(self.levels) == 2 else 0
        return range(first, len(self.levels))

    @property
    def features(self) -> list[Feature]:
        """The columns of x that it becomes."""
        if self.levels:
            features = [Feature(self.name, self.levels[i]) for i in self.indicated_levels]
        elif self.kind == "date":
            features = [DateFeature(self.name)]
        else:
            features = [Feature(self.name)]
        if self.has_missing:
            features.append(Feature(self.name, "missing"))
        return features

    def read(self, table: Table, name: str) -> Array:
        """Numbers, days or positions in `levels`; NaN where a value is missing.

        `name` is the table's spelling of this column's name.
        """
        if self.kind == "number":
            return require_numbers(table, name)
        if self.kind == "date":
            return read_days(table, name)

        positions = {label_key(level): float(i) for i, level in enumerate(self.levels)}
        if positions.keys() <= TRUTH_AS_DIGIT.keys():  # new rows may have 0 and 1 for these
            positions |= {TRUTH_AS_DIGIT[key]: position for key, position in positions.items()}
        labels = read_labels(table, name, known=self.levels)
        found = [positions.get(label_key(level), _UNSEEN) for level in labels.levels]
        return labels.for_each_row(found)

    def read_new(self, table: Table, name: str, unseen: Array, *, strict: bool) -> Array:
        """As `read`. It writes into `unseen` which cells are unlike the evaluated ones.

        Unless it is `strict`, a cell that cannot be read is one of those, and counts as missing.
        """
        if strict or self.levels:
            values = self.read(table, name)
            self._note_unseen(values, unseen)
            return values

        if self.kind == "date":
            cells = read_each_day(table, name)
            expected = "a date with the year first"
        else:
            cells = read_numbers(table, name, strict=False)
            expected = "a plain number"
        is_infinite = np.isinf(cells.values)
        values = np.where(is_infinite, np.nan, cells.values)
        self._note_unseen(values, unseen)
        unseen[cells.is_word] = f"{self.name} is not {expected}"
        unseen[is_infinite] = f"{self.name} is infinite"
        return values

    def _note_unseen(self, values: Array, unseen: Array) -> None:
        if self.levels:
            unseen[values == _UNSEEN] = f"{self.name} has a label that no evaluated row had"
        if not self.has_missing:
            unseen[np.isnan(values)] = f"{self.name} is missing, which it was in no evaluated row"


@dataclass(frozen=True)
class EncodedRows:
    """New rows as `x`, of shape (rows, features).

    unseen: in words, why a row is unlike the evaluated ones; '' for the others.
    unseen_by_column: for each column with such a cell, the rows whose words are about it.
    """

    x: Array
    unseen: Array
    unseen_by_column: dict[str, Array]


@dataclass(frozen=True)
class Encoding:
    """How a user's columns become the columns of x.

    `constants` are the user's columns with a single value, whether they are inputs or not.
    """

    columns: tuple[InputColumn, ...]
    constants: tuple[Constant, ...] = ()

    def __post_init__(self) -> None:
        column_names = [column.name for column in self.columns]
        feature_names = [feature.name for feature in self.features]
        for names in (column_names, feature_names):
            if not names or len(set(names)) < len(names):
                raise InputError(
                    f"The inputs need different names, at least one; got [{listed_quoted(names)}]."
                )

    @classmethod
    def numeric(cls, names: Sequence[str]) -> "Encoding":
        """The encoding of columns that are numbers without gaps, and so are x as they stand."""
        return cls(tuple(InputColumn(name=name) for name in as_names(names)))

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        """One for each column of x."""
        return tuple(feature for column in self.columns for feature in column.features)

    def read(self, data: object, *, strict: bool = True) -> EncodedRows:
        """New rows as `x`, and what in each was never seen.

        `data` is anything with named columns, or an array with the columns in their order.
        A cell that cannot be read raises InputError where it is `strict`, and is noted otherwise.
        """
        names = [column.name for column in self.columns]
        table = named_table(data, names) or _by_position(data, names)
        table = self._with_constants(table)
        names_in_table = _find_inputs(table, names)

        unseen = np.full(len(table.frame), "", dtype=object)
        typed = table.typed_numbers(names_in_table)
        values = []
        unseen_by_column = {}
        for column, name in zip(self.columns, names_in_table, strict=True):
            if column.kind == "number" and name in typed and np.isfinite(typed[name]).all():
                values.append(typed[name])
                continue
            words = np.full(len(unseen), "", dtype=object)
            values.append(column.read_new(table, name, words, strict=strict))
            rows = np.flatnonzero(words)
            rows = rows[unseen[rows] == ""]  # a row's first odd cell speaks for it
            if len(rows):
                unseen[rows] = words[rows]
                unseen_by_column[column.name] = rows
        return EncodedRows(self._as_features(values), unseen, unseen_by_column)

    def _with_constants(self, table: Table) -> Table:
        """The table with any constant input that it lacks: new rows need not state those."""
        inputs = {column.name for column in self.columns}
        absent = {
            constant.column: constant.value
            for constant in self.constants
            if constant.column in inputs and not table.has(constant.column)
        }
        return replace(table, frame=table.frame.assign(**absent)) if absent else table

    def column_values(self, x: Array) -> dict[str, Array]:
        """By name, each column as it was read: a number, or the position of a label."""
        values = {}
        for column, positions in zip(self.columns, self._positions(), strict=True):
            if column.levels:
                indicators = x[:, positions[: len(column.indicated_levels)]]
                values[column.name] = indicators @ np.array(column.indicated_levels, dtype=float)
            else:
                values[column.name] = x[:, positions[0]].copy()
            if column.has_missing:
                values[column.name][x[:, positions[-1]] == 1] = np.nan
        return values

    def without(self, names: Collection[str], x: Array) -> tuple[Array, "Encoding"]:
        """`x` and its encoding, with the columns of these names left out."""
        kept_columns = []
        kept_positions = []
        for column, positions in zip(self.columns, self._positions(), strict=True):
            if column.name not in names:
                kept_columns.append(column)
                kept_positions.append(positions)
        return x[:, np.concatenate(kept_positions)], replace(self, columns=tuple(kept_columns))

    def _positions(self) -> list[Array]:
        """For each column, the positions of its features in x."""
        ends = np.cumsum([len(column.features) for column in self.columns])
        return np.split(np.arange(ends[-1]), ends[:-1])

    def _as_features(self, values: Sequence[Array]) -> Array:
        """x, from each column's values as `InputColumn.read` gives them."""
        x = np.empty((len(values[0]), len(self.features)), order="F")
        unfilled = iter(x.T)  # views of x's columns, in the order of `features`
        for column, column_values in zip(self.columns, values, strict=True):
            for level in column.indicated_levels:
                next(unfilled)[:] = column_values == level
            if not column.levels:
                next(unfilled)[:] = column_values
            if column.has_missing:
                next(unfilled)[:] = np.isnan(column_values)
        return x

    def to_json(self) -> dict[str, Any]:
        stored = StoredEncoding(
            columns=[StoredColumn(**asdict(column)) for column in self.columns],
            constants={constant.column: constant.value for constant in self.constants},
        )
        return stored.model_dump()

    @classmethod
    def from_json(cls, content: object) -> "Encoding":
        try:
            stored = StoredEncoding.model_validate(content)
        except ValidationError as error:
            raise InputError(
                f"The stored column encoding is damaged: {first_fault(error)}. Make the run again."
            ) from None
        columns = [
            InputColumn(
                name=column.name,
                kind=column.kind,
                levels=tuple(column.levels),
                has_missing=column.has_missing,
            )
            for column in stored.columns
        ]
        constants = [Constant(name, value) for name, value in stored.constants.items()]
        return cls(tuple(columns), tuple(constants))


def _find_inputs(table: Table, names: list[str]) -> list[str]:
    """The table's spelling of each input's name. Each must have a column of its own."""
    try:
        found = [table.find(name) for name in names]
    except InputError as error:
        raise InputError(f"{error} The inputs needed are {listed_quoted(names)}.") from None
    shared = [name for name, count in Counter(found).items() if count > 1]
    if shared:
        raise InputError(
            f"Column {listed_quoted(shared)} of {table.source} fits several inputs. "
            f"Give each of {listed_quoted(names)} its own column, spelled exactly so."
        )
    return found


def _by_position(data: object, names: Sequence[str]) -> Table:
    """An array as a table with these `names`. A flat one is one row, or else the one column."""
    cells = as_cells(data, "x")
    shape = cells.shape
    if cells.ndim < 2:
        is_one_row = len(names) > 1 and cells.size > 0
        cells = cells.reshape(1, -1) if is_one_row else cells.reshape(-1, len(names))
    if cells.shape[1:] != (len(names),):
        raise InputError(
            f"x must have {counted(len(names), 'column')} ({listed_quoted(names)}); "
            f"got shape {shape}. Pass them in that order, or by name in a DataFrame."
        )
    return positional_table(cells, names)


def encode_selected(selection: Selection, source: str) -> tuple[Array, Encoding]:
    """`x` for the selected inputs of the table `source`, and their encoding."""
    inputs = selection.inputs
    columns = [
        InputColumn(
            name=column.name,
            kind=column.kind,
            levels=column.levels,
            has_missing=bool(np.isnan(column.values).any()),
        )
        for column in inputs
    ]
    encoding = Encoding(tuple(columns), tuple(selection.constants))

    # Only labels can give more than two features a column, and so make x far wider than the table.
    width = len(encoding.features)
    if width > 2 * len(inputs):
        rows = len(inputs[0].values)
        limits.check_shape(rows, width, f"With one column a category, {source}")
    return encoding._as_features([column.values for column in inputs]), encoding


def encode_inputs(
    data: object, features: Sequence[str] | None = None, taken: Collection[str] = ()
) -> tuple[Array, Encoding, list[str]]:
    """`x` for inputs in memory, their encoding, and notes. No row is dropped.

    `features` selects among named columns, and names the columns of an array. Without it, the
    columns that are `taken` are left out.
    """
    table = named_table(data)
    if table is None:
        cells = as_cells(data, "x")
        if cells.ndim == 1:
            cells = cells[:, None]
        if cells.ndim != 2 or not cells.size:
            raise InputError(f"x must have shape (points, features); got {cells.shape}.")
        features = _array_names(cells.shape[1], features)
        encoding = Encoding.numeric(features)
        if cells.dtype.kind not in "OmM":  # neither objects, durations nor dates
            x = as_floats(cells, "x")
            if np.isfinite(x).all():
                return x, encoding, []
            require(~np.isinf(x), x, "x must be finite, or NaN where a value is missing")
        table = positional_table(cells, features)
    if not len(table.frame):
        raise InputError("x has no rows. Pass one row a point.")
    # A constant stays, so that new rows can come as an array with the same columns.
    selection = select_inputs(table, features, taken=taken, keep_constants=True)
    x, encoding = encode_selected(selection, table.source)
    return x, encoding, selection.notes


def _array_names(width: int, features: Sequence[str] | None) -> list[str]:
    """The names of an array's columns: `features`, or else x1, x2, ..."""
    names = [f"x{i + 1}" for i in range(width)] if features is None else as_names(features)
    if len(names) != width:
        raise InputError(
            f"x has {counted(width, 'column')} but features holds {counted(len(names), 'name')}. "
            "Give one name a column."
        )
    return names
