"""A bare JAX log density as a `Model`."""

from collections.abc import Mapping
from functools import partial

import jax.numpy as jnp
import numpy as np

from harness.base.errors import InputError
from harness.base.tensors import Tensor
from harness.core.programs.copying import Function
from harness.core.programs.density import LogTerms
from harness.core.programs.layout import Shapes
from harness.core.programs.program import Program, without_rows
from harness.core.programs.runner import Runner


class BareDensity(Program):
    """The model of `Model.from_log_density`.

    Its one site is `theta` itself, which has no constraints.
    """

    summary = "a log density"
    likelihood = "log density"

    def __init__(self, *, function: Function, size: int) -> None:
        if not callable(function):
            raise InputError("from_log_density takes a function of theta, written in JAX.")
        if not isinstance(size, int | np.integer) or size < 1:
            raise InputError(f"n_parameters must be a whole number above 0; got {size!r}.")
        self._function = function
        self._size = int(size)
        self._run = Runner(function)

    def __repr__(self) -> str:
        name = getattr(self._function, "__name__", self._function)
        return f"Model.from_log_density({name}, {self._size})"

    def __reduce__(self) -> tuple[object, ...]:
        return partial(BareDensity, function=self._function, size=self._size), ()

    @property
    def code(self) -> object:
        return self._function

    @property
    def n_parameters(self) -> int:
        return self._size

    @property
    def latent_shapes(self) -> Shapes:
        return {"theta": (self._size,)}

    def _log_terms(self, theta: Tensor) -> LogTerms:
        log_density = self._run(theta)
        if log_density is None or jnp.shape(log_density) != ():
            given = "None" if log_density is None else f"shape {jnp.shape(log_density)}"
            raise InputError(
                f"The log density must return one number for a theta of shape ({self._size},); it "
                f"returned {given}. Return the sum of its terms."
            )
        return without_rows(log_density)

    def _named_values(self, theta: Tensor) -> Mapping[str, Tensor]:
        return {"theta": theta}

    def _theta_of(self, values: Mapping[str, Tensor]) -> Tensor:
        return values["theta"]
