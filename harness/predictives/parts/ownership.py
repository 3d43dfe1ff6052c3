"""A prediction's arrays are its own: nobody can edit them once it is made.

Evaluations and gates keep the prediction and read it later, so an array that the caller went on
to change would change them too.
"""

from collections.abc import Iterator

import numpy as np

from harness.base.arrays import Array


def owned(array: Array) -> Array:
    """A read-only array with these values. It is a copy, unless nobody can write to `array`."""
    if all(map(_is_read_only, _holders(array))):
        return array
    return sealed(np.array(array))


def sealed(array: Array) -> Array:
    """Make an array that nobody else holds read-only, so that `owned` need not copy it."""
    for holder in _holders(array):
        if isinstance(holder, np.ndarray):
            holder.flags.writeable = False
    return array


def _holders(array: Array) -> Iterator[object]:
    """The array, then whatever it is a view of, down to the owner of the memory."""
    holder: object = array
    while holder is not None:
        yield holder
        holder = holder.base if isinstance(holder, np.ndarray) else None


def _is_read_only(holder: object) -> bool:
    """Whether it is a read-only NumPy array. A tensor or a mapped file may always change."""
    return isinstance(holder, np.ndarray) and not holder.flags.writeable
