"""The variants of a user's table that flags with several values ask for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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


def table_variants(options: TableOptions) -> list[Variant]:
    """One variant for each combination of the flags' values."""
    given = options.as_flags()
    for name in NETWORK_FLAGS:
        if name in given and options.model:
            raise InputError(
                f"{flag_of(name)} shapes the network that --model replaces. Give one of them."
            )

    values_by_flag = {}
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


def _variant(choice: Mapping[str, Any], in_label: Sequence[str]) -> Variant:
    """The variant for one value of each flag. Its label shows the flags `in_label`."""
    shown = []
    for name in in_label:
        value = model_name(choice[name]) if name == "model" else choice[name]
        if value is not None:
            shown.append(f"{name}={value}")
    return Variant(
        model=choice.get("model"),
        network=NetworkChoices(**{name: choice.get(name) for name in NETWORK_FLAGS}),
        n_train=choice.get("n_train"),
        shown=",".join(shown),
    )


def _distinct_values(flag: str, given: object) -> list[object]:
    """A flag's different values, from one value, a list, or a text with commas."""
    if isinstance(given, list | tuple):
        items = list(given)
    elif isinstance(given, str):
        items = listed_values(given)
    else:
        items = [given]
    return list(dict.fromkeys(_read_value(flag, item) for item in items))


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
