"""The Laplace approximation: a normal at the posterior's mode, with Gauss-Newton curvature.

MacKay (1992). It infers the task's model, with a full covariance. To second order around its mode,
the log posterior is that of a normal:

    posterior ≈ N(mode, H⁻¹),   H = −∇² log p(y, weights | x) at the mode

Where the model is linearisable, H is the Gauss-Newton matrix, which needs first derivatives only
and is never negative:

    H = prior precision + Σ λ J Jᵀ,   summed over the rows

J is the gradient of the output's weighted sum in the weights, and λ the precision with which a row
tells of that sum. Any other model, such as a NumPyro program, gets the exact Hessian over its
unconstrained parameters.

Departures:

- Predictions linearise that sum in the weights (Immer et al. 2021), since weight draws pushed
  through hidden layers predict far from the data. Without hidden layers it is linear already.
- Unknown noise is set to the mode of its posterior under the Laplace evidence, in turns with the
  weights.

It sees one mode, the heaviest that a search finds, and knows nothing of skew or of tails. So it
tests itself as `_shared/importance_check.py` explains. This file has the case of one output;
`_shared/linearised/` has that of several, the Jacobian and the predictions.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from harness import Fit, Model, Problem, Unsupported
from harness.base.arrays import Array
from harness.core.cost import counts_evaluations, spend
from harness.core.networks.network import Network, require_network
from harness.core.search.survey import survey_modes

from ._shared.gaussians.moments import tangent
from ._shared.gaussians.noise import choose_noise_sd, noise_note, stated_noise_sd, weight_prior
from ._shared.gaussians.predictions import exact_draws
from ._shared.importance_check import CHECKED_DRAWS, NormalDraws, with_importance_check
from ._shared.linearised.check import with_check_of_weights
from ._shared.linearised.jacobian import linearise
from ._shared.linearised.predictions import OneOutput, SeveralOutputs
from ._shared.linearised.several_outputs import approximate_several_outputs
from ._shared.options import require_positive

# The time grows as the cube of the weights. Several outputs factor H far less often.
_MOST_WEIGHTS = 3000
_MOST_WEIGHTS_OF_OUTPUTS = 5000
_ROWS_A_BLOCK = 1024  # bounds the memory that the Jacobian takes

_FIRST_NOISE_SHARE = 0.3  # of the targets' sd: a start that puts most of y down to the inputs
_STEPS_A_ROUND = 20
_LEAST_GAIN = 1e-8  # in nats: a step that gains less ends the round

# The damping is in units of the prior's precision.
_FIRST_DAMPING = 1e-3
_DAMPING_RISE = 4  # after a step that fails
_DAMPING_FALL = 3  # after one that succeeds
_MOST_DAMPING = 1e4  # times the largest curvature: if so short a step fails, none will succeed

# The search has settled once a round gains and changes less than this.
_NATS_A_WEIGHT = 1e-3
_RELATIVE_NOISE_CHANGE = 0.01

_CURE = "Use fullrank-vi, which fits the whole bulk, or a sampler such as nuts."


@counts_evaluations
def fit(problem: Problem, *, rounds: int = 30) -> Fit:
    """Find the mode, and the curvature there.

    Args:
        rounds: the most rounds, each of some steps on the weights and then a new noise sd.
    """
    require_positive(rounds=rounds)
    _refuse_too_many_weights(problem.model)
    if problem.model.is_linearisable:
        return _fit_by_gauss_newton(problem, rounds)
    return _fit_by_exact_hessian(problem)


def _refuse_too_many_weights(model: Model) -> None:
    most = _MOST_WEIGHTS if model.outputs == 1 else _MOST_WEIGHTS_OF_OUTPUTS
    if model.n_weights > most:
        raise Unsupported(
            f"A full covariance is kept for up to {most:,} weights; "
            f"the model has {model.n_weights:,}."
        )


def _fit_by_exact_hessian(problem: Problem) -> Fit:
    if problem.model.hidden:  # whose Hessian at a mode is seldom positive definite
        require_network(problem.model).require_constant_noise()
    if problem.model.has_mirrored_modes:
        raise Unsupported("It linearises hidden layers, and cannot reach those of a program.")
    survey = survey_modes(problem)
    mode = survey.heaviest
    if mode is None:
        raise Unsupported(
            "No mode of the posterior was found. A centred hierarchy, for one, has none. Try nuts."
        )
    draws = NormalDraws.of(mode.theta, mode.root, CHECKED_DRAWS, problem.seed)
    approximation = Fit.from_draws(problem.model, draws.theta)
    return survey.checked(with_importance_check(approximation, problem, draws, _CURE))


def _fit_by_gauss_newton(problem: Problem, rounds: int) -> Fit:
    network = require_network(problem.model)
    posterior: OneOutput | SeveralOutputs
    if network.outputs == 1:
        posterior, has_settled = _approximate_one_output(network, problem, rounds)
    else:
        posterior, has_settled = approximate_several_outputs(network, problem, rounds)

    weights = None
    if network.outputs == 1 or not network.hidden:
        weights = exact_draws(posterior.mode, posterior.root, problem.seed)
    unsettled = "" if has_settled else f"The mode had not settled after {rounds} rounds."
    approximation = Fit(
        predict=posterior.predict,
        weights=weights,
        sample_joint=posterior.sample_joint,
        sample_mean=posterior.sample_mean,
        uncertainty=posterior.uncertainty,
        converged=has_settled,
        note=f"{unsettled} {noise_note(network)}".strip(),
    )
    return with_check_of_weights(approximation, problem, posterior, _CURE)


def _approximate_one_output(
    network: Network, problem: Problem, rounds: int
) -> tuple[OneOutput, bool]:
    """The normal at the mode, and whether the weights and the noise settled within `rounds`."""
    noise_sd = _first_noise_sd(network, problem.y)
    weights = _first_weights(network, noise_sd, problem.seed)
    for _ in range(rounds):
        weights, gain = _climb(network, problem, weights, noise_sd)
        earlier_sd = noise_sd
        if network.infers_noise:
            noise_sd = _best_noise_sd(network, problem, weights, noise_sd)
        has_noise_settled = abs(noise_sd - earlier_sd) <= _RELATIVE_NOISE_CHANGE * noise_sd
        has_settled = has_noise_settled and gain < _NATS_A_WEIGHT * len(weights)
        if has_settled:
            break
    root = _covariance_root(network, problem, weights, noise_sd)
    return OneOutput(network, weights, root, noise_sd), bool(has_settled)


# ---- The curvature


class _Expansion(NamedTuple):
    """The log likelihood to second order, with each weight in units of its prior sd.

    In those units the prior's precision is I, so H = I + curvature.
    """

    gradient: Array  # (weights,)
    curvature: Array  # (weights, weights)


def _gauss_newton(
    network: Network, problem: Problem, weights: Array, noise_sd: float
) -> _Expansion:
    """gradient = Σ pull × J,  curvature = Σ λ J Jᵀ.

    With f the output function at a row's weighted sum, and σ the noise sd:

        for a number:  pull = f' (y − f) / σ²,   λ = (f' / σ)²
        for a label:   pull = y − f,             λ = f' = f (1 − f)
    """
    spend(1 + len(weights))  # as for a gradient and a Hessian
    gradient = np.zeros(len(weights))
    curvature = np.zeros((len(weights), len(weights)))
    for start in range(0, len(problem.y), _ROWS_A_BLOCK):
        rows = slice(start, start + _ROWS_A_BLOCK)
        sums, jacobian = linearise(network, weights, problem.x[rows]).only_output()
        output = tangent(network.output, sums, network.leak)
        errors = problem.y[rows] - output.value
        if network.likelihood == "bernoulli":
            pull = errors
            root_precision = np.sqrt(output.slope)
        else:
            pull = output.slope * errors / noise_sd**2
            root_precision = output.slope / noise_sd
        scaled = jacobian * root_precision[:, None]
        gradient += pull @ jacobian
        curvature += scaled.T @ scaled

    prior_sd = weight_prior(network, noise_sd).sd
    return _Expansion(gradient * prior_sd, curvature * np.outer(prior_sd, prior_sd))


def _covariance_root(network: Network, problem: Problem, mode: Array, noise_sd: float) -> Array:
    """A root of H⁻¹. Along each eigenvector, the prior's sd shrinks by √(1 + curvature)."""
    expansion = _gauss_newton(network, problem, mode, noise_sd)
    curvatures, directions = np.linalg.eigh(expansion.curvature)
    curvatures = curvatures.clip(0)  # rounding can take them below
    prior_sd = weight_prior(network, noise_sd).sd
    return prior_sd[:, None] * directions / np.sqrt(1 + curvatures)


