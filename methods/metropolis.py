"""Random-walk Metropolis, with a normal proposal that is adapted during the warm-up.

Metropolis et al. (1953), Hastings (1970). It infers any model of up to 200 parameters, and its
steps take no gradients. It is exact in the limit, but needs more steps the more parameters it has.

A step proposes a jump from θ, and takes it or stays, which `_move` computes:

    θ* = θ + s R z,   z ~ N(0, I)
    θ ← θ*  with the probability  min(1, p(θ* | y) / p(θ | y))

The jumps should have the posterior's shape. So the warm-up runs in windows, and after each, R R'
becomes the covariance of that window's draws (Haario et al. 2001). For a normal posterior in many
dimensions d, the best scale is s = 2.38 / √d, at which 23.4% of the jumps are taken (Roberts,
Gelman and Gilks 1997). Each window starts from that scale, and steers it towards that share.

Departures:

- Haario et al. adapt at every step, for ever, from all earlier draws. Here the proposal is fixed
  after the warm-up, so the draws that are kept come from a plain Markov chain.
- A random walk is too slow to come from far away. So a program's chains start around the modes that
  `survey_modes` climbs to from dispersed points, which does take gradients. R then starts from the
  curvature at the heaviest, and a window changes it only as far as it has draws enough.
"""

import math
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from harness import Fit, Problem, Unsupported
from harness.base.arrays import Array
from harness.base.tensors import Tensor
from harness.core.chains import with_chain_diagnostics
from harness.core.cost import after_warmup, counts_evaluations, spend
from harness.core.density import Data, Density
from harness.core.search.mode import Mode
from harness.core.search.starts import spread_starts
from harness.core.search.survey import survey_of_program

from ._shared.compilation.fallbacks import notes_fallbacks
from ._shared.options import require_positive
from ._shared.sampling.lengthening import run_until_mixed
from ._shared.sampling.walks import Walk, walk

_MOST_PARAMETERS = 200
_BASE_STEPS = 1000
_STEPS_A_PARAMETER = 200
_MOST_DRAWS = 500  # kept of each chain

_BEST_ACCEPTANCE = 0.234
_BEST_SCALE = 2.38  # over the root of the number of parameters
_FIRST_SCALE = 0.1  # while the posterior's size is unknown
_GAIN = 0.05  # how fast the warm-up steers the scales

# Where the windows end, as shares of the warm-up. They grow, since each has a better proposal than
# the one before. The rest of the warm-up settles the scales.
_WINDOW_ENDS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.55, 0.7, 0.9)
_TOO_FEW_STEPS = 10  # for a covariance: such a window joins the next
_OLD_PROPOSAL_SHARE = 0.1  # keeps a direction that a window hardly explored from closing
_ESS_A_STEP = 0.3  # of the best random walk, over the number of parameters
_PRIOR_DRAWS_A_PARAMETER = 4  # what a shape that comes from the mode is worth, against a window's

_CURE = "Raise steps, or use nuts, which follows the gradient."


class _Chains(NamedTuple):
    """All chains at once. They share the proposal's shape R, and each has a scale of its own."""

    theta: Tensor  # (chains, parameters)
    log_density: Tensor  # at theta, (chains,)
    scales: Tensor  # s, (chains,)
    accepted: Tensor  # how many jumps each has taken, (chains,)


class _Drawn(NamedTuple):
    """The random numbers of a step."""

    jumps: Tensor  # R z, (chains, parameters)
    log_uniforms: Tensor  # log u for u uniform on (0, 1), (chains,)


def _move(density: Density, chains: _Chains, drawn: _Drawn, gain: Tensor, data: Data) -> _Chains:
    """One step of every chain: accept θ* if log u < log p(θ* | y) − log p(θ | y).

    Then log s ← log s + gain × (accepted − 0.234), which rests where that share is accepted.
    """
    proposed = chains.theta + chains.scales[:, None] * drawn.jumps
    log_density = jax.lax.map(lambda theta: density.log_density(theta, data), proposed)
    accepts = drawn.log_uniforms < log_density - chains.log_density
    return _Chains(
        theta=jnp.where(accepts[:, None], proposed, chains.theta),
        log_density=jnp.where(accepts, log_density, chains.log_density),
        scales=chains.scales * jnp.exp(gain * (accepts - _BEST_ACCEPTANCE)),
        accepted=chains.accepted + accepts,
    )


