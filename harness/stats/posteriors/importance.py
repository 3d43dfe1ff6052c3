"""Pareto-smoothed importance sampling (Vehtari et al. 2024), by ArviZ.

Draws of an approximation q stand for the posterior p when each is weighted by its ratio p / q. The
largest ratios are fitted with a generalised Pareto distribution, and replaced by its quantiles.
Its shape k̂ tells how heavy their tail is. Above 0.7, a few draws that were never made would
outweigh all the others: p has mass where q hardly goes.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from harness.base.arrays import Array

PARETO_K = "pareto_k"  # the diagnostic's name

_LARGEST_PARETO_K = 0.7
# k̂ is the tail's shape, whatever its size, so ratios that all lie near 1 can have a large one. It
# counts only if some draw weighs this many times the mean.
_HEAVY_WEIGHT = 10
_ROUNDING = 1e-6  # log ratios that differ by less are equal
_START_OF_TAIL = 0.8  # the tail is at most the largest fifth of the ratios
_FEWEST_DRAWS = 25  # the tail is a fifth of so few, and its fit takes five


@dataclass(frozen=True, eq=False)
class ImportanceWeights:
    """The weights that make draws of q stand for p, and how far they can be relied on.

    weights: one for each draw. They sum to 1.
    pareto_k: k̂. It is 0 where the largest ratios are equal, and infinite where they lie so far
        apart that no tail can be fitted.
    """

    weights: Array
    pareto_k: float

    @property
    def effective_size(self) -> float:
        """How many equally weighted draws they are worth: 1 / Σ w²."""
        return float(1 / np.sum(self.weights**2))

    @property
    def has_heavy_tail(self) -> bool:
        """Whether q misses a part of p, which no weighting can then restore."""
        is_uneven = self.weights.max() > _HEAVY_WEIGHT * self.weights.mean()
        return self.pareto_k > _LARGEST_PARETO_K and bool(is_uneven or math.isinf(self.pareto_k))

    def resampled(self, count: int, rng: np.random.Generator) -> Array:
        """The numbers of `count` draws, in order, each as often as its weight says, to within 1."""
        evenly_spaced = (rng.random() + np.arange(count)) / count
        cumulative = np.cumsum(self.weights)
        return np.searchsorted(cumulative / cumulative[-1], evenly_spaced)


def smoothed_weights(log_ratios: Array) -> ImportanceWeights:
    """The smoothed weights, from log p − log q at each draw of q, up to a constant.

    A NaN counts as p = 0. Where no tail can be fitted, the weights are left unsmoothed.
    """
    from arviz_stats.base import array_stats  # slow to import

    is_inside = np.isfinite(log_ratios)
    if not is_inside.any():
        return ImportanceWeights(np.full(len(log_ratios), 1 / len(log_ratios)), math.inf)

    log_ratios = np.where(is_inside, log_ratios, -np.inf)
    unsmoothed = softmax(log_ratios)
    if is_inside.sum() < _FEWEST_DRAWS:
        return ImportanceWeights(unsmoothed, math.inf)
    if log_ratios.max() - np.quantile(log_ratios[is_inside], _START_OF_TAIL) < _ROUNDING:
        return ImportanceWeights(unsmoothed, 0.0)

    with np.errstate(all="ignore"):
        try:
            # ArviZ takes log likelihoods, whose negatives are the log ratios of cross-validation.
            log_weights, pareto_k = array_stats.psislw(-log_ratios)
        except ValueError:  # the tail's values are all the same
            return ImportanceWeights(unsmoothed, 0.0)
    if not np.isfinite(pareto_k) or np.isnan(log_weights).any():
        return ImportanceWeights(unsmoothed, math.inf)
    return ImportanceWeights(np.exp(log_weights), float(pareto_k))
