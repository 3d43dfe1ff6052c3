"""How a microcanonical particle moves, and in what space: what `mile` and `mams` share.

Its position is u, where θ = m + L u is the map of `whitening.py`. In d dimensions the gradient
turns the particle at a rate of 1 / (d − 1). That is undefined for one parameter, and for a few it
makes the turns so sharp that only short steps can follow them. So a small model's position is
padded with standard normals, which are independent of θ and leave its posterior as it is.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.mcmc import integrators
from blackjax.mcmc.hmc import HMCState
from blackjax.mcmc.integrators import IntegratorState

from harness import Problem
from harness.base.arrays import Array
from harness.base.tensors import Tensor
from harness.core.cost import spend
from harness.core.density import Data, Density

from .whitening import LoopMap, Whitening, estimated_whitening, fisher_divergence

_FEWEST_DIMENSIONS = 6

# A step has one stage for each gradient. A stage turns the particle, moves it and turns it again,
# each for a share of the step.
Stages: TypeAlias = tuple[tuple[float, float, float], ...]
_OUTER_TURN = integrators.mclachlan_coefficients[0]
MCLACHLAN: Stages = ((_OUTER_TURN, 0.5, 0.5 - _OUTER_TURN), (0.5 - _OUTER_TURN, 0.5, _OUTER_TURN))
LEAPFROG: Stages = ((0.5, 1.0, 0.5),)

_Record = TypeVar("_Record")


class Visits(NamedTuple):
    """Places that a particle has been to. The arrays may have any leading axes."""

    theta: Array  # (..., parameters)
    log_density: Array  # of θ, without the padding
    gradient: Array  # with respect to θ, (..., parameters)


def dimensions_for(n_parameters: int) -> int:
    """The length of a position."""
    return max(n_parameters, _FEWEST_DIMENSIONS)


def visits_at(problem: Problem, theta: list[Array]) -> Visits:
    """The chains' starts. The shapes begin (chains,)."""
    density, data = problem.density()
    evaluated = [density.value_and_gradient(np.asarray(start, float), data) for start in theta]
    spend(len(theta))
    log_densities, gradients = map(np.array, zip(*evaluated, strict=True))
    return Visits(np.array(theta), log_densities, gradients)


def last_visits(visits: Visits) -> Visits:
    """Where each chain stands after these, whose shapes begin (chains, draws)."""
    return Visits(*(values[:, -1] for values in visits))


def points_at(visits: Visits, whitening: Whitening, rng: np.random.Generator) -> HMCState:
    """The inverse of `visits_of`, with fresh padding. The shapes begin (chains,)."""
    chains, n_parameters = visits.theta.shape
    padding = rng.standard_normal((chains, dimensions_for(n_parameters) - n_parameters))
    return HMCState(
        position=np.hstack([whitening.to_u(visits.theta), padding]),
        logdensity=visits.log_density - (padding**2).sum(axis=1) / 2,
        logdensity_grad=np.hstack([whitening.gradient_to_u(visits.gradient), -padding]),
    )


def random_directions(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Vectors of length 1, along the last axis."""
    normals = rng.standard_normal(shape)
    return normals / np.linalg.norm(normals, axis=-1, keepdims=True)


def log_density_at(position: Tensor, density: Density, whitening: LoopMap, data: Data) -> Tensor:
    """In JAX, up to a constant, which the map's Jacobian is."""
    n_parameters = len(whitening.shift)
    theta = whitening.to_theta(position[:n_parameters])
    padding = position[n_parameters:]
    return density.log_density(theta, data) - (padding**2).sum() / 2


def after_steps(
    log_density: Callable[[Tensor], Tensor],
    stages: Stages,
    start: IntegratorState,
    step_size: Tensor,
    steps: Tensor,
) -> tuple[IntegratorState, Tensor]:
    """The particle after so many steps of blackjax's integrator, and the change ΔE in its energy.

    The loop is over the stages, so that it holds the gradient's code only once.
    """
    shares = jnp.asarray(stages, start.position.dtype)

    def take_stage(
        index: Tensor, so_far: tuple[IntegratorState, Tensor]
    ) -> tuple[IntegratorState, Tensor]:
        state, kinetic_change = so_far
        integrator = integrators.generate_isokinetic_integrator(list(shares[index % len(stages)]))
        state, change = integrator(log_density)(state, step_size)
        return state, kinetic_change + change

    first = (start, jnp.zeros_like(start.logdensity))
    end, kinetic_change = jax.lax.fori_loop(0, steps * len(stages), take_stage, first)
    return end, kinetic_change - (end.logdensity - start.logdensity)


def visits_of(
    positions: Array, log_densities: Array, gradients: Array, whitening: Whitening
) -> Visits:
    """From positions, with the values and the gradients of `log_density_at` there."""
    n_parameters = len(whitening.shift)
    padding = positions[..., n_parameters:]
    return Visits(
        theta=whitening.to_theta(positions[..., :n_parameters]),
        log_density=log_densities + (padding**2).sum(axis=-1) / 2,
        gradient=whitening.gradient_to_theta(gradients[..., :n_parameters]),
    )


def improved_whitening(visits: Visits, whitening: Whitening) -> Whitening:
    """The map that these visits suggest, (chains, draws), unless the present one suits them better.

    It may, where they are few and it came from the curvature at a mode.
    """
    estimate = estimated_whitening(visits.theta, visits.gradient, whitening)
    before = fisher_divergence(whitening, visits.theta, visits.gradient)
    after = fisher_divergence(estimate, visits.theta, visits.gradient)
    return estimate if after < before else whitening


def stacked(chains: list[_Record]) -> _Record:
    """Records of arrays, one for each chain, as one whose shapes begin with the chains."""
    return jax.tree.map(lambda *arrays: np.stack(arrays), *chains)


def joined(records: list[_Record], axis: int) -> _Record:
    """Records whose shapes begin (chains, draws), as one: 0 adds up the chains, and 1 the draws."""
    return jax.tree.map(lambda *arrays: np.concatenate(arrays, axis=axis), *records)
