"""The bins of the binned calibration errors, such as ECE, and the mean gap within them.

A binning gives each point the number of its bin, counting from 0: shape (points,).
"""

import numpy as np

from harness.base.arrays import Array

_BINS = 10
_NUDGE = 1e-9  # keeps 1 - 0.9 in the bin of 0.1
_ROUNDING = 1e-9  # of the largest sd


def binned_gap(bins: Array, gaps: Array) -> float:
    """The mean over bins, weighted by their size, of |mean gap|. `gaps` has one value a point."""
    total_by_bin = np.bincount(bins, weights=gaps)
    return np.abs(total_by_bin).sum() / len(gaps)


def probability_bins(p: Array) -> Array:
    """Bins of equal width from 0 to 1. The last one includes 1."""
    bins = (p * _BINS + _NUDGE).astype(int)
    return np.minimum(bins, _BINS - 1)


def equal_width_bins(values: Array) -> Array:
    """Bins of equal width from the least value to the largest."""
    span = np.ptp(values) or 1.0
    return probability_bins((values - values.min()) / span)


def equal_count_bins(values: Array, count: int = _BINS) -> Array:
    """`count` bins with about equally many points.

    Equal values share a bin, so the order of the rows does not matter.
    """
    edge_ranks = np.arange(1, count) * len(values) // count
    edges = np.sort(values)[edge_ranks]
    bins = np.full(len(values), len(edges), np.min_scalar_type(count))
    for edge in edges:  # for a few edges, several times faster than a binary search
        bins -= values < edge
    return bins.astype(int)


def without_rounding(sd: Array) -> Array:
    """The sds to bin by: all 1 where they differ by rounding alone, so that they share one bin."""
    return sd if np.ptp(sd) > _ROUNDING * sd.max() else np.ones(len(sd))
