"""Sets of rows, such as regions or boxes, laid end to end to be tested all at once."""

from collections.abc import Sequence

import numpy as np

from harness.base.arrays import Array


class RowSets:
    """Sets of rows, none empty, that may overlap.

    rows: the row numbers of one set after another. So `values[sets.rows]` is what `sum` and `mean`
        take, and they give one number a set.
    sizes, starts: each set's length, and its first position in `rows`.
    """

    def __init__(self, members: Sequence[Array]) -> None:
        self.rows = np.concatenate(members)
        self.sizes = np.array([len(rows) for rows in members])
        self.starts = np.cumsum(self.sizes) - self.sizes

    def sum(self, values: Array) -> Array:
        if values.dtype == bool:  # whole numbers add faster
            return np.add.reduceat(values, self.starts, dtype=np.uint32).astype(float)
        return np.add.reduceat(values, self.starts, dtype=float)

    def mean(self, values: Array) -> Array:
        return self.sum(values) / self.sizes

    def spread(self, per_set: Array) -> Array:
        """Each set's value, once for each of its rows."""
        return np.repeat(per_set, self.sizes)
