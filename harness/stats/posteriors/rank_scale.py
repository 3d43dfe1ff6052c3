"""Turn draws into normal scores, by their ranks among a reference's draws."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from harness.base.arrays import Array
from harness.base.records import Record

# Evenly spaced in the score, so interpolating between them moves no score by more than 0.04.
_KNOTS = 256


@dataclass(frozen=True, eq=False)
class RankScale(Record):
    """The map z = Φ⁻¹((rank + ½)/(N + 1)) of each quantity, from a few of the N sorted draws.

    Draws of the reference's own distribution get standard normal scores, however heavy its tails.

    size: N.
    knots: some order statistics, shape (quantities, knots).
    below, up_to: for each knot, how many draws are less than it, and how many are not greater.
    """

    size: int
    knots: Array
    below: Array
    up_to: Array

    @classmethod
    def of(cls, draws: Array) -> Self:
        """The scale of a reference's `draws`, which have shape (draws, quantities)."""
        size, quantities = draws.shape
        largest = _score_of_rank(size, size)
        shares = ndtr(np.linspace(-largest, largest, _KNOTS))
        positions = np.unique(np.round(shares * (size - 1)).astype(int))
        positions = np.union1d(positions, [0, size - 1])

        knots = np.empty((quantities, len(positions)))
        below = np.empty(knots.shape, np.int32)
        up_to = np.empty(knots.shape, np.int32)
        for quantity in range(quantities):
            ordered = np.sort(draws[:, quantity])
            knots[quantity] = ordered[positions]
            below[quantity] = np.searchsorted(ordered, knots[quantity], side="left")
            up_to[quantity] = np.searchsorted(ordered, knots[quantity], side="right")
        return cls(size, knots, below, up_to)

    @property
    def largest_score(self) -> float:
        """The score of a draw above all of the reference's."""
        return float(_score_of_rank(self.size, self.size))

    def take(self, quantities: Array) -> Self:
        """The scale of only the quantities at these positions."""
        return type(self)(
            size=self.size,
            knots=self.knots[quantities],
            below=self.below[quantities],
            up_to=self.up_to[quantities],
        )

    def scores(self, draws: Array) -> Array:
        """The scores, (quantities, draws), of `draws`, (draws, quantities). NaN ranks lowest.

        A draw that ties with several of the reference's takes a random rank among them, so that
        a quantity with few values has standard normal scores too.
        """
        rng = np.random.default_rng(0)
        # The score steps up at each knot, so each is given twice.
        ranks = np.stack([self.below, self.up_to], axis=-1).reshape(len(self.knots), -1)
        heights = _score_of_rank(ranks, self.size)
        most_tied = np.max(self.up_to - self.below, axis=1)

        scores = np.empty(draws.shape[::-1])
        for quantity, values in enumerate(np.ascontiguousarray(draws.T)):
            knots = self.knots[quantity]
            scores[quantity] = np.interp(values, np.repeat(knots, 2), heights[quantity])
            if most_tied[quantity] > 1:
                nearest = np.searchsorted(knots, values).clip(max=len(knots) - 1)
                is_tied = knots[nearest] == values
                lowest = self.below[quantity, nearest[is_tied]]
                highest = self.up_to[quantity, nearest[is_tied]]
                drawn = rng.integers(lowest, highest, endpoint=True)
                scores[quantity, is_tied] = _score_of_rank(drawn, self.size)
        scores[np.isnan(scores)] = -self.largest_score
        return scores


def _score_of_rank(rank: Array | int, size: int) -> Array:
    return ndtri((rank + 0.5) / (size + 1))
