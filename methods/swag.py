"""SWAG: a normal fitted to the iterates of stochastic gradient descent at a constant rate.

Maddox et al. (2019), "A Simple Baseline for Bayesian Uncertainty in Deep Learning". It approximates
the posterior of any model around one mode.

At a constant rate, descent never comes to rest: the minibatches' noise keeps it wandering around
the mode. SWAG takes the iterates' mean θ̄, their variances σ², and the deviations D from θ̄ of K of
them, one in each row. `_draw_from_normal` then draws from

    N(θ̄, diag(σ²) / 2 + D'D / (2 (K − 1)))

How wide that comes out depends on the rate, and not on Bayes' rule. So the fit tests itself, as
`_shared/importance_check.py` explains.

Departures from the paper:

- Each parameter has a rate of its own, 2 / the variance of its gradient among minibatches. At that
  rate the iterates spread as the posterior does, if the model is right (Mandt et al. 2017). All
  rates are lowered where descent would be unstable.
- There is no momentum.
- The K iterates are spread over the whole run, and are not the last ones.
"""

import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from harness import Fit, InputError, Problem, Unsupported
from harness.base.arrays import Array
from harness.base.tensors import Tensor
from harness.core.cost import counts_evaluations, spend
from harness.core.density import Data, Density
from harness.core.search.starts import spread_starts
from harness.core.search.survey import survey_modes

from ._shared.compilation.compiling import CompiledBySize
from ._shared.compilation.fallbacks import notes_fallbacks
from ._shared.importance_check import CHECKED_DRAWS, NormalDraws, with_importance_check
from ._shared.options import require_positive
from ._shared.sampling.minibatches import draw_rows, share_of_rows
from ._shared.sampling.walks import walk
from ._shared.sampling.warm_start import warm_start

_ITERATES = 200  # to which the normal is fitted
_DROPPED_ITERATES = 50  # before those, while descent spreads out from the mode
_DRAWS_WITH_HIDDEN_LAYERS = 2000  # from the normal

# A minibatch is a small part of the data, since its noise is all that moves the iterates.
_FEWEST_ROWS = 4
_BATCHES_IN_DATA = 16
_MOST_BATCH_ROWS = 32

_PROBES = 200  # minibatches, which measure the gradient's sd
_POWER_STEPS = 30  # which measure the largest curvature
_POSTERIOR_RATE = 2  # Mandt et al.'s, times the gradient's variance
_STABLE_RATE = 0.5  # times the largest curvature; at 2, descent would diverge
_LARGEST_GRADIENT = 5  # in sds: a unit that comes back to life must not leap

_CURE = "Use laplace, fullrank-vi or a sampler such as nuts."


class _State(NamedTuple):
    theta: Tensor  # (parameters,)
    reported: Tensor  # theta again, or while probing its gradient


class _Settings(NamedTuple):
    """Probing is descent at a rate of 0 that reports gradients, which spares a compilation."""

    rate: Tensor  # of a parameter whose gradient has an sd of 1
    gradient_sd: Tensor  # among minibatches, (parameters,)
    is_probing: Tensor


@notes_fallbacks
@counts_evaluations
def fit(problem: Problem, *, steps: int = 10_000, rank: int = 20, rate: float = 1.0) -> Fit:
    """Climb to a mode, wander around it, and fit the normal.

    Args:
        steps: of the descent that is recorded, after a quarter as many that are not.
        rank: K, the number of iterates that give the correlations.
        rate: a factor on all learning rates. The variances grow about in proportion.
    """
    require_positive(steps=steps, rate=rate)
    if not 2 <= rank <= _ITERATES:
        raise InputError(f"rank must be from 2 to {_ITERATES}; got {rank}.")
    if not problem.model.takes_rows:
        raise Unsupported("Its spread comes from minibatches of rows, and the model takes no rows.")
    if len(problem.y) < _FEWEST_ROWS:
        raise Unsupported(
            f"Its spread comes from minibatches, which take at least {_FEWEST_ROWS} rows."
        )

    rng = np.random.default_rng(problem.seed)
    density, data = problem.density()
    if data.n_rows == 1:
        raise Unsupported("Its spread comes from minibatches, and the model's rows count as one.")
    survey = survey_modes(problem)
    with jax.enable_x64(True):
        (start,) = spread_starts(survey, 1, rng)
        mode = warm_start(problem.model, density, start, data, rng)
        iterates = _wander(density, data, mode, steps, rate, rng)
    if not np.isfinite(iterates).all():
        raise FloatingPointError("the descent diverged; lower `rate`")

    count = _DRAWS_WITH_HIDDEN_LAYERS if problem.model.has_mirrored_modes else CHECKED_DRAWS
    draws = _draw_from_normal(iterates, rank, count, rng)
    approximation = Fit.from_draws(problem.model, draws.theta)
    return survey.checked(with_importance_check(approximation, problem, draws, _CURE))


