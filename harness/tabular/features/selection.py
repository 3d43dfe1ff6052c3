"""Decide which columns are inputs, and whether each holds numbers, categories or dates."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import counted, exact, listed, listed_quoted, quoted
from harness.tabular.features.added_columns import added_by_lookup
from harness.tabular.features.columns import (
    Labels,
    Numbers,
    check_numbers,
    read_days,
    read_labels,
    read_numbers,
)
from harness.tabular.features.constants import Constant
from harness.tabular.features.looks import (
    FEW_LEVELS,
    MAX_LEVELS,
    has_group_name,
    has_id_name,
    holds_groups,
    look_like_dates,
    most_match,
)
from harness.tabular.files.spelling import is_number, label_key, name_key
from harness.tabular.files.table import Table

MAX_NAMED_LEVELS = 1000
_ROWS_SAMPLED = 1000
_LONG_COLUMN = 20_000

_NO_NAME = re.compile(r"|unnamed: \d+(\.\d+)?|index level \d+")
_CODE_WITH_ZEROS = re.compile(r"0\d+")
NUMBER_WITH_UNIT = re.compile(r"[-+(<>~$€£¥ ]*\d[\d.,]* ?[^\d\s]{0,6}[23]?")


@dataclass(frozen=True, kw_only=True)
class Input:
    """A column to use. `values` holds numbers, days, or positions in `levels`; NaN if missing."""

    name: str
    kind: str
    values: Array
    levels: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Selection:
    """The inputs, the columns with a single value, be they inputs or not, and notes."""

    inputs: list[Input]
    constants: list[Constant]
    notes: list[str]


class NoInputs(InputError):
    """No column can serve as an input. The `selection`'s notes say why each was left out."""

    def __init__(self, source: str, selection: Selection) -> None:
        super().__init__(
            f"There is no usable input column in {source}. {' '.join([*selection.notes[:5], ''])}"
            "Add the model's inputs as columns, or name the ones to use with --features."
        )
        self.selection = selection


class _Unusable(Exception):
    """Says why a column is no input."""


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
    named = features is not None
    names = find_columns(table, features) if features is not None else table.names
    selection = Selection([], [], [])
    added = [] if named else [name for name in added_by_lookup(table) if name not in taken]
    if added:
        selection.notes.append(f"Left out what lookup wrote or repaired: {listed_quoted(added)}.")
    for position, name in enumerate(names):
        if not named and (name in taken or name in added):
            continue
        try:
            if not named and _NO_NAME.fullmatch(name_key(name)):
                raise _Unusable("it has no name, like a saved index")
            column = _read_input(table, name, named)
            if not (named or keep_groups) and _holds_groups(column):
                raise _Unusable("it looks like an id")
            if constant := _as_constant(column):
                selection.constants.append(constant)
                if not (named or keep_constants):
                    raise _Unusable("it is constant")
        except _Unusable as reason:
            if named:
                raise InputError(
                    f"Column {quoted(name)} of {table.source} cannot be an input: {reason}. "
                    "Leave it out of the features."
                ) from None
            shown = quoted(name) if name else position + 1
            selection.notes.append(f"Left out column {shown}: {reason}.")
            continue
        selection.inputs.append(column)
        selection.notes.extend(column.notes)
        if gaps := int(np.isnan(column.values).sum()):
            selection.notes.append(
                f"Column {quoted(name)} lacks {counted(gaps, 'value')}; the rows are kept."
            )
    if not selection.inputs:
        raise NoInputs(table.source, selection)
    return selection


def find_columns(table: Table, features: Sequence[str]) -> list[str]:
    names = [table.find(name) for name in as_names(features)]
    if repeated := pd.Index(names)[pd.Index(names).duplicated()].tolist():
        raise InputError(f"The features name {listed_quoted(repeated)} twice. Name each once.")
    return names


def as_names(features: Sequence[str]) -> list[str]:
    return [features] if isinstance(features, str) else [str(name) for name in features]


def _as_constant(column: Input) -> Constant | None:
    first = float(column.values[0])
    if column.kind == "date" or not (column.values == first).all():
        return None
    return Constant(column.name, column.levels[0] if column.levels else exact(first))


def _holds_groups(column: Input) -> bool:
    if not has_group_name(column.name):
        return False
    present = column.values[~np.isnan(column.values)]
    is_whole = (present == present.round()).all()
    return bool(is_whole) and holds_groups(column.name, len(np.unique(present)))


