"""Univariates that call a library's own functions, where no named family stands for them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.predictives.univariates.interface import HoldsCode, Univariate

_MOST_SUMMED_COUNTS = 100_000  # for a discrete distribution without a CDF
_ALL_BUT_ROUNDING = 1 - 1e-13  # a sum of probabilities that is as good as 1


@dataclass(frozen=True)
class BatchFunction:
    """A library's function of a whole batch, made to answer for some of its points.

    A library's distribution cannot be indexed, so each call passes a value for every point.

    function: from one value a point to one result a point, both of shape (size,).
    size: the number of points in the whole batch.
    rows: the points that are asked about. They may repeat.
    """

    function: Callable[[Array], Array]
    size: int
    rows: Array

    def take(self, rows: Array) -> Self:
        return replace(self, rows=self.rows[rows])

    def __call__(self, values: Array) -> Array:
        """The function's results for `values` of shape (..., rows)."""
        results = np.empty(values.shape)
        for positions in self._rounds():
            points = self.rows[positions]
            for index in np.ndindex(values.shape[:-1]):
                asked = values[index][positions]
                batch = np.full(self.size, asked[0])  # any value will do for the other points
                batch[points] = asked
                results[index][positions] = self.function(batch)[points]
        return results

    def _rounds(self) -> Iterator[Array]:
        """Positions in `rows`, in sets in which no point occurs twice."""
        remaining = np.arange(len(self.rows))
        while len(remaining):
            _, firsts = np.unique(self.rows[remaining], return_index=True)
            yield remaining[firsts]
            remaining = np.delete(remaining, firsts)


@dataclass(frozen=True, eq=False, kw_only=True)
class ForeignUnivariate(HoldsCode, Univariate):
    """Any distribution, by its own CDF and density. Counts may do without the CDF.

    ends: of the support, shape (2, points).
    stated_moments: the mean and the sd, shape (2, points), where the library has them.
    """

    name: str
    has_whole_values: bool
    library_cdf: BatchFunction | None
    library_log_density: BatchFunction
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
            library_cdf=self.library_cdf.take(rows) if self.library_cdf else None,
            library_log_density=self.library_log_density.take(rows),
            ends=self.ends[:, rows],
            stated_moments=None if self.stated_moments is None else self.stated_moments[:, rows],
        )

    def support(self) -> tuple[Array, Array]:
        return self.ends[0], self.ends[1]

    def cdf(self, y: Array) -> Array:
        y = np.floor(y) if self.is_discrete else y
        low, high = self.support()
        if self.library_cdf:
            inside = self.library_cdf(np.clip(y, low, high))
        else:
            inside = self._summed_cdf(y)
        is_below = y < low if self.is_discrete else y <= low
        cdf = np.where(y >= high, 1, inside)
        return np.where(is_below, 0, cdf)

    def log_density(self, y: Array) -> Array:
        low, high = self.support()
        is_possible = (low <= y) & (y <= high)
        if self.is_discrete:
            is_possible &= y == np.floor(y)
        logs = self.library_log_density(np.clip(y, low, high))
        return np.where(is_possible, logs, -np.inf)

    def quantiles(self, levels: Array) -> Array:
        """By inverting the CDF or, without one, by counting up until each level is reached."""
        if self.library_cdf:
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

    def _summed_cdf(self, y: Array) -> Array:
        """The CDF of counts, as the sum of their probabilities up to y."""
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
        if np.isfinite(low).all():
            for step in range(_MOST_SUMMED_COUNTS):
                counts = low + step
                total = total + np.exp(self.log_density(counts))
                yield counts, np.where(counts >= high, 1, total)
        raise InputError(
            f"It has no CDF, and more than {_MOST_SUMMED_COUNTS:,} values to sum. "
            "Pass draws of it as Samples."
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class TransformedUnivariate(HoldsCode, Univariate):
    """The distribution of forward(X), for a continuous X from `base` and a monotone `forward`.

    signs: +1 for each point where `forward` rises, and -1 where it falls.
    ends: of the support, shape (2, points).
    """

    base: Univariate
    forward: BatchFunction
    inverse: BatchFunction
    library_log_density: BatchFunction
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
            library_log_density=self.library_log_density.take(rows),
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
        return np.where(is_possible, self.library_log_density(y), -np.inf)

    def log_tails(self, y: Array) -> tuple[Array, Array]:
        below, above = self.base.log_tails(self._untransformed(y))
        rises = self.signs > 0
        return np.where(rises, below, above), np.where(rises, above, below)

    def quantiles(self, levels: Array) -> Array:
        return self.values_at(ndtri(levels).reshape(len(levels), -1))

    def values_at(self, scores: Array) -> Array:
        return self.forward(self.base.values_at(self.signs * scores))

    def _untransformed(self, y: Array) -> Array:
        """The x with forward(x) = y. For a y that is never reached, it is infinite on that side."""
        x = self.inverse(y)
        is_reached = ~np.isnan(x) & (self.ends[0] <= y) & (y <= self.ends[1])
        if is_reached.all():
            return x
        (median,) = self.quantiles(np.array([0.5]))
        return np.where(is_reached, x, self.signs * np.copysign(np.inf, y - median))
