"""From columns such as `Sigma.2.1` or `Sigma[2,1]` to arrays by name.

An element is placed by its indices and never by its column's position, so column-major and
row-major files give the same arrays.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import listed_quoted, quoted

_BRACKETS = r"(?:\[ *\d+(?: *, *\d+)* *\])+"  # theta[1], Sigma[1, 2], and Julia's x[1][2]
_DOTS = r"(?:\.\d+)+\.?"  # Stan's Sigma.1.2, and R's theta.1. for theta[1]
# "Sigma[1, 2]" has the name "Sigma" and the indices "[1, 2]".
_ELEMENT = re.compile(rf"(?P<name>.+?) ?(?P<indices>{_BRACKETS}|{_DOTS})", re.ASCII)
_INDEX = re.compile(r"\d+")  # "1" and "2" in "[1, 2]"

Index = tuple[int, ...]


class Element(NamedTuple):
    """What a column's name says. A scalar has no indices."""

    name: str
    indices: Index


class NamedArrays(NamedTuple):
    """`values` have shape (draws, ...). `notes` name what was left out."""

    values: dict[str, Array]
    notes: list[str]


def element_of(column: str) -> Element:
    match = _ELEMENT.fullmatch(column)
    if match is None:
        return Element(column, ())
    indices = tuple(int(digits) for digits in _INDEX.findall(match["indices"]))
    return Element(match["name"], indices)


def is_engines_own(column: str) -> bool:
    """Whether a column is no parameter: Stan and PyMC end such names in two underscores."""
    return element_of(column).name.endswith("__")


def name_in_tree(name: str) -> str:
    """A parameter's name in ArviZ's layout, where a slash would make a group."""
    if name in ("chain", "draw"):  # these are its dimensions
        return f"{name}_"
    return name.replace("/", "::")


def gather(columns: Mapping[str, Array], source: str) -> NamedArrays:
    """Join the columns of each name into one array. One that lacks elements is left out."""
    values = {}
    incomplete = []
    for name, elements in _columns_by_name(columns, source).items():
        array = _array_of({index: columns[column] for index, column in elements.items()})
        if array is None:
            incomplete.append(name)
        else:
            values[name] = array

    notes = []
    if incomplete:
        notes.append(f"Left out, as some elements are missing: {listed_quoted(incomplete)}.")
    return NamedArrays(values, notes)


def _columns_by_name(columns: Iterable[str], source: str) -> dict[str, dict[Index, str]]:
    """For each name, the column of each of its elements.

    No two may be the same element, or have different numbers of indices.
    """
    by_name: dict[str, dict[Index, str]] = defaultdict(dict)
    for column in columns:
        name, index = element_of(column)
        elements = by_name[name]
        first_index = next(iter(elements), index)
        if index in elements or len(index) != len(first_index):
            other = elements.get(index, elements[first_index])
            raise InputError(
                f"{quoted(other)} and {quoted(column)} in {source} cannot both be part of "
                f"{quoted(name)}. Rename or remove one."
            )
        elements[index] = column
    return by_name


def _array_of(elements: Mapping[Index, Array]) -> Array | None:
    """The elements' draws as one array of shape (draws, ...). None unless they fill one.

    The indices count from 0 if one of them is 0, and else from 1.
    """
    if () in elements:  # a scalar
        return elements[()]
    first = 0 if any(0 in index for index in elements) else 1
    shape = [max(along_axis) + 1 - first for along_axis in zip(*elements, strict=True)]
    if math.prod(shape) != len(elements):
        return None

    row_major = np.stack([elements[index] for index in sorted(elements)], axis=1)
    draws, _, *element_shape = row_major.shape  # in JSON, an element may be an array itself
    return row_major.reshape(draws, *shape, *element_shape)
