"""A network's log posterior in JAX, with the shortcuts that make samplers fast."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from harness.base.arrays import Array
from harness.base.tensors import Tensor
from harness.core.density import Data, Density
from harness.core.model import Model

_ROW_STEP = 8  # rows are repeated up to a multiple of it, so that similar folds have one shape
_LARGEST_KERNEL = 20_000  # rows times weights, up to which a step `fits_one_kernel`
# Single precision has 7 digits. These leave it enough of them for the residuals.
_LEAST_RELATIVE_NOISE = 1e-3
_MOST_SDS_FROM_ZERO = 10


class _Arrays(NamedTuple):
    """What a network's `Data` holds, with the rows padded.

    `columns` is `x` transposed, which XLA would otherwise do again at every step.
    """

    prior_mean: Tensor
    x: Tensor
    columns: Tensor
    y: Tensor


@dataclass(frozen=True)
class NetworkDensity(Density):
    """The log posterior of a network whose prior mean is 0. The real mean comes with the data.

    quick_labels: use `_QuickMath` for a Bernoulli likelihood.
    single: compute each row's term in single precision, which halves the cost of hidden layers.
    """

    network: Model
    quick_labels: bool = False
    single: bool = False

    def log_density(self, theta: Tensor, data: Data) -> Tensor:
        arrays = _Arrays(*data.arrays)
        terms = self._log_likelihoods(theta, arrays.columns.T, arrays.y)
        return jnp.where(data.is_real, terms, 0).sum() + self._log_prior(theta, arrays)

    def estimate(self, theta: Tensor, data: Data, rows: Tensor) -> Tensor:
        arrays = _Arrays(*data.arrays)
        if not self.network.hidden and 2 * len(rows) > data.n_rows:  # cheaper than copying rows
            terms = self._log_likelihoods(theta, arrays.columns.T, arrays.y)[rows]
        else:
            terms = self._log_likelihoods(theta, arrays.x[rows], arrays.y[rows])
        return data.n_real_rows * terms.mean() + self._log_prior(theta, arrays)

    def exact(self) -> Self:
        return replace(self, quick_labels=False, single=False)

    def fits_one_kernel(self, rows: int) -> bool:
        return rows * self.network.n_weights <= _LARGEST_KERNEL

    def _log_likelihoods(self, theta: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """Each row's term, shape (rows,), by whichever shortcuts are switched on."""
        precision = theta.dtype
        if self.single:
            theta = theta.astype(np.float32)
            x = x.astype(np.float32)
            y = y.astype(np.float32)
        xp = _QuickMath() if self.quick_labels else jnp
        return self.network.log_likelihood(theta, x, y, xp).astype(precision)

    def _log_prior(self, theta: Tensor, arrays: _Arrays) -> Tensor:
        return self.network.log_prior(theta - arrays.prior_mean, jnp)


def network_density(
    centred: Model, prior_mean: Array, x: Array, y: Array, dtype: type
) -> tuple[Density, Data]:
    """A network's density and data, from its `centred` form, its prior mean and the rows."""
    density = NetworkDensity(
        centred,
        quick_labels=centred.likelihood == "bernoulli",
        single=bool(centred.hidden) and _suits_single_precision(centred, x, y),
    )

    padded_length = math.ceil(len(y) / _ROW_STEP) * _ROW_STEP
    positions = np.arange(padded_length)
    rows = positions % len(y)
    padded_x: Array = x[rows].astype(dtype)
    arrays = _Arrays(
        prior_mean=prior_mean.astype(dtype),
        x=padded_x,
        columns=padded_x.T.copy(),
        y=y[rows].astype(dtype),
    )
    return density, Data(is_real=positions < len(y), arrays=arrays)


def _suits_single_precision(network: Model, x: Array, y: Array) -> bool:
    """Whether a stated noise is far above the rounding, and no column far from 0 for its spread."""
    is_noise_known = network.noise is not None and not network.infers_noise
    if is_noise_known and network.noise.scale < _LEAST_RELATIVE_NOISE * np.abs(y).max():
        return False
    columns = np.column_stack([x, y])
    is_near_zero = np.abs(columns.mean(axis=0)) <= _MOST_SDS_FROM_ZERO * columns.std(axis=0)
    return bool(is_near_zero.all())


class _QuickMath:
    """`jax.numpy`, with a `logaddexp` that XLA can vectorise.

    Only its bounded part is in single precision, so its error is about 1e-7 for any arguments.
    """

    def __getattr__(self, name: str) -> Any:
        return getattr(jnp, name)

    def logaddexp(self, first: Tensor, second: Tensor) -> Tensor:
        return second + _softplus(first - second)


@jax.custom_jvp
def _softplus(values: Tensor) -> Tensor:
    """log(1 + exp(v)) = max(v, 0) + log(1 + exp(−|v|))."""
    return jnp.maximum(values, 0) + jnp.log(1 + _small_odds(values)).astype(values.dtype)


@_softplus.defjvp
def _softplus_slope(points: tuple[Tensor], changes: tuple[Tensor]) -> tuple[Tensor, Tensor]:
    """Its slope is the sigmoid, which the same odds give without a second `exp`."""
    (values,) = points
    (change,) = changes
    odds = _small_odds(values)
    sigmoid = jnp.where(values > 0, 1, odds) / (1 + odds)
    return _softplus(values), sigmoid.astype(values.dtype) * change


def _small_odds(log_odds: Tensor) -> Tensor:
    """exp(−|log odds|), in single precision."""
    # Not `abs`, whose slope at 0 need not match the side that `_softplus_slope` takes there.
    return jnp.exp(jnp.where(log_odds > 0, -log_odds, log_odds).astype(np.float32))
