"""Spiegelhalter's test of confidence, with a tail that holds for p near 0 or 1."""

import math

import numpy as np
from scipy.special import log_ndtr

from harness.base.arrays import Array
from harness.stats.elementary import log_of_sum, logistic
from harness.stats.row_sets import RowSets

_MOST_STEPS = 200  # of the search for the saddlepoint
# It ends within this many sds of its target, plus this much.
_NEAR_IN_SDS = 1e-3
_NEAR = 1e-6
_LEAST_R_SQUARED = 0.01  # the formula is unstable at the mean, where no test rejects

_ROUNDING = 1e-12  # relative, in a sum of weights
# These keep divisors above 0.
_LEAST_VARIANCE = 1e-18  # of one outcome, whose probability may have rounded to 0 or 1
_LEAST_GROWTH = 1e-12
_TINY = 1e-300


def spiegelhalter_log_p(y: Array, p: Array, sets: RowSets) -> tuple[Array, Array]:
    """Each set's two-sided log p-value of sum (y - p)(1 - 2p), and whether it is overconfident.

    The statistic counts wrong top labels, each with weight |1 - 2p|. Its tail is the saddlepoint
    approximation, moved by half the largest weight so that few or rare errors raise no false alarm.
    Unlike a simulated null it resolves the tiny p-values that thousands of tests call for.

    The labels `y` and their probabilities `p` have one value for each of `sets.rows`.
    """
    weight = np.abs(1 - 2 * p)
    largest_weight = np.maximum.reduceat(weight, sets.starts)
    weight /= sets.spread(np.maximum(largest_weight, _TINY))
    is_overconfident = sets.sum((y - p) * (1 - 2 * p)) > 0

    # Count wrong labels where there are too many, and right ones where there are too few wrong.
    counts_ones = (p < 0.5) == sets.spread(is_overconfident)
    is_counted = (y == 1) == counts_ones
    with np.errstate(divide="ignore"):
        log_one = np.log(p)
        log_zero = np.log1p(-p)

    log_tail = _log_upper_tail(
        total=sets.sum(weight * is_counted),
        weight=weight,
        log_p=np.where(counts_ones, log_one, log_zero),
        log_q=np.where(counts_ones, log_zero, log_one),
        sets=sets,
    )
    return np.minimum(log_tail + math.log(2), 0.0), is_overconfident


def _log_upper_tail(
    total: Array, weight: Array, log_p: Array, log_q: Array, sets: RowSets
) -> Array:
    """log P(S ≥ total) for each set, where S sums the weights of outcomes of chance p = 1 − q.

    With K the cumulant generating function of S, s = total − ½, and t such that K'(t) = s, it is

        log Φ(−r − log(u / r) / r),   where r² = 2 (t s − K(t)) and u² = t² K''(t)
    """
    largest_total = sets.sum(weight * (log_p > -np.inf))
    is_possible = total <= largest_total * (1 + _ROUNDING)
    mean = sets.sum(weight * np.exp(log_p))
    target = np.where(is_possible, np.maximum(total - 0.5, mean), mean)

    tilt, variance = _saddlepoint(target, weight, log_p - log_q, sets)
    cumulant = sets.sum(log_of_sum(log_q, log_p + weight * sets.spread(tilt)))
    r_squared = 2 * (tilt * target - cumulant)

    is_far = r_squared > _LEAST_R_SQUARED
    r = np.sqrt(np.where(is_far, r_squared, 1.0))
    u = np.where(is_far, tilt * np.sqrt(variance), 1.0)
    log_tail = np.where(is_far, log_ndtr(-r - np.log(u / r) / r), 0.0)
    return np.where(is_possible, log_tail, -np.inf)


def _saddlepoint(
    target: Array, weight: Array, log_odds: Array, sets: RowSets
) -> tuple[Array, Array]:
    """For each set, the tilt t with K'(t) = target, and the variance K''(t) there.

    Tilting adds t × weight to every log odds. The steps are Newton's, and one that would leave the
    bracket around t goes to its middle.
    """
    tilt = np.zeros(len(target))
    low = np.zeros(len(target))
    high = np.full(len(target), np.inf)
    for _ in range(_MOST_STEPS):
        p = logistic(log_odds + weight * sets.spread(tilt))
        shortfall = target - sets.sum(weight * p)
        variances = weight * weight * (p * (1 - p) + _LEAST_VARIANCE)
        variance = sets.sum(variances) + _TINY
        is_unsolved = np.abs(shortfall) > _NEAR_IN_SDS * np.sqrt(variance) + _NEAR
        if not is_unsolved.any():
            break

        low = np.where(shortfall > 0, tilt, low)
        high = np.where(shortfall > 0, high, tilt)

        # The mean of rare outcomes grows exponentially with the tilt, at about this rate.
        growth = sets.sum(weight * variances) / variance + _LEAST_GROWTH
        step = np.sign(shortfall) * np.log1p(growth * np.abs(shortfall) / variance) / growth
        proposed = tilt + step
        is_in_bracket = (low < proposed) & (proposed < high)
        next_tilt = np.where(is_in_bracket, proposed, (low + high) / 2)
        tilt = np.where(is_unsolved, next_tilt, tilt)
    return tilt, variance
