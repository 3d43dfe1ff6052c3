"""The levels that the names of columns state: of quantiles, and of an interval's two ends."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import exact_percent, listed, listed_quoted, quoted

_INTERVAL_WORDS = "ci|cri|pi|hdi|hpd|hpdi|eti|interval|level|conf|coverage"
_END_WORDS = "l|lo|low|lower|lwr|lb|lcl|ll|min|u|h|hi|high|up|upper|upr|ub|ucl|ul|max|bound"
_QUANTILE_WORDS = "q|p|pct|perc|percentile|quantile"
_OTHER_WORDS = "alpha|percent|pred|x|y"  # R makes X2.5. of 2.5%
_LEVEL_WORD = re.compile(f"(?:{_INTERVAL_WORDS}|{_END_WORDS}|{_QUANTILE_WORDS}|{_OTHER_WORDS})*")
# A number, with the letters that touch it. Its decimal mark may be spelled as in 0_95 or 97p5.
_NUMBER = re.compile(
    r"(?P<before>[a-z]*)"
    r"(?P<digits>0[_p]\d+|(?:2|97|99)[_p][59](?!\d)|\d*[.,]\d+|\d+)"
    r"(?P<percent> ?%)?"
    r"(?P<after>[a-z]*)"
)
_LEVEL_DIGITS = re.compile(r"\d*[.,]\d+|(?<!\d)0_\d+|\d+")  # the last in a name is its level
_PER_MILLE = re.compile(r"9\d[59]")  # 975 is 97.5%

_DECIMALS = 12  # levels are rounded to these, to undo the error of a division or a difference
_ALL_PERCENTILES = 99  # q1 to q99 are percentiles, where fewer such names may just be numbered
# Ways to spell a level: what it is multiplied by, and the fewest digits. As q0.05, q5 and q050.
_SPELLINGS = ((1, 1), (100, 1), (1000, 3))


def levels_in(names: list[str]) -> list[float]:
    """The levels of quantiles named like q0.05, q5, 5% or q025. Raises if they are in doubt."""
    digits = [_last_number_in(name) for name in names]
    numbers = np.array([float(text) if text else np.nan for text in digits])
    levels = numbers / _unit_of(names, digits, numbers)

    are_levels = ((levels > 0) & (levels < 1)).all()
    if not are_levels or len(set(levels)) < len(levels):
        unnumbered = [name for name, text in zip(names, digits, strict=True) if not text]
        raise InputError(
            f"Cannot tell the quantiles' levels from {listed_quoted(unnumbered or names)}. Name "
            "the columns like q0.05 and q0.95, and match no others with the pattern; or give one "
            "row a level, with a column named quantile_level."
        )
    return levels.round(_DECIMALS).tolist()


def _last_number_in(name: str) -> str:
    """Its digits, with a point for any decimal mark. Empty if the name has none."""
    found = _LEVEL_DIGITS.findall(name)
    return re.sub("[,_]", ".", found[-1]) if found else ""


def _unit_of(names: list[str], digits: list[str], numbers: Array) -> float:
    """The number that stands for a level of 1 in these names: 1, 100 or 1000. NaN if in doubt."""
    if all("%" in name for name in names):
        return 100
    if numbers.max() < 1:
        return 1
    if all(len(text) == 3 and text.isdigit() for text in digits):
        return 1000 if numbers.max() > 100 else np.nan  # 025 is 2.5%, 25% or 0.25

    _refuse_mixed_units(names, numbers)
    counts_from_one = set(numbers) == set(range(1, len(names) + 1))
    may_be_numbered = counts_from_one and len(names) < _ALL_PERCENTILES  # quartiles q1, q2, q3
    may_be_tenths = numbers.max() < 10  # q01, q05, q09
    return np.nan if may_be_numbered or may_be_tenths else 100


def _refuse_mixed_units(names: list[str], numbers: Array) -> None:
    """Raise if some names seem to state fractions, and others percentages.

    Beside percentages, q0.5 may be the median or 0.5%. Only its mirror, q99.5, settles that.
    """
    if not numbers.max() >= 1:  # or a name has no number
        return
    for name, number in zip(names, numbers, strict=True):
        has_mirror = np.isclose(numbers, 100 - number).any()
        if 0 < number < 1 and "%" not in name and not has_mirror:
            raise InputError(
                f"The quantiles' names mix fractions and percentages: beside "
                f"{quoted(names[numbers.argmax()])}, {quoted(name)} may be the level "
                f"{exact_percent(number)} or {exact_percent(number / 100)}. Name all like q0.05 "
                "or all like 5%, and match no others with the pattern."
            )


def names_alike(names: list[str], levels: list[float]) -> list[str]:
    """Names for further `levels`, spelled so that `levels_in` reads them together with `names`."""
    wanted = [*levels_in(names), *levels]
    number = list(_LEVEL_DIGITS.finditer(names[0]))[-1]
    before = names[0][: number.start()]
    after = names[0][number.end() :]

    for unit, least_digits in _SPELLINGS:
        in_unit = [round(unit * level, _DECIMALS) for level in levels]
        spelled = [np.format_float_positional(value, trim="-") for value in in_unit]
        further = [before + digits.zfill(least_digits) + after for digits in spelled]
        with suppress(InputError):
            if np.allclose(levels_in([*names, *further]), wanted, rtol=0, atol=1e-9):
                return further
    raise InputError(
        f"The levels {listed(levels)} cannot be named like {listed_quoted(names)} without doubt. "
        "Ask for others, or name the quantiles' columns like q0.05."
    )


def interval_level(
    low: str, high: str, asked: float | None, other_columns: Collection[str] = ()
) -> float | None:
    """The level of intervals whose ends have these names. It must agree with one that is `asked`.

    None where neither the names nor the user give one.
    """
    stated = stated_levels(low, high, other_columns)
    if asked is None:
        return stated[0] if stated else None
    if stated and not np.isclose(stated, asked).any():
        raise InputError(
            f"The names {quoted(low)} and {quoted(high)} state {exact_percent(stated[0])} "
            f"intervals, but the level is {exact_percent(asked)}. Evaluate them without --level "
            "(in Python, level=); or if the names mean something else, rename them."
        )
    return asked


def stated_levels(low: str, high: str, other_columns: Collection[str] = ()) -> list[float]:
    """The levels that the names of an interval's ends may state, the likeliest first.

    `lower_95` and `upper_95` state 0.95, as do `q0.025` and `q0.975`. A number that belongs to
    something else states nothing: to a word, as in `resnet50_low`, or to one of the
    `other_columns`, as in `y_60_low` beside `y_60`.
    """
    in_low = _numbers_in(low, other_columns)
    in_high = _numbers_in(high, other_columns)
    if len(in_low) != len(in_high):
        return []
    pairs = list(zip(in_low, in_high, strict=True))
    for lower, upper in pairs:
        if lower["digits"] != upper["digits"]:
            return _between_quantiles(lower, upper, f"{quoted(low)} and {quoted(high)}")
    for number, _ in reversed(pairs):
        if levels := _as_level(number):
            return [round(level, _DECIMALS) for level in levels]
    return []


def _numbers_in(name: str, other_columns: Collection[str]) -> list[re.Match[str]]:
    """The numbers in a name that stand alone, or touch only words such as `lower` and `ci`."""
    for other in other_columns:
        if other[:1].isalpha() and other[-1].isdigit():
            name = re.sub(rf"{re.escape(other)}(?![\d.])", " ", name, flags=re.IGNORECASE)
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()  # parts the words of camelCase
    name = re.sub(r"(?<=[a-z]{2})\.(?=\d)", " ", name)  # R writes Lo.95, but q.95 is 0.95
    return [
        number
        for number in _NUMBER.finditer(name)
        if _LEVEL_WORD.fullmatch(number["before"]) and _LEVEL_WORD.fullmatch(number["after"])
    ]


def _digits_of(number: re.Match[str]) -> str:
    """A number's digits, with a point for any decimal mark."""
    return re.sub("[,_p]", ".", number["digits"])


