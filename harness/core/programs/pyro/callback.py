"""Let compiled JAX code call a log density in torch, with its first and second derivatives."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import torch

from harness.base.tensors import Tensor
from harness.core.programs.pyro.function import takes_the_same_steps
from harness.core.recording import try_to_record

OfTheta = Callable[[Tensor], Tensor]


def as_jax_function(log_density: OfTheta, size: int) -> OfTheta:
    """A torch log density of one `theta` of this size, as a function that JAX can differentiate.

    Each call leaves the compiled code, which is slow.
    """

    def value_and_gradient_in_torch(theta: Tensor) -> Tensor:
        with torch.enable_grad():
            theta = theta.detach().requires_grad_()
            value = log_density(theta)
            (gradient,) = torch.autograd.grad(value, theta)
        return torch.cat([value.detach().reshape(1), gradient])

    quick_value_and_gradient = _replayed(value_and_gradient_in_torch, log_density, size)

    def hessian_in_torch(theta: Tensor) -> Tensor:
        return torch.autograd.functional.hessian(log_density, theta)

    @jax.custom_jvp
    def value_and_gradient(theta: Tensor) -> Tensor:
        """Both in one array, with the value first."""
        return _call(quick_value_and_gradient, theta, (1 + size,))

    @value_and_gradient.defjvp
    def second_derivative(points: tuple[Tensor], changes: tuple[Tensor]) -> tuple[Tensor, Tensor]:
        (theta,) = points
        (change,) = changes
        both = value_and_gradient(theta)
        gradient = both[1:]
        hessian = _call(hessian_in_torch, theta, (size, size))
        slopes = jnp.vstack([gradient, hessian])
        return both, slopes @ change

    @jax.custom_jvp
    def value(theta: Tensor) -> Tensor:
        return value_and_gradient(theta)[0]

    @value.defjvp
    def first_derivative(points: tuple[Tensor], changes: tuple[Tensor]) -> tuple[Tensor, Tensor]:
        (theta,) = points
        (change,) = changes
        both = value_and_gradient(theta)
        return both[0], both[1:] @ change

    return value


def _replayed(function: OfTheta, log_density: OfTheta, size: int) -> OfTheta:
    """`function`, several times faster where the density takes the same steps for every `theta`."""
    if not takes_the_same_steps(log_density, size):
        return function
    replay = try_to_record(lambda theta: (function(theta),), [(size,)])
    if replay is None:
        return function
    return lambda theta: replay(theta)[0]


def _call(function: OfTheta, theta: Tensor, shape: tuple[int, ...]) -> Tensor:
    """`function(theta)`, which has this shape, in the precision of `theta`.

    The numbers travel as bytes. The callback runs in another thread, which does not know that JAX
    is in double precision, and would round them.
    """
    precision = np.dtype(theta.dtype)

    def on_bytes(given: Tensor) -> np.ndarray:
        point = np.ascontiguousarray(given).view(precision).ravel().astype(float)
        try:
            result = function(torch.from_numpy(point)).numpy()
        except RuntimeError as error:
            if "linalg" not in str(error):  # a replay does not keep the error's class
                raise
            # As JAX answers a matrix that has no Cholesky factor.
            result = np.full(shape, np.nan)
        return np.ascontiguousarray(result, precision)[..., None].view(np.uint8)

    result = jax.ShapeDtypeStruct((*shape, precision.itemsize), np.uint8)
    given = jax.lax.bitcast_convert_type(theta, np.uint8)
    returned = jax.pure_callback(on_bytes, result, given, vmap_method="sequential")
    return jax.lax.bitcast_convert_type(returned, precision)
