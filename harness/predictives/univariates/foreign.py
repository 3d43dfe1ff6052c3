"""Laws that call a library's own functions, where no named family stands for them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.predictives.univariates.interface import HoldsCode, Univariate

_LARGEST_COUNT = 100_000
_ALL_BUT_ROUNDING = 1 - 1e-13


@dataclass(frozen=True)
class BatchFunction:
    """A library's function of one value for each of its `size` points, called for some `rows`."""

    function: Callable[[Array], Array]
    size: int
    rows: Array

    def take(self, rows: Array) -> Self:
        return replace(self, rows=self.rows[rows])

    def __call__(self, values: Array) -> Array:
        """For values of shape (..., rows). The points that were not taken get any value."""
        results = np.empty(values.shape)
        for positions in self._rounds():
            points = self.rows[positions]
            for line in np.ndindex(values.shape[:-1]):
                whole = np.full(self.size, values[line][positions[0]])
                whole[points] = values[line][positions]
                results[line][positions] = self.function(whole)[points]
        return results

    def _rounds(self) -> Iterator[Array]:
        """Positions in `rows`, in sets in which no point occurs twice."""
        left = np.arange(len(self.rows))
        while len(left):
            _, firsts = np.unique(self.rows[left], return_index=True)
            yield left[firsts]
            left = np.delete(left, firsts)


@dataclass(frozen=True, eq=False, kw_only=True)
class ForeignUnivariate(HoldsCode, Univariate):
    """Any distribution, by its own CDF and density. Counts may do without the CDF.

    ends: of the support, shape (2, points).
    stated_moments: the mean and the sd, shape (2, points), where the library has them.
    """

    name: str
    has_whole_values: bool
    own_cdf: BatchFunction | None
    own_log_density: BatchFunction
    ends: Array
    stated_moments: Array | None

    @property
    def size(self) -> int:
        return self.ends.shape[1]

    @property
    def is_discrete(self) -> bool:
        return self.has_whole_values

    @property
    def family(self) -> str:
        return self.name

    def take(self, rows: Array) -> Self:
        return replace(
            self,
            own_cdf=self.own_cdf.take(rows) if self.own_cdf else None,
            own_log_density=self.own_log_density.take(rows),
            ends=self.ends[:, rows],
            stated_moments=None if self.stated_moments is None else self.stated_moments[:, rows],
        )

    def support(self) -> tuple[Array, Array]:
        return self.ends[0], self.ends[1]

    def cdf(self, y: Array) -> Array:
        y = np.floor(y) if self.is_discrete else y
        low, high = self.support()
        inside = self.own_cdf(np.clip(y, low, high)) if self.own_cdf else self._summed(y)
        is_below = y < low if self.is_discrete else y <= low
        return np.where(is_below, 0, np.where(y >= high, 1, inside))

    def log_density(self, y: Array) -> Array:
        low, high = self.support()
        is_possible = (low <= y) & (y <= high)
        if self.is_discrete:
            is_possible &= y == np.floor(y)
        logs = self.own_log_density(np.clip(y, low, high))
        return np.where(is_possible, logs, -np.inf)

    def quantiles(self, levels: Array) -> Array:
        if self.own_cdf:
            return super().quantiles(levels)
        levels = levels.reshape(len(levels), -1)
        values = np.tile(self.ends[0], (len(levels), 1))
        for _, at_most in self._running_totals():
            is_further = at_most < levels
            if not is_further.any():
                break
            values += is_further
        return values

    def _moments(self) -> tuple[Array, Array]:
        if self.stated_moments is None:
            return super()._moments()
        return self.stated_moments[0], self.stated_moments[1]

    def _summed(self, y: Array) -> Array:
        cdf = np.zeros(y.shape)
        for counts, at_most in self._running_totals():
            cdf = np.where(counts <= y, at_most, cdf)
            if ((counts >= y) | (at_most > _ALL_BUT_ROUNDING)).all():
                break
        return cdf

    def _running_totals(self) -> Iterator[tuple[Array, Array]]:
        """Each point's counts from its least one up, with the probability of at most each."""
        low, high = self.support()
        total = np.zeros(self.size)
        for step in range(_LARGEST_COUNT if np.isfinite(low).all() else 0):
            total = total + np.exp(self.log_density(low + step))
            yield low + step, np.where(low + step >= high, 1, total)
        raise InputError(
            f"It has no CDF, and more than {_LARGEST_COUNT:,} values to sum. "
            "Pass draws of it as Samples."
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class TransformedUnivariate(HoldsCode, Univariate):
    """Of forward(X), for a continuous X with the law `base` and a monotone `forward`.

    signs: +1 for each point where `forward` rises, and -1 where it falls.
    """

    base: Univariate
    forward: BatchFunction
    inverse: BatchFunction
    own_log_density: BatchFunction
    signs: Array
    ends: Array

    @property
    def size(self) -> int:
        return self.base.size

    @property
    def is_discrete(self) -> bool:
        return False

    @property
    def family(self) -> str:
        return f"transformed {self.base.family}"

    def take(self, rows: Array) -> Self:
        return replace(
            self,
            base=self.base.take(rows),
            forward=self.forward.take(rows),
            inverse=self.inverse.take(rows),
            own_log_density=self.own_log_density.take(rows),
            signs=self.signs[rows],
            ends=self.ends[:, rows],
        )

    def support(self) -> tuple[Array, Array]:
        return self.ends[0], self.ends[1]

    def cdf(self, y: Array) -> Array:
        at_most = self.base.cdf(self._untransformed(y))
        return np.where(self.signs > 0, at_most, 1 - at_most)

    def log_density(self, y: Array) -> Array:
        x = self._untransformed(y)
        low, high = self.base.support()
        is_possible = np.isfinite(x) & (low <= x) & (x <= high)
        return np.where(is_possible, self.own_log_density(y), -np.inf)

    def log_tails(self, y: Array) -> tuple[Array, Array]:
        below, above = self.base.log_tails(self._untransformed(y))
        return np.where(self.signs > 0, below, above), np.where(self.signs > 0, above, below)

    def quantiles(self, levels: Array) -> Array:
        return self.values_at(ndtri(levels).reshape(len(levels), -1))

    def values_at(self, scores: Array) -> Array:
        return self.forward(self.base.values_at(self.signs * scores))

    def _untransformed(self, y: Array) -> Array:
        """A y that `forward` never reaches lies infinitely far out on its side."""
        x = self.inverse(y)
        is_reached = ~np.isnan(x) & (self.ends[0] <= y) & (y <= self.ends[1])
        if is_reached.all():
            return x
        (median,) = self.quantiles(np.array([0.5]))
        return np.where(is_reached, x, self.signs * np.copysign(np.inf, y - median))
