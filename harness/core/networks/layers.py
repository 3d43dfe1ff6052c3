"""The forward pass of a fully connected network, in NumPy, JAX or torch."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from harness.base.tensors import Library, Tensor
from harness.stats.elementary import logistic

ACTIVATIONS = ("identity", "relu", "leaky-relu", "sigmoid", "tanh")


@dataclass(frozen=True, kw_only=True)
class Layers:
    """A network without its prior and likelihood: what turns weights and inputs into outputs.

    `widths` run from the inputs to the outputs. The other fields are those of `Model`.
    The points run along the last axis of all that is computed here, where SIMD pays.
    """

    widths: tuple[int, ...]
    activation: str
    output: str
    leak: float
    bias: bool

    @property
    def shapes(self) -> tuple[tuple[int, int], ...]:
        """(bias + fan-in, fan-out) of each layer's matrix."""
        return tuple((self.bias + fan_in, fan_out) for fan_in, fan_out in pairwise(self.widths))

    @property
    def n_weights(self) -> int:
        return sum(rows * columns for rows, columns in self.shapes)

    def last_sums(self, theta: Tensor, x: Tensor, xp: Library) -> Tensor:
        """The last layer's weighted sums, shape (..., outputs, points)."""
        batch_shape = theta.shape[:-1]
        units = x.T
        start = 0
        for depth, (rows, columns) in enumerate(self.shapes):
            if depth > 0:
                units = self._activate(self.activation, units, xp)
            end = start + rows * columns
            matrix = theta[..., start:end].reshape((*batch_shape, rows, columns))
            by_unit = xp.swapaxes(matrix, -1, -2)  # a row for each unit, with its bias first
            if self.bias:
                weights = by_unit[..., 1:]
                units = _product(weights, units) + by_unit[..., :1]
            else:
                units = _product(by_unit, units)
            start = end
        return units

    def output_of(self, sums: Tensor, xp: Library) -> Tensor:
        """The output function of the last layer's sums."""
        return self._activate(self.output, sums, xp)

    def _activate(self, name: str, sums: Tensor, xp: Library) -> Tensor:
        if name == "relu":
            return _relu(sums, xp)
        if name == "leaky-relu":
            return xp.where(sums > 0, sums, self.leak * sums)
        if name == "sigmoid":
            return logistic(sums) if xp is np else xp.exp(-softplus(-sums, xp))
        if name == "tanh":
            return xp.tanh(sums)
        return sums


def _product(weights: Tensor, units: Tensor) -> Tensor:
    """`weights @ units`. Where all draws take the same units, it is one large matrix product."""
    if weights.ndim == 2 or units.ndim > 2:
        return weights @ units
    fan_in, points = units.shape
    stacked = weights.reshape((-1, fan_in)) @ units
    return stacked.reshape((*weights.shape[:-1], points))


def _relu(sums: Tensor, xp: Library) -> Tensor:
    if xp is np:
        return np.maximum(sums, 0.0)
    if hasattr(xp, "relu"):  # torch's own is several times faster than its `where`
        return xp.relu(sums)
    return xp.where(sums > 0, sums, 0.0)


def softplus(values: Tensor, xp: Library) -> Tensor:
    """log(1 + exp(values)), which does not overflow."""
    if xp is np:  # whose own `logaddexp` takes nine times as long
        return np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))
    return xp.logaddexp(values, xp.zeros_like(values))


def as_constant(values: ArrayLike, like: Tensor, xp: Library) -> Tensor:
    """The values as a tensor of `xp`, in the precision of `like`."""
    precision = (like * 1.0).dtype  # whole numbers become floats
    return xp.asarray(values, dtype=precision)
