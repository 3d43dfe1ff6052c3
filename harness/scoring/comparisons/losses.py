"""Any metric as a loss: on the scale on which it is compared, and so that lower is better."""

import numpy as np

from harness.base.arrays import Array
from harness.scoring.metrics.registry import Metric

_LEAST_LOGGED = 1e-9  # a distance of 0 has no log


def losses_of(values: Array, metric: Metric, level: float) -> Array:
    """The loss of each value. Both are (methods, repeats), with NaN for a gap.

        best at 1          |log value|
        best at `level`    |value - level|
        a distance         log value
        any other          value, or -value where higher is better

    Each repeat is set against the ideal by itself, so that errors on both sides do not cancel.
    Only a coarse metric is judged by its mean.
    """
    if metric.goal == "one":
        with np.errstate(divide="ignore"):
            return np.abs(np.log(values))
    if metric.goal == "level":
        errors = values - level
        if metric.is_coarse:
            side_of_mean = np.sign(np.nansum(errors, axis=1, keepdims=True))
            return errors * side_of_mean
        return np.abs(errors)
    if metric.scale == "log":
        values = np.log(np.maximum(values, _LEAST_LOGGED))
    return -values if metric.goal == "higher" else values
