"""Sequential Monte Carlo with adaptive tempering, which also gives the model's evidence.

Del Moral, Doucet and Jasra (2006), with the schedule of Jasra et al. (2011) and Hamiltonian moves
tuned from the particles (Buchholz, Chopin and Jacob 2021), on blackjax. It infers any small model.

A cloud of particles is drawn from a wide reference q, and led to the posterior through the
distributions
    π_β(θ) ∝ q(θ)^(1 − β) p(y, θ)^β,    as β rises from 0 to 1

Each stage takes three steps:

1. Raise β by as much, δ, as leaves the weights w = (p / q)^δ an effective size of 70%.
2. Resample the particles by these weights.
3. Move them under the new distribution, until the copies of a particle have parted.

The cloud spans all modes while it is still wide, and the weights then share it out among them.
q integrates to 1, so the product of the stages' mean weights estimates the evidence:

    log p(y) = log ∫ p(y, θ) dθ ≈ Σ log mean(w)

Several clouds, the islands, do this independently, and must agree in their draws and evidence.

Departures from the papers, in `_shared/tempering/`:

- q is not the prior, which may be improper or unknown, but a wide mixture around the modes.
- Particles also jump between those modes, which evens out the resampling's noise in their shares.
- At β = 1 each particle gives several draws, a move apart.
"""

import math

import jax
import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax

from harness import Fit, InputError, Problem, Unsupported
from harness.base.arrays import Array
from harness.core.cost import counts_evaluations
from harness.core.search.survey import survey_modes
from harness.stats.posteriors.importance import ImportanceWeights

from ._shared.compilation.fallbacks import notes_fallbacks
from ._shared.options import require_positive
from ._shared.tempering.diagnosis import Island, diagnosed_fit, pooled_draws
from ._shared.tempering.moves import Cloud, Mover
from ._shared.tempering.reference import Reference, first_reference, reference_around

_MOST_PARAMETERS = 200  # the stages grow with their root, and so does the evidence's variance
_MOST_MIRRORED_PARAMETERS = 50
_PARTICLES = 250
_MIRRORED_PARTICLES = 50  # hidden layers take many more steps, and costlier ones
_FEWEST_PARTICLES = 10

_KEPT_SHARE = 0.7  # the effective size that a stage's weights leave
_MOST_STAGES = 200  # the last one then goes all the way, and the islands will disagree
_LEAST_RISE = 1e-300  # of β
_DRAWS_A_PARTICLE = 4

# Copies have parted once their correlation with where they began is below this.
_PARTED = 0.3
_PARTED_AT_THE_END = 0.2
_PATIENCE_AT_THE_END = 4  # times the option `moves`


@notes_fallbacks
@counts_evaluations
def fit(problem: Problem, *, particles: int | None = None, islands: int = 4, moves: int = 4) -> Fit:
    """Sample the posterior, and report the log of the evidence as the diagnostic `log_evidence`.

    Args:
        particles: of each island; 250, or 50 with hidden layers. Each gives four draws.
        islands: the independent runs, at least two.
        moves: the most that a stage takes; it ends sooner once the copies have parted. Up to four
            times as many follow at β = 1, before the first draw.
    """
    model = problem.model
    if particles is None:
        particles = _MIRRORED_PARTICLES if model.has_mirrored_modes else _PARTICLES
    require_positive(moves=moves)
    if islands < 2 or particles < _FEWEST_PARTICLES:
        raise InputError(
            f"Give at least 2 islands, which check each other, and {_FEWEST_PARTICLES} particles; "
            f"got {islands} and {particles}."
        )
    most = _MOST_MIRRORED_PARAMETERS if model.has_mirrored_modes else _MOST_PARAMETERS
    if model.n_parameters > most:
        raise Unsupported(
            f"Tempering {model.n_parameters:,} parameters would take too long; the limit for such "
            f"a model is {most}. Try nuts, or mile for a network."
        )

    rng = np.random.default_rng(problem.seed)
    survey = survey_modes(problem)
    reference = first_reference(problem, survey)
    runs = [_run_island(problem, reference, particles, moves, rng) for _ in range(islands)]
    if not reference.covers(pooled_draws(runs)):
        # The weights cannot count mass that the reference hardly reaches, so the evidence would
        # be too low on every island. The curvature at a kink, for one, gives too narrow a start.
        reference = reference_around(pooled_draws(runs))
        runs = [_run_island(problem, reference, particles, moves, rng) for _ in range(islands)]
    return survey.checked(diagnosed_fit(problem, reference, runs))


