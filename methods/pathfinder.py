"""Multi-path Pathfinder: normal approximations along an optimiser's way, importance-resampled.

Zhang, Carpenter, Gelman and Vehtari (2022), on blackjax's formulas. It infers any model.

L-BFGS climbs from a random start to a mode, and so passes through the posterior's bulk. At each
point θ of its path, its last steps and the changes in the gradient along them give an estimate Σ of
the inverse curvature, which is diagonal plus low rank. That makes a normal approximation there:

    q = N(θ + Σ ∇log p(θ), Σ)

Each path keeps the q with the highest ELBO, E[log p − log q], estimated from a few draws. That need
not be the last, so a path can serve where there is no mode. Draws from all paths are then weighted
by p / q, the largest weights are Pareto-smoothed, and the draws are resampled by them.

The fit is marked where the weights have a heavy tail or leave few draws, and where one half of the
paths gives another answer than the other half.

Departures from the paper:

- q in a draw's weight is the mixture of all paths' normals, and not its own path's. A mode's share
  then does not depend on how many paths happen to end in it.
- Each normal has a wider twin, which keeps the weights of a skewed posterior's tails in bounds.
- Σ remembers 30 to 100 steps and not 6, and a long path's ELBO is estimated at 15 of its points.
- With hidden layers there is one path, and no resampling, which would leave a single draw.
"""

import math
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from blackjax.optimizers.lbfgs import lbfgs_inverse_hessian_factors, lbfgs_recover_alpha
from scipy.linalg import solve_triangular
from scipy.special import logsumexp

from harness import Fit, InputError, Problem, Unsupported
from harness.base.arrays import Array
from harness.base.tensors import Tensor
from harness.core.batches import for_each
from harness.core.cost import counts_evaluations, spend
from harness.core.density import Data, Density
from harness.core.fit import with_warning
from harness.core.search.mode import Waypoint, path_from
from harness.core.search.survey import survey_modes
from harness.stats.posteriors.importance import ImportanceWeights, smoothed_weights

from ._shared.importance_check import heavy_tail_in_words, with_pareto_k, with_pareto_k_alone
from ._shared.options import require_positive

_MOST_PARAMETERS = 3000  # all paths' draws are held at once
_PATHS = 16  # a half of them then all end in the same of two modes one time in 128
_HISTORY_A_PARAMETER = 4  # the steps repeat their directions, and must span all
_HISTORY_RANGE = (30, 100)
_CANDIDATES = 15  # points of a path
_ELBO_DRAWS = 25  # also the size of every batch of evaluations, so that one is compiled
_WEIGHTED_DRAWS = 10_000  # of all paths together
_WIDENING = 3.0  # a twin's sds are 1 + this / √parameters times as large
_RESAMPLED_DRAWS = 4000
_UNWEIGHTED_DRAWS = 1000  # with hidden layers

_LEAST_EFFECTIVE_SIZE = 1000  # with less, the tails rest on a handful of draws, whatever k̂ says
# Between the halves. Their average is then off by about half as much.
_LARGEST_GAP = 0.5  # of a mean, in sds
_LARGEST_SD_RATIO = 1.5

_CURE = "Raise paths or history, or use a sampler such as nuts."

_next_diagonal = jax.jit(lbfgs_recover_alpha)
_low_rank_factors = jax.jit(lbfgs_inverse_hessian_factors)


class _Normal(NamedTuple):
    """θ = mean + scales × (u + Q (L − I) Q' u), for a standard normal u."""

    mean: Array  # (parameters,)
    scales: Array  # (parameters,)
    basis: Array  # Q, with orthonormal columns, (parameters, rank)
    root: Array  # L, lower triangular, (rank, rank)

    def at(self, u: Array) -> Array:
        """θ for each row of u."""
        along = u @ self.basis
        return self.mean + self.scales * (u + (along @ self.root.T - along) @ self.basis.T)

    def log_density(self, theta: Array) -> Array:
        """Of each row."""
        scaled = (theta - self.mean) / self.scales
        along = scaled @ self.basis
        unstretched = solve_triangular(self.root, along.T, lower=True, check_finite=False).T
        u = scaled + (unstretched - along) @ self.basis.T
        log_volume = np.log(self.scales).sum() + np.log(np.diag(self.root)).sum()
        return -(u**2 + math.log(2 * math.pi)).sum(axis=1) / 2 - log_volume


