"""Tell the rows of data from what people put among them: units, comments, rules and totals."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.tabular.files.spelling import (
    DECIMAL_MARKS,
    fold,
    is_blank,
    is_number,
    is_word,
    parse_number,
)

Cells = list[Any]  # one row: text from a text file; from a sheet also numbers and dates
EMPTY = "empty"  # the reason to skip a row without a filled cell

# Words are matched after `fold`, and so in lower case.
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe:?|gesamt:?")  # "grand total:"
# "source: the census", "(12 rows affected)"
_REMARK = re.compile(r"(source|notes?|generated|exported|created)\b.* |\(\d+ rows")
# "# checked", "note:", "exported on monday", "(12 rows)"
_SURE_REMARK = re.compile(r"# \D|\w+:|\w+ed (on|at|by|from|with) |\(\d+ rows")
# "#n/a", "#div/0!", and German Excel's "#wert!"
_SPREADSHEET_ERROR = re.compile(r"#(n/a|nv|name\?|(div/0|value|ref|num|null|wert|bezug|zahl)!)")
_RULE = re.compile(r"[-=_+]{3,}")  # "-----"
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")  # "2024-01-31", "31.1.24"
_NUMBERED_LABEL = re.compile(r"#\d")  # "#12"
_SURE_COMMENT = re.compile(r"#( \D|$)")  # "# checked" or a bare "#", but not "# 12"

_FEWEST_ROWS = 3  # under a header, for one of them to be taken for units or for a total
_ROWS_SEARCHED_FOR_UNITS = 10
_FEWEST_UNITS = 2
_ROUNDING = 0.001  # by this share, a total may differ from the sum of the cells as they are shown
_TERMS_BEYOND_CHANCE = 3  # that 1 and 2 make 3 proves nothing


class _Reading(NamedTuple):
    """A cell and the finite numbers above it, all read with one decimal mark."""

    value: float
    terms: Array


class Keep(Enum):
    """Which of the rows that may or may not be data are kept."""

    LIKELY_DATA = auto()  # for scores, which one total would spoil
    POSSIBLE_DATA = auto()  # for a lookup, which must answer every row
    EMPTY_ROWS_TOO = auto()  # for a lookup that can answer a row whose values are all missing


def is_comment(row: Cells) -> bool:
    """Whether it begins as a comment does. It may yet be a header, or data such as #ff0000."""
    start = row[0] if row else None
    if not isinstance(start, str) or not start.startswith("#"):
        return False
    is_too_narrow = len(row) > 1 and len(start) > 1 and not start.strip("#")  # Excel shows #####
    return not (is_too_narrow or _SPREADSHEET_ERROR.fullmatch(fold(start)))


def total_label(row: Cells) -> int | None:
    """The position of a row's first filled cell, if that says 'Total' or the like."""
    position = next((i for i, cell in enumerate(row) if not is_blank(cell)), None)
    if position is None or not _TOTAL.fullmatch(fold(str(row[position]))):
        return None
    return position


