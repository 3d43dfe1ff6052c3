"""What a report says, before it is set as terminal text, Markdown, LaTeX or HTML."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from harness.scoring.metrics.registry import describe_metric

Mark = Literal["best", "tied", ""]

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
ABSENT = "–"
FLOOR_SIGN = "floor "
AT_LEAST = "≥"


def signs(applies: Mapping[str, bool]) -> str:
    """Those of the footnote signs that apply."""
    return "".join(sign for sign, does_apply in applies.items() if does_apply)


@dataclass(frozen=True)
class Basis:
    """How a cell's error and mark came about, in the words that a caption gives.

    error: what its standard error is over.
    test, margin: the test that its column was put to, and the difference that counts as tied.
    no_test: or else why its column's best is untested.
    shifted_heading: its metric's, if that is on a shifted set, which has tests of its own.
    """

    task: str = ""
    error: str = ""
    test: str = ""
    margin: str = ""
    no_test: str = ""
    shifted_heading: str = ""


@dataclass(frozen=True)
class Cell:
    """`flags` are footnote signs. A `verdict` cell is coloured where the medium has colour."""

    text: str
    error: str = ""
    mark: Mark = ""
    flags: str = ""
    verdict: str = ""
    spread: str = ""  # in brackets: an interval, or a publication's own error
    basis: Basis = Basis()

    @property
    def flagged(self) -> str:
        return f"{self.text} {self.flags}".rstrip()

    @property
    def uncertainty(self) -> str:
        return f" ± {self.error}" if self.error else f" ({self.spread})" if self.spread else ""

    @property
    def plain(self) -> str:
        return self.text + self.uncertainty


@dataclass(frozen=True)
class TableColumn:
    """Text is set left and may wrap; numbers are set right and never do."""

    heading: str
    direction: str = ""
    is_text: bool = False
    metric: str = ""
    flags: str = ""  # of the method that it is about; they stand in its heading too

    @property
    def meaning(self) -> str:
        return describe_metric(self.metric).meaning

    @property
    def title(self) -> str:
        return f"{self.heading} {self.direction}".strip()


METHOD = TableColumn("Method", is_text=True)


@dataclass(frozen=True)
class TextTable:
    """The first `keys` columns name a row. `label` is for LaTeX, where the title would not do."""

    title: str
    columns: list[TableColumn]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    keys: int = 1
    label: str = ""

    @property
    def has_prose(self) -> bool:
        """Such a table wraps its text, and is never split into blocks."""
        return any(column.is_text for column in self.columns[self.keys :])

    def cells(self, column: int) -> list[Cell]:
        return [row[column] for row in self.rows]

    def split(self, widths: Sequence[int], limit: int) -> list["TextTable"]:
        """The fewest and most even blocks of columns that fit, each with the keys before it."""
        room = limit - sum(widths[: self.keys])

        def pack(size: int) -> list[list[int]]:
            blocks: list[list[int]] = [[]]
            for index in range(self.keys, len(widths)):
                if blocks[-1] and sum(widths[i] for i in (*blocks[-1], index)) > size:
                    blocks.append([])
                blocks[-1].append(index)
            return blocks

        fewest = len(pack(room))
        size = next((size for size in range(room) if len(pack(size)) == fewest), room)
        return [self._select([*range(self.keys), *block]) for block in pack(size)]

    def _select(self, columns: list[int]) -> "TextTable":
        return replace(
            self,
            columns=[self.columns[index] for index in columns],
            rows=[[row[index] for index in columns] for row in self.rows],
        )


@dataclass(frozen=True)
class Section:
    """`task` is set where the section is one task's, so that its figures can follow it.

    `figures` names those, of a task or across tasks, that belong to this section instead.
    """

    title: str
    paragraphs: list[str] = field(default_factory=list)
    tables: list[TextTable] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    task: str | None = None
    figures: tuple[str, ...] = ()
