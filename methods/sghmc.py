"""Stochastic gradient Hamiltonian Monte Carlo: momentum, friction and noise, on minibatches.

Chen, Fox and Guestrin (2014). It infers any model.

It is gradient ascent with a momentum r, made into a sampler by noise. With a step ε, a friction α
and a minibatch's estimate g of ∇log p(θ | y), `_move` computes

    r ← (1 − α) r + ε g / s + √(α (2 − α)) z,   z ~ N(0, I)
    θ ← θ + ε r / s

The noise makes up for just what the friction takes, so r stays standard normal and θ follows the
posterior. There is no Metropolis test, so whatever noise the minibatches add makes the draws too
wide. Where the model has mirrored modes, each chain stays near one of them, and the fit is marked.

Departures from the paper:

- Each chain starts near an optimum: a network's by `warm_start`, and a program's at the modes that
  `survey_modes` finds from dispersed points, in turn. In a funnel it starts at such a point.
- Each coordinate has a scale s, adapted during the warm-up as in Springenberg et al. (2016). Here
  s² is the mean square of the gradient, and not its root, so that ε does not depend on units.
- Without mirrored modes, a chain stays around one point. The minibatch's gradient at such a point
  is a control variate (Baker et al. 2019), which takes off nearly all of the minibatches' noise.
- Where there is a mode, that is the point, and the chain moves in coordinates in which the
  posterior is round there.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from harness import Fit, InputError, Model, Problem
from harness.base.arrays import Array
from harness.base.tensors import Tensor
from harness.core.chains import with_chain_diagnostics
from harness.core.cost import after_warmup, counts_evaluations, spend
from harness.core.density import Data, Density, log_density_of
from harness.core.search.survey import survey_of_program

from ._shared.compilation.compiling import compiled
from ._shared.compilation.fallbacks import notes_fallbacks
from ._shared.options import require_positive
from ._shared.sampling.lengthening import run_until_mixed
from ._shared.sampling.minibatches import draw_rows, share_of_rows
from ._shared.sampling.newton import Bowl, refine_mode
from ._shared.sampling.walks import Walk, walk
from ._shared.sampling.warm_start import warm_start

_STEPS = 20_000

# The stretches of a chain, in draws. Each draw takes the same number of steps.
_SEARCH_STAGES = 5  # which make up the warm-up's first half
_STAGE_DRAWS = 25
_SETTLING_DRAWS = 125  # its second half
_DRAWS = 500  # those kept
_MEMORY_DRAWS = 12  # over which the gradient's square is averaged

_LARGEST_GRADIENT = 10.0  # in root mean squares: a unit that comes back to life must not leap
_FIRST_SQUARE_A_ROW = 100.0  # large, so that the first steps are short where the scale is unknown
_NOISE_PROBES = 200  # minibatches, which measure their own noise
_DIVERGED = "the chains diverged; lower `step`"
_CURE = "Raise steps, or use nuts, which adapts its paths."


class _State(NamedTuple):
    """Each has shape (parameters,). All but `theta` are in the chain's own coordinates."""

    theta: Tensor
    momentum: Tensor  # r
    squares: Tensor  # s², the running mean of the gradient's square


class _Drawn(NamedTuple):
    """The random numbers of a step."""

    rows: Tensor  # the minibatch
    noise: Tensor  # z, (parameters,)


class _Settings(NamedTuple):
    step: Tensor  # ε
    friction: Tensor  # α
    forgetting: Tensor  # the share of s² that a step replaces; 0 after the warm-up
    largest_gradient: Tensor  # g / s is clipped to this


class _Anchor(NamedTuple):
    """The point of the control variate."""

    theta: Tensor
    gradient: Tensor  # there, over all rows


def _move(
    density: Density,
    state: _State,
    drawn: _Drawn,
    settings: _Settings,
    anchor: _Anchor | None,
    root: Tensor | None,
    data: Data,
) -> _State:
    """One step: r ← (1 − α) r + ε g / s + √(α (2 − α)) z, and then θ ← θ + ε r / s.

    `root` maps the chain's coordinates to the model's; None leaves them the same.
    """
    step, friction, forgetting, largest_gradient = settings
    gradient = _estimate_gradient(density, state.theta, anchor, drawn.rows, data)
    if root is not None:
        gradient = gradient @ root

    adapted = state.squares + forgetting * (gradient**2 - state.squares)
    squares = jnp.where(forgetting > 0, adapted, state.squares)  # 0 times an overflow is not 0
    unit = jax.lax.rsqrt(squares)  # 1 / s

    push = jnp.clip(gradient * unit, -largest_gradient, largest_gradient)
    jolt = (friction * (2 - friction)) ** 0.5 * drawn.noise
    momentum = (1 - friction) * state.momentum + step * push + jolt

    change = step * unit * momentum
    if root is not None:
        change = root @ change
    return _State(state.theta + change, momentum, squares)


