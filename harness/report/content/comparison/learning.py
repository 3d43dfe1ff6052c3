"""Learning curves in numbers: their areas, and what a rule gains over buying labels at random."""

import math
from dataclasses import dataclass, replace

import numpy as np

from harness.base.wording import exact_percent, listing
from harness.report.content.common.blocks import (
    ABSENT,
    METHOD,
    UNDECIDED,
    Cell,
    TableColumn,
    TextTable,
)
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.score_tables import method_cell, metric_cells, metric_column
from harness.results.storage.schema import BASELINE_RULE, MethodRecord
from harness.scoring.comparisons.gains import Change, LabelsNeeded, change_in_area, labels_to_match
from harness.scoring.metrics.curves import AREA
from harness.scoring.metrics.registry import describe_metric

_VERDICT_WORDS = {"better": "wins", "worse": "loses"}


@dataclass(frozen=True)
class Gain:
    """Of a rule over the random one, with the same method, first rows and repeats."""

    change: Change
    labels: LabelsNeeded


def records_of(scores: TaskScores) -> dict[str, MethodRecord]:
    """By label: the rows that ran under a protocol, or were meant to."""
    return {e.label: e for e in scores.manifest.methods if e.protocol and e.label in scores.methods}


def baselines(scores: TaskScores) -> dict[str, str]:
    """For each row with a rule: the row that differs from it only in buying at random."""
    records = [each for each in records_of(scores).values() if each.label in scores.competitors]
    return {
        own.label: other.label
        for own in records
        for other in records
        if own is not other
        and (other.method_label, other.protocol)
        == (own.method_label, own.protocol | {"rule": BASELINE_RULE})
    }


def gains(scores: TaskScores) -> dict[str, Gain]:
    pairs = baselines(scores)
    rivals = list(pairs.values())
    found = {row: _gain(scores, row, other, rivals.count(other)) for row, other in pairs.items()}
    return {row: gain for row, gain in found.items() if gain}


def _gain(scores: TaskScores, row: str, baseline: str, rules: int) -> Gain | None:
    """`rules` is the number of rows that are set against this baseline."""
    own = scores.curve(scores.main_score, row)
    own, random = own.align(scores.curve(scores.main_score, baseline), join="inner")
    if own.empty:
        return None
    areas = scores.by_repeat(scores.headline)
    is_shared = ~np.isnan(areas[row] + areas[baseline])
    differences = scores.sampling.by_data(areas[row] - areas[baseline])
    differences = differences[~np.isnan(differences)]
    overlap = scores.sampling.overlap
    error_rate = scores.manifest.settings.error_rate
    change = change_in_area(
        differences,
        random_area=areas[baseline][is_shared].mean(),
        overlap=overlap,
        rules=rules,
        error_rate=error_rate,
    )
    labels = labels_to_match(
        sizes=own.columns.to_numpy(float),
        curves=own.to_numpy(),
        goals=random.to_numpy()[:, -1],
        distinct=len(differences),
        overlap=overlap,
        error_rate=error_rate,
    )
    return Gain(change, labels)


def learning_tables(scores: TaskScores) -> list[TextTable]:
    methods = [m for m in records_of(scores) if scores.fits[m].done or scores.fits[m].failed]
    if scores.curves.empty:
        return []
    is_online = "update_seconds" in scores.metrics
    headed_as = {scores.headline: scores.main_score, AREA + "nll": "nll"}
    if is_online:
        headed_as |= {AREA + "coverage": "coverage", "update_seconds": "update_seconds"}
    names = [name for name in headed_as if name in scores.metrics]
    columns = []
    for name in names:
        heading = describe_metric(headed_as[name]).heading
        columns.append(replace(metric_column(name, scores.manifest), heading=heading))
    cells = [metric_cells(scores, name, contest=name == scores.headline) for name in names]
    note = "Each batch is scored before it is learned."
    if is_online:
        columns.append(TableColumn("Learns by"))
        cells.append({m: Cell(_way_of_learning(scores, m)) for m in methods})
    else:
        found, heading = gains(scores), describe_metric(scores.main_score).heading
        columns += [TableColumn("Against random"), TableColumn("Labels needed")]
        cells.append({m: Cell(_change(gain.change)) for m, gain in found.items()})
        cells.append({m: Cell(_labels(gain.labels)) for m, gain in found.items()})
        confidence = exact_percent(1 - scores.manifest.settings.error_rate)
        note = (
            f"Against random: the change in {heading}, paired over the repeats, with an interval "
            f"that holds at {confidence} for a method's rules together. Labels needed: for the "
            f"mean curve to reach random's final {heading}, with its range over resampled repeats."
        )
    rows = [
        [method_cell(scores, m), *(each.get(m, Cell(ABSENT)) for each in cells)] for m in methods
    ]
    return [TextTable("Means along the learning curve", [METHOD, *columns], rows, [note])]


def learning_answer(tasks: list[TaskScores]) -> list[str]:
    lines = []
    for scores in tasks:
        better, worse, undecided = [], [], []
        for row, gain in gains(scores).items():
            change = f"{gain.change.share:+z.0%}"
            if gain.change.verdict == "better":
                saved = 1 - gain.labels.count / gain.labels.budget
                if saved > 0:
                    change += f", {saved:.0%} fewer labels"
                better.append(f"{row} ({change})")
            elif gain.change.verdict == "worse":
                worse.append(f"{row} ({change})")
            else:
                undecided.append(f"{row} ({change})")
        groups = {
            "Better than random": better,
            "Worse" if better else "Worse than random": worse,
            "Undecided": undecided,
        }
        parts = [f"{words}: {listing(rows)}." for words, rows in groups.items() if rows]
        if parts:
            lines.append(f"Buying labels on {scores.task.label}. {' '.join(parts)}")
    return lines


def _way_of_learning(scores: TaskScores, method: str) -> str:
    refits = scores.values("refits", method)
    return ABSENT if not len(refits) else "refit" if refits.any() else "update"


def _change(change: Change) -> str:
    share = f"{change.share:+z.1%}"
    if math.isnan(change.reach):
        return share
    return f"{share} ± {change.reach:.1%} {_VERDICT_WORDS.get(change.verdict, UNDECIDED)}"


def _labels(labels: LabelsNeeded) -> str:
    def shown(count: float) -> str:
        return f">{labels.budget:,}" if math.isinf(count) else f"{count:,.0f}"

    if not math.isfinite(labels.low):
        return shown(labels.count)
    return f"{shown(labels.count)} ({shown(labels.low)} to {shown(labels.high)})"
