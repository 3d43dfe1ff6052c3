"""What the columns that are no inputs say of new rows. They can deny trust, and never earn it.

Such a column may have been constant in the evaluated rows, or be a marker in one of whose labels or
periods the scan found a fault. A map and a gate both apply these checks after their own.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.base.records import Record
from harness.base.wording import listing
from harness.results.trust.map_rows import FaultyPlace, Row, place_of
from harness.stats.markers import Labelling, Marker
from harness.tabular.features.columns import Numbers, read_labels
from harness.tabular.features.constants import Constant, rows_holding
from harness.tabular.features.encoding import Encoding
from harness.tabular.features.frames import named_table
from harness.tabular.features.markers import read_times
from harness.tabular.files.table import Table
from harness.trust.places import Label, MarkedPlace, Period

# For the verdict of a denial: the verdicts that it replaces.
_OVERRULED_BY = {
    "inconclusive": ("trusted",),
    "rejected": ("trusted", "inconclusive"),
    "outside": ("trusted", "inconclusive", "rejected", "outside"),
}


@dataclass(frozen=True)
class Denial:
    """The best `verdict` that the `rows` of this mask can get, and why.

    `column` is the one that puts them outside, if one does.
    """

    rows: Array
    verdict: str
    reason: str
    column: str = ""


class _Membership(NamedTuple):
    """Masks of the new rows that lie in a place, and of those whose cells cannot tell."""

    is_inside: Array
    is_unknown: Array


@dataclass(frozen=True)
class LeftOut(Record):
    """The evaluated rows' `constants`, and the `places` that were off, with `descriptions`."""

    constants: list[Constant] = field(default_factory=list)
    places: list[MarkedPlace] = field(default_factory=list)
    descriptions: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, encoding: Encoding, faulty: Iterable[FaultyPlace]) -> "LeftOut":
        """The checks for an encoding's constants, and for the `faulty` labels and periods."""
        places = []
        descriptions = []
        for place, description in faulty:
            if isinstance(place, MarkedPlace):
                places.append(place)
                descriptions.append(description)
        return cls(list(encoding.constants), places, descriptions)

    def labels(self) -> dict[str, list[str]]:
        """The user's cells that it holds, by column."""
        held = {constant.column: [constant.value] for constant in self.constants}
        for place in self.places:
            if isinstance(place, Label):
                for name, label in zip(place.names, place.labels, strict=False):
                    held.setdefault(name, []).append(label)
        return held

    def denials(self, data: object, count: int) -> list[Denial]:
        """What these checks say of the `count` new rows in `data`.

        A row is `outside` at another value of a constant, and `rejected` in a faulty place. Where
        the cell that would tell is absent or empty, it is `inconclusive`.
        """
        table = self._table_in(data, count)
        denials = []
        for place, description in zip(self.places, self.descriptions, strict=True):
            rows = _rows_in(place, table, count)
            denials.append(Denial(rows.is_inside, "rejected", description))
            if rows.is_unknown.any():
                denials.append(Denial(rows.is_unknown, "inconclusive", _doubt(place, description)))
        if table:
            denials += self._other_constants(table)
            denials += self._unreadable_times(table)
        return denials

    def overrule(self, data: object, verdicts: Array, reasons: Array) -> tuple[Array, Array]:
        """A map's verdicts and reasons for the new rows in `data`, after these checks."""
        verdicts = np.array(verdicts, dtype=object)
        reasons = np.array(reasons, dtype=object)
        for denial in self.denials(data, len(verdicts)):
            rows = denial.rows & np.isin(verdicts, _OVERRULED_BY[denial.verdict])
            verdicts[rows] = denial.verdict
            reasons[rows] = denial.reason
        return verdicts, reasons

    def _other_constants(self, table: Table) -> list[Denial]:
        """The denials of rows that have another value in a column that was constant."""
        denials = []
        for constant in self.constants:
            if table.has(constant.column):
                differs = ~rows_holding(table, table.find(constant.column), constant.value)
                reason = f"{constant.column} is not {constant.value}, as in all evaluated rows"
                denials.append(Denial(differs, "outside", reason, constant.column))
        return denials

    def _unreadable_times(self, table: Table) -> list[Denial]:
        """The denials of rows whose time cannot be read, and so may lie in a faulty period."""
        periods = [place for place in self.places if isinstance(place, Period) and place.names]
        denials = []
        for period in periods:
            if table.has(period.names[0]):
                is_unreadable = _times(period, table).is_word
                column = period.names[0]
                denials.append(Denial(is_unreadable, "outside", f"{column} is no time", column))
        return denials

    def _table_in(self, data: object, rows: int) -> Table | None:
        """The new rows as a table. None if their columns have no names, or none is needed."""
        names = [constant.column for constant in self.constants]
        names += [name for place in self.places for name in place.names]
        table = named_table(data, names) if names else None
        return table if table and len(table.frame) == rows else None


