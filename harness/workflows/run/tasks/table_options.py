"""What a user says of their own data and model, as it was typed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.core.networks.choices import Hidden, layer_widths


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """A user's table, and the models to fit to it. None means not given.

    data: the table's file. For a model that takes no rows, the JSON file of its data.
    target, features: the columns to predict, and the input columns.
    groups, time: the columns that tie rows together, and the one that orders them.
    classes: whether the target's numbers are labels.
    encoding: of the file's text.
    hold_out: False trains on all rows, and tests on none.
    shift: the rows to keep from training, such as "gap:age".

    Each of the others may hold several values, and each combination of them is one task:

    model: the files of the user's own models, which replace the network.
    hidden, prior_sd, noise: the network's layers, its weights' prior, and its kind of noise.
    n_train: the number of training rows.
    """

    data: str | Path | None = None
    target: str | Sequence[str] | None = None
    features: Sequence[str] | None = None
    groups: str | Sequence[str] | None = None
    time: str | None = None
    classes: bool = False
    encoding: str | None = None
    hold_out: bool = True
    shift: str | None = None

    model: Sequence[str | Path] = ()
    hidden: Hidden | None = None
    prior_sd: str | float | Sequence[float] | None = None
    noise: str | Sequence[str] | None = None
    n_train: str | int | Sequence[int] | None = None

    def as_flags(self) -> dict[str, object]:
        """What was given, by flag, in the order of the command line that a run folder records."""
        flags = {
            "data": self.data,
            "target": self.target,
            "features": self.features,
            "hidden": self.hidden,
            "prior_sd": self.prior_sd,
            "noise": self.noise,
            "groups": self.groups,
            "time": self.time,
            "classes": self.classes or None,
            "n_train": self.n_train,
            "model": self.model or None,
            "encoding": self.encoding,
            "no_hold_out": None if self.hold_out else True,
            "shift": self.shift,
        }
        return {name: value for name, value in flags.items() if value is not None}


def typed_models(model: str | Path | Sequence[str | Path] | None) -> list[str | Path]:
    """No file, one or several, as a list."""
    if isinstance(model, str | Path):
        return [model]
    return list(model or ())


def typed_layers(hidden: Hidden | None) -> Hidden | None:
    """Write widths such as (50, 50) as "50x50", since a list would mean several models."""
    if not isinstance(hidden, list | tuple):
        return hidden
    widths = layer_widths(hidden)
    return "x".join(map(str, widths)) if widths else 0
