"""Read the rows of an xlsx workbook."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import IO, NamedTuple

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from harness.base.errors import InputError
from harness.base.spreadsheet import unguarded
from harness.base.wording import listed_quoted, quoted
from harness.tabular.files import limits
from harness.tabular.files.layout import NumberedRow
from harness.tabular.files.skipping import Cells

# A cell's opening tag, as in <c r="AB12" t="s">, with its column and row. An empty one ends in />.
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]+)(\d+)["'][^<>]*(?<!/)>""")
_LARGEST_EXACT_INTEGER = 2**53  # in a float
_BLOCK_BYTES = 1 << 22
_LONGEST_TAG = 1000  # blocks overlap by so many bytes, so that no tag is lost between two


class Sheet(NamedTuple):
    """The sheet that was read."""

    rows: Iterator[NumberedRow]
    source: str  # what messages call it
    notes: list[str]  # on any sheets that were skipped


def read_workbook(data: bytes, source: str) -> Sheet:
    """The first visible sheet that holds a table."""
    try:
        _check_size(data, source)
        sheets = _filled_sheets(data)
        name = _first_table(sheets)
        rows = [] if name is None else sheets[name].to_python(skip_empty_area=False)
    except (InputError, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # a panic in calamine's Rust is no Exception
        raise InputError(
            f"{source} is damaged or not an xlsx workbook ({error}). Save it as xlsx or CSV."
        ) from None

    notes = []
    others = [other for other in sheets if other != name]
    if others:
        notes.append(f"Read sheet {quoted(name)} and skipped {listed_quoted(others)}.")
        source = f"sheet {quoted(name)} of {source}"
    numbered_rows = enumerate(map(_as_shown, rows), start=1)
    return Sheet(numbered_rows, source, notes)


def _first_table(sheets: dict[str, CalamineSheet]) -> str | None:
    """The name of the first sheet with several rows and columns, or else of the first of all."""
    for name, sheet in sheets.items():
        if min(sheet.height, sheet.width) > 1:  # a cover sheet holds a few lines in one column
            return name
    return next(iter(sheets), None)


def _filled_sheets(data: bytes) -> dict[str, CalamineSheet]:
    """By name, the visible worksheets that are not empty."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = {
        about.name: book.get_sheet_by_name(about.name)
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    }
    return {name: sheet for name, sheet in sheets.items() if sheet.height}


def _check_size(data: bytes, source: str) -> None:
    """Refuse a zip file that is no workbook, or is over the limits, before calamine opens it.

    Calamine fills the whole rectangle up to the farthest cell, and aborts if it cannot.
    """
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_bytes(sum(member.file_size for member in archive.infolist()), source)
        if "xl/workbook.xml" not in archive.namelist():
            if all(name.endswith(".npy") for name in archive.namelist()):
                raise InputError(
                    f"{source} holds NumPy arrays. Pass them to the Python interface, or save "
                    "them as one CSV with a header."
                )
            raise InputError(f"{source} is a zip archive, not an xlsx workbook. Unpack it first.")
        for member in archive.namelist():
            with archive.open(member) as part:
                _check_span(part, source)


def _check_span(part: IO[bytes], source: str) -> None:
    """Refuse a part of the archive whose farthest row and column are over the limits.

    It is read a block at a time, since a small workbook may unpack to gigabytes.
    """
    last_row = 0
    column_letters = set()
    overlap = b""
    while block := part.read(_BLOCK_BYTES):
        for cell in _FILLED_CELL.finditer(overlap + block):
            letters, row = cell.groups()
            last_row = max(last_row, int(row))
            column_letters.add(letters)
        last_column = max(map(_column_number, column_letters), default=0)
        limits.check_shape(last_row, last_column, source)
        overlap = block[-_LONGEST_TAG:]


def _column_number(letters: bytes) -> int:
    """The number of a sheet's column: A is 1, Z is 26, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + (letter - ord("A") + 1)
    return number


def _as_shown(row: Cells) -> Cells:
    return [_cell_as_shown(cell) for cell in row]


def _cell_as_shown(cell: object) -> object:
    """A cell as its reader sees it.

    A sheet stores 3 as 3.0, and keeps the apostrophes that `lookup` puts before formulas.
    """
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < _LARGEST_EXACT_INTEGER:
        return int(cell)
    return unguarded(cell) if isinstance(cell, str) else cell