@dataclass(frozen=True)
class RowJudge:
    """Judges the rows under a `header`, by what the `first_rows` there show of the columns."""

    header: Cells
    first_rows: Sequence[Cells]
    keep: Keep

    def reason_to_skip(self, row: Cells) -> str | None:
        """Why a row is no data, in the words of a note. None for a row to keep."""
        filled = [cell for cell in row if not is_blank(cell)]
        if not filled:
            is_kept = self.keep is Keep.EMPTY_ROWS_TOO and len(row) == len(self.header)
            return None if is_kept else EMPTY

        has_lone_cell = len(filled) == 1 and len(row) > 1
        if self._must_keep(row):
            is_sure_remark = has_lone_cell and _SURE_REMARK.match(fold(str(row[0])))
            if not is_sure_remark:
                return None

        if row == self.header and not all(map(is_number, filled)):
            return "the header again"
        if all(_RULE.fullmatch(str(cell).strip()) for cell in filled):
            return "a rule"
        stands_apart = len(row) != len(self.header) or has_lone_cell
        if is_comment(row) and self._is_true_comment(row, stands_apart):
            return "a comment"
        if stands_apart and _REMARK.match(fold(str(row[0]))) and not any(map(is_number, filled)):
            return "a remark"
        return None

    def starts_with_units(self) -> bool:
        """Whether the first row has no number, and words or dashes above most numbers."""
        if len(self.first_rows) < _FEWEST_ROWS:
            return False
        first_row = self.first_rows[0]
        if any(map(is_number, first_row)):
            return False
        if any(map(is_word, first_row)) and self._must_keep(first_row):
            return False  # a label, beside dashes for missing numbers

        columns = zip(*self.first_rows[:_ROWS_SEARCHED_FOR_UNITS], strict=False)
        above_numbers = [
            top
            for top, *below in columns
            if any(map(is_number, below)) and not any(map(is_word, below))
        ]
        units = sum(is_word(cell) or cell == "-" for cell in above_numbers)
        return units >= _FEWEST_UNITS and 2 * units >= len(above_numbers)

    def ends_with_total(self, cells: Array) -> bool:
        """Whether the last row sums up the others. A label is no proof: a firm may have it."""
        if len(cells) < _FEWEST_ROWS:
            return False
        above = cells[:-1]
        last_row = cells[-1].tolist()
        label_column = total_label(last_row)
        if label_column is None or last_row[label_column] in above[:, label_column]:
            return False

        if label_column in self._columns_without_words:
            return True
        if self.keep is Keep.LIKELY_DATA:
            return _is_likely_total(last_row, above)
        return _is_sure_total(last_row, above)

    @cached_property
    def _columns_without_words(self) -> set[int]:
        """The positions of the columns in which more cells hold a number or a date than a word."""
        rows = [row for row in self.first_rows if len(row) >= len(self.header)]
        found = set()
        for position, cells in enumerate(zip(*rows, strict=False)):
            values = sum(is_number(cell) or _is_date(cell) for cell in cells)
            if values > sum(map(_is_text, cells)):
                found.add(position)
        return found

    def _could_be_data(self, row: Cells) -> bool:
        """Whether the row is as wide as the header, and has no word where numbers belong."""
        width = len(self.header)
        if len(row) < width or not all(map(is_blank, row[width:])):
            return False
        return not any(_is_text(row[i]) for i in self._columns_without_words if i < len(row))

    def _must_keep(self, row: Cells) -> bool:
        return self.keep is not Keep.LIKELY_DATA and self._could_be_data(row)

    def _is_true_comment(self, row: Cells, stands_apart: bool) -> bool:
        """Whether a row that begins with # is a comment, and not data with a label such as #12.

        A row `stands_apart` if it has another width than the header, or one filled cell.
        """
        if _NUMBERED_LABEL.match(row[0]) and not stands_apart:
            return False
        if self._labels_begin_with_hash and not _SURE_COMMENT.match(row[0]):
            return False
        return stands_apart or not self._could_be_data(row)

    @cached_property
    def _labels_begin_with_hash(self) -> bool:
        """Whether one of the first rows begins with #, and otherwise looks like data."""
        whole_rows = (row for row in self.first_rows if not any(map(is_blank, row[:2])))
        return any(is_comment(row) and self._could_be_data(row) for row in whole_rows)


def _is_date(cell: object) -> bool:
    return isinstance(cell, date) or (isinstance(cell, str) and bool(_DATE.match(cell)))


def _is_text(cell: object) -> bool:
    return is_word(cell) and not _is_date(cell)


def _is_sure_total(row: Cells, above: Array) -> bool:
    """Whether most of the row's numbers are sums of several cells `above` them."""
    numeric_columns = [i for i, cell in enumerate(row) if is_number(cell)]
    sums = sum(
        _is_sum(row[i], above[:, i], fewest_terms=_TERMS_BEYOND_CHANCE) for i in numeric_columns
    )
    return 2 * sums > len(numeric_columns)


def _is_likely_total(row: Cells, above: Array) -> bool:
    """Whether the row has a gap where no other has, or half of its numbers are sums or means."""
    for i, cell in enumerate(row):
        if is_blank(cell) and not any(map(is_blank, above[:, i])):
            return True

    numeric_columns = [i for i, cell in enumerate(row) if is_number(cell)]
    summaries = sum(
        _is_sum(row[i], above[:, i], fewest_terms=2) or _is_mean(row[i], above[:, i])
        for i in numeric_columns
    )
    return bool(numeric_columns) and 2 * summaries >= len(numeric_columns)


def _readings(cell: object, above: Array) -> list[_Reading]:
    """A cell and the numbers above it, under each decimal mark that fits the cell."""
    readings = []
    for mark in DECIMAL_MARKS:
        value = parse_number(str(cell), mark)
        if value is not None:
            terms = np.array([parse_number(str(term), mark) for term in above], dtype=float)
            readings.append(_Reading(value, terms[np.isfinite(terms)]))
    return readings


def _is_sum(cell: object, above: Array, *, fewest_terms: int) -> bool:
    """Whether the cell is the sum of those above, of which at least `fewest_terms` are not 0."""
    return any(
        np.count_nonzero(terms) >= fewest_terms and _is_close(value, sum(terms.tolist()))
        for value, terms in _readings(cell, above)
    )


def _is_mean(cell: object, above: Array) -> bool:
    """Whether the cell is the mean of those above. They must vary, or any cell would be."""
    return any(
        len(set(terms)) >= _TERMS_BEYOND_CHANCE
        and _is_close(value, sum(terms.tolist()) / len(terms))
        for value, terms in _readings(cell, above)
    )


def _is_close(shown: float, exact: float) -> bool:
    """Whether `shown` may be `exact` after rounding."""
    _, _, decimals = repr(shown).removesuffix(".0").partition(".")
    half_of_last_digit = 0.5 / 10 ** len(decimals)
    return math.isclose(shown, exact, rel_tol=_ROUNDING, abs_tol=half_of_last_digit)
