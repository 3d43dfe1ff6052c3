"""Text measured in inches from its letters' widths, to wrap it and to size a figure."""

import re
from collections.abc import Iterable
from functools import cache

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from harness.base.wording import printable

FONT_SIZE = 9  # points
LINE_HEIGHT = 0.155  # inches

_POINTS_AN_INCH = 72
_HINTING = 1.03  # it widens small type a little

# A line may break at a space, after a comma, and before a label's options. A name keeps its signs.
_WORDS = re.compile(r"\[?[^ ,\[]*(?: [†‡]+)?,? *")
_HYPHENATED_PARTS = re.compile(r"[^-]+-*|-+")


def wrapped(text: str, width: float, most_lines: int = 3) -> str:
    """`text` in lines of at most `width` inches, cut short with an ellipsis after `most_lines`."""
    lines = [""]
    for word in _WORDS.findall(printable(text)):
        for piece in _pieces(word, width):
            if lines[-1] and _width((lines[-1] + piece).rstrip()) > width:
                lines.append("")
            lines[-1] += piece

    if len(lines) > most_lines:
        lines = lines[:most_lines]
        lines[-1] = f"{lines[-1][:-2]}…"
    return "\n".join(line.rstrip() for line in lines)


def _pieces(word: str, width: float) -> list[str]:
    """The pieces between which a line may break.

    A word too long for a line breaks after its hyphens, and failing that between its letters.
    """
    if _width(word.rstrip()) <= width:
        return [word]
    pieces: list[str] = []
    for part in _HYPHENATED_PARTS.findall(word):
        pieces += [part] if _width(part.rstrip()) <= width else list(part)
    return pieces


def height_of(texts: Iterable[str]) -> float:
    """The height of the tallest of the texts."""
    return LINE_HEIGHT * max((text.count("\n") + 1 for text in texts), default=0)


def width_of(texts: Iterable[str]) -> float:
    """The width of the widest line in any of the texts."""
    return max((_width(line) for text in texts for line in text.split("\n")), default=0.0)


def _width(line: str) -> float:
    return sum(map(_letter_width, line))


@cache
def _letter_width(letter: str) -> float:
    """The room that a letter takes. It is measured between two bars, since a space has no ink."""
    points = _points_wide(f"|{letter}|") - _points_wide("||")
    return _HINTING * points / _POINTS_AN_INCH


def _points_wide(text: str) -> float:
    font = FontProperties(size=FONT_SIZE)
    width, _, _ = text_to_path.get_text_width_height_descent(text, font, ismath=False)
    return width
