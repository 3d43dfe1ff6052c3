"""Learning curves in numbers: their areas, and what a rule gains over buying labels at random."""

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from harness.base.wording import exact_percent
from harness.report.content.common.blocks import (
    ABSENT,
    UNDECIDED,
    Cell,
    MethodColumn,
    TableColumn,
    TextTable,
    table_of_methods,
)
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.cells import method_cell, metric_cells, metric_column
from harness.results.storage.schema import BASELINE_RULE, MethodRecord
from harness.scoring.comparisons.gains import Change, LabelsNeeded, change_in_area, labels_to_match
from harness.scoring.metrics.curves import AREA
from harness.scoring.metrics.registry import describe_metric

_VERDICT_WORDS = {"better": "wins", "worse": "loses"}


@dataclass(frozen=True)
class Gain:
    """What a rule gains over buying at random, with the same method, first rows and repeats.

    change: in the area under the learning curve.
    labels: how many it takes to reach the random rule's final score.
    """

    change: Change
    labels: LabelsNeeded


def records_of(scores: TaskScores) -> dict[str, MethodRecord]:
    """By label: the rows that ran under a protocol, or were meant to."""
    return {
        record.label: record
        for record in scores.manifest.methods
        if record.protocol and record.label in scores.methods
    }


def baselines(scores: TaskScores) -> dict[str, str]:
    """For each row with a rule: the row that differs from it only in buying at random."""
    records = [record for row, record in records_of(scores).items() if row in scores.competitors]
    baseline_of = {}
    for record in records:
        at_random = record.protocol | {"rule": BASELINE_RULE}
        for other in records:
            is_same_method = other.method_label == record.method_label
            if other is not record and is_same_method and other.protocol == at_random:
                baseline_of[record.label] = other.label
    return baseline_of


def gains(scores: TaskScores) -> dict[str, Gain]:
    """The gain of each row that has a baseline, and a curve to compare with it."""
    baseline_of = baselines(scores)
    n_rules = Counter(baseline_of.values())
    by_row = {}
    for row, baseline in baseline_of.items():
        if gain := _gain(scores, row, baseline, n_rules[baseline]):
            by_row[row] = gain
    return by_row


def _gain(scores: TaskScores, row: str, baseline: str, n_rules: int) -> Gain | None:
    """One row's gain over its baseline, against which `n_rules` rows are set in all."""
    curves = scores.curve(scores.main_score, row)
    random_curves = scores.curve(scores.main_score, baseline)
    curves, random_curves = curves.align(random_curves, join="inner")
    if curves.empty:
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
        rules=n_rules,
        error_rate=error_rate,
    )
    labels = labels_to_match(
        sizes=curves.columns.to_numpy(float),
        curves=curves.to_numpy(),
        goals=random_curves.to_numpy()[:, -1],
        distinct=len(differences),
        overlap=overlap,
        error_rate=error_rate,
    )
    return Gain(change, labels)


def learning_tables(scores: TaskScores) -> list[TextTable]:
    """The table of a task that ran under a protocol, or none for any other."""
    if scores.curves.empty:
        return []
    methods = [row for row in records_of(scores) if scores.fits[row].were_tried]

    # An area under a curve is headed as the curve's metric is.
    headed_as = {scores.headline: scores.main_score, AREA + "nll": "nll"}
    if "update_seconds" in scores.metrics:  # it learned online
        headed_as[AREA + "coverage"] = "coverage"
        headed_as["update_seconds"] = "update_seconds"
        ways = {method: Cell(_way_of_learning(scores, method)) for method in methods}
        last_columns = [MethodColumn(TableColumn("Learns by"), ways)]
        note = "Each batch is scored before it is learned."
    else:
        last_columns = _gain_columns(scores)
        note = _gain_note(scores)

    columns = []
    for metric, shown_as in headed_as.items():
        if metric in scores.metrics:
            head = metric_column(metric, scores.manifest)
            head = replace(head, heading=describe_metric(shown_as).heading)
            cells = metric_cells(scores, metric, contest=metric == scores.headline)
            columns.append(MethodColumn(head, cells))
    columns += last_columns
    names = [method_cell(scores, method) for method in methods]
    return [table_of_methods("Means along the learning curve", names, columns, [note])]


def _gain_columns(scores: TaskScores) -> list[MethodColumn]:
    by_row = gains(scores)
    changes = {row: Cell(_change_text(gain.change)) for row, gain in by_row.items()}
    labels = {row: Cell(_labels_text(gain.labels)) for row, gain in by_row.items()}
    return [
        MethodColumn(TableColumn("Against random"), changes),
        MethodColumn(TableColumn("Labels needed"), labels),
    ]


def _gain_note(scores: TaskScores) -> str:
    heading = describe_metric(scores.main_score).heading
    confidence = exact_percent(1 - scores.manifest.settings.error_rate)
    return (
        f"Against random: the change in {heading}, paired over the repeats, with an interval "
        f"that holds at {confidence} for a method's rules together. Labels needed: for the "
        f"mean curve to reach random's final {heading}, with its range over resampled repeats."
    )


def _way_of_learning(scores: TaskScores, method: str) -> str:
    """Whether the method updates its fit with each batch, or must fit all rows again."""
    refits = scores.values("refits", method)
    if not len(refits):
        return ABSENT
    return "refit" if refits.any() else "update"


def _change_text(change: Change) -> str:
    """As in "-4.2% ± 1.3% wins". Without an interval there is no verdict either."""
    share = f"{change.share:+z.1%}"
    if math.isnan(change.reach):
        return share
    return f"{share} ± {change.reach:.1%} {_VERDICT_WORDS.get(change.verdict, UNDECIDED)}"


def _labels_text(labels: LabelsNeeded) -> str:
    """As in "120 (90 to >200)", where 200 is the budget."""

    def shown(count: float) -> str:
        return f">{labels.budget:,}" if math.isinf(count) else f"{count:,.0f}"

    if not math.isfinite(labels.low):
        return shown(labels.count)
    return f"{shown(labels.count)} ({shown(labels.low)} to {shown(labels.high)})"
