"""Tails that are too small to be read off a CDF, from the density in log space.

A CDF that has rounded to 0 or 1 is no tail probability, but a log density stays exact. So the
density is summed outwards, over steps that grow geometrically. Within a step its log is taken as
a straight line. That is exact for an exponential tail, and right to a few parts in a thousand for
a normal one or a power law.
"""

import numpy as np
from scipy.special import exprel, ndtri, ndtri_exp

from harness.base.arrays import Array
from harness.predictives.univariates.bare import BareUnivariate
from harness.predictives.univariates.grid import in_blocks
from harness.predictives.univariates.inversion import interpolated

LOWER = -1
UPPER = 1
FAR_TAIL = 1e-7
FAR_SCORE = float(-ndtri(FAR_TAIL))

# How far out the density is read: in units of the start's distance from the median, or in counts.
_DISTANCES = np.r_[0, np.exp(np.arange(-8, 25, 0.1))][:, None]
_WHOLE_DISTANCES = np.unique(np.rint(_DISTANCES))[:, None]
_LOG_RATIOS = (-1e300, 700.0)  # between which `exprel` is finite and above 0
_DEEPEST = 1e6  # stands in for the infinite score at the end of the support


def log_tail(law: BareUnivariate, y: Array, side: int) -> Array:
    """log P(Y ≤ y) on the lower side, and log P(Y > y) on the upper."""
    start = np.floor(y) + (side == UPPER) if law.is_discrete else y
    logs = np.empty(law.size)
    for rows, block in in_blocks(law):
        _, log_tails = _outwards(block, start[rows], side)
        logs[rows] = log_tails[0]
    return logs


def values_at(law: BareUnivariate, depths: Array, side: int) -> Array:
    """The quantiles that lie `depths` normal scores out. Both have shape (levels, points)."""
    values = np.empty(depths.shape)
    for rows, block in in_blocks(law):
        (start,) = block.quantiles(np.array([1 - FAR_TAIL if side == UPPER else FAR_TAIL]))
        nodes, log_tails = _outwards(block, start, side)
        node_depths = np.clip(-ndtri_exp(np.minimum(log_tails, 0)), -_DEEPEST, _DEEPEST)
        found = interpolated(depths[:, rows], node_depths, nodes)
        if law.is_discrete:
            # A node's own mass is in its tail, and a quantile's is below it.
            found = np.maximum(np.ceil(found) - 1, start) if side == UPPER else np.ceil(found)
        values[:, rows] = found
    return values


def _outwards(law: BareUnivariate, start: Array, side: int) -> tuple[Array, Array]:
    """Values from `start` outwards, and the log probability of each and all beyond it."""
    nodes = start + side * (_WHOLE_DISTANCES if law.is_discrete else _distances(law, start, side))
    with np.errstate(all="ignore"):
        log_density = law.log_density(nodes)
        log_density = np.where(np.isfinite(log_density), log_density, -np.inf)
        widths = np.abs(np.diff(nodes, axis=0))
        log_ratios = np.clip(np.nan_to_num(np.diff(log_density, axis=0)), *_LOG_RATIOS)
        # A step's mass over the density at its start: an integral, or a geometric sum.
        reach = widths * exprel(log_ratios)
        if law.is_discrete:
            reach /= exprel(log_ratios / np.maximum(widths, 1))
        log_masses = log_density[:-1] + np.log(reach)
    return nodes[:-1], np.logaddexp.accumulate(log_masses[::-1], axis=0)[::-1]


def _distances(law: BareUnivariate, start: Array, side: int) -> Array:
    """They grow without bound, or close in on the end of the support."""
    low, high = law.support()
    room = np.maximum(high - start if side == UPPER else start - low, 0)
    (median,) = law.quantiles(np.array([0.5]))
    with np.errstate(over="ignore", invalid="ignore"):
        distances = np.minimum(np.abs(start - median), room) * _DISTANCES
        return np.where(room > 0, distances / (1 + distances / room), 0)
