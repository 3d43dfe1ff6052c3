"""A map's regions in the user's columns and units."""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from harness.base.feature import DateFeature, Feature, describe_side
from harness.base.wording import listed
from harness.report.content.trust.maps import ShownMap
from harness.tabular.features.encoding import Encoding

_MINUTES_A_DAY = 1440
_WHOLE_DAYS_BEYOND = 0.3  # days: with a coarser step, a date is given without its time
_LEAST_ANEES = 1e-300  # since 0 has no logarithm
_FINEST_STEP = 1e-15

# A side is rounded to the finer of these parts: of the data's range, and of its own width.
_PARTS_OF_RANGE = 1000
_PARTS_OF_WIDTH = 100


@dataclass
class _ColumnSides:
    """What a region asks of one of the user's columns. A category has a feature for each level.

    sides: the region's bounds on the column's features, in words.
    possible: the levels that a row in the region may have.
    certain: the level that it must have, if there is one.
    """

    sides: list[str] = field(default_factory=list)
    possible: list[str] = field(default_factory=list)
    certain: list[str] = field(default_factory=list)

    def in_words(self, column: str) -> list[str]:
        """The sides or, where that is shorter, the levels that it has for those that it lacks."""
        levels = self.certain or self.possible
        if not levels or len(self.sides) <= min(2, len(levels)):
            return self.sides
        verb = "is one of" if len(levels) > 1 else "is"
        return [f"{column} {verb} {listed(levels)}"]


def worst_first(regions: pd.DataFrame) -> pd.DataFrame:
    """The regions by p-value; where that has underflowed to 0, by the size of the fault."""
    log_anees = np.log(regions["anees"].clip(lower=_LEAST_ANEES))
    fault = np.abs(log_anees).fillna(regions["ece"])
    return regions.assign(fault=fault).sort_values(["p_value", "fault"], ascending=[True, False])


def describe_region(shown: ShownMap, region: int) -> str:
    """A region in words, by the sides on which it is narrower than the data."""
    stored = shown.data.header.get("encoding")
    encoding = Encoding.from_json(stored) if stored else Encoding.numeric(shown.task.features)
    lows, highs = shown.boxes

    columns = {feature.column: _ColumnSides() for feature in encoding.features}
    bounded = []  # the column of each side, in their order
    for feature, low, high, lowest, highest in zip(
        encoding.features, lows[region], highs[region], lows.min(0), highs.max(0), strict=True
    ):
        column = columns[feature.column]
        has_start = low > lowest
        has_end = high < highest
        if feature.level is not None:  # it is 1 in the rows with that level, and else 0
            if high >= 1:
                column.possible.append(feature.level)
            if has_start:
                column.certain = [feature.level]
        if has_start or has_end:
            step = min((highest - lowest) / _PARTS_OF_RANGE, (high - low) / _PARTS_OF_WIDTH)
            start = _rounded(feature, low, step) if has_start else -math.inf
            end = _rounded(feature, high, step) if has_end else math.inf
            column.sides.append(describe_side(feature, start, end))
            bounded.append(feature.column)

    words = []
    for name in dict.fromkeys(bounded):
        words += columns[name].in_words(name)
    return " and ".join(words) or "everywhere"


def _rounded(feature: Feature, value: float, step: float) -> float:
    """A bound to the nearest `step` or finer; a date down to its day or minute."""
    if isinstance(feature, DateFeature):
        parts_a_day = 1 if step > _WHOLE_DAYS_BEYOND else _MINUTES_A_DAY
        return math.floor(value * parts_a_day) / parts_a_day
    decimals = -math.floor(math.log10(step or _FINEST_STEP))
    return round(float(value), decimals)
