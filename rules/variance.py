"""Buys the labels at which the model is least sure of the mean, whatever the noise there.

It does not see that the rows of one batch may all teach the same thing.
"""

import numpy as np

from harness import Candidates, Normal

from ._spread import covariance_root, shortlist


def choose(candidates: Candidates) -> np.ndarray:
    """The positions of the rows to buy, the least certain first."""
    rows = shortlist(candidates)
    variances = _variances_to_rank_by(candidates, rows)
    largest_first = np.argsort(-variances, kind="stable")
    return rows[largest_first[: candidates.count]]


def _variances_to_rank_by(candidates: Candidates, rows: np.ndarray) -> np.ndarray:
    """The variance of the mean of y at these rows, or one that orders them in the same way."""
    if candidates.fit.sample_mean is None:
        predictive = candidates.fit.predict(candidates.x[rows])
        # A single normal's variance serves, if its noise is the same everywhere.
        if isinstance(predictive, Normal):
            return predictive.sd**2
    return (covariance_root(candidates, rows) ** 2).sum(axis=1)
