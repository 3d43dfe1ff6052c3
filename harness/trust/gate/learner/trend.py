"""A linear trend whose slopes are shrunk as far as the evidence asks, often to none at all."""

import math

import numpy as np
from scipy.special import logsumexp, softmax

from harness.base.arrays import Array
from harness.trust.gate.learner.losses import Loss

_SUBSET_SIZES = (1, 2, 3, 4, 5, 6, 8, 11, 15, 20, 30)  # how many of the clearest inputs are tried
_PRIOR_VARIANCES = np.geomspace(1e-4, 3, 14)  # of the whole trend
_LARGEST_STEP = 1.0  # as a root mean square: far from the optimum, Fisher scoring overshoots


def log_subsets(count: int, size: int) -> float:
    """The nats that it costs to choose `size` inputs out of `count`."""
    return math.log(math.comb(count, size))


def fit_trend(
    x: Array, target: Array, start: Array, loss: Loss, inflation: float
) -> tuple[float, Array]:
    """The intercept and the slopes to add to `start`. `inflation` rows count as one.

    Each step of Fisher scoring is a weighted regression, whose slopes `posterior_slopes` shrinks.
    """
    intercept = 0.0
    slopes = np.zeros(x.shape[1])
    for _ in range(loss.steps):
        trend = intercept + x @ slopes
        residuals, weights = loss.linearised(target, start + trend)
        scatter = residuals - np.average(residuals, weights=weights)
        noise = max(inflation * np.mean(weights * scatter**2), 1e-12)

        response = trend + residuals
        level = np.average(response, weights=weights)
        centre = np.average(x, axis=0, weights=weights)
        centred = x - centre
        weighted = centred.T * (weights / noise)
        new_slopes = posterior_slopes(weighted @ centred, weighted @ (response - level))
        new_intercept = float(level - centre @ new_slopes)

        share = 1.0
        if loss.steps > 1:
            change = new_intercept + x @ new_slopes - trend
            length = math.sqrt(np.average(change**2, weights=weights))
            share = _LARGEST_STEP / max(length, _LARGEST_STEP)
        intercept += share * (new_intercept - intercept)
        slopes += share * (new_slopes - slopes)
    return intercept, slopes


def posterior_slopes(precision: Array, pull: Array) -> Array:
    """The posterior mean of a regression's slopes.

    It averages ridge regressions on none, the few clearest, or all of the inputs, by their
    evidence. A ridge on all would drown five inputs that matter among a hundred that do not.
    `precision` is X'X and `pull` is X'y, both over the noise's variance.
    """
    count = len(pull)
    clarity = pull**2 / np.maximum(np.diag(precision), 1e-12)
    clearest_first = np.argsort(-clarity, kind="stable")
    sizes = [size for size in _SUBSET_SIZES if size < count]
    if count:
        sizes.append(count)

    log_weights = [0.0]
    candidates = [np.zeros(count)]
    for size in sizes:
        chosen = clearest_first[:size]
        evidence, chosen_slopes = _ridge(precision[np.ix_(chosen, chosen)], pull[chosen])
        log_weights.append(evidence - math.log(len(sizes)) - log_subsets(count, size))
        slopes = np.zeros(count)
        slopes[chosen] = chosen_slopes
        candidates.append(slopes)
    return softmax(log_weights) @ np.array(candidates)


def _ridge(precision: Array, pull: Array) -> tuple[float, Array]:
    """The log Bayes factor against no trend, and the slopes, averaged over the prior variances.

    Along an eigenvector of the precision with the eigenvalue λ, let the pull be b and the prior
    variance v. The slope is then b v / (1 + v λ), and the log Bayes factor gains
    (b² v / (1 + v λ) − log(1 + v λ)) / 2.
    """
    prior = _PRIOR_VARIANCES[:, None] / len(pull)
    strengths, directions = np.linalg.eigh(precision)
    along = directions.T @ pull
    widening = 1 + prior * np.maximum(strengths, 0)
    evidence = np.sum(along**2 * prior / widening - np.log(widening), axis=1) / 2
    slopes = directions @ (softmax(evidence) @ (along * prior / widening))
    return float(logsumexp(evidence)) - math.log(len(evidence)), slopes
