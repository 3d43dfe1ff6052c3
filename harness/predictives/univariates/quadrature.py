"""The mean and the sd of a repaired law, from a few dozen of its values a point."""

import numpy as np
from scipy.special import ndtr

from harness.base.arrays import Array, row_blocks
from harness.predictives.parts.error_shape import ErrorShape
from harness.predictives.univariates.interface import Univariate

# Equal steps in the normal score, with which the trapezoid rule converges very fast.
_SCORES = np.linspace(-4.8, 4.8, 33)[:, None]
_WEIGHTS = np.exp(-0.5 * _SCORES[:, 0] ** 2) / np.exp(-0.5 * _SCORES**2).sum()
_WIDEST_EXACT_SUM = 100


def moments(law: Univariate) -> tuple[Array, Array]:
    """Counts that take few values are summed one by one, since steps defeat the trapezoid rule."""
    mean = np.empty(law.size)
    sd = np.empty(law.size)
    points = np.arange(law.size)
    for rows in row_blocks(law.size, 8):
        block = law.take(points[rows])
        mean[rows], sd[rows] = _of_counts(block) if law.is_discrete else _by_trapezoids(block)
    return mean, sd


def moments_along(shape: ErrorShape, errors: Array, values: Array) -> tuple[Array, Array]:
    """Exactly, of a y that runs straight in the error between rungs, and is level beyond them.

    `errors` and `values` have shape (rungs, points), and rise from rung to rung.
    """
    up_to = shape.moments_up_to(errors)
    mass, first, second = np.diff(up_to, axis=1)
    widths = np.maximum(np.diff(errors, axis=0), 1e-100)
    rises = np.diff(values, axis=0)
    # The error's mean and variance between two rungs, as shares of the way from one to the other.
    mass = np.maximum(mass, 1e-100)
    position = np.clip((first / mass - errors[:-1]) / widths, 0, 1)
    scatter = np.clip(second / mass - (first / mass) ** 2, 0, widths**2 / 4) / widths**2

    beyond = [up_to[0, 0], np.maximum(1 - up_to[0, -1], 0)]
    masses = np.vstack([*beyond, mass])
    means = np.vstack([values[0], values[-1], values[:-1] + position * rises])
    mean = np.sum(masses * means, axis=0)
    between = np.sum(masses * (means - mean) ** 2, axis=0)
    within = np.sum(mass * scatter * rises**2, axis=0)
    return mean, np.sqrt(between + within)


def _by_trapezoids(law: Univariate) -> tuple[Array, Array]:
    values = law.values_at(np.repeat(_SCORES, law.size, axis=1))
    mean = _WEIGHTS @ values
    with np.errstate(over="ignore", invalid="ignore"):
        return mean, np.sqrt(_WEIGHTS @ (values - mean) ** 2)


def _of_counts(law: Univariate) -> tuple[Array, Array]:
    low, high = law.values_at(np.repeat(_SCORES[[0, -1]], law.size, axis=1))
    mean = np.empty(law.size)
    sd = np.empty(law.size)
    is_narrow = high - low <= _WIDEST_EXACT_SUM
    wide = np.flatnonzero(~is_narrow)
    if len(wide):
        mean[wide], sd[wide] = _by_trapezoids(law.take(wide))
    narrow = np.flatnonzero(is_narrow)
    if len(narrow):
        mean[narrow], sd[narrow] = _by_sums(law.take(narrow), low[narrow], high[narrow])
    return mean, sd


def _by_sums(law: Univariate, low: Array, high: Array) -> tuple[Array, Array]:
    """With N = Y − low: E N is the sum of P(N > k), and E N² that of (2k + 1) P(N > k)."""
    terms = np.maximum(high - low, 1).astype(int)
    point = np.repeat(np.arange(law.size), terms)
    step = np.arange(len(point)) - np.repeat(np.cumsum(terms) - terms, terms)
    above = ndtr(-law.take(point).scores(low[point] + step))
    first = np.bincount(point, above)
    second = np.bincount(point, (2 * step + 1) * above)
    return low + first, np.sqrt(np.maximum(second - first**2, 0))
