"""One chain of a Hamiltonian kernel of NumPyro, with its warm-up.

NumPyro's `MCMC` is not used. With the loop here, the data are an argument of the compiled code, so
all chains and repeats compile once. The transitions, the step size's adaptation and the warm-up's
windows are NumPyro's. The loop runs in legs, and stops after each window from which the mass matrix
is estimated, which `mass_matrix.py` does.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc import HMC, HMCState
from numpyro.infer.hmc_util import build_adaptation_schedule
from numpyro.infer.util import ParamInfo

from harness import Model
from harness.base.arrays import Array
from harness.base.tensors import Tensor
from harness.core.cost import spend
from harness.core.density import Data, Density

from ..compilation.compiling import compiled
from ..compilation.keys import draw_seed, quick_key, seed_of
from .divergences import Transitions
from .mass_matrix import Mass, floored_mass, shrunk_mass, unit_mass

_FIRST_STEP_SIZE = np.float64(1)  # NumPyro's


class PathRule(ABC):
    """How a sampler decides where a path ends. It keys compiled code, so it must be hashable."""

    @abstractmethod
    def kernel(self, **settings: object) -> HMC:
        """NumPyro's kernel, with these of its arguments besides the rule's own."""

    def transition(self, kernel: HMC, state: HMCState, share: Tensor) -> HMCState:
        """Follow one path to the next draw. `share` is uniform on (0, 1), for a random length."""
        return kernel.sample(state, model_args=(), model_kwargs={})

    def cure(self, leapfrogs: Array) -> str:
        """Advice for a fit that failed, if the lengths that its paths had are to blame."""
        return ""


class Sampler(NamedTuple):
    """All that a chain's compiled code depends on, besides the shapes of its arrays."""

    density: Density
    rule: PathRule
    warmup: int
    draws: int
    target_accept: float
    has_dense_mass: bool


class _Leg(NamedTuple):
    """The transitions of one call of the loop, counted from the chain's start."""

    first: int
    end: int  # the first of the next leg
    window: int  # the number of NumPyro's window in which it begins
    estimating: int  # so many of its last draws give the next mass matrix


class _Stand(NamedTuple):
    """What one leg hands to the next."""

    point: ParamInfo  # θ, with the potential energy and its gradient there
    step_size: Tensor
    seed: Tensor


class _Trail(NamedTuple):
    """What the loop records of each transition."""

    transitions: Transitions
    step_sizes: Tensor  # as adapted after it
    acceptances: Tensor


def run_chain(
    sampler: Sampler, model: Model, start: Array, data: Data, rng: np.random.Generator
) -> Transitions:
    """Warm one chain up, and give the transitions after that. It spends only what came before."""
    run_leg = _fastest_loop(model, sampler.density, data)
    legs = _legs(sampler)
    longest = max(leg.end - leg.first for leg in legs)

    log_density, gradient = sampler.density.value_and_gradient(start, data)
    spend(1)  # each leapfrog step takes one more, and hands it on to the next
    point = ParamInfo(start, np.float64(-log_density), -gradient)
    stand = _Stand(point, _FIRST_STEP_SIZE, draw_seed(rng))
    mass = unit_mass(len(start), sampler.has_dense_mass)

    for leg in legs:
        with jax.enable_x64(True):
            stand, trail = jax.device_get(
                run_leg(sampler, leg, stand, mass, rng.random(longest), data)
            )
        spend(trail.transitions.leapfrogs[: min(leg.end, sampler.warmup) - leg.first].sum())
        if leg.estimating:
            mass = _next_mass(model, _last_of(trail, leg, leg.estimating), mass)
    return _last_of(trail, legs[-1], sampler.draws).transitions


