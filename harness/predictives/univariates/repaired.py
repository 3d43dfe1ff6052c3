"""Univariates that a gate's repair makes of another one, by moving its normal scores."""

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
    """What all repairs share: a `base`, and a `shift` and a `scale` of its normal score a point.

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
        """The CRPS from quantiles, also for counts, since each value of the CDF is costly here."""
        return grid.crps(self, y)


@dataclass(frozen=True, eq=False)
class MovedUnivariate(RepairedUnivariate):
    """The distribution under which the normal score of `base` has mean `shift` and sd `scale`."""

    @property
    def family(self) -> str:
        return self.base.family

    def support(self) -> tuple[Array, Array]:
        return self.base.support()

    def scores(self, y: Array) -> Array:
        return (self.base.scores(y) - self.shift) / self.scale

    def log_density(self, y: Array) -> Array:
        """The log density at one y a point, or the log probability of a count.

        By the change of variables, it is the base's times φ(score) / (scale × φ(base's score)).
        """
        base_log_density = self.base.log_density(y)
        base_scores = self.base.scores(y)
        scores = (base_scores - self.shift) / self.scale
        with np.errstate(invalid="ignore", divide="ignore"):
            logs = base_log_density + (base_scores**2 - scores**2) / 2 - np.log(self.scale)
            if self.is_discrete:
                # A count has the CDF's step, unless that is too small to tell from 0.
                log_step = log_mass_between(self.scores(just_below(y)), scores)
                logs = np.where(np.isfinite(log_step), log_step, logs)
        return np.where(np.isneginf(base_log_density) | np.isnan(logs), -np.inf, logs)

    def values_at(self, scores: Array) -> Array:
        return self.base.values_at(self.shift + self.scale * scores)

    def _moments(self) -> tuple[Array, Array]:
        return quadrature.moments(self)
