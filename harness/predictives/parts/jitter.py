"""Uniform random numbers that place a target within a range in which it is tied or hidden."""

import numpy as np

from harness.base.arrays import Array
from harness.base.seeds import derive_seed

SHARE_MARGIN = 1e-9  # at exactly 0 or 1, a normal score would be infinite


def random_shares(count: int, rng: np.random.Generator) -> Array:
    """Uniform random numbers between 0 and 1, and never either."""
    return rng.uniform(SHARE_MARGIN, 1 - SHARE_MARGIN, count)


def rank_jitter(count: int, seed: int) -> Array:
    """Where each y lies within its own step of the CDF."""
    # A derived seed: the user's data may well come from a generator with the plain one.
    return random_shares(count, np.random.default_rng(derive_seed(seed, "rank")))
