"""Split a text file into rows: its encoding, its separator and its quotes."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import charset_normalizer

from harness.base.errors import InputError
from harness.base.spreadsheet import unguarded
from harness.base.wording import listed
from harness.tabular.files import limits
from harness.tabular.files.layout import NumberedRow
from harness.tabular.files.spelling import is_number

_SEPARATORS = "\t;,|"
_USUAL_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_BLOCK_CHARACTERS = 100_000

# The separator is chosen by a sample from the start of the file.
_SAMPLE_LINES = 60
_SAMPLE_CHARACTERS = 5_000_000
_SAMPLE_CELLS = 50  # of each row
_FEWEST_LOOKALIKE_LINES = 3  # a shorter file is not refused for its layout

# Whether the text is a table at all is judged by its opening.
_OPENING_CHARACTERS = 4096
_CHARACTERS_A_CONTROL = 50  # with more than one control character in so many, a file is binary
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19]")  # such as NUL, but no tab or line end
_END_OF_FILE = "\x1a"  # Ctrl-Z, with which DOS ends a text

# By their first bytes: what such a file is, and what to do with it.
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": (
        "an old (xls) or password-protected workbook. Save it as xlsx without a password, or as "
        "CSV."
    ),
    b"\x93NUMPY": "a NumPy array. Pass it in Python, or save it as CSV with a header.",
    b"\xfd7zXZ": "packed with xz. Unpack it first; only gzip is read as it is.",
    b"BZh91AY": "packed with bzip2. Unpack it first; only gzip is read as it is.",
}

_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')  # {"age or [{"age
_MARKUP = re.compile(r"\s*(<\?xml|<!doctype|<html)", re.IGNORECASE)  # <!DOCTYPE html>
_COMMENT = re.compile(r"#[#\s]")  # "# made by" or "## made by", but not "#12"
_QUOTING_COMMENT = re.compile(r'^# [^\r\n]*"[^\r\n]*', re.MULTILINE)  # the line: # a 5" disk
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?(?=[\r\n])', re.IGNORECASE)  # the line: sep=;


class _SeparatorScore(NamedTuple):
    """How well a separator splits a sample. More is better, and an earlier field counts first."""

    characters_in_numbers: int
    rows: int
    columns: int


def decode(data: bytes, source: str, encoding: str | None = None) -> tuple[str, list[str]]:
    """The file's text, and a note if its encoding was a guess."""
    for start, problem in _OTHER_FORMATS.items():
        if data.startswith(start):
            raise InputError(f"{source} is {problem}")

    if encoding:
        text = _decode_as(encoding, data, source)
        notes: list[str] = []
    else:
        text, notes = _decode_by_guess(data, source)

    _refuse_other_text(text[:_OPENING_CHARACTERS], source)
    return text.removeprefix("\ufeff").rstrip(_END_OF_FILE), notes


