"""Bets are settled in rounds of a fixed number of rows, so that batches of any size agree."""

from dataclasses import dataclass

import numpy as np

from harness.base.arrays import Array

ROUND = 20  # rows


@dataclass(frozen=True)
class Rounds:
    """How `new` rows fall into rounds, after `before` others.

    The first of the rounds may have been begun by earlier rows. The last is always the one that
    stays open, even if it is empty.
    """

    before: int
    new: int

    @property
    def offset(self) -> int:
        """The rows that the first round holds already."""
        return self.before % ROUND

    @property
    def numbers(self) -> Array:
        """The numbers of the rounds that the new rows complete, counted from 0."""
        return np.arange(self.before // ROUND, (self.before + self.new) // ROUND)

    def split(self, values: Array) -> Array:
        """Reshape (rows, ...) to (rounds, ROUND, ...), with 0 for the rows of other batches."""
        count = len(self.numbers) + 1
        padded = np.zeros((count * ROUND, *values.shape[1:]))
        padded[self.offset : self.offset + self.new] = values
        return padded.reshape(count, ROUND, *values.shape[1:])