def _draw_from_normal(
    iterates: Array, rank: int, count: int, rng: np.random.Generator
) -> NormalDraws:
    """θ = θ̄ + (σ z₁ + D' z₂ / √(K − 1)) / √2, for standard normal z₁ and z₂.

    `iterates` has shape (iterates, parameters).
    """
    mean = iterates.mean(axis=0)
    sds = iterates.std(axis=0)
    chosen = np.linspace(0, len(iterates) - 1, rank).astype(int)
    deviations = (iterates[chosen] - mean) / np.sqrt(rank - 1)

    diagonal_part = sds * rng.standard_normal((count, len(mean)))
    low_rank_part = rng.standard_normal((count, rank)) @ deviations
    offsets = diagonal_part + low_rank_part
    squared_distances = _squared_distances(offsets, sds, deviations)
    return NormalDraws(mean, mean + offsets / np.sqrt(2), squared_distances)


def _squared_distances(offsets: Array, sds: Array, deviations: Array) -> Array:
    """x' Σ⁻¹ x for each row x of `offsets`, where Σ = diag(sds²) + deviations' deviations.

    In units of the sds, Σ = I + B'B. By Woodbury's identity its inverse is I − B'(I + BB')⁻¹B.
    """
    units = np.where(sds > 0, sds, 1)  # a parameter that never moved has no offset either
    scaled = offsets / units
    low_rank = deviations / units
    projected = low_rank @ scaled.T  # (rank, draws)
    solved = np.linalg.solve(np.eye(len(low_rank)) + low_rank @ low_rank.T, projected)
    return np.sum(scaled**2, axis=1) - np.sum(projected * solved, axis=0)


def _wander(
    density: Density, data: Data, mode: Array, steps: int, factor: float, rng: np.random.Generator
) -> Array:
    """Choose the rates, and descend at `factor` times them. Shape (iterates, parameters)."""
    size = len(mode)
    batch = int(np.clip(data.n_real_rows // _BATCHES_IN_DATA, 1, _MOST_BATCH_ROWS))

    def reports_from_mode(settings: _Settings, count: int, thinning: int) -> Array:
        descent = walk(
            _step,
            density,
            _State(mode, mode),
            settings,
            data,
            draw=partial(draw_rows, rng, data, batch),
            steps=count * thinning,
            rows=batch,
            cost=share_of_rows(data, batch),
            thinning=thinning,
            recorded="reported",
        )
        return descent.trail

    probing = _Settings(rate=0.0, gradient_sd=np.ones(size), is_probing=True)
    gradients = reports_from_mode(probing, _PROBES, thinning=1)
    # The 1 stands in for the prior's curvature, where the data say nothing of a parameter.
    gradient_sd = np.sqrt(gradients.var(axis=0) + 1)

    largest_curvature = _largest_curvature.for_rows(density, data.n_rows)
    curvature = largest_curvature(density, mode, gradient_sd, rng.standard_normal(size), data)
    spend(1 + _POWER_STEPS)  # the gradient, and each product with the Hessian
    rate = np.minimum(_POSTERIOR_RATE, _STABLE_RATE / np.asarray(curvature))

    descending = _Settings(float(factor * rate), gradient_sd, is_probing=False)
    thinning = math.ceil(steps / _ITERATES)
    iterates = reports_from_mode(descending, _DROPPED_ITERATES + _ITERATES, thinning)
    return iterates[_DROPPED_ITERATES:]


def _step(density: Density, state: _State, rows: Tensor, settings: _Settings, data: Data) -> _State:
    """θ ← θ + rate × g / sd(g)², where g is a minibatch's gradient of the log posterior."""
    gradient_in_sds = density.gradient(state.theta, data, rows) / settings.gradient_sd
    clipped = jnp.clip(gradient_in_sds, -_LARGEST_GRADIENT, _LARGEST_GRADIENT)
    theta = state.theta + settings.rate / settings.gradient_sd * clipped
    return _State(theta, reported=jnp.where(settings.is_probing, gradient_in_sds, theta))


@CompiledBySize
def _largest_curvature(
    density: Density, mode: Tensor, gradient_sd: Tensor, direction: Tensor, data: Data
) -> Tensor:
    """The largest eigenvalue, in size, of S⁻¹ H S⁻¹, for the Hessian H and S = diag(gradient_sd).

    By power iteration: multiplied again and again, a random `direction` turns to the steepest one.
    """

    def gradient(theta: Tensor) -> Tensor:
        return jax.grad(density.log_density)(theta, data)

    _, hessian_times = jax.linearize(gradient, mode)

    def multiply(_: Tensor, vector: Tensor) -> Tensor:
        unit_vector = vector / jnp.linalg.norm(vector)
        return hessian_times(unit_vector / gradient_sd) / gradient_sd

    return jnp.linalg.norm(jax.lax.fori_loop(0, _POWER_STEPS, multiply, direction))