def _legs(sampler: Sampler) -> list[_Leg]:
    """All windows but the first and the last end with a new mass matrix, and so end a leg."""
    windows = build_adaptation_schedule(sampler.warmup)
    legs = []
    first_window = 0
    for number in range(1, len(windows) - 1):
        end = windows[number].end + 1
        estimating = end - windows[number].start
        legs.append(_Leg(windows[first_window].start, end, first_window, estimating))
        first_window = number + 1
    end = sampler.warmup + sampler.draws
    return [*legs, _Leg(windows[first_window].start, end, first_window, estimating=0)]


def _last_of(trail: _Trail, leg: _Leg, count: int) -> _Trail:
    """So many of the leg's last transitions. The trail may have room for more."""
    length = leg.end - leg.first
    return jax.tree.map(lambda values: values[length - count : length], trail)


def _next_mass(model: Model, window: _Trail, previous: Mass) -> Mass:
    theta = window.transitions.theta
    if model.has_own_units:
        return floored_mass(theta, window.step_sizes, window.acceptances, previous)
    return shrunk_mass(theta, previous)


def _run_leg(
    sampler: Sampler, leg: _Leg, stand: _Stand, mass: Mass, shares: Tensor, data: Data
) -> tuple[_Stand, _Trail]:
    """The trail has as many rows as there are `shares`, of which the leg fills the first."""

    def potential_energy(theta: Tensor) -> Tensor:
        return -sampler.density.log_density(theta, data)

    kernel = sampler.rule.kernel(
        potential_fn=potential_energy,
        step_size=stand.step_size,  # from which NumPyro, too, adapts afresh after a window
        dense_mass=sampler.has_dense_mass,
        adapt_mass_matrix=False,
        target_accept_prob=sampler.target_accept,
    )
    key = quick_key(stand.seed)
    fresh = kernel.init(key, sampler.warmup, stand.point, model_args=(), model_kwargs={})
    adaptation = fresh.adapt_state._replace(
        inverse_mass_matrix=mass.inverse, mass_matrix_sqrt=mass.root, window_idx=leg.window
    )
    # No transition reads the first energy, so the momentum that it rests on need not be compiled.
    first = fresh._replace(i=leg.first, adapt_state=adaptation, rng_key=key, energy=jnp.zeros(()))

    def step(row: Tensor, so_far: tuple[HMCState, _Trail]) -> tuple[HMCState, _Trail]:
        state, trail = so_far
        state = sampler.rule.transition(kernel, state, shares[row])
        return state, jax.tree.map(lambda rows, new: rows.at[row].set(new), trail, _record(state))

    def room_for(value: Tensor) -> Tensor:
        return jnp.zeros((len(shares), *value.shape), value.dtype)

    empty = jax.tree.map(room_for, _record(first))
    last, trail = jax.lax.fori_loop(0, leg.end - leg.first, step, (first, empty))
    point = ParamInfo(last.z, last.potential_energy, last.z_grad)
    return _Stand(point, last.adapt_state.step_size, seed_of(last.rng_key)), trail


def _record(state: HMCState) -> _Trail:
    transition = Transitions(state.z, state.diverging, state.num_steps, state.energy)
    return _Trail(transition, state.adapt_state.step_size, state.accept_prob)


_AS_ONE_KERNEL = compiled(_run_leg)
_COMPILED_QUICKLY = compiled(_run_leg, as_one_kernel=False)
_FULLY_OPTIMISED = jax.jit(_run_leg, static_argnums=0)


def _fastest_loop(
    model: Model, density: Density, data: Data
) -> Callable[..., tuple[_Stand, _Trail]]:
    """`_run_leg`, compiled in the way that ends soonest for this model.

    Small steps run fastest as one kernel. But that cannot call XLA's libraries, which the products
    of wide layers need.
    """
    if model.hidden:  # sampling takes far longer than compiling
        has_matrix_products = model.inputs > 1 or model.outputs > 1 or len(model.hidden) > 1
        return _FULLY_OPTIMISED if has_matrix_products else _AS_ONE_KERNEL
    return _AS_ONE_KERNEL if density.fits_one_kernel(data.n_rows) else _COMPILED_QUICKLY
