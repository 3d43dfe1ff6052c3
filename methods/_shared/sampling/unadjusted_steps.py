"""The compiled loop of `mile`: microcanonical steps, with the step size steered on the way."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from blackjax.mcmc.integrators import IntegratorState

from harness.base.tensors import Tensor
from harness.core.density import Data, Density

from ..compilation.compiling import CompiledBySize
from .microcanonical import Stages, after_steps, log_density_at
from .whitening import LoopMap

_BLOCK_DRAWS = 25  # in one call of the loop
STEPS_A_DRAW = 10
BLOCK_STEPS = _BLOCK_DRAWS * STEPS_A_DRAW

# Energy errors, as multiples of the wanted one.
_LARGEST_STEERING_ERROR = 10  # a worse step counts as this, or it would wreck the step size
_LARGEST_ERROR = 100  # a worse step is undone
# But none with a ΔE² / d under this. Undoing those would wall off a narrow tail.
_LEAST_UNDONE_ERROR = 10.0


class Dynamics(NamedTuple):
    """All that the compiled code depends on, besides the arrays' shapes."""

    density: Density
    stages: Stages  # of a step


class Tuning(NamedTuple):
    """What the warm-up adapts besides the map, and how."""

    step_size: Tensor
    decoherence_length: Tensor
    energy_error: Tensor  # the mean of ΔE² / d to steer to
    gain: Tensor  # how fast the step size is steered; 0 after the warm-up


class Steered(NamedTuple):
    """What one step hands to the next."""

    state: IntegratorState  # the particle, with the log density and its gradient there
    step_size: Tensor
    mean_error: Tensor  # the steps' ΔE² / d so far, summed and divided by those of a whole block


@CompiledBySize
def run_block(
    dynamics: Dynamics,
    start: IntegratorState,
    noise: Tensor,
    whitening: LoopMap,
    tuning: Tuning,
    data: Data,
) -> Steered:
    """Take `BLOCK_STEPS` steps of one chain, and keep every tenth. The shapes begin with those.

    `noise` is standard normal, with a row for each step and a column for each dimension.
    """
    log_density = partial(log_density_at, density=dynamics.density, whitening=whitening, data=data)

    def step(last: Steered, normals: Tensor) -> tuple[Steered, None]:
        return _step(log_density, dynamics, tuning, last, normals), None

    def draw(last: Steered, of_steps: Tensor) -> tuple[Steered, Steered]:
        steered, _ = jax.lax.scan(step, last, of_steps)
        return steered, steered

    first = Steered(start, tuning.step_size, mean_error=jnp.zeros_like(tuning.step_size))
    _, draws = jax.lax.scan(draw, first, noise.reshape(_BLOCK_DRAWS, STEPS_A_DRAW, -1))
    return draws


def _step(
    log_density: Callable[[Tensor], Tensor],
    dynamics: Dynamics,
    tuning: Tuning,
    last: Steered,
    normals: Tensor,
) -> Steered:
    """Move the particle, and steer the step size ε by the error e = ΔE² / (d × energy_error):

        log ε ← log ε + gain × (1 − e)

    That rests where e is 1 on average. A step that goes badly wrong is undone, and the particle
    turns round, so that it does not run into the same wall again.
    """
    moved, energy_change = after_steps(log_density, dynamics.stages, last.state, last.step_size, 1)
    error = energy_change**2 / len(moved.position)
    limit = jnp.maximum(_LARGEST_ERROR * tuning.energy_error, _LEAST_UNDONE_ERROR)

    # A gradient that is not finite makes the error NaN, so that step is undone too.
    has_moved = (moved.position != last.state.position).any()
    is_kept = has_moved & (error < limit)
    turned_round = last.state._replace(momentum=-last.state.momentum)
    state = jax.tree.map(partial(jnp.where, is_kept), moved, turned_round)
    error = jnp.where(is_kept, error, limit)

    direction = _refreshed(state.momentum, normals, last.step_size / tuning.decoherence_length)
    state = state._replace(momentum=direction)

    steering_error = jnp.minimum(error / tuning.energy_error, _LARGEST_STEERING_ERROR)
    step_size = last.step_size * jnp.exp(tuning.gain * (1 - steering_error))
    return Steered(state, step_size, last.mean_error + error / BLOCK_STEPS)


def _refreshed(direction: Tensor, normals: Tensor, forgetting: Tensor) -> Tensor:
    """The direction u with a little noise z, for `forgetting` = ε / L (Robnik et al. 2023):

        u ← (u + s z) / |u + s z|,    s² = (exp(2 ε / L) − 1) / d

    Both terms are divided by exp(ε / L), which could overflow.
    """
    kept = jnp.exp(-forgetting)
    noisy = kept * direction + jnp.sqrt(-jnp.expm1(-2 * forgetting) / len(direction)) * normals
    return noisy / jnp.linalg.norm(noisy)
