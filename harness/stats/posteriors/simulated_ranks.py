"""The rank of a true value among posterior draws, for simulation-based calibration."""

import numpy as np
from scipy.special import ndtri

from harness.base.arrays import Array

FEWEST_RANKED = 10  # one draw of a chain that hardly moves would pass for a right one

_MOST_RANKED = 200
_DRAWS_AN_EFFECTIVE_DRAW = 0.5  # of a chain, so that those ranked are all but independent


def rank_scores(truth: Array, draws: Array, rng: np.random.Generator) -> Array:
    """The normal score of each quantity's true value, by its rank among the draws.

        z = Φ⁻¹((below + u (ties + 1)) / (draws + 1)), with u uniform

    That is exactly standard normal if the truth is one more independent draw, with ties too.

    Args:
        truth: shape (quantities,).
        draws: shape (draws, quantities).
    """
    below = np.sum(draws < truth, axis=0)
    ties = np.sum(draws == truth, axis=0)
    ranks = below + rng.random(len(truth)) * (ties + 1)
    return ndtri(ranks / (len(draws) + 1))


def thinned(draws: Array, rng: np.random.Generator) -> Array:
    """Keep so few of the draws, (draws, quantities), that they are nearly independent.

    Neighbours in a chain lie on the same side of the truth, which pushes its rank to the ends.
    Chains lie one after the other, and are read as one, so that their disagreeing counts too.
    """
    from arviz_stats.base import array_stats  # slow to import

    with np.errstate(all="ignore"):
        sizes = array_stats.ess(draws[None], chain_axis=0, draw_axis=1)
    least_size = np.nan_to_num(sizes).min()
    count = np.clip(_DRAWS_AN_EFFECTIVE_DRAW * least_size, FEWEST_RANKED, _MOST_RANKED)
    return spread_sample(draws, int(count), rng)


def spread_sample(draws: Array, count: int, rng: np.random.Generator) -> Array:
    """At most `count` draws: a random one from each of so many equal stretches.

    Evenly spaced ones could all belong to one walker, where the walkers' draws alternate.
    """
    if len(draws) <= count:
        return draws
    edges = np.linspace(0, len(draws), count + 1).astype(int)
    return draws[rng.integers(edges[:-1], edges[1:])]
