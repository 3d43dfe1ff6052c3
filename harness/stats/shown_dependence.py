"""Find out from residuals whether rows depend on each other by an id, or by a date.

Users often have such a column and do not name it as the groups or the time. Taken as independent,
their rows would make every test too sure.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.base.arrays import Array
from harness.stats.dependence import Dependence
from harness.stats.markers import Labelling, Marker, Timeline
from harness.stats.one_way import OneWay
from harness.stats.tails import binomial_tails

# A few large groups can decide a sum, yet drown in a test of all, so they are tested alone too.
_LARGEST_GROUPS = (10, 100)
_STEPS_IN_BLOCK = (1, 2, 8, 32, 128, 512, 2048)  # the lengths at which stretches are compared
_FEWEST_BLOCKS = 8

# In each window of rows, neighbours are set against rows that lie further apart.
# A window of 32 rows is laid out as (4, 2, 4). Its last axis then runs along neighbours, and its
# first along rows that are 8 apart. Swapping the two turns one set of pairs into the other, so for
# independent rows either is as likely to differ more, whatever their distribution.
_WINDOW = (4, 2, 4)
_NEAR_AXIS = -1
_FAR_AXIS = -3
# At the far lag, squared differences are up to 8 times larger in a series, and 64 times on a curve.
_CURVE_RATIO = 16
_NEIGHBOURS_RATE = 0.001  # how often independent rows may pass for a series by that test


@dataclass(frozen=True)
class ShownDependence:
    """How the rows depend on each other, and the markers that were `found` to show it."""

    dependence: Dependence
    found: tuple[Marker, ...] = ()


def find_dependence(
    given: Dependence,
    markers: Sequence[Marker],
    residuals: Sequence[Array],
    error_rate: float,
    ordinary_rows: Callable[[Marker], Array] | None = None,
) -> ShownDependence:
    """The `given` dependence, with the groups and the time that it lacks and the markers show.

    Args:
        residuals: each with one value a row, whose mean is the same in all independent rows.
        error_rate: how often a marker that means nothing may be taken up.
        ordinary_rows: takes a marker, and masks the rows to go by; all by default. One broken
            label or period is a fault, and no sign that the others depend on each other.
    """
    candidates = [marker for marker in markers if marker.may_tie]
    rows_of = ordinary_rows or _all_rows
    ties = ShownDependence(given)

    if given.groups is None:
        labellings = [marker for marker in candidates if isinstance(marker, Labelling)]
        strongest = _strongest_labelling(labellings, residuals, rows_of, error_rate)
        if strongest is not None:
            ties = ShownDependence(replace(given, groups=strongest.values), found=(strongest,))

    if given.time is None:
        timelines = [marker for marker in candidates if isinstance(marker, Timeline)]
        groups = ties.dependence.groups
        if groups is not None:
            # Groups that come one after the other would otherwise pass for a series too.
            residuals = [_within_groups(values, groups) for values in residuals]
        for timeline in timelines:
            rows = rows_of(timeline)
            if _is_series(timeline, residuals, rows, error_rate, has_groups=groups is not None):
                dependence = replace(ties.dependence, time=timeline.steps)
                return ShownDependence(dependence, found=(*ties.found, timeline))
    return ties


def _all_rows(marker: Marker) -> Array:
    return np.ones(len(marker.values), dtype=bool)


def _strongest_labelling(
    labellings: Sequence[Labelling],
    residuals: Sequence[Array],
    rows_of: Callable[[Marker], Array],
    error_rate: float,
) -> Labelling | None:
    """The one whose groups make the most rows count as one. None if no groups differ."""
    effects = []
    for labelling in labellings:
        rows = rows_of(labelling)
        ordinary = [values[rows] for values in residuals]
        effects.append(_group_effect(ordinary, labelling.values[rows], error_rate))
    if not any(effects):
        return None
    return labellings[effects.index(max(effects))]


def _is_series(
    timeline: Timeline,
    residuals: Sequence[Array],
    rows: Array,
    error_rate: float,
    *,
    has_groups: bool,
) -> bool:
    """Whether the residuals in this mask of `rows` are correlated along the timeline."""
    if has_groups and not timeline.names:
        return False
    ordinary = [values[rows] for values in residuals]
    steps = timeline.steps[rows]
    if timeline.names and not timeline.is_input:
        return _stretches_differ(ordinary, steps, error_rate)
    # A fault along an input makes stretches differ too, and the rows may be sorted by one.
    return _neighbours_agree(ordinary, steps)


def _group_effect(residuals: Sequence[Array], codes: Array, error_rate: float) -> float:
    """About how many rows count as one, where the groups are shown to differ; otherwise 0."""
    tests = []
    for values in residuals:
        all_groups = OneWay.of(values, codes)
        by_size = np.argsort(-all_groups.sizes, kind="stable")
        repeated = by_size[: np.count_nonzero(all_groups.sizes > 1)]
        counts = {min(count, len(repeated)) for count in (*_LARGEST_GROUPS, len(repeated))}
        tests += [all_groups.among(repeated[:count]) for count in counts]

    shown = [test for test in tests if test.log_p <= math.log(error_rate / len(tests))]
    return max((_design_effect(test) for test in shown), default=0.0)


def _design_effect(groups: OneWay) -> float:
    """Kish's design effect: 1 + (the size of a row's group − 1) × the correlation within it."""
    usual_size = groups.sizes @ groups.sizes / groups.sizes.sum()
    return float(1 + (usual_size - 1) * groups.correlation)


def _within_groups(values: Array, groups: Array) -> Array:
    """Each value less the mean of its group."""
    _, codes = np.unique(groups, return_inverse=True)
    return values - OneWay.of(values, codes).means[codes]


def _stretches_differ(residuals: Sequence[Array], steps: Array, error_rate: float) -> bool:
    """Whether blocks of time differ more than by chance, at any of several lengths."""
    last = int(steps.max(initial=0))
    longest = max(last // _FEWEST_BLOCKS, 1)
    lengths = [length for length in _STEPS_IN_BLOCK if length <= longest]
    tests = [OneWay.of(values, steps // length) for values in residuals for length in lengths]
    return any(test.log_p <= math.log(error_rate / len(tests)) for test in tests)


def _neighbours_agree(residuals: Sequence[Array], steps: Array) -> bool:
    """Whether, all along the order, next rows are more alike than rows a few further apart.

    That holds in a series. It does not for independent noise around a bias that changes slowly,
    or at a few points only.
    """
    order = np.argsort(steps, kind="stable")
    in_windows = order[: len(order) - len(order) % math.prod(_WINDOW)]
    for values in residuals:
        windows = values[in_windows].reshape(-1, *_WINDOW)
        near = _squared_differences(windows, _NEAR_AXIS)
        far = _squared_differences(windows, _FAR_AXIS)
        if np.count_nonzero(far > _CURVE_RATIO * near) > len(near) / 2:
            return False  # there is no noise: the rows are sorted along a curve

        # A sign test over the windows.
        agreeing = np.array(np.count_nonzero(far > near))
        untied = np.array(np.count_nonzero(far != near))
        _, log_p = binomial_tails(agreeing, untied, rate=0.5)
        if log_p <= math.log(_NEIGHBOURS_RATE / len(residuals)):
            return True
    return False


def _squared_differences(windows: Array, axis: int) -> Array:
    """For each window, the sum of the squared differences along one of its axes."""
    differences = np.diff(windows, axis=axis)
    return np.einsum("wijk,wijk->w", differences, differences)
