"""Corrections for testing many claims at once."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.stats import false_discovery_control

from harness.base.arrays import Array


def benjamini_hochberg(p: Array, rate: float) -> Array:
    """Which claims to make, so that on average at most `rate` of those made are false."""
    return false_discovery_control(np.minimum(p, 1.0)) <= rate


def least_of(log_p: Sequence[Array] | Array) -> Array:
    """The log p that any of several tests finds something, by Bonferroni's correction.

    p = min(tests × the least p, 1), where the tests lie along the first axis.
    """
    return np.minimum(math.log(len(log_p)) + np.min(log_p, axis=0), 0.0)


def adjusted_for_false_discoveries(p: Array) -> Array:
    """Benjamini and Hochberg's adjusted p-values. NaN stands for no test, and does not count."""
    adjusted = p.copy()
    is_tested = ~np.isnan(p)
    if is_tested.any():
        adjusted[is_tested] = false_discovery_control(p[is_tested])
    return adjusted
