"""Buys, one by one, the label that most lowers the model's variance over all candidates.

Each choice allows for the batch's earlier ones, as if the posterior were normal (Cohn 1996).
With C the covariance of the mean of y among the candidates, and v_i = C_ii + noise_i the variance
of candidate i's label, learning that label gives

    C⁺ = C − C_i C_i' / v_i

whatever its value. So it lowers the sum of all variances by the gain |C_i|² / v_i.
"""

import numpy as np

from harness import Candidates

from ._spread import covariance_root, predictive_variance, shortlist

_LEAST_NOISE_SHARE = 0.05  # the noise is a difference of two estimates, and may come out below 0
_TINY_VARIANCE = 1e-300  # keeps a label that is certain from dividing 0 by 0


def choose(candidates: Candidates) -> np.ndarray:
    """The positions of the rows to buy, in the order in which they were chosen."""
    rows = shortlist(candidates)
    root = covariance_root(candidates, rows)
    covariance = root @ root.T
    total = predictive_variance(candidates, rows)
    noise = np.maximum(total - covariance.diagonal(), _LEAST_NOISE_SHARE * total) + _TINY_VARIANCE

    chosen: list[int] = []
    for _ in range(candidates.count):
        label_variances = np.maximum(covariance.diagonal(), 0) + noise
        gains = np.einsum("ij,ij->i", covariance, covariance) / label_variances
        gains[chosen] = -np.inf
        best = int(gains.argmax())
        chosen.append(best)
        covariance -= np.outer(covariance[best] / label_variances[best], covariance[best])
    return rows[chosen]
