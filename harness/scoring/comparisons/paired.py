"""Test two models' scores on the same rows against each other, paired by row or by group.

The rule is that of `stats/comparison.py`. Here a difference counts as soon as it is more than
rounding, since whoever replaces a model wants to know of any real change.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from harness.base.arrays import Array
from harness.scoring.metrics.registry import Metric
from harness.stats.comparison import Evidence, Thresholds, Verdict, weigh
from harness.stats.dependence import Dependence
from harness.stats.estimates import Estimate

_ROUNDING = 0.01  # of the margin: so small a difference comes from writing numbers to a file
_LEAST_CHORD = 1e-9  # of the old value: a shorter chord's slope would be made of rounding errors


@dataclass(frozen=True, kw_only=True)
class Paired:
    """One metric of an old and a new model on `n` rows. `difference` is new minus old."""

    metric: Metric
    n: int
    old: float
    new: float
    difference: Estimate
    evidence: Evidence

    @property
    def p_value(self) -> float:
        """The two-sided p-value of the claim that the two are not equally good."""
        return float(self.evidence.p_differs)

    def corrected(self, p_value: float) -> "Paired":
        """A copy with this p-value, which allows for other tests."""
        return replace(self, evidence=replace(self.evidence, p_differs=np.array(p_value)))

    def verdict(self, error_rate: float) -> Verdict | Literal[""]:
        """The verdict on the new model. Empty where the metric has no best value."""
        if self.metric.goal == "none":
            return ""
        return self.evidence.verdicts(error_rate).item()


def paired(metric: Metric, old: Array, new: Array, dependence: Dependence, level: float) -> Paired:
    """Test a new model against an old one, from each row's finite term of the metric: (rows,)."""
    all_rows = np.arange(len(old))
    (test,) = paired_in_sets(metric, old, new, dependence, level, [all_rows])
    return test


def paired_in_sets(
    metric: Metric,
    old: Array,
    new: Array,
    dependence: Dependence,
    level: float,
    members: Sequence[Array],
) -> list[Paired]:
    """The test of `paired`, in each set of rows that `members` lists."""
    gaps = Estimate.over_rows(new - old, dependence, members)
    ideal = {"level": level, "one": 1.0}.get(metric.goal)
    sides = None
    if ideal is not None:
        sides = Estimate.over_rows(new + old - 2 * ideal, dependence, members)

    tests = []
    for index, rows in enumerate(members):
        before = float(metric.finish(old[rows].mean()))
        after = float(metric.finish(new[rows].mean()))
        difference = _in_metric_units(gaps[index], before, after)
        side = None if sides is None else sides[index]
        evidence = _weigh_change(metric, difference, before, side)
        test = Paired(
            metric=metric,
            n=len(rows),
            old=before,
            new=after,
            difference=difference,
            evidence=evidence,
        )
        tests.append(test)
    return tests


def _in_metric_units(gap: Estimate, before: float, after: float) -> Estimate:
    """The change in a metric that is a function of a mean, such as RMSE, from the means' `gap`.

    The error is scaled by the slope of the chord, (after - before) / gap.
    """
    change = after - before
    slope = 1.0
    if abs(change) > _LEAST_CHORD * abs(before):
        slope = change / float(gap.mean)
    return Estimate(np.array(change), gap.error * abs(slope), gap.degrees)


def _weigh_change(
    metric: Metric, difference: Estimate, before: float, side: Estimate | None
) -> Evidence:
    """The evidence that the new model is better, worse or tied, whatever the metric's goal.

    `side` is new + old - 2 ideal, for a metric that is best at some ideal value. There

        (new - ideal)² - (old - ideal)² = (new - old) (new + old - 2 ideal)

    So one of the two is shown to be nearer only if the signs of both factors are shown.
    """
    margin = metric.margin(abs(before))
    rounding = _ROUNDING * margin
    thresholds = Thresholds(rounding=rounding, least=rounding, margin=margin)
    if side is None:
        excess = -difference if metric.goal == "higher" else difference
        return weigh(excess, thresholds)

    excess = -difference if side.mean < 0 else difference
    evidence = weigh(excess, thresholds)
    return replace(evidence, p_differs=np.maximum(evidence.p_differs, side.p_not_zero()))
