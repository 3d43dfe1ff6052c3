"""The evaluator's settings. Standard library only, so that `--help` stays fast."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from harness.base.errors import InputError, unknown_name


def _setting(default: object, help: str, metavar: str, **rules: object) -> Any:
    """A field of `Settings`, with what its flag needs.

    `rules` are `choices` or the `largest` value, and the default as `--help` has it `shown`.
    """
    return field(default=default, metadata={"help": help, "metavar": metavar, **rules})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How predictions are scored and mapped.

    Each field becomes a flag and a keyword of `run` and `evaluate`, a key of study files and an
    entry of `run.json`.
    """

    leaf_size: int | None = _setting(
        None, "Most points in a region.", "N", shown="n/4, within 40 to 400"
    )
    sides: str = _setting(
        "rank", "How a cell's sides are measured.", "rank|raw", choices=("rank", "raw")
    )
    alpha: float = _setting(0.01, "Significance of the paper's rule.", "P", largest=0.5)
    level: float = _setting(0.9, "Level of the intervals.", "P", largest=0.9999)
    error_rate: float = _setting(0.05, "Error rate of the verdicts and the scan.", "P", largest=0.5)
    tolerance: float = _setting(
        0.25, "Miscalibration that still counts as trusted.", "SHARE", largest=1.0
    )
    partition: str = _setting(
        "kd",
        "k-d regions, or for one input, intervals from a reference model.",
        "kd|reference",
        choices=("kd", "reference"),
    )

    def __post_init__(self) -> None:
        """Check each value by its rules, and make the numbers Python's own."""
        if self.leaf_size is not None:
            leaf_size = whole_number("leaf_size", self.leaf_size, least=1)
            object.__setattr__(self, "leaf_size", leaf_size)
        for name, setting in SETTINGS.items():
            value = getattr(self, name)
            rules = setting.metadata
            if "choices" in rules and value not in rules["choices"]:
                raise unknown_name(f"choice of {name}", str(value), rules["choices"])
            if "largest" in rules:
                object.__setattr__(self, name, _positive_number(name, value, rules["largest"]))


SETTINGS = {setting.name: setting for setting in fields(Settings)}


def given_settings(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A user's keywords in a fixed order, without those that are None. Refuses unknown ones."""
    for name in keywords.keys() - SETTINGS:
        raise unknown_name("setting", name, SETTINGS)
    return {name: keywords[name] for name in SETTINGS if keywords.get(name) is not None}


def whole_number(flag: str, value: object, *, least: int) -> int:
    """A user's value as an int, if it is a whole number that is large enough. A bool is none."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{flag} must be a whole number, at least {least}; got {value!r}.")
    return int(value)


def _positive_number(name: str, value: Any, largest: float) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and 0 < value <= largest):
        raise InputError(f"{name} must be a number above 0 and at most {largest:g}; got {value!r}.")
    return float(value)
