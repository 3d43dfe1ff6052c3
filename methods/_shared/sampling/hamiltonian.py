"""Run chains of one of NumPyro's Hamiltonian kernels: what `nuts` and `hmc` share.

The two differ only in how long their paths are, which each states as a `PathRule`. During the
warm-up NumPyro adapts, for each chain:

- the step size, until the mean probability of acceptance is `target_accept`;
- the inverse of the mass matrix, to the draws' covariance or its diagonal, which makes the
  posterior about equally wide in all directions.

Departure: NumPyro shrinks that covariance towards 0.001 times the identity. In a model with units
of its own, a direction may be thousands of times narrower than that, and the steps then have to be
as much shorter. There `_with_floor` takes the place of the shrinkage, and does not depend on units.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc import HMC, HMCState

from harness import Fit, Model, Problem
from harness.base.arrays import Array
from harness.base.tensors import Key, Tensor
from harness.core.cost import after_warmup, spend
from harness.core.density import Data, Density
from harness.core.search.starts import dispersed_starts
from harness.core.search.survey import survey_of_program

from ..compilation.compiling import compiled
from ..options import require_draws_and_target, require_positive
from .divergences import Transitions, diagnosed_fit
from .traps import run_untrapped

# The warm-up's last window has 200 draws, which are too few for a much larger covariance. A network
# gains less from one, since its inputs are standardised.
_MOST_DENSE_PARAMETERS = 30
_MOST_DENSE_OF_A_NETWORK = 20
_FLOOR_SHARE = 0.25  # a stable step is at most 2 sds long, so this adds at most the true variance


class _Defaults(NamedTuple):
    draws: int
    target_accept: float


_USUAL_DEFAULTS = _Defaults(draws=500, target_accept=0.8)
# Shorter steps, so that a divergence means trouble and not chance, and more draws to meet one.
_FUNNEL_DEFAULTS = _Defaults(draws=1000, target_accept=0.95)


class PathRule(ABC):
    """How a sampler decides where a path ends. It keys compiled code, so it must be hashable."""

    @abstractmethod
    def kernel(self, **settings: object) -> HMC:
        """NumPyro's kernel, with these of its arguments besides the rule's own."""

    def draw_lengths(self, key: Key, count: int) -> Tensor | None:
        """Of `count` paths, each as a share of the longest. None where the kernel chooses them."""
        return None

    def transition(self, kernel: HMC, state: HMCState, share: Tensor | None) -> HMCState:
        """Follow one path to the next draw. `share` is one of `draw_lengths`."""
        return kernel.sample(state, model_args=(), model_kwargs={})

    def cure(self, leapfrogs: Array) -> str:
        """Advice for a fit that failed, if the lengths that its paths had are to blame."""
        return ""


class _Sampler(NamedTuple):
    """All that a chain's compiled code depends on, besides the shapes of the data."""

    density: Density
    rule: PathRule
    warmup: int
    draws: int
    target_accept: float
    has_dense_mass: bool
    has_own_units: bool


class _Chain(NamedTuple):
    kept: Transitions  # those after the warm-up
    warmup_leapfrogs: Tensor  # of all paths before them


def hamiltonian_fit(
    problem: Problem,
    rule: PathRule,
    *,
    draws: int | None,
    warmup: int,
    chains: int,
    target_accept: float | None,
) -> Fit:
    """Run the chains one after the other, and diagnose them. The options are those of `nuts`."""
    model = problem.model
    defaults = _FUNNEL_DEFAULTS if model.may_have_funnel else _USUAL_DEFAULTS
    if draws is None:
        draws = defaults.draws
    if target_accept is None:
        target_accept = defaults.target_accept
    require_positive(warmup=warmup, chains=chains)
    require_draws_and_target(draws, target_accept)

    density, data = problem.density()
    sampler = _Sampler(
        density, rule, warmup, draws, target_accept, _suits_dense_mass(model), model.has_own_units
    )
    run_chain = _fastest_chain(model, sampler, data)
    rng = np.random.default_rng(problem.seed)
    starts = _starts(problem, chains, rng)

    def new_chain() -> Transitions:
        seed = rng.integers(2**31)
        start = next(starts)
        with jax.enable_x64(True):
            chain = jax.device_get(run_chain(sampler, seed, start, data))
        # One gradient at the start, and one for each leapfrog step, which hands it on to the next.
        spend(1 + chain.warmup_leapfrogs)
        return chain.kept

    (check_rng,) = rng.spawn(1)  # so that looking for traps changes no chain's draws
    survey = survey_of_program(problem)
    untrapped = run_untrapped(survey, new_chain, check_rng, count=chains, draws=draws)
    transitions = jax.tree.map(lambda *of_each: np.stack(of_each), *untrapped.chains)
    with after_warmup():
        spend(transitions.leapfrogs.sum())

    fit = diagnosed_fit(problem, transitions, rule.cure(transitions.leapfrogs))
    note = f"{untrapped.note} {fit.note}".strip()
    fit = replace(fit, converged=fit.converged and not untrapped.has_failed, note=note)
    return survey.checked(fit)


