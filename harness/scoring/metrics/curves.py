"""The metrics of learning curves, which follow a method's scores as it is given more rows."""

import numpy as np

from harness.base.arrays import Array
from harness.predictives.parts.views import Points
from harness.scoring.metrics.registry import METRICS, Metric, declare, row_values
from harness.scoring.metrics.scores import MAIN_SCORES

# Prefixes of a metric's name, as in `area_crps`.
AREA = "area_"  # its mean along the curve
RUNNING = "running_"  # its value over all rows so far, where they are predicted as they come

ON_CURVES = (*MAIN_SCORES, "nll", "rmse", "accuracy", "coverage")

_LEAST_CHANCE = 1e-9  # an outcome of probability 0 or 1 has no variance to divide by


def _declare_area(metric: Metric) -> None:
    declare(
        AREA + metric.name,
        f"{metric.heading} along the curve",
        metric.goal,
        f"{metric.heading} averaged along the learning curve: the area under it, over its length",
        decimals=metric.decimals,
        scale=metric.scale,
    )


for _name in ON_CURVES:
    _declare_area(METRICS[_name])
declare(
    "update_seconds",
    "Update (s)",
    "lower",
    "mean time to learn one batch",
    is_contest=False,
    is_time=True,
)
declare("refits", "Refits", "none", "batches for which the method was fitted afresh", decimals=0)


def curve_terms(points: Points, level: float) -> dict[str, Array]:
    """Each row's term of the metrics that curves follow."""
    terms = row_values({"level": level, **points})
    return {name: terms[name] for name in ON_CURVES if name in terms}


def squared_errors(points: Points, level: float) -> Array:
    """Each row's squared error, standardised to average 1 for any form of calibrated prediction.

    normal scores                   z², averaged over the outputs
    an event of probability p       (happened − p)² / (p (1 − p))
    an interval                     missed / (1 − level)
    none of these                   NaN
    """
    scores = [values for name, values in points.items() if name.partition(":")[0] == "z"]
    if scores:
        return np.mean(np.square(scores), axis=0)

    for happened, chance in (("y", "p"), ("right", "confidence")):
        if chance in points:
            p = np.clip(points[chance], _LEAST_CHANCE, 1 - _LEAST_CHANCE)
            return (points[happened] - p) ** 2 / (p * (1 - p))

    if "inside" in points:
        return (1 - points["inside"]) / (1 - level)
    return np.full(len(points["y"]), np.nan)