def _decode_by_guess(data: bytes, source: str) -> tuple[str, list[str]]:
    """The text in one of the usual encodings, and a note if that is Windows-1252."""
    # A table is no prose. Judged by how its text looks, a UTF-8 file of units or prices would
    # pass for another encoding, so the sample is one byte: what decodes the whole file wins.
    match = charset_normalizer.from_bytes(
        data,
        cp_isolation=_USUAL_ENCODINGS,
        threshold=math.inf,
        steps=1,
        chunk_size=1,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise _not_a_table(source)

    notes = []
    if match.encoding == "cp1252":
        notes.append(
            "The file is not UTF-8, so it was read as Windows-1252. If that garbles it, add "
            "--encoding."
        )
    return str(match), notes


def _refuse_other_text(opening: str, source: str) -> None:
    """Refuse a text whose `opening` shows it to be JSON, markup or a binary file."""
    if _JSON.match(opening):
        raise InputError(
            f"{source} is JSON, not a table. Save it as CSV, for instance with pandas: "
            "read_json(path, lines=True).to_csv(...)."
        )
    control_characters = len(_CONTROL_CHARACTER.findall(opening))
    is_binary = _CHARACTERS_A_CONTROL * control_characters > len(opening)
    if is_binary or _MARKUP.match(opening):
        raise _not_a_table(source)


def _decode_as(encoding: str, data: bytes, source: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeError as error:
        raise InputError(
            f"{source} is not in {encoding} ({error}). Try another --encoding."
        ) from None
    except (LookupError, ValueError):
        raise InputError(
            f"Unknown --encoding {encoding!r}. Give one such as cp1250, gbk or shift-jis."
        ) from None


def _not_a_table(source: str) -> InputError:
    return InputError(
        f"{source} is damaged, not a table, or in an unusual encoding. Save it as CSV, TSV, xlsx "
        "or Parquet, or name its --encoding, such as shift-jis or utf-16-le."
    )


def split(text: str, separator: str, source: str, notes: list[str]) -> Iterator[NumberedRow]:
    """The rows with the line that each starts on. Reading them may add to `notes`."""
    line_count = max(text.count("\n"), text.count("\r"), 1)
    mean_width = text.count(separator) // line_count + 1
    limits.check_shape(line_count - 1, mean_width, source)

    # Each `in` below is a cheap test that spares most files a slower pass.
    if '" ' in text and separator != " ":
        # The csv module refuses spaces between a closing quote and the cell's end: "a" ,"b"
        text = re.sub(rf'" +(?=[{re.escape(separator)}\r\n]|$)', '"', text)
    if "# " in text and '"' in text:
        text = _QUOTING_COMMENT.sub(lambda line: _without_open_quotes(line[0], separator), text)

    rows = _rows(_lines(text), separator, source, notes)
    if "'" in text:  # `lookup` puts one before each cell that looks like a formula
        rows = ((line, list(map(unguarded, row))) for line, row in rows)
    hint_rows = 1 if _EXCEL_HINT.match(text) else 0
    return islice(rows, hint_rows, None)


def _without_open_quotes(comment: str, separator: str) -> str:
    """The comment, without its quotes if they do not close: they would swallow the next rows."""
    try:
        next(csv.reader([comment], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return comment.replace('"', "")
    return comment


def _lines(text: str) -> Iterator[str]:
    """The lines, read a block at a time: StringIO would take four bytes for every character."""
    start = 0
    while start < len(text):
        line_end = text.find("\n", start + _BLOCK_CHARACTERS)
        end = len(text) if line_end < 0 else line_end + 1
        yield from io.StringIO(text[start:end], newline="")
        start = end


def _rows(
    lines: Iterator[str], separator: str, source: str, notes: list[str]
) -> Iterator[NumberedRow]:
    """Split the lines into cells. At their end, rows that took several lines go into `notes`."""
    # Without `strict`, a quote that is never closed swallows the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=True)
    line = 1
    spanning = []
    try:
        for row in reader:
            if len(row) > limits.MAX_COLUMNS:
                limits.check_shape(1, len(row), source)
            if reader.line_num > line:
                spanning.append(f"{line} to {reader.line_num}")
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Cannot split line {line} of {source} into cells ({error}). "
            'Close every quote, and write a quote inside a quoted cell as "".'
        ) from None
    if spanning:  # worth a note, since two stray quotes would merge rows in the same way
        notes.append(f"Quotes join several lines into one row: {listed(spanning)}.")


def find_separator(text: str, source: str) -> str:
    """The separator that gives rows of one width under a header, and leaves numbers whole."""
    if hint := _EXCEL_HINT.match(text):
        return hint[1]
    lines = _sample_lines(text)
    _refuse_lookalikes(lines, source)

    tables = {separator: _even_rows(lines, separator) for separator in _SEPARATORS}
    most_rows = max(map(len, tables.values()))
    scores = {}
    for separator, rows in tables.items():
        has_enough_rows = 2 * len(rows) > most_rows
        if has_enough_rows and not all(map(is_number, rows[0])):
            scores[separator] = _SeparatorScore(
                _characters_in_numbers(rows), rows=len(rows), columns=len(rows[0])
            )
    if scores:
        return max(scores, key=lambda separator: scores[separator])

    # One column, whose decimal commas must stay whole, or a table that lacks a proper header.
    first_line = lines[0] if lines else ""
    return next((separator for separator in _SEPARATORS if separator in first_line), "\t")


def _sample_lines(text: str) -> list[str]:
    """The first lines, without comments. The last comment before them stays: it may be a header."""
    sample: list[str] = []
    leading_comment = []
    for line in filter(str.strip, _lines(text[:_SAMPLE_CHARACTERS])):
        if not _COMMENT.match(line):
            sample.append(line)
        elif not sample:
            leading_comment = [line]
        if len(sample) == _SAMPLE_LINES:
            break
    return leading_comment + sample


def _refuse_lookalikes(lines: list[str], source: str) -> None:
    """Refuse layouts that would pass for a table with other columns than the user sees."""
    rows = [line.rstrip("\r\n") for line in lines]
    if len(rows) < _FEWEST_LOOKALIKE_LINES:
        return
    if _was_saved_again_with_commas(rows):
        raise InputError(
            f"{source} has semicolons between its cells, and was then saved again with commas, "
            "which were added after its lines. Use the original file, or remove those commas."
        )
    if _is_separated_by_spaces(rows):
        raise InputError(
            f"{source} has only spaces between its cells. Separate them with commas or tabs, and "
            "name the columns in the first line."
        )


def _was_saved_again_with_commas(rows: list[str]) -> bool:
    """Whether rows of semicolons were padded to one number of commas: `a;b,,` above `1,5;2,5`."""
    semicolon_counts = {row.count(";") for row in rows}
    comma_counts = {row.count(",") for row in rows}
    has_even_semicolons = len(semicolon_counts) == 1 and semicolon_counts != {0}
    return has_even_semicolons and len(comma_counts) == 1 and rows[0].endswith(",")


def _is_separated_by_spaces(rows: list[str]) -> bool:
    """Whether several names stand above several numbers a row, with no separator anywhere."""
    if any(separator in row for row in rows for separator in _SEPARATORS):
        return False
    header, *body = [row.split() for row in rows]
    return len(header) > 1 and all(sum(map(is_number, words)) > 1 for words in body)


def _even_rows(lines: list[str], separator: str) -> list[list[str]]:
    """The rows of the commonest width above 1. Of two widths that are as common, the larger."""
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    widths = Counter(len(row) for row in rows if len(row) > 1)
    commonest = max(widths, key=lambda width: (widths[width], width), default=0)
    return [row for row in rows if len(row) == commonest]


def _characters_in_numbers(rows: list[list[str]]) -> int:
    return sum(len(cell) for row in rows for cell in row[:_SAMPLE_CELLS] if is_number(cell))
