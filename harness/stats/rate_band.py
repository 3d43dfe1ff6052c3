"""Tests of whether a rate lies within a band around its nominal value."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from harness.base.arrays import Array
from harness.stats.tails import binomial_tails


@dataclass(frozen=True)
class RateBand:
    """A `nominal` rate, and the rates from `low` to `high` that are tolerated in its place.

    Each field is a number, or holds one value for each count that will be tested.
    """

    nominal: Any
    low: Any
    high: Any

    def tails(self, count: Array, n: Array) -> tuple[Array, Array]:
        """The log p-values of `count` successes in `n` trials, as two arrays of shape (2, counts).

        The first tests that the rate is above `low`, and below `high`: both must be small to show
        it within the band. The second tests that it is below `low`, and above `high`: either shows
        it beyond. They also hold for unequal chances with this mean, which vary less than equal
        ones.
        """
        under_low, over_low = binomial_tails(count, n, self.low)
        under_high, over_high = binomial_tails(count, n, self.high)
        # No rate can pass an edge that lies outside of 0 to 1.
        over_low = np.where(self.low < 0, -np.inf, over_low)
        under_high = np.where(self.high > 1, -np.inf, under_high)

        within = np.array([over_low, under_high])
        beyond = np.array([under_low, over_high])
        return within, beyond

    def size(self, count: Array, n: Array) -> Array:
        """How far off the rate is on the normal scale, where the band's edges count as 1."""
        centre = ndtri(self.nominal)
        rate = (count + self.nominal) / (n + 1)  # one more trial keeps it from 0 and 1
        gap = ndtri(rate) - centre
        edge = np.where(gap > 0, self.high, self.low)
        return gap / (ndtri(edge) - centre)

    def margin(self) -> float:
        """The distance to the nearer edge, in sds of one outcome midway to that edge."""
        centre = _stabilised(self.nominal)
        return min(abs(_stabilised(edge) - centre) for edge in (self.low, self.high))


def _stabilised(rate: float) -> float:
    """2 arcsin √rate: the scale on which one outcome has an sd of 1, whatever the rate."""
    return 2 * math.asin(math.sqrt(rate))
