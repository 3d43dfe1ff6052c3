"""The last checks of the rows that a gate would trust, for what its learner cannot see.

The scan sees the smallest boxes better. The learner knows no fault of shape or of correlation. And
a region that is right on average may hide faults that cancel.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from harness.base.arrays import Array
from harness.base.settings import Settings
from harness.base.wording import roundest
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import LevelView, ScoreView, View
from harness.stats.row_sets import RowSets
from harness.trust.evidence.all_views import AllViews
from harness.trust.gate.building.evaluated_rows import EvaluatedRows
from harness.trust.gate.learned_gate import LearnedGate
from harness.trust.gate.reasons import TRUSTED
from harness.trust.held_out import HeldOut
from harness.trust.places import Box, Everywhere, Side, Trend
from harness.trust.regions.partition import Partition, kd_partition
from harness.trust.scan.search import scan
from harness.trust.trust_map import Finding, Judgement, judge_each, judge_sets

_MOST_CELLS = 32  # of the k-d tree on the gate's columns
_MOST_SHAPES = 3  # outputs whose shape is scanned


def overlooked(gate: LearnedGate, rows: EvaluatedRows, settings: Settings) -> list[Finding]:
    """The findings among the rows that the `gate` trusts, as the model predicted them."""
    values = gate.values(rows.x, rows.predictive)
    trusted = np.flatnonzero(gate.decide(values, rows.predictive).verdict == TRUSTED)
    return overlooked_among(gate, rows, values, trusted, settings)


def overlooked_among(
    gate: LearnedGate, rows: EvaluatedRows, values: Array, trusted: Array, settings: Settings
) -> list[Finding]:
    """The findings among the `trusted` rows, in order. Their prediction may be repaired.

    Each check sees the rows that those before it left. `values` are the gate's columns.
    """
    checks = _Checks(gate, rows, gate.columns.filled(values), trusted, settings)
    checks.deny_scanned(rows.summary)
    shapes = _shape_events(rows.summary, settings.level)
    if shapes.views:
        checks.deny_scanned(shapes)
    checks.deny_cells()
    checks.deny_rest()
    return checks.findings


class _Checks:
    """The last checks. Each adds to the `findings`, and takes their rows from those `left`."""

    def __init__(
        self, gate: LearnedGate, rows: EvaluatedRows, values: Array, left: Array, settings: Settings
    ) -> None:
        self._features = gate.columns.features
        self._settings = settings
        self._values = values * gate.columns.is_informative  # the other columns become constant
        self._left = left
        self._dependence = rows.dependence
        # Of all rows, since an event's tolerance depends on its overall rate.
        self._evidence = AllViews(rows.summary, rows.dependence, settings)
        self.findings: list[Finding] = []

    def deny_scanned(self, summary: Summary) -> None:
        """Deny the boxes and trends that the scan finds, if they seem beyond the tolerance."""
        scanned = self._left
        if len(scanned) < 2:
            return
        held_out = self._left_in_cells(len(scanned))
        summary = replace(summary.take(scanned), axes={})
        evidence = AllViews(summary, held_out.dependence, self._settings)
        rate = self._settings.error_rate
        for found in scan(summary, held_out, evidence, rate):
            if not isinstance(found.place, Box | Trend):
                continue
            sets = RowSets([scanned[found.rows]])
            (judgement,) = judge_sets(self._evidence.weigh(sets), sets.sizes, rate, [0], found)
            if judgement.size > 1:
                self._deny(Finding(found.place, _as_rejected(judgement)), sets.rows)

    def deny_cells(self) -> None:
        """Deny the cells of a k-d tree that seem beyond the tolerance, once any is shown to be."""
        if len(self._left) < 2:
            return
        leaf_size = max(2 * self._evidence.points_needed, 2 * len(self._left) // _MOST_CELLS)
        held_out = self._left_in_cells(leaf_size)
        members = [self._left[positions] for positions in held_out.members[:-1]]
        judgements = self._judged(members)
        if not any(judgement.is_beyond for judgement in judgements):
            return
        for cell, (rows, judgement) in enumerate(zip(members, judgements, strict=True)):
            sides = self._sides_of(held_out.partition, cell)
            if sides and judgement.verdict == "rejected" and judgement.size > 1:
                self._deny(Finding(Box(sides), judgement), rows)

    def deny_rest(self) -> None:
        """Deny all rows that are left, if they are off together.

        They may have been right on average only together with those that were taken out.
        """
        if not self.findings or not len(self._left):
            return
        (judgement,) = self._judged([self._left])
        if judgement.verdict == "rejected" or (judgement.faults and judgement.size > 1):
            self._deny(Finding(Everywhere(is_rest=True), _as_rejected(judgement)), self._left)

    def _judged(self, members: list[Array]) -> list[Judgement]:
        return judge_each(members, self._evidence, self._settings.error_rate)

    def _sides_of(self, tree: Partition, cell: int) -> list[Side]:
        """The sides of a cell's box. A cell at the edge of the rows is open on that side."""
        lows = np.where(tree.low[cell] > tree.data_low, tree.low[cell], -math.inf)
        highs = np.where(tree.high[cell] < tree.data_high, tree.high[cell], math.inf)
        sides = []
        for feature, low, high in zip(self._features, lows.tolist(), highs.tolist(), strict=True):
            if math.isfinite(low) or math.isfinite(high):
                spoken_ends = [_in_few_digits(low), _in_few_digits(high)]
                sides.append(Side(feature.name, low, high, spoken_ends))
        return sides

    def _left_in_cells(self, leaf_size: int) -> HeldOut:
        """The rows that are left, cut into k-d cells of at most `leaf_size`."""
        values = self._values[self._left]
        partition = kd_partition(values, leaf_size)
        return HeldOut(values, self._features, partition, self._dependence.take(self._left))

    def _deny(self, finding: Finding, rows: Array) -> None:
        self.findings.append(finding)
        self._left = np.setdiff1d(self._left, rows)


def _as_rejected(judgement: Judgement) -> Judgement:
    """The judgement with that verdict, whatever its tests say.

    A shape may seem beyond the tolerance, while the mean and the spread are shown within it.
    """
    return replace(judgement, verdict="rejected", is_within=False)


def _in_few_digits(end: float) -> float:
    """A side's end, rounded up by under a thousandth of itself."""
    if end == 0 or math.isinf(end):
        return end
    return roundest(end, end + 1e-3 * abs(end))


def _shape_events(summary: Summary, level: float) -> Summary:
    """The events that a wrong shape moves: lying below the median, and within two intervals."""
    points = {"y": summary.points["y"]}
    views: list[View] = []
    scores = [view for view in summary.views if isinstance(view, ScoreView) and not view.is_aside]
    for index, view in enumerate(scores[:_MOST_SHAPES]):
        rank = ndtr(summary.points[view.z])
        interval_needed = np.abs(2 * rank - 1)  # the level of the central one that just holds y
        events = [
            (f"low:{index}", 0.5, rank),
            (f"core:{index}", 0.5, interval_needed),
            (f"in:{index}", level, interval_needed),
        ]
        for name, claimed, uniform in events:
            points[name] = uniform < claimed
            views.append(LevelView(level=claimed, happened=name))
    return Summary(points, views)
