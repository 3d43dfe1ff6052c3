"""The covariance of a Gaussian process: how alike its values are at two inputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist, pdist, squareform

from harness.base.arrays import Array

_LEAST_EXPONENT = -100  # keeps subnormal numbers, which are slow, out of the factorisation


@dataclass(frozen=True)
class Kernel:
    """The squared exponential: k(a, b) = variance × exp(−½ Σⱼ (aⱼ − bⱼ)² / length_scaleⱼ²)."""

    variance: float
    length_scales: Array  # (inputs,)

    @classmethod
    def from_logs(cls, logs: Array) -> Self:
        """From the log of the variance, followed by that of each length scale."""
        return cls(variance=float(np.exp(logs[0])), length_scales=np.exp(logs[1:]))

    def __call__(self, a: Array, b: Array) -> Array:
        """k of each row of `a` with each row of `b`, shape (len(a), len(b))."""
        if a is b and len(a):  # each pair is then computed once
            matrix = squareform(self._at(pdist(a / self.length_scales, "sqeuclidean")))
            np.fill_diagonal(matrix, self.variance)
            return matrix
        return self._at(cdist(a / self.length_scales, b / self.length_scales, "sqeuclidean"))

    def _at(self, squares: Array) -> Array:
        """k at these squared distances. It overwrites them: they may take hundreds of megabytes."""
        squares *= -0.5
        np.maximum(squares, _LEAST_EXPONENT, out=squares)
        np.exp(squares, out=squares)
        squares *= self.variance
        return squares

    def gradient(self, x: Array, weighted: Array) -> Array:
        """The gradient of Σ (M ∘ K) in the logs that `from_logs` takes.

        K is the kernel matrix of `x`, M any fixed symmetric matrix, and `weighted` is M ∘ K, their
        product entry by entry. With z = x / length_scales,

            ∂k(a, b) / ∂log variance      = k(a, b)
            ∂k(a, b) / ∂log length_scaleⱼ = k(a, b) × (z_aⱼ − z_bⱼ)²

        The square is multiplied out, so that no input needs a matrix of its own.
        """
        z = x / self.length_scales
        row_sums = weighted.sum(axis=1)
        squares = row_sums @ z**2
        products = np.sum(z * (weighted @ z), axis=0)
        return np.append(row_sums.sum(), 2 * (squares - products))
