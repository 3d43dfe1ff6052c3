"""Read one column as an input: decide whether it holds numbers, categories or dates, or is none.

Throughout, `is_named` says that the user named the column among the features. It is then used
even where it looks like an id, dates or free text.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from harness.base.arrays import Array
from harness.base.wording import listed, quoted
from harness.tabular.features.columns import (
    Labels,
    Numbers,
    check_numbers,
    read_days,
    read_labels,
    read_numbers,
)
from harness.tabular.features.looks import (
    FEW_LEVELS,
    MAX_LEVELS,
    NUMBER_WITH_UNIT,
    has_id_name,
    look_like_dates,
    most_match,
)
from harness.tabular.files.spelling import is_number, label_key
from harness.tabular.files.table import Table

_MAX_NAMED_LEVELS = 1000  # the most labels in a column that the user named
_WORDS_OF_A_SENTENCE = 4  # labels that are so long on average may be free text

_LONG_COLUMN = 20_000  # from so many rows on, a sample is looked at first
_ROWS_SAMPLED = 1000

_MOST_ROWS_AN_ID = 3  # on average; whole numbers that repeat as often as this are no ids
_FEWEST_COUNTED_ROWS = 10  # before 1, 2, 3, ... is worth a note

# In a scale such as 2, 4, 5more, each word is too common to be a typing mistake.
_FEWEST_ROWS_A_SCALE_WORD = 3
_LEAST_SHARE_A_SCALE_WORD = 0.05
_MOST_STRAY_WORDS_A_NUMBER = 0.1  # with more different words, they are no typing mistakes

_CODE_WITH_ZEROS = re.compile(r"0\d+")  # "007"


@dataclass(frozen=True, kw_only=True)
class Input:
    """A column to use. `values` holds numbers, days, or positions in `levels`; NaN if missing."""

    name: str
    kind: str  # 'number', 'date' or 'category'
    values: Array
    levels: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)


class Unusable(Exception):
    """Says why a column is no input."""


def read_input(table: Table, name: str, *, is_named: bool) -> Input:
    """The column as an input.

    Raises Unusable if it is none, and InputError if it is one with a faulty cell.
    """
    # Some types settle it.
    column = table.column(name)
    if column.dtype.kind == "c":
        raise Unusable("it holds complex numbers")
    if column.dtype.kind == "M" and column.notna().any():
        return _as_dates(table, name, is_named=is_named)
    is_typed_as_labels = column.dtype.kind == "b" or column.dtype.name == "category"
    if is_typed_as_labels and column.notna().any():
        labels = read_labels(table, name)
        is_wanted = is_named or len(labels.levels) <= MAX_LEVELS
        return _as_category(name, labels, is_wanted=is_wanted)

    # Otherwise the cells do.
    if not is_named and _is_surely_text(column):
        raise Unusable("it has hundreds of different words, like ids, dates or free text")
    numbers = read_numbers(table, name)
    if not numbers.is_word.any():
        return _as_numbers(table, name, numbers, is_named=is_named)

    labels = read_labels(table, name)
    if look_like_dates(labels.levels):
        return _as_dates(table, name, is_named=is_named)
    if not is_named and has_id_name(name) and len(labels.levels) > FEW_LEVELS:
        raise Unusable("it looks like an id")
    notes = _check_mixture(table, name, numbers, labels, is_named=is_named)
    return _as_category(name, labels, is_wanted=is_named, notes=notes)


def _is_surely_text(column: pd.Series) -> bool:
    """Whether a sample of a long column shows far too many words, and no number.

    That saves trying a million ids as numbers.
    """
    if len(column) < _LONG_COLUMN or column.dtype.kind != "O":
        return False
    step = len(column) // _ROWS_SAMPLED
    sample = column.iloc[::step].dropna().tolist()
    if any(map(is_number, sample)):
        return False
    words = sorted({label_key(str(cell)) for cell in sample})
    return len(words) > 2 * MAX_LEVELS and not most_match(words, NUMBER_WITH_UNIT)


def _as_numbers(table: Table, name: str, numbers: Numbers, *, is_named: bool) -> Input:
    """A column without words as an input, unless it is empty or an id."""
    check_numbers(table, name, numbers)
    values = numbers.values
    if np.isnan(values).all():
        raise Unusable("it is empty")

    notes = []
    if not is_named and has_id_name(name):
        # It takes a name like an id's too, since times and doses are also sorted and unique.
        if _look_like_ids(values):
            raise Unusable("it looks like an id or a saved index")
        notes.append(f"Column {quoted(name)} is named like an id, but is used as a number.")
    elif not is_named and _count_the_rows(values):
        notes.append(f"Column {quoted(name)} counts the rows. It is used, but may be an index.")
    if table.column(name).dtype.kind == "m":  # durations
        notes.append(f"Column {quoted(name)} is used in seconds.")
    return Input(name=name, kind="number", values=values, notes=notes)


def _look_like_ids(values: Array) -> bool:
    """Whether they are whole numbers that seldom repeat."""
    present = values[~np.isnan(values)]
    are_whole = (present == present.round()).all()
    return are_whole and _MOST_ROWS_AN_ID * len(np.unique(present)) > len(present)


def _count_the_rows(values: Array) -> bool:
    """Whether they are 0, 1, 2, ... or 1, 2, 3, ..."""
    if len(values) < _FEWEST_COUNTED_ROWS or values[0] not in (0, 1):
        return False
    return bool((np.diff(values) == 1).all())


def _as_dates(table: Table, name: str, *, is_named: bool) -> Input:
    # Every new row would lie beyond the dates seen, so they are inputs on request only.
    if not is_named:
        raise Unusable("it holds dates, which are used only if named among the features")
    note = f"Column {quoted(name)} is used as days since 1970-01-01."
    return Input(name=name, kind="date", values=read_days(table, name), notes=[note])


def _check_mixture(
    table: Table, name: str, numbers: Numbers, labels: Labels, *, is_named: bool
) -> list[str]:
    """Stop numbers with stray words or units from passing as categories.

    `numbers` and `labels` are two readings of a column that has some words. Returns a note if it
    has numbers too, and may pass.
    """
    if any(map(_CODE_WITH_ZEROS.fullmatch, labels.levels)):
        return []  # a quantity has no leading zeros, so these are codes

    numeric_rows = np.count_nonzero(~np.isnan(numbers.values))
    word_codes, rows_by_word = np.unique(labels.codes[numbers.is_word], return_counts=True)
    labelled_rows = np.count_nonzero(labels.codes >= 0)
    has_few_levels = len(labels.levels) <= min(FEW_LEVELS, labelled_rows / 2)
    common = max(_FEWEST_ROWS_A_SCALE_WORD, _LEAST_SHARE_A_SCALE_WORD * len(labels.codes))
    is_scale = has_few_levels and rows_by_word.min() >= common

    # Cells such as 5 kg are refused, unless they are the few labels of a category.
    has_units = most_match([labels.levels[code] for code in word_codes], NUMBER_WITH_UNIT)
    is_category = is_scale or (has_few_levels and not numeric_rows)
    if has_units and not is_category:
        table.require(
            ~numbers.is_word,
            name,
            "Expected a plain number",
            "Remove units and other signs from the cells, or choose other columns with --features.",
        )
    if not numeric_rows:
        return []

    # Among numbers, a few words are mistakes to correct. Many make the column useless.
    if not is_scale and numeric_rows >= numbers.is_word.sum():
        most_strays = max(FEW_LEVELS, _MOST_STRAY_WORDS_A_NUMBER * numeric_rows)
        if is_named or len(word_codes) <= most_strays:
            check_numbers(table, name, numbers)
        first_word = int(np.argmax(numbers.is_word))
        raise Unusable(f"it mixes numbers and text ({table.describe(name, first_word)})")
    return [
        f"Column {quoted(name)} mixes numbers and words, and is used as categories: "
        f"{listed(labels.levels)}."
    ]


def _as_category(name: str, labels: Labels, *, is_wanted: bool, notes: Sequence[str] = ()) -> Input:
    """Labels as an input, unless they are too many or free text.

    A column `is_wanted` if the user named it or typed it as a category, and may then have more.
    """
    is_present = labels.codes >= 0
    levels = len(labels.levels)
    rows = int(is_present.sum())
    if not levels:
        raise Unusable("it is empty")

    limit = _MAX_NAMED_LEVELS if is_wanted else min(MAX_LEVELS, max(2, rows // 2))
    if levels > limit:
        raise Unusable(f"it has {levels:,} different values in {rows:,} rows, like ids or text")
    mean_words = np.mean([len(level.split()) for level in labels.levels])
    is_mostly_empty = 2 * rows < len(is_present)
    if not is_wanted and mean_words >= _WORDS_OF_A_SENTENCE and is_mostly_empty:
        raise Unusable("it looks like free text")

    return Input(
        name=name,
        kind="category",
        values=np.where(is_present, labels.codes, np.nan),
        levels=tuple(labels.levels),
        notes=[*notes, *labels.notes],
    )
