"""The log joint and its gradient at a step's particles, where one recording cannot hold them."""

from collections.abc import Callable
from functools import lru_cache

import jax
import numpy as np
import torch

from harness import Problem
from harness.base.tensors import Tensor
from harness.core.batches import for_each
from harness.core.density import Data, Density
from harness.core.networks.network import Network, require_network
from harness.core.recording import Shape, TorchFunction

from ..compilation.compiling import compiled
from ..compilation.recording import recorded

# Takes `theta`, shape (particles, parameters). Gives log p(y, theta | x) of each, and its gradient.
Slopes = Callable[[Tensor], tuple[Tensor, Tensor]]

KEPT_RECORDINGS = 64

_UNITS_A_BLOCK = 2**17  # rows times particles times the widest layer: 1 MB for each operation
_FEWEST_BLOCK_ROWS = 1024  # with fewer, reading the weights would take longer than using them


def slopes_in_jax(problem: Problem) -> Slopes:
    """Of any model, from its compiled density."""
    density, data = problem.density()
    exact = density.exact()
    with jax.enable_x64(True):
        data = jax.device_put(data)  # once, and not at every step

    def slopes(theta: Tensor) -> tuple[Tensor, Tensor]:
        with jax.enable_x64(True):
            values, gradients = _values_and_gradients(exact, theta.numpy(), data)
        return torch.from_numpy(np.array(values)), torch.from_numpy(np.array(gradients))

    return slopes


def _at_each(density: Density, theta: Tensor, data: Data) -> tuple[Tensor, Tensor]:
    at_one = jax.value_and_grad(lambda point: density.log_density(point, data))
    return for_each(at_one, theta, data)


_values_and_gradients = compiled(_at_each, as_one_kernel=False)


def block_rows(network: Network, particles: int) -> int:
    """The most rows that a network's step takes at once."""
    widest = max(units for _, units in network.layer_shapes)
    return max(_UNITS_A_BLOCK // (particles * widest), _FEWEST_BLOCK_ROWS)


def slopes_in_blocks(problem: Problem, particles: int) -> Slopes:
    """Of a network, summed over blocks of its rows, so that the memory does not grow with them."""
    centred, prior_mean = require_network(problem.model).centred()
    prior_means = torch.tensor(prior_mean)
    shape = (particles, centred.n_parameters)
    of_prior = _recorded_prior(centred, shape)

    size = block_rows(centred, particles)
    x_blocks = torch.tensor(problem.x).split(size)
    y_blocks = torch.tensor(problem.y).split(size)
    blocks = [
        (_recorded_likelihood(centred, (shape, tuple(x.shape), tuple(y.shape))), x, y)
        for x, y in zip(x_blocks, y_blocks, strict=True)
    ]

    def slopes(theta: Tensor) -> tuple[Tensor, Tensor]:
        values, gradients = of_prior(theta - prior_means)
        for of_block, x, y in blocks:
            block_values, block_gradients = of_block(theta, x, y)
            values = values + block_values
            gradients = gradients + block_gradients
        return values, gradients

    return slopes


@lru_cache(maxsize=KEPT_RECORDINGS)
def _recorded_prior(centred: Network, shape: Shape) -> TorchFunction:
    def of_prior(theta: Tensor) -> tuple[Tensor, Tensor]:
        return with_gradient(lambda points: centred.log_prior(points, torch), theta)

    return recorded(of_prior, [shape])


@lru_cache(maxsize=KEPT_RECORDINGS)
def _recorded_likelihood(centred: Network, shapes: tuple[Shape, ...]) -> TorchFunction:
    def of_rows(theta: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        def log_likelihood(points: Tensor) -> Tensor:
            return centred.log_likelihood(points, x, y, torch).sum(-1)

        return with_gradient(log_likelihood, theta)

    return recorded(of_rows, shapes)


def with_gradient(function: Callable[[Tensor], Tensor], point: Tensor) -> tuple[Tensor, Tensor]:
    """The function's values at the point, and the gradient of their sum."""
    point = point.detach().requires_grad_()
    with torch.enable_grad():
        values = function(point)
    (gradient,) = torch.autograd.grad(values, point, torch.ones_like(values))
    return values.detach(), gradient
