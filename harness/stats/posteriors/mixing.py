"""How well Markov chains have mixed, by their own draws: R-hat and the effective sample size.

The estimates are those of Vehtari et al. (2021), and equal ArviZ's. ArviZ takes one quantity at a
time and ranks it anew for each estimate, which can take as long as a quick sampler's whole fit.
Here all quantities are taken at once.

Each chain is split into halves, so that a drift shows as a disagreement. With W the mean variance
within a half of n draws, and B the variance of the halves' means,

    V = W (n − 1) / n + B

estimates the posterior's variance, and is above W until the halves have met.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from harness.base.arrays import Array, row_blocks

FEWEST_DRAWS = 4  # a chain: each of its halves needs a variance

_TAILS = (0.05, 0.95)  # the levels of the quantiles whose ESS is `tail_ess`
_RANK_OFFSET = 3 / 8  # Blom's, with which normal scores are nearly the expected order statistics


class Mixing(NamedTuple):
    """The diagnostics of some chains. Each has one number for each quantity.

    rhat: the larger of that for the location and that for the spread. NaN if nothing moves.
    ess: the effective sample size in the bulk.
    tail_ess: the smaller of those for the 5% and the 95% quantile.
    """

    rhat: Array
    ess: Array
    tail_ess: Array


def mixing_of(draws: Array) -> Mixing:
    """The diagnostics of `draws`, shape (chains, draws, quantities).

    A chain must have at least `FEWEST_DRAWS`.
    """
    series = np.moveaxis(draws, -1, 0)
    blocks = row_blocks(len(series), width=series[0].size)
    with np.errstate(all="ignore"):  # chains that never move have no variance
        parts = [_mixing_of_block(np.ascontiguousarray(series[rows], float)) for rows in blocks]
    return Mixing(*np.concatenate(parts, axis=1))


def _mixing_of_block(series: Array) -> Mixing:
    """The diagnostics of a few quantities. From here on, shapes are (quantities, chains, draws)."""
    halves = _halves(series)
    scores = _normal_scores(halves)
    distances = np.abs(halves - _medians(halves))
    rhat = np.fmax(_rhat(scores), _rhat(_normal_scores(distances)))

    edges = _quantiles(series, _TAILS)
    tail_sizes = [_effective_size((halves <= edge).astype(float)) for edge in edges]
    return Mixing(rhat, _effective_size(scores), np.min(tail_sizes, axis=0))


def _medians(halves: Array) -> Array:
    """Each quantity's median of an even number of draws. NumPy sorts faster than it selects."""
    ordered = np.sort(halves.reshape(len(halves), -1))
    middle = ordered.shape[1] // 2
    return ordered[:, middle - 1 : middle + 1].mean(axis=1)[:, None, None]


def _quantiles(series: Array, levels: tuple[float, ...]) -> list[Array]:
    """For each level below 1, each quantity's quantile as `numpy.quantile` has it."""
    ordered = np.sort(series.reshape(len(series), -1))[:, :, None, None]
    quantiles = []
    for level in levels:
        below, share = divmod(level * (ordered.shape[1] - 1), 1)
        low = ordered[:, int(below)]
        high = ordered[:, int(below) + 1]
        quantiles.append(low + share * (high - low))
    return quantiles


def _halves(series: Array) -> Array:
    """Twice as many chains, half as long. An odd one's middle draw is left out."""
    half = series.shape[-1] // 2
    return np.concatenate([series[..., :half], series[..., -half:]], axis=1)


def _normal_scores(series: Array) -> Array:
    """Φ⁻¹ of each draw's rank among all chains' draws, so that heavy tails do no harm."""
    size = series[0].size
    score_of_rank = _scores_of_ranks(size)
    scores = np.empty((len(series), size))
    for values, own_scores in zip(series.reshape(-1, size), scores, strict=True):
        order = np.argsort(values)
        ordered = values[order]
        rises = ordered[1:] != ordered[:-1]
        if rises.all():
            own_scores[order] = score_of_rank[::2]
            continue
        # The first and last positions of each run of ties. Their sum indexes its mean rank.
        firsts = np.concatenate([[0], np.flatnonzero(rises) + 1])
        lengths = np.diff(firsts, append=size)
        lasts = firsts + lengths - 1
        own_scores[order] = np.repeat(score_of_rank[firsts + lasts], lengths)
    return scores.reshape(series.shape)


@lru_cache(maxsize=1)  # one block of quantities after another asks for the same
def _scores_of_ranks(size: int) -> Array:
    """The scores of the ranks 1, 1½, 2 and so on up to `size`. Tied draws share their mean rank."""
    ranks = np.arange(2, 2 * size + 1) / 2
    return ndtri((ranks - _RANK_OFFSET) / (size + 1 - 2 * _RANK_OFFSET))


def _rhat(series: Array) -> Array:
    """R-hat, √(V / W), for each quantity."""
    within, overall = _variances(series)
    return np.sqrt(overall / within)


def _variances(series: Array) -> tuple[Array, Array]:
    """For each quantity: W, the variance within the chains, and V, that of the posterior."""
    draws = series.shape[-1]
    within = series.var(axis=-1, ddof=1).mean(axis=-1)
    between = series.mean(axis=-1).var(axis=-1, ddof=1)
    return within, within * (draws - 1) / draws + between


def _effective_size(series: Array) -> Array:
    """All draws over the autocorrelation time. A constant counts as independent draws."""
    size = series[0].size
    within, overall = _variances(series)
    correlations = 1 - (within[:, None] - _autocovariances(series)) / overall[:, None]
    correlations[:, 0] = 1
    # Draws that alternate have a time below 1, whose estimate is too unsteady to be left unbounded.
    times = np.maximum(_autocorrelation_times(correlations), 1 / np.log10(size))
    return np.where(overall > 0, size / times, size)


def _autocovariances(series: Array) -> Array:
    """The mean of the chains' autocovariances, by FFT: shape (quantities, lags)."""
    from scipy import fft  # slow to import

    draws = series.shape[-1]
    padded = fft.next_fast_len(2 * draws, real=True)  # or the end would wrap round to the start
    spectra = fft.rfft(series - series.mean(axis=-1, keepdims=True), padded)
    power = (spectra.real**2 + spectra.imag**2).mean(axis=1)
    return fft.irfft(power, padded)[:, :draws] / draws


def _autocorrelation_times(correlations: Array) -> Array:
    """1 + 2 (ρ₁ + ρ₂ + ...), as far as these are more than noise (Geyer 1992).

    The true sums ρ₀ + ρ₁, ρ₂ + ρ₃ and so on are positive and fall. So the estimated ones are made
    to fall, and end at the first that is not positive, of which only the even lag counts.
    """
    n_pairs = max((correlations.shape[1] - 1) // 2, 1)
    even = correlations[:, 0 : 2 * n_pairs : 2]
    pairs = even + correlations[:, 1 : 2 * n_pairs : 2]

    goes_on = np.logical_and.accumulate(pairs > 0, axis=1)
    goes_on[:, -1] = False
    falling = np.minimum.accumulate(pairs, axis=1)
    total = np.sum(falling, axis=1, where=goes_on)

    ends = (np.arange(len(pairs)), goes_on.sum(axis=1))
    last_even = np.where(pairs[ends] >= 0, even[ends], np.maximum(even[ends], 0))
    return 2 * total - 1 + last_even