@counts_evaluations
def fit(
    problem: Problem,
    *,
    paths: int | None = None,
    history: int | None = None,
    iterations: int = 1000,
) -> Fit:
    """Approximate the posterior.

    Args:
        paths: each from a random start of its own; 16, or one with hidden layers.
        history: the steps from which the curvature is estimated; four a parameter, but from 30
            to 100.
        iterations: the most steps of a path.
    """
    require_positive(paths=paths, history=history, iterations=iterations)
    model = problem.model
    if paths is None:
        paths = 1 if model.has_mirrored_modes else _PATHS
    if history is None:
        history = int(np.clip(_HISTORY_A_PARAMETER * model.n_parameters, *_HISTORY_RANGE))
    if paths < 2 and not model.has_mirrored_modes:
        raise InputError(f"Give at least 2 paths, which check each other; got {paths}.")
    if model.n_parameters > _MOST_PARAMETERS:
        raise Unsupported(
            f"It takes up to {_MOST_PARAMETERS:,} parameters, and the model has "
            f"{model.n_parameters:,}. Try mfvi."
        )

    rng = np.random.default_rng(problem.seed)
    normals = []
    for start in problem.initial_points(paths):
        path = path_from(problem, start, iterations)
        normals.append(_best_normal(problem, _normals_along(path, history), rng))

    if model.has_mirrored_modes:
        theta = rng.permutation(np.concatenate(_draws_of(normals, _UNWEIGHTED_DRAWS, rng)))
        log_q = _log_mixture(normals, theta)
        return with_pareto_k_alone(Fit.from_draws(model, theta), problem, theta, log_q)
    return survey_modes(problem).checked(_resampled_fit(problem, normals, rng))


def _normals_along(path: list[Waypoint], history: int) -> Iterator[_Normal]:
    """At points that thin out along the path, since its first steps are the longest."""
    n_parameters = len(path[0].theta)
    candidates = np.geomspace(1, len(path), _CANDIDATES).round() - 1
    diagonal = np.ones(n_parameters)
    steps = deque(np.zeros((history, n_parameters)), maxlen=history)  # zeros have no effect
    changes = steps.copy()

    for place, point in enumerate(path):
        last = path[max(place - 1, 0)]
        step = point.theta - last.theta
        change = last.gradient - point.gradient  # of −log p
        curvature = step @ change
        if curvature > 0:
            # Scaling both leaves Σ as it is, and keeps short steps clear of blackjax's rounding.
            steps.append(step / math.sqrt(curvature))
            changes.append(change / math.sqrt(curvature))
            with jax.enable_x64(True):
                diagonal, _ = _next_diagonal(diagonal, steps[-1], changes[-1])
        if place in candidates:
            normal = _normal_at(point, np.asarray(diagonal), np.array(steps), np.array(changes))
            if normal is not None:
                yield normal


def _normal_at(point: Waypoint, diagonal: Array, steps: Array, changes: Array) -> _Normal | None:
    """With Σ = diag(diagonal) + beta gamma beta'. None if rounding leaves that no covariance.

    blackjax's own `pathfinder` (1.7) adds Σ times the gradient of −log p to θ, and so steps away
    from the mode. That is why only its Σ is used.
    """
    with jax.enable_x64(True):
        beta, gamma = map(np.asarray, _low_rank_factors(steps.T, changes.T, diagonal))
    with np.errstate(all="ignore"):
        mean = point.theta + diagonal * point.gradient + beta @ (gamma @ (point.gradient @ beta))
        scales = np.sqrt(diagonal)
        basis, triangle = np.linalg.qr(beta / scales[:, None])
        try:
            root = np.linalg.cholesky(np.eye(len(triangle)) + triangle @ gamma @ triangle.T)
        except np.linalg.LinAlgError:
            return None
    normal = _Normal(mean, scales, basis, root)
    return normal if all(np.isfinite(part).all() for part in normal) else None


