"""Cheap learners, cross-validated on table after table as a run's repeats would be."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtr

from harness.base.arrays import Array
from harness.core.folds import split_rows
from harness.stats.dependence import Dependence

ROWS = 300
INPUTS = 6
_WEIGHTS = np.array([1.0, 1.0, 0.5, 0.0, 0.0, 0.0])
_NEIGHBOURS = 5
_NEWTON_STEPS = 6


class Folds(NamedTuple):
    """One table in all repeats. The rows' numbers are (repeats, rows)."""

    x: Array
    y: Array
    train: Array
    test: Array
    rng: Generator


# Gives the score of each repeat.
Learner = Callable[[Folds], Array]


def _crps(errors: Array, sds: Array) -> Array:
    """Each repeat's mean CRPS, of normal predictions."""
    z = errors / sds
    density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    return np.mean(sds * (z * (2 * ndtr(z) - 1) + 2 * density - 1 / np.sqrt(np.pi)), axis=1)


def _ridge(
    folds: Folds, inputs: slice = slice(None), penalty: float = 0.0, draws: int = 0
) -> Array:
    """With `draws`, the weights have the Monte Carlo error of so many from their posterior."""
    x = folds.x[:, inputs]
    x_train = x[folds.train]
    precision = x_train.swapaxes(1, 2) @ x_train + penalty * np.eye(x.shape[1])
    moments = x_train.swapaxes(1, 2) @ folds.y[folds.train, None]
    if draws:
        moments += np.linalg.cholesky(precision / draws) @ folds.rng.normal(size=moments.shape)
    errors = folds.y - np.linalg.solve(precision, moments)[..., 0] @ x.T
    sds = np.take_along_axis(errors, folds.train, axis=1).std(axis=1, keepdims=True)
    return _crps(np.take_along_axis(errors, folds.test, axis=1), sds)


def _neighbours(folds: Folds) -> Array:
    distances = np.sum((folds.x[:, None, :3] - folds.x[None, :, :3]) ** 2, axis=2)
    to_train = distances[folds.test[:, :, None], folds.train[:, None, :]]
    nearest = np.argpartition(to_train, _NEIGHBOURS, axis=2)[..., :_NEIGHBOURS]
    targets = np.take_along_axis(folds.y[folds.train][:, None], nearest, axis=2)
    sds = np.sqrt(targets.var(axis=2, ddof=1).mean(axis=1, keepdims=True))
    return _crps(folds.y[folds.test] - targets.mean(axis=2), sds)


def _logistic(folds: Folds, penalty: float = 1.0, draws: int = 0) -> Array:
    """The Brier score for the sign of y. `draws` is as in `_ridge`."""
    labels = 1.0 * (folds.y > 0)
    x = folds.x[folds.train]
    weights = np.zeros((len(x), INPUTS, 1))
    for _ in range(_NEWTON_STEPS):
        p = expit(x @ weights)
        precision = x.swapaxes(1, 2) @ (p * (1 - p) * x) + penalty * np.eye(INPUTS)
        gradient = x.swapaxes(1, 2) @ (labels[folds.train, None] - p) - penalty * weights
        weights += np.linalg.solve(precision, gradient)
    if draws:
        root = np.linalg.cholesky(np.linalg.inv(precision) / draws)
        weights += root @ folds.rng.normal(size=weights.shape)
    p = expit(folds.x[folds.test] @ weights)[..., 0]
    return np.mean((labels[folds.test] - p) ** 2, axis=1)


# By what they differ in: a method, and its reference.
PAIRS: dict[str, tuple[Learner, Learner]] = {
    "seeds alone, CRPS": (partial(_ridge, draws=10), partial(_ridge, draws=1000)),
    "seeds alone, Brier": (partial(_logistic, draws=10), partial(_logistic, draws=1000)),
    "one input each": (partial(_ridge, inputs=slice(0, 1)), partial(_ridge, inputs=slice(1, 2))),
    "a useful input": (partial(_ridge, inputs=slice(2)), partial(_ridge, inputs=slice(3))),
    "three useless inputs": (_ridge, partial(_ridge, inputs=slice(3))),
    "the prior, CRPS": (partial(_ridge, penalty=20), _ridge),
    "the prior, Brier": (partial(_logistic, penalty=5), _logistic),
    "neighbours or a line": (_neighbours, _ridge),
}


def log_ratios(pair: str, repeats: int, tables: int, rng: Generator) -> Array:
    """The log of a method's score over its reference's: (tables, repeats)."""
    splits = [split_rows(ROWS, index, 0, Dependence()) for index in range(repeats)]
    train = np.array([split.kept for split in splits])
    test = np.array([split.held_out for split in splits])
    method, reference = PAIRS[pair]
    found = []
    for _ in range(tables):
        x = rng.normal(size=(ROWS, INPUTS))
        folds = Folds(x, x @ _WEIGHTS + rng.normal(size=ROWS), train, test, rng)
        found.append(np.log(method(folds) / reference(folds)))
    return np.array(found)
