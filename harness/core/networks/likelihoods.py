"""How y follows from a network's last layer: its log likelihood, and its predictions."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from itertools import chain

import numpy as np

from harness.base.arrays import Array
from harness.base.tensors import Library, Tensor
from harness.core.networks.layers import Layers, as_constant, softplus
from harness.core.networks.noise import LOG_SQRT_2PI, Noise, log_noise_prior
from harness.core.predictor import Predictor
from harness.core.targets import OneNumber, SeveralClasses, SeveralNumbers, TargetKind, TwoClasses
from harness.predictives import (
    Bernoulli,
    Categorical,
    MultivariateNormal,
    NormalMixture,
    Predictive,
)
from harness.predictives.parts.ownership import sealed
from harness.predictives.parts.uncertainty import Uncertainty

_UNITS_PER_BLOCK = 2_000_000  # rows times draws times the widest layer: 16 MB
_UNITS_IN_CACHE = 65_536  # a block is faster the nearer it comes to this size,
_FEWEST_FAST_ROWS = 256  # as long as it keeps so many rows
_LEAST_LEARNED_SD = 1e-3  # as a share of the noise's scale. At 0 the density would have no bound


class Likelihood(Predictor):
    """One kind of target on top of the layers. Leading axes of `theta` are batch axes."""

    def __init__(self, layers: Layers) -> None:
        self.layers = layers
        self.outputs = layers.widths[-1]

    @property
    @abstractmethod
    def target_kind(self) -> TargetKind:
        """What y is."""

    @abstractmethod
    def log_likelihood(self, theta: Tensor, x: Tensor, y: Tensor, xp: Library) -> Tensor:
        """log p(y | x, theta) of each row, shape (..., points)."""

    def forward(self, theta: Tensor, x: Tensor, xp: Library) -> Tensor:
        """The mean of y, shape (..., points), or (..., points, outputs) for several."""
        sums = self.layers.last_sums(theta, x, xp)
        if self.outputs == 1:
            return self.layers.output_of(sums[..., 0, :], xp)
        return xp.swapaxes(self.layers.output_of(sums, xp), -1, -2)

    def means(self, theta: Array, x: Array) -> Array:
        return _joined(self._blocks_of_means(theta, x), len(x))

    def _blocks_of_means(self, theta: Array, x: Array) -> Iterator[Array]:
        """`forward` with the draws last, a block of rows at a time."""
        for rows in self._blocks_of_rows(theta, x):
            yield np.moveaxis(self.forward(theta, rows, np), 0, -1)

    def _blocks_of_rows(self, theta: Array, x: Array) -> Iterator[Array]:
        """The rows of `x`, so few at a time that the network's units never fill the memory."""
        units_a_row = len(theta) * max(self.layers.widths[1:])
        fastest = max(_FEWEST_FAST_ROWS, _UNITS_IN_CACHE // units_a_row)
        step = max(1, min(fastest, _UNITS_PER_BLOCK // units_a_row))
        for start in range(0, max(len(x), 1), step):
            yield x[start : start + step]


class Gaussian(Likelihood):
    """y = forward(x) + normal noise. Where its sd is unknown, the log of it ends `theta`."""

    def __init__(self, layers: Layers, noise: Noise) -> None:
        super().__init__(layers)
        self.noise = noise
        self.infers_noise = noise.kind != "known"

    @property
    def target_kind(self) -> TargetKind:
        return OneNumber()

    def log_noise_sds(self, theta: Tensor, xp: Library) -> Tensor:
        """The log sd of each output's own part of the noise, shape (..., outputs)."""
        if not self.infers_noise:
            return xp.full_like(theta[..., : self.outputs], math.log(self.noise.scale))
        start = self.layers.n_weights
        return theta[..., start : start + self.outputs]

    def noise_sd(self, theta: Tensor, xp: Library) -> Tensor:
        return xp.exp(self.log_noise_sds(theta, xp))[..., 0]

    def noise_root(self, theta: Tensor, xp: Library) -> Tensor:
        """The Cholesky factor of the noise's covariance, shape (..., outputs, outputs)."""
        identity = as_constant(np.eye(self.outputs), theta, xp)
        return identity * xp.exp(self.log_noise_sds(theta, xp))[..., None, :]

    def with_noise_prior(
        self, log_prior: Tensor, theta: Tensor, log_sds: Tensor, xp: Library
    ) -> Tensor:
        """The weights' `log_prior`, plus that of the unknown noise's parameters."""
        return log_prior + log_noise_prior(self.noise, log_sds[..., 0], xp)

    def log_likelihood(self, theta: Tensor, x: Tensor, y: Tensor, xp: Library) -> Tensor:
        log_sd = self.log_noise_sds(theta, xp)
        return _log_normal(y - self.forward(theta, x, xp), log_sd, xp)

    def predictive(self, theta: Array, x: Array) -> Predictive:
        return NormalMixture(sealed(self.means(theta, x)), self.noise_sd(theta, np)[None, :])

    def draw(self, theta: Array, x: Array, rng: np.random.Generator) -> Array:
        means = self.means(theta, x)
        return means + self.noise_sd(theta, np) * rng.standard_normal(means.shape)


class CorrelatedGaussian(Gaussian):
    """Several outputs, whose unknown noise e satisfies e = S e + (independent parts).

    S holds the slopes of each output's noise on that of the earlier ones. Known noise has none.
    """

    @property
    def target_kind(self) -> TargetKind:
        return SeveralNumbers(outputs=self.outputs)

    def noise_sd(self, theta: Tensor, xp: Library) -> Tensor:
        return xp.sqrt((self.noise_root(theta, xp) ** 2).sum(-1))

    def noise_root(self, theta: Tensor, xp: Library) -> Tensor:
        """(I − S)⁻¹ times the sds of the independent parts."""
        if not self.infers_noise:
            return super().noise_root(theta, xp)
        identity = as_constant(np.eye(self.outputs), theta, xp)
        sds = xp.exp(self.log_noise_sds(theta, xp))[..., None, :]
        return xp.linalg.inv(identity - self._slopes(theta, xp)) * sds

    def with_noise_prior(
        self, log_prior: Tensor, theta: Tensor, log_sds: Tensor, xp: Library
    ) -> Tensor:
        slopes = theta[..., self.layers.n_weights + self.outputs :]
        cost_of_slopes = (0.5 * slopes**2 + LOG_SQRT_2PI).sum(-1)
        return log_prior + log_noise_prior(self.noise, log_sds, xp).sum(-1) - cost_of_slopes

    def log_likelihood(self, theta: Tensor, x: Tensor, y: Tensor, xp: Library) -> Tensor:
        log_sds = self.log_noise_sds(theta, xp)
        residuals = y.T - self.layers.output_of(self.layers.last_sums(theta, x, xp), xp)
        if self.infers_noise:  # what is left are the independent parts
            residuals = residuals - self._slopes(theta, xp) @ residuals
        return _log_normal(residuals, log_sds[..., None], xp).sum(-2)

    def predictive(self, theta: Array, x: Array) -> Predictive:
        """The normal with the mixture's mean and covariance."""
        root = self.noise_root(theta, np)
        noise_covariance = np.mean(root @ root.swapaxes(1, 2), axis=0)
        moments = [moments_of_draws(block) for block in self._blocks_of_means(theta, x)]
        means = np.concatenate([mean for mean, _ in moments])
        covariances = np.concatenate([covariance for _, covariance in moments])
        return MultivariateNormal(means, covariances + noise_covariance)

    def uncertainty(self, theta: Array, x: Array) -> Uncertainty:
        noise_variances = self.noise_sd(theta, np).T ** 2  # (outputs, draws)
        blocks = self._blocks_of_means(theta, x)
        parts = (Uncertainty.of_moments(means, noise_variances) for means in blocks)
        return Uncertainty.joined(parts)

    def draw(self, theta: Array, x: Array, rng: np.random.Generator) -> Array:
        means = self.means(theta, x)
        normals = rng.standard_normal(means.shape)
        # For each draw d and point n: the draw's root times that point's normals.
        return means + np.einsum("dij,njd->nid", self.noise_root(theta, np), normals)

    def _slopes(self, theta: Tensor, xp: Library) -> Tensor:
        """S, shape (..., outputs, outputs). It is 0 from the diagonal up."""
        is_below = np.tri(self.outputs, k=-1)
        # Every entry reads a slope, since JAX cannot assign. Those not below the diagonal become 0.
        slope_numbers = np.maximum(is_below.cumsum().astype(int) - 1, 0)
        first_slope = self.layers.n_weights + self.outputs
        entries = theta[..., first_slope + slope_numbers]
        matrix = entries.reshape((*theta.shape[:-1], *is_below.shape))
        return matrix * as_constant(is_below, theta, xp)


class LearnedNoise(Likelihood):
    """y = forward(x) + normal noise whose sd depends on x (Nix and Weigend 1994).

    The last layer has two units: the first gives the mean, and the second the sd. That passes
    through a softplus and not an exp, so away from the data it grows only in a straight line.
    """

    def __init__(self, layers: Layers, noise: Noise) -> None:
        super().__init__(layers)
        self.outputs = 1
        self.noise = noise

    @property
    def target_kind(self) -> TargetKind:
        return OneNumber()

    def means_and_sds(self, theta: Tensor, x: Tensor, xp: Library) -> tuple[Tensor, Tensor]:
        """The mean of y and the noise's sd, each of shape (..., points)."""
        sums = self.layers.last_sums(theta, x, xp)
        means = self.layers.output_of(sums[..., 0, :], xp)
        sds = self.noise.scale * (_LEAST_LEARNED_SD + softplus(sums[..., 1, :], xp))
        return means, sds

    def log_likelihood(self, theta: Tensor, x: Tensor, y: Tensor, xp: Library) -> Tensor:
        means, sds = self.means_and_sds(theta, x, xp)
        return _log_normal(y - means, xp.log(sds), xp)

    def predictive(self, theta: Array, x: Array) -> Predictive:
        means, sds = self._by_point(theta, x)
        return NormalMixture(means, sds)

    def draw(self, theta: Array, x: Array, rng: np.random.Generator) -> Array:
        means, sds = self._by_point(theta, x)
        return rng.normal(means, sds)

    def _by_point(self, theta: Array, x: Array) -> tuple[Array, Array]:
        """The means and the sds, each of shape (points, draws)."""
        blocks = [self.means_and_sds(theta, rows, np) for rows in self._blocks_of_rows(theta, x)]
        means = np.concatenate([block_means.T for block_means, _ in blocks])
        sds = np.concatenate([block_sds.T for _, block_sds in blocks])
        return np.ascontiguousarray(means), np.ascontiguousarray(sds)


class Logistic(Likelihood):
    """Two classes. The last layer's sum is the log odds of class 1."""

    @property
    def target_kind(self) -> TargetKind:
        return TwoClasses(is_discrete=True)

    def log_likelihood(self, theta: Tensor, x: Tensor, y: Tensor, xp: Library) -> Tensor:
        log_odds = self.layers.last_sums(theta, x, xp)[..., 0, :]
        return y * log_odds - softplus(log_odds, xp)

    def predictive(self, theta: Array, x: Array) -> Predictive:
        blocks = self._blocks_of_rows(theta, x)
        log_odds = (self.layers.last_sums(theta, rows, np)[:, 0].T for rows in blocks)
        return Bernoulli.from_logits(_joined(log_odds, len(x)))

    def draw(self, theta: Array, x: Array, rng: np.random.Generator) -> Array:
        p = self.means(theta, x)
        return (rng.random(p.shape) < p).astype(float)


class Softmax(Likelihood):
    """Three or more classes. Each one's probability is in proportion to exp(its sum)."""

    @property
    def target_kind(self) -> TargetKind:
        return SeveralClasses(outputs=self.outputs, is_discrete=True)

    def forward(self, theta: Tensor, x: Tensor, xp: Library) -> Tensor:
        return xp.swapaxes(xp.exp(self._log_probabilities(theta, x, xp)), -1, -2)

    def log_likelihood(self, theta: Tensor, x: Tensor, y: Tensor, xp: Library) -> Tensor:
        is_label = y == xp.arange(self.outputs)[:, None]
        return (self._log_probabilities(theta, x, xp) * is_label).sum(-2)

    def predictive(self, theta: Array, x: Array) -> Predictive:
        blocks = self._blocks_of_means(theta, x)
        return Categorical(np.concatenate([p.mean(axis=2) for p in blocks]))

    def uncertainty(self, theta: Array, x: Array) -> Uncertainty:
        blocks = self._blocks_of_means(theta, x)
        return Uncertainty.joined(map(Uncertainty.of_probabilities, blocks))

    def draw(self, theta: Array, x: Array, rng: np.random.Generator) -> Array:
        return np.concatenate([draw_labels(p, rng) for p in self._blocks_of_means(theta, x)])

    def _log_probabilities(self, theta: Tensor, x: Tensor, xp: Library) -> Tensor:
        """The log of the softmax, shape (..., classes, points)."""
        sums = self.layers.last_sums(theta, x, xp)
        shifted = sums - xp.amax(sums, -2)[..., None, :]  # so that `exp` cannot overflow
        return shifted - xp.log(xp.exp(shifted).sum(-2))[..., None, :]


def _joined(blocks: Iterator[Array], n_rows: int) -> Array:
    """The blocks' rows in one contiguous array. Each is copied while it is still in the cache."""
    first = next(blocks)
    joined = np.empty((n_rows, *first.shape[1:]), first.dtype)
    start = 0
    for block in chain([first], blocks):
        joined[start : start + len(block)] = block
        start += len(block)
    return joined


def _log_normal(residuals: Tensor, log_sd: Tensor, xp: Library) -> Tensor:
    """log N(residuals; 0, sd²)."""
    scores = residuals * xp.exp(-log_sd)
    return -0.5 * scores**2 - (log_sd + LOG_SQRT_2PI)


def moments_of_draws(draws: Array) -> tuple[Array, Array]:
    """Each point's mean and covariance, from draws of shape (points, outputs, draws)."""
    mean = draws.mean(axis=2)
    centred = draws - mean[:, :, None]
    return mean, centred @ centred.swapaxes(1, 2) / draws.shape[2]


def draw_labels(p: Array, rng: np.random.Generator) -> Array:
    """Classes of shape (points, draws), from probabilities (points, classes, draws)."""
    n_points, _, n_draws = p.shape
    upper_edges = p.cumsum(axis=1)[:, :-1]
    uniforms = rng.random((n_points, 1, n_draws))
    return (upper_edges < uniforms).sum(axis=1, dtype=float)