def _estimate_gradient(
    density: Density, theta: Tensor, anchor: _Anchor | None, rows: Tensor, data: Data
) -> Tensor:
    """The minibatch's gradient, less the error that the same minibatch makes at the anchor.

    That error is 0 on average, so the estimate stays unbiased, and it is much the same at `theta`.
    """
    gradient = density.gradient(theta, data, rows)
    if anchor is None:
        return gradient
    error_at_anchor = density.gradient(anchor.theta, data, rows) - anchor.gradient
    return gradient - error_at_anchor


@notes_fallbacks
@counts_evaluations
def fit(
    problem: Problem,
    *,
    chains: int = 4,
    steps: int | None = None,
    batch: int = 256,
    step: float = 0.08,
    friction: float = 0.05,
) -> Fit:
    """For each chain: climb to an optimum, adapt the scales, and sample.

    Args:
        chains: each starts from an optimum of its own.
        steps: of each chain, after half as many of warm-up. They are thinned to 500 draws.
            By default 20,000, and for a program up to 8 times as many, until the chains have mixed.
        batch: the rows of a minibatch.
        step: ε, about in sds of the posterior. A longer one mixes faster, with more bias.
        friction: α, the share of the momentum that a step takes away.
    """
    require_positive(chains=chains, steps=steps, batch=batch, step=step)
    if not 0 < friction <= 1:
        raise InputError(f"friction must lie above 0 and at most at 1; got {friction}.")

    model = problem.model
    dtype = np.float32 if model.hidden else np.float64  # which halves the cost of hidden layers
    rng = np.random.default_rng(problem.seed)
    density, data = problem.density(dtype)
    batch = min(batch, data.n_rows)
    sampler = _Sampler(
        density=density,
        data=data,
        rng=rng,
        n_parameters=model.n_parameters,
        batch=batch,
        thinning=math.ceil((steps or _STEPS) / _DRAWS),
        step=step,
        friction=friction,
        uses_anchor=not model.has_mirrored_modes and batch < data.n_rows,
    )

    survey = survey_of_program(problem)
    if survey.main_modes:
        modes = islice(cycle(survey.main_modes), chains)
        each_chain = [sampler.chain_around(Bowl(mode.theta, mode.root)) for mode in modes]
    else:
        starts = problem.initial_points(chains).astype(dtype)
        each_chain = [sampler.chain_after_climb(model, start) for start in starts]

    def run_stretch() -> Array:
        with jax.enable_x64(dtype is np.float64):
            return np.array([next(chain) for chain in each_chain])

    theta = run_stretch() if steps else run_until_mixed(run_stretch, survey)
    if not np.isfinite(theta).all():
        raise FloatingPointError(_DIVERGED)
    fit = with_chain_diagnostics(Fit.from_draws(model, theta), problem, _CURE)
    return survey.checked(fit)


