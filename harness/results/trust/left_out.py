"""What the columns that are no inputs say of new rows. They can deny trust, and never earn it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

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

_OVERRULED_BY = {
    "inconclusive": ("trusted",),
    "rejected": ("trusted", "inconclusive"),
    "outside": ("trusted", "inconclusive", "rejected", "outside"),
}


@dataclass(frozen=True)
class Denial:
    """The best `verdict` that the `rows` of this mask can get, and why."""

    rows: Array
    verdict: str
    reason: str


@dataclass(frozen=True)
class LeftOut(Record):
    """The evaluated rows' `constants`, and the `places` that were off, with `descriptions`."""

    constants: list[Constant] = field(default_factory=list)
    places: list[MarkedPlace] = field(default_factory=list)
    descriptions: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, encoding: Encoding, faulty: Iterable[FaultyPlace]) -> "LeftOut":
        """Of the `faulty` places it keeps the labels and the periods."""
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
            is_inside, is_unknown = _rows_in(place, table, count)
            denials.append(Denial(is_inside, "rejected", description))
            if is_unknown.any():
                denials.append(Denial(is_unknown, "inconclusive", _doubt(place, description)))
        for constant in self.constants:
            if table and table.has(constant.column):
                differs = ~rows_holding(table, table.find(constant.column), constant.value)
                reason = f"{constant.column} is not {constant.value}, as in all evaluated rows"
                denials.append(Denial(differs, "outside", reason))
        if table:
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

    def _unreadable_times(self, table: Table) -> list[Denial]:
        """A row whose time cannot be read may lie in a faulty period."""
        periods = [place for place in self.places if isinstance(place, Period) and place.names]
        denials = []
        for period in periods:
            if table.has(period.names[0]):
                is_unreadable = _times(period, table).is_word
                denials.append(Denial(is_unreadable, "outside", f"{period.names[0]} is no time"))
        return denials

    def _table_in(self, data: object, rows: int) -> Table | None:
        names = [constant.column for constant in self.constants]
        names += [name for place in self.places for name in place.names]
        table = named_table(data, names) if names else None
        return table if table and len(table.frame) == rows else None


def with_found_labels(markers: Iterable[Marker], findings: Iterable[Row]) -> list[Marker]:
    """Stored markers lack their labels. This gives them those that the findings name."""
    places = [place_of(finding) for finding in findings if finding["kind"] == Label.kind]
    restored = []
    for marker in markers:
        own = [place for place in places if isinstance(place, Label) and place.key == marker.key]
        if own and isinstance(marker, Labelling):
            labels: list[dict[int, str]] = [defaultdict(str) for _ in own[0].labels]
            for place in own:
                for by_code, label in zip(labels, place.labels, strict=True):
                    by_code[place.code] = label
            marker = replace(marker, labels=labels)
        restored.append(marker)
    return restored


def _times(period: Period, table: Table) -> Numbers:
    name = table.find(period.names[0])
    return read_times(table, name, is_date=period.is_date, date_format=period.date_format)


def verdict_of_all_new_rows(place: MarkedPlace) -> str | None:
    """The best that a place without a name leaves them. None where it denies them nothing."""
    if is_named(place):
        return None
    (is_inside,), (is_unknown,) = _rows_in(place, None, rows=1)
    if is_inside:
        return "rejected"
    return "inconclusive" if is_unknown else None


def is_named(place: MarkedPlace) -> bool:
    """Whether new rows can show by their columns that they lie in it."""
    return bool(place.labels if isinstance(place, Label) else place.names)


def _doubt(place: MarkedPlace, description: str) -> str:
    """Why a row that may lie in the place is not trusted."""
    if is_named(place):
        return f"without {listing(place.names)} it may lie where {description}"
    argument = "groups" if isinstance(place, Label) else "time"
    return f"with no column for the {argument}, it may belong to {description}"


def _rows_in(place: MarkedPlace, table: Table | None, rows: int) -> tuple[Array, Array]:
    """Masks of the new rows that lie in the place, and of those that may."""
    if table is None or not is_named(place) or not all(map(table.has, place.names)):
        table = None
    if isinstance(place, Period):
        return _rows_in_period(place, table, rows)
    assert isinstance(place, Label)
    return _rows_with_label(place, table, rows)


def _rows_in_period(period: Period, table: Table | None, rows: int) -> tuple[Array, Array]:
    times = _times(period, table).values if table else np.full(rows, np.nan)
    # A row without a time is taken to come after the evaluated ones.
    is_inside = period.holds(np.where(np.isnan(times), np.inf, times))
    # But where the times had no name, even a row of that period has no way to say so.
    is_untold = not (period.names or period.counts_rows)
    return is_inside, ~is_inside & is_untold


def _rows_with_label(label: Label, table: Table | None, rows: int) -> tuple[Array, Array]:
    is_inside = np.full(rows, table is not None)
    may_be_inside = np.ones(rows, dtype=bool)
    if table is None:
        return is_inside, may_be_inside
    for name, text in zip(label.names, label.labels, strict=True):
        column = table.find(name)
        holds = rows_holding(table, column, text)
        is_missing = read_labels(table, column, known=[text]).codes < 0
        is_inside &= holds
        may_be_inside &= holds | is_missing
    return is_inside, may_be_inside & ~is_inside
