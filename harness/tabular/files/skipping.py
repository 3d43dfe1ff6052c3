"""Tell the rows of data from what people put among them: units, comments, rules and totals."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from enum import Enum, auto
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from harness.base.arrays import Array
from harness.tabular.files.spelling import fold, is_blank, is_number, is_word, parse_number

Cells = list[Any]
EMPTY = "empty"

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe:?|gesamt:?")
_REMARK = re.compile(r"(source|notes?|generated|exported|created)\b.* |\(\d+ rows")
_SURE_REMARK = re.compile(r"# \D|\w+:|\w+ed (on|at|by|from|with) |\(\d+ rows")
_RULE = re.compile(r"[-=_+]{3,}")
_SPREADSHEET_ERROR = re.compile(r"#(n/a|nv|name\?|(div/0|value|ref|num|null|wert|bezug|zahl)!)")
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")
_ROUNDING = 0.001  # by this share, a total may differ from the sum of the cells as they are shown
_TERMS_BEYOND_CHANCE = 3  # that 1 and 2 make 3 proves nothing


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
        filled = [cell for cell in row if not is_blank(cell)]
        if not filled:
            is_kept = self.keep is Keep.EMPTY_ROWS_TOO and len(row) == len(self.header)
            return None if is_kept else EMPTY
        if self._must_keep(row):
            is_sure_remark = len(filled) == 1 < len(row) and _SURE_REMARK.match(fold(str(row[0])))
            if not is_sure_remark:
                return None
        if row == self.header and not all(map(is_number, filled)):
            return "the header again"
        if all(_RULE.fullmatch(str(cell).strip()) for cell in filled):
            return "a rule"
        stands_apart = len(row) != len(self.header) or len(filled) == 1 < len(row)
        if is_comment(row) and self._is_no_data(row, stands_apart):
            return "a comment"
        if stands_apart and _REMARK.match(fold(str(row[0]))) and not any(map(is_number, filled)):
            return "a remark"
        return None

    def starts_with_units(self) -> bool:
        """Whether the first row has no number, and words or dashes above most numbers."""
        rows = self.first_rows
        if len(rows) < 3 or any(map(is_number, rows[0])):
            return False
        above_numbers = [
            first
            for first, *rest in zip(*islice(rows, 10), strict=False)
            if any(map(is_number, rest)) and not any(map(is_word, rest))
        ]
        units = sum(is_word(cell) or cell == "-" for cell in above_numbers)
        if any(map(is_word, rows[0])) and self._must_keep(rows[0]):
            return False  # a label, beside dashes for missing numbers
        return units >= 2 and 2 * units >= len(above_numbers)

    def ends_with_total(self, cells: Array) -> bool:
        """Whether the last row sums up the others. A label is no proof: a firm may have it."""
        if len(cells) < 3:
            return False
        above = cells[:-1]
        last = cells[-1].tolist()
        label = total_label(last)
        if label is None or last[label] in above[:, label]:
            return False
        if label in self._columns_without_words:
            return True
        numbers = [i for i, cell in enumerate(last) if is_number(cell)]
        if self.keep is not Keep.LIKELY_DATA:
            sums = sum(_is_sum(last[i], above[:, i], _TERMS_BEYOND_CHANCE) for i in numbers)
            return 2 * sums > len(numbers)
        if any(is_blank(c) and not any(map(is_blank, above[:, i])) for i, c in enumerate(last)):
            return True
        summaries = sum(
            _is_sum(last[i], above[:, i], 2) or _is_mean(last[i], above[:, i]) for i in numbers
        )
        return 2 * summaries >= len(numbers) > 0

    @cached_property
    def _columns_without_words(self) -> set[int]:
        """Those in which more cells hold a number or a date than a word."""
        rows = [row for row in self.first_rows if len(row) >= len(self.header)]
        found = set()
        for position, cells in enumerate(zip(*rows, strict=False)):
            values = sum(is_number(cell) or _is_date(cell) for cell in cells)
            if values > sum(map(_is_text, cells)):
                found.add(position)
        return found

    def _could_be_data(self, row: Cells) -> bool:
        if len(row) < len(self.header) or not all(map(is_blank, row[len(self.header) :])):
            return False
        return not any(_is_text(row[i]) for i in self._columns_without_words if i < len(row))

    def _must_keep(self, row: Cells) -> bool:
        return self.keep is not Keep.LIKELY_DATA and self._could_be_data(row)

    def _is_no_data(self, comment: Cells, stands_apart: bool) -> bool:
        """A row that begins with # is data where the first column holds such labels."""
        if re.match(r"#\d", comment[0]) and not stands_apart:
            return False
        if self._labels_begin_with_hash and not re.match(r"#( \D|$)", comment[0]):
            return False
        return stands_apart or not self._could_be_data(comment)

    @cached_property
    def _labels_begin_with_hash(self) -> bool:
        whole_rows = (row for row in self.first_rows if not any(map(is_blank, row[:2])))
        return any(is_comment(row) and self._could_be_data(row) for row in whole_rows)


def _is_date(cell: object) -> bool:
    return isinstance(cell, date) or (isinstance(cell, str) and bool(_DATE.match(cell)))


def _is_text(cell: object) -> bool:
    return is_word(cell) and not _is_date(cell)


def _readings(cell: object, above: Array) -> list[tuple[float, Array]]:
    """A cell and the numbers above it, under each decimal mark that fits the cell."""
    readings = []
    for mark in ".,":
        if (value := parse_number(str(cell), mark)) is not None:
            terms = np.array([parse_number(str(each), mark) for each in above], dtype=float)
            readings.append((value, terms[np.isfinite(terms)]))
    return readings


def _is_sum(cell: object, above: Array, fewest_terms: int) -> bool:
    return any(
        np.count_nonzero(terms) >= fewest_terms and _is_close(value, sum(terms.tolist()))
        for value, terms in _readings(cell, above)
    )


def _is_mean(cell: object, above: Array) -> bool:
    """Of a column that varies: in a constant one, every cell is the mean."""
    return any(
        len(set(terms)) >= _TERMS_BEYOND_CHANCE
        and _is_close(value, sum(terms.tolist()) / len(terms))
        for value, terms in _readings(cell, above)
    )


def _is_close(shown: float, exact: float) -> bool:
    """Whether `shown` may be `exact` after rounding."""
    decimals = len(repr(shown).removesuffix(".0").partition(".")[2])
    return math.isclose(shown, exact, rel_tol=_ROUNDING, abs_tol=0.5 / 10**decimals)
