"""A table's cells, with the names of its columns and the places of its rows."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from harness.base.arrays import Array
from harness.base.errors import InputError, unknown_name
from harness.base.wording import counted, listed, listed_quoted, quoted
from harness.tabular.files.spelling import first_proven_mark, name_key

ROWS_SEARCHED_FOR_MARKS = 1000  # the first rows, for a cell that proves the decimal mark


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    """Cells as the user wrote them, and where each row came from.

    frame: text for a text file, typed cells otherwise. A column without a name is named ''.
    notes: what was skipped.
    source: what messages call the table.
    lines: each row's number in the file, counted in `unit`s. None for data in memory.
    usual_mark: the decimal mark that goes with the separator of its cells. Tabs go with either.
    head, reread: where the plain numbers of a large text file have been parsed: its first rows as
        text, and a function that gives the text of a whole column by its name.
    """

    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    source: str = "x"
    lines: Array | None = None
    unit: str = "row"
    usual_mark: str | None = "."
    head: pd.DataFrame | None = None
    reread: Callable[[str], pd.Series] | None = None

    @cached_property
    def names(self) -> list[str]:
        return [str(name) for name in self.frame.columns.tolist()]

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        """By name, the positions of the columns that have it: one, unless the name repeats."""
        positions = defaultdict(list)
        for position, name in enumerate(self.names):
            positions[name].append(position)
        return dict(positions)

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        """By `name_key`, the names that share it."""
        spellings = defaultdict(list)
        for name in self._positions:
            spellings[name_key(name)].append(name)
        return dict(spellings)

    def has(self, name: str) -> bool:
        """Whether a column has this name, in any spelling."""
        return name_key(name) in self._spellings

    def find(self, name: str) -> str:
        """The table's spelling of a column's name."""
        if name in self._positions:
            return name
        matches = self._spellings.get(name_key(name), [])
        if len(matches) > 1:
            raise InputError(
                f"{quoted(name)} fits several columns of {self.source}: "
                f"{listed_quoted(matches)}. Spell it as one of them."
            )
        if not matches:
            raise unknown_name("column", name, filter(None, self.names), f"in {self.source}")
        return matches[0]

    def column(self, name: str) -> pd.Series:
        """The cells of a column, whose name is spelled as `find` gives it."""
        first, *others = self._positions[name]
        if others:
            raise InputError(
                f"Columns {first + 1} and {others[0] + 1} of {self.source} are both named "
                f"{quoted(name)}. Rename or remove one."
            )
        return self.frame.iloc[:, first]

    def typed_numbers(self, names: Sequence[str]) -> dict[str, Array]:
        """Those of the columns whose type is a number, as floats, and NaN where one is missing.

        Taking them all at once spares a short table most of the time that reading it takes.
        """
        kinds = [dtype.kind for dtype in self.frame.dtypes.tolist()]
        numeric_names = []
        positions = []
        for name in names:
            position, *namesakes = self._positions[name]
            if not namesakes and kinds[position] in "biuf":
                numeric_names.append(name)
                positions.append(position)

        is_whole_frame = positions == list(range(len(kinds)))
        frame = self.frame if is_whole_frame else self.frame.take(positions, axis=1)
        columns = frame.to_numpy(float, na_value=np.nan).T
        return dict(zip(numeric_names, columns, strict=True))

    def as_written(self, name: str) -> pd.Series:
        """A column whose numbers have not been parsed: for labels and messages, 01 is not 1."""
        column = self.column(name)
        if self.head is None or name not in self.head or column.dtype.kind != "f":
            return column
        assert self.reread
        return self.reread(name).loc[column.index]

    def with_text(self, besides: Collection[str]) -> "Table":
        """The table with its columns as they were written, `besides` those of these names."""
        if self.head is None:
            return self
        frame = self.frame.copy(deep=False)
        for position, name in enumerate(self.names):
            if name not in besides and len(self._positions[name]) == 1:
                frame.isetitem(position, self.as_written(name))
        return replace(self, frame=frame)

    def with_rows(self, kept: Array, reason: str) -> "Table":
        """A file's table with the rows of the mask `kept`, and a note with the `reason`."""
        assert self.lines is not None
        lost = self.lines[~kept].tolist()
        units = self.unit if len(lost) == 1 else f"{self.unit}s"
        note = f"Dropped {counted(len(lost), 'row')} {reason}: {units} {listed(lost)}."
        frame = self.frame[kept]
        return replace(self, frame=frame, lines=self.lines[kept], notes=[*self.notes, note])

    def place(self, row: int) -> str:
        """Where a row is, in the words of a message: 'line 7 of data.csv'."""
        if self.lines is None:
            return f"row {row} (counting from 0) of {self.source}"
        return f"{self.unit} {self.lines[row]} of {self.source}"

    def describe(self, name: str, row: int) -> str:
        """One cell, in the words of a message."""
        cell = str(self.as_written(name).iloc[row])
        content = f"holds {quoted(cell)}" if cell.strip() else "is empty"
        return f"column {quoted(name)} {content} in {self.place(row)}"

    def require(self, valid: Array, name: str, rule: str, cure: str) -> None:
        """Raise, naming the first cell of a column that breaks the rule."""
        if not valid.all():
            raise InputError(f"{rule}, but {self.describe(name, int(np.argmin(valid)))}. {cure}")

    @cached_property
    def _proven_marks(self) -> set[str]:
        """The decimal marks that the first rows prove, of which each column gives at most one."""
        cells = self.frame if self.head is None else self.head
        head = cells.iloc[:ROWS_SEARCHED_FOR_MARKS].to_numpy(dtype=object)
        return set(filter(None, map(first_proven_mark, head.T)))

    def takes_as_decimal(self, sign: str) -> bool:
        """Whether `sign`, a point or a comma, is surely the decimal mark in 1.234 or 1,234."""
        if self._proven_marks == {sign}:
            return True
        if sign == "," or self.usual_mark == ",":
            return False
        if self._proven_marks:
            return "." in self._proven_marks
        return self.usual_mark == "."

    @property
    def leaves_mark_open(self) -> bool:
        """Whether neither the separator nor a cell says which decimal mark the table has."""
        return self.usual_mark is None and not self._proven_marks

    def takes_as_thousands(self, sign: str) -> bool:
        """Whether `sign` surely separates thousands.

        A mistake would be a factor of 1,000, so the other cells and the file's separator must
        both point that way.
        """
        usual_mark = self.usual_mark or "."
        return sign != usual_mark and self._proven_marks == {usual_mark}
