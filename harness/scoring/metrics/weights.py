"""Scores of a posterior over weights, from draws of shape (draws, weights)."""

import math

import numpy as np
from scipy.linalg import solve_triangular

from harness.base.arrays import Array
from harness.base.errors import InputError

Moments = list[Array]  # the mean and the covariance

_BATCHES = 20


def gaussian_moments(draws: Array) -> Moments:
    """The mean (weights,) and covariance (weights, weights)."""
    from_first = np.asarray(draws, float) - draws[0]  # exactly 0 in a constant column
    offset = from_first.mean(axis=0)
    centred = from_first - offset
    return [draws[0] + offset, centred.T @ centred / max(1, len(draws) - 1)]


def gaussian_kl(reference_moments: Moments, moments: Moments) -> float:
    """KL(reference ‖ other) in nats between two Gaussians; NaN if a covariance is singular.

    (tr(C⁻¹ C_r) + (m - m_r)' C⁻¹ (m - m_r) - d + log det C - log det C_r) / 2
    """
    (reference_mean, reference_cov), (mean, cov) = reference_moments, moments
    if len(mean) != len(reference_mean):
        raise InputError(f"One fit has {len(mean)} weights and the other {len(reference_mean)}.")
    reference_root, root = _cholesky(reference_cov), _cholesky(cov)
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
    identity = np.eye(len(mean))
    spread = sum(
        np.sum(batch.mean(axis=0) ** 2) / 2
        + np.sum((batch.T @ batch / len(batch) - identity) ** 2) / 4
        for batch in batches
    )
    return float(spread / (len(batches) * (len(batches) - 1)))


def _cholesky(cov: Array) -> Array | None:
    """None where singular, judged on the correlations so that units do not matter."""
    sd = np.sqrt(np.diag(cov))
    if not (np.isfinite(cov).all() and sd.all()):
        return None
    correlation = cov / np.outer(sd, sd)
    if np.linalg.eigvalsh(correlation)[0] < 1e-13 * len(sd):
        return None
    return sd[:, None] * np.linalg.cholesky(correlation)
