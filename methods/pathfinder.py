"""Multi-path Pathfinder: normal approximations along an optimiser's way, importance-resampled.

Zhang, Carpenter, Gelman and Vehtari (2022). It infers any model.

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
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dtrsm

from harness import Fit, InputError, Problem, Unsupported
from harness.base.arrays import Array
from harness.core.cost import counts_evaluations
from harness.core.fit import with_warning
from harness.core.search.mode import Waypoint, path_from
from harness.core.search.survey import survey_modes
from harness.stats.posteriors.importance import ImportanceWeights, smoothed_weights

from ._shared.importance_check import heavy_tail_in_words, with_pareto_k, with_pareto_k_alone
from ._shared.log_densities import PROGRAM_BATCH, log_densities
from ._shared.options import require_positive

_MOST_PARAMETERS = 3000  # all paths' draws are held at once
_PATHS = 16  # a half of them then all end in the same of two modes one time in 128
_HISTORY_A_PARAMETER = 4  # the steps repeat their directions, and must span all
_HISTORY_RANGE = (30, 100)
_CANDIDATES = 15  # points of a path
_ELBO_DRAWS = 25
_LONGEST_CHANGE = 1e12  # of the gradient, over a step that is scaled to a curvature of 1
_WEIGHTED_DRAWS = 10_000  # of all paths together
_WIDENING = 3.0  # a twin's sds are 1 + this / √parameters times as large
_RESAMPLED_DRAWS = 4000
_UNWEIGHTED_DRAWS = 1000  # with hidden layers

_LEAST_EFFECTIVE_SIZE = 1000  # with less, the tails rest on a handful of draws, whatever k̂ says
# Between the halves. Their average is then off by about half as much.
_LARGEST_GAP = 0.5  # of a mean, in sds
_LARGEST_SD_RATIO = 1.5

_CURE = "Raise paths or history, or use a sampler such as nuts."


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

    def squared_distances(self, theta: Array) -> Array:
        """|u|² for each row of θ."""
        scaled = (theta - self.mean) / self.scales
        along = scaled @ self.basis
        unstretched = dtrsm(1.0, self.root, along.T, lower=True).T  # L⁻¹ along
        squares = np.vecdot(unstretched, unstretched)
        if len(self.root) == len(self.mean):  # nothing lies across the basis
            return squares
        across = scaled - along @ self.basis.T
        return squares + np.vecdot(across, across)

    def log_density(self, squared_distances: Array) -> Array:
        """At points with these |u|²."""
        log_volume = np.log(self.scales).sum() + np.log(self.root.diagonal()).sum()
        return -(squared_distances + len(self.mean) * math.log(2 * math.pi)) / 2 - log_volume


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
        log_q = _log_mixture([each.log_density(each.squared_distances(theta)) for each in normals])
        return with_pareto_k_alone(Fit.from_draws(model, theta), problem, theta, log_q)
    return survey_modes(problem).checked(_resampled_fit(problem, normals, rng))


def _normals_along(path: list[Waypoint], history: int) -> Iterator[_Normal]:
    """At points that thin out along the path, since its first steps are the longest."""
    n_parameters = len(path[0].theta)
    candidates = set(np.geomspace(1, len(path), _CANDIDATES).round() - 1)
    diagonal = np.ones(n_parameters)
    steps = deque(np.zeros((history, n_parameters)), maxlen=history)  # zeros have no effect
    changes = steps.copy()

    for place, point in enumerate(path):
        last = path[max(place - 1, 0)]
        step = point.theta - last.theta
        change = last.gradient - point.gradient  # of −log p
        curvature = step @ change
        if curvature > 0:
            # Scaling both leaves Σ as it is, and keeps short steps clear of rounding.
            steps.append(step / math.sqrt(curvature))
            changes.append(change / math.sqrt(curvature))
            diagonal = _next_diagonal(diagonal, steps[-1], changes[-1])
        if place in candidates:
            normal = _normal_at(point, diagonal, np.array(steps), np.array(changes))
            if normal is not None:
                yield normal


@np.errstate(all="ignore")
def _next_diagonal(diagonal: Array, step: Array, change: Array) -> Array:
    """The diagonal α from which Σ starts, after a step s over which the gradient changed by z.

    With s'z = 1, it is the paper's algorithm 3:

        1 / α ← a / α + z² − a (s / α)² / c,   where a = Σ α z² and c = Σ s² / α
    """
    if change @ change >= _LONGEST_CHANGE**2:
        return diagonal
    a = diagonal @ change**2
    relative_step = step / diagonal
    c = relative_step @ step
    return 1 / (a / diagonal + change**2 - a / c * relative_step**2)


@np.errstate(all="ignore")
def _normal_at(point: Waypoint, diagonal: Array, steps: Array, changes: Array) -> _Normal | None:
    """None if rounding leaves Σ no covariance. `steps` and `changes` are (history, parameters).

    In units of √diagonal, Σ differs from I only in the space that the steps and changes span.
    """
    scales = np.sqrt(diagonal)
    scaled_steps = steps / scales
    scaled_changes = changes * scales
    spanning = np.vstack([scaled_changes, scaled_steps])[: len(scales)]  # so many give a full basis
    try:
        basis = np.linalg.qr(spanning.T).Q
        root = np.linalg.cholesky(_bfgs_covariance(scaled_steps @ basis, scaled_changes @ basis))
    except np.linalg.LinAlgError:
        return None

    gradient = scales * point.gradient
    along = gradient @ basis
    newton_step = gradient + basis @ (root @ (along @ root) - along)
    normal = _Normal(point.theta + scales * newton_step, scales, basis, root)
    return normal if all(np.isfinite(part).all() for part in normal) else None


def _bfgs_covariance(steps: Array, changes: Array) -> Array:
    """What BFGS makes of I, after the steps S and the changes Z, one in each row.

    With R the upper triangle of S Z' and D its diagonal, that is the paper's compact form:

        V' V + W' D W,   where W = R⁻¹ S and V = I − Z' W
    """
    is_taken = steps.any(axis=1)
    steps = steps[is_taken]
    changes = changes[is_taken]
    products = steps @ changes.T
    w = dtrsm(1.0, products, steps)  # which reads the upper triangle alone
    v = np.eye(steps.shape[1]) - changes.T @ w
    return v.T @ v + (w.T * products.diagonal()) @ w


def _best_normal(problem: Problem, normals: Iterator[_Normal], rng: np.random.Generator) -> _Normal:
    """By the ELBO. All take the same random numbers, so that chance favours none."""
    u = rng.standard_normal((_ELBO_DRAWS, problem.model.n_parameters))
    squares = np.vecdot(u, u)

    def merit(normal: _Normal) -> tuple[int, float]:
        """A draw outside the model's support would make the ELBO −∞, so those are counted first."""
        theta = normal.at(u)
        with np.errstate(all="ignore"):
            log_ratios = log_densities(problem, theta) - normal.log_density(squares)
            is_inside = np.isfinite(log_ratios)
            return int(is_inside.sum()), float(log_ratios[is_inside].sum())

    return max(normals, key=merit)


