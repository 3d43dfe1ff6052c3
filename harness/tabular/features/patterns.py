"""Find the columns that a pattern such as 'draw_*' stands for."""

import fnmatch
import re
from collections import Counter
from collections.abc import Collection

from harness.base.errors import InputError
from harness.base.wording import listed_quoted, quoted
from harness.tabular.files.spelling import name_key
from harness.tabular.files.table import Table

_WILDCARD = re.compile(r"[*?\[]")  # as in "draw_*", "d?" or "d[0-9]"
_NUMBER = re.compile(r"\d+")  # "12" in "draw_12_b"
_FROM_FIRST_DIGIT = re.compile(r"\d.*")  # "12_b" in "draw_12_b"


def match_columns(
    table: Table, pattern: str, reserved: Collection[str], *, one_family: bool = True
) -> list[str]:
    """The columns for a name, a glob, or several of them with commas. Globs skip `reserved`.

    With `one_family`, a glob's matches may differ in their numbers only.
    """
    if table.has(pattern):
        return [table.find(pattern)]

    names = _glob(table, pattern, reserved)
    if names:
        if one_family:
            _require_one_family(names, pattern)
        return names

    if "," in pattern:
        for part in pattern.split(","):
            names += match_columns(table, part, reserved, one_family=one_family)
        return list(dict.fromkeys(names))

    if not _WILDCARD.search(pattern):
        return [table.find(pattern)]  # which refuses it with the nearest name
    raise InputError(
        f"The pattern {quoted(pattern)} matches no column of predictions in {table.source}, "
        f"which has {listed_quoted(table.names)}. Give one such as 'draw_*', in quotes."
    )


def _glob(table: Table, pattern: str, reserved: Collection[str]) -> list[str]:
    """The names that match, whatever their letter case, and with _ the same as a space."""
    pattern = pattern.strip().replace(" ", "_")
    candidates = [name for name in table.names if name not in reserved]
    # Stan and ArviZ name draws y[1], y[2], so brackets are first taken as they stand.
    for glob in (_with_literal_brackets(pattern), pattern):
        regex = re.compile(fnmatch.translate(glob), re.IGNORECASE)
        names = [name for name in candidates if regex.match(name.replace(" ", "_"))]
        if names:
            return names
    return []


def _with_literal_brackets(glob: str) -> str:
    return glob.replace("[", "[[]")


def _require_one_family(names: list[str], pattern: str) -> None:
    """Refuse names that differ in more than their numbers.

    An input such as 'dose' among the draws d1, d2, ... would spoil every score unseen.
    """
    # A name's family is the name with 0 for each number. The largest family is the one that was
    # meant; of two that are as large, one with numbers.
    families = [_NUMBER.sub("0", name_key(name)) for name in names]
    sizes = Counter(families)
    meant = max(sizes, key=lambda family: (sizes[family], "0" in family))
    strays = [name for name, family in zip(names, families, strict=True) if family != meant]
    if not strays:
        return

    example = names[families.index(meant)]
    narrower = _FROM_FIRST_DIGIT.sub("[0-9]*", _with_literal_brackets(example))
    advice = f"Narrow it to {quoted(narrower)}" if "0" in meant else "Narrow it"
    raise InputError(
        f"The pattern {quoted(pattern)} matches {quoted(example)}, but also "
        f"{listed_quoted(strays)}. {advice}, or if all are draws, "
        "list their names or patterns with commas between."
    )
