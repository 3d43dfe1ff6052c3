"""The KL divergence between two posteriors over weights, and what chance alone gives it.

Each posterior is replaced by the Gaussian with the moments of its draws, (draws, weights).
"""

import math

import numpy as np
from scipy.linalg import solve_triangular

from harness.base.arrays import Array
from harness.base.errors import InputError

Moments = list[Array]  # the mean and the covariance; a list, as a `Record` stores it

_BATCHES = 20  # of consecutive draws, whose spread shows the error of the moments
_LEAST_EIGENVALUE = 1e-13  # times the number of weights: below it, correlations are singular


def gaussian_moments(draws: Array) -> Moments:
    """The mean (weights,) and covariance (weights, weights)."""
    from_first = np.asarray(draws, float) - draws[0]  # exactly 0 in a constant column
    offset = from_first.mean(axis=0)
    centred = from_first - offset
    covariance = centred.T @ centred / max(1, len(draws) - 1)
    return [draws[0] + offset, covariance]


def gaussian_kl(reference_moments: Moments, moments: Moments) -> float:
    """KL(reference ‖ other) in nats between two Gaussians; NaN if a covariance is singular.

    (tr(C⁻¹ C_r) + (m - m_r)' C⁻¹ (m - m_r) - d + log det C - log det C_r) / 2
    """
    reference_mean, reference_cov = reference_moments
    mean, cov = moments
    if len(mean) != len(reference_mean):
        raise InputError(f"One fit has {len(mean)} weights and the other {len(reference_mean)}.")

    reference_root = _cholesky(reference_cov)
    root = _cholesky(cov)
    if reference_root is None or root is None:
        return math.nan

    ratio = solve_triangular(root, reference_root, lower=True)
    shift = solve_triangular(root, mean - reference_mean, lower=True)
    kl = 0.5 * (np.sum(ratio**2) + shift @ shift - len(mean)) - np.log(np.diag(ratio)).sum()
    return max(float(kl), 0.0)


def kl_floor(draws: Array) -> float:
    """The KL to expect between these draws' moments and the exact ones; NaN if singular.

    In whitened coordinates it is sum Var(mean_i) / 2 + sum Var(cov_ij) / 4, to second order:
    d (d + 3) / 4n for n independent normal draws. The variances come from 20 consecutive
    batches, so autocorrelation and chains that disagree raise it. Where both sides of a KL are
    draws, their floors add.
    """
    mean, cov = gaussian_moments(draws)
    root = _cholesky(cov)
    if root is None:
        return math.nan

    white = solve_triangular(root, (draws - mean).T, lower=True).T
    batches = np.array_split(white, min(_BATCHES, len(white)))
    spread = sum(_kl_from_standard(batch) for batch in batches)
    return float(spread / (len(batches) * (len(batches) - 1)))


def _kl_from_standard(batch: Array) -> float:
    """The KL between the moments of some whitened draws and N(0, I), to second order."""
    mean_error = batch.mean(axis=0)
    cov_error = batch.T @ batch / len(batch) - np.eye(batch.shape[1])
    return np.sum(mean_error**2) / 2 + np.sum(cov_error**2) / 4


def _cholesky(cov: Array) -> Array | None:
    """The lower Cholesky factor, or None where the covariance is singular.

    That is judged on the correlations, so that units do not matter.
    """
    sd = np.sqrt(np.diag(cov))
    if not (np.isfinite(cov).all() and sd.all()):
        return None
    correlation = cov / np.outer(sd, sd)
    if np.linalg.eigvalsh(correlation)[0] < _LEAST_EIGENVALUE * len(sd):
        return None
    return sd[:, None] * np.linalg.cholesky(correlation)
