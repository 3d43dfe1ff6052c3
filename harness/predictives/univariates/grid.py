"""A law's moments and CRPS, from quantiles at fixed levels that stand in for the whole of it."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from harness.base.arrays import Array, row_blocks
from harness.predictives.univariates.bare import BareUnivariate

# The levels crowd towards the tails, where quantile functions are steep.
_EDGES = np.sin(np.linspace(0, np.pi / 2, 129)) ** 2
_LEVELS = (_EDGES[1:] + _EDGES[:-1]) / 2
_WEIGHTS = np.diff(_EDGES)
_NEGLIGIBLE_TAIL = 1e-7
_WIDEST_EXACT_SUM = 300

AnyLaw = TypeVar("AnyLaw", bound=BareUnivariate)


def in_blocks(law: AnyLaw) -> Iterator[tuple[slice, AnyLaw]]:
    """Some thousands of points at a time, so that hundreds of values a point fit in memory."""
    points = np.arange(law.size)
    for rows in row_blocks(law.size, 4):
        yield rows, law.take(points[rows])


def moments(law: BareUnivariate) -> tuple[Array, Array]:
    mean = np.empty(law.size)
    sd = np.empty(law.size)
    for rows, block in in_blocks(law):
        values = block.quantiles(_LEVELS)
        mean[rows] = _WEIGHTS @ values
        with np.errstate(over="ignore"):
            sd[rows] = np.sqrt(_WEIGHTS @ (values - mean[rows]) ** 2)
    return mean, sd


def crps(law: BareUnivariate, y: Array) -> Array:
    """Twice the pinball loss, integrated over the levels."""
    scores = np.empty(law.size)
    for rows, block in in_blocks(law):
        errors = y[rows] - block.quantiles(_LEVELS)
        scores[rows] = 2 * _WEIGHTS @ (errors * (_LEVELS[:, None] - (errors < 0)))
    return scores


def crps_of_counts(law: BareUnivariate, y: Array) -> Array:
    """The exact sum of (P(Y ≤ k) − [y ≤ k])² over k, in rows where that has few terms."""
    low, high = law.quantiles(np.array([_NEGLIGIBLE_TAIL, 1 - _NEGLIGIBLE_TAIL]))
    low = np.minimum(low, np.floor(y))
    widths = np.maximum(high, np.ceil(y)) - low
    is_narrow = widths <= _WIDEST_EXACT_SUM
    scores = np.empty(law.size)
    scores[~is_narrow] = crps(law.take(np.flatnonzero(~is_narrow)), y[~is_narrow])

    narrow = np.flatnonzero(is_narrow)
    for part, block in in_blocks(law.take(narrow)):
        rows = narrow[part]
        steps = np.arange(widths[rows].max() + 1)[:, None]
        counts = low[rows] + steps
        gaps = block.cdf(counts) - (y[rows] <= counts)
        scores[rows] = np.sum(gaps**2, axis=0, where=steps <= widths[rows])
    return scores
