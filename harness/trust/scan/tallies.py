"""Sum numbers over the points in each cell of a table, which is most of the scan's work.

A *cell* is one bin of a feature, or one bin of each of two. `bins.py` says what tables are.
"""

import math
from collections.abc import Sequence

import numpy as np

from harness.base.arrays import Array, row_blocks

# With fewer points, the many cells of four features cost more than the passes that they save.
_POINTS_FOR_COUPLES = 30_000


class Tallies:
    """Some terms, each with one number a point, to be summed by the cells of tables.

    Args:
        bins: each point's bin on each feature, from 0 to `n_bins` − 1: (features, points).
    """

    def __init__(self, bins: Array, n_bins: int, terms: Sequence[Array]) -> None:
        self._bins = bins
        self._n_bins = n_bins
        self._n_terms = len(terms)
        # Two terms travel as the parts of one complex array, so that their cell is found once.
        self._packed = np.zeros((math.ceil(len(terms) / 2), bins.shape[1]), complex)
        for position, term in enumerate(terms):
            packed = self._packed[position // 2]
            part = packed.imag if position % 2 else packed.real
            part[:] = term
        self._joint: dict[tuple[int, ...], Array] = {}  # the tallies of two couples, by features

    def of(self, table: Sequence[int]) -> Array:
        """Each cell's count of points, and then its sum of each term: (1 + terms, bins[, bins]).

        The features of the `table` rise.
        """
        if len(table) == 1 or self._bins.shape[1] < _POINTS_FOR_COUPLES:
            return self._by_cell(table)

        # Features 0 and 1 are a couple, as are 2 and 3. One pass over two couples serves all their
        # six tables. These come in the order of their first feature, so earlier ones are dropped.
        first, second = table
        self._joint = {key: joint for key, joint in self._joint.items() if first in key}
        features = next((key for key in self._joint if second in key), None)
        if features is None:
            couples = {first // 2, second // 2}
            features = tuple(each for each in range(len(self._bins)) if each // 2 in couples)
            self._joint[features] = self._by_cell(features)

        axes = [0, 1 + features.index(first), 1 + features.index(second)]
        return np.einsum(self._joint[features], list(range(1 + len(features))), axes)

    def _by_cell(self, features: Sequence[int]) -> Array:
        """As `of`, for any number of features, in one pass over the points."""
        n_cells = self._n_bins ** len(features)
        counts = np.zeros(n_cells)
        sums = np.zeros((len(self._packed), n_cells), complex)
        for points in row_blocks(self._bins.shape[1], width=1):
            cells = self._bins[features[0], points].astype(np.min_scalar_type(n_cells))
            for feature in features[1:]:
                cells *= self._n_bins
                cells += self._bins[feature, points]
            positions = cells.astype(np.intp)
            counts += np.bincount(positions, minlength=n_cells)
            for packed, its_sums in zip(self._packed, sums, strict=True):
                np.add.at(its_sums, positions, packed[points])

        tallies = [counts]
        for its_sums in sums:
            tallies += [its_sums.real, its_sums.imag]
        return np.reshape(tallies[: 1 + self._n_terms], (-1, *[self._n_bins] * len(features)))
