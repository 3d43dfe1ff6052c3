"""Quantiles of a univariate that has only a CDF.

A few levels are solved for. Many are read off a table of the CDF. Both work on normal scores, in
which a CDF is nearly straight.
"""

import numpy as np
from scipy.special import ndtri

from harness.base.arrays import Array
from harness.predictives.univariates.bare import BareUnivariate

_MOST_SOLVED = 8  # levels; more are read off a table of the CDF
_SCORE_TOLERANCE = 1e-9  # by which a solution's normal score may miss
_SAME_COUNT = 1e-6  # a solution this little above a count is that count
_LEAST_TAIL = 1e-16  # keeps the score of a CDF that has rounded to 0 or 1 finite

# The table spans the quantiles at the `_OUTLINE` levels. It starts with evenly spread nodes, and
# each refinement halves the gaps that hold the most probability.
_OUTLINE = np.array([1e-7, 0.25, 0.5, 0.75, 1 - 1e-7])
_EVEN_NODES = 65
_REFINEMENTS = 4
_SPLITS_A_REFINEMENT = 16
_LEAST_SPREAD = 1e-300  # so that it can be divided by


def quantiles(univariate: BareUnivariate, levels: Array) -> Array:
    """The quantiles, shape (levels, points), at `levels` of that shape or of shape (levels,)."""
    scores = np.broadcast_to(ndtri(levels).reshape(len(levels), -1), (len(levels), univariate.size))
    if len(levels) <= _MOST_SOLVED:
        values = _solved(univariate, scores)
    else:
        nodes, cdf = _table(univariate)
        values = interpolated(scores, _as_scores(cdf), nodes)
    if univariate.is_discrete:
        return np.ceil(values - _SAME_COUNT) + 0.0  # the sum turns −0.0 into 0.0
    return values


def interpolated(x: Array, known_x: Array, known_y: Array) -> Array:
    """`np.interp` for each column. `known_x` rises along the first axis."""
    values = np.empty(x.shape)
    for column in range(x.shape[1]):
        values[:, column] = np.interp(x[:, column], known_x[:, column], known_y[:, column])
    return values


def _solved(univariate: BareUnivariate, scores: Array) -> Array:
    """Where the CDF reaches each score. That of counts is taken to run straight between them."""
    from scipy.optimize.elementwise import bracket_root, find_root  # slow to import

    def excess(y: Array, rows: Array, wanted: Array) -> Array:
        taken = univariate.take(rows)
        if univariate.is_discrete:
            count = np.floor(y)
            before, after = taken.cdf(np.array([count, count + 1]))
            cdf = before + (y - count) * (after - before)
        else:
            cdf = taken.cdf(y)
        return _as_scores(cdf) - wanted

    # One equation for each level and point.
    rows = np.tile(np.arange(univariate.size), len(scores))
    low, high = univariate.rough_range()
    equations = (rows, scores.ravel())
    bracket = bracket_root(excess, low[rows], high[rows], args=equations).bracket
    found = find_root(excess, bracket, args=equations, tolerances={"fatol": _SCORE_TOLERANCE})
    return found.x.reshape(scores.shape)


def _table(univariate: BareUnivariate) -> tuple[Array, Array]:
    """Rising values and the CDF there, each (nodes, points)."""
    lowest, lower, median, upper, highest = quantiles(univariate, _OUTLINE)
    spread = np.maximum(upper - lower, 1.0 if univariate.is_discrete else _LEAST_SPREAD)
    if univariate.is_discrete:
        lowest = lowest - 1  # so that the table holds the step up to the lowest count

    # Evenly spaced near the median and geometrically far from it, so heavy tails fit too.
    ends = np.arcsinh((np.array([lowest, highest]) - median) / spread)
    nodes = median + spread * np.sinh(np.linspace(ends[0], ends[1], _EVEN_NODES))
    if univariate.is_discrete:
        nodes = np.rint(nodes)
    cdf = univariate.cdf(nodes)

    for _ in range(_REFINEMENTS):  # a narrow peak may lie between two nodes
        middles = _heaviest_middles(nodes, cdf, univariate.is_discrete)
        nodes = np.vstack([nodes, middles])
        cdf = np.vstack([cdf, univariate.cdf(middles)])
        order = np.argsort(nodes, axis=0)
        nodes = np.take_along_axis(nodes, order, axis=0)
        cdf = np.take_along_axis(cdf, order, axis=0)
    return nodes, np.maximum.accumulate(cdf, axis=0)


def _heaviest_middles(nodes: Array, cdf: Array, is_discrete: bool) -> Array:
    """The middles of the gaps between nodes that hold the most probability."""
    middles = (nodes[1:] + nodes[:-1]) / 2
    masses = np.diff(cdf, axis=0)
    if is_discrete:
        middles = np.floor(middles)
        masses[np.diff(nodes, axis=0) <= 1] = 0
    heaviest = np.argsort(masses, axis=0, kind="stable")[-_SPLITS_A_REFINEMENT:]
    return np.take_along_axis(middles, heaviest, axis=0)


def _as_scores(cdf: Array) -> Array:
    return ndtri(np.clip(cdf, _LEAST_TAIL, 1 - _LEAST_TAIL))
