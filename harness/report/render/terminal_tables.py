"""Text and tables in a terminal: they fit its width, and use only signs that it can show."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from harness.base.wording import printable
from harness.report.content.common.blocks import Cell, TableColumn, TextTable
from harness.scoring.accuracy.verdicts import ACCURATE, FLAGGED, SILENT

MARK_SIGNS = {"best": "*", "tied": "~", "": ""}

WIDEST = 100  # characters, however wide the terminal is
_LABEL_WIDTHS = (48, 32, 24, 18)  # at which a row's name may be folded
_LABEL_SHARE = 0.27  # of the width, for each of a method and a task that stand before a sentence
_GAP = 2  # between columns, and before the first
_TIGHT_GAP = 1
_KEPT_SPACE = "\N{OPEN BOX}"  # stands for a space at which a heading must not break
# For output that is not Unicode, such as a pipe on Windows.
_PLAIN_SIGNS = str.maketrans(
    {"↓": "v", "↑": "^", "→": "->", "≤": "<=", "≥": ">=", "–": "-", "≈": "=", "✗": "x"}
)
_COLOURS = {
    "trusted": "blue",
    "rejected": "red",
    ACCURATE: "blue",
    FLAGGED: "yellow",
    SILENT: "bold reverse red",
}


def print_trimmed(console: Console, content: RenderableType) -> None:
    """Print without the spaces that rich leaves at the ends of lines."""
    options = console.options.update_width(_width(console))
    for segments in console.render_lines(content, options):
        parts = [(segment.text, segment.style or "") for segment in segments]
        line = Text.assemble(*parts)
        line.rstrip()
        console.print(line, soft_wrap=True)


def print_lines(console: Console, lines: Iterable[str], style: str = "") -> None:
    """Print each line, wrapped. Nothing in it is taken for markup."""
    for line in lines:
        print_trimmed(console, Text(_legible(console, printable(line)), style=style))


def print_items(console: Console, lines: Iterable[str], style: str = "") -> None:
    """Print each line as an item of a list, whose further lines are indented."""
    grid = RichTable.grid(padding=(0, 1, 0, 0))
    grid.add_column(width=1)
    grid.add_column(overflow="fold")
    for line in lines:
        grid.add_row("-", Text(_legible(console, printable(line)), style=style))
    if grid.rows:
        print_trimmed(console, grid)


def print_table(console: Console, table: TextTable, *, compact: bool = False) -> None:
    """Print a table with its title and notes, in as many blocks of columns as the width takes.

    A `compact` table has no rule and no empty lines, and breaks no heading of numbers.
    """
    columns = [_legible_column(console, column, compact) for column in table.columns]
    rows = [[_legible_cell(console, cell) for cell in row] for row in table.rows]
    legible = replace(table, columns=columns, rows=rows)
    # Columns under shared headings are read together, so they move closer before they part.
    gaps = (_GAP, _TIGHT_GAP) if compact and table.groups else (_GAP,)
    layouts = {gap: _blocks(legible, _width(console), gap) for gap in gaps}
    gap = min(gaps, key=lambda gap: len(layouts[gap][0]))
    blocks, label_width = layouts[gap]

    for index, block in enumerate(blocks):
        is_first = index == 0
        if not (is_first and compact):
            console.print()
        if is_first and table.title:
            print_lines(console, [table.title], "bold")
        if block.groups:
            print_lines(console, [_group_line(block, label_width, gap)], "dim")
        grid = _grid(block, label_width, gap, compact)
        print_trimmed(console, Padding(grid, (0, 0, 0, gap), expand=False))
    print_lines(console, table.notes, "dim")


def _width(console: Console) -> int:
    return min(console.width, WIDEST)


def _legible(console: Console, text: str) -> str:
    """`text` in signs that the console can show."""
    return text.translate(_PLAIN_SIGNS) if console.options.ascii_only else text


def _legible_column(console: Console, column: TableColumn, compact: bool) -> TableColumn:
    heading = _legible(console, column.heading)
    if compact:  # a heading without spaces is one word, and stays whole
        heading = heading.replace(" ", _KEPT_SPACE)
    return replace(column, heading=heading, direction=_legible(console, column.direction))


def _legible_cell(console: Console, cell: Cell) -> Cell:
    return replace(
        cell,
        text=_legible(console, cell.text),
        spread=_legible(console, cell.spread),
        flags=_legible(console, cell.flags),
    )


def _blocks(table: TextTable, width: int, gap: int) -> tuple[list[TextTable], int]:
    """The table in blocks that fit the width, and the width at which its rows' names are folded.

    Long names are folded only where that saves a block.
    """
    if table.has_prose:
        label_width = round(_LABEL_SHARE * width) if table.keys > 1 else min(_LABEL_WIDTHS)
        return [table], label_width

    blocks_at = {}
    for label_width in _LABEL_WIDTHS:
        indices = range(len(table.columns))
        widths = [_column_width(table, index, label_width) + gap for index in indices]
        blocks_at[label_width] = table.split(widths, width)
    chosen = min(_LABEL_WIDTHS, key=lambda label_width: len(blocks_at[label_width]))
    return blocks_at[chosen], chosen


def _grid(table: TextTable, label_width: int, gap: int, compact: bool) -> RichTable:
    """One block as rich's table."""
    rule = None if compact else box.SIMPLE_HEAD
    padding = gap if compact else gap - 1  # a rule brings one space between columns
    grid = RichTable(box=rule, show_edge=False, pad_edge=False, padding=(0, padding, 0, 0))

    by_column = []
    for index, column in enumerate(table.columns):
        width = _column_width(table, index, label_width)
        texts = _texts(table, index)
        if not column.is_text:  # by hand, since rich drops the padding that lines up the ± signs
            for text in texts:
                text.pad_left(width - text.cell_len)
        is_prose = column.is_text and index >= table.keys  # it takes the room that is left
        grid.add_column(
            Text(_heading(column, width), justify="left" if column.is_text else "right"),
            overflow="fold",
            width=None if is_prose else width,
        )
        by_column.append(texts)

    for row in zip(*by_column, strict=True):
        grid.add_row(*row)
    return grid


