"""Where the guide of variational inference starts, and how far each of its parameters steps.

It starts at the posterior's heaviest mode, with sds from the curvature there. Started from zero on
data that are not standardised, its sds end several times too wide. A network with hidden layers
starts at `problem.initial_points(1, near_mode=True)`, as a plugin can.
"""

import math
from typing import NamedTuple

import numpy as np
import torch

from harness import Problem
from harness.base.arrays import Array
from harness.base.seeds import derive_seed
from harness.core.cost import spend
from harness.core.networks.network import Network, require_network
from harness.core.search.mode import Mode
from harness.core.search.survey import Survey, survey_modes

from .descent import Strides
from .frame import Frame

LOG_SD_STRIDE = 0.5  # a log has no units, so one stride suits all
# Of the sds at the mode. The density may fall off much faster than its curvature there suggests.
FIRST_SD_SHARE = 0.5

_MOST_PARAMETERS = 1000  # of a network whose steps follow the curvature, which has their square
_NETWORK_STRIDE = 0.2  # in prior sds
_SD_WITHOUT_A_MODE = 0.1

_MOST_ROWS = 500  # from which the curvature is estimated
_NUDGE = 1e-6  # of a parameter, to take a slope from
_LEAST_LABEL_VARIANCE = 1e-6  # for a probability of 0 or 1

_SIGN_DRAWS = 32  # which give a conditional sd to about 12%
_LEAST_PRIOR_PRECISION = 0.1  # a prior with heavy tails has no curvature out there


class Start(NamedTuple):
    """The guide's first parameters. With a `frame`, the guide is a distribution of its u."""

    parameters: Array
    strides: Strides
    frame: Frame | None = None


class _Guess(NamedTuple):
    """One number for each of the model's parameters."""

    mean: Array
    sd: Array
    stride: Array  # of the mean


def survey_for_guide(problem: Problem) -> Survey:
    """The posterior's modes, but none for a large network."""
    model = problem.model
    if model.is_linearisable and model.n_parameters > _MOST_PARAMETERS:
        return Survey(problem)
    return survey_modes(problem)


def mean_field_start(problem: Problem, mode: Mode | None) -> Start:
    """The parameters are the means, and then the logs of the sds."""
    size = problem.model.n_parameters
    log_sd_strides = np.full(size, LOG_SD_STRIDE)
    if mode is not None:
        conditional_sds = 1 / np.linalg.norm(mode.inverse_root, axis=0)
        parameters = np.concatenate([mode.theta, np.log(FIRST_SD_SHARE * conditional_sds)])
        # Along these axes a step of 1 is one sd of the posterior, however it is correlated.
        strides = Strides(np.concatenate([np.ones(size), log_sd_strides]), axes=mode.root)
        return Start(parameters, strides)

    if problem.model.is_linearisable:
        guess = _guess_by_gauss_newton(problem)
    elif problem.model.has_mirrored_modes:
        guess = _guess_by_gradients(problem)
    else:
        (mean,) = problem.initial_points(1)
        guess = _Guess(mean, sd=np.full(size, _SD_WITHOUT_A_MODE), stride=np.ones(size))
    parameters = np.concatenate([guess.mean, np.log(guess.sd)])
    return Start(parameters, Strides(np.concatenate([guess.stride, log_sd_strides])))


def _guess_by_gauss_newton(problem: Problem) -> _Guess:
    network = require_network(problem.model)
    (mean,) = problem.initial_points(1, near_mode=True)
    sd = _conditional_sds(network, problem, mean)
    if not network.hidden:
        return _Guess(mean, sd, stride=sd)
    # The weights of hidden layers must move much further than their conditional sds.
    stride = np.full(len(mean), _NETWORK_STRIDE)
    stride[: network.n_weights] *= network.prior_sd
    return _Guess(mean, np.minimum(sd, stride / 2), stride)


def _conditional_sds(network: Network, problem: Problem, theta: Array) -> Array:
    """Each parameter's sd with the others held fixed: 1 / √information.

    That is the diagonal of the Gauss-Newton matrix, which for a weight is

        1 / prior variance + Σ (the output's slope in the weight)² / variance of y

    summed over the rows and outputs. The log of a noise sd gets 2 from each row.
    """
    rows = len(problem.y)
    x = problem.x[:: math.ceil(rows / _MOST_ROWS)]
    output = network.forward(theta, x)
    variance = _target_variance(network, theta, output)

    information = np.full(len(theta), 2.0 * rows)
    for weight in range(network.n_weights):
        nudged = theta.copy()
        nudged[weight] += _NUDGE
        slope = (network.forward(nudged, x) - output) / _NUDGE
        information[weight] = np.mean(slope**2 / variance) * (rows * network.outputs)
    spend((1 + network.n_weights) * len(x) / rows)  # each pass through the network

    prior_variance = np.square(network.prior_sd)
    if network.prior_scales_with_noise:
        prior_variance = prior_variance * variance
    information[: network.n_weights] += 1 / prior_variance
    return information**-0.5


def _target_variance(network: Network, theta: Array, output: Array) -> Array:
    """What divides an output's squared slope in the Fisher information."""
    if network.likelihood == "categorical":
        return output + _LEAST_LABEL_VARIANCE
    if network.likelihood == "bernoulli":
        return output * (1 - output) + _LEAST_LABEL_VARIANCE
    return network.noise_sd(theta) ** 2


def _guess_by_gradients(problem: Problem) -> _Guess:
    """The same for hidden layers that are known by their density alone, as a user's are."""
    (mean,) = problem.initial_points(1, near_mode=True)
    prior_precision = _prior_precisions(problem, mean)
    sd = (prior_precision + _squared_slopes(problem, mean)) ** -0.5
    stride = _NETWORK_STRIDE * prior_precision**-0.5
    return _Guess(mean, np.minimum(sd, stride / 2), stride)


def _prior_precisions(problem: Problem, theta: Array) -> Array:
    """How far the prior's slope falls over a step of 1 in each weight. The noise gets 1."""
    noise = problem.model.noise_columns
    half_step = np.full(len(theta), 0.5)
    half_step[noise] = 0
    ends = torch.tensor(np.array([theta - half_step, theta + half_step]), requires_grad=True)
    (slopes,) = torch.autograd.grad(problem.model.log_prior(ends, torch).sum(), ends)
    before, after = slopes.numpy()
    precisions = np.fmax(before - after, _LEAST_PRIOR_PRECISION)
    precisions[noise] = 1
    return precisions


def _squared_slopes(problem: Problem, theta: Array) -> Array:
    """Σ (the slope of a row's log likelihood)² over the rows: the empirical Fisher information.

    It is the mean square of the slopes' sum under random signs, which takes one gradient a draw.
    """
    rng = np.random.default_rng(derive_seed(problem.seed, "signs"))
    signs = torch.tensor(rng.choice([-1.0, 1.0], (_SIGN_DRAWS, len(problem.y))))
    points = torch.tensor(np.tile(theta, (_SIGN_DRAWS, 1)), requires_grad=True)
    x = torch.tensor(problem.x)
    y = torch.tensor(problem.y)
    log_likelihoods = problem.model.log_likelihood(points, x, y, torch)
    (slopes,) = torch.autograd.grad((signs * log_likelihoods).sum(), points)
    spend(_SIGN_DRAWS)
    return np.mean(slopes.numpy() ** 2, axis=0)
