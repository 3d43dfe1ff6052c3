"""An equal mixture of normals as a univariate, with its quantiles by Newton's method.

In the functions, `means` has shape (rows, components), `sd` broadcasts against it, and `y` has
one value a row.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from harness.base.arrays import Array, row_blocks
from harness.predictives.univariates.interface import ScoredUnivariate
from harness.stats.elementary import variances

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
_UNDERFLOW = 1e-280  # a smaller tail is summed in logs
_ROUGH_REACH = 4  # sds on either side of a component, which hold nearly all of it
_MOST_STEPS = 100  # in the search for a quantile
_CLOSE_ENOUGH = 1e-5  # in normal scores; one more step of Newton's method squares it


@dataclass(frozen=True, eq=False)
class NormalMixtureUnivariate(ScoredUnivariate):
    """An equal mixture. `means` is (points, components), and `sd` broadcasts against it."""

    means: Array
    sd: Array

    @property
    def size(self) -> int:
        return len(self.means)

    @property
    def family(self) -> str:
        return "mixture of normals"

    @property
    def is_discrete(self) -> bool:
        return False

    def support(self) -> tuple[Array, Array]:
        return np.full(self.size, -np.inf), np.full(self.size, np.inf)

    def rough_range(self) -> tuple[Array, Array]:
        low = (self.means - _ROUGH_REACH * self.sd).min(axis=1)
        high = (self.means + _ROUGH_REACH * self.sd).max(axis=1)
        return low, high

    def take(self, rows: Array) -> Self:
        means, sd = self.components(rows)
        return replace(self, means=means, sd=sd)

    def scores(self, y: Array) -> Array:
        """The normal scores of y, which has shape (points,) or (any, points)."""
        if y.ndim == 1:
            return self._in_blocks(score_in_mixture, y)
        scores = np.empty(y.shape)
        for rows, means, sd in self._tiled_blocks(len(y)):
            flat = score_in_mixture(means, sd, y[:, rows].ravel())
            scores[:, rows] = flat.reshape(len(y), -1)
        return scores

    def log_density(self, y: Array) -> Array:
        return self._in_blocks(log_density_in_mixture, y)

    def values_at(self, scores: Array) -> Array:
        scores = np.broadcast_to(scores, (len(scores), self.size))
        values = np.empty(scores.shape)
        for rows, means, sd in self._tiled_blocks(len(scores)):
            flat = _solve(means, sd, scores[:, rows].ravel())
            values[:, rows] = flat.reshape(len(scores), -1)
        return values

    def _tiled_blocks(self, levels: int) -> Iterator[tuple[slice, Array, Array]]:
        """Blocks of points, with their means and sds stacked once for each of some `levels`."""
        for rows in row_blocks(self.size, levels * self.means.shape[1]):
            means, sd = self.components(rows)
            sd = np.broadcast_to(sd, means.shape)
            yield rows, np.tile(means, (levels, 1)), np.tile(sd, (levels, 1))

    def _moments(self) -> tuple[Array, Array]:
        between = variances(self.means)
        within = np.mean(self.sd**2, axis=1, dtype=float)
        return self.means.mean(axis=1, dtype=float), np.sqrt(between + within)

    def _in_blocks(self, function: Callable[[Array, Array, Array], Array], y: Array) -> Array:
        """Apply a function of the means, the sds and one y a point, in little memory."""
        values = np.empty(self.size)
        for rows in row_blocks(*self.means.shape):
            means, sd = self.components(rows)
            values[rows] = function(means, sd, y[rows])
        return values

    def components(self, rows: slice | Array) -> tuple[Array, Array]:
        """The means and sds of some rows in float64. The sds keep any axis of length 1."""
        sd = self.sd if len(self.sd) == 1 else self.sd[rows]
        return np.asarray(self.means[rows], float), np.asarray(sd, float)


def score_in_mixture(means: Array, sd: Array, y: Array) -> Array:
    """The normal score of each row's y."""
    # Sum the tail that y lies in: its complement would round to 1.
    side = np.where(y > means.mean(axis=1), -1.0, 1.0)
    scores = y[:, None] - means
    scores *= side[:, None]
    scores /= sd
    tail = ndtr(scores).mean(axis=1)
    z = ndtri(tail)

    is_far = tail < _UNDERFLOW
    if is_far.any():
        log_sum = np.logaddexp.reduce(log_ndtr(scores[is_far]), axis=1)
        z[is_far] = ndtri_exp(log_sum - math.log(means.shape[1]))
    return side * z


def log_density_in_mixture(means: Array, sd: Array, y: Array) -> Array:
    """The log density of each row's y."""
    scores = y[:, None] - means
    scores /= sd
    log_densities = np.square(scores, out=scores)
    log_densities *= -0.5
    log_densities -= np.log(sd)

    # The log of their mean, in place, and relative to the largest so that it cannot underflow.
    peak = log_densities.max(axis=1)
    log_densities -= peak[:, None]
    relative = np.exp(log_densities, out=log_densities).mean(axis=1)
    return peak + np.log(relative) - LOG_SQRT_2PI


def _solve(means: Array, sd: Array, wanted: Array) -> Array:
    """The y at which each row's mixture has the `wanted` normal score.

    The score is nearly straight in y, so Newton's method needs about three steps. Between two
    modes it is flat, and a step that leaves the bracket gives way to bisection.
    """
    # The components' own quantiles bracket the mixture's. Start from a normal with its moments.
    component_quantiles = means + sd * wanted[:, None]
    low = component_quantiles.min(axis=1)
    high = component_quantiles.max(axis=1)
    spread = np.sqrt(means.var(axis=1) + np.mean(sd**2, axis=1))
    values = np.clip(means.mean(axis=1) + spread * wanted, low, high)

    rows = np.arange(len(values))  # those that are not yet solved
    for _ in range(_MOST_STEPS):
        y = values[rows]
        row_means = means[rows]
        row_sd = sd[rows]
        score = score_in_mixture(row_means, row_sd, y)
        log_density = log_density_in_mixture(row_means, row_sd, y)
        excess = score - wanted[rows]

        low[rows] = np.where(excess < 0, y, low[rows])
        high[rows] = np.where(excess > 0, y, high[rows])
        middle = (low[rows] + high[rows]) / 2

        with np.errstate(over="ignore", invalid="ignore"):
            y_per_score = np.exp(-(score**2) / 2 - LOG_SQRT_2PI - log_density)  # φ(score) / p(y)
            newton = y - excess * y_per_score
        is_inside = (low[rows] <= newton) & (newton <= high[rows])
        is_close = np.abs(excess) < _CLOSE_ENOUGH * np.maximum(np.abs(score), 1)
        fallback = np.where(is_close, y, middle)
        values[rows] = np.where(is_inside, newton, fallback)

        can_be_halved = (low[rows] < middle) & (middle < high[rows])
        rows = rows[~is_close & can_be_halved]
        if not len(rows):
            break
    return values
