"""The mean and the sd of a repaired distribution, from a few dozen of its values a point."""

import numpy as np
from scipy.special import ndtr

from harness.base.arrays import Array, row_blocks
from harness.predictives.parts.error_shape import ErrorShape
from harness.predictives.univariates.interface import Univariate

# Equal steps in the normal score, with which the trapezoid rule converges very fast.
_SCORES = np.linspace(-4.8, 4.8, 33)[:, None]
_WEIGHTS = np.exp(-0.5 * _SCORES[:, 0] ** 2) / np.exp(-0.5 * _SCORES**2).sum()
_WIDEST_EXACT_SUM = 100  # counts; a row that spans more is treated as continuous
_LEAST_DIVISOR = 1e-100  # stands in for the width or the mass of an empty piece


def moments(univariate: Univariate) -> tuple[Array, Array]:
    """The mean and the sd of each point."""
    moments_of = _of_counts if univariate.is_discrete else _by_trapezoids
    mean = np.empty(univariate.size)
    sd = np.empty(univariate.size)
    points = np.arange(univariate.size)
    for rows in row_blocks(univariate.size, width=8):
        mean[rows], sd[rows] = moments_of(univariate.take(points[rows]))
    return mean, sd


def moments_along(shape: ErrorShape, errors: Array, values: Array) -> tuple[Array, Array]:
    """The exact mean and sd of a y that is a piecewise linear function of an error of this `shape`.

    y has the `values` at the `errors`, runs straight between these knots, and is level beyond them.
    Both arrays have shape (knots, points), and rise from knot to knot.
    """
    # For each piece between two knots: the integrals of 1, the error and its square.
    moments_up_to = shape.moments_up_to(errors)
    mass, first, second = np.diff(moments_up_to, axis=1)
    mass = np.maximum(mass, _LEAST_DIVISOR)
    widths = np.maximum(np.diff(errors, axis=0), _LEAST_DIVISOR)
    rises = np.diff(values, axis=0)

    # The error's mean and variance within each piece, on a scale from 0 to 1 along that piece.
    mean_error = first / mass
    position = np.clip((mean_error - errors[:-1]) / widths, 0, 1)
    scatter = np.clip(second / mass - mean_error**2, 0, widths**2 / 4) / widths**2

    # y's variance is that between the pieces plus that within them. The level ends count as two.
    mass_below = moments_up_to[0, 0]
    mass_above = np.maximum(1 - moments_up_to[0, -1], 0)
    masses = np.vstack([mass_below, mass_above, mass])
    means = np.vstack([values[0], values[-1], values[:-1] + position * rises])
    mean = np.sum(masses * means, axis=0)
    between = np.sum(masses * (means - mean) ** 2, axis=0)
    within = np.sum(mass * scatter * rises**2, axis=0)
    return mean, np.sqrt(between + within)


def _by_trapezoids(univariate: Univariate) -> tuple[Array, Array]:
    """The mean and the sd, as integrals over the normal score."""
    values = univariate.values_at(np.repeat(_SCORES, univariate.size, axis=1))
    mean = _WEIGHTS @ values
    with np.errstate(over="ignore", invalid="ignore"):
        return mean, np.sqrt(_WEIGHTS @ (values - mean) ** 2)


def _of_counts(univariate: Univariate) -> tuple[Array, Array]:
    """The mean and the sd of counts.

    Those that take few values are summed one by one, since steps defeat the trapezoid rule.
    """
    low, high = univariate.values_at(np.repeat(_SCORES[[0, -1]], univariate.size, axis=1))
    mean = np.empty(univariate.size)
    sd = np.empty(univariate.size)
    is_narrow = high - low <= _WIDEST_EXACT_SUM

    wide = np.flatnonzero(~is_narrow)
    if len(wide):
        mean[wide], sd[wide] = _by_trapezoids(univariate.take(wide))

    narrow = np.flatnonzero(is_narrow)
    if len(narrow):
        mean[narrow], sd[narrow] = _by_sums(univariate.take(narrow), low[narrow], high[narrow])
    return mean, sd


def _by_sums(univariate: Univariate, low: Array, high: Array) -> tuple[Array, Array]:
    """The mean and the sd of counts that lie from `low` to `high`.

    With N = Y − low, E N is the sum of P(N > k), and E N² that of (2k + 1) P(N > k).
    """
    # The terms of all points, end to end: the point of each, and its k.
    term_counts = np.maximum(high - low, 1).astype(int)
    first_terms = np.cumsum(term_counts) - term_counts
    point = np.repeat(np.arange(univariate.size), term_counts)
    k = np.arange(len(point)) - np.repeat(first_terms, term_counts)

    above = ndtr(-univariate.take(point).scores(low[point] + k))  # P(N > k)
    mean = np.bincount(point, weights=above)
    mean_square = np.bincount(point, weights=(2 * k + 1) * above)
    return low + mean, np.sqrt(np.maximum(mean_square - mean**2, 0))
