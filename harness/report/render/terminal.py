"""The summary that `run` and `evaluate` print."""

from collections.abc import Iterable
from dataclasses import replace

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from harness.base.wording import printable
from harness.report.content.brief import brief_table
from harness.report.content.common.blocks import Cell, Section, TableColumn, TextTable
from harness.report.content.common.legend import legend
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.learning import learning_tables
from harness.report.content.comparison.parameters import parameter_tables
from harness.report.content.comparison.published import published_tables
from harness.report.content.comparison.score_tables import failure_notes
from harness.report.content.document import Document, compose, task_facts
from harness.report.content.shift.gaps import held_out_in_words
from harness.report.content.shift.side_by_side import brief_shift_tables
from harness.report.content.trust.evaluation_answer import evaluation_answer
from harness.report.content.trust.maps import shown_map
from harness.results.storage.folder import RunFolder
from harness.scoring.accuracy.verdicts import ACCURATE, FLAGGED, SILENT

_WIDEST = 100
_LABEL_WIDTHS = (48, 32, 24, 18)
_LABEL_SHARE = 0.27  # of the width, for each of a method and a task that stand before a sentence
_GAP = 2
_KEPT_SPACE = "\N{OPEN BOX}"
_SIGNS = {"best": "*", "tied": "~", "": ""}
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


def print_summary(folder: RunFolder, console: Console, *, full: bool = False) -> None:
    """One table a task and then the answer or, for `evaluate`, the verdicts on one model."""
    document = compose(folder)
    shown = (
        shown_map(folder, document.tasks[0].task) if folder.manifest.kind == "evaluate" else None
    )
    if shown is None:
        _print_run(document, console, full)
        return
    verdict, *details = evaluation_answer(shown)
    _print_lines(console, [verdict], "bold")
    _print_lines(console, details)
    for section in document.sections:
        _print_section(console, section)


def _print_section(console: Console, section: Section) -> None:
    console.print()
    _print_lines(console, [section.title], "bold")
    _print_lines(console, section.paragraphs)
    for table in section.tables:
        _print_table(console, table)
    if section.notes:
        console.print()
        _print_lines(console, section.notes)


def _print_run(document: Document, console: Console, full: bool) -> None:
    if document.manifest.study and document.manifest.study.title:
        _print_lines(console, [document.title, ""], "bold")
    printed: list[TextTable] = []
    by_task = {section.task: section for section in document.sections}
    for scores in document.tasks:
        if scores.is_judged_by_truth_alone and not full:
            _print_remarks(console, scores)
            continue
        if full:
            section = by_task[scores.task.label]
            tables = [*section.tables, *document.further[scores.task.label]]
            _print_section(console, replace(section, tables=tables))
        else:
            _print_heading(console, scores)
            _print_lines(console, [*scores.task.notes, *held_out_in_words(scores)])
            tables = learning_tables(scores) or [brief_table(scores, document.tasks)]
            tables += brief_shift_tables(scores)
            tables += published_tables(scores)
            tables += parameter_tables(scores)
            for table in (each for each in tables if each.rows):
                _print_table(console, table, compact=True)
            _print_lines(console, failure_notes(scores))
        printed += tables
        console.print()
    for section in document.comparisons:
        _print_section(console, section)
    for table in document.overview:
        _print_table(console, table, compact=True)
        console.print()
    printed += document.overview
    if section_of_truth := document.against_truth:  # last, so that it stays on the screen
        for table in section_of_truth.tables:
            _print_table(console, table, compact=True)
            console.print()
        _print_lines(console, section_of_truth.notes)
        printed += section_of_truth.tables
    key = legend(printed, "*", "~")
    if not full:
        key.append("--full shows the rest.")
    _print_lines(console, [" ".join(key), ""], "dim")
    _print_lines(console, document.answer, "bold")


def _print_remarks(console: Console, scores: TaskScores) -> None:
    """Of a task whose results all stand in the tables against the truth."""
    remarks = [*scores.task.notes, *failure_notes(scores, lists_declined=False)]
    if remarks:
        _print_heading(console, scores)
        _print_lines(console, [*remarks, ""])


def _print_heading(console: Console, scores: TaskScores) -> None:
    label = printable(scores.task.label)
    _print(console, Text.assemble((label, "bold"), f": {task_facts(scores)}"))


def _width(console: Console) -> int:
    return min(console.width, _WIDEST)


def _legible(console: Console, text: str) -> str:
    return text.translate(_PLAIN_SIGNS) if console.options.ascii_only else text


def _legible_cell(console: Console, cell: Cell) -> Cell:
    text, spread, flags = (_legible(console, part) for part in (cell.text, cell.spread, cell.flags))
    return replace(cell, text=text, spread=spread, flags=flags)


