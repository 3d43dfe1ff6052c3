"""Turn NumPy, pandas, torch and JAX values into checked NumPy arrays."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.base.errors import InputError

Array = NDArray[Any]

SINGLE_PRECISION = 2e-7  # a number may differ by this share after a trip through float32

_NOT_REAL_KINDS = "cmM"  # NumPy's letters for complex numbers, durations and dates
_VALUES_PER_BLOCK = 32_768  # a block and its temporaries stay in the processor's cache


def as_floats(values: Any, name: str, *, keep_single: bool = False) -> Array:
    """`values` as float64, without a copy where possible. Missing and masked ones become NaN.

    `name` is what an error calls them. `keep_single` leaves float32 alone.
    """
    if is_list_of_rich_arrays(values):
        values = [as_floats(row, name, keep_single=keep_single) for row in values]
    if hasattr(values, "toarray"):  # a sparse matrix
        values = values.toarray()
    if hasattr(values, "detach"):  # a torch tensor
        values = values.detach().cpu()
        if values.element_size() < 4:  # NumPy has no bfloat16
            values = values.float()
        values = values.numpy()

    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        array = np.asarray(values)
        if array.dtype.kind in _NOT_REAL_KINDS:
            raise TypeError(f"its type is {array.dtype}")
        if keep_single and array.dtype == np.float32:
            return array
        return _as_doubles(array)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers ({error}).") from None


def _as_doubles(array: Array) -> Array:
    try:
        return array.astype(np.float64, copy=False)
    except (TypeError, OverflowError):  # one odd cell need not stop the others
        return np.array([as_float(cell) for cell in array.flat]).reshape(array.shape)


def as_float(cell: float | Real | Decimal | None) -> float:
    """As `float`, but a missing value is NaN, and a whole number beyond its range is infinite."""
    # By name, so that arrays can be read without importing pandas.
    if cell is None or type(cell).__name__ == "NAType":
        return np.nan
    try:
        return float(cell)
    except OverflowError:
        return -np.inf if cell < 0 else np.inf


def is_list_of_rich_arrays(values: object) -> bool:
    """Whether it is a list of tensors or masked arrays, which NumPy would refuse or unmask."""
    if not isinstance(values, list | tuple):
        return False
    kinds = set(map(type, values))
    return any(hasattr(kind, "detach") or issubclass(kind, np.ma.MaskedArray) for kind in kinds)


def as_flat(values: object, name: str) -> Array:
    """One value a point, which may be NaN. A column (n, 1) is the same as a flat array."""
    array = as_floats(values, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{name} must hold one number a point, shape (n,); got {array.shape}.")
    return array


def as_vector(values: object, name: str) -> Array:
    """One finite number a point, shape (points,)."""
    array = as_flat(values, name)
    require(np.isfinite(array), array, f"{name} must be finite")
    return array


def as_inputs(values: object, name: str) -> Array:
    """Inputs as (points, features). A flat array is one feature."""
    array = as_floats(values, name)
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2:
        raise InputError(f"{name} must have shape (points, features); got {array.shape}.")
    return array


def require(valid: Array, values: Array, rule: str) -> None:
    """Raise an `InputError` unless all `values` are `valid`, naming the first row that is not."""
    if not valid.all():
        raise InputError(broken_rule(valid, values, rule))


def broken_rule(valid: Array, values: Array, rule: str) -> str:
    """The message for `values` that are not all `valid`."""
    if valid.ndim == 0:
        return f"{rule}, but it is {float(values):g}."
    first = np.unravel_index(np.argmin(valid), valid.shape)
    return f"{rule}, but row {first[0]} (counting from 0) holds {values[first]:.9g}."


def require_labels(y: Array, name: str) -> None:
    require((y == 0) | (y == 1), y, f"{name} must be 0 or 1 for a Bernoulli likelihood")


def join_columns(parts: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """The arrays that every part has, each laid end to end."""
    shared = [name for name in parts[0] if all(name in part for part in parts)]
    return {name: np.concatenate([part[name] for part in parts]) for name in shared}


def evenly_spaced(total: int, most: int) -> Array:
    """At most `most` distinct indices spread over range(total)."""
    return np.linspace(0, total, min(total, most), endpoint=False).astype(int)


def row_blocks(rows: int, width: int) -> Iterator[slice]:
    """Slices that work through a (rows, width) array in little memory."""
    step = max(1, _VALUES_PER_BLOCK // width)
    return (slice(start, start + step) for start in range(0, rows, step))


def narrowed(values: Array) -> Array:
    """Doubles in single precision, if that changes none of them. Otherwise as they are."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    return single if np.array_equal(single, values, equal_nan=True) else values


def without_last_digits(values: Array) -> Array:
    """Rounded to single precision, so that a greedy learner does not follow rounding errors."""
    return values.astype(np.float32).astype(float)
