"""Test two models' scores on the same rows against each other, paired by row or by group."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from harness.base.arrays import Array
from harness.scoring.registry import Metric
from harness.stats.dependence import Dependence, errors_of_means
from harness.stats.row_sets import RowSets

_ROUNDING = (
    0.01  # of the margin for a tie: so small a difference comes from writing numbers to a file
)


@dataclass(frozen=True)
class Estimate:
    """A mean, its standard error, and the degrees of freedom of that."""

    mean: float
    error: float
    degrees: float

    @classmethod
    def of(
        cls, values: Array, dependence: Dependence, members: Sequence[Array]
    ) -> list["Estimate"]:
        """In each of some sets of rows."""
        sets = RowSets(members)
        errors, degrees = errors_of_means(values, dependence, sets)
        numbers = np.column_stack([sets.mean(values[sets.rows]), errors, degrees])
        return [cls(*each) for each in numbers.tolist()]

    def p_above(self, value: float) -> float:
        """The p-value of showing that the mean lies above `value`."""
        if self.degrees < 1:
            return 1.0
        if not self.error:
            return float(self.mean <= value)
        return float(stdtr(self.degrees, (value - self.mean) / self.error))

    def p_below(self, value: float) -> float:
        return Estimate(-self.mean, self.error, self.degrees).p_above(-value)

    def reach(self, error_rate: float) -> float:
        """Half the width of its confidence interval."""
        if self.degrees < 1:
            return math.inf
        return float(stdtrit(self.degrees, 1 - error_rate / 2)) * self.error


@dataclass(frozen=True, kw_only=True)
class Paired:
    """One metric of an old and a new model on `n` rows. `difference` is new minus old.

    p_value: two-sided, of their being equally good. `p_tied`: of differing by more than the margin.
    lead: `better` or `worse`, as the new one looks. Empty where the metric has no best value.
    """

    n: int
    old: float
    new: float
    difference: Estimate
    p_value: float
    p_tied: float
    lead: str

    def verdict(self, error_rate: float, p_value: float | None = None) -> str:
        """`p_value` replaces its own, once that is corrected for other tests."""
        if not self.lead:
            return ""
        if (self.p_value if p_value is None else p_value) <= error_rate:
            return self.lead
        return "tied" if self.p_tied <= error_rate else "undecided"


def paired(
    metric: Metric,
    old: Array,
    new: Array,
    dependence: Dependence,
    level: float,
    members: Sequence[Array] | None = None,
) -> list[Paired]:
    """From each row's finite term of the metric: in each set of `members`, or else in all rows."""
    members = [np.arange(len(old))] if members is None else members
    ideal = {"level": level, "one": 1.0}.get(metric.goal)
    differences = Estimate.of(new - old, dependence, members)
    sums = differences if ideal is None else Estimate.of(new + old - 2 * ideal, dependence, members)
    results = []
    for rows, gap, total in zip(members, differences, sums, strict=True):
        before, after = (float(metric.finish(values[rows].mean())) for values in (old, new))
        # By the chord, for a metric such as RMSE that is a function of a mean.
        slope = (after - before) / gap.mean if abs(after - before) > 1e-9 * abs(before) else 1.0
        gap = Estimate(after - before, gap.error * abs(slope), gap.degrees)
        margin = metric.margin(abs(before))
        # Of two values on either side of the ideal, one is nearer only if their sum shows it.
        tests = [gap] if ideal is None else [gap, total]
        p_value = max(2 * min(each.p_above(0), each.p_below(0)) for each in tests)
        loss = gap.mean * (-1 if metric.goal == "higher" else 1 if ideal is None else total.mean)
        is_rounding = abs(gap.mean) <= _ROUNDING * margin
        result = Paired(
            n=len(rows),
            old=before,
            new=after,
            difference=gap,
            p_value=1.0 if is_rounding else min(p_value, 1.0),
            p_tied=max(gap.p_above(-margin), gap.p_below(margin)) if gap.error or gap.mean else 0.0,
            lead="" if metric.goal == "none" else "better" if loss < 0 else "worse",
        )
        results.append(result)
    return results
