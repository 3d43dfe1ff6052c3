"""The mass matrix M of `nuts` and `hmc`, as each window of the warm-up estimates it.

M⁻¹ is the covariance of the window's n draws, or its diagonal. NumPyro shrinks it as Stan does:

    M⁻¹ = n / (n + 5) × covariance + 5 / (n + 5) × 0.001 I

The same is computed here in NumPy, since a loop that holds NumPyro's factorisation of M cannot be
compiled as one kernel.

Departure: in a model with units of its own, a direction may be thousands of times narrower than
0.001, and the steps then have to be as much shorter. There a floor that does not depend on units
takes the place of the shrinkage.
"""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array

_PRIOR_DRAWS = 5  # what the shrinkage's target is worth
_PRIOR_VARIANCE = 1e-3
_FLOOR_SHARE = 0.25  # a stable step is at most 2 sds long, so this adds at most the true variance


class Mass(NamedTuple):
    """Both are matrices, or for a diagonal M their diagonals."""

    inverse: Array  # M⁻¹
    root: Array  # root @ root.T is M


def unit_mass(n_parameters: int, is_dense: bool) -> Mass:
    identity = np.eye(n_parameters) if is_dense else np.ones(n_parameters)
    return Mass(identity, identity)


def shrunk_mass(theta: Array, previous: Mass) -> Mass:
    """NumPyro's estimate from a window's draws, shape (draws, parameters)."""
    count, n_parameters = theta.shape
    identity = unit_mass(n_parameters, is_dense=previous.inverse.ndim == 2).inverse
    covariance = _sum_of_squares(theta, previous) / (count - 1)
    shrunk = count * covariance + _PRIOR_DRAWS * _PRIOR_VARIANCE * identity
    return _mass_of(shrunk / (count + _PRIOR_DRAWS), otherwise=previous)


def floored_mass(theta: Array, step_sizes: Array, acceptances: Array, previous: Mass) -> Mass:
    """The estimate to which each draw adds a share of ε² M⁻¹, the covariance of a leapfrog step.

    Few draws give a singular covariance, which would close some directions for good. A step that is
    accepted fits into the posterior in every direction, so this keeps them open and swamps none.
    """
    with np.errstate(all="ignore"):  # the steps grow without end where the density is flat
        of_each_draw = _FLOOR_SHARE * acceptances * step_sizes**2
        floor = of_each_draw[:-1].sum() * previous.inverse
        covariance = (_sum_of_squares(theta, previous) + floor) / (len(theta) - 1)
    return _mass_of(covariance, otherwise=previous)


def _sum_of_squares(theta: Array, like: Mass) -> Array:
    """Of the draws around their mean: a matrix, or only its diagonal."""
    with np.errstate(all="ignore"):
        moves = theta - theta[0]  # exactly 0 for a chain that stood still, unlike a rounded mean
        centred = moves - moves.mean(axis=0)
        return centred.T @ centred if like.inverse.ndim == 2 else np.sum(centred**2, axis=0)


def _mass_of(covariance: Array, otherwise: Mass) -> Mass:
    """The mass whose inverse is this covariance, unless that is singular or not finite."""
    if not np.isfinite(covariance).all():
        return otherwise
    if covariance.ndim == 1:
        return Mass(covariance, covariance**-0.5) if covariance.min() > 0 else otherwise
    try:
        # With the parameters in reverse, so that the root is lower triangular, as NumPyro's is.
        upper = np.flip(np.linalg.cholesky(np.flip(covariance)))
        return Mass(covariance, np.linalg.inv(upper).T)
    except np.linalg.LinAlgError:
        return otherwise
