"""What follows from a model's likelihood: the kind of task, its targets and its predictions."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from harness.base.arrays import Array, evenly_spaced, require, require_labels
from harness.core.model import Model
from harness.predictives import (
    Bernoulli,
    Categorical,
    MultivariateNormal,
    Normal,
    NormalMixture,
    Predictive,
)
from harness.predictives.interface import TaskKind

NUMPYRO = "numpyro"
_UNITS_PER_BLOCK = 2_000_000


class Likelihood(ABC):
    """`theta` holds posterior draws, shape (draws, parameters)."""

    task_kind: TaskKind
    has_units = False  # whether the target can be shifted and scaled

    def __init__(self, model: Model) -> None:
        self.model = model

    @property
    def target_shape(self) -> tuple[int, ...]:
        """Of one point's y."""
        return (self.model.outputs,) * (self.task_kind == "several outputs")

    @abstractmethod
    def check_targets(self, y: Array, name: str) -> None:
        """Raise unless the likelihood allows every value."""

    @abstractmethod
    def predictive(self, theta: Array, x: Array) -> Predictive:
        """The mixture over the draws."""

    @abstractmethod
    def draw(self, theta: Array, x: Array, rng: np.random.Generator) -> Array:
        """One y for each draw, shape (points, *target_shape, draws)."""

    @abstractmethod
    def crude_fit(self, x: Array, y: Array) -> Predictive:
        """A stand-in for the methods' predictions, by which their shared regions are sized."""

    def _row_blocks(self, theta: Array, x: Array) -> Iterator[Array]:
        """The rows of `x`, so few at a time that the network's units never fill the memory."""
        widest = max((*self.model.hidden, self.model.outputs))
        step = max(1, _UNITS_PER_BLOCK // (len(theta) * widest))
        for start in range(0, max(len(x), 1), step):
            yield x[start : start + step]

    def _blocks(self, theta: Array, x: Array) -> Iterator[Array]:
        """The network's outputs with the draws last, a block of rows at a time."""
        for rows in self._row_blocks(theta, x):
            yield np.moveaxis(self.model.forward(theta, rows), 0, -1)

    def means(self, theta: Array, x: Array) -> Array:
        """Of y, or the classes' probabilities, with the draws last."""
        return np.ascontiguousarray(np.concatenate(list(self._blocks(theta, x))))


class Gaussian(Likelihood):
    task_kind: TaskKind = "regression"
    has_units = True

    def check_targets(self, y: Array, name: str) -> None:
        require(np.isfinite(y), y, f"{name} must be finite")

    def predictive(self, theta: Array, x: Array) -> Predictive:
        return NormalMixture(self.means(theta, x), self.model.noise_sd(theta)[None, :])

    def draw(self, theta: Array, x: Array, rng: np.random.Generator) -> Array:
        outputs = self.means(theta, x)
        return outputs + self.model.noise_sd(theta) * rng.standard_normal(outputs.shape)

    def crude_fit(self, x: Array, y: Array) -> Predictive:
        return Normal(mean := _least_squares(x, y), float(np.std(y - mean)) or 1.0)


class SeveralOutputs(Gaussian):
    task_kind = "several outputs"

    def predictive(self, theta: Array, x: Array) -> Predictive:
        """The normal with the mixture's mean and covariance."""
        root = self.model.noise_root(theta)
        noise = np.mean(root @ root.swapaxes(1, 2), axis=0)
        means, covariances = zip(*map(moments_of_draws, self._blocks(theta, x)), strict=True)
        return MultivariateNormal(np.concatenate(means), np.concatenate(covariances) + noise)

    def draw(self, theta: Array, x: Array, rng: np.random.Generator) -> Array:
        outputs = self.means(theta, x)
        normals = rng.standard_normal(outputs.shape)
        return outputs + np.einsum("dij,njd->nid", self.model.noise_root(theta), normals)

    def crude_fit(self, x: Array, y: Array) -> Predictive:
        variances = np.var(y - (mean := _least_squares(x, y)), axis=0)
        return MultivariateNormal(mean, np.diag(np.where(variances > 0, variances, 1.0)))


class TwoClasses(Likelihood):
    task_kind = "classification"

    def check_targets(self, y: Array, name: str) -> None:
        require_labels(y, name)

    def predictive(self, theta: Array, x: Array) -> Predictive:
        logits = [self.model.logits(theta, rows).T for rows in self._row_blocks(theta, x)]
        return Bernoulli.from_logits(np.ascontiguousarray(np.concatenate(logits)))

    def draw(self, theta: Array, x: Array, rng: np.random.Generator) -> Array:
        outputs = self.means(theta, x)
        return (rng.random(outputs.shape) < outputs).astype(float)

    def crude_fit(self, x: Array, y: Array) -> Predictive:
        return Bernoulli(np.clip(_least_squares(x, y), y.mean() / 2, (1 + y.mean()) / 2))


class SeveralClasses(Likelihood):
    task_kind = "several classes"

    def check_targets(self, y: Array, name: str) -> None:
        count = self.model.outputs
        require(
            np.isin(y, np.arange(count)),
            y,
            f"{name} must be a class from 0 to {count - 1} (--classes numbers a table's so)",
        )

    def predictive(self, theta: Array, x: Array) -> Predictive:
        return Categorical(np.concatenate([p.mean(axis=2) for p in self._blocks(theta, x)]))

    def draw(self, theta: Array, x: Array, rng: np.random.Generator) -> Array:
        return np.concatenate([draw_labels(p, rng) for p in self._blocks(theta, x)])

    def crude_fit(self, x: Array, y: Array) -> Predictive:
        marks = (y[:, None] == np.arange(self.model.outputs)) * 1.0
        p = np.maximum(_least_squares(x, marks), marks.mean(axis=0) / 2 + 1e-9)
        return Categorical(p / p.sum(axis=1, keepdims=True))


def moments_of_draws(draws: Array) -> tuple[Array, Array]:
    """Each point's mean and covariance, from (points, outputs, draws)."""
    centred = draws - (mean := draws.mean(axis=2))[:, :, None]
    return mean, centred @ centred.swapaxes(1, 2) / draws.shape[2]


def draw_labels(p: Array, rng: np.random.Generator) -> Array:
    """Shape (points, draws), from probabilities (points, classes, draws)."""
    edges = p.cumsum(axis=1)[:, :-1]
    return (edges < rng.random((len(p), 1, p.shape[2]))).sum(axis=1, dtype=float)


def _least_squares(x: Array, y: Array) -> Array:
    design = np.column_stack([np.ones(len(x)), np.nan_to_num(x)])
    rows = evenly_spaced(len(x), 5000)
    return design @ np.linalg.lstsq(design[rows], y[rows])[0]


def likelihood_of(model: Model) -> Likelihood:
    if model.likelihood == NUMPYRO:
        from harness.core.programs.likelihood import ProgramLikelihood  # it imports JAX

        return ProgramLikelihood(model)
    if model.likelihood == "gaussian":
        return Gaussian(model) if model.outputs == 1 else SeveralOutputs(model)
    return TwoClasses(model) if model.likelihood == "bernoulli" else SeveralClasses(model)
