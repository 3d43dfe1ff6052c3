"""An affine map θ = m + L u, under which a posterior is about standard normal in u.

A sampler with a unit metric on u is one with the inverse mass matrix Σ = L L' on θ. Seyboldt,
Carlson and Carpenter (2026) choose Σ to make the Fisher divergence from a standard normal,

    E |∇log p(u) + u|²

least. With C the covariance of the draws and G that of their gradients, this is where

    Σ G Σ = C

so Σ is the geometric mean of C and G⁻¹. A normal posterior's gradients are linear in θ, so its Σ is
exact as soon as the draws span the space, however little of it they have explored.

L scales each parameter, and stretches along some orthonormal directions V:

    L = diag(scales) (I + V diag(stretches − 1) V')

Up to 100 parameters V spans them all, so Σ may be any covariance. Beyond that it holds the 32
directions that are stretched or squeezed most, and a step's cost grows only linearly.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from harness.base.arrays import Array
from harness.base.tensors import Tensor

DRAWS_A_PARAMETER = 10  # with fewer, a covariance is much of it noise
_MOST_DENSE_PARAMETERS = 100
_LOW_RANK = 32
_MOST_SEARCHED = 800  # dimensions in which directions are sought, at a cost of their cube
_RIDGE = 1e-10  # on covariances of about unit size, so that directions without draws stay unchanged


class DenseMap(NamedTuple):
    """θ = m + L u with L as one matrix, which takes one product where a `Whitening` takes two."""

    shift: Tensor  # m, (parameters,)
    transposed: Tensor  # L', (parameters, parameters)

    def to_theta(self, u: Tensor) -> Tensor:
        return self.shift + u @ self.transposed


class Whitening(NamedTuple):
    """The map. Its arrays' shapes depend on the number of parameters alone.

    So compiled code can take it as an argument, and serves every later estimate. Its methods take
    arrays of NumPy or JAX whose last axis is that of the parameters.
    """

    shift: Tensor  # m, (parameters,)
    scales: Tensor  # (parameters,)
    directions: Tensor  # V, (parameters, rank)
    stretches: Tensor  # (rank,)

    def to_theta(self, u: Tensor) -> Tensor:
        return self.shift + self.scales * self._stretched(u, self.stretches)

    def to_u(self, theta: Tensor) -> Tensor:
        return self._stretched((theta - self.shift) / self.scales, 1 / self.stretches)

    def gradient_to_u(self, gradient: Tensor) -> Tensor:
        """The gradient with respect to u, from that with respect to θ: L' gradient."""
        return self._stretched(self.scales * gradient, self.stretches)

    def gradient_to_theta(self, gradient: Tensor) -> Tensor:
        """The inverse of `gradient_to_u`."""
        return self._stretched(gradient, 1 / self.stretches) / self.scales

    def for_loops(self) -> "LoopMap":
        """The form whose `to_theta` costs a compiled loop the least."""
        n_parameters, rank = self.directions.shape
        if rank < n_parameters:
            return self
        stretching = self._stretched(np.eye(n_parameters), self.stretches)
        return DenseMap(self.shift, stretching * self.scales)

    def _stretched(self, vectors: Tensor, factors: Tensor) -> Tensor:
        along_directions = vectors @ self.directions
        return vectors + (along_directions * (factors - 1)) @ self.directions.T


LoopMap: TypeAlias = Whitening | DenseMap


def scaling(shift: Array, scales: Array) -> Whitening:
    """The map that scales each parameter, and stretches nothing."""
    rank = _rank(len(shift))
    return Whitening(shift, scales, np.eye(len(shift), rank), np.ones(rank))


def whitening_of_normal(mean: Array, root: Array) -> Whitening:
    """For the normal with the covariance `root @ root.T`, such as that at a mode."""
    variances = np.sum(root**2, axis=1)
    gradient_variances = np.sum(np.linalg.inv(root) ** 2, axis=0)
    scales = (variances / gradient_variances) ** 0.25
    scaled_root = root / scales[:, None]
    squared_stretches, directions = np.linalg.eigh(scaled_root @ scaled_root.T)
    stretches = np.sqrt(np.maximum(squared_stretches, _RIDGE))
    return _with_strongest(mean, scales, directions, stretches)


