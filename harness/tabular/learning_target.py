"""Read the target of a table to learn from, and decide whether it is a quantity or classes."""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.notes import WarningNote
from harness.base.wording import counted, exact, listed, listed_quoted, quoted
from harness.tabular.features.columns import (
    Labels,
    Numbers,
    check_numbers,
    read_numbers,
    require_numbers,
)
from harness.tabular.features.labels import obvious_positive, read_all_classes
from harness.tabular.features.looks import NUMBER_WITH_UNIT, most_match
from harness.tabular.files.spelling import currency_of, is_number, label_key
from harness.tabular.files.table import Table

_MOST_LABEL_LIKE = 20  # up to so many different numbers may be meant as labels
_ROWS_A_LABEL = 3  # and then each has more rows than this, on average
_MOST_CLASSES = 200
_FEWEST_IN_CLASS = 5  # a rarer class may be a misspelling


class Target(NamedTuple):
    """What there is to learn."""

    y: Array  # (rows,), or (rows, targets) for several; NaN where it is missing
    classes: tuple[str, ...]  # the labels of y's 0, 1, ...; empty for numbers
    notes: list[str]


def read_targets(table: Table, names: list[str], *, as_classes: bool, for_program: bool) -> Target:
    """The columns of these names as a target. Several must all be quantities.

    One column holds classes if it has words or only two numbers. `as_classes` says that any
    numbers are labels, and `for_program` that even two are a quantity.
    """
    if len(names) != 1:
        if as_classes:
            raise InputError("--classes takes one target. Run each column of labels on its own.")
        y = np.column_stack([require_numbers(table, name) for name in names])
        return Target(y, classes=(), notes=[])

    name = names[0]
    numbers = read_numbers(table, name)
    distinct = np.unique(numbers.values[~np.isnan(numbers.values)])
    fewest_of_a_quantity = 1 if for_program else 3
    if len(distinct) >= fewest_of_a_quantity and not as_classes:
        check_numbers(table, name, numbers)
        notes = [] if for_program else _notes_on_label_like(name, distinct, len(numbers.values))
        return Target(numbers.values, classes=(), notes=notes)

    labels = read_all_classes(table, name)
    codes = np.where(labels.codes < 0, np.nan, labels.codes)
    if len(labels.levels) < 2:  # empty or constant, which the caller refuses
        return Target(codes, classes=(), notes=[])
    if len(labels.levels) == 2:
        return _two_classes(name, labels, codes)

    if not as_classes and _are_meant_as_numbers(numbers, labels):
        check_numbers(table, name, numbers)
    _refuse_too_many_classes(name, labels)
    return Target(codes, tuple(labels.levels), [*labels.notes, *_class_notes(table, name, labels)])


def _notes_on_label_like(name: str, distinct: Array, rows: int) -> list[str]:
    """A note if a quantity's `distinct` values are a few whole numbers, as labels would be."""
    are_few = len(distinct) <= _MOST_LABEL_LIKE and _ROWS_A_LABEL * len(distinct) < rows
    if not (are_few and (distinct == distinct.round()).all()):
        return []
    values = listed([exact(value) for value in distinct.tolist()])
    return [
        f"Target {quoted(name)} holds only {values}, and is taken as a quantity. If these are "
        "labels of classes, add --classes."
    ]


def _two_classes(name: str, labels: Labels, codes: Array) -> Target:
    """Two labels as 0 and 1. `codes` are their positions in the levels, with NaN for a gap."""
    if _is_second_positive(labels):
        negative, positive = labels.levels
        y = codes
    else:
        positive, negative = labels.levels
        y = 1 - codes
    note = f"Target {quoted(name)}: class 1 is {quoted(positive)}, class 0 {quoted(negative)}."
    return Target(y, classes=(negative, positive), notes=[*labels.notes, note])


def _is_second_positive(labels: Labels) -> bool:
    """Whether the second level is class 1: the obvious label, else the larger, else the rarer."""
    if key := obvious_positive(labels.levels):
        return label_key(labels.levels[1]) == key
    if all(map(is_number, labels.levels)):
        return True
    first_rows, second_rows = labels.counts
    return bool(second_rows <= first_rows)


def _are_meant_as_numbers(numbers: Numbers, labels: Labels) -> bool:
    """Whether a column with words holds a quantity nonetheless.

    A word among numbers is a slip, and amounts with a sign or a unit are no classes.
    """
    has_numbers = not np.isnan(numbers.values).all()
    if has_numbers and numbers.is_word.mean() <= 0.5:
        return True
    if len(labels.levels) > _MOST_LABEL_LIKE and most_match(labels.levels, NUMBER_WITH_UNIT):
        return True
    amounts = sum(currency_of(level) is not None for level in labels.levels)
    return 2 * amounts > len(labels.levels)


def _refuse_too_many_classes(name: str, labels: Labels) -> None:
    classes = len(labels.levels)
    rows = labels.counts.sum()
    if classes > _MOST_CLASSES or 2 * classes > rows:
        raise InputError(
            f"Target {quoted(name)} has {classes:,} different labels in {rows:,} "
            f"rows: {listed_quoted(labels.levels)}. A run takes up to {_MOST_CLASSES} classes, "
            "each with several rows. Merge rare ones, or choose another --target."
        )


def _class_notes(table: Table, name: str, labels: Labels) -> list[str]:
    """A note that lists the classes, and a warning if one is very rare."""
    counts = labels.counts
    notes = [f"Target {quoted(name)} has {len(counts)} classes: {listed_quoted(labels.levels)}."]
    rarest = int(counts.argmin())
    if counts[rarest] < _FEWEST_IN_CLASS:
        notes.append(
            WarningNote(
                f"class {quoted(labels.levels[rarest])} has only "
                f"{counted(int(counts[rarest]), 'row')}, the first in "
                f"{table.place(labels.first_row_of(rarest))}. Is it a misspelling?"
            )
        )
    return notes
