"""The variants of a user's table that flags with several values ask for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from harness.base.errors import InputError
from harness.base.settings import whole_number
from harness.core.networks.choices import NetworkChoices
from harness.plugins.choices import combinations_of, listed_values
from harness.workflows.command_line import flag_of
from harness.workflows.run.tasks.table_options import TableOptions

NETWORK_FLAGS = ("hidden", "prior_sd", "noise")
_VARIED_FLAGS = ("model", *NETWORK_FLAGS, "n_train")


@dataclass(frozen=True, kw_only=True)
class Variant:
    """One model of the table, at one size of the training set.

    model: the file of a user's model. Without one, the model is a network with these choices.
    n_train: None for all training rows.
    shown: the options that its label gives, which set it apart from the others.
    """

    model: str | Path | None
    network: NetworkChoices
    n_train: int | None
    shown: str


class _Value(NamedTuple):
    """One value of a flag: as the run takes it, and as a label shows it."""

    read: Any
    shown: object


def table_variants(options: TableOptions) -> list[Variant]:
    """One variant for each combination of the flags' values."""
    given = options.as_flags()
    for name in NETWORK_FLAGS:
        if name in given and options.model:
            raise InputError(
                f"{flag_of(name)} shapes the network that --model replaces. Give one of them."
            )

    values_by_flag: dict[str, list[_Value]] = {}
    for name in _VARIED_FLAGS:
        values = _distinct_values(name, given[name]) if name in given else []
        if values:
            values_by_flag[name] = values
    in_label = [
        name for name, values in values_by_flag.items() if len(values) > 1 or name == "n_train"
    ]
    return [_variant(choice, in_label) for choice in combinations_of(values_by_flag)]


def model_name(typed: str | Path) -> str:
    """`wide` for models/wide.py, and `models:wide` for models.py:wide."""
    file, has_function, function = str(typed).rpartition(".py:")
    return f"{Path(file).name}:{function}" if has_function else Path(typed).stem


def _variant(choice: Mapping[str, _Value], in_label: Sequence[str]) -> Variant:
    """The variant for one value of each flag. Its label shows the flags `in_label`."""
    shown = [f"{name}={choice[name].shown}" for name in in_label if choice[name].shown is not None]
    read = {name: value.read for name, value in choice.items()}
    return Variant(
        model=read.get("model"),
        network=NetworkChoices(**{name: read.get(name) for name in NETWORK_FLAGS}),
        n_train=read.get("n_train"),
        shown=",".join(shown),
    )


def _distinct_values(flag: str, given: object) -> list[_Value]:
    """A flag's different values, from one value, a list, or a text with commas."""
    if isinstance(given, list | tuple):
        items = list(given)
    elif isinstance(given, str):
        items = listed_values(given)
    else:
        items = [given]

    values: dict[object, _Value] = {}
    for item in items:
        read = _read_value(flag, item)
        shown = item if flag == "prior_sd" else read  # a typed 1 does not become 1.0
        values.setdefault(read, _Value(read, model_name(item) if flag == "model" else shown))
    return list(values.values())


def _read_value(flag: str, value: Any) -> object:
    """One value of a flag, as a number where the flag takes numbers."""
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
