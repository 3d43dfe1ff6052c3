"""A program read as a recipe for making data. Each library that can be simulated has a kind."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.tensors import Tensor
from harness.base.wording import quoted
from harness.core.programs.density import LogTerms


class Draw(NamedTuple):
    """Parameters from the prior, and data from them."""

    theta: Array  # (parameters,)
    observed: tuple[Array, ...]  # the value of each observed site


class Process(ABC):
    """A program that can draw data, and give the density of any data that it has drawn.

    Its functions take one point, and then a value for each observed site.
    Those values replace what the sites observe, and so reach all that is computed from the sites.
    Whatever else the program reads of its data, such as inputs, sizes or lags, stays as it was
    given. So the density is that of the recipe, wherever the data came from.
    """

    observed_names: list[str]

    @abstractmethod
    def draw(self, seed: int) -> Draw:
        """Parameters from the prior and data from them, in double precision."""

    @abstractmethod
    def log_terms(self, theta: Tensor, *observed: Tensor) -> LogTerms:
        """The log prior, and `rows` that sum to the log likelihood of the observed values."""

    @abstractmethod
    def named_values(self, theta: Tensor, *observed: Tensor) -> Mapping[str, Tensor]:
        """As `Model.constrain`."""

    @abstractmethod
    def theta_of(self, values: Mapping[str, Tensor], *observed: Tensor) -> Tensor:
        """As `Model.unconstrain`."""


def cannot_simulate(cause: str, cure: str) -> InputError:
    return InputError(f"The model cannot be simulated: {cause}. {cure}")


def improper_prior(name: str) -> InputError:
    return cannot_simulate(
        f"{quoted(name)} has an improper prior, from which nothing can be drawn",
        "Give it a proper one that covers its plausible values, such as a wide normal.",
    )


def bare_term(name: str) -> InputError:
    """The error for a factor or a potential."""
    return cannot_simulate(
        f"{quoted(name)} adds a term to the density, and does not say how to draw from it",
        "State it as a distribution, such as a truncated one or a mixture.",
    )


def nothing_observed() -> InputError:
    return cannot_simulate(
        "it observes nothing, so there are no data to draw",
        "Give it its observations; or judge the method against known draws, with run --reference.",
    )
