"""The Metropolis-adjusted microcanonical sampler on blackjax, in coordinates that it learns.

Robnik, Cohn-Gordon and Seljak (2025), "Metropolis Adjusted Microcanonical Hamiltonian Monte Carlo".
It infers any model but a large network.

A particle moves through d dimensions at constant speed, in a direction v of length 1. The gradient
can only turn it:

    du/dt = v
    dv/dt = (I − v v') ∇log p(u) / (d − 1)

So unlike the particle of `hmc.py`, it gathers no speed on a steep slope. Each draw takes a fresh
direction, and follows it by steps of size ε, each of two gradients. Exact dynamics would keep the
energy constant. The steps change it by some ΔE, and the path's end is accepted with the probability

    min(1, exp(−ΔE))

This removes the bias that `mile.py` has. The steps are those of blackjax's integrator. The
number of steps is random, since a path of fixed length may come back to where it began.

Departures from the paper, all in the tuning:

- It runs on u, where θ = m + L u is the map of `_shared/sampling/whitening.py`, which also removes
  correlations. The paper scales each parameter alone.
- A path's mean length follows from the draws' widest sd, and not from their autocorrelation.
- Chains that start at one mode pool their draws, and share ε. It varies a little from path to path,
  so that a chain can leave a place which is too narrow for most steps.
- Where the model may have a funnel, ε is shortened further while paths fail with a large ΔE.
- A model with few parameters is padded, as `_shared/sampling/microcanonical.py` explains.
"""

import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.mcmc.hmc import HMCState
from blackjax.mcmc.integrators import IntegratorState

from harness import Fit, Model, Problem, Unsupported
from harness.base.arrays import Array
from harness.base.tensors import Tensor
from harness.core.cost import after_warmup, counts_evaluations, spend
from harness.core.density import Data, Density
from harness.core.fit import with_warning
from harness.core.search.survey import survey_modes

from ._shared.compilation.compiling import CompiledBySize
from ._shared.compilation.fallbacks import notes_fallbacks
from ._shared.options import require_draws_and_target, require_positive
from ._shared.sampling.divergences import Transitions, diagnosed_fit
from ._shared.sampling.microcanonical import (
    MCLACHLAN,
    Visits,
    after_steps,
    dimensions_for,
    improved_whitening,
    joined,
    last_visits,
    log_density_at,
    points_at,
    random_directions,
    visits_at,
    visits_of,
)
from ._shared.sampling.teams import Team, starting_teams
from ._shared.sampling.warm_start import warm_start
from ._shared.sampling.whitening import LoopMap, Whitening

_MOST_NETWORK_PARAMETERS = 300

_BLOCK_PATHS = 100  # of each chain: the most for one call of the compiled loop
_TUNING_PATHS = 10  # in a block of the warm-up. The step size is tuned between blocks
_MOST_MEAN_STEPS = 64  # in a path, which bounds the cost of a posterior that is hard to cross
_STEP_SIZE_SPREAD = 2.0  # the longest of the paths' step sizes over the shortest

# Shares of the warm-up. The map is learnt anew after each window but the last.
_WINDOWS = (0.1, 0.1, 0.2, 0.3, 0.3)
_PATH_IN_RADII = 1.3  # a normal's draws lie on a sphere, and a quarter turn, π/2, decorrelates them
_FIRST_STEP_IN_RADII = 0.3
_MOST_STEP_GROWTH = 2.0  # from one block to the next

# At constant speed an error seldom explodes into a divergence, even where a path is turned away
# from a narrow place. So a path with a ΔE over this has failed. In a normal, ΔE is under 1.
_FAILING_ERROR = 5
_DIVERGING_ERROR = 1000  # as in Stan and blackjax
_MOST_FAILED = 0.005  # of the paths. From about there on, a hierarchy's draws can lack a tail
_MOST_FAILED_IN_A_TRIAL = _MOST_FAILED / 2  # which leaves room for chance
_SHORTENING = 0.65
_MOST_SHORTENINGS = 4

_FAILED_PATHS = (
    "{share:.1%} of the paths failed in places too narrow for their steps, which the chains may "
    "miss. Raise target_accept."
)
_FUNNEL_CURE = "If the model has a centred hierarchy, state it in its non-centred form."


class _Tuning(NamedTuple):
    """What the warm-up adapts besides the map. Both are distances in u."""

    step_size: float  # ε
    path_length: float  # the mean


class _Stretch(NamedTuple):
    """Consecutive draws. For a team, the shapes begin (chains, draws)."""

    visits: Visits
    acceptance: Array  # the probability with which the path to each was accepted
    diverged: Array
    steps: Array


