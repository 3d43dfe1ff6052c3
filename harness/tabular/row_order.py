"""Rows in memory are matched by position. Refuse those whose pandas indexes say otherwise."""

from collections.abc import Mapping
from itertools import combinations
from typing import TYPE_CHECKING, Any

from harness.base.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def refuse_shuffled_rows(given: Mapping[str, Any]) -> None:
    """Refuse arguments, `given` by name, of which two have one index in two orders."""
    indexes = []
    for name, argument in given.items():
        if hasattr(argument, "iloc"):  # a Series or a DataFrame
            indexes.append((name, argument.index))
    for name, argument in given.items():  # a predictive remembers the indexes of its parts
        indexes += [(name, index) for index in getattr(argument, "_pandas_indexes", [])]

    for (name, index), (other_name, other_index) in combinations(indexes, 2):
        if _is_shuffled(index, other_index):
            whose = f"The parts of {name}" if name == other_name else f"{name} and {other_name}"
            raise InputError(
                f"{whose} have the same index in another order, and rows are matched by "
                "position. Align them first, as in y.loc[x.index]."
            )


def _is_shuffled(index: "pd.Index", other: "pd.Index") -> bool:
    return len(index) == len(other) and not index.equals(other) and index.isin(other).all()
