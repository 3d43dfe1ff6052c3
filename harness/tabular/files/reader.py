"""The one reader of users' files."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from harness.base.errors import InputError
from harness.base.paths import user_path
from harness.base.wording import file_name
from harness.tabular.files import delimited, limits
from harness.tabular.files.content import STANDARD_INPUT, read_content
from harness.tabular.files.large_csv import Body
from harness.tabular.files.layout import CellBlock, arrange
from harness.tabular.files.parquet import read_parquet
from harness.tabular.files.skipping import Keep
from harness.tabular.files.spelling import MISSING_NUMBER, fold
from harness.tabular.files.table import ROWS_SEARCHED_FOR_MARKS, Table
from harness.tabular.files.workbook import read_workbook

LARGE_BYTES = 4_000_000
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
    if not (as_text or encoding) and (table := _read_large(path, source)):
        return table
    keep = Keep.POSSIBLE_DATA if as_text else Keep.LIKELY_DATA
    data = read_content(path, source)
    if data.startswith(b"PK\x03\x04"):
        rows, source, notes = read_workbook(data, source)
        return _table(arrange(rows, source, "row", keep), source, notes, "row", usual_mark=None)
    if data.startswith(b"PAR1") and b"\x00" in data:
        frame = read_parquet(data, source)
        return Table(frame=frame, source=source, lines=np.arange(1, len(frame) + 1))
    text, notes = delimited.decode(data, source, encoding)
    separator = delimited.find_separator(text, source)
    rows = delimited.split(text, separator, source, notes)
    del data, text  # frees their memory before the cells are made
    grid = arrange(rows, source, "line", Keep.EMPTY_ROWS_TOO if empty_rows else keep)
    return _table(grid, source, notes, "line", _USUAL_MARKS.get(separator))


def _table(
    grid: CellBlock, source: str, notes: list[str], unit: str, usual_mark: str | None
) -> Table:
    return Table(
        frame=pd.DataFrame(grid.cells, columns=grid.names, dtype=object, copy=False),
        notes=notes + grid.notes,
        source=source,
        lines=grid.lines,
        unit=unit,
        usual_mark=usual_mark,
    )


def _read_large(path: Path, source: str) -> Table | None:
    """None unless it is a large UTF-8 file whose rows are all alike."""
    try:
        if not path.is_file() or not LARGE_BYTES < path.stat().st_size <= limits.MAX_BYTES:
            return None
        with path.open("rb") as file:
            lines = [file.readline(LARGE_BYTES // 4) for _ in range(_HEAD_LINES)]
        if not all(line.endswith(b"\n") for line in lines):
            return None
        text, notes = delimited.decode(b"".join(lines), source, "utf-8-sig")
        separator = delimited.find_separator(text, source)
        grid = arrange(delimited.split(text, separator, source, notes), source, "line")
    except (OSError, InputError):
        return None
    head = _table(grid, source, notes, "line", _USUAL_MARKS.get(separator))
    first = int(grid.lines[0])
    mark = next(filter(head.takes_as_decimal, ".,"), None)
    is_tidy = grid.width == len(grid.names) and len(grid.lines) == _HEAD_LINES - first + 1
    if notes or not is_tidy or mark is None or separator == " ":
        return None
    body = Body(path, first, separator, mark, [_is_plain(cells, mark) for cells in grid.cells.T])
    if (columns := body.columns()) is None:
        return None
    series = {i: pd.Series(c, dtype=c.dtype, copy=False) for i, c in enumerate(columns)}
    return replace(
        head,
        frame=pd.DataFrame(series, copy=False).set_axis(grid.names, axis=1),
        lines=first + np.arange(len(columns[0])),
        head=head.frame,
        reread=lambda name: body.as_written(grid.names.index(name)),
    )


def _is_plain(cells: np.ndarray, mark: str) -> bool:
    """Whether they are numbers without thousands separators, with gaps or without."""
    filled = [cell for cell in cells if fold(cell) not in MISSING_NUMBER]
    signs = set("".join(filled))
    try:
        np.array([cell.replace(mark, ".") for cell in filled], dtype=float)
    except ValueError:
        return False
    return bool(filled) and signs <= set(f"0123456789+-eE {mark}")
