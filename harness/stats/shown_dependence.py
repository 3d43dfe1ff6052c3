"""Find out from residuals whether rows depend on each other by an id, or by a date."""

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
_STEPS_IN_BLOCK = (1, 2, 8, 32, 128, 512, 2048)
_FEWEST_BLOCKS = 8
_NEAR_LAG, _FAR_LAG, _ROWS_IN_WINDOW = 1, 8, 32
# At the far lag, squared differences are up to 8 times larger in a series, and 64 times on a curve.
_CURVE_RATIO = 16
_NEIGHBOURS_RATE = 0.001


@dataclass(frozen=True)
class Ties:
    """How the rows depend on each other, and the markers that were `found` to show it."""

    dependence: Dependence
    found: tuple[Marker, ...] = ()


def shown_ties(
    given: Dependence,
    markers: Sequence[Marker],
    residuals: Sequence[Array],
    error_rate: float,
    ordinary_rows: Callable[[Marker], Array] | None = None,
) -> Ties:
    """The `given` dependence, with the groups and the time that it lacks and the markers show.

    Args:
        residuals: each with one value a row, whose mean is the same in all independent rows.
        error_rate: how often a marker that means nothing may be taken up.
        ordinary_rows: takes a marker, and masks the rows to go by; all by default. One broken
            label or period is a fault, and no sign that the others depend on each other.
    """
    candidates = [marker for marker in markers if marker.may_tie]
    ties = Ties(given)

    def rows_of(marker: Marker) -> Array:
        return ordinary_rows(marker) if ordinary_rows else np.ones(len(marker.values), dtype=bool)

    def of_ordinary_rows(marker: Marker, codes: Array) -> tuple[list[Array], Array]:
        rows = rows_of(marker)
        return [values[rows] for values in residuals], codes[rows]

    strengths: dict[Marker, float] = {}
    for marker in candidates:
        if isinstance(marker, Labelling) and given.groups is None:
            strengths[marker] = _group_effect(*of_ordinary_rows(marker, marker.values), error_rate)
    if any(strengths.values()):
        best = max(strengths, key=strengths.__getitem__)
        ties = Ties(replace(given, groups=best.values), (best,))

    if ties.dependence.groups is not None:
        # Groups that come one after the other would otherwise pass for a series too.
        residuals = [_within_groups(values, ties.dependence.groups) for values in residuals]
    for marker in candidates:
        if not isinstance(marker, Timeline) or ties.dependence.time is not None:
            continue
        values, steps = of_ordinary_rows(marker, marker.steps)
        if marker.names and not marker.is_input:
            is_series = _stretches_differ(values, steps, error_rate)
        else:  # a fault along an input makes stretches differ too
            is_series = (bool(marker.names) or not ties.dependence) and _neighbours_agree(
                values, steps
            )
        if is_series:
            ties = Ties(replace(ties.dependence, time=marker.steps), (*ties.found, marker))
    return ties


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
    """Kish's."""
    usual_size = groups.sizes @ groups.sizes / groups.sizes.sum()
    return float(1 + (usual_size - 1) * groups.correlation)


def _within_groups(values: Array, groups: Array) -> Array:
    codes = np.unique(groups, return_inverse=True)[1]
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
    for values in residuals:
        near = _mean_squared_differences(values[order], _NEAR_LAG)
        far = _mean_squared_differences(values[order], _FAR_LAG)
        if np.count_nonzero(far > _CURVE_RATIO * near) > len(near) / 2:
            return False  # there is no noise: the rows are sorted along a curve
        agreeing = np.array(np.count_nonzero(far > near))
        log_p = binomial_tails(agreeing, np.array(np.count_nonzero(far != near)), 0.5)[1]
        if log_p <= math.log(_NEIGHBOURS_RATE / len(residuals)):
            return True
    return False


def _mean_squared_differences(values: Array, lag: int) -> Array:
    """Of rows `lag` apart, in each of the windows that the values are cut into."""
    whole_windows = len(values) // _ROWS_IN_WINDOW
    windows = values[: whole_windows * _ROWS_IN_WINDOW].reshape(-1, _ROWS_IN_WINDOW)
    first = windows[:, : _ROWS_IN_WINDOW - _FAR_LAG]
    second = windows[:, lag : lag + _ROWS_IN_WINDOW - _FAR_LAG]
    return np.mean((second - first) ** 2, axis=1)