def _print(console: Console, content: RenderableType) -> None:
    """Without the spaces that rich leaves at the ends of lines."""
    for segments in console.render_lines(content, console.options.update_width(_width(console))):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)


def _print_lines(console: Console, lines: Iterable[str], style: str = "") -> None:
    for line in lines:
        _print(console, Text(_legible(console, printable(line)), style=style))


def _print_table(console: Console, table: TextTable, *, compact: bool = False) -> None:
    """A `compact` table has no rule and no empty lines, and breaks no heading of numbers."""
    columns = [
        replace(c, heading=_legible(console, c.heading), direction=_legible(console, c.direction))
        for c in table.columns
    ]
    if compact:  # the rest treats a heading without spaces as one word
        columns = [replace(c, heading=c.heading.replace(" ", _KEPT_SPACE)) for c in columns]
    rows = [[_legible_cell(console, cell) for cell in row] for row in table.rows]
    blocks, label_width = _blocks(replace(table, columns=columns, rows=rows), _width(console))
    for index, block in enumerate(blocks):
        if index or not compact:
            console.print()
        if table.title and not index:
            _print_lines(console, [table.title], "bold")
        grid = Padding(_grid(block, label_width, compact), (0, 0, 0, _GAP), expand=False)
        _print(console, grid)
    _print_lines(console, table.notes, "dim")


def _blocks(table: TextTable, width: int) -> tuple[list[TextTable], int]:
    """Long labels are folded where that saves a block of columns."""
    if table.has_prose:
        return [table], round(_LABEL_SHARE * width) if table.keys > 1 else _LABEL_WIDTHS[-1]
    layouts = []
    for longest in _LABEL_WIDTHS:
        widths = [_column_width(table, i, longest) + _GAP for i in range(len(table.columns))]
        layouts.append((table.split(widths, width), longest))
    return min(layouts, key=lambda layout: len(layout[0]))


def _grid(table: TextTable, label_width: int, compact: bool) -> RichTable:
    rule, padding = (None, _GAP) if compact else (box.SIMPLE_HEAD, _GAP - 1)
    grid = RichTable(box=rule, show_edge=False, pad_edge=False, padding=(0, padding, 0, 0))
    columns = []
    for index, column in enumerate(table.columns):
        width = _column_width(table, index, label_width)
        texts = _texts(table, index)
        if not column.is_text:  # by hand, since rich drops the padding that lines up the ± signs
            for text in texts:
                text.pad_left(width - text.cell_len)
        grid.add_column(
            Text(_heading(column, width), justify="left" if column.is_text else "right"),
            overflow="fold",
            width=None if column.is_text and index >= table.keys else width,
        )
        columns.append(texts)
    for row in zip(*columns, strict=True):
        grid.add_row(*row)
    return grid


def _column_width(table: TextTable, index: int, label_width: int) -> int:
    column = table.columns[index]
    width = max((text.cell_len for text in _texts(table, index)), default=0)
    if column.is_text:
        return min(max(width, cell_len(column.title)), label_width)
    return max(width, *map(cell_len, _two_lines(column)))


def _heading(column: TableColumn, width: int) -> str:
    title = printable(column.title).replace(_KEPT_SPACE, " ")
    return (
        title
        if cell_len(title) <= width
        else "\n".join(_two_lines(column)).replace(_KEPT_SPACE, " ")
    )


def _two_lines(column: TableColumn) -> tuple[str, str]:
    """The narrowest way to break a heading that keeps the direction beside its last word."""
    words = printable(column.heading).split() or [""]
    words[-1] = f"{words[-1]} {column.direction}".strip()
    breaks = [(" ".join(words[:cut]), " ".join(words[cut:])) for cut in range(len(words))]
    return min(breaks, key=lambda lines: max(map(cell_len, lines)))


def _texts(table: TextTable, index: int) -> list[Text]:
    """A column's cells. Numbers are padded so that their ± signs line up."""
    cells = table.cells(index)
    if table.columns[index].is_text:
        return [Text(printable(cell.flagged), _COLOURS.get(cell.verdict, "")) for cell in cells]
    longest = max((len(_tail(cell)) for cell in cells), default=0)
    return [Text.assemble(_value(cell), _tail(cell).ljust(longest)) for cell in cells]


def _value(cell: Cell) -> tuple[str, str]:
    """A number or a verdict, and its style."""
    return cell.text, "bold" if cell.mark == "best" else _COLOURS.get(cell.verdict, "")


def _tail(cell: Cell) -> str:
    return cell.uncertainty + _SIGNS[cell.mark] + cell.flags
