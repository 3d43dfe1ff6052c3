"""Two ways to store a large array in less room, with an error that is known to be small."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.base.arrays import Array, evenly_spaced
from harness.base.records import Record

FEWEST_NUMBERS = 10_000  # a smaller array is not worth it
_SAMPLED_ROWS = 48  # from which a basis is found
_LARGEST_RANK = 24
_NO_DIRECTION = 1e-13  # a singular value below this share of the largest is rounding


@dataclass(frozen=True, eq=False)
class Stepped(Record):
    """Draws along the last axis, as `centre + step * counts`, with whole numbers as the counts.

    With 16 bits a draw moves by at most 1/65,000 of its row's range, whatever the units. The step
    is a power of two and the centre a multiple of it, so whole numbers stay whole.
    """

    centre: Array
    step: Array
    counts: Array

    @classmethod
    def of(
        cls,
        draws: Array,
        largest_step: Array | float = np.inf,
        dtype: type[np.signedinteger] = np.int16,
    ) -> Self | None:
        """None for few draws, and for those that would need more than the `largest_step`."""
        if draws.size < FEWEST_NUMBERS:
            return None
        low = draws.min(axis=-1, keepdims=True).astype(float)
        high = draws.max(axis=-1, keepdims=True).astype(float)
        most_steps = np.iinfo(dtype).max - 1  # on either side. Rounding the centre takes one more
        with np.errstate(all="ignore"):  # a range may be 0, or beyond double precision
            reach = (high - low) / 2
            step = np.exp2(np.ceil(np.log2(reach / most_steps)))
            step = np.maximum(step, np.spacing(np.abs(low)))
            centre = np.rint((low + reach) / step) * step
        if not (np.isfinite(centre).all() and (step <= largest_step).all()):
            return None
        return cls(centre, step, np.rint((draws - centre) / step).astype(dtype))

    def values(self) -> Array:
        return self.centre + self.step * self.counts


@dataclass(frozen=True, eq=False)
class LowRank(Record):
    """A matrix whose rows all combine the same few, as `first + coefficients @ basis`.

    A formula gives such a one, as for a mixture over the quantiles of a noise sd.
    """

    first: Array  # the first column, so that an offset costs no digits
    coefficients: Array
    basis: Array

    @classmethod
    def of(cls, matrix: Array, largest_error: Array) -> Self | None:
        """None for a small matrix, and for one that a few rows do not give closely enough."""
        if matrix.size < FEWEST_NUMBERS or min(matrix.shape) < _SAMPLED_ROWS:
            return None
        first = matrix[:, :1].astype(float)
        sampled = evenly_spaced(len(matrix), _SAMPLED_ROWS)
        _, sizes, directions = np.linalg.svd(matrix[sampled] - first[sampled], full_matrices=False)

        # Directions that are within the error allowed would only describe the rounding.
        least_size = max(_NO_DIRECTION * sizes[0], largest_error.min() / _SAMPLED_ROWS)
        basis = directions[sizes > least_size]
        if len(basis) > _LARGEST_RANK:
            return None
        found = cls(first, (matrix - first) @ basis.T, basis)
        return found if (np.abs(found.values() - matrix) <= largest_error).all() else None

    def values(self) -> Array:
        return self.first + self.coefficients @ self.basis


StoredArray = Array | Stepped | LowRank


def restored_array(stored: StoredArray) -> Array:
    return stored.values() if isinstance(stored, Stepped | LowRank) else stored
