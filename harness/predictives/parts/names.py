"""The names that a DataFrame or an xarray carries, and how they are matched to other names."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import listed_quoted

DRAW_DIMENSIONS = ("chain", "draw", "sample")  # those of an xarray that hold draws
_NUMBER = r"\d+(?:\.\d+)?"
_PIECE = re.compile(rf"{_NUMBER}|[^\W\d_]+|.", re.DOTALL)  # a number, a word or any other sign


def column_names(values: Any) -> list[str]:
    """The names of a table's columns, or an xarray's labels along its second dimension.

    The list is empty for anything else, such as a NumPy array.
    """
    if not hasattr(values, "dims"):
        labels = getattr(values, "column_names", None) or getattr(values, "columns", ())
    elif len(values.dims) > 1:
        labels = values.indexes.get(values.dims[1], ())
    else:
        labels = ()
    return [str(label) for label in labels]


def stated_names(values: object) -> list[str]:
    """`column_names`, unless they are the 0, 1, 2, ... of a DataFrame that was given none."""
    names = column_names(values)
    default_names = [str(position) for position in range(len(names))]
    return [] if names == default_names else names


def name_of(column: object) -> str:
    """The name of a Series, or of a DataFrame's only column. Otherwise it is empty."""
    names = stated_names(column) or [getattr(column, "name", "")]
    return names[0] if len(names) == 1 and isinstance(names[0], str) else ""


def row_labels(values: Any) -> Any:
    """The pandas index along the points, or None."""
    if hasattr(values, "iloc"):
        return values.index
    if not hasattr(values, "dims") or not hasattr(values, "indexes"):
        return None
    others = [name for name in values.dims if name not in (*DRAW_DIMENSIONS, "quantile")]
    return values.indexes.get(others[0]) if others else None


def order_by_name(given: Sequence[str], *references: Sequence[str], whose: str) -> Array:
    """For each name of a reference, the position in `given` of the column that bears it.

    `mean_NO2` and `mean_CO` bear the names `NO2` and `CO`. Columns that are only numbered, as `m1`
    and `m2` are, go by position. Several `references` name the same things, in the same order, in
    different ways. `whose` introduces the first in a message.
    """
    known = [names for names in references if names]
    for wanted in known:
        order = matched(given, wanted)
        if order is not None:
            return order
    for wanted in known:
        if not _go_by_position(given, wanted):
            raise InputError(
                f"The prediction's columns are {listed_quoted(given)}, but {whose} are "
                f"{listed_quoted(wanted)}. Name them alike; or, to match by position, pass the "
                "prediction as an array (.to_numpy())."
            )
    return np.arange(len(given))


def matched(given: Sequence[str], wanted: Sequence[str]) -> Array | None:
    """As `order_by_name`, but None unless every name has its match."""
    if not given or not wanted:
        return None
    for ours, theirs in (
        (list(given), list(wanted)),
        (distinguishing_parts(given), distinguishing_parts(wanted)),
    ):
        positions = {name: position for position, name in enumerate(ours)}
        if len(positions) == len(ours) and sorted(ours) == sorted(theirs):
            return np.array([positions[name] for name in theirs])
    return None


def readings(names: Sequence[str]) -> Iterator[list[str]]:
    """The names as they stand, then without more and more of what they share at either end.

    For `p_cat` and `p_dog`, these are followed by `_cat` and `_dog`, and by `cat` and `dog`.
    """
    split_names = [_PIECE.findall(name) for name in names]
    shared_at_start = _shared_count(split_names)
    shared_at_end = _shared_count([pieces[::-1] for pieces in split_names])
    fewest_pieces = min(map(len, split_names))
    for from_start, from_end in product(range(shared_at_start + 1), range(shared_at_end + 1)):
        dropped = from_start + from_end
        if dropped == 0 or dropped < fewest_pieces:  # something of each name must be left
            yield ["".join(pieces[from_start : len(pieces) - from_end]) for pieces in split_names]


def distinguishing_parts(names: Sequence[str]) -> list[str]:
    """What tells the names apart, spelled in one way."""
    barest = list(readings(names))[-1]
    return [_normalised(name) for name in barest]


def _shared_count(split_names: list[list[str]]) -> int:
    """How many pieces all names have in common at their start."""
    count = 0
    for pieces in zip(*split_names, strict=False):
        if len(set(pieces)) > 1:
            break
        count += 1
    return count


def _normalised(name: str) -> str:
    """The name in a spelling in which case and spacing do not matter, and 1.0 is 1."""
    words = re.sub(r"[\s_]+", " ", name).strip().casefold()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", words)


def _go_by_position(given: Sequence[str], wanted: Sequence[str]) -> bool:
    """Whether the names say nothing of each other. A wrong number of them is refused elsewhere."""
    if len(given) == len(wanted) == 1 or (_are_numbered(given) and _are_numbered(wanted)):
        return True
    is_any_shared = bool(set(distinguishing_parts(given)) & set(distinguishing_parts(wanted)))
    return (_are_numbered(given) or _are_numbered(wanted)) and not is_any_shared


def _are_numbered(names: Sequence[str]) -> bool:
    """Whether they only count up, from 0 or from 1."""
    numbers = [str(number) for number in range(len(names) + 1)]
    return distinguishing_parts(names) in (numbers[:-1], numbers[1:])
