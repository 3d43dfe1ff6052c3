"""Predictions from a NumPyro function's observed site. `new_rows.py` says when they are right."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import distributions
from scipy.special import logsumexp

from harness.base.arrays import Array
from harness.base.tensors import Key, Tensor
from harness.core.programs.numpyro import new_rows
from harness.core.programs.numpyro.bound import BoundFunction
from harness.core.programs.numpyro.tracing import Distribution, unwrapped, without_validation
from harness.core.programs.predictor import ProgramPredictor

_DRAWS_PER_BLOCK = 250
_LARGEST_RATE = 1e18  # that NumPy draws a Poisson from
_LEAST_DISPERSION = 1e-12  # keeps a gamma's scale above 0, where the variance rounds to the mean

# What to read off y's distribution under one draw of theta. It gets a random key too.
Reading = Callable[[Distribution, Key], Tensor]


class NumPyroPredictor(ProgramPredictor):
    """Predicts by running a NumPyro function on the training rows followed by the new ones.

    `probe` is a `theta` of finite density, at which the function is checked.
    """

    def __init__(self, bound: BoundFunction, probe: Array) -> None:
        is_normal = bound.sites.family is distributions.Normal
        super().__init__(bound.sites.target_kind, is_normal=is_normal)
        self._bound = bound
        self._probe = probe
        self._family = bound.sites.family

    def draw(self, theta: Array, x: Array, rng: np.random.Generator) -> Array:
        # For the commonest families NumPy draws far faster than JAX compiles its samplers.
        if self._is_normal:
            means, variances = self._moments(theta, x)
            return rng.normal(means, np.sqrt(variances))
        if self._family is distributions.Poisson:
            return _poisson(self.means(theta, x), rng)
        if issubclass(self._family, distributions.GammaPoisson):
            means, variances = self._moments(theta, x)
            return _poisson(_gamma_rates(means, variances, rng), rng)
        return self._read(theta, x, _sample, seed=int(rng.integers(2**31)))

    def means(self, theta: Array, x: Array) -> Array:
        if self._task_kind == "several classes":
            return self._read(theta, x, _class_probabilities)
        if self._task_kind == "classification":
            return self._read(theta, x, _probability_of_one)
        return self._read(theta, x, _mean)

    @cached_property
    def continues_series(self) -> bool:
        with _trying_values():
            return new_rows.depends_on_order(self._bound, self._probe)

    def check_test_rows(self, x: Array, y: Array) -> str:
        with _trying_values():
            self._check_once(x)
            return new_rows.note_on_masked_rows(self._bound, self._probe, x, y)

    def _check_new_rows(self, x: Array) -> None:
        new_rows.check_new_rows(self._bound, self._probe, x)

    def _log_odds(self, theta: Array, x: Array) -> Array:
        return self._read(theta, x, _log_odds)

    def _log_density(self, theta: Array, x: Array, rows: Array, y: Array) -> Array:
        if self.continues_series:  # a row's distribution depends on its place, so all are read
            every_y = np.resize(y, (len(x), *y.shape[1:]))
            every_y[rows] = y
            return self._log_mixture(theta, x, every_y)[rows]
        return self._log_mixture(theta, x[rows], y)

    def _log_mixture(self, theta: Array, x: Array, y: Array) -> Array:
        """The log of each row's density of y, averaged over the draws."""
        together = self._bound.sites.typed(new_rows.after_training_rows(self._bound.y, y))

        def log_densities(distribution: Distribution, _: Key) -> Tensor:
            return new_rows.log_densities(distribution, together)

        by_draw = self._read(theta, x, log_densities)
        return logsumexp(by_draw, axis=1) - np.log(len(theta))

    def _moments(self, theta: Array, x: Array) -> tuple[Array, Array]:
        both = self._read(theta, x, _mean_and_variance)
        return both[:, 0], both[:, 1]

    def _read(self, theta: Array, x: Array, reading: Reading, seed: int = 0) -> Array:
        """The reading at the rows `x` for each draw, along the last axis."""
        bound = self._bound
        together = new_rows.after_training_rows(bound.x, x)
        new = slice(len(bound.x), len(bound.x) + len(x))

        def for_one_draw(point: Tensor, key: Key) -> Tensor:
            key_of_latents, key_of_reading = jax.random.split(key)
            trace = new_rows.trace_without_y(bound, point, together, key_of_latents)
            distribution = new_rows.distribution_of_y(bound, trace, len(together))
            return reading(distribution, key_of_reading)[new]

        # Whole blocks, since JAX compiles every operation again for each new shape.
        n_blocks = math.ceil(len(theta) / _DRAWS_PER_BLOCK)
        blocks = np.arange(n_blocks * _DRAWS_PER_BLOCK).reshape(n_blocks, _DRAWS_PER_BLOCK)
        for_a_block = jax.vmap(for_one_draw, out_axes=-1)
        with _trying_values():
            self._check_once(x)
            keys = jax.random.split(jax.random.key(seed), blocks.size)
            parts = [for_a_block(theta[block % len(theta)], keys[block]) for block in blocks]
            return np.concatenate(parts, axis=-1, dtype=float)[..., : len(theta)]


@contextmanager
def _trying_values() -> Iterator[None]:
    """Compute in double precision, and without NumPyro's checks of values."""
    with jax.enable_x64(True), without_validation():
        yield


def _poisson(rates: Array, rng: np.random.Generator) -> Array:
    return rng.poisson(np.minimum(rates, _LARGEST_RATE)).astype(float)


def _gamma_rates(means: Array, variances: Array, rng: np.random.Generator) -> Array:
    """The Poisson rates behind a negative binomial, whose variance is mean × (1 + scale)."""
    scales = np.maximum(variances / (means + np.finfo(float).tiny) - 1, _LEAST_DISPERSION)
    return rng.gamma(means / scales, scales)


def _sample(distribution: Distribution, key: Key) -> Tensor:
    return distribution.sample(key)


def _mean(distribution: Distribution, _: Key) -> Tensor:
    return distribution.mean


def _mean_and_variance(distribution: Distribution, _: Key) -> Tensor:
    return jnp.stack([distribution.mean, distribution.variance], axis=1)


def _probability_of_one(distribution: Distribution, _: Key) -> Tensor:
    return jnp.exp(distribution.log_prob(jnp.ones(distribution.shape(), int)))


def _log_odds(distribution: Distribution, _: Key) -> Tensor:
    ones = jnp.ones(distribution.shape(), int)
    return distribution.log_prob(ones) - distribution.log_prob(1 - ones)


def _class_probabilities(distribution: Distribution, _: Key) -> Tensor:
    p = unwrapped(distribution).probs
    return jnp.broadcast_to(p, (*distribution.batch_shape, p.shape[-1]))
