"""How much of a value's variation lies between labels: the one-way analysis of variance."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import fdtrc

from harness.base.arrays import Array

_TINY = 1e-300  # in place of 0, as a divisor or under a log
_ROUNDING = 1e-12  # relative


@dataclass(frozen=True)
class OneWay:
    """For each label: its rows, their mean, and their sum of squares around that mean."""

    sizes: Array
    means: Array
    squares: Array

    @classmethod
    def of(cls, values: Array, codes: Array, labels: int = 0) -> Self:
        """Summarise one value a row by label.

        `codes` number each row's label from 0. There are at least so many `labels`.
        """
        sizes = np.bincount(codes, minlength=labels)
        means = np.bincount(codes, values, minlength=labels) / np.maximum(sizes, 1)
        squares = np.bincount(codes, (values - means[codes]) ** 2, minlength=labels)
        return cls(sizes, means, squares)

    def among(self, labels: Array) -> Self:
        """The analysis of these labels only, given as positions or as a mask."""
        return type(self)(self.sizes[labels], self.means[labels], self.squares[labels])

    @property
    def variance_ratio(self) -> float:
        """Fisher's F: how much more the labels' means vary than they would by chance."""
        between, within = self._mean_squares()
        return between / max(within, _ROUNDING * between, _TINY)

    @property
    def log_p(self) -> float:
        """The log p-value of the F test, whose hypothesis is that the labels make no difference."""
        between, within = self._degrees()
        if min(between, within) < 1:
            return 0.0
        return math.log(max(fdtrc(between, within, self.variance_ratio), _TINY))

    @property
    def correlation(self) -> float:
        """The intraclass correlation: that of two rows with the same label, and at least 0.

        From the mean squares, it is (between − within) / (between + (usual size − 1) within).
        """
        between, within = self._mean_squares()
        if between <= within:
            return 0.0
        rows = self.sizes.sum()
        degrees_between, _ = self._degrees()
        usual_size = (rows - self.sizes @ self.sizes / rows) / degrees_between
        return float((between - within) / (between + (usual_size - 1) * within))

    def _degrees(self) -> tuple[int, int]:
        """The degrees of freedom between the labels and within them."""
        labels = int(np.count_nonzero(self.sizes))
        return labels - 1, int(self.sizes.sum()) - labels

    def _mean_squares(self) -> tuple[float, float]:
        """The mean squares between the labels and within them. Both are 0 if one is unknown."""
        between, within = self._degrees()
        if min(between, within) < 1:
            return 0.0, 0.0

        deviations = self.means - np.average(self.means, weights=self.sizes)
        if np.ptp(self.means[self.sizes > 0]) <= _ROUNDING * np.abs(self.means).max():
            deviations[:] = 0  # equal but for rounding
        return float(self.sizes @ deviations**2) / between, float(self.squares.sum()) / within
