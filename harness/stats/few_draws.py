"""How ranks among a limited number of draws understate a fault.

The randomised rank is exactly uniform for a calibrated prediction, but it moves less than the true
normal score when the prediction is off. Uncorrected, few draws would make any model look trusted.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import stats
from scipy.special import gammaln, log_ndtr, ndtr, ndtri

from harness.base.arrays import Array

LARGEST_RATIO = 10.0  # of the true sd to the predicted one, or the reverse, that can be told
_MOST_DRAWS = 20_000  # more draws are treated as this many
_FARTHEST_SCORE = 40  # stands for infinity: the normal density is 0 there

# The grids on which the responses are tabulated, and integrated.
_RATIOS = np.geomspace(1 / LARGEST_RATIO, LARGEST_RATIO, 81)
_SCORES = np.linspace(-6, 6, 241)
_FINE_SCORES = np.linspace(-8, 8, 4001)
# Evenly spaced quantiles with an sd of exactly 1: a mean over them is one over a standard normal.
_NORMAL = ndtri((np.arange(1000) + 0.5) / 1000)
_NORMAL /= _NORMAL.std()


@dataclass(frozen=True)
class RankResponse:
    """The moments of the rank's normal score z when y's exact score is normal but off.

    mean_at_score: E z given the exact score, at each of `_SCORES`.
    sd_at_ratio: the sd of z at each of `_RATIOS`.
    """

    mean_at_score: Array
    sd_at_ratio: Array

    def mean(self, bias: float) -> float:
        """E z where y is shifted by `bias` predicted sds."""
        return float(np.interp(bias + _NORMAL, _SCORES, self.mean_at_score).mean())

    def sd(self, ratio: float) -> float:
        """The sd of z where the true sd is `ratio` times the predicted."""
        return float(np.interp(np.log(ratio), np.log(_RATIOS), self.sd_at_ratio))

    def ratio(self, sd: Array) -> Array:
        """The inverse of `sd`, held within a factor of 10."""
        return np.interp(sd, self.sd_at_ratio, _RATIOS)


@lru_cache(maxsize=8)
def rank_response(draws: int) -> RankResponse:
    """How the score of a rank among so many draws responds to a fault.

    It is found by quadrature: given y's exact score u, its rank is Binomial(draws, Φ(u)).
    """
    draws = min(draws, _MOST_DRAWS)
    moments_at_rank = _moments_at_rank(draws)
    rank = np.arange(draws + 1)
    log_ways = gammaln(draws + 1) - gammaln(rank + 1) - gammaln(draws - rank + 1)

    moments_at_score = []
    for u in _SCORES:
        chance_of_rank = np.exp(log_ways + rank * log_ndtr(u) + (draws - rank) * log_ndtr(-u))
        moments_at_score.append(moments_at_rank @ chance_of_rank)
    mean, mean_square = np.transpose(moments_at_score)

    variance = np.interp(_RATIOS[:, None] * _NORMAL, _SCORES, mean_square).mean(axis=1)
    return RankResponse(mean, np.sqrt(variance))


def _moments_at_rank(draws: int) -> Array:
    """E z and E z² given each rank, shape (2, draws + 1).

    Given its rank, z is a standard normal within one of draws + 1 equally likely slices (a, b):

        E z  = (draws + 1) (φ(a) − φ(b))
        E z² = (draws + 1) (a φ(a) − b φ(b)) + 1
    """
    edges = ndtri(np.linspace(0, 1, draws + 2))
    edges = np.clip(edges, -_FARTHEST_SCORE, _FARTHEST_SCORE)
    density = np.exp(-0.5 * edges**2) / np.sqrt(2 * np.pi)
    mean = -(draws + 1) * np.diff(density)
    mean_square = 1 - (draws + 1) * np.diff(edges * density)
    return np.array([mean, mean_square])


@lru_cache(maxsize=32)
def rank_coverage(draws: int, level: float, ratio: float) -> float:
    """How often the rank is in the central `level`, if the true sd is `ratio` times the draws'."""
    draws = min(draws, _MOST_DRAWS)
    tail = (1 - level) / 2
    # A rank below `whole` is in the lower tail, and one equal to it is with probability `part`.
    whole, part = divmod(tail * (draws + 1), 1)

    # For each score of y: the chance that one draw is below it, and that y is in the lower tail.
    below = ndtr(ratio * _FINE_SCORES)
    missed = (1 - part) * stats.binom.cdf(whole - 1, draws, below)
    missed += part * stats.binom.cdf(whole, draws, below)

    normal_weights = np.exp(-0.5 * _FINE_SCORES**2)
    return 1 - 2 * float(np.average(missed, weights=normal_weights))
