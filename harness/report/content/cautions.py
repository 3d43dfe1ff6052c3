"""Signs that a method's score says more about a failed fit than about the method."""

import numpy as np

from harness.base.arrays import Array
from harness.report.content.scores import TaskScores
from harness.results.schema import TRUTH

UNDERFIT_RATIO, _NOTABLE_RATIO = 1.4, 1.15
_AT_TRAINING = ("train_error", "train_width")
_COLLAPSE_RATIO, _COLLAPSE_NATS = 3.0, 3.0


def underfits(scores: TaskScores, method: str) -> bool:
    """Whether its errors or intervals at its own training rows are far larger than they need be.

    The yardstick is the truth or, where that is unknown, least squares. Other methods play no part.
    """

    def ratio(metric: str, yardstick: Array | None) -> float:
        """Of the means over the repeats that both have."""
        own = scores.by_repeat(metric).get(method)
        if own is None or yardstick is None:
            return np.nan
        shared = ~np.isnan(own + yardstick)
        return own[shared].sum() / (yardstick[shared].sum() or np.nan)

    if method == TRUTH:
        return False
    if TRUTH in scores.methods:
        error, width = (ratio(name, scores.by_repeat(name).get(TRUTH)) for name in _AT_TRAINING)
        # Wide intervals around a good fit are another fault, which the coverage shows.
        return bool(error > UNDERFIT_RATIO or (width > UNDERFIT_RATIO and error > _NOTABLE_RATIO))
    by_repeat = dict(enumerate(scores.task.plain_errors))
    plain_errors = np.array([by_repeat.get(repeat, np.nan) for repeat in scores.repeats])
    return bool(ratio("train_error", plain_errors) > UNDERFIT_RATIO)


def collapses(scores: TaskScores, method: str) -> list[int]:
    """The repeats in which it does far worse than it usually does, measured against the others."""
    found = np.zeros(len(scores.repeats), dtype=bool)
    for metric, limit in ((scores.headline, np.log(_COLLAPSE_RATIO)), ("nll", _COLLAPSE_NATS)):
        rows = scores.by_repeat(metric)
        if method == TRUTH or len(scores.values(metric, method)) < 3:
            continue
        if scores.is_within_noise(metric, method):
            continue
        with np.errstate(all="ignore"):
            rows = {row: v if metric == "nll" else np.log(v) for row, v in rows.items()}
            own, others = rows.pop(method), [v for row, v in rows.items() if row != TRUTH]
            # A repeat that is hard for every method is no collapse.
            usual = (
                np.ma.median(np.ma.masked_invalid(others), axis=0).filled(np.nan) if others else 0
            )
            excess = own - usual
            if not np.isnan(excess).all():
                found |= (excess - np.nanmedian(excess) > limit) & (
                    own - np.nanmedian(own) > limit / 2
                )
    return [repeat for repeat, has in zip(scores.repeats, found, strict=True) if has]
