"""What a report says, before it is set as terminal text, Markdown, LaTeX or HTML."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal, NamedTuple

from harness.scoring.comparisons.standings import Standing
from harness.scoring.metrics.registry import describe_metric

Mark = Literal["best", "tied", ""]

# Footnote signs. legend.py has their meanings.
NOT_CONVERGED = "†"
OWN_MODEL = "‡"
FEWER_REPEATS = "§"
CACHED = "°"
UNDECIDED = "?"
UNDERFITS = "¶"
COLLAPSES = "!"
WITHIN_NOISE = "≈"
OFF = "✗"
NOT_SHOWN_ACCURATE = "u"
BY_TOTAL = "t"
REFERENCE = "r"
BETTER = "+"
WORSE = "w"

# What stands in place of a number, or before it.
ABSENT = "–"
FLOOR_SIGN = "floor "
AT_LEAST = "≥"


def signs(applies: Mapping[str, bool]) -> str:
    """The footnote signs that apply, in the order given, as one string."""
    return "".join(sign for sign, does_apply in applies.items() if does_apply)


def mark_of(standing: Standing) -> Mark:
    """The mark that a standing earns in a table: for the best mean, or else for a tie."""
    if standing.has_best_mean:
        return "best"
    return "tied" if standing.outcome == "tied" else ""


def sign_of(standing: Standing) -> str:
    """The footnote sign for what the mark leaves unsaid of a standing, if anything."""
    outcome = standing.outcome
    applies = {
        REFERENCE: outcome == "reference",
        BETTER: outcome == "better",
        UNDECIDED: outcome == "undecided" and standing.is_tested,
        WORSE: outcome == "worse" and standing.has_best_mean,
    }
    return signs(applies)


@dataclass(frozen=True)
class Basis:
    """How a cell's error and mark came about, in the words that a caption gives.

    error: what its standard error is over.
    test, margin: the test that its column was put to, and the difference that counts as tied.
    reference: the method that the test was against. Empty if that was the best.
    by_log_ratios: whether the test was of the scores' log ratios.
    looks: where open standings could have further repeats, the repeats at each look.
    no_test: or else why its column's best is untested.
    shifted_heading: its metric's, if that is on a shifted set, which has tests of its own.
    """

    task: str = ""
    error: str = ""
    test: str = ""
    margin: str = ""
    reference: str = ""
    by_log_ratios: bool = False
    looks: tuple[int, ...] = ()
    no_test: str = ""
    shifted_heading: str = ""


@dataclass(frozen=True)
class Cell:
    """One cell of a table.

    text: a number or words.
    error: the number's standard error, which follows a ±.
    mark: its standing in its column, which each medium shows in its own way.
    flags: footnote signs.
    verdict: colours the cell, where the medium has colour.
    spread: in brackets: an interval, or a publication's own error.
    basis: what the legend must say of its error and its mark.
    doubts_reference: whether its † stands for the reference's fits.
    """

    text: str
    error: str = ""
    mark: Mark = ""
    flags: str = ""
    verdict: str = ""
    spread: str = ""
    basis: Basis = Basis()
    doubts_reference: bool = False

    @property
    def flagged(self) -> str:
        """The text with its footnote signs."""
        return f"{self.text} {self.flags}".rstrip()

    @property
    def uncertainty(self) -> str:
        """What follows the text: its error, or else its spread, with a space before it."""
        if self.error:
            return f" ± {self.error}"
        if self.spread:
            return f" ({self.spread})"
        return ""

    @property
    def plain(self) -> str:
        """The text with its uncertainty, and without marks or signs."""
        return self.text + self.uncertainty


@dataclass(frozen=True)
class TableColumn:
    """The head of a column.

    direction: an arrow that says which values are better.
    is_text: text is set left and may wrap; numbers are set right and never do.
    metric: the one that it shows, if any, for the glossary.
    flags: the signs of the method that it is about. They stand in its heading too.
    group: a heading that it shares with its neighbours.
    """

    heading: str
    direction: str = ""
    is_text: bool = False
    metric: str = ""
    flags: str = ""
    group: str = ""

    @property
    def meaning(self) -> str:
        return describe_metric(self.metric).meaning

    @property
    def title(self) -> str:
        return f"{self.heading} {self.direction}".strip()

    @property
    def full_title(self) -> str:
        """The title with its group, for a medium that has no second row of headings."""
        return f"{self.group}: {self.title}" if self.group else self.title


METHOD = TableColumn("Method", is_text=True)


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are already text.

    notes: the sentences below it.
    keys: how many of the first columns name a row.
    label: its name in LaTeX, where the title would not do.
    """

    title: str
    columns: list[TableColumn]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    keys: int = 1
    label: str = ""

    @property
    def has_prose(self) -> bool:
        """Whether it has text beyond its keys. Then it wraps, and is never split into blocks."""
        return any(column.is_text for column in self.columns[self.keys :])

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Each shared heading with its number of columns, "" among them. Empty without any."""
        runs = groupby(column.group for column in self.columns)
        spans = [(group, len(list(run))) for group, run in runs]
        return spans if any(group for group, _ in spans) else []

    def cells(self, column: int) -> list[Cell]:
        return [row[column] for row in self.rows]

    def split(self, widths: Sequence[int], limit: int) -> list["TextTable"]:
        """The fewest and most even blocks of columns that fit, each with the keys before it.

        `widths` has that of each column, and `limit` is the width of a line.
        """
        room = limit - sum(widths[: self.keys])
        blocks = self._packed(widths, room)
        for less_room in range(room):  # the least that takes no further block evens them out
            tighter = self._packed(widths, less_room)
            if len(tighter) == len(blocks):
                blocks = tighter
                break
        return [self._select([*range(self.keys), *block]) for block in blocks]

    def _packed(self, widths: Sequence[int], room: int) -> list[list[int]]:
        """The columns after the keys, in blocks that each take as many as fit into `room`."""
        blocks: list[list[int]] = [[]]
        taken = 0
        for index in range(self.keys, len(widths)):
            if blocks[-1] and taken + widths[index] > room:
                blocks.append([])
                taken = 0
            blocks[-1].append(index)
            taken += widths[index]
        return blocks

    def _select(self, columns: list[int]) -> "TextTable":
        return replace(
            self,
            columns=[self.columns[index] for index in columns],
            rows=[[row[index] for index in columns] for row in self.rows],
        )


class MethodColumn(NamedTuple):
    """A column that is yet to be put into a table: its head, and its cells by method."""

    head: TableColumn
    cells: Mapping[str, Cell]


def table_of_methods(
    title: str,
    names: Sequence[Cell],
    columns: Sequence[MethodColumn],
    notes: Sequence[str] = (),
    label: str = "",
) -> TextTable:
    """A table with a row for each method in `names`. A column that lacks one has a dash there."""
    rows = []
    for name in names:
        cells = [column.cells.get(name.text, Cell(ABSENT)) for column in columns]
        rows.append([name, *cells])
    heads = [METHOD, *(column.head for column in columns)]
    return TextTable(title, heads, rows, list(notes), label=label)


def table_of_pairs(title: str, headings: tuple[str, str], pairs: Mapping[str, str]) -> TextTable:
    """A table of two columns of text, with a row for each key and its value."""
    columns = [TableColumn(heading, is_text=True) for heading in headings]
    return TextTable(title, columns, [[Cell(key), Cell(value)] for key, value in pairs.items()])


@dataclass(frozen=True)
class Section:
    """A part of a report: paragraphs, then tables, then notes.

    task: set where the section is one task's, so that its figures can follow it.
    figures: the names of those, of a task or across tasks, that belong to this section instead.
    """

    title: str
    paragraphs: list[str] = field(default_factory=list)
    tables: list[TextTable] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    task: str | None = None
    figures: tuple[str, ...] = ()
