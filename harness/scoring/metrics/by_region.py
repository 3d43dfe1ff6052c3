"""The statistics of each region that no verdict rests on, such as the rule of Walker et al.

They become columns of `regions.csv` and `maps.csv`. Like a metric, each function names what it
needs, and applies wherever that is known. It takes arrays with one value a test point, and gives
columns with one value a region. `alpha` is the level of the uncorrected tests.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import chdtri

from harness.base.arrays import Array
from harness.predictives.parts.views import top_label
from harness.scoring.metrics.registry import apply
from harness.scoring.metrics.scores import anees
from harness.stats.exact_tests import binomial_p
from harness.stats.row_sets import RowSets

Columns = dict[str, Array]


def region_statistics(known: Mapping[str, object], sets: RowSets) -> Columns:
    """All the statistics that apply, as columns with one value for each of `sets`."""
    known = {**known, "sets": sets}
    columns: Columns = {}
    for formula in (_of_moments, _of_joint_outputs, _of_intervals, _of_two_classes, _of_classes):
        columns |= apply(formula, known) or {}
    return columns


def _of_moments(sets: RowSets, y: Array, mean: Array, sd: Array, alpha: float) -> Columns:
    """The ANEES of one output, and its test."""
    by_set = sets.mean(anees(y, mean, sd)[sets.rows])
    return _tested_anees(by_set, degrees=sets.sizes, alpha=alpha)


def _of_joint_outputs(sets: RowSets, y: Array, mahalanobis: Array, alpha: float) -> Columns:
    """The ANEES of several outputs together, and its test. `y` has shape (points, outputs)."""
    by_set = sets.mean(mahalanobis[sets.rows])
    return _tested_anees(by_set, degrees=sets.sizes * y.shape[1], alpha=alpha)


def _tested_anees(by_set: Array, degrees: Array, alpha: float) -> Columns:
    """Each set's ANEES, and whether it lies outside the central 1 − alpha of χ² / degrees."""
    if np.isnan(by_set).any():
        return {}
    low = chdtri(degrees, 1 - alpha / 2) / degrees
    high = chdtri(degrees, alpha / 2) / degrees
    is_rejected = (by_set < low) | (by_set > high)
    return {"anees": by_set, "anees_low": low, "anees_high": high, "anees_rejected": is_rejected}


def _of_intervals(
    sets: RowSets, inside: Array, low: Array, high: Array, level: float, alpha: float
) -> Columns:
    """The intervals' width and coverage, and the exact binomial test of that against `level`."""
    covered = sets.sum(inside[sets.rows]).astype(int)
    coverage = covered / sets.sizes
    p_value = binomial_p(covered, sets.sizes, level)
    return {
        "coverage": coverage,
        "coverage_p": p_value,
        "coverage_rejected": p_value < alpha,
        "width": sets.mean((high - low)[sets.rows]),
        "ece": np.abs(coverage - level),
    }


def _of_two_classes(sets: RowSets, y: Array, p: Array) -> Columns:
    """The calibration errors with each set as one bin, and what chance alone gives the first."""
    y = y[sets.rows]
    p = p[sets.rows]
    right, confidence = top_label(y, p)

    # E|count - mean|: the normal value, or its limit for rare outcomes.
    variance = sets.sum(p * (1 - p))
    expected_miss = np.minimum(np.sqrt(2 / np.pi * variance), 2 * variance)
    return {
        "ece": np.abs(sets.mean(y - p)),
        "ece_top_label": np.abs(sets.mean(right - confidence)),
        "ece_floor": expected_miss / sets.sizes,
    }


def _of_classes(sets: RowSets, right: Array, confidence: Array) -> Columns:
    """|accuracy − mean confidence|, which is the one calibration error of several classes."""
    gap = np.abs(sets.mean((right - confidence)[sets.rows]))
    return {"ece": gap, "ece_top_label": gap}
