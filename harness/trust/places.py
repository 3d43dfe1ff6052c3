"""Where a finding lies. A place is anything that can say which rows it contains."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from harness.base.arrays import Array
from harness.base.records import Record
from harness.stats.markers import Labelling, Marker, Timeline

# Columns by name: the inputs and, where they are known, the prediction's axes, the markers and
# `ROW_NUMBER`.
NamedColumns = Mapping[str, Array]
ROW_NUMBER = ""  # no input can have this name


class Place(Record, ABC):
    """A set of rows, evaluated or new. `kind` names its class in the table of findings."""

    kind: ClassVar[str]

    @abstractmethod
    def contains(self, columns: NamedColumns) -> Array:
        """Which rows lie here. Raises KeyError if that takes a column which is not given."""


@dataclass(frozen=True)
class Side(Record):
    """low < x <= high on one feature. `spoken` holds the two ends as a description gives them."""

    feature: str
    low: float
    high: float
    spoken: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Box(Place):
    """The rows that lie within all of some `sides`. A missing value lies within none."""

    kind: ClassVar[str] = "box"

    sides: list[Side]

    def contains(self, columns: NamedColumns) -> Array:
        within = []
        for side in self.sides:
            values = columns[side.feature]
            within.append((side.low < values) & (values <= side.high))
        return np.all(within, axis=0)


@dataclass(frozen=True)
class PredictionRange(Box):
    """A range of the prediction itself, such as of the predicted mean."""

    kind = "prediction"


@dataclass(frozen=True)
class Trend(Place):
    """The end of a direction in the inputs: where sum weight × (input − centre) exceeds `cut`.

    The inputs come in the order of their part in it. A missing value counts as its centre.
    """

    kind = "trend"

    weights: dict[str, float]
    centres: dict[str, float]
    cut: float

    def position(self, columns: NamedColumns) -> Array:
        """How far along the direction each row lies."""
        position = np.zeros(1)
        for name, weight in self.weights.items():
            position = position + weight * np.nan_to_num(columns[name] - self.centres[name])
        return position

    def contains(self, columns: NamedColumns) -> Array:
        return self.position(columns) > self.cut


@dataclass(frozen=True, kw_only=True)
class MarkedPlace(Place):
    """A place by a marker, not by the inputs. `names` are its columns; it may have none."""

    marker_kind: ClassVar[type[Marker]]

    names: list[str]

    @property
    def key(self) -> str:
        """Its marker's name among `NamedColumns`."""
        return self.marker_kind.key_for(self.names)


@dataclass(frozen=True, kw_only=True)
class Label(MarkedPlace):
    """One group: the rows that have `labels` in the columns `names`, and `code` in the marker."""

    kind = "label"
    marker_kind = Labelling

    labels: list[str]
    code: int
    first_row: int

    def contains(self, columns: NamedColumns) -> Array:
        return columns[self.key] == self.code


@dataclass(frozen=True, kw_only=True)
class Period(MarkedPlace):
    """The times from `first` to `last`. None is an open end: the first or the latest rows.

    shares: of the evaluated rows, those before it, and those up to its end.
    is_date, date_format: as the `Timeline` has them.
    counts_rows: the times are the rows' own positions, so every new row comes after them.
    """

    kind = "period"
    marker_kind = Timeline

    first: float | None
    last: float | None
    shares: list[float]
    is_date: bool
    date_format: str
    counts_rows: bool = False

    @property
    def ends(self) -> tuple[float, float]:
        """The first and the last time, where an open end is infinite."""
        first = -math.inf if self.first is None else self.first
        last = math.inf if self.last is None else self.last
        return first, last

    def holds(self, times: Array) -> Array:
        first, last = self.ends
        return (first <= times) & (times <= last)

    def contains(self, columns: NamedColumns) -> Array:
        return self.holds(columns[self.key])


@dataclass(frozen=True)
class SingleRows(Place):
    """Some of the evaluated rows, the worst first. No new input is one of them."""

    kind = "rows"

    rows: list[int]

    def contains(self, columns: NamedColumns) -> Array:
        if ROW_NUMBER not in columns:
            return np.zeros(_count_rows(columns), dtype=bool)
        return np.isin(columns[ROW_NUMBER], self.rows)


@dataclass(frozen=True)
class Everywhere(Place):
    """The whole space. Beside other findings, its numbers are those of the points they leave."""

    kind = "all"

    is_rest: bool = False

    def contains(self, columns: NamedColumns) -> Array:
        return np.ones(_count_rows(columns), dtype=bool)


def _count_rows(columns: NamedColumns) -> int:
    any_column = next(iter(columns.values()))
    return len(any_column)
