"""Corrections for testing many claims at once."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.stats import false_discovery_control

from harness.base.arrays import Array


def benjamini_hochberg(p: Array, rate: float) -> Array:
    """Which claims to make, so that on average at most `rate` of those made are false."""
    # With the m p-values rising, the claims end at the last k with p_k m / k ≤ rate. SciPy's
    # `false_discovery_control` takes longer to check its arguments than a set's tests take.
    if not (p >= 0).all():
        raise ValueError("A p-value must be a number from 0 to 1.")
    ordered = np.sort(p)
    passing = ordered[ordered * (len(p) / np.arange(1, len(p) + 1)) <= rate]
    return p <= passing.max(initial=-1)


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
