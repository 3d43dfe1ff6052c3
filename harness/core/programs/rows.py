"""Tell whether rows are the same as others, and whether two runs of a program on them agree."""

import jax
import numpy as np

from harness.base.archive import Archive
from harness.base.arrays import Array
from harness.base.tensors import Tensor

_TOLERANCE = 1e-6


def digest_of_rows(*arrays: Array) -> str:
    numbered = {str(position): array for position, array in enumerate(arrays)}
    return Archive({}, {"rows": numbered}).digest()


def is_same(given: Tensor, own: Array) -> bool:
    """Whether any library's array is known to hold these values, perhaps in single precision."""
    if isinstance(given, jax.core.Tracer):
        return False
    values = np.asarray(given)
    expected = own.astype(np.float32) if values.dtype == np.float32 else own
    return np.array_equal(values, expected)


def are_close(first: Tensor, second: Tensor) -> bool:
    """Whether two results have one shape, and agree up to rounding. NaN agrees with NaN."""
    if np.shape(first) != np.shape(second):
        return False
    return np.allclose(first, second, rtol=_TOLERANCE, atol=_TOLERANCE, equal_nan=True)


def broadcasts_to(shape: tuple[int, ...], whole: tuple[int, ...]) -> bool:
    """Whether an array of this shape can be stretched to `whole`, without making that larger."""
    from_the_end = zip(shape[::-1], whole[::-1], strict=False)
    return len(shape) <= len(whole) and all(own in (1, wanted) for own, wanted in from_the_end)
