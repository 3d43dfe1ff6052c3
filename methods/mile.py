"""Microcanonical Langevin ensembles on blackjax: several chains, each from an optimum of its own.

Sommer et al. (2025), with the dynamics of Robnik et al. (2023). It infers any model.

A particle moves through the d parameters at constant speed, in a direction u of length 1. The
gradient can only turn it:

    dθ/dt = u
    du/dt = (I − u u') ∇log p(θ | y) / (d − 1)

It passes each place as often as the posterior says. With each step, a little noise is added to u,
so that the direction is forgotten over a distance L. The steps are blackjax's integrator's.

No step is corrected by a Metropolis test, as the paths of `mams.py` are. So each costs the same,
and the draws have a bias. Exact dynamics would keep the energy E constant. The warm-up steers the
step size, in `_shared/sampling/unadjusted_steps.py`, until the mean of ΔE² / d is `energy_error`,
which bounds that bias. If the kept steps' errors are far larger, as in a funnel, the fit is marked.

Where the model has mirrored modes, each chain stays near one of them. R-hat is then high and the
fit is marked, however well the chains predict together.

Departures from the paper:

- The particle moves in coordinates that the warm-up learns, and its spread in them sets L. They are
  those of `_shared/sampling/whitening.py`, or with hidden layers each parameter over its sd.
- Without hidden layers, chains that start at one mode are tuned together.
- The step size is steered to the energy error directly.
- With hidden layers it takes leapfrog steps, which cost one gradient and not two, and are about as
  long where ReLUs make the density rough.
"""

import math
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from blackjax.mcmc.integrators import IntegratorState

from harness import Fit, Model, Problem
from harness.base.arrays import Array
from harness.core.chains import with_chain_diagnostics
from harness.core.cost import counts_evaluations, spend, spent_after_warmup
from harness.core.fit import with_warning
from harness.core.search.survey import survey_modes

from ._shared.compilation.fallbacks import notes_fallbacks
from ._shared.options import require_positive
from ._shared.sampling.microcanonical import (
    LEAPFROG,
    MCLACHLAN,
    Visits,
    dimensions_for,
    improved_whitening,
    joined,
    last_visits,
    points_at,
    random_directions,
    stacked,
    visits_at,
    visits_of,
)
from ._shared.sampling.teams import Team, starting_teams
from ._shared.sampling.unadjusted_steps import (
    BLOCK_STEPS,
    STEPS_A_DRAW,
    Dynamics,
    Tuning,
    run_block,
)
from ._shared.sampling.warm_start import warm_start
from ._shared.sampling.whitening import Whitening

_MOST_DRAWS = 4000  # of all chains together

_FIRST_STEP_SIZE = 0.005
_GAIN = 0.02  # how fast the warm-up steers the step size
_TRIAL_BLOCKS = 4  # after the warm-up, at a fixed step size
_ERROR_ORDER = 6  # ΔE² grows as this power of the step size
_LEAST_VARIANCE = 1e-30  # so that a parameter that has not moved still has a scale

# Energy errors, as multiples of the wanted one.
_FIRST_ERROR = 5  # the warm-up begins by allowing this, as in the paper
_TIGHTENING_SHARE = 0.8  # of the warm-up, over which that allowance ends
_MOST_SAMPLING_ERROR = 5  # beyond that, the fit is marked

_TOO_BIASED = (
    "The steps' energy error is {excess:.0f} times energy_error, so the draws may be biased, or "
    "miss a narrow part of the posterior. Use mams or nuts, or lower energy_error."
)
_UNMIXED = (
    "Its chains sample different modes; on a network, more chains help more than longer ones."
)


class _Budget(NamedTuple):
    """The options of `fit`, which explains them."""

    chains: int
    warmup: int
    steps: int
    energy_error: float


_ONE_MODE_BUDGET = _Budget(chains=4, warmup=2000, steps=5000, energy_error=0.0005)
# Of all parameters together, since their biases add up. It shifts a normal's log density by 0.1 sd.
_MOST_TOTAL_ERROR = 0.01
# Here it matters more to see much of the posterior than to keep the steps' bias small.
_MANY_MODES_BUDGET = _Budget(chains=8, warmup=10_000, steps=10_000, energy_error=0.1)


