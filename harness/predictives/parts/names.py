"""The names that a DataFrame or an xarray carries, and how they are matched to other names."""

import re
from collections.abc import Iterator, Sequence
from itertools import product, takewhile
from typing import Any

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import listed_quoted

DRAW_DIMENSIONS = ("chain", "draw", "sample")
_NUMBER = r"\d+(?:\.\d+)?"
_PIECE = re.compile(rf"{_NUMBER}|[^\W\d_]+|.", re.DOTALL)  # a number, a word or any other sign


def column_names(values: Any) -> list[str]:
    """Those of a DataFrame, or an xarray's labels along its second dimension. Otherwise none."""
    if hasattr(values, "dims"):
        labels = values.indexes.get(values.dims[1], ()) if len(values.dims) > 1 else ()
    else:
        labels = getattr(values, "column_names", None) or getattr(values, "columns", ())
    return [str(label) for label in labels]


def stated_names(values: Any) -> list[str]:
    """`column_names`, unless they are the 0, 1, 2, ... of a DataFrame that was given none."""
    names = column_names(values)
    return [] if names == [str(position) for position in range(len(names))] else names


def name_of(column: Any) -> str:
    """That of a Series, or of a DataFrame with one column. Otherwise it is empty."""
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
        if (order := matched(given, wanted)) is not None:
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
    for ours, theirs in ((list(given), list(wanted)), (bare(given), bare(wanted))):
        positions = {name: position for position, name in enumerate(ours)}
        if len(positions) == len(ours) and sorted(ours) == sorted(theirs):
            return np.array([positions[name] for name in theirs])
    return None


def readings(names: Sequence[str]) -> Iterator[list[str]]:
    """The names as they stand, then without more and more of what they share at either end."""
    pieces = [_PIECE.findall(name) for name in names]
    at_start = _shared_count(pieces)
    at_end = _shared_count([each[::-1] for each in pieces])
    for start, end in product(range(at_start + 1), range(at_end + 1)):
        if start + end < min(map(len, pieces)) or start + end == 0:
            yield ["".join(each[start : len(each) - end]) for each in pieces]


def bare(names: Sequence[str]) -> list[str]:
    """What tells the names apart, spelled in one way."""
    *_, barest = readings(names)
    return [_key(name) for name in barest]


def _shared_count(pieces: list[list[str]]) -> int:
    is_shared = (len(set(each)) == 1 for each in zip(*pieces, strict=False))
    return len(list(takewhile(bool, is_shared)))


def _key(name: str) -> str:
    """Case and spacing do not matter, and 1.0 is 1."""
    words = re.sub(r"[\s_]+", " ", name).strip().casefold()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", words)


def _go_by_position(given: Sequence[str], wanted: Sequence[str]) -> bool:
    """Whether the names say nothing of each other. A wrong number of them is refused elsewhere."""
    if len(given) == len(wanted) == 1 or (_are_numbered(given) and _are_numbered(wanted)):
        return True
    is_any_shared = bool(set(bare(given)) & set(bare(wanted)))
    return (_are_numbered(given) or _are_numbered(wanted)) and not is_any_shared


def _are_numbered(names: Sequence[str]) -> bool:
    """Whether they only count up, from 0 or from 1."""
    numbers = [str(number) for number in range(len(names) + 1)]
    return bare(names) in (numbers[:-1], numbers[1:])
