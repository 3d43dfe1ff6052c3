"""Columns that had one value in all evaluated rows, which says nothing of any other value."""

from dataclasses import dataclass

import numpy as np

from harness.base.arrays import SINGLE_PRECISION, Array
from harness.base.records import Record
from harness.tabular.features.columns import read_labels, read_numbers
from harness.tabular.files.spelling import TRUTH_AS_DIGIT, label_key, parse_number
from harness.tabular.files.table import Table


@dataclass(frozen=True)
class Constant(Record):
    """A column's name, and its one value: a label, or a number with every digit."""

    column: str
    value: str


def rows_holding(table: Table, name: str, value: str) -> Array:
    """A mask of the rows whose cell is `value`, as a label or as a number."""
    labels = read_labels(table, name, known=[value])
    is_same = [_key(level) == _key(value) for level in labels.levels]
    holds = labels.for_each_row(is_same, missing=False)

    number = parse_number(value, ".")
    if number is not None:
        numbers = read_numbers(table, name, strict=False).values
        tolerance = 0 if number.is_integer() else SINGLE_PRECISION
        holds |= np.isclose(numbers, number, rtol=tolerance, atol=0)
    return holds


def _key(label: str) -> str:
    """As `label_key`, but true is 1 and false is 0."""
    key = label_key(label)
    return TRUTH_AS_DIGIT.get(key, key)
