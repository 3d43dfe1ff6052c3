"""Boosted trees as plain arrays, so that a gate needs no library's objects to be stored or used."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.base.arrays import Array, row_blocks
from harness.base.records import Record

LEAVES = 6  # of one tree
CUTS = LEAVES - 1
CODES = np.arange(2**CUTS)  # every way in which a row can fall on the two sides of each cut
_MANY_ROWS = 4000  # from here on, the trees are evaluated one by one


@dataclass(frozen=True, eq=False)
class Trees(Record):
    """A sum of small trees. `feature` and `cut` are (trees, cuts).

    Each cut that a row exceeds sets one bit of a code, and `value[tree, code]` is the row's leaf.
    That takes no walk down the tree, so all trees are evaluated at once.
    """

    feature: Array
    cut: Array
    value: Array

    @classmethod
    def none(cls, count: int = 0) -> "Trees":
        """So many trees that add nothing."""
        return cls(
            feature=np.zeros((count, CUTS), np.int32),
            cut=np.zeros((count, CUTS), np.float32),
            value=np.zeros((count, len(CODES)), np.float32),
        )

    @classmethod
    def joined(cls, parts: Sequence["Trees"], weights: Array) -> "Trees":
        """The weighted sum of the parts."""
        kept = [cls.none()]
        for part, weight in zip(parts, weights.astype(np.float32), strict=True):
            if weight:
                kept.append(cls(part.feature, part.cut, weight * part.value))
        return cls(
            feature=np.concatenate([part.feature for part in kept]),
            cut=np.concatenate([part.cut for part in kept]),
            value=np.concatenate([part.value for part in kept]),
        )

    def predict(self, x: Array) -> Array:
        """The sum of all trees in each row of `x`."""
        if not len(self.value):
            return np.zeros(len(x))
        if len(x) >= _MANY_ROWS:
            return self._tree_by_tree(x)
        return self._all_trees_at_once(x)

    def _all_trees_at_once(self, x: Array) -> Array:
        total = np.zeros(len(x))
        count = len(self.value)
        starts = np.arange(count, dtype=np.int32)[:, None] * len(CODES)  # in the flat values
        for rows in row_blocks(len(x), max(count // 8, 1)):
            columns = np.ascontiguousarray(x[rows].T, dtype=np.float32)
            code = np.zeros((count, columns.shape[1]), np.uint8)
            for bit in reversed(range(CUTS)):
                code += code  # shifts the bits, faster than << does
                code += columns[self.feature[:, bit]] > self.cut[:, bit, None]
            total[rows] = self.value.take(starts + code).sum(axis=0, dtype=float)
        return total

    def _tree_by_tree(self, x: Array) -> Array:
        """The same sum. With many rows it is several times quicker, since all stays in cache."""
        total = np.zeros(len(x))
        trees = list(zip(self.feature.tolist(), self.cut, self.value.astype(float), strict=True))
        for rows in row_blocks(len(x), 1):
            columns = np.ascontiguousarray(x[rows].T, dtype=np.float32)
            for features, cuts, values in trees:
                code = np.zeros(columns.shape[1], np.uint8)
                for bit in reversed(range(CUTS)):
                    code += code
                    code += (columns[features[bit]] > cuts[bit]).view(np.uint8)
                total[rows] += values.take(code, mode="wrap")  # spares the check of bounds
        return total
