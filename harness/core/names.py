"""Where the user's columns have names, match them by name and not by position."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from harness.base.arrays import Array, as_floats, as_inputs
from harness.base.errors import InputError
from harness.base.wording import listed_quoted

if TYPE_CHECKING:
    from harness.tabular.files.table import Table

# What a user passes for x or y: an array, nested lists, or a table of any library.
Columns: TypeAlias = Any

USUAL_TARGET = "y"


@dataclass(frozen=True)
class ColumnNames:
    """The names of the inputs and of several outputs, in order. Empty where there are none."""

    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, x: Columns, y: Columns, inputs: Sequence[str] = (), outputs: str | Sequence[str] = ()
    ) -> "ColumnNames":
        """The names that are given, or else the data's own. One output needs no matching."""
        output_names = _own_names(y) if isinstance(outputs, str) else _as_text(outputs, y)
        return cls(_as_text(inputs, x), output_names if len(output_names) > 1 else ())

    def read_inputs(self, x: Columns, what: str = "x") -> Array:
        """The inputs in the order of their names, shape (points, features)."""
        return as_inputs(_in_order(x, self.inputs, what), what)

    def read_targets(self, y: Columns, what: str = "y") -> Array:
        """The targets likewise, shape (points,), or (points, outputs)."""
        return as_floats(_in_order(y, self.outputs, what), what)


def element_name(name: str, index: Sequence[int]) -> str:
    """The name of one element of an array, such as `effect[2,0]`. A scalar keeps its own."""
    return f"{name}[{','.join(map(str, index))}]" if len(index) else name


def positions_of(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Where each of the `wanted` stands among the `names`."""
    position = {name: index for index, name in enumerate(names)}
    return [position[name] for name in wanted]


def are_mere_positions(names: Sequence[str]) -> bool:
    """Whether they are 0, 1, 2, ... in any order, as in a DataFrame that was given no names."""
    return set(names) == {str(position) for position in range(len(names))}


def _as_text(given: Sequence[str], data: Columns) -> tuple[str, ...]:
    """The given names, or if there are none, those of the data's columns."""
    names = tuple(map(str, given)) if np.iterable(given) else (str(given),)
    return names or _own_names(data)


def _own_names(data: Columns) -> tuple[str, ...]:
    """The names of the data's columns. Empty unless it has some, and all are different."""
    table = _named_table(data, ())
    if table is None or len(set(table.names)) < len(table.names):
        return ()
    return tuple(table.names)


def _in_order(data: Columns, names: tuple[str, ...], what: str) -> Columns:
    """The columns of these names, as a gate's `lookup` finds them. Others are left out."""
    table = _named_table(data, names)
    if table is None:
        return data
    if not names or tuple(table.names) == names:
        return table.frame

    missing = [name for name in names if not table.has(name)]
    is_unnamed = table.names == [str(position) for position in range(len(table.names))]
    if missing and (is_unnamed or are_mere_positions(names)):
        return table.frame
    found = [] if missing else [table.find(name) for name in names]
    if len(set(found)) < len(names):
        lacking = f": it lacks {listed_quoted(missing)}" if missing else ""
        raise InputError(
            f"{what} has the columns {listed_quoted(table.names)}, but {listed_quoted(names)} are "
            f"needed{lacking}. Rename them, or pass an array with the columns in order."
        )
    return np.column_stack([as_floats(table.column(name), what) for name in found])


def _named_table(data: Columns, names: Sequence[str]) -> "Table | None":
    """The data as a table with named columns. None for data without names."""
    if isinstance(data, np.ndarray) and not data.dtype.names:
        return None
    from harness.tabular.features.frames import named_table  # it imports pandas

    return named_table(data, names)


def named_fields(
    names: ColumnNames, features: Sequence[str], target: str | Sequence[str]
) -> dict[str, Sequence[str]]:
    """The `features` and the `target` that were left open, and that the data's columns name."""
    fields: dict[str, Sequence[str]] = {}
    if not len(features) and not are_mere_positions(names.inputs):
        fields["features"] = names.inputs
    is_target_open = isinstance(target, str) and target == USUAL_TARGET
    if is_target_open and not are_mere_positions(names.outputs):
        fields["target"] = names.outputs
    return fields


def different_names(given: Iterable[object], count: int, what: str) -> tuple[str, ...]:
    """The names as text. `what` they name is for the message, if they are not `count` in all."""
    names = tuple(map(str, given))
    if len(names) != count or len(set(names)) != count:
        raise InputError(f"{what} must hold {count} different names; got {names}.")
    return names


def feature_names(given: Sequence[str], count: int) -> tuple[str, ...]:
    """One name for each of a task's inputs: those given, or else x1, x2, ..."""
    names = tuple(given) or [f"x{index + 1}" for index in range(count)]
    return different_names(names, count, "features")


def target_name(given: str | Sequence[str]) -> str:
    """The name of a task's one target, which may be given as a list of one."""
    if isinstance(given, str):
        return given
    names = given if isinstance(given, list | tuple) else [given]
    return different_names(names, 1, "target")[0]


def target_names(given: str | Sequence[str], count: int) -> tuple[str, ...]:
    """One name for each of several outputs. A single name is numbered, as y1, y2, ..."""
    if isinstance(given, str):
        given = [f"{given}{index + 1}" for index in range(count)]
    return different_names(given, count, "target")
