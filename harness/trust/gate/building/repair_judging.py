"""Judge a gate's repaired predictions, on the rows that the gate was made from.

The regions are judged on the rows that taught the local repair nothing. Those rows did set its
overall bounds and shape. That moves the repair and the measured errors alike, so a region's
measurement is still off by its own sampling error alone. But a lone region then always measures
no fault, however few its rows. So trust also takes the rows that a perfect model would need.
`benchmarks/repaired_verdicts.py` measures the error rates.
"""

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from harness.base.arrays import Array
from harness.base.settings import Settings
from harness.stats.row_sets import RowSets
from harness.trust.evidence.all_views import AllViews
from harness.trust.gate.building.builder import BuiltGate
from harness.trust.gate.building.evaluated_rows import EvaluatedRows
from harness.trust.gate.building.overlooked_faults import overlooked_among
from harness.trust.gate.decisions import first_place, nearest_cell
from harness.trust.gate.reasons import TRUSTED, VERDICTS, Reason, verdicts_of
from harness.trust.gate.remaining_faults import compare_repairs
from harness.trust.gate.repair_check import Agreement, RepairCheck
from harness.trust.regions.partition import Partition, kd_partition
from harness.trust.trust_map import Finding, Judgement, judge_each

_MOST_REGIONS = 16  # of repaired rows
_LARGEST_REGION = 4  # times the points that trust takes; a region is cut in two beyond it
_MAJORITY = 0.5  # of a region's rows


@dataclass(frozen=True, kw_only=True)
class JudgedRepair:
    """A `RepairCheck`, and what is known of it.

    rows: with their repaired prediction, and its summary. `members` has those of each region.
    findings: one for each of the check's places.
    applying: the reasons to deny trust, among the rows that judged.
    """

    check: RepairCheck
    rows: EvaluatedRows
    regions: list[Judgement]
    members: list[Array]
    findings: list[Finding]
    points_needed: int
    applying: dict[Reason, Array]


def judge_repair(built: BuiltGate, settings: Settings, seed: int) -> JudgedRepair:
    """Cut the repaired rows into regions, and judge them. Only for a gate that repairs."""
    with threadpool_limits(1):
        return _judge_repair(built, settings, seed)


def _judge_repair(built: BuiltGate, settings: Settings, seed: int) -> JudgedRepair:
    gate = built.gate
    values = gate.values(built.used.x, built.used.predictive)
    repaired_rows = gate.repaired_rows(values, built.used.predictive)
    summary = repaired_rows.repaired.summarise(
        built.used.y, settings.level, seed, names=gate.outputs
    )
    rows = replace(built.used, predictive=repaired_rows.repaired, summary=summary)
    second = built.second_opinion or gate.correction
    compared = compare_repairs(gate.correction, second, repaired_rows)

    # A faulty label pulls the repair its way. Its rows must not make up for the others' errors.
    judging = np.flatnonzero(built.is_judging & ~rows.is_denied)
    if len(judging) < 2:
        judging = np.flatnonzero(built.is_judging)
    evidence = AllViews(summary, rows.dependence, settings)
    partition = _cut_by_moves(compared.moves, judging, evidence, settings)
    region = nearest_cell(partition, compared.moves)
    members = [judging[region[judging] == index] for index in range(partition.n_regions)]
    regions = _judgements(members, evidence, settings)

    # The check grows in steps, since each judges the rows that those before it would trust.
    check = RepairCheck(
        second_opinion=None if gate.second_opinion else built.second_opinion,
        agreement=Agreement.measured(compared) if gate.correction.repairs_locally else None,
        partition=partition,
        verdicts=np.array([VERDICTS.index(judgement.verdict) for judgement in regions]),
        places=[],
    )
    applying = check.decide(gate, repaired_rows).applying | {Reason.FAULTY_LABEL: rows.is_denied}

    is_sure = ~applying[Reason.UNSURE_REPAIR]
    unsure_regions = _unsure_regions(members, is_sure, evidence, settings)
    check = replace(check, unsure_regions=unsure_regions)
    applying[Reason.UNSURE_REPAIR] |= np.isin(region, unsure_regions)

    trusted = np.flatnonzero(verdicts_of(applying) == TRUSTED)
    findings = overlooked_among(gate, rows, repaired_rows.values, trusted, settings)
    check = replace(check, places=[finding.place for finding in findings])
    applying[Reason.FAULTY_PLACE] = first_place(check.places, gate.columns, values) >= 0
    return JudgedRepair(
        check=check,
        rows=rows,
        regions=regions,
        members=members,
        findings=findings,
        points_needed=evidence.points_needed,
        applying={reason: mask[built.is_judging] for reason, mask in applying.items()},
    )


def _cut_by_moves(
    moves: Array, judging: Array, evidence: AllViews, settings: Settings
) -> Partition:
    """Regions of rows that the repair moves alike, large enough for a good repair to be trusted."""
    inflation = evidence.inflation_factor(RowSets([judging]))[0]
    largest = _LARGEST_REGION * evidence.points_needed * inflation
    leaf_size = settings.leaf_size or int(max(largest, 2 * len(judging) / _MOST_REGIONS))
    return kd_partition(moves[judging], leaf_size, sides="raw")


def _unsure_regions(
    members: list[Array], is_sure: Array, evidence: AllViews, settings: Settings
) -> list[int]:
    """The regions whose sure rows are a minority, and are not shown to be right on their own.

    A region's average says little of a minority in it.
    """
    minorities = {}
    for region, rows in enumerate(members):
        if is_sure[rows].mean() < _MAJORITY:
            minorities[region] = rows[is_sure[rows]]
    testable = {
        region: rows for region, rows in minorities.items() if len(rows) >= evidence.points_needed
    }

    unsure = set(minorities)
    if testable:
        judgements = _judgements(list(testable.values()), evidence, settings)
        for region, judgement in zip(testable, judgements, strict=True):
            if judgement.is_within:
                unsure.remove(region)
    return sorted(unsure)


def _judgements(members: list[Array], evidence: AllViews, settings: Settings) -> list[Judgement]:
    """Judge each set. Trust also takes as many independent rows as a perfect model needs."""
    judgements = []
    for judgement in judge_each(members, evidence, settings.error_rate):
        if judgement.verdict == "trusted" and judgement.n_effective < evidence.points_needed:
            judgement = replace(judgement, verdict="inconclusive", is_within=False, faults=[])
        judgements.append(judgement)
    return judgements
