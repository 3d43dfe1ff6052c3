"""Read one column of a table as numbers, labels or dates."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd

from harness.base.arrays import Array, as_float
from harness.base.wording import listed_quoted, quoted
from harness.tabular.features.decimal_marks import Readings, UnclearDecimalMark, choose_reading
from harness.tabular.files.spelling import (
    MISSING_NUMBER,
    currency_of,
    first_proven_mark,
    fold,
    is_missing_label,
    label_key,
    parse_number,
)
from harness.tabular.files.table import Table

ISO_DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?(?:[ T]\d.*)?")  # "2024-01-31", "2024/1/31 14:30"
_ALWAYS_GAPS = {"", "missing", "#n/a", "<na>", "\\n", "?", "."}  # nothing is named so
_TRUTH_VALUES = {"false": 0.0, "true": 1.0, "falsch": 0.0, "wahr": 1.0, "0": 0.0, "1": 1.0}
# With more than one unclear cell in so many rows, a file is at fault, and not a row.
_ROWS_AN_UNCLEAR_CELL = 10


@dataclass(frozen=True)
class Numbers:
    """A column as numbers, with one entry a row in each array.

    `values` is NaN where a cell is missing, and where `is_word`: it is something else.
    """

    values: Array
    is_word: Array


@dataclass(frozen=True)
class Labels:
    """A column as labels. `codes` has each row's position in `levels`, or -1 for a gap."""

    codes: Array
    levels: list[str]
    notes: list[str]

    def for_each_row(self, by_level: Sequence[float], missing: float = np.nan) -> Array:
        """Each row's entry of `by_level`, which has one a level, or `missing` if it has none."""
        return np.array([*by_level, missing])[self.codes]  # the code -1 takes the last

    @property
    def counts(self) -> Array:
        """How many rows have each level."""
        return np.bincount(self.codes[self.codes >= 0])

    def first_row_of(self, code: int) -> int:
        return int(np.argmax(self.codes == code))


def read_numbers(table: Table, name: str, *, strict: bool = True) -> Numbers:
    """A column's numbers, and which of its cells are words. Durations count in seconds.

    A cell with two readings raises InputError. Unless it is `strict`, it counts as a word.
    """
    column = table.column(name)
    no_words = np.zeros(len(column), dtype=bool)
    if column.dtype.kind in "biuf":
        return Numbers(column.to_numpy(dtype=float, na_value=np.nan), no_words)
    if column.dtype.kind == "m":  # durations
        return Numbers(column.dt.total_seconds().to_numpy(float, na_value=np.nan), no_words)
    cells = column.to_numpy(dtype=object)
    values = _read_plain_numbers(cells, table)
    if values is None:
        return _read_each_cell(cells, table, name, strict=strict)
    return Numbers(values, no_words)


def require_numbers(table: Table, name: str) -> Array:
    """A column's finite numbers, with NaN where one is missing."""
    numbers = read_numbers(table, name)
    check_numbers(table, name, numbers)
    return numbers.values


def check_numbers(table: Table, name: str, numbers: Numbers) -> None:
    """Refuse a word or an infinity."""
    cure = "Write a plain number there, or leave the cell empty if the value is missing."
    if numbers.is_word.any():
        first_word = table.column(name).iloc[numbers.is_word.argmax()]
        cure = cure_for_sign(first_word) or cure
        table.require(~numbers.is_word, name, "Expected a number", cure)
    table.require(~np.isinf(numbers.values), name, "Numbers must be finite", cure)


def cure_for_sign(cell: object) -> str | None:
    """What to do with a cell that would be a number but for a percent or currency sign."""
    if str(cell).strip().endswith("%"):
        return "Percentages are not read: write 12% as 0.12."
    if sign := currency_of(cell):
        return f"Remove the currency sign {sign} from the cells, or format them as plain numbers."
    return None


def read_indicator(table: Table, name: str) -> Array:
    """A column of 0 and 1, or of true and false, with NaN where a value is missing."""
    numbers = read_numbers(table, name)
    if numbers.is_word.any():
        labels = read_labels(table, name, known=())
        keys = [label_key(level) for level in labels.levels]
        if all(key in _TRUTH_VALUES for key in keys):
            return labels.for_each_row([_TRUTH_VALUES[key] for key in keys])
    check_numbers(table, name, numbers)
    return numbers.values


def _read_plain_numbers(cells: Array, table: Table) -> Array | None:
    """The fast path, for text with one decimal mark and no thousands separators. Else None."""
    texts = cells.tolist()
    try:
        joined = "\0".join(texts)  # one search or replacement then covers every cell
    except TypeError:  # some cell is no text
        return None
    some_cell_holds_nul = joined.count("\0") >= len(texts)
    if some_cell_holds_nul or "_" in joined:  # float() takes 1_0 for 10
        return None

    if "," in joined:
        if "." in joined or not (table.takes_as_decimal(",") or first_proven_mark(texts) == ","):
            return None
        texts = joined.replace(",", ".").split("\0")
    elif "." in joined and not (table.takes_as_decimal(".") or first_proven_mark(texts)):
        return None
    return _as_floats(texts)


def _as_floats(texts: list[str]) -> Array | None:
    """The texts as `float` reads them, with NaN for a missing value. None if one is neither."""
    try:
        return np.fromiter(map(float, texts), float, len(texts))
    except ValueError:
        pass  # only now is it worth looking for missing values
    try:
        values = [np.nan if text.lower() in MISSING_NUMBER else float(text) for text in texts]
    except ValueError:
        return None
    return np.array(values)


