"""Find the header and the data among the rows of a text file or a sheet."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import mode

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import counted, listed, quoted
from harness.tabular.files.skipping import EMPTY, Cells, Keep, RowJudge, is_comment
from harness.tabular.files.spelling import is_blank, is_number, is_word

NumberedRow = tuple[int, Cells]

_SAMPLE_ROWS = 100
_MOST_ROWS_SEARCHED = 10_000


@dataclass(frozen=True, kw_only=True)
class CellBlock:
    """Named columns of cells, and the line of the file that each row starts on."""

    names: list[str]
    cells: Array
    lines: Array
    notes: list[str]
    width: int  # in the file, with any empty columns


def arrange(
    rows: Iterator[NumberedRow], source: str, unit: str, keep: Keep = Keep.LIKELY_DATA
) -> CellBlock:
    """The table among `rows`. `unit` is what a row's number counts: 'line' or 'row'."""
    head = _first_rows(rows)
    candidates = _without_comments([(line, row) for line, row in head if not _is_empty(row)])
    if not candidates:
        raise InputError(f"{source} is empty. Give a table with a header and rows of data.")
    candidate_rows = [row for _, row in candidates]
    start = _past_comments(_header_position(candidate_rows), candidate_rows)
    header_line, header = candidates[start]
    _require_names(header, f"{unit} {header_line} of {source}")

    skipped: dict[str, list[int]] = defaultdict(list, {EMPTY: []})
    for line, row in head:
        if line < header_line:
            skipped[EMPTY if _is_empty(row) else "above the header"].append(line)
    body = {line: row for line, row in head if line > header_line}
    judge = RowJudge(header, candidate_rows[start + 1 :], keep)
    if judge.starts_with_units():
        units_line = candidates[start + 1][0]
        skipped["units under the header"].append(units_line)
        del body[units_line]

    cells, lines = _collect(chain(body.items(), rows), judge, skipped, unit, source)
    end = len(lines)
    while end and len(header) > 1 and _is_empty(cells[end - 1]):  # spreadsheets leave such rows
        end -= 1
        skipped[EMPTY].append(int(lines[end]))
    if not end:
        raise InputError(f"{source} has a header ({unit} {header_line}) but no rows of data.")
    if judge.ends_with_total(cells[:end]):
        end -= 1
        skipped["a total"].append(int(lines[end]))
    cells = cells[:end]
    lines = lines[:end]

    names = [str(cell).strip() for cell in header]
    used = [i for i, name in enumerate(names) if name or not all(map(is_blank, cells[:, i]))]
    notes = [
        f"Skipped {counted(len(numbers), unit)} ({reason}): {listed(sorted(numbers))}."
        for reason, numbers in skipped.items()
        if numbers
    ]
    if len(used) < len(names):
        cells = cells[:, used]
    return CellBlock(
        names=[names[i] for i in used], cells=cells, lines=lines, notes=notes, width=len(names)
    )


def _is_empty(row: Cells) -> bool:
    return all(map(is_blank, row))


def _is_prose(row: Cells) -> bool:
    """A comment, and no row that begins with a label such as #12."""
    return is_comment(row) and not (len(row) > 1 and re.match(r"#\w", row[0]))


def _first_rows(rows: Iterator[NumberedRow]) -> list[NumberedRow]:
    """Enough to show the layout, however many empty rows and comments come first."""
    head = []
    telling = 0
    for line, row in rows:
        head.append((line, row))
        if not (_is_empty(row) or _is_prose(row)):
            telling += 1
        if telling == _SAMPLE_ROWS or len(head) == _MOST_ROWS_SEARCHED:
            break
    return head


def _without_comments(rows: list[NumberedRow]) -> list[NumberedRow]:
    """A row that begins with # stays if it is as wide as the table: NumPy writes its header so."""
    others = [row for _, row in rows if not _is_prose(row)]
    if not others:
        return rows
    width = mode(len(row) for row in reversed(others))
    filled_width = mode(map(_filled_width, reversed(others)))
    return [
        (line, row)
        for line, row in rows
        if not _is_prose(row) or len(row) == width or _filled_width(row) == filled_width
    ]


def _filled_width(row: Cells) -> int:
    return max(i for i, cell in enumerate(row) if not is_blank(cell)) + 1


def _header_position(rows: Sequence[Cells]) -> int:
    """The first row that spans the data. Titles and settings above it are narrower."""
    filled = [{i for i, cell in enumerate(row) if not is_blank(cell)} for row in rows]
    lower_half = filled[len(rows) // 2 :]
    uses = Counter(chain.from_iterable(lower_half))
    columns = {i for i, count in uses.items() if 2 * count > len(lower_half)}
    # A saved index has no name.
    needed = columns - {min(columns)} if len(columns) > 1 else columns
    position = next((i for i, row in enumerate(filled) if needed <= row), 0)
    if not any(map(is_number, rows[position])):
        return position
    # That may be data, under a header that leaves some columns unnamed or lacks a cell.
    for above in reversed(range(position)):
        if 2 * len(filled[above]) > len(columns) and not any(map(is_number, rows[above])):
            return above
    return position


def _past_comments(position: int, rows: Sequence[Cells]) -> int:
    """A comment may have as many commas as the header. It is the header only if none follows."""
    below = next((i for i in range(position, len(rows)) if not _is_prose(rows[i])), position)
    names = rows[below]
    is_header = len(names) == len(rows[position]) and all(map(is_word, names))
    has_numbers = any(is_number(cell) for row in rows[below + 1 :] for cell in row)
    is_named_hash = rows[position][0] == "#"
    return below if is_header and has_numbers and not is_named_hash else position


def _require_names(header: Cells, place: str) -> None:
    cells = [str(cell).strip() for cell in header if not is_blank(cell)]
    numbered_by_pandas = len(cells) > 1 and cells == [str(i) for i in range(len(cells))]
    if all(map(is_number, cells)) and not numbered_by_pandas:
        raise InputError(
            f"The table starts with numbers ({place}), not with a header. "
            "Add a first row that names the columns."
        )


def _collect(
    rows: Iterator[NumberedRow],
    judge: RowJudge,
    skipped: dict[str, list[int]],
    unit: str,
    source: str,
) -> tuple[Array, Array]:
    """The cells and lines of the rows of data. The lines of the others are added to `skipped`."""
    header = judge.header
    width = len(header)
    named = _filled_width(header)
    cells: Cells = []
    lines = []
    for line, row in rows:
        # Nearly every row passes this cheap test and needs no closer look.
        if (
            len(row) != width
            or row[-1] == header[-1]
            or not str(row[-1]).strip().strip("-=_+")
            or str(row[0])[:1] == "#"
        ):
            if reason := judge.reason_to_skip(row):
                skipped[reason].append(line)
                continue
            if len(row) < named or (len(row) > width and not all(map(is_blank, row[named:]))):
                raise InputError(
                    f"The header names {counted(named, 'column')}, but {unit} {line} of {source} "
                    f"has {counted(len(row), 'cell')}, starting with {quoted(row[0])}. Give it one "
                    "cell a column, and put quotes around cells that contain the separator."
                )
            row = row[:width] + [""] * (width - len(row))
        cells.extend(row)
        lines.append(line)
    grid = np.fromiter(cells, dtype=object, count=len(cells)).reshape(-1, width)
    return grid, np.array(lines)
