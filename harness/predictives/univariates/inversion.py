"""Quantiles of a law that has only a CDF."""

import numpy as np
from scipy.special import ndtri

from harness.base.arrays import Array
from harness.predictives.univariates.bare import BareUnivariate

_MOST_SOLVED = 8  # levels; more are read off a table of the CDF
_OUTLINE = np.array([1e-7, 0.25, 0.5, 0.75, 1 - 1e-7])
_EVEN_NODES = 65
_REFINEMENTS = 4
_SPLITS_A_REFINEMENT = 16
_SCORE_TOLERANCE = 1e-9
_SAME_COUNT = 1e-6


def quantiles(law: BareUnivariate, levels: Array) -> Array:
    """Shape (levels, points), for `levels` of that shape or of shape (levels,)."""
    scores = np.broadcast_to(ndtri(levels).reshape(len(levels), -1), (len(levels), law.size))
    if len(levels) <= _MOST_SOLVED:
        values = _solved(law, scores)
    else:
        nodes, cdf = _table(law)
        values = interpolated(scores, _as_scores(cdf), nodes)
    return np.ceil(values - _SAME_COUNT) + 0.0 if law.is_discrete else values


def interpolated(x: Array, known_x: Array, known_y: Array) -> Array:
    """`np.interp` for each column. `known_x` rises along the first axis."""
    values = np.empty(x.shape)
    for column in range(x.shape[1]):
        values[:, column] = np.interp(x[:, column], known_x[:, column], known_y[:, column])
    return values


def _solved(law: BareUnivariate, scores: Array) -> Array:
    """Where the CDF reaches each score. That of counts is taken to run straight between them."""
    from scipy.optimize.elementwise import bracket_root, find_root  # slow to import

    def excess(y: Array, rows: Array, wanted: Array) -> Array:
        taken = law.take(rows)
        if law.is_discrete:
            count = np.floor(y)
            before, after = taken.cdf(np.array([count, count + 1]))
            return _as_scores(before + (y - count) * (after - before)) - wanted
        return _as_scores(taken.cdf(y)) - wanted

    rows = np.tile(np.arange(law.size), len(scores))
    low, high = law.rough_range()
    asked = rows, scores.ravel()
    bracket = bracket_root(excess, low[rows], high[rows], args=asked).bracket
    found = find_root(excess, bracket, args=asked, tolerances={"fatol": _SCORE_TOLERANCE})
    return found.x.reshape(scores.shape)


def _table(law: BareUnivariate) -> tuple[Array, Array]:
    """Rising values and the CDF there, each (nodes, points)."""
    lowest, lower, median, upper, highest = quantiles(law, _OUTLINE)
    spread = np.maximum(upper - lower, 1.0 if law.is_discrete else 1e-300)
    # Evenly spaced near the median and geometrically far from it, so heavy tails fit too.
    ends = np.arcsinh((np.array([lowest - law.is_discrete, highest]) - median) / spread)
    nodes = median + spread * np.sinh(np.linspace(ends[0], ends[1], _EVEN_NODES))
    nodes = np.rint(nodes) if law.is_discrete else nodes
    cdf = law.cdf(nodes)
    for _ in range(_REFINEMENTS):  # a narrow peak may lie between two nodes
        middles = _heaviest_middles(nodes, cdf, law.is_discrete)
        nodes = np.vstack([nodes, middles])
        cdf = np.vstack([cdf, law.cdf(middles)])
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
    return ndtri(np.clip(cdf, 1e-16, 1 - 1e-16))
