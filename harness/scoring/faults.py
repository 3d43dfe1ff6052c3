"""Signs, in a method's scores over the repeats, that its fits went wrong.

Scores come one a repeat, with NaN for a gap.
"""

import math
from collections.abc import Sequence

import numpy as np

from harness.base.arrays import Array

# Of a method's training error, or of its intervals' width there, to a yardstick's.
_UNDERFIT_RATIO = 1.4
_NOTABLE_RATIO = 1.15  # of the error: enough where the intervals are too wide as well
# How far a collapsed repeat's score lies above the usual one.
_COLLAPSE_RATIO = 3.0
_COLLAPSE_NATS = 3.0
_FEWEST_REPEATS = 3  # with fewer, no score is the usual one
_MOST_APART = 0.5  # sds: two means that far apart cannot both be within a quarter sd of the truth


def ratio_of_means(own: Array | None, yardstick: Array | None) -> float:
    """A method's mean score over a yardstick's, in the repeats that both have.

    NaN where either is lacking, or the yardstick's is 0.
    """
    if own is None or yardstick is None:
        return math.nan
    is_shared = ~np.isnan(own + yardstick)
    total = yardstick[is_shared].sum()
    return float(own[is_shared].sum() / total) if total else math.nan


def is_underfit(error_ratio: float, width_ratio: float) -> bool:
    """Whether a method fails to follow even its training rows.

    The ratios are those of its error and of its intervals' width there to a yardstick's.
    """
    if error_ratio > _UNDERFIT_RATIO:
        return True
    # Wide intervals around a good fit are another fault, which the coverage shows.
    return width_ratio > _UNDERFIT_RATIO and error_ratio > _NOTABLE_RATIO


def collapses_in_score(own: Array, others: Sequence[Array]) -> Array:
    """For each repeat: whether a positive score is several times what it usually is."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logs_of_others = [np.log(scores) for scores in others]
        return _stands_out(np.log(own), logs_of_others, math.log(_COLLAPSE_RATIO))


def collapses_in_nll(own: Array, others: Sequence[Array]) -> Array:
    """For each repeat: whether the NLL is several nats above what it usually is."""
    return _stands_out(own, others, _COLLAPSE_NATS)


def _stands_out(own: Array, others: Sequence[Array], limit: float) -> Array:
    """A mask of the repeats in which one method's score is unusually high.

    A repeat that is hard for all methods is no collapse, nor is one that is easy for others. So
    with excess = own - median of the `others` in that repeat, both of these must hold:

        excess - median over the repeats of excess > limit
        own - median over the repeats of own > limit / 2
    """
    no_repeat = np.zeros(len(own), dtype=bool)
    if np.sum(~np.isnan(own)) < _FEWEST_REPEATS:
        return no_repeat

    excess = own
    with np.errstate(all="ignore"):
        if others:
            median_of_others = np.ma.median(np.ma.masked_invalid(others), axis=0)
            excess = own - median_of_others.filled(np.nan)
        if np.isnan(excess).all():
            return no_repeat
        against_others = excess - np.nanmedian(excess) > limit
        against_itself = own - np.nanmedian(own) > limit / 2
    return against_others & against_itself


def repeats_disagree(means: Array, sds: Array) -> bool:
    """Whether fits of the same data differ about a parameter, by its posterior means and sds."""
    if len(means) < 2 or not len(sds):
        return False
    return bool(np.ptp(means) > _MOST_APART * np.max(sds))


def count_consistent(joint_p_values: Array, error_rate: float) -> int:
    """Count the fits whose errors the joint check does not tell from their own posterior's."""
    return int(np.sum(joint_p_values > error_rate))
