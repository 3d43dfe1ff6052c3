"""Text and tables for Markdown and HTML: users' text stays that text, and tables fit."""

import re

from harness.base.wording import printable
from harness.report.content.common.blocks import Cell, TableColumn, TextTable
from harness.scoring.accuracy.verdicts import SILENT

_MARKDOWN_SPECIAL = re.compile(
    r"""
    [\\`*\[\]<>|$&~#]
    | (?<![^\W_])_ | _(?![^\W_])  # not within a word, where it is plain text and common in names
    | ^[-+=]                      # the start of a list, or a heading's underline
    """,
    re.VERBOSE,
)
_EMPHASIS = {"best": "**", "tied": "*", "": ""}

# In characters.
COLUMN_GAP = 3
_HTML_LINE = 115
_HTML_LABEL = 16  # a row's name wraps beyond it


def markdown(text: str) -> str:
    """`text` with a backslash before all that Markdown would take for markup."""
    return _MARKDOWN_SPECIAL.sub(lambda match: f"\\{match[0]}", printable(text))


def markdown_cell(cell: Cell, column: TableColumn) -> str:
    """A cell in Markdown: bold if it is the best or a silent failure, and italic if tied."""
    text = markdown(cell.plain) if column.is_text else cell.plain
    emphasis = "**" if cell.verdict == SILENT else _EMPHASIS[cell.mark]
    return f"{emphasis}{text}{emphasis} {cell.flags}".rstrip()


def code_fence(text: str) -> str:
    """A fence longer than any run of backticks in `text`."""
    longest_run = max((len(run) for run in re.findall("`+", text)), default=0)
    return "`" * max(3, longest_run + 1)


def html_classes(cell: Cell, column: TableColumn, *, is_key: bool) -> str:
    """The classes of a cell on the page. Most cells are plain numbers, and have none."""
    classes = ["text" if column.is_text else "", "key" if is_key else "", cell.mark, cell.verdict]
    return " ".join(filter(None, classes))


def html_blocks(table: TextTable) -> list[TextTable]:
    """The table in blocks that fit a laptop's screen."""
    return column_blocks(table, longest_label=_HTML_LABEL, line=_HTML_LINE)


def column_blocks(table: TextTable, *, longest_label: int, line: int) -> list[TextTable]:
    """The table in blocks of columns that fit a `line` of so many characters.

    A row's name is taken to wrap beyond `longest_label`. A table of prose stays whole.
    """
    if table.has_prose:
        return [table]
    lengths = column_lengths(table)
    for index in range(table.keys):
        lengths[index] = min(lengths[index], longest_label)
    return table.split([length + COLUMN_GAP for length in lengths], line)


def column_lengths(table: TextTable) -> list[int]:
    """The characters in the longest text of each column, its title included."""
    lengths = []
    for index, column in enumerate(table.columns):
        texts = [column.title, *(cell.plain for cell in table.cells(index))]
        lengths.append(max(len(text) for text in texts))
    return lengths
