"""What a rule for buying labels gains over buying them at random."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, stdtrit

from harness.base.arrays import Array
from harness.stats.comparison import Thresholds, Verdict, weigh
from harness.stats.estimates import MIN_REPEATS, Estimate

_RESAMPLES = 1000  # of the repeats, for the range of the labels needed
_ANY_DIFFERENCE_COUNTS = Thresholds(rounding=0, least=0, margin=0)


@dataclass(frozen=True)
class Change:
    """A rule's change in the area under the learning curve.

    share: the change, as a share of random's area. Below 0 is better.
    reach: half the width of its confidence interval. NaN without a test.
    """

    share: float
    reach: float
    verdict: Verdict


@dataclass(frozen=True)
class LabelsNeeded:
    """Where a rule's mean curve passes random's last score for good. Infinite if it never does.

    low, high: the ends of its range over resampled repeats. NaN with too few repeats.
    budget: the labels that random had at its last score.
    """

    count: float
    low: float
    high: float
    budget: int


def change_in_area(
    differences: Array, random_area: float, *, overlap: float, rules: int, error_rate: float
) -> Change:
    """Test whether a rule changes the area under the learning curve.

    `differences` is its area minus random's, in each repeat on different data: (repeats,).

    The test and the interval hold for all of a method's `rules` together, by Bonferroni's
    correction. `overlap` is as in `Estimate.over_repeats`.
    """
    shares = differences / random_area
    if len(shares) < MIN_REPEATS:
        return Change(float(shares.mean()), math.nan, "undecided")

    count = np.array(len(shares))
    excess = Estimate.over_repeats(shares.mean(), shares.std(ddof=1), count, overlap)
    evidence = weigh(excess, _ANY_DIFFERENCE_COUNTS)
    evidence = replace(evidence, p_differs=evidence.p_differs * rules)
    reach = float(excess.reach(error_rate / rules))
    return Change(float(excess.mean), reach, evidence.verdicts(error_rate).item())


def labels_to_match(
    sizes: Array, curves: Array, goals: Array, *, distinct: int, overlap: float, error_rate: float
) -> LabelsNeeded:
    """The labels that a rule needs to do as well as random did in the end.

    sizes: the numbers of labels at which the curves are known: (steps,).
    curves: the rule's scores, (repeats, steps). goals: random's last ones, (repeats,).
    distinct: how many of the repeats have different data.

    Repeats that share rows count as fewer, so a resample holds 1 / (1/distinct + overlap) of them.
    Few repeats make plain percentiles too narrow, so they are widened as a t-interval is. With
    n = distinct and t the quantile of Student's distribution at error_rate/2:

        tail = Φ(t √(n / (n - 1)))
    """

    def needed_in(repeats: Array) -> float:
        return labels_needed(sizes, curves[repeats].mean(axis=0), goals[repeats].mean())

    count = needed_in(np.arange(len(curves)))
    budget = int(sizes[-1])
    if distinct < MIN_REPEATS:
        return LabelsNeeded(count, math.nan, math.nan, budget)

    independent = max(round(1 / (1 / distinct + overlap)), 1)
    resamples = np.random.default_rng(0).integers(len(curves), size=(_RESAMPLES, independent))
    counts = [needed_in(repeats) for repeats in resamples]

    t = stdtrit(distinct - 1, error_rate / 2)
    tail = ndtr(t * math.sqrt(distinct / (distinct - 1)))
    low, high = np.quantile(counts, [tail, 1 - tail], method="nearest")
    return LabelsNeeded(count, low, high, budget)


def labels_needed(sizes: Array, curve: Array, goal: float) -> float:
    """The number of labels at which the curve comes down to `goal` for the last time.

    It is interpolated between the `sizes`, and infinite where the curve ends above the goal.
    """
    above = np.flatnonzero(curve > goal)
    if not len(above):
        return float(sizes[0])
    last = above[-1]
    if last == len(curve) - 1:
        return math.inf
    share = (curve[last] - goal) / (curve[last] - curve[last + 1])
    return float(sizes[last] + share * (sizes[last + 1] - sizes[last]))
