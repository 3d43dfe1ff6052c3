"""A univariate's moments and CRPS, from quantiles at fixed levels that stand in for all of it."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from harness.base.arrays import Array, row_blocks
from harness.predictives.univariates.bare import BareUnivariate

# The levels are the middles of 128 slices of probability, and weigh as much as their slices.
# They crowd towards the tails, where quantile functions are steep.
_EDGES = np.sin(np.linspace(0, np.pi / 2, 129)) ** 2
_LEVELS = (_EDGES[1:] + _EDGES[:-1]) / 2
_WEIGHTS = np.diff(_EDGES)

_NEGLIGIBLE_TAIL = 1e-7  # what a sum over counts leaves out on either side
_WIDEST_EXACT_SUM = 300  # counts; a row that spans more is treated as continuous

SomeUnivariate = TypeVar("SomeUnivariate", bound=BareUnivariate)


def in_blocks(univariate: SomeUnivariate) -> Iterator[tuple[slice, SomeUnivariate]]:
    """Yield slices of the rows, each with the univariate of those rows.

    A block has some thousands of points, so that hundreds of values a point fit in memory.
    """
    points = np.arange(univariate.size)
    for rows in row_blocks(univariate.size, width=4):
        yield rows, univariate.take(points[rows])


def moments(univariate: BareUnivariate) -> tuple[Array, Array]:
    """The mean and the sd of each point."""
    mean = np.empty(univariate.size)
    sd = np.empty(univariate.size)
    for rows, block in in_blocks(univariate):
        values = block.quantiles(_LEVELS)
        mean[rows] = _WEIGHTS @ values
        with np.errstate(over="ignore"):
            sd[rows] = np.sqrt(_WEIGHTS @ (values - mean[rows]) ** 2)
    return mean, sd


def crps(univariate: BareUnivariate, y: Array) -> Array:
    """The CRPS of each y, as twice the pinball loss, integrated over the levels."""
    scores = np.empty(univariate.size)
    for rows, block in in_blocks(univariate):
        errors = y[rows] - block.quantiles(_LEVELS)
        pinball_losses = errors * (_LEVELS[:, None] - (errors < 0))
        scores[rows] = 2 * _WEIGHTS @ pinball_losses
    return scores


def crps_of_counts(univariate: BareUnivariate, y: Array) -> Array:
    """The CRPS of each count y: the sum of (P(Y ≤ k) − [y ≤ k])² over k.

    Rows in which that sum has too many terms are left to `crps`.
    """
    low, high = univariate.quantiles(np.array([_NEGLIGIBLE_TAIL, 1 - _NEGLIGIBLE_TAIL]))
    low = np.minimum(low, np.floor(y))
    widths = np.maximum(high, np.ceil(y)) - low
    is_narrow = widths <= _WIDEST_EXACT_SUM

    scores = np.empty(univariate.size)
    wide = np.flatnonzero(~is_narrow)
    scores[wide] = crps(univariate.take(wide), y[wide])

    narrow = np.flatnonzero(is_narrow)
    for part, block in in_blocks(univariate.take(narrow)):
        rows = narrow[part]
        steps = np.arange(widths[rows].max() + 1)[:, None]
        counts = low[rows] + steps
        gaps = block.cdf(counts) - (y[rows] <= counts)
        scores[rows] = np.sum(gaps**2, axis=0, where=steps <= widths[rows])
    return scores
