"""Counts, lists, quotations and numbers, as notes, reasons and messages spell them."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

_MOST_LISTED = 5  # items
_MOST_QUOTED = 60  # characters
_MOST_DECIMALS = 12  # of a percentage
_DIGITS_OF_A_FLOAT = 17  # significant digits that tell any two apart
_LARGEST_EXPONENT = 307  # rounding to a higher power of ten could overflow


def on_one_line(text: object) -> str:
    """The text with one space for every run of spaces and line breaks, and none at the ends."""
    return " ".join(str(text).split())


def quoted(cell: object) -> str:
    """A cell or a name on one line, cut short."""
    text = on_one_line(cell)
    return f"'{text[:_MOST_QUOTED]}...'" if len(text) > _MOST_QUOTED else f"'{text}'"


def listed(items: Sequence[object]) -> str:
    """'a, b, c', or for a long list 'a, b, c, d, e and 7 more'."""
    shown = ", ".join(map(str, items[:_MOST_LISTED]))
    rest = len(items) - _MOST_LISTED
    return f"{shown} and {rest:,} more" if rest > 0 else shown


def listed_quoted(items: Sequence[object]) -> str:
    return listed([quoted(item) for item in items])


def exact(value: float) -> str:
    """Every digit, without a trailing .0 or a negative zero."""
    return repr(value + 0.0).removesuffix(".0")


def counted(count: int, noun: str) -> str:
    """'1 row', or '1,200 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(items: Sequence[str], most: int = 6) -> str:
    """'a, b and c', cut short after `most` items."""
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most} more"]
    if not items:
        return ""
    all_but_last = ", ".join(items[:-1])
    return " and ".join(part for part in (all_but_last, items[-1]) if part)


def file_name(path: Path) -> str:
    return storable(path.name)


def storable(text: str) -> str:
    """The text with any bytes of a file's name that are not UTF-8 spelled out, as in caf\\xe9."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def sentence(text: str) -> str:
    """The text with a full stop, unless it ends as a sentence does already."""
    return text if text.endswith((".", "!", "?")) else f"{text}."


def printable(text: str) -> str:
    """One line, with control characters spelled out so that they cannot steer a terminal."""
    line = re.sub(r"\s*[\n\r\t]\s*", " ", text)
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", line)


def amount(value: float) -> str:
    """Two significant digits, without an exponent at everyday sizes."""
    rounded = float(f"{value:.2g}")
    return f"{rounded:g}"


def factor(value: float) -> str:
    """A ratio above 1, with enough digits to differ from 1."""
    if value >= 10:
        return amount(value)
    if value >= 1.15:
        return f"{value:.1f}"
    if value >= 1.01:
        return f"{value:.2f}"
    return f"{value:.3f}"


def percent(share: float) -> str:
    """Whole percents, with more digits near 0 and 100, which only 0 and 1 round to."""
    margin = 100 * min(share, 1 - share)  # from the nearer end, in percentage points
    if margin >= 5 or margin <= 0:
        decimals = 0
    else:  # enough for two significant digits of the margin
        decimals = min(1 - math.floor(math.log10(margin)), _MOST_DECIMALS)
    number = np.format_float_positional(round(100 * share, decimals), trim="-")
    return f"{number}%"


def exact_percent(share: float) -> str:
    """A setting such as `level`, unrounded."""
    return f"{100 * share:g}%"


def roundest(included: float, excluded: float) -> float:
    """The number with the fewest digits from `included` up to, but not, `excluded`."""
    middle = included / 2 + excluded / 2
    larger = max(abs(included), abs(excluded))
    first_digit = -math.floor(math.log10(larger))  # as the decimals that `round` takes
    fewest_decimals = max(first_digit - 1, -_LARGEST_EXPONENT)
    for decimals in range(fewest_decimals, first_digit + _DIGITS_OF_A_FLOAT):
        for value in (round(included, decimals), round(middle, decimals)):
            if included <= value < excluded or excluded < value <= included:
                return value + 0.0  # no negative zero
    return included


def percents(first: float, second: float) -> tuple[str, str]:
    """Two shares, with enough digits to tell them apart."""
    texts = percent(first), percent(second)
    for digits in range(3, 8):
        if texts[0] == texts[1]:
            texts = f"{100 * first:.{digits}g}%", f"{100 * second:.{digits}g}%"
    return texts