@notes_fallbacks
@counts_evaluations
def fit(problem: Problem, *, chains: int = 8, steps: int | None = None) -> Fit:
    """Adapt the proposal, and then sample with it.

    Args:
        chains: they run side by side, and pool their draws to shape the proposal.
        steps: of each chain, after as many of warm-up; 1,000, and 200 more for each parameter.
            A program then runs up to 8 times as many, until the chains have mixed.
    """
    require_positive(chains=chains, steps=steps)
    size = problem.model.n_parameters
    if size > _MOST_PARAMETERS:
        raise Unsupported(f"It takes up to {_MOST_PARAMETERS} parameters; the model has {size:,}.")
    stretch = steps or _BASE_STEPS + _STEPS_A_PARAMETER * size

    rng = np.random.default_rng(problem.seed)
    density, data = problem.density()
    sampler = _Sampler(density, data, rng)
    survey = survey_of_program(problem)
    starts = spread_starts(survey, chains, rng) if survey.modes else problem.initial_points(chains)
    state = _Chains(
        theta=starts,
        log_density=problem.log_joint(starts),
        scales=np.full(chains, _FIRST_SCALE),
        accepted=np.zeros(chains),
    )
    spend(chains)

    state, root = sampler.warm_up(state, stretch, survey.heaviest)
    thinning = math.ceil(stretch / _MOST_DRAWS)
    acceptances = []

    def run_stretch() -> Array:
        nonlocal state
        state = state._replace(accepted=np.zeros(chains))
        with after_warmup():
            state, trail = sampler.run(state, root, stretch, gain=0.0, thinning=thinning)
        acceptances.append(state.accepted.mean() / stretch)
        return trail.swapaxes(0, 1)  # (chains, draws, parameters)

    theta = run_stretch() if steps else run_until_mixed(run_stretch, survey)
    fit = Fit.from_draws(problem.model, theta, diagnostics={"acceptance": np.mean(acceptances)})
    return survey.checked(with_chain_diagnostics(fit, problem, _CURE))


@dataclass(frozen=True)
class _Sampler:
    """Moves the chains of one fit."""

    density: Density
    data: Data
    rng: np.random.Generator

    def warm_up(self, state: _Chains, steps: int, mode: Mode | None) -> tuple[_Chains, Array]:
        """The chains with their scales settled, and the proposal's shape R."""
        chains, size = state.theta.shape
        best_scales = np.full(chains, _BEST_SCALE / np.sqrt(size))
        root = np.eye(size)
        if mode is not None:
            root = mode.root
            state = state._replace(scales=best_scales)

        edges = _window_edges(steps)
        for start, end in pairwise(edges):
            window = self.run(state, root, end - start, _GAIN)
            jump_root = np.median(window.last.scales) * root
            root = _adapted_root(window.trail, jump_root, is_shaped=mode is not None)
            state = window.last._replace(scales=best_scales)
        settling = self.run(state, root, steps - edges[-1], _GAIN)
        return settling.last, root

    def run(
        self, state: _Chains, root: Array, steps: int, gain: float, thinning: int = 1
    ) -> Walk[_Chains]:
        """Take steps with the shape `root`. The trail has shape (draws, chains, parameters)."""
        with jax.enable_x64(True):
            return walk(
                _move,
                self.density,
                state,
                gain,
                self.data,
                draw=partial(self._draw, root, len(state.theta)),
                steps=steps,
                rows=self.data.n_rows,
                cost=len(state.theta),  # a proposal of each chain
                thinning=thinning,
            )

    def _draw(self, root: Array, chains: int, steps: int) -> _Drawn:
        size = len(root)
        jumps = self.rng.standard_normal((steps * chains, size)) @ root.T
        log_uniforms = -self.rng.exponential(size=(steps, chains))
        return _Drawn(jumps.reshape(steps, chains, size), log_uniforms)


def _window_edges(steps: int) -> list[int]:
    """The steps of the warm-up at which its windows begin and end, from 0."""
    edges = [0]
    for share in _WINDOW_ENDS:
        end = int(share * steps)
        if end - edges[-1] > _TOO_FEW_STEPS:
            edges.append(end)
    return edges


def _adapted_root(window: Array, jump_root: Array, is_shaped: bool) -> Array:
    """The Cholesky factor of a window's covariance, mixed with that of its jumps.

    Args:
        window: shape (steps, chains, parameters). The covariance is that within the chains, since
            they may sit in different modes.
        jump_root: s R during the window.
        is_shaped: whether R began with the posterior's shape. A short window must not spoil that.
    """
    size = len(jump_root)
    settled = window[len(window) // 4 :]  # at first the scales are still being steered
    deviations = (settled - settled.mean(axis=0)).reshape(-1, size)
    of_window = deviations.T @ deviations / len(deviations)
    of_jumps = jump_root @ jump_root.T
    if not is_shaped:
        return np.linalg.cholesky(of_window + _OLD_PROPOSAL_SHARE * of_jumps)

    so_far = of_jumps * size / _BEST_SCALE**2  # the covariance for which those jumps are the best
    effective_draws = _ESS_A_STEP / size * len(deviations)
    weight = effective_draws / (effective_draws + _PRIOR_DRAWS_A_PARAMETER * size)
    return np.linalg.cholesky(weight * of_window + (1 - weight) * so_far)
