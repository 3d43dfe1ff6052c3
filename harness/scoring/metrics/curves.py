"""The metrics of learning curves."""

import numpy as np

from harness.base.arrays import Array
from harness.predictives.parts.views import Points
from harness.scoring.metrics.registry import METRICS, declare, row_values
from harness.scoring.metrics.scores import MAIN_SCORES

AREA, RUNNING = "area_", "running_"
ON_CURVES = (*MAIN_SCORES, "nll", "rmse", "accuracy", "coverage")

for _each in map(METRICS.__getitem__, ON_CURVES):
    declare(
        AREA + _each.name,
        f"{_each.heading} along the curve",
        _each.goal,
        f"{_each.heading} averaged along the learning curve: the area under it, over its length",
        decimals=_each.decimals,
        scale=_each.scale,
    )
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
    """Standardised, so that they average 1 for any form of calibrated prediction."""
    scores = [values for name, values in points.items() if name.partition(":")[0] == "z"]
    if scores:
        return np.mean(np.square(scores), axis=0)
    for happened, chance in (("y", "p"), ("right", "confidence")):
        if chance in points:
            p = np.clip(points[chance], 1e-9, 1 - 1e-9)
            return (points[happened] - p) ** 2 / (p * (1 - p))
    return (1 - points.get("inside", np.full(len(points["y"]), np.nan))) / (1 - level)
