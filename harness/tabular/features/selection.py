"""Decide which of a table's columns are inputs, with a note on each that is left out."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.base.errors import InputError
from harness.base.wording import counted, exact, listed_quoted, quoted
from harness.tabular.features.added_columns import added_by_lookup
from harness.tabular.features.constants import Constant
from harness.tabular.features.inputs import Input, Unusable, read_input
from harness.tabular.features.looks import has_group_name, holds_groups
from harness.tabular.files.spelling import name_key
from harness.tabular.files.table import Table

_MOST_NOTES_IN_ERROR = 5
# The `name_key` of "", of pandas' "Unnamed: 0", or of Parquet's "__index_level_0__".
_NO_NAME = re.compile(r"|unnamed: \d+(\.\d+)?|index level \d+")


@dataclass(frozen=True)
class Selection:
    """The inputs, the columns with a single value, be they inputs or not, and notes."""

    inputs: list[Input]
    constants: list[Constant]
    notes: list[str]

    def use(self, column: Input) -> None:
        """Add an input, with its notes."""
        self.inputs.append(column)
        self.notes.extend(column.notes)
        gaps = int(np.isnan(column.values).sum())
        if gaps:
            self.notes.append(
                f"Column {quoted(column.name)} lacks {counted(gaps, 'value')}; the rows are kept."
            )


class NoInputs(InputError):
    """No column can serve as an input. The `selection`'s notes say why each was left out."""

    def __init__(self, source: str, selection: Selection) -> None:
        sentences = [
            f"There is no usable input column in {source}.",
            *selection.notes[:_MOST_NOTES_IN_ERROR],
            "Add the model's inputs as columns, or name the ones to use with --features.",
        ]
        super().__init__(" ".join(sentences))
        self.selection = selection


def select_inputs(
    table: Table,
    features: Sequence[str] | None,
    *,
    taken: Collection[str] = (),
    keep_constants: bool = False,
    keep_groups: bool = False,
) -> Selection:
    """The columns named in `features`, or else every usable one that is not `taken`.

    `keep_groups` is for a NumPyro model, which may index its parameters by a column of groups.
    """
    if features is None:
        selection = _usable_columns(
            table, taken, keep_constants=keep_constants, keep_groups=keep_groups
        )
    else:
        selection = _named_columns(table, features)
    if not selection.inputs:
        raise NoInputs(table.source, selection)
    return selection


def _named_columns(table: Table, features: Sequence[str]) -> Selection:
    """The columns that the user named. Each is used or refused, never left out."""
    selection = Selection(inputs=[], constants=[], notes=[])
    for name in find_columns(table, features):
        try:
            column = read_input(table, name, is_named=True)
        except Unusable as reason:
            raise InputError(
                f"Column {quoted(name)} of {table.source} cannot be an input: {reason}. "
                "Leave it out of the features."
            ) from None
        if constant := _as_constant(column):
            selection.constants.append(constant)
        selection.use(column)
    return selection


def _usable_columns(
    table: Table, taken: Collection[str], *, keep_constants: bool, keep_groups: bool
) -> Selection:
    """Every column that is not `taken` and can be an input."""
    selection = Selection(inputs=[], constants=[], notes=[])
    added = [name for name in added_by_lookup(table) if name not in taken]
    if added:
        selection.notes.append(f"Left out what lookup wrote or repaired: {listed_quoted(added)}.")

    for position, name in enumerate(table.names):
        if name in taken or name in added:
            continue
        try:
            if _NO_NAME.fullmatch(name_key(name)):
                raise Unusable("it has no name, like a saved index")
            column = read_input(table, name, is_named=False)
            if not keep_groups and _holds_groups(column):
                raise Unusable("it looks like an id")
            if constant := _as_constant(column):
                selection.constants.append(constant)
                if not keep_constants:
                    raise Unusable("it is constant")
        except Unusable as reason:
            shown = quoted(name) if name else position + 1
            selection.notes.append(f"Left out column {shown}: {reason}.")
        else:
            selection.use(column)
    return selection


def find_columns(table: Table, features: Sequence[str]) -> list[str]:
    """The table's spelling of each name. No column may be named twice."""
    names = [table.find(name) for name in as_names(features)]
    index = pd.Index(names)
    repeated = index[index.duplicated()].tolist()
    if repeated:
        raise InputError(f"The features name {listed_quoted(repeated)} twice. Name each once.")
    return names


def as_names(features: Sequence[str]) -> list[str]:
    """A list of names, from one name or from several."""
    if isinstance(features, str):
        return [features]
    return [str(name) for name in features]


def _as_constant(column: Input) -> Constant | None:
    """The column's one value. None if it has several or gaps, or holds dates."""
    first = float(column.values[0])
    if column.kind == "date" or not (column.values == first).all():
        return None
    value = column.levels[0] if column.levels else exact(first)
    return Constant(column.name, value)


def _holds_groups(column: Input) -> bool:
    """Whether its name and its whole numbers or labels show it to be the id of groups."""
    if not has_group_name(column.name):
        return False
    present = column.values[~np.isnan(column.values)]
    is_whole = (present == present.round()).all()
    return bool(is_whole) and holds_groups(column.name, len(np.unique(present)))