def _draws_of(normals: list[_Normal], total: int, rng: np.random.Generator) -> Array:
    """At least `total`, in whole batches of each normal. Shape (normals, draws, parameters)."""
    batches = math.ceil(total / (len(normals) * PROGRAM_BATCH))
    shape = (batches * PROGRAM_BATCH, len(normals[0].mean))
    return np.array([normal.at(rng.standard_normal(shape)) for normal in normals])


def _widening(n_parameters: int) -> float:
    """Less for many parameters, among which a wide normal's draws would all get no weight."""
    return 1 + _WIDENING / math.sqrt(n_parameters)


@np.errstate(all="ignore")
def _log_mixture(log_densities_of_each: Sequence[Array]) -> Array:
    """log q of each draw, up to a constant. By hand, since SciPy's logsumexp is much slower."""
    terms = np.asarray(log_densities_of_each)
    peak = np.fmax(terms.max(axis=0), np.finfo(float).min)
    return peak + np.log(np.exp(terms - peak).sum(axis=0))


def _resampled_fit(problem: Problem, of_paths: list[_Normal], rng: np.random.Generator) -> Fit:
    """From each path's best normal."""
    widening = _widening(problem.model.n_parameters)
    twins = [(normal, normal._replace(scales=widening * normal.scales)) for normal in of_paths]
    draws = _draws_of([normal for pair in twins for normal in pair], _WEIGHTED_DRAWS, rng)
    theta = np.concatenate(draws)
    log_p = log_densities(problem, theta)

    log_q_of_each = []
    with np.errstate(all="ignore"):
        for normal, wider in twins:
            squares = normal.squared_distances(theta)
            log_q_of_each.append(normal.log_density(squares))
            log_q_of_each.append(wider.log_density(squares / widening**2))
    importance = smoothed_weights(log_p - _log_mixture(log_q_of_each))
    chosen = rng.permutation(importance.resampled(_RESAMPLED_DRAWS, rng))
    diagnostics = {"importance_ess": importance.effective_size}
    fitted = Fit.from_draws(problem.model, theta[chosen], diagnostics=diagnostics)

    fault = (
        heavy_tail_in_words(importance)
        or _few_draws_in_words(importance)
        or _disagreement_in_words(theta, log_p, log_q_of_each)
    )
    return with_warning(with_pareto_k(fitted, importance), f"{fault} {_CURE}" if fault else "")


def _few_draws_in_words(importance: ImportanceWeights) -> str:
    if importance.effective_size >= _LEAST_EFFECTIVE_SIZE:
        return ""
    return f"The weighted draws are worth only {importance.effective_size:.0f} independent ones."


def _disagreement_in_words(draws: Array, log_p: Array, log_q_of_each: list[Array]) -> str:
    """Each half of the paths is weighted on its own, and both must give the same means and sds.

    Single paths may well differ: those in a trap get no weight, and others share out the modes.
    The `draws` come normal by normal, and `log_q_of_each` has each normal's density at them all.
    """
    means = []
    sds = []
    n_paths = len(log_q_of_each) // 2
    middle = 2 * (n_paths // 2)  # twins stay together
    owners = np.arange(len(log_q_of_each)).repeat(len(draws) // len(log_q_of_each))
    halves = [(log_q_of_each[:middle], owners < middle), (log_q_of_each[middle:], owners >= middle)]
    for of_half, is_own in halves:
        theta = draws[is_own]
        log_ratios = log_p[is_own] - _log_mixture([log_q[is_own] for log_q in of_half])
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
