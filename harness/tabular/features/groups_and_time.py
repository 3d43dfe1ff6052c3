"""Read which rows belong together, and their order in time, as the user gave them.

Both *tie* rows, which then do not count as independent. `markers.py` finds those not given.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeGuard

import numpy as np
import pandas as pd

from harness.base.errors import InputError
from harness.base.wording import listed_quoted, quoted
from harness.stats.dependence import Dependence
from harness.stats.markers import Labelling, Marker, Timeline
from harness.tabular.features.columns import check_numbers, read_days, read_numbers
from harness.tabular.features.frames import as_cells, named_table
from harness.tabular.features.markers import group_labels
from harness.tabular.features.selection import as_names
from harness.tabular.files.table import Table

_DECLINE = "none"  # given as groups or as time, it says not to look for any


@dataclass(frozen=True)
class GivenTies:
    """What the user said of `groups` and of `time`: a name or values, "none", or nothing."""

    groups: Labelling | None = None
    time: Timeline | None = None
    declines_groups: bool = False
    declines_time: bool = False

    @property
    def dependence(self) -> Dependence:
        groups = None if self.groups is None else self.groups.values
        time = None if self.time is None else self.time.steps
        return Dependence(groups, time)

    @property
    def columns(self) -> list[str]:
        """The names of the columns that hold the groups and the time."""
        return [name for marker in self._markers for name in marker.names]

    @property
    def _markers(self) -> list[Marker]:
        return [marker for marker in (self.groups, self.time) if marker]

    def among(self, found: Sequence[Marker]) -> list[Marker]:
        """The given markers and the `found` ones, which may tie rows where nothing was said."""
        markers = self._markers
        for marker in found:
            if isinstance(marker, Labelling):
                is_settled = bool(self.groups) or self.declines_groups
            else:
                is_settled = bool(self.time) or self.declines_time
            markers.append(replace(marker, may_tie=not is_settled))
        return markers

    @property
    def says_nothing(self) -> bool:
        return not (self.groups or self.time or self.declines_groups or self.declines_time)


def read_ties(table: Table, groups: Sequence[str] | None, time: str | None) -> GivenTies:
    """The groups and the time in the columns of these names. Several columns make one group."""
    ties = GivenTies(declines_groups=_declines(groups, table), declines_time=_declines(time, table))
    if groups and not ties.declines_groups:
        names = [table.find(name) for name in as_names(groups)]
        ties = replace(ties, groups=_read_groups(table, names))
    if time is not None and not ties.declines_time:
        ties = replace(ties, time=_read_time(table, table.find(time)))
    return ties


def ties_in_memory(x: object, groups: object, time: object, rows: int) -> GivenTies:
    """The groups and the time as they are given in Python.

    Each of `groups` and `time` names columns of x, or holds one value for each of the `rows`.
    Values that come with a name, as a Series has, act as a column of that name.
    """
    ties = GivenTies(declines_groups=_declines(groups), declines_time=_declines(time))
    if groups is not None and not ties.declines_groups:
        ties = replace(ties, groups=_groups_in_memory(x, groups, rows))
    if time is not None and not ties.declines_time:
        ties = replace(ties, time=_time_in_memory(x, time, rows))
    return ties


def _groups_in_memory(x: object, groups: object, rows: int) -> Labelling:
    table, names = _columns_in_memory(x, groups, "groups", rows)
    labelling = _read_groups(table, names)
    if _is_names(groups, rows) or _is_named_column(groups, x):
        return labelling
    return Labelling(values=labelling.values)  # without names that new rows could state


def _time_in_memory(x: object, time: object, rows: int) -> Timeline:
    table, names = _columns_in_memory(x, time, "time", rows)
    if len(names) != 1:
        raise InputError("time must be one column of numbers or dates.")
    timeline = _read_time(table, names[0])
    if _is_names(time, rows) or _is_named_column(time, x):
        return timeline
    return replace(timeline, names=[])


def tie_note(marker: Marker, what_agrees: str, use: str) -> str:
    """The note that a marker was taken up unasked, to what `use`, and how to decline.

    `what_agrees` is what goes together in the tied rows, such as "targets".
    """
    flag = "groups" if isinstance(marker, Labelling) else "time"
    if isinstance(marker, Labelling):
        rows = f"Rows with the same {listed_quoted(marker.names)}"
    elif marker.names:
        rows = f"Rows that are near in {listed_quoted(marker.names)}"
    else:
        rows = "Rows that follow each other"
    return (
        f"{rows} have {what_agrees} that go together, so {use}. "
        f"To take them as independent, give --{flag} none (in Python, {flag}='none')."
    )


def _declines(given: object, table: Table | None = None) -> bool:
    """Whether it is the word "none", alone or in a list, and no column of the table is named so."""
    if isinstance(given, list | tuple) and len(given) == 1:
        given = given[0]
    if not isinstance(given, str) or given.strip().lower() != _DECLINE:
        return False
    return table is None or not table.has(_DECLINE)


def _is_names(given: object, rows: int) -> TypeGuard[Sequence[str]]:
    """Whether it names columns. A list with one word for each of the `rows` holds labels."""
    if isinstance(given, str):
        return True
    if not isinstance(given, list | tuple) or len(given) == rows:
        return False
    return all(isinstance(name, str) for name in given)


def _own_names(given: object) -> list[str]:
    """The names of a Series' or a DataFrame's columns. Empty unless each has one of its own."""
    if not isinstance(given, pd.Series | pd.DataFrame):
        return []
    names = list(pd.DataFrame(given).columns)
    are_words = all(isinstance(name, str) and name.strip() for name in names)
    return names if are_words and len(set(names)) == len(names) else []


def _is_named_column(given: object, x: object) -> bool:
    """Whether new rows can state these values under the name that they came with.

    What is computed from a column, such as `x.date.dt.month`, keeps that column's name. New rows
    hold the column itself there, so such a name is of no use.
    """
    names = _own_names(given)
    table = named_table(x)
    for name in names:
        if table is None or not table.has(name):
            continue
        in_x = table.column(table.find(name))
        if in_x.tolist() != pd.DataFrame(given)[name].tolist():
            return False
    return bool(names)


def _columns_in_memory(
    x: object, given: object, argument: str, rows: int
) -> tuple[Table, list[str]]:
    """A table that holds what was `given` for the `argument`, and the names of those columns."""
    if not _is_names(given, rows):
        values = _as_table(given, argument, rows)
        return values, values.names
    table = named_table(x)
    if table is None:
        raise InputError(f"{argument} names a column, but x has no names. Pass the values.")
    return table, [table.find(name) for name in as_names(given)]


def _as_table(given: object, argument: str, rows: int) -> Table:
    """The values that were `given` for the `argument`, as a table of so many `rows`."""
    if isinstance(given, pd.Series | pd.DataFrame):
        frame = pd.DataFrame(given)
    else:
        cells = np.atleast_1d(as_cells(given, argument))
        frame = pd.DataFrame(cells.reshape(len(cells), -1)).infer_objects()
    if len(frame) != rows:
        raise InputError(
            f"{argument} must hold one value for each of the {rows} rows; got {len(frame)}."
        )
    if not _own_names(given):
        width = frame.shape[1]
        names = [argument] if width == 1 else range(width)
        frame = frame.set_axis(names, axis=1)
    return Table(frame=frame, source=argument)


def _read_groups(table: Table, names: list[str]) -> Labelling:
    """One group for each combination of labels in the columns of these names."""
    columns = [group_labels(table, name) for name in names]
    for name, column in zip(names, columns, strict=True):
        cure = "Give such a row one of its own."
        table.require(column.codes >= 0, name, "Every row needs a group", cure)

    codes = np.column_stack([column.codes for column in columns])  # (rows, columns)
    combinations, group_of_row = np.unique(codes, axis=0, return_inverse=True)
    if len(codes) > 1 and len(combinations) == 1:
        raise InputError(
            f"All rows have the same {listed_quoted(names)}, so they would count as one. Name the "
            "column that tells the groups apart, such as a customer or a site."
        )

    # For each column, every group's label in it.
    labels = [column.labels[combinations[:, i]] for i, column in enumerate(columns)]
    return Labelling(values=group_of_row.ravel(), names=names, labels=labels)


def _read_time(table: Table, name: str) -> Timeline:
    """A column of numbers or dates as the rows' time. Only the order counts; rows may share one."""
    is_typed_as_dates = table.column(name).dtype.kind == "M"
    numbers = None if is_typed_as_dates else read_numbers(table, name)
    if numbers is None or numbers.is_word.mean() >= 0.5:  # fewer words are strays among numbers
        timeline = Timeline(values=read_days(table, name), names=[name], is_date=True)
    else:
        check_numbers(table, name, numbers)
        timeline = Timeline(values=numbers.values.copy(), names=[name])

    is_known = ~np.isnan(timeline.values)
    table.require(is_known, name, "Every row needs a time", "Fill it in, or drop the row.")
    if len(is_known) > 1 and np.ptp(timeline.values) == 0:
        raise InputError(f"All rows have the same {quoted(name)}. Name a column that orders them.")
    return timeline
