"""Find the header and the data among the rows of a text file or a sheet."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import mode

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import counted, listed, quoted
from harness.tabular.files.skipping import EMPTY, Cells, Keep, RowJudge, is_comment
from harness.tabular.files.spelling import is_blank, is_number, is_word

NumberedRow = tuple[int, Cells]  # the line that a row starts on, and its cells
_Skipped = dict[str, list[int]]  # by the reason, the lines of the rows that are no data

_SAMPLE_ROWS = 100  # that show the layout; empty rows and comments do not count
_MOST_ROWS_SEARCHED = 10_000  # for that sample
_HASH_LABEL = re.compile(r"#\w")  # "#12" or "#ff0000", but not "# made by"


@dataclass(frozen=True, kw_only=True)
class CellBlock:
    """Named columns of cells, and the line of the file that each row starts on."""

    names: list[str]
    cells: Array  # (rows, columns)
    lines: Array  # (rows,)
    notes: list[str]  # what was skipped
    width: int  # in the file, with any empty columns


def arrange(
    rows: Iterator[NumberedRow], source: str, unit: str, keep: Keep = Keep.LIKELY_DATA
) -> CellBlock:
    """The table among `rows`. `unit` is what a row's number counts: 'line' or 'row'."""
    # Find the header among the first rows.
    head = _first_rows(rows)
    candidates = _without_comments([(line, row) for line, row in head if not _is_empty(row)])
    if not candidates:
        raise InputError(f"{source} is empty. Give a table with a header and rows of data.")
    candidate_rows = [row for _, row in candidates]
    header_position = _past_comments(_header_position(candidate_rows), candidate_rows)
    header_line, header = candidates[header_position]
    _require_names(header, f"{unit} {header_line} of {source}")

    # Skip what stands above it, and any units under it.
    skipped: _Skipped = defaultdict(list, {EMPTY: []})  # the note on empty rows comes first
    for line, row in head:
        if line < header_line:
            reason = EMPTY if _is_empty(row) else "above the header"
            skipped[reason].append(line)
    under_header = {line: row for line, row in head if line > header_line}
    judge = RowJudge(header, candidate_rows[header_position + 1 :], keep)
    if judge.starts_with_units():
        units_line, _ = candidates[header_position + 1]
        skipped["units under the header"].append(units_line)
        del under_header[units_line]

    body = chain(under_header.items(), rows)
    cells, lines = _collect(body, judge, skipped, unit=unit, source=source)

    # Take empty rows and a total off the end.
    end = len(lines)
    while end and len(header) > 1 and _is_empty(cells[end - 1]):  # spreadsheets leave such rows
        end -= 1
        skipped[EMPTY].append(int(lines[end]))
    if not end:
        raise InputError(f"{source} has a header ({unit} {header_line}) but no rows of data.")
    if judge.ends_with_total(cells[:end]):
        end -= 1
        skipped["a total"].append(int(lines[end]))

    notes = [
        f"Skipped {counted(len(numbers), unit)} ({reason}): {listed(sorted(numbers))}."
        for reason, numbers in skipped.items()
        if numbers
    ]
    return _without_empty_columns(header, cells[:end], lines[:end], notes)


def _without_empty_columns(
    header: Cells, cells: Array, lines: Array, notes: list[str]
) -> CellBlock:
    """The block of those columns that have a name or a filled cell."""
    names = [str(cell).strip() for cell in header]
    used = [i for i, name in enumerate(names) if name or not _is_empty(cells[:, i])]
    if len(used) < len(names):
        cells = cells[:, used]
    return CellBlock(
        names=[names[i] for i in used], cells=cells, lines=lines, notes=notes, width=len(names)
    )


def _is_empty(cells: Iterable[object]) -> bool:
    return all(map(is_blank, cells))


def _is_prose(row: Cells) -> bool:
    """Whether it is a comment, and no row that begins with a label such as #12."""
    if not is_comment(row):
        return False
    return len(row) == 1 or not _HASH_LABEL.match(row[0])


def _first_rows(rows: Iterator[NumberedRow]) -> list[NumberedRow]:
    """Take enough rows to show the layout, however many empty rows and comments come first."""
    head = []
    sampled = 0
    for line, row in rows:
        head.append((line, row))
        if not (_is_empty(row) or _is_prose(row)):
            sampled += 1
        if sampled == _SAMPLE_ROWS or len(head) == _MOST_ROWS_SEARCHED:
            break
    return head


