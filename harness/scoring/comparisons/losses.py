"""Any metric as a loss: on the scale on which it is compared, and so that lower is better."""

import math

import numpy as np

from harness.base.arrays import Array
from harness.scoring.metrics.registry import Metric
from harness.stats.comparison import Thresholds

SCORE_MARGIN = 0.03  # two methods' scores this close are tied: relatively, or in nats

_ROUNDING = 1e-4  # of the margin: methods that compute the same thing in two ways are equal
_LEAST_LOGGED = 1e-9  # a distance of 0 has no log
_LEAST_LOGGED_SCORE = 1e-300  # nor has a score, which may be tiny in the target's units


def is_positive_score(metric: Metric) -> bool:
    """Whether it is a score such as the CRPS, which is best at 0, and is no share.

    Hard data multiply such a score for every method, so only its ratios are alike over the repeats.
    """
    is_share = metric.decimals is not None
    return metric.goal == "lower" and metric.scale == "ratio" and not is_share


def losses_of(values: Array, metric: Metric, level: float) -> Array:
    """The loss of each value. Both are (methods, repeats), with NaN for a gap.

        best at 1          |log value|
        best at `level`    |value - level|
        a distance         log value
        a positive score   log value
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
    if is_positive_score(metric):
        return np.log(np.maximum(values, _LEAST_LOGGED_SCORE))
    if metric.scale == "log":
        values = np.log(np.maximum(values, _LEAST_LOGGED))
    return -values if metric.goal == "higher" else values


def thresholds_of(metric: Metric, losses: Array) -> Thresholds:
    """The sizes of a difference that count over repeats, against a method with these `losses`."""
    if is_positive_score(metric):
        margin = math.log1p(SCORE_MARGIN)
    elif metric.scale == "nats":
        margin = SCORE_MARGIN
    else:
        margin = metric.margin(typical=abs(float(np.nanmean(losses))))
    return Thresholds(rounding=_ROUNDING * margin, least=margin, margin=margin)


def margin_in_words(metric: Metric) -> str:
    """The margin of `thresholds_of` as reports give it, such as "3%" or "0.03"."""
    if is_positive_score(metric):
        return f"{SCORE_MARGIN:.0%}"
    if metric.scale == "nats":
        return f"{SCORE_MARGIN:g}"
    return metric.margin_in_words()
