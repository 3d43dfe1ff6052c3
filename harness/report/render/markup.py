"""Text and tables for Markdown, LaTeX and HTML: users' text stays that text, and tables fit."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace

from harness.base.wording import printable
from harness.report.content.common.blocks import Cell, TableColumn, TextTable
from harness.scoring.accuracy.verdicts import SILENT

# An underscore within a word is plain text, and is common in names.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|$&~#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")

_LATEX = {
    **{char: f"\\{char}" for char in "&%$#{}"},
    **{char: f"{{{char}}}" for char in "[]*-"},  # else an argument of \\, or half a ligature
    **{
        char: f"\\{name}{{}}"
        for char, name in {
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
        }.items()
    },
    **{
        char: f"${code}$"
        for char, code in {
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
        }.items()
    },
    "_": r"\_\allowbreak{}",
    "/": r"/\allowbreak{}",
    ",": r",\allowbreak{}",
    "–": "--",
    "—": "---",
}
# What LaTeX's UTF-8 input sets with the T1 encoding.
_SETTABLE = re.compile("[ -~¡-ĥĨ-ķĹ-ľŁ-ňŊ-ťŨ-ž‘’“”€]")  # noqa: RUF001
_GREEK = re.compile(r"GREEK (?:SMALL LETTER (?!OMICRON)(\w+)|CAPITAL LETTER (\w+))")
_GREEK_CAPITALS = "ΓΔΘΛΞΠΣΦΨΩ"
# Before a space, and within a number such as 1,000 or 2/5.
_NEEDLESS_BREAK = re.compile(r"\\allowbreak\{\}(?= )|(?<=\d[,/])\\allowbreak\{\}(?=\d)")
_LATEX_LINE = 105  # characters of small type across a page
_LATEX_SHRUNK = 135  # and of type scaled down as far as stays easy to read
_LONG_TEXT = 32
_LATEX_PROSE_ROWS = 14  # that fit a page even if each wraps into three lines
_HTML_LINE, _HTML_LABEL = 115, 16


def markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(lambda match: f"\\{match[0]}", printable(text))


def markdown_cell(cell: Cell, column: TableColumn) -> str:
    text = markdown(cell.plain) if column.is_text else cell.plain
    emphasis = {"best": "**", "tied": "*", "": ""}[cell.mark]
    if cell.verdict == SILENT:
        emphasis = "**"
    return f"{emphasis}{text}{emphasis} {cell.flags}".rstrip()


def code_fence(text: str) -> str:
    """A fence longer than any run of backticks in `text`."""
    return "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])


def latex(text: str) -> str:
    characters = map(_latex_character, unicodedata.normalize("NFC", printable(text)))
    joined = re.sub(r"\{-\}(?!\{-\}|--)", "-", "".join(characters))
    return _NEEDLESS_BREAK.sub("", joined)


def latex_cell(cell: Cell, column: TableColumn) -> str:
    text = latex(cell.plain)
    if not column.is_text:
        text = re.sub(r"(?<![\w}-])-(?=[\d$])", "$-$", text).replace(r",\allowbreak{}", ",")
    if cell.mark:
        text = f"\\{'textbf' if cell.mark == 'best' else 'textit'}{{{text}}}"
    if cell.verdict == SILENT:
        text = f"{{\\setlength{{\\fboxsep}}{{1.5pt}}\\fbox{{{text}}}}}"
    flags = latex(cell.flags.replace("°", "")) + r"$\circ$" * ("°" in cell.flags)
    if not flags:
        return text
    raised = f"\\textsuperscript{{{flags}}}"
    return text + (raised if column.is_text else f"\\rlap{{{raised}}}")


class LatexLabels:
    """Makes labels such as tab:hinge-predictions, each one once."""

    def __init__(self) -> None:
        self._uses = Counter[str]()

    def new(self, text: str) -> str:
        label = f"tab:{re.sub('[^a-z0-9]+', '-', text.lower()).strip('-')}"
        self._uses[label] += 1
        return label if self._uses[label] == 1 else f"{label}.{self._uses[label]}"


def latex_blocks(table: TextTable) -> list[tuple[str, TextTable]]:
    """The table in blocks that fit a page, each with its column specification."""
    blocks = _blocks(table, _LONG_TEXT, _LATEX_SHRUNK)
    if table.has_prose and table.keys > 1:  # one row for each method and task
        starts = range(0, len(table.rows), _LATEX_PROSE_ROWS)
        blocks = [replace(table, rows=table.rows[at : at + _LATEX_PROSE_ROWS]) for at in starts]
    return [(_specification(block), block) for block in blocks]


def html_blocks(table: TextTable) -> list[TextTable]:
    """The table in blocks that fit a laptop's screen."""
    return _blocks(table, _HTML_LABEL, _HTML_LINE)


def _blocks(table: TextTable, longest_label: int, line: int) -> list[TextTable]:
    lengths = [_length(table, index) for index in range(len(table.columns))]
    lengths[: table.keys] = [min(length, longest_label) for length in lengths[: table.keys]]
    return [table] if table.has_prose else table.split([n + 3 for n in lengths], line)


def _specification(table: TextTable) -> str:
    lengths = [_length(table, index) for index in range(len(table.columns))]
    wraps = [c.is_text and n > _LONG_TEXT for c, n in zip(table.columns, lengths, strict=True)]
    taken = sum(n + 3 for n, wrap in zip(lengths, wraps, strict=True) if not wrap)
    share = max((1 - taken / _LATEX_LINE) / max(sum(wraps), 1) - 0.03, 0.25)
    columns = "".join(
        f">{{\\raggedright\\arraybackslash}}p{{{min(share, length / _LATEX_LINE):.2f}\\linewidth}}"
        if wrap
        else "rl"[column.is_text]
        for column, length, wrap in zip(table.columns, lengths, wraps, strict=True)
    )
    # A number's flags hang beside its column, so the rules must reach past those of the last one.
    flags = max((len(cell.flags) for cell in table.cells(len(lengths) - 1)), default=0)
    return columns + f"@{{\\hspace{{{0.5 * flags:g}em}}}}" * (flags > 1)


def _length(table: TextTable, index: int) -> int:
    return max([len(table.columns[index].title), *(len(c.plain) for c in table.cells(index))])


def _latex_character(char: str) -> str:
    if char in _LATEX:
        return _LATEX[char]
    if char.isspace():
        return " "
    if _SETTABLE.fullmatch(char):
        return char
    greek = _GREEK.fullmatch(unicodedata.name(char, ""))
    if greek and (greek[1] or char in _GREEK_CAPITALS):
        name = greek[1].lower() if greek[1] else greek[2].capitalize()
        return f"$\\{name.replace('amda', 'ambda')}$"
    return f"{{[}}U+{ord(char):04X}{{]}}"  # pdflatex has no font for it, and would stop