@notes_fallbacks
@counts_evaluations
def fit(
    problem: Problem,
    *,
    draws: int | None = None,
    warmup: int = 300,
    chains: int = 4,
    target_accept: float | None = None,
) -> Fit:
    """Sample the posterior.

    Args:
        draws: kept of each chain; 2,000, or 500 with hidden layers.
        warmup: the draws before those, from which the map, the step size and the paths' length are
            learnt. Each trial of the step size takes as many again.
        chains: each starts from a point of its own, around a mode if there is one.
        target_accept: the mean probability of acceptance; a higher one gives shorter steps. 0.9
            as in the paper, or 0.95 where the model may have a funnel.
    """
    model = problem.model
    if draws is None:
        draws = 500 if model.hidden else 2000
    if target_accept is None:
        target_accept = 0.95 if model.may_have_funnel else 0.9
    require_positive(warmup=warmup, chains=chains)
    require_draws_and_target(draws, target_accept)
    if model.hidden and model.n_parameters > _MOST_NETWORK_PARAMETERS:
        raise Unsupported(
            f"It takes networks of up to {_MOST_NETWORK_PARAMETERS} parameters, and this one has "
            f"{model.n_parameters:,}: only very short steps would pass its test. Use mile."
        )

    rng = np.random.default_rng(problem.seed)
    survey = survey_modes(problem)
    of_teams = []
    with jax.enable_x64(True):
        for team in starting_teams(survey, chains, rng):
            sampler = _Sampler(problem, team, rng)
            tuning = sampler.warm_up(warmup, target_accept)
            if model.may_have_funnel:
                tuning = sampler.shortened_until_stable(tuning, warmup)
            with after_warmup():
                of_teams.append(sampler.sample(tuning, draws))
    kept = joined(of_teams, axis=0)

    # A path draws no kinetic energy. So the E-BFMI tells how fast the log density itself moves.
    transitions = Transitions(
        theta=kept.visits.theta,
        diverged=kept.diverged,
        leapfrogs=kept.steps,
        energy=-kept.visits.log_density,
    )
    fitted = with_warning(diagnosed_fit(problem, transitions), _failure_warning(model, kept))
    return survey.checked(fitted)


def _failed_share(stretch: _Stretch) -> float:
    return float(np.mean(stretch.acceptance < math.exp(-_FAILING_ERROR)))


def _failure_warning(model: Model, kept: _Stretch) -> str:
    share = _failed_share(kept)
    if share <= _MOST_FAILED:
        return ""
    warning = _FAILED_PATHS.format(share=share)
    return f"{warning} {_FUNNEL_CURE}" if model.may_have_funnel else warning


class _Sampler:
    """Moves the chains of one team on from where they stand, a block of paths at a time."""

    def __init__(self, problem: Problem, team: Team, rng: np.random.Generator) -> None:
        self._density, self._data = problem.density()
        self._rng = rng
        self._whitening = team.whitening
        starts = [
            warm_start(problem.model, self._density, start, self._data, rng) for start in team.theta
        ]
        self._places = visits_at(problem, starts)
        self._dimensions = dimensions_for(problem.model.n_parameters)
        self._radius = math.sqrt(self._dimensions)  # of a standard normal

    def warm_up(self, draws: int, target_accept: float) -> _Tuning:
        """Tune the step size throughout, and the map and the paths' length between windows."""
        tuning = _Tuning(_FIRST_STEP_IN_RADII * self._radius, _PATH_IN_RADII * self._radius)
        *learning_shares, last_share = _WINDOWS
        for share in learning_shares:
            tuning, window = self._tune_step_size(tuning, share * draws, target_accept)
            self._whitening = improved_whitening(window, self._whitening)
            widest_sd = _widest_sd(window.theta, self._whitening)
            tuning = tuning._replace(path_length=_PATH_IN_RADII * self._radius * widest_sd)
        tuning, _ = self._tune_step_size(tuning, last_share * draws, target_accept)
        return tuning

    def shortened_until_stable(self, tuning: _Tuning, draws: int) -> _Tuning:
        """Try the step size on so many draws, and shorten it for as long as paths fail.

        A mean acceptance on target may hide that a few paths all fail in the same narrow place.
        """
        for _ in range(_MOST_SHORTENINGS):
            if _failed_share(self.sample(tuning, draws)) <= _MOST_FAILED_IN_A_TRIAL:
                break
            tuning = tuning._replace(step_size=_SHORTENING * tuning.step_size)
        return tuning

    def sample(self, tuning: _Tuning, draws: int) -> _Stretch:
        """So many draws of each chain, with nothing adapted."""
        counts = [min(_BLOCK_PATHS, draws - done) for done in range(0, draws, _BLOCK_PATHS)]
        return joined([self._advance(tuning, count) for count in counts], axis=1)

    def _tune_step_size(
        self, tuning: _Tuning, draws: float, target_accept: float
    ) -> tuple[_Tuning, Visits]:
        """Run one window. ΔE grows as ε², and while it is small, so does the share of refusals:

            1 − acceptance = k ε²

        Each block measures k. The next takes the ε at which their mean would meet the target.
        """
        blocks = []
        measured = []
        for _ in range(math.ceil(draws / _TUNING_PATHS)):
            block = self._advance(tuning, _TUNING_PATHS)
            blocks.append(block.visits)
            measured.append((1 - block.acceptance.mean()) / tuning.step_size**2)
            with np.errstate(divide="ignore"):  # where every path was sure to be accepted
                on_target = np.sqrt((1 - target_accept) / np.mean(measured))
            longest = min(_MOST_STEP_GROWTH * tuning.step_size, tuning.path_length / 2)
            tuning = tuning._replace(step_size=min(on_target, longest))
        return tuning, joined(blocks, axis=1)

    def _advance(self, tuning: _Tuning, count: int) -> _Stretch:
        """One block of `count` draws of each chain."""
        starts = points_at(self._places, self._whitening, self._rng)
        paths = _random_paths(tuning, (len(starts.position), count), self._dimensions, self._rng)
        run_block = _run_block.for_rows(self._density, self._data.n_rows)
        block = run_block(
            self._density, starts, _filled_up(paths), self._whitening.for_loops(), self._data
        )
        ends = jax.tree.map(lambda values: np.asarray(values)[:, :count], block)
        spend(len(MCLACHLAN) * paths.steps.sum())

        positions, log_densities, gradients = ends.state
        visits = visits_of(positions, log_densities, gradients, self._whitening)
        self._places = last_visits(visits)
        acceptance = np.exp(-np.maximum(ends.error, 0))
        return _Stretch(visits, acceptance, ends.error > _DIVERGING_ERROR, paths.steps)


