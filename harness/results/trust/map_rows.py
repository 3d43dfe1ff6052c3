"""A score's trust map as rows of the run folder's tables, and a finding's row as a place again."""

import json
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from harness.predictives.parts.views import View
from harness.results.trust.advice import advice
from harness.results.trust.reasons import description, reason, whole_reason
from harness.scoring.pipeline import Score
from harness.stats.row_sets import RowSets
from harness.trust.held_out import HeldOut
from harness.trust.places import Box, Everywhere, Place, PredictionRange, Side
from harness.trust.trust_map import Finding

Row = dict[str, Any]


class FaultyPlace(NamedTuple):
    """A finding that denies trust."""

    place: Place
    description: str


def bound_rows(held_out: HeldOut) -> list[Row]:
    names, partition = [feature.name for feature in held_out.features], held_out.partition
    boxes = enumerate(zip(partition.low.tolist(), partition.high.tolist(), strict=True))
    return [
        {"region": region, "feature": name, "low": low, "high": high}
        for region, box in boxes
        for name, low, high in zip(names, *box, strict=True)
    ]


def map_rows(score: Score, held_out: HeldOut, level: float) -> dict[str, list[Row]]:
    """The rows of `maps`, `regions` and `findings`, without the columns that name the map."""
    trust, sets, columns = score.trust, RowSets(held_out.members), score.statistics
    distances = {f"wasserstein_{n}": sets.mean(d[sets.rows]) for n, d in score.distances.items()}
    *regions, whole = (
        {"n": each.n, "verdict": each.verdict, "reason": reason(each, trust.points_needed, level)}
        | {name: values[index].item() for name, values in columns.items()}
        | {**each.numbers, "p_value": each.p_value}
        | ({"n_effective": each.n_effective} if held_out.dependence else {})
        | {name: values[index].item() for name, values in distances.items()}
        for index, each in enumerate([*trust.regions, trust.whole])
    )
    findings = [
        {"rank": rank, "description": description(finding, held_out.features, level, held_out)}
        | _finding_columns(finding, score.summary.views)
        for rank, finding in enumerate(trust.findings, start=1)
    ]
    whole |= {"reason": whole_reason(trust, level), "points_needed": trust.points_needed}
    return {
        "maps": [whole | {"advice": " ".join([*score.summary.notes, *advice(trust, held_out)])}],
        "regions": [{"region": index, **row} for index, row in enumerate(regions)],
        "findings": findings,
    }


def place_of(finding: Row) -> Place:
    """The place of one row of `findings`."""
    if finding["place"]:
        return Place.from_json(json.loads(finding["place"]))
    sides = [
        [finding[f"{part}_{number}"] for part in ("feature", "low", "high")] for number in "12"
    ]
    kind = PredictionRange if finding["kind"] == PredictionRange.kind else Box
    return kind([Side(*side) for side in sides if side[0]]) if sides[0][0] else Everywhere()


def faulty_places(findings: Iterable[Row]) -> list[FaultyPlace]:
    """Of rows of `findings`. Those within the tolerance deny nothing."""
    return [
        FaultyPlace(place_of(finding), finding["description"])
        for finding in findings
        if finding["within_tolerance"] is not True
    ]


def _finding_columns(finding: Finding, views: list[View]) -> Row:
    """A box is spelled out in columns, and any other place is stored as JSON."""
    found, place = finding.judgement, finding.place
    row: Row = {"n": found.n, "p_value": found.p_value, "within_tolerance": found.is_within}
    sides = place.sides if isinstance(place, Box) else []
    for number, side in enumerate([*sides, *[Side("", -math.inf, math.inf)] * 2][:2], start=1):
        row |= {f"feature_{number}": side.feature, f"low_{number}": side.low}
        row[f"high_{number}"] = side.high
    row |= {name: found.numbers.get(name, math.nan) for name in ("bias", "sd_ratio", "coverage")}
    row["view"] = views.index(found.view) if found.view else 0
    return row | {"kind": place.kind, "place": "" if sides else json.dumps(place.to_json())}