def _follows(words: str, number: re.Match[str]) -> bool:
    """Whether one of the `words` stands right before the number."""
    start = number.string[: number.start("digits")]
    return bool(re.search(rf"(?<![a-z])(?:{words})[\W_]*$", start))


def _as_level(number: re.Match[str]) -> list[float]:
    """The levels that a number on both ends may state, the likeliest first."""
    digits = _digits_of(number)
    value = float(digits)
    if number["before"] == "h" and not number.string.startswith("h"):
        return []  # a horizon, as in low_h96
    if 0 < value < 0.5 and not number["percent"]:
        return [1 - value, value]  # more often the share of misses than the level
    if 0.5 <= value < 1 and not number["percent"]:
        return [value]
    if _PER_MILLE.fullmatch(digits):
        return [value / 1000]
    is_marked = number["percent"] or (value >= 10 and _follows(_INTERVAL_WORDS, number))
    if 50 <= value < 100 or (is_marked and 0 < value < 100):
        return [value / 100]
    return []


def _between_quantiles(lower: re.Match[str], upper: re.Match[str], names: str) -> list[float]:
    """The level between ends that carry different numbers, as q5 and q95. Empty for none."""
    spelled = [_digits_of(end) + (end["percent"] or "") for end in (lower, upper)]
    try:
        bottom, top = levels_in(spelled)
    except InputError:
        return []
    is_marked = bool(upper["percent"]) or _follows(_QUANTILE_WORDS, upper)
    is_central = np.isclose(bottom + top, 1)
    if bottom < top and (is_central or is_marked or float(_digits_of(upper)) < 1):
        return [round(top - bottom, _DECIMALS)]
    if min(bottom, top) >= 0.5 and _follows(f"{_INTERVAL_WORDS}|{_END_WORDS}", upper):
        raise InputError(
            f"{names} are ends of different intervals, at {exact_percent(bottom)} and "
            f"{exact_percent(top)}. Give --low and --high the two ends of one."
        )
    return []