class _Block(NamedTuple):
    """The outcome of a block of steps. For a team, the shapes begin with its chains."""

    visits: Visits
    step_size: Array  # at the end
    mean_error: Array  # of ΔE² / d


class _Draws(NamedTuple):
    """What is kept of the chains."""

    theta: Array  # (chains, draws, parameters)
    mean_error: Array  # (chains,)


@notes_fallbacks
@counts_evaluations
def fit(
    problem: Problem,
    *,
    chains: int | None = None,
    warmup: int | None = None,
    steps: int | None = None,
    energy_error: float | None = None,
) -> Fit:
    """For each chain: climb to an optimum unless there may be a funnel, tune the steps, and sample.

    Args:
        chains: 4, or 8 where the model has mirrored modes, as one with hidden layers does.
        warmup: the steps that tune each chain; 2,000, or there 10,000. It takes at least 1,000.
        steps: of each chain after those; 5,000, or there 10,000.
        energy_error: the variance of a step's change in energy, for each parameter; 0.0005 and
            at most 0.01 for all together, or there 0.1. A larger one gives longer steps and more
            bias.
    """
    require_positive(chains=chains, warmup=warmup, steps=steps, energy_error=energy_error)
    model = problem.model
    usual = _usual_budget(model)
    budget = _Budget(
        chains=chains or usual.chains,
        warmup=warmup or usual.warmup,
        steps=steps or usual.steps,
        energy_error=energy_error or usual.energy_error,
    )

    rng = np.random.default_rng(problem.seed)
    survey = survey_modes(problem)
    of_teams = []
    for team in starting_teams(survey, budget.chains, rng):
        with jax.enable_x64(not model.hidden):
            sampler = _Sampler(problem, team, rng)
            tuning = sampler.warm_up(budget)
            if not model.has_mirrored_modes:
                tuning = sampler.shortened_to_budget(tuning)
            of_teams.append(sampler.sample(tuning, budget.steps))
    kept = joined(of_teams, axis=0)

    thinning = math.ceil(budget.chains * kept.theta.shape[1] / _MOST_DRAWS)
    mean_error = kept.mean_error.mean()
    fitted = Fit.from_draws(
        model, kept.theta[:, ::thinning], diagnostics={"energy_error": mean_error}
    )
    cure = _UNMIXED if model.has_mirrored_modes else "Raise steps."
    fitted = with_chain_diagnostics(fitted, problem, cure)
    excess = mean_error / budget.energy_error
    if excess > _MOST_SAMPLING_ERROR and not model.hidden:  # whose budget accepts a bias
        fitted = with_warning(fitted, _TOO_BIASED.format(excess=excess))
    return survey.checked(fitted)


def _usual_budget(model: Model) -> _Budget:
    if model.has_mirrored_modes:
        return _MANY_MODES_BUDGET
    energy_error = min(_ONE_MODE_BUDGET.energy_error, _MOST_TOTAL_ERROR / model.n_parameters)
    return _ONE_MODE_BUDGET._replace(energy_error=energy_error)


