"""Where a sampler's chains or an optimiser begin. Each function gives (count, parameters)."""

from itertools import cycle, islice

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.core.cost import spend
from harness.core.search.mode import Mode, Searchable, climb_from
from harness.core.search.survey import Survey, survey_modes

_STARTS_TRIED = 20
_ITERATIONS = 100  # of L-BFGS, for a point that need only lie near a mode
_ROUNDS = 2  # of fitting a network's weights and then its noise
_LEAST_NOISE_SHARE = 0.01  # of the sd before a round, since a network may fit every row exactly


def dispersed_starts(problem: Searchable, count: int, rng: np.random.Generator) -> Array:
    """Random points with a finite density and gradient, far enough apart to find other modes."""
    return np.array([_start_with_a_gradient(problem, rng) for _ in range(count)])


def spread_starts(survey: Survey, count: int, rng: np.random.Generator) -> Array:
    """Starts for a sampler that travels too slowly to come from far away.

    They are the model's own random points. In a model with units of its own, those may lie any
    distance from the posterior. So the starts are drawn around its main modes in turn, if any.
    """
    problem = survey.problem
    modes = survey.main_modes if problem.model.has_own_units else []
    if not modes:
        return np.array([problem.starting_point(rng) for _ in range(count)])
    return np.array([start_around(problem, mode, rng) for mode in islice(cycle(modes), count)])


def start_around(
    problem: Searchable, mode: Mode, rng: np.random.Generator, sds: float = 1.0
) -> Array:
    """One draw of the normal at the mode, made `sds` times as wide. Shape (parameters,)."""
    theta = mode.theta + sds * mode.root @ rng.standard_normal(len(mode.theta))
    # The normal at the mode may reach further than the density is finite.
    return theta if _has_gradient(problem, theta) else mode.theta


def starts_near_a_mode(problem: Searchable, count: int, rng: np.random.Generator) -> Array:
    """Points at which the model already fits. Where it has no mode, they are dispersed."""
    if not problem.model.may_have_funnel:
        starts = dispersed_starts(problem, count, rng)
        return np.array([_climbed(problem, start) for start in starts])
    survey = survey_modes(problem)
    if not survey.modes:
        return dispersed_starts(problem, count, rng)
    return spread_starts(survey, count, rng)


def _climbed(problem: Searchable, theta: Array) -> Array:
    """The point near a mode that a short climb from `theta` reaches.

    The weights and the noise take turns. Together they could drive the noise sd to 0.
    """
    model = problem.model
    noise = model.noise_columns
    if not len(noise):
        return climb_from(problem, theta, _ITERATIONS).theta

    weights = np.delete(np.arange(model.n_parameters), noise)
    log_noise_sds = noise[: model.outputs]
    for _ in range(_ROUNDS):
        theta = climb_from(problem, theta, _ITERATIONS, weights).theta
        lowest = theta[log_noise_sds] + np.log(_LEAST_NOISE_SHARE)
        theta = climb_from(problem, theta, _ITERATIONS, noise).theta
        theta[log_noise_sds] = np.maximum(theta[log_noise_sds], lowest)
    return theta


def _start_with_a_gradient(problem: Searchable, rng: np.random.Generator) -> Array:
    for _ in range(_STARTS_TRIED):
        theta = problem.starting_point(rng)
        if _has_gradient(problem, theta):
            return theta
    raise InputError(
        "The model's gradient is not finite at any start. Look for a root or a log of 0, also in "
        "the branch of a jnp.where that is not taken."
    )


def _has_gradient(problem: Searchable, theta: Array) -> bool:
    """Whether the density and its gradient are both finite at `theta`."""
    density, data = problem.density()
    spend(1)
    log_density, gradient = density.value_and_gradient(theta, data)
    return bool(np.isfinite(log_density) and np.isfinite(gradient).all())
