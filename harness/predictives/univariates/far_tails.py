"""Tails that are too small to be read off a CDF, from the density in log space.

A CDF that has rounded to 0 or 1 is no tail probability, but a log density stays exact. So the
density is summed outwards, over steps that grow geometrically. Within a step its log is taken as
a straight line. That is exact for an exponential tail, and right to a few parts in a thousand for
a normal one or a power univariate.
"""

import numpy as np
from scipy.special import exprel, ndtri, ndtri_exp

from harness.base.arrays import Array
from harness.predictives.univariates.bare import BareUnivariate
from harness.predictives.univariates.grid import in_blocks
from harness.predictives.univariates.inversion import interpolated

# A tail's `side`, which is also the sign of its normal scores.
LOWER = -1
UPPER = 1

FAR_TAIL = 1e-7  # a smaller tail is not read off the CDF
FAR_SCORE = float(-ndtri(FAR_TAIL))  # the size of its normal score, about 5.2

# How far out the density is read: in units of the start's distance from the median, or in counts.
_DISTANCES = np.r_[0, np.exp(np.arange(-8, 25, 0.1))][:, None]
_WHOLE_DISTANCES = np.unique(np.rint(_DISTANCES))[:, None]
_LOG_RATIOS = (-1e300, 700.0)  # between which `exprel` is finite and above 0
_DEEPEST = 1e6  # stands in for the infinite score at the end of the support


def log_tail(univariate: BareUnivariate, y: Array, side: int) -> Array:
    """log P(Y ≤ y) on the lower side, and log P(Y > y) on the upper."""
    start = y
    if univariate.is_discrete:  # the first count that belongs to the tail
        start = np.floor(y) + 1 if side == UPPER else np.floor(y)

    # The first node is the start, so its tail is the one that is wanted.
    logs = np.empty(univariate.size)
    for rows, block in in_blocks(univariate):
        _, log_tails = _tails_outwards(block, start[rows], side)
        logs[rows] = log_tails[0]
    return logs


def values_at(univariate: BareUnivariate, depths: Array, side: int) -> Array:
    """The quantiles that lie `depths` normal scores out. Both have shape (levels, points)."""
    start_level = 1 - FAR_TAIL if side == UPPER else FAR_TAIL
    values = np.empty(depths.shape)
    for rows, block in in_blocks(univariate):
        (start,) = block.quantiles(np.array([start_level]))
        nodes, log_tails = _tails_outwards(block, start, side)
        node_depths = np.clip(-ndtri_exp(np.minimum(log_tails, 0)), -_DEEPEST, _DEEPEST)
        found = interpolated(depths[:, rows], node_depths, nodes)
        if univariate.is_discrete:
            # A node's own mass is in its tail, and a quantile's is below it.
            found = np.maximum(np.ceil(found) - 1, start) if side == UPPER else np.ceil(found)
        values[:, rows] = found
    return values


def _tails_outwards(univariate: BareUnivariate, start: Array, side: int) -> tuple[Array, Array]:
    """Nodes from `start` outwards, and the log probability of each with all beyond it.

    Both have shape (nodes, points).
    """
    if univariate.is_discrete:
        nodes = start + side * _WHOLE_DISTANCES
    else:
        nodes = start + side * _distances(univariate, start, side)

    with np.errstate(all="ignore"):
        log_density = univariate.log_density(nodes)
        log_density = np.where(np.isfinite(log_density), log_density, -np.inf)
        widths = np.abs(np.diff(nodes, axis=0))
        log_ratios = np.nan_to_num(np.diff(log_density, axis=0))
        log_ratios = np.clip(log_ratios, *_LOG_RATIOS)
        # A step's mass over the density at its start: an integral, or a geometric sum.
        effective_widths = widths * exprel(log_ratios)
        if univariate.is_discrete:
            effective_widths /= exprel(log_ratios / np.maximum(widths, 1))
        log_masses = log_density[:-1] + np.log(effective_widths)

    log_tails = np.logaddexp.accumulate(log_masses[::-1], axis=0)[::-1]  # summed from the outside
    return nodes[:-1], log_tails


def _distances(univariate: BareUnivariate, start: Array, side: int) -> Array:
    """How far from `start` the nodes of a continuous distribution lie: shape (nodes, points).

    The distances grow without bound, or close in on the end of the support.
    """
    low, high = univariate.support()
    room = np.maximum(high - start if side == UPPER else start - low, 0)
    (median,) = univariate.quantiles(np.array([0.5]))
    with np.errstate(over="ignore", invalid="ignore"):
        distances = np.minimum(np.abs(start - median), room) * _DISTANCES
        return np.where(room > 0, distances / (1 + distances / room), 0)