def _read_each_cell(cells: Array, table: Table, name: str, *, strict: bool) -> Numbers:
    """The general path of `read_numbers`, for any spelling and any mix of types."""
    values = np.full(len(cells), np.nan)
    is_word = np.zeros(len(cells), dtype=bool)

    # Typed cells, from a sheet or a DataFrame.
    is_text = np.array([isinstance(cell, str) for cell in cells], dtype=bool)
    for row in np.flatnonzero(~is_text & ~pd.isna(cells)):
        cell = cells[row]
        if isinstance(cell, float | Real | Decimal) and not isinstance(cell, bool):
            values[row] = as_float(cell)
        else:
            is_word[row] = True

    # Cells of text. Each distinct one is parsed once with each decimal mark.
    codes, texts = _distinct(cells[is_text].tolist())
    readings = Readings(
        point=np.array([parse_number(text, ".") for text in texts], dtype=float)[codes],
        comma=np.array([parse_number(text, ",") for text in texts], dtype=float)[codes],
        rows=np.flatnonzero(is_text),
    )
    try:
        values[is_text] = choose_reading(readings, table, name)
    except UnclearDecimalMark:
        is_unclear = readings.is_unclear
        most_unclear = max(1, len(cells) // _ROWS_AN_UNCLEAR_CELL)
        is_fault_of_file = table.lines is not None and is_unclear.sum() > most_unclear
        if strict or is_fault_of_file:
            raise
        only_reading = np.fmax(readings.point, readings.comma)  # fmax passes over NaN
        values[is_text] = np.where(is_unclear, np.nan, only_reading)

    is_word[is_text] = np.isnan(values[is_text]) & ~_are_gaps(texts)[codes]
    return Numbers(values, is_word)


def _are_gaps(texts: list[str]) -> Array:
    """For each text, whether it spells a missing number or date."""
    return np.array([fold(text) in MISSING_NUMBER for text in texts], dtype=bool)


def _distinct(texts: list[str]) -> tuple[Array, list[str]]:
    """Each text's position among the distinct ones, and those, in order of first appearance."""
    # pandas' factorize would cut text at a NUL character.
    positions = {text: position for position, text in enumerate(dict.fromkeys(texts))}
    codes = np.fromiter(map(positions.__getitem__, texts), np.intp, len(texts))
    return codes, list(positions)


def _distinct_cells(column: pd.Series) -> tuple[Array, list[str]]:
    """As `_distinct`, for a column's cells as text. A missing one is ''."""
    if column.dtype.name == "category" or column.dtype.kind in "bM":
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        return codes, ["" if pd.isna(cell) else str(cell) for cell in distinct]
    cells = np.where(column.isna(), "", column.to_numpy(dtype=object))
    return _distinct(list(map(str, cells)))


def read_labels(table: Table, name: str, known: Collection[str] | None = None) -> Labels:
    """A column's labels, sorted. Spellings that differ only in case or spaces are one level.

    A word such as NA may be a label or a gap. Where the labels are `known`, it is a label if it
    is among them. Otherwise it is one if the column marks its gaps in another way: by empty cells.
    """
    text_of_row, texts = _distinct_cells(table.as_written(name))
    keys = _label_keys(texts, known)

    # A level is shown in its commonest spelling.
    spellings = defaultdict(list)
    commonest_first = np.argsort(-np.bincount(text_of_row), kind="stable")
    for position in commonest_first.tolist():
        if keys[position]:
            spellings[keys[position]].append(" ".join(texts[position].split()))
    notes = [
        f"Column {quoted(name)}: read {listed_quoted(sorted(set(variants)))} as one label."
        for variants in spellings.values()
        if len(set(variants)) > 1
    ]

    code_of_key = {key: code for code, key in enumerate(sorted(spellings))}
    code_of_text = np.array([code_of_key.get(key, -1) for key in keys], dtype=np.intp)
    return Labels(
        codes=code_of_text[text_of_row],
        levels=[spellings[key][0] for key in code_of_key],
        notes=notes,
    )


def _label_keys(texts: list[str], known: Collection[str] | None) -> list[str]:
    """The `label_key` of each text, or '' for a gap. `known` is as for `read_labels`."""
    if known is None:
        has_empty_cells = any(not text.strip() for text in texts)
        known = texts if has_empty_cells else ()
    known_keys = set(map(label_key, known)) - _ALWAYS_GAPS

    keys = []
    for text in texts:
        key = label_key(text)
        is_gap = is_missing_label(text) and key not in known_keys
        keys.append("" if is_gap else key)
    return keys


def read_days(table: Table, name: str) -> Array:
    """Dates as days since 1970-01-01 UTC, with NaN where one is missing."""
    days = read_each_day(table, name)
    table.require(
        ~days.is_word,
        name,
        "Expected a date with the year first",
        "Write it like 2024-01-31 or 2024-01-31 14:30.",
    )
    return days.values


def read_each_day(table: Table, name: str) -> Numbers:
    """As `read_days`, but a cell that is no date counts as a word."""
    column = table.column(name)
    if column.dtype.kind == "M":  # typed as dates already
        no_words = np.zeros(len(column), dtype=bool)
        return Numbers(_days(pd.to_datetime(column, utc=True)), no_words)

    codes, texts = _distinct_cells(column)
    # Only the year-first order is read: 01/02/2024 has two meanings.
    iso = pd.Series([text if ISO_DATE.fullmatch(text) else None for text in map(str.strip, texts)])
    days = _days(pd.to_datetime(iso, format="ISO8601", utc=True, errors="coerce"))
    is_word = np.isnan(days) & ~_are_gaps(texts)
    return Numbers(days[codes], is_word[codes])


def _days(dates: pd.Series) -> Array:
    """Dates in UTC as days since 1970-01-01, with their fractions."""
    instants = dates.dt.tz_localize(None).to_numpy(dtype="datetime64[us]")
    return (instants - np.datetime64(0, "us")) / np.timedelta64(1, "D")
