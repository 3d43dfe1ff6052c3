"""The differences between methods' losses, paired by repeat."""

from dataclasses import dataclass

import numpy as np

from harness.base.arrays import Array
from harness.stats.estimates import MIN_REPEATS, Estimate, sd_between_neighbours


@dataclass(frozen=True, eq=False)
class Pairs:
    """One method's loss minus another's, on the repeats that both have: (methods, methods).

    mean, sd: of that difference, over those repeats.
    count: how many they are.
    won: in how many the difference is below 0.
    overlap, row_errors, neighbours_are_alike: as in `rank_over_repeats`.
    """

    mean: Array
    sd: Array
    count: Array
    won: Array
    overlap: float
    row_errors: Estimate | None
    neighbours_are_alike: bool

    @classmethod
    def of(
        cls,
        own: Array,
        rivals: Array,
        *,
        overlap: float,
        row_errors: Estimate | None,
        neighbours_are_alike: bool = False,
    ) -> "Pairs":
        """Set each method's `own` losses against each of the `rivals`: both (methods, repeats)."""
        differences = own[:, None] - rivals[None]
        count = np.sum(~np.isnan(differences), axis=-1)
        won = np.sum(differences < 0, axis=-1)
        with np.errstate(all="ignore"):  # a pair may share one repeat, or none
            mean = np.nansum(differences, axis=-1) / count
            squares = np.nansum((differences - mean[..., None]) ** 2, axis=-1)
            sd = np.sqrt(squares / (count - 1))
        if neighbours_are_alike:
            sd = sd_between_neighbours(differences)
        return cls(mean, sd, count, won, overlap, row_errors, neighbours_are_alike)

    @property
    def is_tested(self) -> Array:
        """A mask of the pairs of two methods that share enough repeats for a test."""
        is_itself = np.eye(len(self.mean), dtype=bool)
        return (self.count >= MIN_REPEATS) & ~is_itself

    def excess(self) -> Estimate:
        """Each pair's mean difference, with its error from the repeats and from the rows."""
        estimate = self._estimate(self.mean, self.sd, self.count)
        return estimate if self.row_errors is None else estimate + self.row_errors

    def excess_after(self, repeats: Array, rival: int) -> Estimate:
        """The excess over one rival, after each number of `repeats` with the same mean and sd.

        The result is (numbers, methods).
        """
        mean = self.mean[:, rival]
        sd = self.sd[:, rival]
        estimate = self._estimate(mean, sd, repeats[:, None])
        return estimate if self.row_errors is None else estimate + self.row_errors[:, rival]

    def _estimate(self, mean: Array, sd: Array, count: Array) -> Estimate:
        if self.neighbours_are_alike:
            return Estimate.over_neighbours(mean, sd, count)
        return Estimate.over_repeats(mean, sd, count, self.overlap)
