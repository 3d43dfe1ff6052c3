"""How people spell one cell: numbers, missing values, labels and column names."""

import re
import unicodedata
from collections.abc import Iterable

DECIMAL_MARKS = (".", ",")
TRUTH_AS_DIGIT = {"false": "0", "true": "1"}

# How a missing value is spelled, after `fold`.
_MISSING = frozenset(
    {"", "?", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n", "missing"}
)
# In a column of numbers these also mean a missing value; in one of words they are labels.
MISSING_NUMBER = _MISSING | {"none", "-", "--", "–", "—", "-nan"}


_NEEDLESS_DECIMALS = re.compile(r"^(-?\d+)[.,]0{1,2}$")  # "1.0" or "-3,00", but not "1.000"


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    """The pattern of a number with these marks, such as -1,234.5, .5, 1.2e3 or inf."""
    # 1,234,567 or 1 234 567 or 1'234'567: the same gap throughout.
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{thousands} '\u2019])\d{{3}}(?:(?P=gap)\d{{3}})*"
    # 12 or 12. or 12.5 or .5
    digits = rf"(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return re.compile(rf"[+-]?(?:{digits}(?:e[+-]?\d+)?|inf|infinity|∞)", re.ASCII)


# By the decimal mark: what a number looks like, and how to respell it for `float`.
_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PLAIN = {".": str.maketrans("", "", ", '\u2019"), ",": str.maketrans(",", ".", ". '\u2019")}


def fold(text: str) -> str:
    """Text without its letter case, stray spaces and full-width forms."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        text = text.replace("−", "-")
        text = text.replace("\u200b", "").replace("\ufeff", "")  # these have no width
    return " ".join(text.rstrip("\0").split()).casefold()


def name_key(name: str) -> str:
    """What two spellings of one column's name share."""
    return fold(name.replace("_", " ")).removeprefix("# ")


def label_key(label: str) -> str:
    """What two spellings of one label share. Tables with gaps often turn 1 into 1.0."""
    return _NEEDLESS_DECIMALS.sub(r"\1", fold(label))


def is_missing_label(text: str) -> bool:
    return fold(text) in _MISSING and text.strip() != "Na"  # "Na" is sodium, not a missing value


def parse_number(text: str, mark: str) -> float | None:
    """The number that `text` spells with the decimal mark `mark`, if it spells one."""
    folded = fold(text)
    # Folding would turn the power 10² into 102.
    if not text.isascii() and any(c.isdigit() and not c.isdecimal() for c in text):
        return None
    if not _NUMBER[mark].fullmatch(folded):
        return None
    return float(folded.translate(_TO_PLAIN[mark]).replace("∞", "inf"))


def is_number(cell: object) -> bool:
    """Whether a cell is a number, or text that spells one with either decimal mark."""
    if isinstance(cell, str):
        return any(parse_number(cell, mark) is not None for mark in DECIMAL_MARKS)
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def currency_of(cell: object) -> str | None:
    """The sign in an amount of money, such as $1,192.00 or 12,50 €. None for any other cell."""
    text = str(cell).strip()
    signs = [character for character in text if unicodedata.category(character) == "Sc"]
    if len(signs) != 1:
        return None
    # Letters may belong to the sign, as in US$, and accountants put a loss in brackets.
    number = re.sub(rf"[A-Z]{{0,2}}{re.escape(signs[0])} ?", "", text).strip("()")
    return signs[0] if is_number(number) else None


def is_word(cell: object) -> bool:
    """Whether a cell is text that spells neither a number nor a missing value."""
    return isinstance(cell, str) and fold(cell) not in MISSING_NUMBER and not is_number(cell)


def is_blank(cell: object) -> bool:
    return isinstance(cell, str) and not cell.strip()


def proven_mark(cell: object) -> str | None:
    """The decimal mark that a cell proves: 1,5 and 0.125 prove one, 1,234 and 7 do not."""
    if not isinstance(cell, str) or not ("." in cell or "," in cell):
        return None
    marks = [mark for mark in DECIMAL_MARKS if parse_number(cell, mark) is not None]
    return marks[0] if len(marks) == 1 else None


def first_proven_mark(cells: Iterable[object]) -> str | None:
    """The decimal mark of the first cell that proves one."""
    return next(filter(None, map(proven_mark, cells)), None)
