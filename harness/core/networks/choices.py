"""What a user may choose of a task's network: its depth, its prior and its kind of noise."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np

from harness.base.errors import InputError, unknown_name
from harness.core.model import Model
from harness.core.networks.network import Network
from harness.core.networks.noise import Noise

Hidden = int | str | Sequence[int]  # 0 for none, 50 for one layer, and "50x50" or (50, 50) for two
NoiseChoice = Literal["constant", "learned"]

_NOISES = ("constant", "learned")


def layer_widths(hidden: Hidden) -> tuple[int, ...]:
    """The widths of the hidden layers, from any way of writing them."""
    if isinstance(hidden, str):
        words = [word.strip() for word in hidden.lower().replace("×", "x").split("x")]
    else:
        words = [str(width) for width in np.atleast_1d(hidden).tolist()]
    if words == ["0"]:
        return ()
    if not all(word.isdecimal() and int(word) > 0 for word in words):
        raise InputError(
            f"hidden takes each layer's units, such as 50 or 50x50, or 0 for none; got {hidden}."
        )
    return tuple(map(int, words))


@dataclass(frozen=True, kw_only=True)
class NetworkChoices:
    """A user's changes to a task's network. None leaves a thing as the task has it."""

    hidden: Hidden | None = None
    prior_sd: float | None = None
    noise: NoiseChoice | None = None

    def __post_init__(self) -> None:
        if self.hidden is not None:
            layer_widths(self.hidden)  # which checks it
        if self.prior_sd is not None and not 0 < self.prior_sd < np.inf:
            raise InputError(f"prior_sd must be a number above 0; got {self.prior_sd}.")
        if self.noise is not None and self.noise not in _NOISES:
            raise unknown_name("noise", self.noise, _NOISES)

    @property
    def made(self) -> dict[str, object]:
        """The choices that were made, by name."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    def applied_to(self, model: Model) -> Model:
        """The model with these choices. Raises if any was made and it is no network."""
        if not self.made:
            return model
        if not isinstance(model, Network):
            name = next(iter(self.made))
            raise InputError(f"{name} shapes a network, and the model is {model.summary}.")
        return replace(
            model,
            hidden=model.hidden if self.hidden is None else layer_widths(self.hidden),
            prior_sd=model.prior_sd if self.prior_sd is None else self.prior_sd,
            noise=self._noise_of(model),
        )

    def _noise_of(self, network: Network) -> Noise | None:
        """The network's noise after the choice. One that is constant already stays as it is."""
        if self.noise is None:
            return network.noise
        if network.noise is None:
            raise InputError("Labels have no noise sd to choose. Leave out noise.")
        if self.noise == "learned":
            return Noise.learned()
        return Noise.half_normal(1) if network.learns_noise else network.noise