def _widest_sd(theta: Array, whitening: Whitening) -> float:
    """Of the draws in u, along its axes and the map's own directions, and at least 1.

    The map balances the draws' spread against the gradients'. So where the posterior is bent or has
    heavy tails, this stays above 1, and paths need to be longer than in a standard normal.
    """
    u = whitening.to_u(theta.reshape(-1, theta.shape[-1]))
    return max(u.std(axis=0).max(), (u @ whitening.directions).std(axis=0).max(), 1.0)


class _Paths(NamedTuple):
    """The paths of one block, with all their random numbers. The shapes begin (chains, paths)."""

    direction: Tensor  # at the start, with a last axis of dimensions
    step_size: Tensor
    steps: Tensor
    allowed_error: Tensor  # −log u for a uniform u, so that ΔE is under it with the chance exp(−ΔE)


def _random_paths(
    tuning: _Tuning, shape: tuple[int, int], dimensions: int, rng: np.random.Generator
) -> _Paths:
    """Their lengths are uniform, up to twice the mean."""
    mean_steps = min(tuning.path_length / tuning.step_size, _MOST_MEAN_STEPS)
    return _Paths(
        direction=random_directions((*shape, dimensions), rng),
        step_size=tuning.step_size * _STEP_SIZE_SPREAD ** rng.uniform(-0.5, 0.5, shape),
        steps=1 + rng.uniform(0, 2 * mean_steps - 1, shape).astype(int),
        allowed_error=rng.exponential(size=shape),
    )


def _filled_up(paths: _Paths) -> _Paths:
    """With further paths of no steps, since a block of another length would be compiled anew."""

    def filled(values: Array) -> Array:
        chains, count, *others = values.shape
        zeros = np.zeros((chains, _BLOCK_PATHS - count, *others), values.dtype)
        return np.concatenate([values, zeros], axis=1)

    return _Paths(*map(filled, paths))


class _End(NamedTuple):
    """Where a path left the chain, and how the test went."""

    state: HMCState  # the position, with the log density and its gradient there
    error: Tensor  # ΔE, which is infinite where the path met a NaN


@CompiledBySize
def _run_block(
    density: Density, starts: HMCState, paths: _Paths, whitening: LoopMap, data: Data
) -> _End:
    """The draws at the ends of these paths, one chain after another."""
    log_density = partial(log_density_at, density=density, whitening=whitening, data=data)

    def follow(here: HMCState, path: _Paths) -> tuple[HMCState, _End]:
        start = IntegratorState(
            here.position, path.direction, here.logdensity, here.logdensity_grad
        )
        end, error = after_steps(log_density, MCLACHLAN, start, path.step_size, path.steps)
        error = jnp.where(jnp.isnan(error), jnp.inf, error)
        offered = HMCState(end.position, end.logdensity, end.logdensity_grad)
        state = jax.tree.map(partial(jnp.where, error < path.allowed_error), offered, here)
        return state, _End(state, error)

    def run_chain(chain: tuple[HMCState, _Paths]) -> _End:
        _, ends = jax.lax.scan(follow, *chain)
        return ends

    return jax.lax.map(run_chain, (starts, paths))
