"""A model's log posterior in JAX, with the formula apart from the data.

JAX compiles a function again for each new static argument, but not for new arrays of the same
shape. So a sampler takes the `Density` as a static argument and the `Data` as an ordinary one, and
is compiled once for all repeats of a task:

    density, data = problem.density()
    run_chain = jax.jit(chain, static_argnums=0)
    run_chain(density, start, data)
"""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import jax
import numpy as np

from harness.base.arrays import Array
from harness.base.tensors import Tensor


class Data(NamedTuple):
    """What a `Density` computes with: all that differs between repeats.

    is_real: for each row, False where it only pads the arrays to a shape that recurs.
    arrays: whatever the density needs. Only it knows what they are.
    """

    is_real: Tensor
    arrays: tuple[Tensor, ...]

    @property
    def n_rows(self) -> int:
        """The number of rows with the padding, which is known when the code is compiled."""
        return len(self.is_real)

    @property
    def n_real_rows(self) -> Tensor:
        return self.is_real.sum()


class Density(ABC):
    """A log posterior's formula, without data. It is hashable, and equal to another repeat's.

    `theta` is one point, shape (parameters,). Call it within `jax.enable_x64(True)`, unless the
    data were asked for in single precision.
    """

    @abstractmethod
    def log_density(self, theta: Tensor, data: Data) -> Tensor:
        """log p(y, theta | x)."""

    @abstractmethod
    def estimate(self, theta: Tensor, data: Data, rows: Tensor) -> Tensor:
        """An unbiased estimate of `log_density`, from the numbers of some rows drawn at random."""

    def gradient(self, theta: Tensor, data: Data, rows: Tensor) -> Tensor:
        """The gradient of the log density, from a minibatch of `rows`. Empty means all."""
        if not len(rows):
            return jax.grad(self.log_density)(theta, data)
        return jax.grad(self.estimate)(theta, data, rows)

    def exact(self) -> Self:
        """This density without the shortcuts that suit a sampler, but mislead a line search."""
        return self

    def fits_one_kernel(self, rows: int) -> bool:
        """Whether a step on so many rows is known to be small, and to need none of XLA's libraries.

        A loop of such steps runs fastest when it is compiled as a single kernel.
        """
        return False

    def value_and_gradient(self, theta: Array, data: Data) -> tuple[float, Array]:
        """The log density and its gradient in NumPy, from compiled code in double precision."""
        with jax.enable_x64(True):
            value, gradient = _value_and_gradient(self.exact(), theta, data)
        return float(value), np.array(gradient)

    def hessian(self, theta: Array, data: Data) -> Array:
        """The second derivatives, likewise. Shape (parameters, parameters)."""
        with jax.enable_x64(True):
            return np.array(_hessian(self.exact(), theta, data))


def log_density_of(density: Density, theta: Tensor, data: Data) -> Tensor:
    """`density.log_density` as a plain function, for `jax.jit` with a static first argument."""
    return density.log_density(theta, data)


_value_and_gradient = jax.jit(jax.value_and_grad(log_density_of, argnums=1), static_argnums=0)
_hessian = jax.jit(jax.hessian(log_density_of, argnums=1), static_argnums=0)
