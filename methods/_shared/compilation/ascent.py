"""The survey of modes with compiled climbs, for a sampler whose whole fit takes a blink.

A step of SciPy's L-BFGS costs a quarter of a millisecond in Python, and a survey takes about 500.
This loop, on optax's L-BFGS, runs twenty times faster, but takes half a second more to compile.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from harness.base.arrays import Array
from harness.base.tensors import Tensor
from harness.core.cost import spend
from harness.core.density import Data, Density
from harness.core.search.mode import Climb, Searchable
from harness.core.search.survey import Survey, survey_modes

from .compiling import compiled

_MEMORY = 20  # steps. A long one, since parameters may be of very different sizes
_MOST_EVALUATIONS = 3000
# On a narrow ridge a few steps gain next to nothing, while L-BFGS learns the ridge's direction.
_LEAST_GAIN = 1e-9  # nats
_MOST_IDLE_STEPS = 5


class _State(NamedTuple):
    theta: Tensor  # (parameters,)
    loss: Tensor  # −log p there
    gradient: Tensor  # of the loss
    optimiser: optax.OptState
    evaluations: Tensor
    idle_steps: Tensor  # in a row


def quick_survey(problem: Searchable) -> Survey:
    """As `survey_modes`. Decorate the method's `fit` with `notes_fallbacks`."""
    return survey_modes(problem, climb=_ascend)


def _ascend(problem: Searchable, start: Array) -> Climb:
    """Climb from `start` until the density stops rising."""
    density, data = problem.density()
    log_density, gradient = density.value_and_gradient(start, data)
    spend(1)
    if not (np.isfinite(log_density) and np.isfinite(gradient).all()):
        return Climb(start, -np.inf)
    descend = _AS_ONE_KERNEL if density.fits_one_kernel(data.n_rows) else _WITH_LIBRARIES
    with jax.enable_x64(True):
        end = descend(density.exact(), start, np.float64(-log_density), -gradient, data)
    theta, loss, evaluations = jax.device_get(end)
    spend(evaluations)
    return Climb(np.array(theta), -float(loss))


def _descend(
    density: Density, start: Tensor, loss: Tensor, gradient: Tensor, data: Data
) -> tuple[Tensor, Tensor, Tensor]:
    """The last point, its loss, and the count of evaluations."""
    lbfgs = optax.lbfgs(memory_size=_MEMORY)

    def loss_at(theta: Tensor) -> Tensor:
        return -density.log_density(theta, data)

    def step(state: _State) -> _State:
        move, optimiser = lbfgs.update(
            state.gradient,
            state.optimiser,
            state.theta,
            value=state.loss,
            grad=state.gradient,
            value_fn=loss_at,
        )
        loss = optax.tree.get(optimiser, "value")
        gradient = optax.tree.get(optimiser, "grad")
        evaluations = state.evaluations + optax.tree.get(optimiser, "num_linesearch_steps")
        idle_steps = jnp.where(state.loss - loss > _LEAST_GAIN, 0, state.idle_steps + 1)
        moved = _State(state.theta + move, loss, gradient, optimiser, evaluations, idle_steps)

        # A line search that fails may end where the density is not finite. The climb ends before.
        stopped = state._replace(evaluations=evaluations, idle_steps=_MOST_IDLE_STEPS)
        is_finite = jnp.isfinite(loss) & jnp.isfinite(gradient).all()
        return jax.tree.map(partial(jnp.where, is_finite), moved, stopped)

    def goes_on(state: _State) -> Tensor:
        return (state.idle_steps < _MOST_IDLE_STEPS) & (state.evaluations < _MOST_EVALUATIONS)

    first = _State(start, loss, gradient, lbfgs.init(start), evaluations=0, idle_steps=0)
    last = jax.lax.while_loop(goes_on, step, first)
    return last.theta, last.loss, last.evaluations


_AS_ONE_KERNEL = compiled(_descend)
_WITH_LIBRARIES = compiled(_descend, as_one_kernel=False)
