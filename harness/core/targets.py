"""The kinds of target that a model can have: which values y may take, and what a task then is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from harness.base.arrays import Array, evenly_spaced, require, require_labels
from harness.predictives import Bernoulli, Categorical, MultivariateNormal, Normal, Predictive
from harness.predictives.interface import TaskKind

_MOST_FITTED_ROWS = 5000  # of a crude fit
_LEAST_PROBABILITY = 1e-9  # of a class that no row has


@dataclass(frozen=True, kw_only=True)
class TargetKind(ABC):
    """What one row's y is.

    outputs: the number of targets, or of classes where there are more than two.
    is_discrete: y holds whole numbers, such as counts or labels.
    has_ordered_classes: the classes' numbers are a ranking, so it matters which label gets which.
    """

    task_kind: ClassVar[TaskKind]

    outputs: int = 1
    is_discrete: bool = False
    has_ordered_classes: bool = False

    @property
    def has_units(self) -> bool:
        """Whether y can be shifted and scaled."""
        return not self.is_discrete

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row's y."""
        return ()

    def check(self, y: Array, name: str) -> None:
        """Raise unless every value is allowed. `name` is what the message calls y."""
        require(np.isfinite(y), y, f"{name} must be finite")
        if self.is_discrete:
            require(y == np.rint(y), y, f"{name} must hold whole numbers for this model")

    @abstractmethod
    def crude_fit(self, x: Array, y: Array) -> Predictive:
        """A stand-in for the methods' predictions, by which their shared regions are sized."""


class OneNumber(TargetKind):
    """A measurement or a count."""

    task_kind = "regression"

    def crude_fit(self, x: Array, y: Array) -> Predictive:
        mean = _least_squares(x, y)
        sd = float(np.std(y - mean))
        return Normal(mean, sd or 1.0)


class SeveralNumbers(TargetKind):
    """One number for each of several outputs."""

    task_kind = "several outputs"

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.outputs,)

    def crude_fit(self, x: Array, y: Array) -> Predictive:
        mean = _least_squares(x, y)
        variances = np.var(y - mean, axis=0)
        return MultivariateNormal(mean, np.diag(np.where(variances > 0, variances, 1.0)))


class TwoClasses(TargetKind):
    """A label, 0 or 1."""

    task_kind = "classification"

    def check(self, y: Array, name: str) -> None:
        require_labels(y, name)

    def crude_fit(self, x: Array, y: Array) -> Predictive:
        share = y.mean()
        # A line leaves the range of probabilities, so it is stopped half way to 0 and to 1.
        return Bernoulli(np.clip(_least_squares(x, y), share / 2, (1 + share) / 2))


class SeveralClasses(TargetKind):
    """The number of one of three or more classes, counting from 0."""

    task_kind = "several classes"

    def check(self, y: Array, name: str) -> None:
        last = self.outputs - 1
        rule = f"{name} must be a class from 0 to {last} (--classes numbers a table's so)"
        require(np.isin(y, np.arange(self.outputs)), y, rule)

    def crude_fit(self, x: Array, y: Array) -> Predictive:
        is_of_class = (y[:, None] == np.arange(self.outputs)).astype(float)
        least = is_of_class.mean(axis=0) / 2 + _LEAST_PROBABILITY
        p = np.maximum(_least_squares(x, is_of_class), least)
        return Categorical(p / p.sum(axis=1, keepdims=True))


def target_kind_of(
    y: Array, *, is_discrete: bool, n_classes: int = 0, are_ordered: bool = False
) -> TargetKind:
    """The kind of a program's target, from y and from what its distribution says of it.

    `n_classes` is 0 unless that is a distribution of labels.
    """
    if y.ndim == 2:
        return SeveralNumbers(outputs=y.shape[1], is_discrete=is_discrete)
    if n_classes > 2:
        return SeveralClasses(outputs=n_classes, is_discrete=True, has_ordered_classes=are_ordered)
    if n_classes:
        return TwoClasses(is_discrete=True)
    return OneNumber(is_discrete=is_discrete)


def _least_squares(x: Array, y: Array) -> Array:
    """The values at `x` of the line that fits y best."""
    design = np.column_stack([np.ones(len(x)), np.nan_to_num(x)])
    rows = evenly_spaced(len(x), _MOST_FITTED_ROWS)
    coefficients, *_ = np.linalg.lstsq(design[rows], y[rows])
    return design @ coefficients
