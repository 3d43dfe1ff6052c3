"""What the verdicts and the scan need to know of a kind of view.

Three claims can be made about a set of rows, each by rejecting a null hypothesis:

    claim    null hypothesis
    off      the predictions are calibrated
    within   some fault is at the tolerance or larger
    beyond   every fault is at the tolerance or smaller

The tests here take the rows as independent, and give one-sided log p-values. `AllViews` corrects
them for dependent rows and for their number.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from scipy.special import ndtri

from harness.base.arrays import Array
from harness.predictives.parts.views import Points
from harness.stats.row_sets import RowSets
from harness.trust.faults import Fault

# "It takes n points" means that a perfect model then misses `trusted` about this often.
_MISS_RATE = 0.16
_LEAST_MARGIN = 1e-6  # keeps the points needed finite
# Of the scan's error rate: for single rows that are too far off to be chance.
FAR_ROWS_SHARE = 0.05


@dataclass(frozen=True)
class Tails:
    """Several tests of one null hypothesis, for a weighted Bonferroni correction.

    log_p: (tests, sets), each one-sided.
    shares: each test's share of the error rate. A test that gives the smaller of its two tails
        spends its share twice.
    """

    log_p: Array
    shares: Sequence[float]


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """The tests of one view in some sets of points. The last axis runs over the sets.

    off: any small p-value shows that the predictions are not calibrated.
    within: log p-values, (tests, sets). If all are small, they are within the tolerance.
    beyond: likewise. Any small one shows them to be beyond it.
    size: the estimated size of the fault, where the tolerance is 1.
    numbers: other estimates of how far off they are, such as `bias`.
    faults: takes a set's index, and says what is most likely wrong there.
    """

    off: Tails
    within: Array
    beyond: Array
    size: Array
    numbers: dict[str, Array]
    faults: Callable[[int], list[Fault]]


@dataclass(frozen=True)
class Residual:
    """One number a row with mean 0 under calibration, with its variance and fourth cumulant."""

    values: Array
    variance: Array
    cumulant: Array


class Evidence(Protocol):
    """A view of predictions, ready to be tested in any set of points.

    It is made from the view, the summary's points, the settings and `far`: the probability below
    which a single row is too far off to be chance.

    counted: a mask of the rows that the view says something about.
    points_needed: by a perfect model to be trusted, if the rows are independent.
    """

    counted: Array
    points_needed: int

    @property
    def surprise(self) -> Array:
        """For each row, the log probability of one as far off.

        The tests of being off cap that probability at `far`, so that one wild row rejects no region
        or box.
        """

    def assess(self, sets: RowSets) -> Assessment:
        """All tests and estimates, for a verdict on each set."""

    def off(self, sets: RowSets) -> Tails:
        """The main tests of being off alone, for the scan's many boxes."""

    def terms(self) -> list[Array]:
        """Arrays of one number a point, whose sums over a box suffice for `screen`."""

    def screen(self, n: Array, sums: list[Array]) -> Array:
        """A quick, rough -log p of each box, from its `n` points and its `sums` of the `terms`."""

    def least_screened(self, needed: float) -> float:
        """The rough -log p below which the exact one cannot reach `needed`."""

    def residuals(self) -> list[Residual]:
        """The errors that are searched for trends, and measured for dependence."""

    def recalibrated(self, rows: Array) -> Points:
        """The view's arrays with the overall fault of these rows taken out."""


def yes_no_residual(values: Array, variance: Array) -> Residual:
    """The residual of a 0/1 outcome, whose variance v gives the fourth cumulant v (1 − 6v)."""
    return Residual(values, variance, cumulant=variance * (1 - 6 * variance))


def span_of(sets: RowSets, index: int) -> slice:
    """Where the set with this index lies in `sets.rows`."""
    start = sets.starts[index]
    return slice(start, start + sets.sizes[index])


def points_to_show(margin: float, sides: int, error_rate: float) -> int:
    """The points that a perfect model needs to pass `sides` one-sided tests.

    Each test's limit lies `margin` sds of one point away. With α the error rate, and β the chance
    to fail any of the tests, the usual formula for a sample size gives

        n = ((Φ⁻¹(α) + Φ⁻¹(β / sides)) / margin)²
    """
    standard_errors = ndtri(error_rate) + ndtri(_MISS_RATE / sides)
    return rounded_up((standard_errors / max(margin, _LEAST_MARGIN)) ** 2)


def rounded_up(points: float) -> int:
    """A count of points, rounded up to two significant digits."""
    digits = math.floor(math.log10(max(points, 1))) + 1
    step = 10 ** max(0, digits - 2)
    return math.ceil(points / step) * step
