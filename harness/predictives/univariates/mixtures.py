"""Univariates that weigh alternatives: other univariates, or the numbers 0, 1, 2, ..."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import logsumexp

from harness.base.arrays import Array
from harness.predictives.univariates.far_tails import UPPER
from harness.predictives.univariates.interface import Univariate


@dataclass(frozen=True, eq=False)
class MixtureUnivariate(Univariate):
    """A weighted mixture of `parts`, which are all discrete or all continuous.

    `log_weights` has shape (parts, points).
    """

    parts: list[Univariate]
    log_weights: Array

    @property
    def size(self) -> int:
        return self.log_weights.shape[1]

    @property
    def is_discrete(self) -> bool:
        return self.parts[0].is_discrete

    @property
    def family(self) -> str:
        return "mixture of " + " and ".join(sorted({part.family for part in self.parts}))

    def take(self, rows: Array) -> Self:
        parts = [part.take(rows) for part in self.parts]
        return replace(self, parts=parts, log_weights=self.log_weights[:, rows])

    def support(self) -> tuple[Array, Array]:
        return _enclosing([part.support() for part in self.parts])

    def cdf(self, y: Array) -> Array:
        total = np.zeros(y.shape)
        for part, log_weight in zip(self.parts, self.log_weights, strict=True):
            total += np.exp(log_weight) * part.cdf(y)
        return total

    def log_density(self, y: Array) -> Array:
        total = np.full(y.shape, -np.inf)
        for part, log_weight in zip(self.parts, self.log_weights, strict=True):
            total = np.logaddexp(total, log_weight + part.log_density(y))
        return total

    def log_far_tail(self, y: Array, side: int) -> Array:
        log_tails = []
        for part in self.parts:
            log_at_most, log_above = part.log_tails(y)
            log_tails.append(log_above if side == UPPER else log_at_most)
        return logsumexp(self.log_weights + np.array(log_tails), axis=0)

    def rough_range(self) -> tuple[Array, Array]:
        return _enclosing([part.rough_range() for part in self.parts])

    def _moments(self) -> tuple[Array, Array]:
        moments = np.array([part.moments for part in self.parts])  # (parts, 2, points)
        means = moments[:, 0]
        sds = moments[:, 1]
        weights = np.exp(self.log_weights)
        with np.errstate(invalid="ignore"):  # a part need have no moments
            mean = np.sum(weights * means, axis=0, where=weights > 0)
            squares = sds**2 + (means - mean) ** 2
            return mean, np.sqrt(np.sum(weights * squares, axis=0, where=weights > 0))


@dataclass(frozen=True, eq=False)
class FiniteUnivariate(Univariate):
    """A distribution on the numbers 0, 1, 2, ..., such as ordered grades.

    `log_p` holds their log probabilities, with shape (numbers, points).
    """

    log_p: Array

    @property
    def size(self) -> int:
        return self.log_p.shape[1]

    @property
    def is_discrete(self) -> bool:
        return True

    @property
    def family(self) -> str:
        return f"{len(self.log_p)} grades"

    def take(self, rows: Array) -> Self:
        return replace(self, log_p=self.log_p[:, rows])

    def support(self) -> tuple[Array, Array]:
        return np.zeros(self.size), np.full(self.size, len(self.log_p) - 1.0)

    def cdf(self, y: Array) -> Array:
        return np.where(y < 0, 0, self._at(self._cumulative(), y))

    def log_density(self, y: Array) -> Array:
        return np.where(np.isin(y, self._numbers), self._at(self.log_p, y), -np.inf)

    def log_far_tail(self, y: Array, side: int) -> Array:
        is_in_tail = self._numbers > y if side == UPPER else self._numbers <= y
        return np.logaddexp.reduce(np.where(is_in_tail, self.log_p, -np.inf), axis=0)

    def quantiles(self, levels: Array) -> Array:
        values = np.zeros((len(levels), self.size))
        for at_most in self._cumulative()[:-1]:
            values += at_most < levels.reshape(len(levels), -1)
        return values

    def _moments(self) -> tuple[Array, Array]:
        p = np.exp(self.log_p)
        mean = np.sum(p * self._numbers, axis=0)
        return mean, np.sqrt(np.sum(p * (self._numbers - mean) ** 2, axis=0))

    @property
    def _numbers(self) -> Array:
        return np.arange(len(self.log_p))[:, None]

    def _cumulative(self) -> Array:
        return np.exp(self.log_p).cumsum(axis=0)

    def _at(self, table: Array, y: Array) -> Array:
        """Each point's entry for y in a `table` of shape (numbers, points), or the nearest one."""
        numbers = np.clip(y, 0, len(table) - 1).astype(int)
        return table[numbers, np.arange(self.size)]


def _enclosing(ranges: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """For each point, the least range that holds all of these ranges."""
    lows, highs = zip(*ranges, strict=True)
    return np.min(lows, axis=0), np.max(highs, axis=0)