def _read_input(table: Table, name: str, named: bool) -> Input:
    column = table.column(name)
    if column.dtype.kind == "c":
        raise _Unusable("it holds complex numbers")
    if column.dtype.kind == "M" and column.notna().any():
        return _as_dates(table, name, named)
    if (column.dtype.kind == "b" or column.dtype.name == "category") and column.notna().any():
        labels = read_labels(table, name)
        return _as_category(name, labels, named or len(labels.levels) <= MAX_LEVELS)
    if not named and _is_surely_text(column):
        raise _Unusable("it has hundreds of different words, like ids, dates or free text")
    numbers = read_numbers(table, name)
    if not numbers.is_word.any():
        return _as_numbers(table, name, numbers, named)

    labels = read_labels(table, name)
    if look_like_dates(labels.levels):
        return _as_dates(table, name, named)
    if not named and has_id_name(name) and len(labels.levels) > FEW_LEVELS:
        raise _Unusable("it looks like an id")
    remarks = _check_mixture(table, name, numbers, labels, named)
    return _as_category(name, labels, named, remarks)


def _is_surely_text(column: pd.Series) -> bool:
    """A look at a sample, which saves trying a million ids as numbers."""
    if len(column) < _LONG_COLUMN or column.dtype.kind != "O":
        return False
    sample = column.iloc[:: len(column) // _ROWS_SAMPLED].dropna().tolist()
    if any(map(is_number, sample)):
        return False
    words = sorted({label_key(str(cell)) for cell in sample})
    return len(words) > 2 * MAX_LEVELS and not most_match(words, NUMBER_WITH_UNIT)


def _as_numbers(table: Table, name: str, numbers: Numbers, named: bool) -> Input:
    check_numbers(table, name, numbers)
    values, notes = numbers.values, []
    if np.isnan(values).all():
        raise _Unusable("it is empty")
    if not named and has_id_name(name):
        # It takes a name like an id's too, since times and doses are also sorted and unique.
        present = values[~np.isnan(values)]
        if (present == present.round()).all() and 3 * len(np.unique(present)) > len(present):
            raise _Unusable("it looks like an id or a saved index")
        notes.append(f"Column {quoted(name)} is named like an id, but is used as a number.")
    elif not named and len(values) > 9 and values[0] in (0, 1) and (np.diff(values) == 1).all():
        notes.append(f"Column {quoted(name)} counts the rows. It is used, but may be an index.")
    if table.column(name).dtype.kind == "m":
        notes.append(f"Column {quoted(name)} is used in seconds.")
    return Input(name=name, kind="number", values=values, notes=notes)


def _as_dates(table: Table, name: str, named: bool) -> Input:
    # Every new row would lie beyond the dates seen, so they are inputs on request only.
    if not named:
        raise _Unusable("it holds dates, which are used only if named among the features")
    note = f"Column {quoted(name)} is used as days since 1970-01-01."
    return Input(name=name, kind="date", values=read_days(table, name), notes=[note])


def _check_mixture(
    table: Table, name: str, numbers: Numbers, labels: Labels, named: bool
) -> list[str]:
    """Stop numbers with stray words or units from passing as categories."""
    if any(map(_CODE_WITH_ZEROS.fullmatch, labels.levels)):
        return []  # a quantity has no leading zeros, so these are codes
    is_numeric = ~np.isnan(numbers.values)
    words, word_counts = np.unique(labels.codes[numbers.is_word], return_counts=True)
    few_levels = len(labels.levels) <= min(FEW_LEVELS, (labels.codes >= 0).sum() / 2)
    # In a scale such as 2, 4, 5more, the words are too common to be typing mistakes.
    is_scale = few_levels and word_counts.min() >= max(3, 0.05 * len(is_numeric))
    has_units = most_match([labels.levels[i] for i in words], NUMBER_WITH_UNIT)
    if has_units and not (is_scale or (few_levels and not is_numeric.any())):
        table.require(
            ~numbers.is_word,
            name,
            "Expected a plain number",
            "Remove units and other signs from the cells, or choose other columns with --features.",
        )
    if not is_numeric.any():
        return []
    if not is_scale and is_numeric.sum() >= numbers.is_word.sum():
        if named or len(words) <= max(FEW_LEVELS, 0.1 * is_numeric.sum()):
            check_numbers(table, name, numbers)
        first = int(np.argmax(numbers.is_word))
        raise _Unusable(f"it mixes numbers and text ({table.describe(name, first)})")
    return [
        f"Column {quoted(name)} mixes numbers and words, and is used as categories: "
        f"{listed(labels.levels)}."
    ]


def _as_category(name: str, labels: Labels, named: bool, remarks: Sequence[str] = ()) -> Input:
    present = labels.codes >= 0
    levels, rows = len(labels.levels), int(present.sum())
    if not levels:
        raise _Unusable("it is empty")
    limit = MAX_NAMED_LEVELS if named else min(MAX_LEVELS, max(2, rows // 2))
    if levels > limit:
        raise _Unusable(f"it has {levels:,} different values in {rows:,} rows, like ids or text")
    has_sentences = np.mean([len(level.split()) for level in labels.levels]) >= 4
    if not named and has_sentences and 2 * rows < len(present):
        raise _Unusable("it looks like free text")
    return Input(
        name=name,
        kind="category",
        values=np.where(present, labels.codes, np.nan),
        levels=tuple(labels.levels),
        notes=[*remarks, *labels.notes],
    )
