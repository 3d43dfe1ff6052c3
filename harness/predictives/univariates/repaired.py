"""A repaired distribution."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from harness.base.arrays import Array
from harness.predictives.univariates import grid, quadrature
from harness.predictives.univariates.interface import (
    ScoredUnivariate,
    Univariate,
    just_below,
    log_mass_between,
)


@dataclass(frozen=True, eq=False)
class RepairedUnivariate(ScoredUnivariate):
    """A law that moves the normal score of `base` by a `shift` and a `scale` a point.

    It takes the same values as `base`: counts stay counts, and amounts stay above 0.
    """

    base: Univariate
    shift: Array
    scale: Array

    @property
    def size(self) -> int:
        return self.base.size

    @property
    def is_discrete(self) -> bool:
        return self.base.is_discrete

    def take(self, rows: Array) -> Self:
        base = self.base.take(rows)
        return replace(self, base=base, shift=self.shift[rows], scale=self.scale[rows])

    @property
    def is_of_angles(self) -> bool:
        return self.base.is_of_angles

    def unwrapped(self, y: Array) -> Array:
        return self.base.unwrapped(y)

    def crps(self, y: Array) -> Array:
        return grid.crps(self, y)  # also of counts, since each value of its CDF is costly


@dataclass(frozen=True, eq=False)
class MovedUnivariate(RepairedUnivariate):
    """The law under which the normal score of `base` has mean `shift` and sd `scale`."""

    @property
    def family(self) -> str:
        return self.base.family

    def support(self) -> tuple[Array, Array]:
        return self.base.support()

    def scores(self, y: Array) -> Array:
        return (self.base.scores(y) - self.shift) / self.scale

    def log_density(self, y: Array) -> Array:
        """For one y a point."""
        base_density = self.base.log_density(y)
        old = self.base.scores(y)
        new = (old - self.shift) / self.scale
        with np.errstate(invalid="ignore", divide="ignore"):
            logs = base_density + (old**2 - new**2) / 2 - np.log(self.scale)
            if self.is_discrete:
                step = log_mass_between(self.scores(just_below(y)), new)
                logs = np.where(np.isfinite(step), step, logs)  # unless it is too small to tell
        return np.where(np.isneginf(base_density) | np.isnan(logs), -np.inf, logs)

    def values_at(self, scores: Array) -> Array:
        return self.base.values_at(self.shift + self.scale * scores)

    def _moments(self) -> tuple[Array, Array]:
        return quadrature.moments(self)