def _group_line(table: TextTable, label_width: int, gap: int) -> str:
    """The headings that columns share, each within a rule as wide as its columns."""
    widths = (_column_width(table, index, label_width) for index in range(len(table.columns)))
    line = ""
    for group, n_columns in table.groups:
        width = sum(islice(widths, n_columns)) + gap * (n_columns - 1)
        text = f" {group} ".center(width, "-") if len(group) + 2 < width else group
        line += " " * gap + (text if group else "").rjust(width)
    return line


def _column_width(table: TextTable, index: int, label_width: int) -> int:
    """The width of a column: text folds at `label_width`, and numbers never do."""
    column = table.columns[index]
    widest_cell = max((text.cell_len for text in _texts(table, index)), default=0)
    if column.is_text:
        return min(max(widest_cell, cell_len(column.title)), label_width)
    group = column.group if (column.group, 1) in table.groups else ""  # it has this column alone
    return max(widest_cell, _width_of_lines([*_two_lines(column), group]))


def _heading(column: TableColumn, width: int) -> str:
    """A column's title, in two lines if it is too wide for one."""
    title = printable(column.title).replace(_KEPT_SPACE, " ")
    if cell_len(title) <= width:
        return title
    return "\n".join(_two_lines(column)).replace(_KEPT_SPACE, " ")


def _two_lines(column: TableColumn) -> tuple[str, str]:
    """The narrowest way to break a heading that keeps the direction beside its last word."""
    words = printable(column.heading).split() or [""]
    words[-1] = f"{words[-1]} {column.direction}".strip()
    ways = [(" ".join(words[:cut]), " ".join(words[cut:])) for cut in range(len(words))]
    return min(ways, key=_width_of_lines)


def _width_of_lines(lines: Iterable[str]) -> int:
    return max(cell_len(line) for line in lines)


def _texts(table: TextTable, index: int) -> list[Text]:
    """A column's cells, in their styles. Numbers are padded so that their ± signs line up."""
    cells = table.cells(index)
    if table.columns[index].is_text:
        return [Text(printable(cell.flagged), _COLOURS.get(cell.verdict, "")) for cell in cells]

    longest_tail = max((len(_tail(cell)) for cell in cells), default=0)
    texts = []
    for cell in cells:
        style = "bold" if cell.mark == "best" else _COLOURS.get(cell.verdict, "")
        texts.append(Text.assemble((cell.text, style), _tail(cell).ljust(longest_tail)))
    return texts


def _tail(cell: Cell) -> str:
    """All that follows a number: its uncertainty, its mark and its footnote signs."""
    return cell.uncertainty + MARK_SIGNS[cell.mark] + cell.flags
