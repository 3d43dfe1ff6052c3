"""How much faster than the reference a method is, for equal accuracy.

A ratio of two fits' times says nothing by itself: fewer draws, or wrong ones, come sooner. So only
a method that cannot be told from the reference has a speed-up, and it pays for its noisier draws.
"""

import math

import numpy as np
from scipy.special import stdtrit

from harness.report.content.common.scores import TaskScores
from harness.report.content.inference.doubt import reference_doubt
from harness.scoring.accuracy.pooled import Estimate
from harness.scoring.metrics.registry import describe_metric
from harness.scoring.yardsticks import relative_precision

MEANING = (
    "Speed-up is for equal accuracy: a sampler's is for each effective draw. A method has none "
    "unless, on each of those tasks, both converged and their distance is within the noise."
)
_UPPER_END = 0.95  # of a 90% interval, as the true ESS has
_LEAST_LOGGED = 1e-9  # a smaller value counts as this, since 0 has no logarithm


def geometric_mean(scores: TaskScores, metric: str, method: str) -> float:
    """The geometric mean of a metric over the repeats. NaN where there is none."""
    values = np.maximum(scores.values(metric, method), _LEAST_LOGGED)
    return float(np.exp(np.log(values).mean())) if len(values) else math.nan


def is_compared(scores: TaskScores, method: str, reference: str) -> bool:
    """Whether it has a distance from the reference's posterior. One with its own model has none."""
    return any(len(scores.values(name, method)) for name in _distances(scores, reference))


def distance(scores: TaskScores, method: str, reference: str) -> float:
    """Its distance from the reference, by the first of the task's measures. NaN without one."""
    return geometric_mean(scores, _distances(scores, reference)[0], method)


def matches(scores: TaskScores, method: str, reference: str) -> bool:
    """Whether the noise of the draws can explain its distance from the reference's posterior."""
    distances = _distances(scores, reference)
    return bool(distances) and all(scores.is_within_noise(name, method) for name in distances)


def speed_up(scores: TaskScores, method: str, reference: str) -> float:
    """How many times faster than the reference a method is, for equal accuracy.

    It is (the reference's time / its time) × (its precision / the reference's precision), where a
    sampler's precision is its ESS. NaN where the accuracy cannot be matched, or where either has no
    time, as draws from a file.
    """
    row = scores.task.reference_rows[reference]
    if scores.fits[method].not_converged or reference_doubt(scores, row):
        return math.nan
    if not matches(scores, method, reference):
        return math.nan

    time_ratio = geometric_mean(scores, "seconds", row) / geometric_mean(scores, "seconds", method)
    ess_ratio = geometric_mean(scores, "ess", method) / geometric_mean(scores, "ess", row)
    if not math.isnan(ess_ratio):
        return time_ratio * ess_ratio

    about = describe_metric(_distances(scores, reference)[0])
    floor = scores.mean(about.floor, row)
    precision = relative_precision(about, scores.noise(about.name, method), floor)
    # More draws of an approximation do not show it to be more accurate than the reference is.
    return time_ratio * min(precision, 1)


def with_interval(speed: float, tasks: list[TaskScores], method: str) -> Estimate:
    """A method's `speed` over these tasks, with a t-interval from its own fits' log speeds.

    A fit's speed is its ESS, or else 1, over its time. With one fit on a task there is no interval.
    """
    variances = []
    degrees = 0
    for scores in tasks:
        costs = scores.by_repeat("seconds").get(method, np.empty(0))
        if len(scores.values("ess", method)):
            costs = costs / scores.by_repeat("ess")[method]
        logs = np.log(np.maximum(costs[np.isfinite(costs)], _LEAST_LOGGED))
        if len(logs) < 2:
            return Estimate(speed, math.nan, math.nan)
        variances.append(logs.var(ddof=1) / len(logs))
        degrees += len(logs) - 1
    error = math.sqrt(sum(variances)) / len(tasks)
    factor = math.exp(stdtrit(degrees, _UPPER_END) * error)
    return Estimate(speed, speed / factor, speed * factor)


def _distances(scores: TaskScores, reference: str) -> list[str]:
    """The task's distances to a reference: between posteriors, or else between predictions.

    The latter sees less.
    """
    of_posteriors = [f"kl_{reference}", f"parameter_distance_{reference}"]
    for metrics in (of_posteriors, [f"wasserstein_{reference}"]):
        measured = [metric for metric in metrics if metric in scores.metrics]
        if measured:
            return measured
    return []
