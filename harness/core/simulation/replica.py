"""A program with simulated data in place of its own.

All replicas of a program share its formulas, which take the observed values among their constants.
So a replica costs no tracing, and a sampler is compiled once for all of them.
"""

from collections import OrderedDict
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from harness.base.arrays import Array
from harness.base.tensors import Library, Tensor
from harness.core.model import Model
from harness.core.predictor import Predictor
from harness.core.programs.density import LogTerms
from harness.core.programs.formula import Constants, Formula, separated
from harness.core.programs.layout import Shapes, split, total_size
from harness.core.programs.program import Program, in_blocks
from harness.core.programs.rows import is_same
from harness.core.simulation.process import Process
from harness.core.targets import TargetKind


class _Traced:
    """A function of one point and of the observed values, traced once."""

    def __init__(self, function: Callable[..., object], size: int, example: Constants) -> None:
        self._formula, constants = separated(function, size, varying=example)
        self._fixed = constants[: -len(example)]

    def observing(self, observed: Constants) -> tuple[Formula, Constants]:
        """The formula, and its constants with these observed values among them."""
        return self._formula, (*self._fixed, *observed)


class Formulas:
    """What the replicas of one program share. `example` holds any simulated data."""

    def __init__(self, original: Model, process: Process, example: Constants) -> None:
        self.original = original
        self.process = process
        shapes = original.latent_shapes

        def named_values(theta: Tensor, *observed: Tensor) -> OrderedDict[str, Tensor]:
            return OrderedDict(process.named_values(theta, *observed))  # JAX would sort a dict

        def theta_of(flat: Tensor, *observed: Tensor) -> Tensor:
            return process.theta_of(split(flat, shapes), *observed)

        self.terms = _Traced(process.log_terms, original.n_parameters, example)
        self.constraining = _Traced(named_values, original.n_parameters, example)
        self.unconstraining = _Traced(theta_of, total_size(shapes), example)


class Replica(Program):
    """A replica of a program that holds its data."""

    summary = "a program with simulated data"

    def __init__(self, *, formulas: Formulas, observed: tuple[Array, ...]) -> None:
        self._formulas = formulas
        self._original = formulas.original
        self._observed = observed
        self.likelihood = self._original.likelihood

    @property
    def n_parameters(self) -> int:
        return self._original.n_parameters

    @property
    def latent_shapes(self) -> Shapes:
        return self._original.latent_shapes

    def bound_to(self, x: Array, y: Array) -> Any:
        return self  # the original has passed the checks

    def log_likelihood_of_data(self, theta: Array) -> Array:
        """The log likelihood of all its data together, for `theta` of shape (draws, parameters)."""
        return in_blocks(lambda block: self._of_own_data("rows", block, np).sum(axis=1), theta)

    def _log_terms(self, theta: Tensor) -> LogTerms:
        # The caller may be in single precision, and JAX must not remember the arrays in that.
        copies = [values.copy() for values in self._observed]
        return self._formulas.process.log_terms(theta, *copies)

    @cached_property
    def _own_terms(self) -> tuple[Formula, Constants]:
        return self._formulas.terms.observing(self._observed)

    @cached_property
    def _constraining(self) -> tuple[Formula, Constants]:
        return self._formulas.constraining.observing(self._observed)

    @cached_property
    def _unconstraining(self) -> tuple[Formula, Constants]:
        return self._formulas.unconstraining.observing(self._observed)


class ReplicaOnRows(Replica):
    """A replica of a function of x and y. For any rows but its own it turns to the original."""

    takes_rows = True

    def __init__(
        self, *, formulas: Formulas, observed: tuple[Array, ...], x: Array, y: Array
    ) -> None:
        super().__init__(formulas=formulas, observed=observed)
        self._x = x.copy()
        self._y = y.copy()
        self.inputs = self._original.inputs
        self.outputs = self._original.outputs

    @property
    def target_kind(self) -> TargetKind:
        return self._original.target_kind

    @cached_property
    def predictor(self) -> Predictor:
        return self._original.bound_to(self._x, self._y).predictor

    def bound_to(self, x: Array, y: Array) -> Any:
        return self if self._has_rows(x, y) else self._original.bound_to(x, y)

    def log_joint(self, theta: Tensor, x: Tensor, y: Tensor, xp: Library = np) -> Tensor:
        if self._has_rows(x, y):
            return self._of_own_data("joint", theta, xp)
        return self._original.log_joint(theta, x, y, xp)

    def log_prior(self, theta: Tensor, xp: Library = np) -> Tensor:
        return self._of_own_data("prior", theta, xp)

    def log_likelihood(self, theta: Tensor, x: Tensor, y: Tensor, xp: Library = np) -> Tensor:
        if self._has_rows(x, y):
            return self._of_own_data("rows", theta, xp)
        return self._original.log_likelihood(theta, x, y, xp)

    def _has_rows(self, x: Tensor, y: Tensor) -> bool:
        return is_same(x, self._x) and is_same(y, self._y)
