"""The statistics of each region that no verdict rests on, such as the rule of Walker et al.

Like a metric, each function names what it needs, and applies wherever that is known.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import chdtri

from harness.base.arrays import Array
from harness.predictives.parts.views import top_label
from harness.scoring.metrics.registry import apply
from harness.scoring.metrics.scores import anees
from harness.stats.exact_tests import binomial_p
from harness.stats.row_sets import RowSets


def region_statistics(known: Mapping[str, Any], sets: RowSets) -> dict[str, Array]:
    """Columns with one value for each of `sets`."""
    tables = (
        apply(each, {**known, "sets": sets})
        for each in (_anees, _joint_anees, _intervals, _chances, _top_labels)
    )
    return {name: values for table in tables if table for name, values in table.items()}


def _anees(sets: RowSets, y: Array, mean: Array, sd: Array, alpha: float) -> dict[str, Array]:
    return _against_chi_square(sets.mean(anees(y, mean, sd)[sets.rows]), sets.sizes, alpha)


def _joint_anees(sets: RowSets, y: Array, mahalanobis: Array, alpha: float) -> dict[str, Array]:
    return _against_chi_square(sets.mean(mahalanobis[sets.rows]), sets.sizes * y.shape[1], alpha)


def _top_labels(sets: RowSets, right: Array, confidence: Array) -> dict[str, Array]:
    gap = np.abs(sets.mean((right - confidence)[sets.rows]))
    return {"ece": gap, "ece_top_label": gap}


def _against_chi_square(value: Array, n: Array, alpha: float) -> dict[str, Array]:
    low, high = chdtri(n, 1 - alpha / 2) / n, chdtri(n, alpha / 2) / n
    if np.isnan(value).any():
        return {}
    rejected = (value < low) | (value > high)
    return {"anees": value, "anees_low": low, "anees_high": high, "anees_rejected": rejected}


def _intervals(
    sets: RowSets, inside: Array, low: Array, high: Array, level: float, alpha: float
) -> dict[str, Array]:
    n, count = sets.sizes, sets.sum(inside[sets.rows]).astype(int)
    p_value = binomial_p(count, n, level)
    return {
        "coverage": count / n,
        "coverage_p": p_value,
        "coverage_rejected": p_value < alpha,
        "width": sets.mean((high - low)[sets.rows]),
        "ece": np.abs(count / n - level),
    }


def _chances(sets: RowSets, y: Array, p: Array) -> dict[str, Array]:
    y, p = y[sets.rows], p[sets.rows]
    variance, (right, confidence) = sets.sum(p * (1 - p)), top_label(y, p)
    return {
        "ece": np.abs(sets.mean(y - p)),
        "ece_top_label": np.abs(sets.mean(right - confidence)),
        # E|count - mean|: the normal value, or its limit for rare outcomes.
        "ece_floor": np.minimum(np.sqrt(2 / np.pi * variance), 2 * variance) / sets.sizes,
    }
