"""The part of a comparison's error that repeats cannot show, where all have the same test rows.

Such repeats differ only by the fits' seeds. A method that draws nothing then scores the same each
time, and a test over the repeats alone would take any difference for certain. But the test rows are
a sample, and other rows would give another difference. So their error is added to the seeds'.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from harness.base.arrays import Array
from harness.scoring.comparisons.losses import losses_of
from harness.scoring.metrics.registry import Metric
from harness.stats.dependence import Dependence
from harness.stats.estimates import Estimate

_STEP = 1e-6  # of the mean: for the slope of the loss, by a difference quotient


def row_influences(terms: Array, metric: Metric, level: float) -> Array:
    """How much each row adds to a fit's loss, to first order. Both are (rows,).

    The loss is a function g of the mean of the rows' `terms`, as RMSE is the root of one:

        influenceᵢ = g'(mean) termᵢ

    An infinite loss is worse without a test, so its rows get 0.
    """
    if not np.isfinite(terms).all():
        return np.zeros(len(terms))

    mean = float(terms.mean())
    step = _STEP * (abs(mean) or 1.0)
    values = np.array([[metric.finish(mean), metric.finish(mean + step)]])
    loss, stepped_loss = losses_of(values, metric, level).ravel()
    if np.isinf(loss):
        return np.zeros(len(terms))
    return (stepped_loss - loss) / step * terms


def errors_from_rows(influences: Sequence[Array], dependence: Dependence) -> Estimate:
    """What the choice of test rows adds to each pair's difference: (methods, methods).

    `influences` holds each method's `row_influences`, averaged over its repeats. The result has the
    mean 0, and the standard error of the mean over the rows of the pair's difference in them.
    """
    shape = (len(influences), len(influences))
    errors = np.zeros(shape)
    degrees = np.zeros(shape)
    all_rows = np.arange(len(influences[0]))
    for first, second in combinations(range(len(influences)), 2):
        differences = influences[first] - influences[second]
        estimate = Estimate.over_rows(differences, dependence, [all_rows])
        errors[first, second] = estimate.error.item()
        degrees[first, second] = estimate.degrees.item()
    return Estimate(np.zeros(shape), errors + errors.T, degrees + degrees.T)
