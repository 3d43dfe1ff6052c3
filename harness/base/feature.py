"""What one column of an input array stands for."""

import math
from dataclasses import dataclass

import numpy as np

from harness.base.records import Record
from harness.base.wording import exact

_MILLISECONDS_A_DAY = 86_400_000


@dataclass(frozen=True)
class Feature(Record):
    """A user's numeric column or, with `level`, the 0/1 indicator that it equals that level."""

    column: str
    level: str | None = None

    @property
    def name(self) -> str:
        return self.column if self.level is None else f"{self.column}={self.level}"


@dataclass(frozen=True)
class DateFeature(Feature):
    """A column of days since 1970-01-01 UTC that is shown as dates."""


def spell_date(days: float) -> str:
    """The date, with as much of the time as is not 0."""
    moment = np.datetime64(round(days * _MILLISECONDS_A_DAY), "ms")
    return str(np.datetime_as_string(moment, "auto")).replace("T", " ")


def describe_side(feature: Feature, low: float, high: float) -> str:
    """One side of a box in words, such as "age above 75".

    An infinite end is open, and "a to b" includes both ends.
    """
    if feature.level is not None:
        verb = "is not" if high < 1 else "is"
        return f"{feature.column} {verb} {feature.level}"

    is_date = isinstance(feature, DateFeature)
    spell = spell_date if is_date else exact
    beyond = "after" if is_date else "above"
    if low == high:
        return f"{feature.column} is {spell(low)}"
    if low == -math.inf:
        return f"{feature.column} up to {spell(high)}"
    if high == math.inf:
        return f"{feature.column} {beyond} {spell(low)}"
    return f"{feature.column} {spell(low)} to {spell(high)}"