# ---- The search for the mode


class _Climb(NamedTuple):
    weights: Array
    gain: float  # in nats


def _first_noise_sd(network: Network, y: Array) -> float:
    if not network.infers_noise:
        return stated_noise_sd(network)
    spread = float(y.std()) or 1.0
    return _FIRST_NOISE_SHARE * spread


def _first_weights(network: Network, noise_sd: float, seed: int) -> Array:
    if not network.hidden:
        # With zero weights every row has a gradient, since `tangent` gives a ReLU slope 1 at 0.
        # At the prior mean a ReLU output may be flat for every row, and the search would not move.
        return np.zeros(network.n_weights)
    # Hidden units that started alike would stay alike.
    prior = weight_prior(network, noise_sd)
    normals = np.random.default_rng(seed).standard_normal(network.n_weights)
    return prior.mean + prior.sd * normals / network.fan_ins**0.5


def _climb(network: Network, problem: Problem, weights: Array, noise_sd: float) -> _Climb:
    """Levenberg-Marquardt steps up the log posterior, with the noise held fixed.

        step = (H + damping × I)⁻¹ gradient

    Without damping that is Newton's step. Where it leads downhill, more damping shortens it and
    turns it toward the gradient.
    """
    prior = weight_prior(network, noise_sd)

    def height_at(point: Array) -> float:
        theta = np.append(point, np.log(noise_sd)) if network.infers_noise else point
        spend(1)
        return problem.log_joint(theta)

    first_height = height_at(weights)
    height = first_height
    damping = _FIRST_DAMPING
    for _ in range(_STEPS_A_ROUND):
        gradient, curvature = _gauss_newton(network, problem, weights, noise_sd)
        gradient -= (weights - prior.mean) / prior.sd  # the prior's part
        while True:
            damped = curvature + np.diag(np.full(len(weights), 1 + damping))
            step = prior.sd * cho_solve(cho_factor(damped, check_finite=False), gradient)
            gain = height_at(weights + step) - height
            if gain > 0:
                break
            if damping > _MOST_DAMPING * (1 + curvature.max()):
                return _Climb(weights, gain=height - first_height)
            damping = max(_DAMPING_RISE * damping, 1.0)

        weights = weights + step
        height += gain
        damping /= _DAMPING_FALL
        if gain < _LEAST_GAIN:
            break
    return _Climb(weights, gain=height - first_height)


