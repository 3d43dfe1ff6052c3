"""Parse what users type for methods and tasks: `nuts[draws=500,chains=2],gp`."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TypeVar

from harness.base.errors import InputError

_Value = TypeVar("_Value")

MOST_VARIANTS = 1000  # the combinations that the values of one item's options may make
_CLOSERS = {"[": "]", "(": ")"}
_ENDS_WITHIN_OPTIONS = re.compile(r"\[[^\]]*=[^\]]*$")  # "gp[kernel=mine", with its bracket open


@dataclass(frozen=True)
class Choice:
    """One typed item. `target` is a name or a file's path; the options are still text.

    `label` names its row in the results: `mine[draws=500]`, for `./mine.py[draws=500]`.
    """

    target: str
    options: dict[str, str]
    label: str

    @property
    def is_file(self) -> bool:
        return self.target.endswith(".py")

    @property
    def name(self) -> str:
        """The label without its options."""
        return _name_of(self.target)


def parse_choices(typed: str | Path | Iterable[str | Path]) -> list[Choice]:
    """The items of a comma-separated string, or of a list of items."""
    if callable(typed) or (isinstance(typed, list | tuple) and any(map(callable, typed))):
        raise InputError(
            "Plugins run in other processes, so a function will not do. Save it in a file (in a "
            "notebook, with %%writefile mine.py) and pass './mine.py'."
        )
    if isinstance(typed, str):
        items = _split(typed)
    elif isinstance(typed, Path):
        items = [str(typed)]
    else:
        items = [str(item) for item in typed]

    choices = []
    for item in map(str.strip, items):
        if item:
            choices += _variants(_parse_item(item))
    return choices


def values_in(function: str, text: str) -> list[str] | None:
    """The values of a text such as `grid(1, 2)`. None if it is no call of that function."""
    call = re.fullmatch(rf"{function}\s*\((.*)\)", text, re.DOTALL)  # "grid(1, 2)"
    if not call:
        return None
    values = [value.strip() for value in _split(call[1]) if value.strip()]
    if not values or len(set(values)) < len(values):
        raise InputError(f"'{text}' needs one or more different values, as in {function}(1,2).")
    return values


def listed_values(text: str) -> list[str]:
    """The values of a list with commas, whose items may be grids: `grid(10, 20), 30`."""
    values = []
    for item in map(str.strip, _split(text)):
        values += values_in("grid", item) or [item]
    return values


def combinations_of(values: Mapping[str, Sequence[_Value]]) -> list[dict[str, _Value]]:
    """Every way to take one value of each option. Too many are refused."""
    count = math.prod(map(len, values.values()))
    if count > MOST_VARIANTS:
        raise InputError(
            f"These values make {count:,} combinations; give {MOST_VARIANTS:,} at most."
        )
    return [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]


def _name_of(target: str) -> str:
    return Path(target).stem if target.endswith(".py") else target


def _variants(choice: Choice) -> list[Choice]:
    """A choice for each combination of its `grid(...)` options, named as if typed that way."""
    grids = {}
    for name, text in choice.options.items():
        if values := values_in("grid", text):
            grids[name] = values
    if not grids:
        return [choice]

    variants = []
    for chosen in combinations_of(grids):
        options = choice.options | chosen
        as_typed = ",".join(f"{name}={value}" for name, value in options.items())
        variants.append(Choice(choice.target, options, label=f"{choice.name}[{as_typed}]"))
    return variants


def _parse_item(item: str) -> Choice:
    """One item, such as `nuts`, `nuts[draws=500]` or `./mine.py[draws=500]`."""
    bracket = _start_of_options(item)
    if bracket is None:
        return Choice(item, options={}, label=_name_of(item))
    if not item.endswith("]"):
        raise InputError(f"Cannot read '{item}'. Options go in brackets: name[option=value,...].")

    options = {}
    for pair in filter(str.strip, _split(item[bracket + 1 : -1])):
        name, equals, value = map(str.strip, pair.partition("="))
        if not (name and equals):
            raise InputError(f"Cannot read '{pair.strip()}' in '{item}'. Write option=value.")
        if name in options:
            raise InputError(f"'{item}' sets '{name}' twice. Keep one.")
        options[name] = value

    target = item[:bracket].strip()
    return Choice(target, options, label=_name_of(target) + item[bracket:])


def _start_of_options(item: str) -> int | None:
    """The position of the bracket that opens an item's options. None if it has none.

    A file's name may itself hold brackets, and an option's value may be a file.
    """
    if item.endswith(".py"):
        return None
    before_suffix, suffix, _ = item.partition(".py[")
    if suffix and not _ENDS_WITHIN_OPTIONS.search(before_suffix):
        return len(before_suffix) + len(".py")
    return item.index("[") if "[" in item else None


def _split(text: str) -> list[str]:
    """Split at the commas outside brackets and quoted values."""
    parts = []
    part_start = 0
    previous = ""  # the last character that was no space
    open_quote = ""
    closers: list[str] = []  # of the brackets that are open, the innermost last
    for position, character in enumerate(text):
        if open_quote:
            if character == open_quote:
                open_quote = ""
        elif character in "'\"" and _value_begins_after(previous, closers):
            open_quote = character
        elif character in _CLOSERS:
            closers.append(_CLOSERS[character])
        elif closers and character == closers[-1]:
            closers.pop()
        elif character == "," and not closers:
            parts.append(text[part_start:position])
            part_start = position + 1
        if not character.isspace():
            previous = character

    if open_quote or closers:
        raise InputError(f"Cannot read '{text}': it lacks a closing {open_quote or closers[-1]}")
    return [*parts, text[part_start:]]


def _value_begins_after(previous: str, closers: list[str]) -> bool:
    """Whether a value begins after this character. Elsewhere a quote is a letter, as in bob's."""
    is_within_call = bool(closers) and closers[-1] == ")"
    return previous == "=" or (is_within_call and previous in ("(", ","))