def _starts(problem: Problem, chains: int, rng: np.random.Generator) -> Iterator[Array]:
    """The points that a plugin gets, and then further ones for chains that are started afresh."""
    yield from problem.initial_points(chains)
    while True:
        yield from dispersed_starts(problem, 1, rng)


def _suits_dense_mass(model: Model) -> bool:
    """Among mirrored modes the correlations change from place to place, so no one matrix fits."""
    most = _MOST_DENSE_PARAMETERS if model.has_own_units else _MOST_DENSE_OF_A_NETWORK
    return model.n_parameters <= most and not model.has_mirrored_modes


def _run_chain(sampler: _Sampler, seed: Tensor, start: Tensor, data: Data) -> _Chain:
    """Warm one chain up, and sample.

    NumPyro's `MCMC` is not used. With the loop here, the data are an argument of the compiled code,
    so all chains and repeats compile once.
    """

    def potential_energy(theta: Tensor) -> Tensor:
        return -sampler.density.log_density(theta, data)

    kernel = sampler.rule.kernel(
        potential_fn=potential_energy,
        dense_mass=sampler.has_dense_mass,
        target_accept_prob=sampler.target_accept,
        regularize_mass_matrix=not sampler.has_own_units,
    )

    def step(state: HMCState, share: Tensor | None) -> tuple[HMCState, Transitions]:
        state = sampler.rule.transition(kernel, state, share)
        if sampler.has_own_units:
            state = _with_floor(state)
        return state, Transitions(state.z, state.diverging, state.num_steps, state.energy)

    key = jax.random.key(seed)
    count = sampler.warmup + sampler.draws
    lengths = sampler.rule.draw_lengths(jax.random.fold_in(key, 1), count)
    first = kernel.init(key, sampler.warmup, start, model_args=(), model_kwargs={})
    _, transitions = jax.lax.scan(step, first, lengths, length=count)
    kept = jax.tree.map(lambda values: values[sampler.warmup :], transitions)
    return _Chain(kept, warmup_leapfrogs=transitions.leapfrogs[: sampler.warmup].sum())


def _with_floor(state: HMCState) -> HMCState:
    """Add a share of ε² M⁻¹, the covariance of one leapfrog step, to the one that is being summed.

    Few draws give a singular covariance, which would close some directions for good. A step that is
    accepted fits into the posterior in every direction, so this keeps them open and swamps none.
    """
    adaptation = state.adapt_state
    mean, sum_of_squares, count = adaptation.mm_state
    of_one_step = adaptation.step_size**2 * adaptation.inverse_mass_matrix
    is_summing = count > 0
    floor = jnp.where(is_summing, _FLOOR_SHARE * state.accept_prob * of_one_step, 0)
    floored = adaptation._replace(mm_state=(mean, sum_of_squares + floor, count))
    return state._replace(adapt_state=floored)


_CHAIN_AS_ONE_KERNEL = compiled(_run_chain)
_CHAIN_COMPILED_QUICKLY = compiled(_run_chain, as_one_kernel=False)
_CHAIN_FULLY_OPTIMISED = jax.jit(_run_chain, static_argnums=0)


def _fastest_chain(model: Model, sampler: _Sampler, data: Data) -> Callable[..., _Chain]:
    """`_run_chain`, compiled in the way that ends soonest for this model.

    Small steps run fastest as one kernel. But that cannot call XLA's libraries, which a dense mass
    matrix and the products of wide layers need.
    """
    if model.hidden:  # sampling takes far longer than compiling
        has_matrix_products = model.inputs > 1 or model.outputs > 1 or len(model.hidden) > 1
        return _CHAIN_FULLY_OPTIMISED if has_matrix_products else _CHAIN_AS_ONE_KERNEL
    if sampler.density.fits_one_kernel(data.n_rows) and not sampler.has_dense_mass:
        return _CHAIN_AS_ONE_KERNEL
    return _CHAIN_COMPILED_QUICKLY