def _best_noise_sd(network: Network, problem: Problem, weights: Array, noise_sd: float) -> float:
    """The most probable noise sd σ, with the weights integrated out around their present values.

        log evidence = −½ (misfit + log det H) − rows × log σ + a constant

    The misfit sums the squares of the errors and of the weights, each in its own sds. log det H is
    Occam's factor: it charges for each direction in which the data pin the weights down.
    """
    expansion = _gauss_newton(network, problem, weights, noise_sd)
    curvatures = np.linalg.eigvalsh(expansion.curvature).clip(0)
    squared_errors = ((problem.y - network.forward(weights, problem.x)) ** 2).sum()
    spend(1)  # the errors are the work of a density

    def log_evidence(candidate: float) -> float:
        prior = weight_prior(network, candidate)
        squared_weights = (((weights - prior.mean) / prior.sd) ** 2).sum()
        misfit = squared_errors / candidate**2 + squared_weights
        # The curvature goes as 1 / σ², unless the prior's sds, which are its units, go as σ.
        sharpening = 1.0 if network.prior_scales_with_noise else (noise_sd / candidate) ** 2
        log_determinant = np.log1p(sharpening * curvatures).sum()
        return -0.5 * (misfit + log_determinant) - len(problem.y) * np.log(candidate)

    return choose_noise_sd(problem, log_evidence)
