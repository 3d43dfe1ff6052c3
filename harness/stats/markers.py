"""Markers: ids, labels and dates that say whose a row is, or when it was.

They are seldom inputs, since new rows have new ones. But they can show that rows depend on each
other, and a fault can lie in one label or in one period.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from harness.base.archive import Archive
from harness.base.arrays import Array
from harness.base.records import Record
from harness.stats.dependence import Dependence


@dataclass(frozen=True, eq=False, kw_only=True)
class Marker(Record):
    """An id, a label or a date, with one of its `values` for each row.

    names: of the user's columns that it was read from; empty where there are none.
    may_tie: whether rows may be taken as dependent by it, should they prove to be.
    is_input: whether it is among the inputs too.
    """

    values: Array
    names: list[str] = field(default_factory=list)
    may_tie: bool = False
    is_input: bool = False

    @classmethod
    def key_for(cls, names: list[str]) -> str:
        """A name for such a marker that no input has, since none holds a line break."""
        return "\n".join(["", cls.__name__, *names])

    @property
    def key(self) -> str:
        return self.key_for(self.names)

    def take(self, rows: Array) -> Self:
        return replace(self, values=self.values[rows])


@dataclass(frozen=True, eq=False, kw_only=True)
class Labelling(Marker):
    """A marker that says whose each row is.

    values: they number the labels from 0.
    labels: for each of `names`, each number's text.
    """

    labels: Sequence[Array | Mapping[int, str]] = field(default_factory=list)

    def labels_of(self, code: int) -> list[str]:
        """The texts that a number stands for, one for each of `names`."""
        return [str(texts[code]) for texts in self.labels]

    def stored_fields(self) -> dict[str, object]:
        """What is saved: all but the labels, which may be people's names."""
        return super().stored_fields() | {"labels": []}


@dataclass(frozen=True, eq=False, kw_only=True)
class Timeline(Marker):
    """A marker that says when each row was. Its `values` are NaN where a time is missing.

    is_date: they are days since 1970-01-01.
    date_format: how the dates were written, where the year did not come first.
    """

    is_date: bool = False
    date_format: str = ""

    @cached_property
    def steps(self) -> Array:
        """The order as whole numbers. Rows without a time come first, each at a step of its own."""
        if (self.values[1:] > self.values[:-1]).all():  # as in the rows' own order
            return np.arange(len(self.values))
        is_missing = np.isnan(self.values)
        steps = np.cumsum(is_missing) - 1
        _, known_steps = np.unique(self.values[~is_missing], return_inverse=True)
        steps[~is_missing] = np.count_nonzero(is_missing) + known_steps
        return steps


@dataclass(frozen=True, eq=False)
class Markers(Record):
    """A map's markers, as its data file holds them."""

    each: list[Marker]


def stored_markers(data: Archive) -> list[Marker]:
    """The markers in a map's data file. A folder before format 3 has none."""
    if "markers" not in data.header:
        return []
    return Markers.from_json(data.header["markers"], data.group("markers")).each


def markers_of(dependence: Dependence) -> list[Marker]:
    """Markers for groups and times that came without names."""
    markers: list[Marker] = []
    if dependence.groups is not None:
        _, codes = np.unique(dependence.groups, return_inverse=True)
        markers.append(Labelling(values=codes))
    if dependence.time is not None:
        markers.append(Timeline(values=dependence.time.astype(float)))
    return markers