class _Sampler:
    """Moves the chains of one team on from where they stand, a block of steps at a time."""

    def __init__(self, problem: Problem, team: Team, rng: np.random.Generator) -> None:
        self._model = problem.model
        self._rng = rng
        self._dtype: type
        if self._model.hidden:  # its gradients are costly, so take fewer of them, with fewer digits
            stages = LEAPFROG
            self._dtype = np.float32
            self._whitening = _scaling_by(np.ones(self._model.n_parameters))
        else:
            stages = MCLACHLAN
            self._dtype = np.float64
            self._whitening = team.whitening
        density, self._data = problem.density(self._dtype)
        self._dynamics = Dynamics(density, stages)

        starts = team.theta.astype(self._dtype)
        optima = [warm_start(self._model, density, each, self._data, rng) for each in starts]
        self._places = visits_at(problem, optima)
        self._dimensions = dimensions_for(self._model.n_parameters)
        self._directions = random_directions((len(starts), self._dimensions), rng)

    def warm_up(self, budget: _Budget) -> Tuning:
        """Steer the step size throughout, and rescale after each of the first three quarters."""
        tuning = Tuning(
            step_size=_FIRST_STEP_SIZE,
            decoherence_length=self._dimensions**0.5,
            energy_error=budget.energy_error,
            gain=_GAIN,
        )
        blocks = max(budget.warmup // BLOCK_STEPS, 4)  # at least one for each quarter
        quarter = blocks // 4

        visits = []
        for index in range(blocks):
            earliness = max(1 - index / (_TIGHTENING_SHARE * blocks), 0)
            allowed_error = budget.energy_error * _FIRST_ERROR**earliness
            block = self._advance(tuning._replace(energy_error=allowed_error))
            tuning = tuning._replace(step_size=np.exp(np.log(block.step_size).mean()))
            visits.append(block.visits)
            if len(visits) in (quarter, 2 * quarter, 3 * quarter):
                tuning = self._rescaled(tuning, joined(visits[-quarter:], axis=1))
        return tuning._replace(gain=0.0)

    def shortened_to_budget(self, tuning: Tuning) -> Tuning:
        """Try the step size as it will be used, and shorten it if its errors are too large.

        Steering shortens a step wherever the posterior is narrow, which a fixed one cannot do.
        """
        for _ in range(_TRIAL_BLOCKS):
            excess = self._advance(tuning).mean_error.mean() / tuning.energy_error
            shortening = max(excess, 1) ** (1 / _ERROR_ORDER)
            tuning = tuning._replace(step_size=tuning.step_size / shortening)
        return tuning

    def sample(self, tuning: Tuning, steps: int) -> _Draws:
        """At least so many steps of each chain."""
        thetas = []
        errors = []
        for _ in range(math.ceil(steps / BLOCK_STEPS)):
            block = self._advance(tuning)
            thetas.append(block.visits.theta)
            errors.append(block.mean_error)
        after_first_draw = len(thetas) * BLOCK_STEPS - STEPS_A_DRAW
        spent_after_warmup(len(self._directions) * after_first_draw * len(self._dynamics.stages))
        return _Draws(np.concatenate(thetas, axis=1), np.mean(errors, axis=0))

    def _rescaled(self, tuning: Tuning, visits: Visits) -> Tuning:
        """Take the map that these visits suggest, and L = √(Σ variances), their radius in u."""
        if self._model.has_mirrored_modes:
            variances = visits.theta.var(axis=(0, 1), dtype=float) + _LEAST_VARIANCE
            # Divided by their mean, so that the step size found so far still fits.
            whitening = _scaling_by(np.sqrt(variances / variances.mean()))
        else:
            whitening = improved_whitening(visits, self._whitening)
        mean_variance = whitening.to_u(visits.theta).var(axis=(0, 1)).mean() + _LEAST_VARIANCE
        radius = np.sqrt(self._dimensions * mean_variance)
        self._whitening = whitening
        return tuning._replace(decoherence_length=radius)

    def _advance(self, tuning: Tuning) -> _Block:
        """One block of each chain."""
        points = points_at(self._places, self._whitening, self._rng)
        starts = IntegratorState(
            points.position, self._directions, points.logdensity, points.logdensity_grad
        )
        # Another type of number would be compiled anew.
        in_precision = partial(np.asarray, dtype=self._dtype)
        starts = jax.tree.map(in_precision, starts)
        whitening = jax.tree.map(in_precision, self._whitening)
        for_loop = jax.tree.map(in_precision, whitening.for_loops())
        tuning = jax.tree.map(in_precision, tuning)
        run = run_block.for_rows(self._dynamics.density, self._data.n_rows)

        of_chains = []
        for start in map(IntegratorState, *starts):
            noise = self._rng.standard_normal((BLOCK_STEPS, self._dimensions), self._dtype)
            block = run(self._dynamics, start, noise, for_loop, tuning, self._data)
            of_chains.append(jax.tree.map(np.asarray, block))
            spend(BLOCK_STEPS * len(self._dynamics.stages))
        draws = stacked(of_chains)

        states = draws.state
        visits = visits_of(states.position, states.logdensity, states.logdensity_grad, whitening)
        self._places = last_visits(visits)
        self._directions = states.momentum[:, -1]
        return _Block(visits, draws.step_size[:, -1], draws.mean_error[:, -1])


def _scaling_by(scales: Array) -> Whitening:
    """A map without any direction to stretch, so that it adds nothing to the cost of a step."""
    no_directions = np.empty((len(scales), 0))
    return Whitening(np.zeros_like(scales), scales, no_directions, stretches=np.empty(0))
