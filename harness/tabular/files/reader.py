"""The one reader of users' tables. It tells a file's format, and hands it to that one's module."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.paths import user_path
from harness.base.wording import file_name
from harness.tabular.files import delimited, limits
from harness.tabular.files.content import PARQUET_START, STANDARD_INPUT, ZIP_START, read_content
from harness.tabular.files.large_csv import Body
from harness.tabular.files.layout import CellBlock, arrange
from harness.tabular.files.parquet import read_parquet
from harness.tabular.files.skipping import Keep
from harness.tabular.files.spelling import DECIMAL_MARKS, MISSING_NUMBER, fold
from harness.tabular.files.table import ROWS_SEARCHED_FOR_MARKS, Table
from harness.tabular.files.workbook import read_workbook

LARGE_BYTES = 4_000_000  # a text file above this is read by pyarrow, if it is tidy
# The lines that show a large file's layout and decimal mark, with room for any above its data.
_HEAD_LINES = ROWS_SEARCHED_FOR_MARKS + 200
# Commas separate cells where the decimal mark is a point, and semicolons where it is a comma.
_USUAL_MARKS = {",": ".", ";": ","}


def read_table(
    path: str | os.PathLike[str],
    encoding: str | None = None,
    *,
    as_text: bool = False,
    empty_rows: bool = False,
) -> Table:
    """Read a CSV, TSV, xlsx or Parquet file. Its content, not its name, tells which.

    `as_text` is for rows that are printed again: every row that could be data is kept, and every
    cell of a text file stays as it was written, however large the file. With `empty_rows`, a line
    of nothing but separators is such a row too.
    """
    path = user_path(path)
    source = "the standard input" if str(path) == STANDARD_INPUT else file_name(path)
    if not (as_text or encoding):
        large_table = _read_large(path, source)
        if large_table is not None:
            return large_table

    keep = Keep.POSSIBLE_DATA if as_text else Keep.LIKELY_DATA
    data = read_content(path, source)
    if data.startswith(ZIP_START):
        sheet = read_workbook(data, source)
        block = arrange(sheet.rows, sheet.source, "row", keep)
        return _table(block, sheet.source, sheet.notes, unit="row", usual_mark=None)
    if data.startswith(PARQUET_START) and b"\x00" in data:  # a text's header may begin so too
        frame = read_parquet(data, source)
        return Table(frame=frame, source=source, lines=np.arange(1, len(frame) + 1))
    text, notes = delimited.decode(data, source, encoding)
    separator = delimited.find_separator(text, source)
    rows = delimited.split(text, separator, source, notes)
    del data, text  # frees their memory before the cells are made
    block = arrange(rows, source, "line", Keep.EMPTY_ROWS_TOO if empty_rows else keep)
    return _table(block, source, notes, unit="line", usual_mark=_USUAL_MARKS.get(separator))


def _table(
    block: CellBlock, source: str, notes: list[str], *, unit: str, usual_mark: str | None
) -> Table:
    return Table(
        frame=pd.DataFrame(block.cells, columns=block.names, dtype=object, copy=False),
        notes=notes + block.notes,
        source=source,
        lines=block.lines,
        unit=unit,
        usual_mark=usual_mark,
    )


def _read_large(path: Path, source: str) -> Table | None:
    """Read a large UTF-8 file whose rows are all alike, the fast way. None for any other file."""
    # The general reader finds the layout of the first lines. Any error is left for it to report.
    try:
        head_bytes = _head_of_large_file(path)
        if head_bytes is None:
            return None
        text, notes = delimited.decode(head_bytes, source, "utf-8-sig")
        separator = delimited.find_separator(text, source)
        block = arrange(delimited.split(text, separator, source, notes), source, "line")
    except (OSError, InputError):
        return None
    head = _table(block, source, notes, unit="line", usual_mark=_USUAL_MARKS.get(separator))

    first_line = int(block.lines[0])
    mark = next(filter(head.takes_as_decimal, DECIMAL_MARKS), None)
    has_every_column = block.width == len(block.names)
    has_every_line = len(block.lines) == _HEAD_LINES - first_line + 1
    if notes or not (has_every_column and has_every_line) or mark is None or separator == " ":
        return None

    body = Body(
        path=path,
        first_line=first_line,
        separator=separator,
        decimal_mark=mark,
        is_numeric=[_are_plain_numbers(cells, mark) for cells in block.cells.T],
    )
    columns = body.columns()
    if columns is None:
        return None

    by_position = {  # names may repeat
        position: pd.Series(cells, dtype=cells.dtype, copy=False)
        for position, cells in enumerate(columns)
    }
    return replace(
        head,
        frame=pd.DataFrame(by_position, copy=False).set_axis(block.names, axis=1),
        lines=first_line + np.arange(len(columns[0])),
        head=head.frame,
        reread=lambda name: body.as_written(block.names.index(name)),
    )


def _head_of_large_file(path: Path) -> bytes | None:
    """The first lines. None if the file is not large, has too few lines, or has a vast one."""
    if not path.is_file() or not LARGE_BYTES < path.stat().st_size <= limits.MAX_BYTES:
        return None
    longest_line = LARGE_BYTES // 4
    with path.open("rb") as file:
        lines = [file.readline(longest_line) for _ in range(_HEAD_LINES)]
    if not all(line.endswith(b"\n") for line in lines):
        return None
    return b"".join(lines)


def _are_plain_numbers(cells: Array, mark: str) -> bool:
    """Whether they are numbers without thousands separators, with gaps or without."""
    filled = [cell for cell in cells if fold(cell) not in MISSING_NUMBER]
    characters = set("".join(filled))
    try:
        np.array([cell.replace(mark, ".") for cell in filled], dtype=float)
    except ValueError:
        return False
    return bool(filled) and characters <= set(f"0123456789+-eE {mark}")