def _without_comments(rows: list[NumberedRow]) -> list[NumberedRow]:
    """The rows without the comments among them.

    A row that begins with # stays if it is as wide as the table: NumPy writes its header so.
    """
    others = [row for _, row in rows if not _is_prose(row)]
    if not others:
        return rows
    # Of widths that are equally common, `mode` takes the first that it meets: the lowest row's.
    width = mode(len(row) for row in reversed(others))
    filled_width = mode(map(_filled_width, reversed(others)))
    return [
        (line, row)
        for line, row in rows
        if not _is_prose(row) or len(row) == width or _filled_width(row) == filled_width
    ]


def _filled_positions(row: Cells) -> set[int]:
    return {position for position, cell in enumerate(row) if not is_blank(cell)}


def _filled_width(row: Cells) -> int:
    """The number of cells up to the last filled one."""
    return max(_filled_positions(row)) + 1


def _header_position(rows: Sequence[Cells]) -> int:
    """The position of the first row that spans the data. Titles and settings are narrower."""
    # The data's columns are those that most rows of the lower half fill.
    filled = [_filled_positions(row) for row in rows]
    lower_half = filled[len(rows) // 2 :]
    uses = Counter(chain.from_iterable(lower_half))
    data_columns = {column for column, count in uses.items() if 2 * count > len(lower_half)}

    needs_name = set(data_columns)
    if len(data_columns) > 1:
        needs_name.remove(min(data_columns))  # it may be a saved index, which has no name
    position = next((i for i, columns in enumerate(filled) if needs_name <= columns), 0)
    if not any(map(is_number, rows[position])):
        return position

    # That may be data, under a header that leaves some columns unnamed or lacks a cell.
    for above in reversed(range(position)):
        spans_most = 2 * len(filled[above]) > len(data_columns)
        if spans_most and not any(map(is_number, rows[above])):
            return above
    return position


def _past_comments(position: int, rows: Sequence[Cells]) -> int:
    """The header's position, moved down if the row at `position` is a comment above the header.

    A comment may have as many commas as the header. It is the header only if none follows.
    """
    below = next((i for i in range(position, len(rows)) if not _is_prose(rows[i])), position)
    names = rows[below]
    is_header = len(names) == len(rows[position]) and all(map(is_word, names))
    has_numbers_under_it = any(is_number(cell) for row in rows[below + 1 :] for cell in row)
    first_column_is_named_hash = rows[position][0] == "#"
    if is_header and has_numbers_under_it and not first_column_is_named_hash:
        return below
    return position


def _require_names(header: Cells, place: str) -> None:
    """Refuse a header of numbers, unless they are the 0, 1, 2, ... of unnamed columns in pandas."""
    cells = [str(cell).strip() for cell in header if not is_blank(cell)]
    numbered_by_pandas = len(cells) > 1 and cells == [str(i) for i in range(len(cells))]
    if all(map(is_number, cells)) and not numbered_by_pandas:
        raise InputError(
            f"The table starts with numbers ({place}), not with a header. "
            "Add a first row that names the columns."
        )


def _collect(
    rows: Iterator[NumberedRow], judge: RowJudge, skipped: _Skipped, *, unit: str, source: str
) -> tuple[Array, Array]:
    """The cells and lines of the rows of data. The lines of the others are added to `skipped`."""
    header = judge.header
    width = len(header)
    named_width = _filled_width(header)
    cells: Cells = []
    lines = []
    for line, row in rows:
        # Nearly every row passes this cheap test, which spares it the judge.
        needs_closer_look = (
            len(row) != width
            or row[-1] == header[-1]  # perhaps the header again
            or not str(row[-1]).strip().strip("-=_+")  # perhaps empty, a remark or a rule
            or str(row[0])[:1] == "#"  # perhaps a comment
        )
        if needs_closer_look:
            if reason := judge.reason_to_skip(row):
                skipped[reason].append(line)
                continue
            is_too_short = len(row) < named_width
            is_too_long = len(row) > width and not _is_empty(row[named_width:])
            if is_too_short or is_too_long:
                raise InputError(
                    f"The header names {counted(named_width, 'column')}, but {unit} {line} of "
                    f"{source} has {counted(len(row), 'cell')}, starting with {quoted(row[0])}. "
                    "Give it one cell a column, and put quotes around cells that contain the "
                    "separator."
                )
            padding = [""] * (width - len(row))
            row = row[:width] + padding
        cells.extend(row)
        lines.append(line)

    grid = np.fromiter(cells, dtype=object, count=len(cells)).reshape(-1, width)
    return grid, np.array(lines)