def _best_normal(problem: Problem, normals: Iterator[_Normal], rng: np.random.Generator) -> _Normal:
    """By the ELBO. All take the same random numbers, so that chance favours none."""
    u = rng.standard_normal((_ELBO_DRAWS, problem.model.n_parameters))

    def merit(normal: _Normal) -> tuple[int, float]:
        """A draw outside the model's support would make the ELBO −∞, so those are counted first."""
        theta = normal.at(u)
        with np.errstate(all="ignore"):
            log_ratios = _log_densities(problem, theta) - normal.log_density(theta)
            is_inside = np.isfinite(log_ratios)
            return int(is_inside.sum()), float(log_ratios[is_inside].sum())

    return max(normals, key=merit)


def _draws_of(normals: list[_Normal], total: int, rng: np.random.Generator) -> Array:
    """At least `total`, in whole batches of each normal. Shape (normals, draws, parameters)."""
    batches = math.ceil(total / (len(normals) * _ELBO_DRAWS))
    shape = (batches * _ELBO_DRAWS, len(normals[0].mean))
    return np.array([normal.at(rng.standard_normal(shape)) for normal in normals])


def _widened(normal: _Normal) -> _Normal:
    """Less so for many parameters, among which a wide normal's draws would all get no weight."""
    factor = 1 + _WIDENING / math.sqrt(len(normal.mean))
    return normal._replace(scales=factor * normal.scales)


def _log_densities(problem: Problem, theta: Array) -> Array:
    """log p of each row."""
    spend(len(theta))
    density, data = problem.density()
    batches = theta.reshape(-1, _ELBO_DRAWS, theta.shape[1])
    with jax.enable_x64(True):
        return np.concatenate([_evaluate(density.exact(), batch, data) for batch in batches])


@partial(jax.jit, static_argnums=0)
def _evaluate(density: Density, theta: Tensor, data: Data) -> Tensor:
    return for_each(lambda point: density.log_density(point, data), theta, data)


def _log_mixture(normals: list[_Normal], theta: Array) -> Array:
    """log q of each row, up to a constant."""
    with np.errstate(all="ignore"):
        return logsumexp([normal.log_density(theta) for normal in normals], axis=0)


def _resampled_fit(problem: Problem, of_paths: list[_Normal], rng: np.random.Generator) -> Fit:
    """From each path's best normal."""
    normals = [each for normal in of_paths for each in (normal, _widened(normal))]
    draws = _draws_of(normals, _WEIGHTED_DRAWS, rng)
    theta = np.concatenate(draws)
    log_p = _log_densities(problem, theta)
    importance = smoothed_weights(log_p - _log_mixture(normals, theta))
    chosen = rng.permutation(importance.resampled(_RESAMPLED_DRAWS, rng))
    diagnostics = {"importance_ess": importance.effective_size}
    fitted = Fit.from_draws(problem.model, theta[chosen], diagnostics=diagnostics)

    fault = (
        heavy_tail_in_words(importance)
        or _few_draws_in_words(importance)
        or _disagreement_in_words(normals, draws, log_p.reshape(len(draws), -1))
    )
    return with_warning(with_pareto_k(fitted, importance), f"{fault} {_CURE}" if fault else "")


def _few_draws_in_words(importance: ImportanceWeights) -> str:
    if importance.effective_size >= _LEAST_EFFECTIVE_SIZE:
        return ""
    return f"The weighted draws are worth only {importance.effective_size:.0f} independent ones."


def _disagreement_in_words(normals: list[_Normal], draws: Array, log_p: Array) -> str:
    """Each half of the paths is weighted on its own, and both must give the same means and sds.

    Single paths may well differ: those in a trap get no weight, and others share out the modes.
    """
    means = []
    sds = []
    n_paths = len(normals) // 2
    middle = 2 * (n_paths // 2)  # twins stay together
    for half in (slice(middle), slice(middle, None)):
        theta = np.concatenate(draws[half])
        log_ratios = log_p[half].ravel() - _log_mixture(normals[half], theta)
        weights = smoothed_weights(log_ratios).weights
        mean = weights @ theta
        means.append(mean)
        sds.append(np.sqrt(weights @ (theta - mean) ** 2))

    narrower, wider = np.sort(sds, axis=0)
    means_agree = np.ptp(means, axis=0) <= _LARGEST_GAP * wider
    sds_agree = wider <= _LARGEST_SD_RATIO * narrower
    if (means_agree & sds_agree).all():
        return ""
    return "One half of the paths gives another posterior than the other half."