def with_found_labels(markers: Iterable[Marker], findings: Iterable[Row]) -> list[Marker]:
    """The stored markers, which lack their labels, with those that the findings name."""
    places = [place_of(finding) for finding in findings if finding["kind"] == Label.kind]
    labels = [place for place in places if isinstance(place, Label)]
    restored = []
    for marker in markers:
        found = [label for label in labels if label.key == marker.key]
        if found and isinstance(marker, Labelling):
            marker = replace(marker, labels=_texts_by_code(found))
        restored.append(marker)
    return restored


def _texts_by_code(found: list[Label]) -> list[dict[int, str]]:
    """For each column of one marker, each code's text. It is empty for a code not `found`."""
    columns: list[dict[int, str]] = [defaultdict(str) for _ in found[0].labels]
    for label in found:
        for by_code, text in zip(columns, label.labels, strict=True):
            by_code[label.code] = text
    return columns


def _times(period: Period, table: Table) -> Numbers:
    """The new rows' times, read from the period's column as the evaluated ones were."""
    name = table.find(period.names[0])
    return read_times(table, name, is_date=period.is_date, date_format=period.date_format)


def verdict_of_all_new_rows(place: MarkedPlace) -> str | None:
    """The best verdict that a place without a name leaves to new rows. None if it denies none."""
    if is_named(place):
        return None
    any_row = _rows_in(place, table=None, rows=1)
    if any_row.is_inside.all():
        return "rejected"
    return "inconclusive" if any_row.is_unknown.all() else None


def is_named(place: MarkedPlace) -> bool:
    """Whether new rows can show by their columns that they lie in the place."""
    return bool(place.labels if isinstance(place, Label) else place.names)


def _doubt(place: MarkedPlace, description: str) -> str:
    """Why a row that may lie in the place is not trusted."""
    if is_named(place):
        return f"without {listing(place.names)} it may lie where {description}"
    argument = "groups" if isinstance(place, Label) else "time"
    return f"with no column for the {argument}, it may belong to {description}"


def _rows_in(place: MarkedPlace, table: Table | None, rows: int) -> _Membership:
    """Which of so many new rows lie in the place. The table counts only if it has its columns."""
    if table is None or not is_named(place) or not all(map(table.has, place.names)):
        table = None
    if isinstance(place, Period):
        return _rows_in_period(place, table, rows)
    assert isinstance(place, Label)
    return _rows_with_label(place, table, rows)


def _rows_in_period(period: Period, table: Table | None, rows: int) -> _Membership:
    times = _times(period, table).values if table else np.full(rows, np.nan)
    # A row without a time is taken to come after the evaluated ones.
    is_inside = period.holds(np.where(np.isnan(times), np.inf, times))
    # But where the times had no name, even a row of that period has no way to say so.
    is_untold = not (period.names or period.counts_rows)
    return _Membership(is_inside, is_unknown=~is_inside & is_untold)


def _rows_with_label(label: Label, table: Table | None, rows: int) -> _Membership:
    """Which rows have the label in all its columns. An empty cell may stand for it."""
    if table is None:
        return _Membership(np.zeros(rows, dtype=bool), is_unknown=np.ones(rows, dtype=bool))

    is_inside = np.ones(rows, dtype=bool)
    may_be_inside = np.ones(rows, dtype=bool)
    for name, text in zip(label.names, label.labels, strict=True):
        column = table.find(name)
        holds = rows_holding(table, column, text)
        is_missing = read_labels(table, column, known=[text]).codes < 0
        is_inside &= holds
        may_be_inside &= holds | is_missing
    return _Membership(is_inside, is_unknown=may_be_inside & ~is_inside)
