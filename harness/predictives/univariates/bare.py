"""The little that the numerical routines in `grid`, `inversion` and `far_tails` ask of a law."""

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
    def take(self, rows: Array) -> Self: ...

    @abstractmethod
    def support(self) -> tuple[Array, Array]:
        """The least and the largest value of each point, which may be infinite."""

    @abstractmethod
    def cdf(self, y: Array) -> Array:
        """P(Y ≤ y). It may have rounded to 0 or 1: `Univariate.log_tails` does not."""

    @abstractmethod
    def log_density(self, y: Array) -> Array:
        """Of a discrete law, the log probability."""

    @abstractmethod
    def quantiles(self, levels: Array) -> Array:
        """Shape (levels, points), for `levels` of that shape or of shape (levels,)."""

    def rough_range(self) -> tuple[Array, Array]:
        """Where the search for a quantile starts. Any range will do, and a good one saves time."""
        low, high = self.support()
        start = np.where(np.isfinite(low), low, np.minimum(high, 1) - 2)
        return start, np.where(np.isfinite(high) & (high > start), high, start + 2)
