"""Predictions from a Pyro function's observed site. `new_rows.py` says when they are right."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyro.distributions as dist
import torch
from scipy.special import expit, logsumexp

from harness.base.arrays import Array
from harness.base.tensors import Tensor
from harness.core.programs.predictor import ProgramPredictor
from harness.core.programs.pyro import new_rows
from harness.core.programs.pyro.bound import BoundFunction
from harness.core.programs.pyro.function import for_each_in_blocks, in_double_precision
from harness.core.programs.pyro.sites import Distribution

# What to read off y's distribution under one draw of theta. Its first axis is that of the rows.
Reading = Callable[[Distribution], Tensor]


class PyroPredictor(ProgramPredictor):
    """Predicts by running a Pyro function on the training rows followed by the new ones.

    `probe` is a `theta` of finite density, at which the function is checked.
    """

    def __init__(self, bound: BoundFunction, probe: Array) -> None:
        super().__init__(bound.target_kind, is_normal=bound.family is dist.Normal)
        self._bound = bound
        self._probe = torch.tensor(probe)

    def draw(self, theta: Array, x: Array, rng: np.random.Generator) -> Array:
        if self._is_normal:  # torch draws for one `theta` at a time
            means, variances = self._moments(theta, x)
            return rng.normal(means, np.sqrt(variances))
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(int(rng.integers(2**31)))
            return self._as_y(self._read(theta, x, lambda distribution: distribution.sample()))

    def means(self, theta: Array, x: Array) -> Array:
        if self._task_kind == "several classes":
            probabilities = self._read(theta, x, lambda distribution: distribution.probs)
            return probabilities.reshape(len(x), self._bound.target_kind.outputs, len(theta))
        if self._task_kind == "classification":
            return expit(self._log_odds(theta, x))
        return self._as_y(self._read(theta, x, lambda distribution: distribution.mean))

    def check_test_rows(self, x: Array, y: Array) -> str:
        with in_double_precision():
            self._check_once(x)
            return new_rows.note_on_masked_rows(self._bound, self._probe, x, y)

    def _check_new_rows(self, x: Array) -> None:
        new_rows.check_new_rows(self._bound, self._probe, x)

    def _moments(self, theta: Array, x: Array) -> tuple[Array, Array]:
        def mean_and_variance(distribution: Distribution) -> Tensor:
            return torch.stack([distribution.mean, distribution.variance], dim=1)

        both = self._read(theta, x, mean_and_variance)
        return self._as_y(both[:, 0]), self._as_y(both[:, 1])

    def _log_odds(self, theta: Array, x: Array) -> Array:
        def log_odds(distribution: Distribution) -> Tensor:
            ones = torch.ones(distribution.shape())
            return distribution.log_prob(ones) - distribution.log_prob(1 - ones)

        return self._as_y(self._read(theta, x, log_odds))

    def _log_density(self, theta: Array, x: Array, rows: Array, y: Array) -> Array:
        together = np.concatenate([self._bound.y, y])
        by_draw = self._read(theta, x[rows], partial(new_rows.log_densities, y=together))
        return logsumexp(by_draw, axis=1) - np.log(len(theta))

    def _as_y(self, values: Array) -> Array:
        """The values in y's shape, with the draws last. A target observed as a column is flat."""
        return values.reshape(len(values), *self._bound.target_kind.shape, values.shape[-1])

    def _read(self, theta: Array, x: Array, reading: Reading) -> Array:
        """The reading at the rows `x` for each draw, along the last axis."""
        bound = self._bound
        together = np.concatenate([bound.x, x])
        arguments = bound.on_rows(together, None)

        def for_one_draw(point: Tensor) -> Tensor:
            sites = bound.run(point, arguments, unseen=bound.observed).sites
            values = reading(bound.distribution_of_y(sites, len(together)))
            return values[len(bound.x) :].clone()  # a view would keep the training rows' alive

        with in_double_precision():
            self._check_once(x)
            blocks = for_each_in_blocks(for_one_draw, theta, len(together))
        return torch.cat(blocks).double().movedim(0, -1).contiguous().numpy()
