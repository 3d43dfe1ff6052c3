"""Exact tests, each over many sets of points at once."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaincc, chdtr, chdtrc, gammaln

from harness.base.arrays import Array
from harness.stats.elementary import log_of_sum, logistic
from harness.stats.row_sets import RowSets

# A window of this many sds each way holds all the mass of a count, and its characteristic function
# vanishes past this frequency of that window.
_WINDOW_SDS = 7
_FREQUENCIES = 20

_EQUALLY_LIKELY = 1e-7  # two counts whose log probabilities differ by less
_LEAST_TILT = 1e-12  # at 0, the geometric sum would be 0 / 0
_LEAST_VARIANCE = 1e-15  # a point: it covers the variance that is lost where p rounds to 0 or 1
_NEAR_ENOUGH = 0.25  # in sds, from the tilted mean to its target


class _Tilted(NamedTuple):
    """The outcomes after a `tilt` is added to the log odds in each set.

    `p` has one value a point. `tilt` and `sd`, that of the count, have one a set.
    """

    tilt: Array
    p: Array
    sd: Array


def chi_square_p(statistic: Array, degrees: Array | int) -> Array:
    """The two-sided p-value of a χ² statistic: twice the smaller tail."""
    return 2 * np.minimum(chdtr(degrees, statistic), chdtrc(degrees, statistic))


def binomial_p(successes: Array, trials: Array | int, p: float) -> Array:
    """The two-sided p-values: the probability of all counts no likelier than the one seen.

    They are those of `scipy.stats.binomtest`, which takes a millisecond for each. 0 < p < 1.
    """
    # The upper tail of the successes is the lower tail of the failures.
    is_high = successes > trials * p
    seen = np.where(is_high, trials - successes, successes)
    chance = np.where(is_high, 1 - p, p)
    log_odds = np.log(chance) - np.log1p(-chance)

    def log_mass(count: Array) -> Array:
        """The log probability, up to a constant."""
        return count * log_odds - gammaln(count + 1) - gammaln(trials - count + 1)

    # Above the mean the probabilities fall. Bisect for the first count there that is no likelier.
    limit = log_mass(seen) + _EQUALLY_LIKELY
    too_low = np.ceil(trials * chance) - 1
    first = np.full(seen.shape, trials + 1.0)
    while (is_open := first - too_low > 1).any():
        middle = (too_low + first) // 2
        is_no_likelier = log_mass(middle) <= limit
        first = np.where(is_open & is_no_likelier, middle, first)
        too_low = np.where(is_open & ~is_no_likelier, middle, too_low)

    own_tail = betaincc(seen + 1, trials - seen, chance)
    other_tail = np.where(first > trials, 0.0, betainc(first, trials - first + 1, chance))
    return np.minimum(own_tail + other_tail, 1.0)


def poisson_binomial_log_p(outcomes: Array, p: Array, sets: RowSets) -> Array:
    """The log of twice the tail, at most 1, of each set's count of independent 0/1 outcomes.

    The tail is the one on the count's side of its mean. It is right to about six digits however
    small it is and however near p lies to 0 or 1, at a cost linear in the number of points.

    `outcomes` and their probabilities `p` have one value for each of `sets.rows`.
    """
    with np.errstate(divide="ignore"):
        log_p = np.log(p)
        log_q = np.log1p(-p)
    count = sets.sum(outcomes)

    # The lower tail of the ones is the upper tail of the zeros.
    is_low = count < sets.sum(p)
    counts_zeros = sets.spread(is_low)
    log_tail = _log_upper_tail(
        count=np.where(is_low, sets.sizes - count, count),
        log_p=np.where(counts_zeros, log_q, log_p),
        log_q=np.where(counts_zeros, log_p, log_q),
        sets=sets,
    )
    return np.minimum(log_tail + math.log(2), 0.0)


def _log_upper_tail(count: Array, log_p: Array, log_q: Array, sets: RowSets) -> Array:
    """log P(K ≥ count) for each set, where K counts outcomes with probabilities p = 1 − q.

    A far tail is too small to be summed as it is. But with Pₜ the distribution after t is added to
    every log odds, and for any t,

        P(K ≥ count) = e^(−t count) E[e^(tK)] × Σⱼ e^(−tj) Pₜ(K = count + j),   j = 0, 1, ...

    With a t that centres Pₜ on `count`, the first factor holds all that is small, and has a closed
    form.
    """
    is_possible = count <= sets.sum(log_p > -np.inf)
    target = np.where(is_possible, count - 0.5, 0.0)
    tilted = _tilt_towards(target, log_p - log_q, sets)

    discounted_tail = np.where(is_possible, _discounted_tail(count, tilted, sets), 1.0)
    log_generating = sets.sum(log_of_sum(log_q, log_p + sets.spread(tilted.tilt)))
    log_scale = log_generating - tilted.tilt * count
    return np.where(is_possible, log_scale + np.log(discounted_tail), -np.inf)


def _discounted_tail(count: Array, tilted: _Tilted, sets: RowSets) -> Array:
    """Σⱼ e^(−tj) Pₜ(K = count + j) for each set, by a discrete Fourier transform.

    In a window of W counts, with φ the characteristic function of Pₜ and the angles ω = 2πk / W,

        Pₜ(K = count + j) = Σₖ φ(ω) e^(−iω (count + j)) / W

    So the sum over j is geometric. The arrays here have shape (frequencies, sets).
    """
    reach = np.maximum(np.ceil(_WINDOW_SDS * tilted.sd), _FREQUENCIES)
    window = 2 * reach + 1
    angles = np.arange(_FREQUENCIES + 1)[:, None] * (2 * np.pi / window)

    # φ(ω) = Π (1 + p (e^(iω) − 1)), over the set's points
    characteristic = np.ones(angles.shape, dtype=complex)  # which it is at ω = 0
    p = tilted.p.astype(complex)
    for frequency, step in enumerate(np.expm1(1j * angles[1:]), start=1):
        factors = sets.spread(step)
        factors *= p
        factors += 1
        characteristic[frequency] = np.multiply.reduceat(factors, sets.starts)

    decay = -tilted.tilt - 1j * angles
    geometric_sum = np.expm1(decay * (reach + 1)) / np.expm1(decay)
    terms = (characteristic * np.exp(-1j * angles * count) * geometric_sum).real
    # Each frequency but 0 has a negative twin, with the same real part.
    return (2 * terms.sum(axis=0) - terms[0]) / window


def _tilt_towards(target: Array, log_odds: Array, sets: RowSets) -> _Tilted:
    """Raise the log odds in each set until its mean count is near its `target`."""
    tilt = np.full(len(target), _LEAST_TILT)
    while True:
        p = logistic(log_odds + sets.spread(tilt))
        shortfall = target - sets.sum(p)
        variance = sets.sum(p * (1 - p)) + _LEAST_VARIANCE * sets.sizes
        sd = np.sqrt(variance)
        is_short = shortfall > _NEAR_ENOUGH * np.maximum(sd, 1.0)
        if not is_short.any():
            return _Tilted(tilt, p, sd)
        # The variance grows by at most e^step, so this step never overshoots.
        tilt += np.log1p(is_short * shortfall / variance)
