"""The bins of the binned calibration errors. Each function gives one bin's number a point."""

import numpy as np

from harness.base.arrays import Array

_BINS = 10


def binned_gap(bins: Array, gaps: Array) -> float:
    """The mean over bins, weighted by their size, of |mean gap|."""
    return np.abs(np.bincount(bins, gaps)).sum() / len(gaps)


def probability_bins(p: Array) -> Array:
    # The nudge keeps 1 - 0.9 in the bin of 0.1.
    return np.minimum((p * _BINS + 1e-9).astype(int), _BINS - 1)


def equal_width_bins(values: Array) -> Array:
    return probability_bins((values - values.min()) / (np.ptp(values) or 1.0))


def equal_count_bins(values: Array, count: int = _BINS) -> Array:
    """Equal values share a bin, so the order of the rows does not matter."""
    edges = np.sort(values)[np.arange(1, count) * len(values) // count]
    return np.searchsorted(edges, values, side="right")


def without_rounding(sd: Array) -> Array:
    """Sds that differ by rounding alone belong in one bin."""
    return sd if np.ptp(sd) > 1e-9 * sd.max() else np.ones(len(sd))
