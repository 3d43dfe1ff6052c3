"""Predictions from a NumPyro model's observed site."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import distributions
from scipy.special import logsumexp

from harness.base.arrays import Array, require
from harness.base.errors import InputError, Unsupported
from harness.core.likelihoods import (
    Gaussian,
    Likelihood,
    SeveralClasses,
    SeveralOutputs,
    TwoClasses,
)
from harness.core.model import Model
from harness.core.programs.program import Program
from harness.core.programs.sites import by_element, innermost, run
from harness.predictives import Bernoulli, Categorical, NormalMixture, Predictive
from harness.predictives.parts.ownership import owned, sealed
from harness.predictives.with_density import SamplesWithDensity

_DRAWS_PER_BLOCK = 250
_FEWEST_SAMPLES = 500
_LARGEST_RATE = 1e18  # that NumPy draws from
_LABELS = distributions.BernoulliProbs | distributions.BernoulliLogits

# Takes the distribution of y under one draw, and a random key.
Reading = Callable[[Any, Any], Any]


class ProgramLikelihood(Likelihood):
    model: Program

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        sites = self.model.sites
        kind: type[Likelihood] = Gaussian
        if sites.classes > 2:
            kind = SeveralClasses
        elif model.outputs > 1:
            kind = SeveralOutputs
        elif sites.classes or issubclass(sites.family, _LABELS):
            kind = TwoClasses
        self._alike = kind(model)  # the network's likelihood for the same kind of target
        self.task_kind, self.has_units = kind.task_kind, not sites.is_discrete

    def check_targets(self, y: Array, name: str) -> None:
        self._alike.check_targets(y, name)
        if self.model.sites.is_discrete:
            require(y == np.rint(y), y, f"{name} must hold whole numbers for this model")

    def crude_fit(self, x: Array, y: Array) -> Predictive:
        return self._alike.crude_fit(x, y)

    def predictive(self, theta: Array, x: Array) -> Predictive:
        if self.task_kind == "several classes":
            return Categorical(self.means(theta, x).mean(axis=2))
        if self.task_kind == "classification":
            return Bernoulli.from_logits(self._read(theta, x, _log_odds))
        if self.task_kind == "regression" and self.model.sites.family is distributions.Normal:
            means, variances = self._moments(theta, x)
            return NormalMixture(sealed(means), sealed(np.sqrt(variances)))
        copies = np.tile(theta, (-(-_FEWEST_SAMPLES // len(theta)), 1))
        draws = self.draw(copies, x, np.random.default_rng(0))
        theta = owned(theta)  # the density reads them later
        x = owned(x)
        return SamplesWithDensity(
            sealed(draws), lambda some, y: self._log_density(theta, x[some], y)
        )

    def draw(self, theta: Array, x: Array, rng: np.random.Generator) -> Array:
        # For the commonest families NumPy draws far faster than JAX compiles its samplers.
        if (family := self.model.sites.family) is distributions.Poisson:
            return rng.poisson(np.minimum(self.means(theta, x), _LARGEST_RATE)) * 1.0
        if family is distributions.Normal or issubclass(family, distributions.GammaPoisson):
            mean, variance = self._moments(theta, x)
            if family is distributions.Normal:
                return rng.normal(mean, np.sqrt(variance))
            scale = np.maximum(variance / (mean + 1e-300) - 1, 1e-12)
            return rng.poisson(np.minimum(rng.gamma(mean / scale, scale), _LARGEST_RATE)) * 1.0
        return self._read(theta, x, lambda d, key: d.sample(key), int(rng.integers(2**31)))

    def means(self, theta: Array, x: Array) -> Array:
        if self.task_kind == "several classes":
            return self._read(theta, x, _class_probabilities)
        if self.task_kind == "classification":
            return self._read(theta, x, lambda d, _: jnp.exp(d.log_prob(jnp.ones(d.shape(), int))))
        return self._read(theta, x, lambda d, _: d.mean)

    def _log_density(self, theta: Array, x: Array, y: Array) -> Array:
        each = self._read(
            theta, x, partial(_log_densities, self.model.typed(_stacked(self.model.own_rows.y, y)))
        )
        return logsumexp(each, axis=1) - np.log(len(theta))

    def _moments(self, theta: Array, x: Array) -> tuple[Array, Array]:
        both = self._read(theta, x, lambda d, _: jnp.stack([d.mean, d.variance], axis=1))
        return both[:, 0], both[:, 1]

    def _read(self, theta: Array, x: Array, reading: Reading, seed: int = 0) -> Array:
        """The reading at the rows `x` for each draw, along the last axis.

        The model sees them after its training rows, so that it numbers groups as it did there.
        """
        if not self.model.sites.is_rowwise:
            raise Unsupported("The model has one joint density for all rows, so it cannot predict.")
        stacked, known = _stacked(self.model.own_rows.x, x), len(self.model.own_rows.x)

        def for_one(point: Any, key: Any) -> Any:
            model_key, own_key = jax.random.split(key)
            return reading(self._observed(point, stacked, model_key), own_key)[
                known : known + len(x)
            ]

        # Whole blocks, since JAX compiles every operation again for each new shape.
        blocks = np.arange(-(-len(theta) // _DRAWS_PER_BLOCK) * _DRAWS_PER_BLOCK)
        with jax.enable_x64(True), distributions.distribution.validation_enabled(False):
            self._require_rows_apart(theta[0], stacked)
            keys = jax.random.split(jax.random.key(seed), len(blocks))
            parts = [
                jax.vmap(for_one, out_axes=-1)(theta[block % len(theta)], keys[block])
                for block in blocks.reshape(-1, _DRAWS_PER_BLOCK)
            ]
            return np.concatenate(parts, axis=-1, dtype=float)[..., : len(theta)]

    def _observed(self, point: Any, x: Array, key: Any) -> Any:
        """The distribution of y at each row. The model is not shown y."""
        sites, shape = self.model.sites, (len(x), *self.target_shape)
        try:
            site = run(self.model.runnable, x, None, sites.split(point), key)[0][sites.observed]
        except (TypeError, ValueError, KeyError, AttributeError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(
                f"To predict, the model is called with further rows and y=None, and that failed "
                f"({type(error).__name__}: {error}). Take the number of rows from len(x)."
            ) from error
        observed = by_element(site["fn"])
        return observed.expand(shape[: len(shape) - len(observed.event_shape)])

    def _require_rows_apart(self, point: Array, stacked: Array) -> None:
        """Further rows must leave the training rows' predictions as they were fitted."""
        own = self.model.own_rows
        alone, among = (
            np.asarray(_log_densities(self.model.typed(y), self._observed(point, x, 0), None))
            for x, y in (
                (own.x, own.y),
                (stacked, np.resize(own.y, (len(stacked), *own.y.shape[1:]))),
            )
        )
        if not np.allclose(alone, among[: len(alone)], rtol=1e-6, atol=1e-6, equal_nan=True):
            raise InputError(
                "The model's prediction for a row depends on the other rows of x, as with x.mean() "
                "or np.unique. Use constants there, and number the groups 0 to x[:, i].max()."
            )


def _stacked(own: Array, new: Array) -> Array:
    """With the last row repeated up to one of a few lengths, so that shapes recur."""
    rows = np.concatenate([own, new])
    step = max(1 << (len(rows).bit_length() - 2), 256)
    return rows[np.minimum(np.arange(-(-len(rows) // step) * step), len(rows) - 1)]


def _log_densities(y: Array, distribution: Any, _: Any) -> Any:
    terms = jnp.where(distribution.support(y), distribution.log_prob(y), -jnp.inf)
    return terms.reshape(len(y), -1).sum(axis=1)


def _log_odds(distribution: Any, _: Any) -> Any:
    ones = jnp.ones(distribution.shape(), int)
    return distribution.log_prob(ones) - distribution.log_prob(1 - ones)


def _class_probabilities(distribution: Any, _: Any) -> Any:
    p = innermost(distribution).probs
    return jnp.broadcast_to(p, (*distribution.batch_shape, p.shape[-1]))
