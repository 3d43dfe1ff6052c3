"""The little that the routines in `grid`, `inversion` and `far_tails` ask of a univariate.

It stands apart from `Univariate`, which calls those routines, so that the imports form no circle.
"""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from harness.base.arrays import Array


class BareUnivariate(ABC):
    """A distribution for each of `size` points. The points run along each array's last axis."""

    @property
    @abstractmethod
    def size(self) -> int: ...

    @property
    @abstractmethod
    def is_discrete(self) -> bool: ...

    @abstractmethod
    def take(self, rows: Array) -> Self:
        """The distributions of the points with these indices, which may repeat."""

    @abstractmethod
    def support(self) -> tuple[Array, Array]:
        """The least and the largest value of each point, which may be infinite."""

    @abstractmethod
    def cdf(self, y: Array) -> Array:
        """P(Y ≤ y). It may have rounded to 0 or 1: `Univariate.log_tails` does not."""

    @abstractmethod
    def log_density(self, y: Array) -> Array:
        """The log density at y or, if the distribution is discrete, the log probability."""

    @abstractmethod
    def quantiles(self, levels: Array) -> Array:
        """The quantiles, shape (levels, points), at `levels` of that shape or of (levels,)."""

    def rough_range(self) -> tuple[Array, Array]:
        """Where the search for a quantile starts. Any range will do, and a good one saves time."""
        low, high = self.support()
        # An infinite end is put 2 from the other. With two of them, the range is −1 to 1.
        start = np.where(np.isfinite(low), low, np.minimum(high, 1) - 2)
        end = np.where(np.isfinite(high) & (high > start), high, start + 2)
        return start, end
