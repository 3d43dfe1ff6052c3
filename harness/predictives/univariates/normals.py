"""A mixture of normals as a law, with its quantiles by Newton's method."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from harness.base.arrays import Array, row_blocks
from harness.predictives.univariates.interface import ScoredUnivariate

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
_UNDERFLOW = 1e-280
_MOST_STEPS = 100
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
        return (self.means - 4 * self.sd).min(axis=1), (self.means + 4 * self.sd).max(axis=1)

    def take(self, rows: Array) -> Self:
        means, sd = self._components(rows)
        return replace(self, means=means, sd=sd)

    def scores(self, y: Array) -> Array:
        """Also for several values a point, shape (any, points)."""
        if y.ndim == 1:
            return self._in_blocks(score_in_mixture, y)
        scores = np.empty(y.shape)
        for rows, means, sd in self._once_for_each(len(y)):
            scores[:, rows] = score_in_mixture(means, sd, y[:, rows].ravel()).reshape(len(y), -1)
        return scores

    def log_density(self, y: Array) -> Array:
        return self._in_blocks(log_density_in_mixture, y)

    def values_at(self, scores: Array) -> Array:
        scores = np.broadcast_to(scores, (len(scores), self.size))
        values = np.empty(scores.shape)
        for rows, means, sd in self._once_for_each(len(scores)):
            values[:, rows] = _solve(means, sd, scores[:, rows].ravel()).reshape(len(scores), -1)
        return values

    def _once_for_each(self, levels: int) -> Iterator[tuple[slice, Array, Array]]:
        """Blocks of points, with their means and sds stacked once for each of some `levels`."""
        for rows in row_blocks(self.size, levels * self.means.shape[1]):
            means, sd = self._components(rows)
            sd = np.broadcast_to(sd, means.shape)
            yield rows, np.tile(means, (levels, 1)), np.tile(sd, (levels, 1))

    def _moments(self) -> tuple[Array, Array]:
        variance = self.means.var(axis=1, dtype=float) + np.mean(self.sd**2, axis=1, dtype=float)
        return self.means.mean(axis=1, dtype=float), np.sqrt(variance)

    def _in_blocks(self, function: Callable[[Array, Array, Array], Array], y: Array) -> Array:
        """A function of the means, the sds and one y a point, in little memory."""
        values = np.empty(self.size)
        for rows in row_blocks(*self.means.shape):
            values[rows] = function(*self._components(rows), y[rows])
        return values

    def _components(self, rows: slice | Array) -> tuple[Array, Array]:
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
    peak = log_densities.max(axis=1)
    log_densities -= peak[:, None]
    relative = np.exp(log_densities, out=log_densities).mean(axis=1)
    return peak + np.log(relative) - LOG_SQRT_2PI


def _solve(means: Array, sd: Array, wanted: Array) -> Array:
    """The y at which each row's mixture has the `wanted` normal score.

    The score is nearly straight in y, so Newton's method needs about three steps. Between two
    modes it is flat, and a step that leaves the bracket gives way to bisection.
    """
    of_components = means + sd * wanted[:, None]
    low = of_components.min(axis=1)
    high = of_components.max(axis=1)
    spread = np.sqrt(means.var(axis=1) + np.mean(sd**2, axis=1))
    values = np.clip(means.mean(axis=1) + spread * wanted, low, high)

    rows = np.arange(len(values))
    for _ in range(_MOST_STEPS):
        y = values[rows]
        components = means[rows], sd[rows]
        score = score_in_mixture(*components, y)
        log_density = log_density_in_mixture(*components, y)
        excess = score - wanted[rows]
        low[rows] = np.where(excess < 0, y, low[rows])
        high[rows] = np.where(excess > 0, y, high[rows])
        with np.errstate(over="ignore", invalid="ignore"):
            newton = y - excess * np.exp(-(score**2) / 2 - LOG_SQRT_2PI - log_density)
        is_inside = (low[rows] <= newton) & (newton <= high[rows])
        middle = (low[rows] + high[rows]) / 2
        is_close = np.abs(excess) < _CLOSE_ENOUGH * np.maximum(np.abs(score), 1)
        values[rows] = np.where(is_inside, newton, np.where(is_close, y, middle))
        rows = rows[~is_close & (low[rows] < middle) & (middle < high[rows])]
        if not len(rows):
            break
    return values