def estimated_whitening(theta: Array, gradients: Array, previous: Whitening) -> Whitening:
    """From draws and the log density's gradients at them, both (chains, draws, parameters).

    Each chain is centred on its own mean, so the distance between chains that disagree does not
    pass for a width. A parameter that never moved keeps its `previous` scale.
    """
    draws = _centred(theta)
    slopes = _centred(gradients)
    scales = _balancing_scales(draws, slopes, otherwise=previous.scales)
    draws = draws / scales
    slopes = slopes * scales

    count, n_parameters = draws.shape
    finding = measuring = slice(None)
    if count < DRAWS_A_PARAMETER * n_parameters or n_parameters > _MOST_SEARCHED:
        # Some directions will stand out by chance. Other draws show that they need no stretch.
        finding = slice(count // 2)
        measuring = slice(count // 2, None)
    directions = _principal_directions(draws[finding], slopes[finding])
    stretches = _balancing_scales(
        draws[measuring] @ directions, slopes[measuring] @ directions, otherwise=1.0
    )
    return _with_strongest(theta.mean(axis=(0, 1)), scales, directions, stretches)


def fisher_divergence(whitening: Whitening, theta: Array, gradients: Array) -> float:
    """How far from standard normal the map leaves these draws, (chains, draws, parameters).

    It is 0 for a normal posterior's own map. Each direction whose sd in u is s adds (s − 1/s)².
    """
    residuals = whitening.to_u(theta) + whitening.gradient_to_u(gradients)
    return float(np.mean(np.sum(_centred(residuals) ** 2, axis=1)))


def _rank(n_parameters: int) -> int:
    return n_parameters if n_parameters <= _MOST_DENSE_PARAMETERS else _LOW_RANK


def _centred(values: Array) -> Array:
    """Each chain's values less their mean, one chain after another: (rows, parameters)."""
    moves = values - values[:, :1]  # exactly 0 for a chain that stood still, unlike a rounded mean
    centred = moves - moves.mean(axis=1, keepdims=True)
    return centred.reshape(-1, values.shape[-1])


def _balancing_scales(draws: Array, slopes: Array, otherwise: Array | float) -> Array:
    """Σ G Σ = C for each column alone, whose root is (var draws / var slopes)^¼."""
    with np.errstate(all="ignore"):
        scales = (np.sum(draws**2, axis=0) / np.sum(slopes**2, axis=0)) ** 0.25
    return np.where(np.isfinite(scales) & (scales > 0), scales, otherwise)


def _principal_directions(draws: Array, slopes: Array) -> Array:
    """The eigenvectors of Σ, in columns. Both arguments are centred, (rows, parameters)."""
    if draws.shape[1] <= _MOST_SEARCHED:
        return _eigenvectors_of_geometric_mean(draws, slopes)
    # Σ differs from the identity only within the span of the draws and the gradients.
    rows = np.linspace(0, len(draws) - 1, _MOST_SEARCHED // 2).astype(int)
    basis = np.linalg.qr(np.concatenate([draws[rows], slopes[rows]]).T).Q
    return basis @ _eigenvectors_of_geometric_mean(draws @ basis, slopes @ basis)


def _eigenvectors_of_geometric_mean(draws: Array, slopes: Array) -> Array:
    """With C = A A' and G = B B', and the singular values s of B' A = P diag(s) Q',

        Σ = A Q diag(1/s) Q' A'

    Unlike the usual G^−½ (G^½ C G^½)^½ G^−½, this never squares a condition number.
    """
    draws_root = _covariance_root(draws)
    slopes_root = _covariance_root(slopes)
    product = np.linalg.svd(slopes_root.T @ draws_root)
    root = draws_root @ product.Vh.T / np.sqrt(product.S)
    return np.linalg.eigh(root @ root.T).eigenvectors


def _covariance_root(centred: Array) -> Array:
    """A square root of the rows' covariance, with the ridge."""
    count, size = centred.shape
    with_ridge = np.concatenate([centred / np.sqrt(count), np.sqrt(_RIDGE) * np.eye(size)])
    return np.transpose(np.linalg.qr(with_ridge, mode="r"))


def _with_strongest(shift: Array, scales: Array, directions: Array, stretches: Array) -> Whitening:
    """The map with those directions whose stretches lie furthest from the typical one.

    The scales take that one over, so it holds also for the directions that are left out. It is far
    from 1 where one long direction has inflated every parameter's variance.
    """
    typical = np.median(stretches)
    scales = scales * typical
    stretches = stretches / typical
    strongest = np.argsort(-np.abs(np.log(stretches)))[: _rank(len(shift))]
    return Whitening(shift, scales, directions[:, strongest], stretches[strongest])