@dataclass(frozen=True, kw_only=True)
class _Sampler:
    """Runs the chains of one fit.

    A chain is an endless iterator. It warms up, and then gives one stretch of draws after another,
    each of shape (draws, parameters).
    """

    density: Density
    data: Data
    rng: np.random.Generator
    n_parameters: int
    batch: int
    thinning: int  # the steps of one draw
    step: float
    friction: float
    uses_anchor: bool

    def chain_after_climb(self, model: Model, start: Array) -> Iterator[Array]:
        """A chain from the optimum above `start`. Where there may be a funnel, from `start`."""
        optimum = warm_start(model, self.density, start, self.data, self.rng)
        has_one_top = not (model.has_mirrored_modes or model.may_have_funnel)
        mode = refine_mode(self.density, optimum, self.data) if has_one_top else None
        yield from self.chain_from(optimum) if mode is None else self.chain_around(mode)

    def chain_around(self, mode: Bowl) -> Iterator[Array]:
        """A chain in coordinates in which the posterior is about standard normal."""
        start = mode.theta + mode.root @ self.rng.standard_normal(self.n_parameters)
        state = _State(start, momentum=np.zeros_like(start), squares=np.ones_like(start))
        anchor = self._anchor_at(mode.theta)

        for _ in range(_SEARCH_STAGES):
            state = self._run(state, anchor, mode.root, _STAGE_DRAWS, adapts=True).last
        state = self._run(state, anchor, mode.root, _SETTLING_DRAWS, adapts=True).last
        yield from self._stretches(state, anchor, mode.root)

    def chain_from(self, start: Array) -> Iterator[Array]:
        """A chain in the model's coordinates, which has to find the posterior's bulk and size."""
        first_squares = np.full_like(start, _FIRST_SQUARE_A_ROW * self.data.n_rows)
        state = _State(start, momentum=np.zeros_like(start), squares=first_squares)
        anchor = self._anchor_at(start)

        for _ in range(_SEARCH_STAGES):  # the anchor follows the chain
            stage = self._run(state, anchor, root=None, draws=_STAGE_DRAWS, adapts=True)
            state = stage.last
            anchor = self._anchor_at(stage.trail.mean(axis=0))
        state = self._run(state, anchor, root=None, draws=_SETTLING_DRAWS, adapts=True).last
        if anchor is not None:
            state = self._slowed_for_noise(state, anchor)
        yield from self._stretches(state, anchor, root=None)

    def _stretches(
        self, state: _State, anchor: _Anchor | None, root: Array | None
    ) -> Iterator[Array]:
        while True:
            with after_warmup():
                state, draws = self._run(state, anchor, root, _DRAWS, adapts=False)
            yield draws

    def _run(
        self, state: _State, anchor: _Anchor | None, root: Array | None, draws: int, adapts: bool
    ) -> Walk[_State]:
        largest_gradient = _LARGEST_GRADIENT
        if self.uses_anchor:  # a parameter that rests on one row gets its gradient in rare batches
            largest_gradient *= math.sqrt(self.data.n_rows / self.batch)
        forgetting = 1 / (_MEMORY_DRAWS * self.thinning) if adapts else 0.0
        settings = _Settings(self.step, self.friction, forgetting, largest_gradient)
        settings = jax.tree.map(state.theta.dtype.type, settings)  # in the chain's precision

        # A product with the root costs as much as a minibatch with one row for each parameter.
        rows = self.batch if root is None else max(self.batch, self.n_parameters)
        return walk(
            _move,
            self.density,
            state,
            settings,
            anchor,
            root,
            self.data,
            draw=self._draw,
            steps=draws * self.thinning,
            rows=rows,
            cost=self._cost_of_estimate,
            thinning=self.thinning,
        )

    @property
    def _cost_of_estimate(self) -> float:
        """In evaluations on all rows. With an anchor, the minibatch's gradient is taken twice."""
        gradients = 2 if self.uses_anchor else 1
        return gradients * share_of_rows(self.data, self.batch)

    def _draw(self, steps: int) -> _Drawn:
        noise = self.rng.standard_normal((steps, self.n_parameters), np.float32)
        rows = draw_rows(self.rng, self.data, self.batch, steps)
        return _Drawn(rows, noise)

    def _anchor_at(self, theta: Array) -> _Anchor | None:
        if not self.uses_anchor:
            return None
        spend(1)
        return _Anchor(theta, _full_gradient(self.density, theta, self.data))

    def _slowed_for_noise(self, state: _State, anchor: _Anchor) -> _State:
        """With scales so large that in no direction the noise in g / s has a variance above 1.

        The scales see to that along each axis. But where parameters are correlated, their
        minibatch noise adds up along what they share.
        """
        batches = self._draw(_NOISE_PROBES).rows
        gradients = _gradient_of_each(self.density, state.theta, anchor, batches, self.data)
        gradients = np.asarray(gradients)
        spend(_NOISE_PROBES * self._cost_of_estimate)
        noise = (gradients - gradients.mean(axis=0)) / np.sqrt(state.squares)
        if not np.isfinite(noise).all():
            raise FloatingPointError(_DIVERGED)

        # One half finds the direction and the other measures it, or chance would seem loud.
        finding, measuring = np.array_split(noise, 2)
        loudest_direction = np.linalg.svd(finding, full_matrices=False).Vh[0]
        variance = np.var(measuring @ loudest_direction)
        return state._replace(squares=state.squares * max(1.0, variance))


_full_gradient = compiled(jax.grad(log_density_of, argnums=1), as_one_kernel=False)


@partial(compiled, as_one_kernel=False)
def _gradient_of_each(
    density: Density, theta: Tensor, anchor: _Anchor, batches: Tensor, data: Data
) -> Tensor:
    """The estimate from each minibatch, shape (batches, parameters)."""
    return jax.lax.map(partial(_estimate_gradient, density, theta, anchor, data=data), batches)
