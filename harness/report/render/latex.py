"""Text and tables for LaTeX: any text compiles with pdflatex, and tables fit a page."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace
from functools import lru_cache

from harness.base.wording import printable
from harness.report.content.common.blocks import CACHED, Cell, TableColumn, TextTable
from harness.report.render.markup import COLUMN_GAP, column_blocks, column_lengths
from harness.scoring.accuracy.verdicts import SILENT

_TEXT_COMMANDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
    '"': "textquotedbl",
    "`": "textasciigrave",
    "†": "dag",
    "‡": "ddag",
    "§": "S",
    "¶": "P",
    "°": "textdegree",
    "…": "dots",
}
_MATH_SYMBOLS = {
    "±": r"\pm",
    "×": r"\times",
    "✗": r"\times",
    "−": "-",
    "≤": r"\le",
    "≥": r"\ge",
    "≠": r"\ne",
    "≈": r"\approx",
    "∞": r"\infty",
    "↓": r"\downarrow",
    "↑": r"\uparrow",
    "→": r"\to",
}
_REPLACEMENTS = {
    **{char: f"\\{char}" for char in "&%$#{}"},
    **{char: f"{{{char}}}" for char in "[]*-"},  # else an argument of \\, or half a ligature
    **{char: f"\\{command}{{}}" for char, command in _TEXT_COMMANDS.items()},
    **{char: f"${symbol}$" for char, symbol in _MATH_SYMBOLS.items()},
    "_": r"\_\allowbreak{}",
    "/": r"/\allowbreak{}",
    ",": r",\allowbreak{}",
    "–": "--",
    "—": "---",
}
_MARK_COMMANDS = {"best": r"\textbf", "tied": r"\textit"}

# What LaTeX's UTF-8 input sets with the T1 encoding.
_SETTABLE = re.compile("[ -~¡-ĥĨ-ķĹ-ľŁ-ňŊ-ťŨ-ž‘’“”€]")  # noqa: RUF001
# The Greek letters that LaTeX has a command for. The others look like Latin ones.
_SMALL_GREEK = re.compile(r"GREEK SMALL LETTER (?!OMICRON)(\w+)")
_GREEK_CAPITALS = "ΓΔΘΛΞΠΣΦΨΩ"
# A hyphen in braces that no dash follows, with which it could form a ligature.
_LONE_HYPHEN = re.compile(r"\{-\}(?!\{-\}|--)")
# Before a space, and within a number such as 1,000 or 2/5.
_NEEDLESS_BREAK = re.compile(r"\\allowbreak\{\}(?= )|(?<=\d[,/])\\allowbreak\{\}(?=\d)")
# A hyphen that starts a number.
_MINUS = re.compile(r"(?<![\w}-])-(?=[\d$])")

_LINE = 105  # characters of small type across a page
_SHRUNK_LINE = 135  # and of type scaled down as far as stays easy to read
_LONG_TEXT = 32  # characters, beyond which a column of text wraps
_PROSE_ROWS = 14  # that fit a page even if each wraps into three lines
_WRAPPED_GAP = 0.03  # of the line, beside each column that wraps
_NARROWEST_WRAPPED = 0.25  # of the line
_FLAG_WIDTH = 0.5  # em


@lru_cache(maxsize=4096)  # names and headings come again in every table
def latex(text: str) -> str:
    """`text` as LaTeX that sets just that text."""
    characters = unicodedata.normalize("NFC", printable(text))
    escaped = "".join(_escaped(char) for char in characters)
    escaped = _LONE_HYPHEN.sub("-", escaped)
    return _NEEDLESS_BREAK.sub("", escaped)


def latex_cell(cell: Cell, column: TableColumn) -> str:
    """A cell in LaTeX: bold if best, italic if tied, boxed if silent, and with its signs raised."""
    text = latex(cell.plain)
    if not column.is_text:
        text = _MINUS.sub("$-$", text).replace(r",\allowbreak{}", ",")
    if cell.mark:
        text = f"{_MARK_COMMANDS[cell.mark]}{{{text}}}"
    if cell.verdict == SILENT:
        text = f"{{\\setlength{{\\fboxsep}}{{1.5pt}}\\fbox{{{text}}}}}"

    flags = latex(cell.flags.replace(CACHED, ""))
    if CACHED in cell.flags:  # a degree sign is raised already
        flags += r"$\circ$"
    if not flags:
        return text
    raised = f"\\textsuperscript{{{flags}}}"
    if column.is_text:
        return text + raised
    return f"{text}\\rlap{{{raised}}}"  # it takes no width, so the numbers stay in line


class LatexLabels:
    """Makes labels such as tab:hinge-predictions, each one once."""

    def __init__(self) -> None:
        self._uses = Counter[str]()

    def new(self, text: str) -> str:
        """A label made from `text`. One that was made before gets a number."""
        stem = re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")
        label = f"tab:{stem}"
        self._uses[label] += 1
        return label if self._uses[label] == 1 else f"{label}.{self._uses[label]}"


def latex_blocks(table: TextTable) -> list[tuple[str, TextTable]]:
    """The table in blocks that fit a page, each after its column specification."""
    if table.has_prose and table.keys > 1:  # one row for each method and task
        starts = range(0, len(table.rows), _PROSE_ROWS)
        blocks = [replace(table, rows=table.rows[start : start + _PROSE_ROWS]) for start in starts]
    else:
        blocks = column_blocks(table, longest_label=_LONG_TEXT, line=_SHRUNK_LINE)
    return [(_specification(block), block) for block in blocks]


def latex_group_rules(table: TextTable) -> str:
    """A rule below each heading that columns share."""
    rules = []
    last = 0
    for group, n_columns in table.groups:
        first = last + 1
        last += n_columns
        if group:
            rules.append(f"\\cmidrule(lr){{{first}-{last}}}")
    return " ".join(rules)


def _specification(table: TextTable) -> str:
    """The argument of `tabular`, such as "lrr". Long texts wrap, and share the room left over."""
    lengths = column_lengths(table)
    wrapped = [
        index
        for index, column in enumerate(table.columns)
        if column.is_text and lengths[index] > _LONG_TEXT
    ]
    taken = sum(length + COLUMN_GAP for index, length in enumerate(lengths) if index not in wrapped)
    room = 1 - taken / _LINE
    widest = max(room / max(len(wrapped), 1) - _WRAPPED_GAP, _NARROWEST_WRAPPED)

    specification = ""
    for index, column in enumerate(table.columns):
        if index in wrapped:
            width = min(widest, lengths[index] / _LINE)
            specification += f">{{\\raggedright\\arraybackslash}}p{{{width:.2f}\\linewidth}}"
        else:
            specification += "l" if column.is_text else "r"

    # A number's flags hang beside its column, so the rules must reach past those of the last one.
    n_flags = max((len(cell.flags) for cell in table.cells(len(lengths) - 1)), default=0)
    if n_flags > 1:
        specification += f"@{{\\hspace{{{_FLAG_WIDTH * n_flags:g}em}}}}"
    return specification


def _escaped(char: str) -> str:
    """One character as LaTeX. One that has no font is written as its code, such as [U+4E2D]."""
    if char in _REPLACEMENTS:
        return _REPLACEMENTS[char]
    if char.isspace():
        return " "
    if _SETTABLE.fullmatch(char):
        return char
    if letter := _greek_letter(char):
        return f"$\\{letter}$"
    return f"{{[}}U+{ord(char):04X}{{]}}"  # pdflatex would stop at it


def _greek_letter(char: str) -> str:
    """LaTeX's name for a Greek letter, such as "sigma" or "Phi". Empty if it has none."""
    name = unicodedata.name(char, "").replace("LAMDA", "LAMBDA")  # as Unicode spells it
    if char in _GREEK_CAPITALS:
        return name.split()[-1].capitalize()
    small = _SMALL_GREEK.fullmatch(name)
    return small[1].lower() if small else ""
