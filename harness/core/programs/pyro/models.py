"""A Pyro function as a `Model`."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial

import numpy as np
import torch

from harness.base.arrays import Array
from harness.base.tensors import Library, Tensor
from harness.core.programs.arguments import checked_data, name_of, refuse_missing_observations
from harness.core.programs.copying import Function
from harness.core.programs.density import LogTerms
from harness.core.programs.layout import Shapes, total_size
from harness.core.programs.program import LARGEST_DERIVED, Part, Program, is_jax, without_rows
from harness.core.programs.pyro.callback import as_jax_function
from harness.core.programs.pyro.function import (
    Arguments,
    PyroFunction,
    for_each,
    for_each_in_blocks,
)


class PyroProgram(Program):
    """A Pyro function as a `Program`. Each kind gives `_in_torch`, and the rest follows."""

    summary = "a Pyro function"
    likelihood = "pyro"
    _largest_derived = LARGEST_DERIVED

    @cached_property
    def _in_torch(self) -> PyroFunction:
        raise NotImplementedError

    @property
    def n_parameters(self) -> int:
        return total_size(self._in_torch.shapes)

    @property
    def latent_shapes(self) -> Shapes:
        return self._in_torch.own_shapes

    @cached_property
    def _in_jax(self) -> Callable[[Tensor], Tensor]:
        return as_jax_function(self._in_torch.log_density, self.n_parameters)

    def _check(self) -> None:
        """torch itself refuses an index past the end, and `PyroFunction` checks the rest."""
        self._of_own_data("joint", np.zeros(self.n_parameters), np)
        self._in_jax  # noqa: B018 (it records the density once, outside any fit)

    def _log_terms(self, theta: Tensor) -> LogTerms:
        return without_rows(self._in_jax(theta))

    def _of_own_data(self, part: Part, theta: Tensor, xp: Library) -> Tensor:
        if is_jax(xp):
            return super()._of_own_data(part, theta, xp)
        return self._at_each(self._in_torch.log_density, theta, xp)

    def _at_each(self, function: Callable[[Tensor], Tensor], theta: Tensor, xp: Library) -> Tensor:
        """`function` of each point in `theta`, whose leading axes are kept, in NumPy or torch."""
        points = torch.as_tensor(theta).double()
        if points.ndim == 1:
            values = function(points)
        else:
            values = for_each(function, points.reshape(-1, self.n_parameters))
            values = values.reshape(points.shape[:-1] + values.shape[1:])
        return values.numpy()[()] if xp is np else values.to(theta.dtype)

    def _constrain_each(self, theta: Array) -> Mapping[str, Array]:
        named_values = partial(self._in_torch.named_values, largest_derived=self._largest_derived)
        blocks = for_each_in_blocks(named_values, theta, self._n_rows)
        return {name: torch.cat([block[name] for block in blocks]).numpy() for name in blocks[0]}

    def _unconstrain_each(self, latents: Array) -> Array:
        blocks = for_each_in_blocks(self._in_torch.theta_of, latents, self._n_rows)
        return torch.cat(blocks).numpy()

    @property
    def _n_rows(self) -> int:
        """How many rows each run computes on, as far as is known. It sizes the blocks."""
        return 1


class PyroWithData(PyroProgram):
    """The program is `function(**data)`. Arrays in the data reach it as tensors."""

    def __init__(self, *, function: Function, data: Mapping[str, object]) -> None:
        self._function = function
        self._data = checked_data(function, data)

    def __repr__(self) -> str:
        return f"Model.from_pyro({name_of(self._function)})"

    def __reduce__(self) -> tuple[object, ...]:
        return partial(PyroWithData, function=self._function, data=self._data), ()

    @property
    def code(self) -> object:
        return self._function, self._data

    @cached_property
    def _in_torch(self) -> PyroFunction:
        in_torch = PyroFunction(self._function, Arguments.of((), self._data))
        refuse_missing_observations(self._function, self._data, in_torch.shapes, in_torch.observes)
        return in_torch
