"""NUTS in coordinates that make the posterior round, learnt from its draws and their gradients.

Seyboldt, Carlson and Carpenter (2026), whose sampler is nutpie. It infers any model.

`nuts.py` explains the sampler, whose kernel here is blackjax's. Its paths are short where the
posterior is about standard normal, so it runs on u, with

    θ = m + L u

L is chosen to make the Fisher divergence E |∇log p(u) + u|² least. Then L L' is the geometric mean
of the draws' covariance and the inverse of their gradients'. `_shared/sampling/whitening.py`
computes it. Gradients tell so much that a few dozen draws often suffice, where a covariance alone
takes hundreds.

1. The chains start around the modes that a survey finds, twice as widely as the curvature there
   suggests, which also gives the first L. Where there is no mode, they start at random points.
2. They run in windows of 25, 50, 100, ... draws, and L is estimated anew after each. This ends once
   a new L would hardly lower the divergence.
3. A last window tunes the step size alone.
4. They sample. If paths diverge, they begin again with a shorter step, at most twice.

nutpie has no steps 1 and 4, and a warm-up of fixed length for each chain alone. Here the chains
that start at the same mode pool their draws, and share L and the step size.
"""

import math
from collections.abc import Sequence

import jax
import numpy as np

from harness import Fit, Model, Problem, Unsupported
from harness.core.chains import has_too_many_divergences
from harness.core.cost import counts_evaluations, spent_after_warmup
from harness.core.search.survey import survey_modes

from ._shared.compilation.ascent import quick_survey
from ._shared.compilation.fallbacks import notes_fallbacks
from ._shared.options import require_draws_and_target, require_positive
from ._shared.sampling.divergences import Transitions, depth_limit_cure, diagnosed_fit
from ._shared.sampling.teams import starting_teams
from ._shared.sampling.whitened_chains import BLOCK_DRAWS, WhitenedChains
from ._shared.sampling.whitening import DRAWS_A_PARAMETER, estimated_whitening, fisher_divergence

_MOST_NETWORK_PARAMETERS = 300

_FIRST_WINDOW = 25
_STEP_SIZE_WINDOW = 50
_NEGLIGIBLE_GAIN = 1.0  # the divergence of one direction that is 1.6 times too wide or too narrow
_ROUND_DIVERGENCE = 0.1  # for each parameter: that of sds which are 17% off

_PATH_LENGTHS = (3, 7, 15, 31)
_HALF_A_TURN = 1.03 * math.pi  # with a margin, since no posterior is quite round
_MOST_LENGTHENING = 1.3  # of the step. It lowers the acceptance from 0.8 to about 0.67

_TARGET_ACCEPTS = (0.8, 0.95, 0.99)


@notes_fallbacks
@counts_evaluations
def fit(
    problem: Problem,
    *,
    draws: int | None = None,
    warmup: int | None = None,
    chains: int = 4,
    target_accept: float | None = None,
    max_depth: int = 10,
) -> Fit:
    """Sample the posterior.

    Args:
        draws: kept of each chain; 500, or 1,000 where the model may have a funnel.
        warmup: the most draws of each chain from which L is learnt; 800, or 400 with hidden
            layers. It stops sooner once L has settled.
        chains: each starts from a point of its own.
        target_accept: the mean probability of acceptance; a higher one gives shorter steps. By
            default 0.8, then 0.95 and 0.99 if paths diverge.
        max_depth: the most doublings of a path, which then has 2^max_depth − 1 steps.
    """
    model = problem.model
    if draws is None:
        draws = 1000 if model.may_have_funnel else 500
    if warmup is None:
        warmup = 400 if model.hidden else 800
    require_positive(warmup=warmup, chains=chains, max_depth=max_depth)
    targets = _TARGET_ACCEPTS if target_accept is None else (target_accept,)
    require_draws_and_target(draws, targets[0])
    if model.hidden and model.n_parameters > _MOST_NETWORK_PARAMETERS:
        raise Unsupported(
            f"No one map makes a large network's posterior round. This has {model.n_parameters:,} "
            f"parameters, and the limit is {_MOST_NETWORK_PARAMETERS}. Use mile."
        )

    # A network's survey is a single climb, which does not repay compiling.
    survey = quick_survey(problem) if model.has_own_units else survey_modes(problem)
    rng = np.random.default_rng(problem.seed)
    of_teams = []
    for start in starting_teams(survey, chains, rng):
        team = WhitenedChains(problem, start.theta, start.whitening, max_depth, rng)
        is_round = _learn_whitening(team, warmup, targets[0])
        of_teams.append(_sample(team, model, draws, targets, is_round))
    transitions = jax.tree.map(lambda *parts: np.concatenate(parts), *of_teams)
    spent_after_warmup(transitions.leapfrogs.sum())

    cure = depth_limit_cure(transitions.leapfrogs, max_depth)
    return survey.checked(diagnosed_fit(problem, transitions, cure))


