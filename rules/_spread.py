"""The uncertainty of the model apart from the noise, which `variance` and `diverse` buy by."""

import numpy as np

from harness import Candidates, Unsupported

_MOST_CANDIDATES = 1000  # joint draws can cost the cube of their number of points
_DRAWS = 400  # of the mean of y, to estimate its covariance from


def shortlist(candidates: Candidates) -> np.ndarray:
    """The positions of a random subset of the candidates: few enough to draw at jointly."""
    most = max(_MOST_CANDIDATES, 2 * candidates.count)
    return candidates.rng.permutation(len(candidates.x))[:most]


def covariance_root(candidates: Candidates, rows: np.ndarray) -> np.ndarray:
    """A matrix R such that R R' is the posterior covariance of the mean of y at these rows.

    It has shape (rows, outputs × draws), so the covariances of several outputs or classes add up.
    """
    sample_mean = candidates.fit.sample_mean
    if sample_mean is None:
        raise Unsupported("The rule needs draws without the noise: the fit has no sample_mean.")
    draws = np.asarray(sample_mean(candidates.x[rows], _DRAWS, candidates.rng), float)
    deviations = draws - draws.mean(axis=-1, keepdims=True)
    return deviations.reshape(len(rows), -1) / np.sqrt(_DRAWS)


def predictive_variance(candidates: Candidates, rows: np.ndarray) -> np.ndarray:
    """The variance of y at these rows, noise included, and summed over outputs or classes."""
    predictive = candidates.fit.predict(candidates.x[rows])
    if hasattr(predictive, "probabilities"):
        p = predictive.probabilities(slice(None))  # (rows, classes)
        variance = (p * (1 - p)).sum(axis=1)
        is_binary = p.shape[1] == 2  # its mean of y is one probability, not two
        return variance / 2 if is_binary else variance

    variances = []
    for output in predictive.marginals():
        spread = list(output.coordinates().values())[1]  # the sd, or what the form has in its place
        variances.append(spread**2)
    return np.sum(variances, axis=0)
