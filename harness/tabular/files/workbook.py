"""Read the rows of an xlsx workbook."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from harness.base.errors import InputError
from harness.base.spreadsheet import unguarded
from harness.base.wording import listed_quoted, quoted
from harness.tabular.files import limits
from harness.tabular.files.layout import NumberedRow
from harness.tabular.files.skipping import Cells

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]+)(\d+)["'][^<>]*(?<!/)>""")
_LARGEST_EXACT_INTEGER = 2**53
_BLOCK_BYTES = 1 << 22
_LONGEST_TAG = 1000


def read_workbook(data: bytes, source: str) -> tuple[Iterator[NumberedRow], str, list[str]]:
    """The rows of the first visible sheet that holds a table, a name for it, and notes."""
    try:
        _check_size(data, source)
        sheets = _filled_sheets(data)
        # A cover sheet holds a few lines of text in one column.
        tables = (name for name, sheet in sheets.items() if min(sheet.height, sheet.width) > 1)
        name = next(tables, next(iter(sheets), None))
        rows = [] if name is None else sheets[name].to_python(skip_empty_area=False)
    except (InputError, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # a panic in calamine's Rust is no Exception
        raise InputError(
            f"{source} is damaged or not an xlsx workbook ({error}). Save it as xlsx or CSV."
        ) from None
    notes = []
    if others := [other for other in sheets if other != name]:
        notes.append(f"Read sheet {quoted(name)} and skipped {listed_quoted(others)}.")
        source = f"sheet {quoted(name)} of {source}"
    return enumerate(map(_as_shown, rows), start=1), source, notes


def _filled_sheets(data: bytes) -> dict[str, Any]:
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = {
        about.name: book.get_sheet_by_name(about.name)
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    }
    return {name: sheet for name, sheet in sheets.items() if sheet.height}


def _check_size(data: bytes, source: str) -> None:
    """Calamine fills the whole rectangle up to the farthest cell, and aborts if it cannot."""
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
    """A block at a time, since a small workbook may unpack to gigabytes."""
    last_row = 0
    letters = set()
    overlap = b""
    while block := part.read(_BLOCK_BYTES):
        for cell in _FILLED_CELL.finditer(overlap + block):
            last_row = max(last_row, int(cell[2]))
            letters.add(cell[1])
        limits.check_shape(last_row, max(map(_column_number, letters), default=0), source)
        overlap = block[-_LONGEST_TAG:]


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**i for i, letter in enumerate(reversed(letters)))


def _as_shown(row: Cells) -> Cells:
    return [_cell_as_shown(cell) for cell in row]


def _cell_as_shown(cell: object) -> object:
    """A sheet stores 3 as 3.0, and keeps the apostrophes that `lookup` puts before formulas."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < _LARGEST_EXACT_INTEGER:
        return int(cell)
    return unguarded(cell) if isinstance(cell, str) else cell