def _learn_whitening(team: WhitenedChains, warmup: int, target_accept: float) -> bool:
    """Improve the map in ever longer windows, until it settles or the warm-up is over.

    Returns whether it has made the posterior about standard normal.
    """
    n_parameters = len(team.whitening.shift)
    for length in _window_lengths(warmup):
        window = team.tune(length, target_accept)
        theta = window.transitions.theta
        estimate = estimated_whitening(theta, window.gradients, team.whitening)
        before = fisher_divergence(team.whitening, theta, window.gradients)
        after = fisher_divergence(estimate, theta, window.gradients)
        if after < before:
            team.whitening = estimate

        # From few draws an estimate may gain nothing just because it is poor.
        is_reliable = len(team) * length >= DRAWS_A_PARAMETER * n_parameters
        possible_gain = before - after if is_reliable else before
        if possible_gain < _NEGLIGIBLE_GAIN:
            break
    return min(before, after) < _ROUND_DIVERGENCE * n_parameters


def _window_lengths(warmup: int) -> list[int]:
    """They double, and the last takes all that is left."""
    lengths = []
    length = _FIRST_WINDOW
    left = warmup
    while left >= length + 2 * length:  # there is room for the next one too
        lengths.append(length)
        left -= length
        length *= 2
    return [*lengths, left]


def _sample(
    team: WhitenedChains, model: Model, draws: int, targets: Sequence[float], is_round: bool
) -> Transitions:
    """The draws at the first of the target acceptances whose paths do not diverge, or the last."""
    *earlier_targets, last_target = targets
    for target_accept in earlier_targets:
        team.tune(_STEP_SIZE_WINDOW, target_accept)
        if is_round:
            team.step_size = _fitted_to_half_a_turn(team.step_size)
        transitions = _sample_unless_diverging(team, model, draws)
        if transitions is not None:
            return transitions
    team.tune(_STEP_SIZE_WINDOW, last_target)
    return team.sample(draws).transitions


def _fitted_to_half_a_turn(step_size: float) -> float:
    """The step size, lengthened if paths of such steps would end just short of their U-turn.

    On a standard normal a leapfrog step turns every coordinate by the angle 2 asin(ε/2), and a path
    stops once it has turned by π. It has 3, 7, 15, ... steps, so one that falls just short costs
    twice as much. If the doubling carries it past 2π, it even circles on for hundreds of steps.
    """
    for steps in _PATH_LENGTHS:
        fitting = 2 * math.sin(_HALF_A_TURN / steps / 2)
        if step_size < fitting < _MOST_LENGTHENING * step_size:
            return fitting
    return step_size


def _sample_unless_diverging(team: WhitenedChains, model: Model, draws: int) -> Transitions | None:
    """None as soon as so many paths have diverged that the fit would be marked."""
    stretches = []
    divergences = 0
    for done in range(0, draws, BLOCK_DRAWS):
        stretch = team.sample(min(BLOCK_DRAWS, draws - done)).transitions
        divergences += int(stretch.diverged.sum())
        if has_too_many_divergences(model, divergences, len(team) * draws):
            return None
        stretches.append(stretch)
    return jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *stretches)
