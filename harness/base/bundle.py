"""Many arrays as one run of bytes, from which each comes back exactly.

An archive takes about 0.1 ms for each of its arrays, however small, and a score has dozens. An
array whose values all fit into a narrower type is stored in that, and one of 0 and 1 as bits.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from harness.base.arrays import Array

_BITS = np.dtype(bool)
_NARROW_TYPES = (_BITS, np.dtype(np.int16), np.dtype(np.float32))  # narrowest first
_FEWEST_NARROWED = 1000  # values. With fewer, the trial costs more than it saves
_PROBED = 16  # values, which rule out most types at once
_BITS_A_BYTE = 8


class Layout(NamedTuple):
    """How one array lies in a bundle. Its `order` is kept, since that of a sum follows it."""

    dtype: str
    stored_dtype: str
    shape: tuple[int, ...]
    order: Literal["C", "F"]


def bundled(arrays: Iterable[Array]) -> tuple[list[Layout], Array]:
    """Each array's layout, and the bytes of all."""
    layouts = []
    parts = []
    for array in arrays:
        is_by_column = array.flags.f_contiguous and not array.flags.c_contiguous
        order: Literal["C", "F"] = "F" if is_by_column else "C"
        stored = _narrowest(array.ravel(order))
        layouts.append(Layout(array.dtype.str, stored.dtype.str, array.shape, order))
        parts.append(np.packbits(stored) if stored.dtype == _BITS else stored.view(np.uint8))
    return layouts, np.concatenate([np.empty(0, np.uint8), *parts])


def unbundled(layouts: Iterable[Layout], content: Array) -> Iterator[Array]:
    """The arrays that were `bundled`, each in memory of its own."""
    start = 0
    for layout in layouts:
        size = math.prod(layout.shape)
        stored_dtype = np.dtype(layout.stored_dtype)
        if stored_dtype == _BITS:
            end = start + math.ceil(size / _BITS_A_BYTE)
            stored = np.unpackbits(content[start:end], count=size)
        else:
            end = start + size * stored_dtype.itemsize
            stored = content[start:end].view(stored_dtype)

        yield stored.reshape(layout.shape, order=layout.order).astype(layout.dtype)
        start = end


def _narrowest(values: Array) -> Array:
    """A flat array in the narrowest type that gives back all its bits."""
    if len(values) < _FEWEST_NARROWED or values.dtype.kind not in "iuf":
        return values
    with np.errstate(all="ignore"):  # a value need not fit
        for dtype in _NARROW_TYPES:
            is_narrower = dtype.itemsize < values.itemsize
            if is_narrower and _survives(values[:_PROBED], dtype) and _survives(values, dtype):
                return values.astype(dtype)
    return values


def _survives(values: Array, dtype: np.dtype) -> bool:
    return values.astype(dtype).astype(values.dtype).tobytes() == values.tobytes()
