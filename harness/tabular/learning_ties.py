"""Find out whether a table's ids or dates tie its rows together, before any model is fitted."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from harness.base.arrays import Array
from harness.stats.dependence import Dependence
from harness.stats.markers import Labelling, Marker
from harness.stats.shown_dependence import ShownDependence, find_dependence
from harness.stats.splits import at_most

# Only strong dependence can leak, so little is lost by asking for much.
_ERROR_RATE = 0.002
_MOST_TARGETS = 10  # or classes, that are looked at
_MOST_FITTED_ROWS = 20_000
_ROWS_AN_INPUT = 5  # with fewer, a line would fit the noise too
_SMALLEST_SD = 1e-300  # spares a constant input a division by 0


def ties_for_folds(
    x: Array, y: Array, given: Dependence, markers: Sequence[Marker], *, are_classes: bool
) -> ShownDependence:
    """The groups and the time that folds must follow, so that no method can look a test row up.

    An input is never one of them: the model is meant to know it.
    """
    candidates = [marker for marker in markers if marker.may_tie and not marker.is_input]
    if not candidates:
        return ShownDependence(given)
    targets = _as_columns(y, are_classes)
    residuals = _linear_residuals(x, targets)

    # A line can learn the groups from inputs that are constant in each, so the targets count too.
    labellings = [marker for marker in candidates if isinstance(marker, Labelling)]
    grouped = find_dependence(given, labellings, [*residuals.T, *targets.T], _ERROR_RATE)

    timelines = [marker for marker in candidates if marker not in labellings]
    ordered = find_dependence(grouped.dependence, timelines, list(residuals.T), _ERROR_RATE)
    return ShownDependence(ordered.dependence, (*grouped.found, *ordered.found))


def _as_columns(y: Array, are_classes: bool) -> Array:
    """Normal scores of each target's ranks, or a 0/1 column for each of the commonest classes."""
    if are_classes:
        commonest = np.argsort(-np.bincount(y.astype(int)))[:_MOST_TARGETS]
        return (y[:, None] == commonest).astype(float)
    columns = y.reshape(len(y), -1)[:, :_MOST_TARGETS]
    ranks = rankdata(columns, axis=0)
    return ndtri(ranks / (len(y) + 1))


def _linear_residuals(x: Array, targets: Array) -> Array:
    """The residuals of the targets' least squares on x, of shape (rows, targets)."""
    rows = at_most(np.arange(len(x)), _MOST_FITTED_ROWS, np.random.default_rng(0))
    centred = targets - targets.mean(axis=0)
    if len(rows) < _ROWS_AN_INPUT * x.shape[1]:
        return centred

    inputs = np.nan_to_num(x)  # a missing input has its own 0/1 input, so it can be 0
    inputs -= inputs.mean(axis=0)
    inputs /= np.maximum(inputs.std(axis=0), _SMALLEST_SD)
    slopes = np.linalg.lstsq(inputs[rows], centred[rows])[0]
    return centred - inputs @ slopes
