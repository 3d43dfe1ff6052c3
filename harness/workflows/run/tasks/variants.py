"""The variants of a user's table that flags with several values ask for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.base.errors import InputError
from harness.base.settings import whole_number
from harness.core.networks.choices import NetworkChoices, layer_widths
from harness.plugins.choices import combinations_of, listed_values

NETWORK_FLAGS = ("hidden", "prior_sd", "noise")
VARIED_FLAGS = ("model", *NETWORK_FLAGS, "n_train")


@dataclass(frozen=True, kw_only=True)
class Variant:
    """One model of the table, at one size of the training set.

    shown: the options that its label gives, which set it apart from the others.
    """

    model: str | Path | None = None
    network: NetworkChoices = field(default_factory=NetworkChoices)
    n_train: int | None = None
    shown: str = ""


def table_variants(given: Mapping[str, Any]) -> list[Variant]:
    """One for each combination of the flags' values."""
    chosen = [flag for flag in NETWORK_FLAGS if flag in given]
    if chosen and "model" in given:
        flag = chosen[0].replace("_", "-")
        raise InputError(f"--{flag} shapes the network that --model replaces. Give one of them.")
    values = {flag: _values_of(flag, given[flag]) for flag in VARIED_FLAGS if flag in given}
    values = {flag: own for flag, own in values.items() if own}
    labelled = [flag for flag, own in values.items() if len(own) > 1 or flag == "n_train"]

    variants = []
    for choice in combinations_of(values):
        texts = choice | {"model": model_name(choice.get("model", ""))}
        variant = Variant(
            model=choice.get("model"),
            network=NetworkChoices(**{flag: choice.get(flag) for flag in NETWORK_FLAGS}),
            n_train=choice.get("n_train"),
            shown=",".join(f"{flag}={texts[flag]}" for flag in labelled if texts[flag] is not None),
        )
        variants.append(variant)
    return variants


def model_name(typed: str | Path) -> str:
    """`wide` for models/wide.py, and `models:wide` for models.py:wide."""
    file, has_function, function = str(typed).rpartition(".py:")
    return f"{Path(file).name}:{function}" if has_function else Path(typed).stem


def typed_layers(hidden: object) -> object:
    """A tuple of widths as on the command line, where a list would mean several models."""
    if isinstance(hidden, list | tuple):
        return "x".join(map(str, layer_widths(hidden))) or 0
    return hidden


def _values_of(flag: str, given: Any) -> list[Any]:
    """The different ones, from a list or from a text with commas."""
    if isinstance(given, list | tuple):
        typed = list(given)
    elif isinstance(given, str) and flag != "model":  # a file's name may hold a comma
        typed = listed_values(given)
    else:
        typed = [given]
    return list(dict.fromkeys(_read(flag, each) for each in typed))


def _read(flag: str, value: Any) -> Any:
    if flag in ("hidden", "n_train") and isinstance(value, str) and value.isdecimal():
        value = int(value)
    if flag == "n_train" and value is not None:
        return whole_number("--n-train", value, least=2)
    if flag == "prior_sd":
        try:
            return float(value)
        except ValueError:
            raise InputError(f"--prior-sd takes numbers above 0; got '{value}'.") from None
    return value