def _run_island(
    problem: Problem, reference: Reference, particles: int, moves: int, rng: np.random.Generator
) -> Island:
    """Temper one cloud from the reference to the posterior, and draw."""
    mover = Mover(problem, reference, rng)
    beta = 0.0
    log_evidence = 0.0
    stages = 0
    with jax.enable_x64(True):
        cloud = mover.cloud_at(reference.draw(particles, rng))
        _require_a_density(cloud)
        while beta < 1:
            stages += 1
            rise = 1 - beta
            if stages < _MOST_STAGES:
                rise = _largest_rise(cloud.log_ratios, at_most=rise)
            beta = 1.0 if rise == 1 - beta else beta + rise

            log_weights = rise * cloud.log_ratios
            log_evidence += logsumexp(log_weights) - np.log(particles)
            cloud = cloud.take(_weights(log_weights).resampled(particles, rng))
            if beta < 1:
                cloud = _moved_apart(mover, cloud, beta, moves, _PARTED)

        log_p_on_arrival = cloud.log_p
        cloud = _moved_apart(mover, cloud, beta, _PATIENCE_AT_THE_END * moves, _PARTED_AT_THE_END)
        kept = []
        for _ in range(_DRAWS_A_PARTICLE):
            moved = mover.move(cloud, beta)
            cloud = moved.cloud
            kept.append(moved)

    return Island(
        theta=np.stack([moved.cloud.theta for moved in kept], axis=1),
        log_p=np.stack([moved.cloud.log_p for moved in kept], axis=1),
        acceptance=np.stack([moved.acceptance for moved in kept], axis=1),
        diverged=np.stack([moved.diverged for moved in kept], axis=1),
        log_p_on_arrival=log_p_on_arrival,
        log_evidence=float(log_evidence),
        stages=stages,
    )


def _require_a_density(cloud: Cloud) -> None:
    if not np.isfinite(cloud.log_p).any():
        raise Unsupported(
            "The density is not finite at any of an island's first particles. State a parameter's "
            "bounds by its support or a transform, so that all real values are allowed."
        )


def _weights(log_weights: Array) -> ImportanceWeights:
    """As they are: smoothing them would bias the evidence."""
    return ImportanceWeights(softmax(log_weights), pareto_k=math.nan)


def _largest_rise(log_ratios: Array, at_most: float) -> float:
    """The δ at which the weights exp(δ × log ratio) keep their share of the effective size."""
    usable = log_ratios[np.isfinite(log_ratios)]  # the others have no weight at any δ
    below_highest = usable - usable.max()

    def surplus(rise: float) -> float:
        weights = np.exp(rise * below_highest)
        effective_size = weights.sum() ** 2 / (weights @ weights)
        return float(effective_size / len(usable) - _KEPT_SHARE)

    if surplus(at_most) >= 0:
        return at_most
    if surplus(_LEAST_RISE) <= 0:  # some densities are as low as a float can be
        return _LEAST_RISE
    # δ may be of any order of magnitude, so the search is for its log.
    bounds = np.log([_LEAST_RISE, at_most])
    return math.exp(brentq(lambda log_rise: surplus(math.exp(log_rise)), *bounds, xtol=0.001))


def _moved_apart(mover: Mover, cloud: Cloud, beta: float, moves: int, correlation: float) -> Cloud:
    """Move until neither a parameter nor the density tells much of where a particle began."""
    before = np.column_stack([cloud.theta, cloud.log_p])
    for _ in range(moves):
        cloud = mover.move(cloud, beta).cloud
        after = np.column_stack([cloud.theta, cloud.log_p])
        if _correlations(before, after).max() < correlation:
            break
    return cloud


def _correlations(before: Array, after: Array) -> Array:
    """Of each column with itself. NaN where it does not vary."""
    with np.errstate(all="ignore"):
        products = (before - before.mean(axis=0)) * (after - after.mean(axis=0))
        return products.mean(axis=0) / (before.std(axis=0) * after.std(axis=0))
