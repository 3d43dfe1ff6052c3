"""Learning curves in numbers: their areas, and what a rule gains over buying labels at random."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, stdtrit

from harness.base.arrays import Array
from harness.base.wording import exact_percent, listing
from harness.report.content.blocks import ABSENT, Cell, TableColumn, TextTable
from harness.report.content.comparison import MIN_REPEATS
from harness.report.content.score_tables import METHOD, method_cell, metric_cells, metric_column
from harness.report.content.scores import TaskScores
from harness.results.schema import BASELINE_RULE, MethodRecord
from harness.scoring.curves import AREA
from harness.scoring.registry import describe_metric

_RESAMPLES = 1000


@dataclass(frozen=True)
class Gain:
    """Of a rule over the random one, with the same method, first rows and repeats.

    change: in the area under the curve, as a share of random's, with the `margin` of its interval.
    labels: those at which the mean curve passes random's last score for good; infinite if never.
    """

    change: float
    margin: float
    labels: float
    labels_range: tuple[float, float]
    budget: int

    @property
    def verdict(self) -> str:
        if not abs(self.change) > self.margin:
            return "undecided"
        return "wins" if self.change < 0 else "loses"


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


def labels_needed(sizes: Array, curve: Array, goal: float) -> float:
    """Where the curve comes down to `goal` for the last time, between its points."""
    above = np.flatnonzero(curve > goal)
    if not len(above):
        return float(sizes[0])
    if (last := above[-1]) == len(curve) - 1:
        return math.inf
    share = (curve[last] - goal) / (curve[last] - curve[last + 1])
    return float(sizes[last] + share * (sizes[last + 1] - sizes[last]))


def _gain(scores: TaskScores, row: str, baseline: str, rules: int) -> Gain | None:
    curves = (scores.curve(scores.main_score, each) for each in (row, baseline))
    own, random = next(curves).align(next(curves), join="inner")
    if own.empty:
        return None
    areas = scores.by_repeat(scores.headline)
    is_shared = ~np.isnan(areas[row] + areas[baseline])
    differences = scores.sampling.by_data(areas[row] - areas[baseline])
    differences = differences[~np.isnan(differences)]
    count = len(differences)
    typical = areas[baseline][is_shared].mean()
    rate = scores.manifest.settings.error_rate
    sizes, own_curves, ends = own.columns.to_numpy(float), own.to_numpy(), random.to_numpy()[:, -1]
    labels = labels_needed(sizes, own_curves.mean(axis=0), ends.mean())
    margin, reach = math.nan, (math.nan, math.nan)
    if count >= MIN_REPEATS:
        variance_share = 1 / count + scores.sampling.overlap
        error = differences.std(ddof=1) * math.sqrt(variance_share)
        margin = stdtrit(count - 1, 1 - rate / 2 / rules) * error / typical
        # Repeats that share rows count as fewer, so a resample holds only that many.
        independent = max(round(1 / variance_share), 1)
        samples = np.random.default_rng(0).integers(len(own), size=(_RESAMPLES, independent))
        each = [labels_needed(sizes, own_curves[s].mean(axis=0), ends[s].mean()) for s in samples]
        # Few repeats make plain percentiles too narrow, so they are widened as a t-interval is.
        tail = ndtr(stdtrit(count - 1, rate / 2) * math.sqrt(count / (count - 1)))
        reach = tuple(np.quantile(each, [tail, 1 - tail], method="nearest"))
    return Gain(differences.mean() / typical, margin, labels, reach, int(sizes[-1]))


def learning_tables(scores: TaskScores) -> list[TextTable]:
    methods = [m for m in records_of(scores) if scores.fits[m].done or scores.fits[m].failed]
    if scores.curves.empty:
        return []
    is_online = "update_seconds" in scores.metrics
    names = [scores.headline, AREA + "nll", *([AREA + "coverage", "update_seconds"] * is_online)]
    names = [name for name in names if name in scores.metrics]
    headings = (describe_metric(name.removeprefix(AREA)).heading for name in names)
    columns = [
        replace(metric_column(name, scores.manifest), heading=next(headings)) for name in names
    ]
    cells = [metric_cells(scores, name, contest=name == scores.headline) for name in names]
    note = "Each batch is scored before it is learned."
    if is_online:
        columns.append(TableColumn("Learns by"))
        cells.append({m: Cell(_way_of_learning(scores, m)) for m in methods})
    else:
        found, heading = gains(scores), describe_metric(scores.main_score).heading
        columns += [TableColumn("Against random"), TableColumn("Labels needed")]
        cells += [{m: Cell(text(gain)) for m, gain in found.items()} for text in (_change, _labels)]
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
        by_verdict: dict[str, list[str]] = {"wins": [], "loses": [], "undecided": []}
        for row, gain in gains(scores).items():
            saved = 1 - gain.labels / gain.budget
            fewer = f", {saved:.0%} fewer labels" * (gain.verdict == "wins" and saved > 0)
            by_verdict[gain.verdict].append(f"{row} ({gain.change:+z.0%}{fewer})")
        words = {"wins": "Better than random", "loses": "Worse", "undecided": "Undecided"}
        words["loses"] += " than random" * (not by_verdict["wins"])
        parts = [
            f"{words[verdict]}: {listing(rows)}." for verdict, rows in by_verdict.items() if rows
        ]
        lines += [f"Buying labels on {scores.task.label}. {' '.join(parts)}"] * bool(parts)
    return lines


def _way_of_learning(scores: TaskScores, method: str) -> str:
    refits = scores.values("refits", method)
    return ABSENT if not len(refits) else "refit" if refits.any() else "update"


def _change(gain: Gain) -> str:
    if math.isnan(gain.margin):
        return f"{gain.change:+z.1%}"
    return f"{gain.change:+z.1%} ± {gain.margin:.1%} {gain.verdict.replace('undecided', '?')}"


def _labels(gain: Gain) -> str:
    def count(labels: float) -> str:
        return f">{gain.budget:,}" if math.isinf(labels) else f"{labels:,.0f}"

    low, high = gain.labels_range
    has_range = math.isfinite(low)
    return count(gain.labels) + (f" ({count(low)} to {count(high)})" if has_range else "")
