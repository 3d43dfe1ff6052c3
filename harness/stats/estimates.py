"""Means with their standard errors, and Student's t-tests of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from harness.base.arrays import Array
from harness.stats.dependence import Dependence, errors_of_means
from harness.stats.row_sets import RowSets

# A t-test needs the spread of the values, and two repeats hardly estimate it.
MIN_REPEATS = 3


@dataclass(frozen=True, eq=False)
class Estimate:
    """One mean or an array of them. The three fields have one shape, and are indexed together.

    error: the standard error of the mean.
    degrees: the degrees of freedom of that error. Below 1 nothing can be shown.
    """

    mean: Array
    error: Array
    degrees: Array

    @classmethod
    def over_rows(
        cls, values: Array, dependence: Dependence, members: Sequence[Array]
    ) -> "Estimate":
        """The mean of one value a row, in each set of rows that `members` lists: (sets,)."""
        sets = RowSets(members)
        errors, degrees = errors_of_means(values, dependence, sets)
        return cls(sets.mean(values[sets.rows]), errors, degrees)

    @classmethod
    def over_repeats(cls, mean: Array, sd: Array, count: Array, overlap: float) -> "Estimate":
        """The estimate from the mean and the sd of `count` repeats.

            error² = (1/count + overlap) sd²

        `overlap` is n_test / n_train where the repeats share training rows (Nadeau and Bengio,
        2003), and otherwise 0.
        """
        error = sd * np.sqrt(1 / np.maximum(count, 1) + overlap)
        return cls(*np.broadcast_arrays(mean, error, count - 1))

    @classmethod
    def over_neighbours(cls, mean: Array, sd: Array, count: Array) -> "Estimate":
        """The estimate from the mean and `sd_between_neighbours` of `count` successive values.

        Successive differences share values, which leaves about two thirds of the degrees of freedom
        (von Neumann et al., 1941).
        """
        error = sd / np.sqrt(np.maximum(count, 1))
        degrees = 2 * (count - 1) ** 2 / (3 * count - 4)
        return cls(*np.broadcast_arrays(mean, error, degrees))

    def __getitem__(self, index: int | Array | tuple[Array | slice | int, ...]) -> "Estimate":
        return Estimate(self.mean[index], self.error[index], self.degrees[index])

    def __neg__(self) -> "Estimate":
        return Estimate(-self.mean, self.error, self.degrees)

    def __add__(self, other: "Estimate") -> "Estimate":
        """The sum of two independent estimates, with Welch and Satterthwaite's degrees of freedom.

        error² = error₁² + error₂²
        1/degrees = share₁²/degrees₁ + share₂²/degrees₂, where shareᵢ = errorᵢ²/error²
        """
        error = np.hypot(self.error, other.error)
        with np.errstate(divide="ignore", invalid="ignore"):
            own_part = (self.error / error) ** 4 / self.degrees
            other_part = (other.error / error) ** 4 / other.degrees
            degrees = 1 / (own_part + other_part)
        fewer = np.minimum(self.degrees, other.degrees)
        has_shares = (error > 0) & (fewer >= 1)
        return Estimate(self.mean + other.mean, error, np.where(has_shares, degrees, fewer))

    def p_above(self, value: float) -> Array:
        """The one-sided p-value of the claim that the true mean lies above `value`.

        It is P(T ≥ (mean - value) / error). A mean without any error is known exactly.
        """
        with np.errstate(all="ignore"):
            p = stdtr(self.degrees, (value - self.mean) / self.error)
        p = np.where(self.error == 0, self.mean <= value, p)
        return np.where(self.degrees >= 1, p, 1.0)

    def p_below(self, value: float) -> Array:
        return (-self).p_above(-value)

    def p_not_zero(self) -> Array:
        """The two-sided p-value of the claim that the mean is not 0: twice the smaller tail."""
        smaller_tail = np.minimum(self.p_above(0), self.p_below(0))
        return np.minimum(2 * smaller_tail, 1.0)

    def p_within(self, size: float) -> Array:
        """The p-value of the claim that the true mean lies within ±size, by two one-sided tests."""
        p = np.maximum(self.p_above(-size), self.p_below(size))
        is_exactly_zero = (self.mean == 0) & (self.error == 0)
        return np.where(is_exactly_zero, 0.0, p)

    def reach(self, error_rate: float) -> Array:
        """Half the width of the confidence interval."""
        quantile = stdtrit(self.degrees, 1 - error_rate / 2)
        return np.where(self.degrees >= 1, quantile * self.error, np.inf)


def sd_between_neighbours(values: Array) -> Array:
    """The sd of values whose mean drifts along the last axis, from their successive differences.

    What is left of the drift between neighbours only adds to it. NaN stands for a gap.

        sd² = mean (valueᵢ₊₁ − valueᵢ)² / 2
    """
    gaps_last = np.argsort(np.isnan(values), axis=-1, kind="stable")
    closed_up = np.take_along_axis(values, gaps_last, axis=-1)
    squares = np.diff(closed_up) ** 2
    count = np.sum(~np.isnan(squares), axis=-1)
    with np.errstate(invalid="ignore"):  # a single value has no neighbour
        return np.sqrt(np.nansum(squares, axis=-1) / count / 2)


def mean_and_error(values: Array) -> tuple[float, float]:
    """The mean of independent values, and its standard error s/√n. NaN stands for a gap."""
    values = values[~np.isnan(values)]
    if not len(values):
        return np.nan, np.nan
    with np.errstate(invalid="ignore", over="ignore"):
        mean = float(values.mean())
        if len(values) < 2 or not np.isfinite(mean):
            return mean, np.nan
        return mean, float(values.std(ddof=1) / np.sqrt(len(values)))
