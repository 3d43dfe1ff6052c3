"""A map's regions in the user's columns and units."""

import math
from itertools import chain

import numpy as np
import pandas as pd

from harness.base.feature import DateFeature, Feature, describe_side
from harness.base.wording import listed
from harness.report.content.trust.maps import ShownMap
from harness.tabular.features.encoding import Encoding

_MINUTES_A_DAY = 1440


def worst_first(regions: pd.DataFrame) -> pd.DataFrame:
    """By p-value; where that has underflowed to 0, by the size of the fault."""
    fault = np.abs(np.log(regions["anees"].clip(lower=1e-300))).fillna(regions["ece"])
    return regions.assign(fault=fault).sort_values(["p_value", "fault"], ascending=[True, False])


def describe_region(shown: ShownMap, region: int) -> str:
    """The sides on which a region is narrower than the data."""
    stored = shown.data.header.get("encoding")
    encoding = Encoding.from_json(stored) if stored else Encoding.numeric(shown.task.features)
    lows, highs = shown.boxes
    sides: dict[str, list[str]] = {}
    possible: dict[str, list[str]] = {}
    certain: dict[str, list[str]] = {}
    for feature, low, high, lowest, highest in zip(
        encoding.features, lows[region], highs[region], lows.min(0), highs.max(0), strict=True
    ):
        if feature.level is not None and high >= 1:
            possible.setdefault(feature.column, []).append(feature.level)
        if feature.level is not None and low > lowest:
            certain[feature.column] = [feature.level]
        if low > lowest or high < highest:
            step = min((highest - lowest) / 1000, (high - low) / 100)
            start = _rounded(feature, low, step) if low > lowest else -math.inf
            end = _rounded(feature, high, step) if high < highest else math.inf
            sides.setdefault(feature.column, []).append(describe_side(feature, start, end))
    for column, words in sides.items():
        labels = certain.get(column) or possible.get(column, [])
        if labels and len(words) > min(2, len(labels)):  # say which it has, not which it lacks
            words[:] = [f"{column} is {'one of ' * (len(labels) > 1)}{listed(labels)}"]
    return " and ".join(chain(*sides.values())) or "everywhere"


def _rounded(feature: Feature, value: float, step: float) -> float:
    """To the nearest `step` or finer; a date down to its day or minute."""
    if isinstance(feature, DateFeature):
        parts = 1 if step > 0.3 else _MINUTES_A_DAY
        return math.floor(value * parts) / parts
    return round(float(value), -math.floor(math.log10(step or 1e-15)))
