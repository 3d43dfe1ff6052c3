"""A score's trust map as rows of the run folder's tables, and a finding's row as a place again."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.predictives.parts.views import View
from harness.results.trust.advice import advice
from harness.results.trust.reasons import description, reason, whole_reason
from harness.scoring.pipeline import Score
from harness.trust.held_out import HeldOut
from harness.trust.places import Box, Everywhere, Place, PredictionRange, Side
from harness.trust.trust_map import Finding, Judgement

Row = dict[str, Any]  # of a table, by column

_SIDE_NUMBERS = (1, 2)  # `findings` has columns for two sides of a box, as `low_1` and `low_2`
_DISTANCE = "wasserstein_"  # and the name of a reference
_NO_SIDE = Side("", -math.inf, math.inf)


class FaultyPlace(NamedTuple):
    """A finding that denies trust."""

    place: Place
    description: str


def bound_columns(held_out: HeldOut) -> dict[str, list[Any]]:
    """The columns of `bounds`, with a row for each region and input, without the map's own."""
    names = [feature.name for feature in held_out.features]
    partition = held_out.partition
    return {
        "region": np.arange(partition.n_regions).repeat(len(names)).tolist(),
        "feature": names * partition.n_regions,
        "low": partition.low.ravel().tolist(),
        "high": partition.high.ravel().tolist(),
    }


def bound_rows(held_out: HeldOut) -> list[Row]:
    """`bound_columns`, row by row."""
    columns = bound_columns(held_out)
    return [_values_at(columns, index) for index in range(len(columns["region"]))]


def map_rows(score: Score, held_out: HeldOut, level: float) -> dict[str, list[Row]]:
    """The rows of `maps`, `regions` and `findings`, without the columns that name the map."""
    trust = score.trust

    # A score may have its distances by region already. Their columns come last either way.
    by_region = score.statistics | distance_statistics(score, held_out)
    statistics = {name: values.tolist() for name, values in by_region.items()}
    distances = {name: statistics.pop(name) for name in list(statistics) if _DISTANCE in name}

    def row_of(judgement: Judgement, index: int) -> Row:
        """The row of one region or, at the last index, of the whole space."""
        row: Row = {
            "n": judgement.n,
            "verdict": judgement.verdict,
            "reason": reason(judgement, trust.points_needed, level),
            **_values_at(statistics, index),
            **judgement.numbers,
            "p_value": judgement.p_value,
        }
        if held_out.dependence:
            row["n_effective"] = judgement.n_effective
        return row | _values_at(distances, index)

    regions = []
    for index, judgement in enumerate(trust.regions):
        regions.append({"region": index, **row_of(judgement, index)})

    whole = row_of(trust.whole, len(trust.regions))
    whole["reason"] = whole_reason(trust, level)
    whole["points_needed"] = trust.points_needed
    whole["advice"] = " ".join([*score.summary.notes, *advice(trust, held_out)])

    findings = []
    for rank, finding in enumerate(trust.findings, start=1):
        words = description(finding, held_out.features, level, held_out)
        columns = _finding_columns(finding, score.summary.views)
        findings.append({"rank": rank, "description": words, **columns})
    return {"maps": [whole], "regions": regions, "findings": findings}


def distance_statistics(score: Score, held_out: HeldOut) -> dict[str, Array]:
    """The mean distance to each reference in each region, and last in the whole space."""
    if not score.distances:
        return {}
    sets = held_out.sets
    return {
        _DISTANCE + reference: sets.mean(by_point[sets.rows])
        for reference, by_point in score.distances.items()
    }


def _values_at(columns: Mapping[str, list[Any]], index: int) -> Row:
    return {name: values[index] for name, values in columns.items()}


def place_of(finding: Row) -> Place:
    """The place of one row of `findings`."""
    if finding["place"]:
        return Place.from_json(json.loads(finding["place"]))
    if not finding["feature_1"]:
        return Everywhere()

    sides = []
    for number in _SIDE_NUMBERS:
        feature = finding[f"feature_{number}"]
        if feature:
            sides.append(Side(feature, finding[f"low_{number}"], finding[f"high_{number}"]))
    return PredictionRange(sides) if finding["kind"] == PredictionRange.kind else Box(sides)


def faulty_places(findings: Iterable[Row]) -> list[FaultyPlace]:
    """The places that deny trust, from rows of `findings`. Those within the tolerance do not."""
    return [
        FaultyPlace(place_of(finding), finding["description"])
        for finding in findings
        if finding["within_tolerance"] is not True
    ]


def _finding_columns(finding: Finding, views: list[View]) -> Row:
    """A finding's numbers and its place, as `place_of` reads it.

    A box is spelled out in columns, and any other place is stored as JSON.
    """
    judgement = finding.judgement
    place = finding.place
    row: Row = {
        "n": judgement.n,
        "p_value": judgement.p_value,
        "within_tolerance": judgement.is_within,
    }

    sides = place.sides if isinstance(place, Box) else []
    for number in _SIDE_NUMBERS:
        side = sides[number - 1] if number <= len(sides) else _NO_SIDE
        row[f"feature_{number}"] = side.feature
        row[f"low_{number}"] = side.low
        row[f"high_{number}"] = side.high

    for name in ("bias", "sd_ratio", "coverage"):
        row[name] = judgement.numbers.get(name, math.nan)
    row["view"] = views.index(judgement.view) if judgement.view else 0
    row["kind"] = place.kind
    row["place"] = "" if sides else json.dumps(place.to_json())
    return row
