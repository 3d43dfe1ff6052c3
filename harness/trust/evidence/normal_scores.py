"""Tests of normal scores in sets of points.

A row's normal score is z = Φ⁻¹(F(y)), with F its predicted distribution function. Whatever the
shape of F, calibrated predictions have z ~ N(0, 1). A mean of z other than 0 is a bias, and an sd
above 1 says that the predictions are too narrow.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import log_ndtr, ndtri

from harness.base.arrays import Array
from harness.base.settings import Settings
from harness.predictives.parts.views import Points, ScoreView
from harness.stats.row_sets import RowSets
from harness.stats.tails import (
    binomial_tails,
    chi_square_exponent,
    chi_square_tails,
    deflated,
    student_tail,
)
from harness.trust.evidence.diagnosis import diagnose
from harness.trust.evidence.interface import Assessment, Residual, Tails, points_to_show, span_of
from harness.trust.evidence.tolerance import SHAPE_SCORES, Tolerance
from harness.trust.faults import Fault

_LARGEST_SCORE = 1e50  # keeps sums of fourth powers finite
_TINY = 1e-300  # keeps a division finite
_ORDINARY_SCORE = 2  # up to here a row's surprise counts as none, which spares its logarithm
_SCREEN_SLACK = 3.0  # -log p exceeds its Chernoff exponent by less than this near significance

# Each tail's share of the error rate, in a verdict. With two tails each of the bias, the spread,
# the coverage and the five checks of the shape, they add up to 1.
_MOMENT_SHARE = 0.2
_COVERAGE_SHARE = 0.075
_SHAPE_SHARE = 0.005


@dataclass(frozen=True)
class _Moments:
    """The count of normal scores in each of some sets, and their moments."""

    n: Array
    mean: Array
    sd: Array
    kurtosis: Array  # 3 for a normal distribution

    @classmethod
    def of(cls, z: Array, counted: Array, sets: RowSets) -> Self:
        """`z` and `counted` hold one value for each of `sets.rows`. z is 0 where not counted."""
        n = sets.sum(counted)
        mean = sets.sum(z) / np.maximum(n, 1)
        squares = sets.spread(mean)  # computed in place, since there may be millions
        squares -= z
        np.square(squares, out=squares)
        if not counted.all():
            squares *= counted
        sum_of_squares = sets.sum(squares)
        sd = np.sqrt(sum_of_squares / np.maximum(n - 1, 1))
        kurtosis = (
            n * sets.sum(np.square(squares, out=squares)) / np.maximum(sum_of_squares**2, _TINY)
        )
        return cls(n, mean, sd, kurtosis)

    def tails(self, limits: Tolerance) -> tuple[Array, Array]:
        """The log p-values that show z within the limits, and beyond them, each (3, sets).

        Each test takes one moment to be at its limit:

            (|mean| − most_mean) / (sd / √n)   is Student's t with n − 1 degrees of freedom
            (n − 1) (sd / most_sd)²            is chi-square with as many
            (n − 1) (sd / least_sd)²           likewise

        A set of under two rows shows nothing.
        """
        degrees = np.maximum(self.n - 1, 1)
        standard_error = np.maximum(self.sd, 1 / _LARGEST_SCORE) / np.sqrt(degrees + 1)
        t = (np.abs(self.mean) - limits.most_mean) / standard_error
        under_most_sd, over_most_sd = self._sd_tails(limits.most_sd, degrees)
        under_least_sd, over_least_sd = self._sd_tails(limits.least_sd, degrees)

        within = [student_tail(-t, degrees), under_most_sd, over_least_sd]
        beyond = [student_tail(t, degrees), over_most_sd, under_least_sd]
        return np.where(self.n > 1, within, 0.0), np.where(self.n > 1, beyond, 0.0)

    def _sd_tails(self, limit: float, degrees: Array) -> Array:
        """The log p-values that show the sd under `limit` and over it, stacked.

        With heavy tails the variance is less certain than the chi-square distribution says: its
        estimate varies (kurtosis − 1) / 2 times as much.
        """
        heaviness = np.maximum((self.kurtosis - 1) / 2, 1)
        statistic = degrees * (self.sd / limit) ** 2
        return deflated(chi_square_tails(statistic, degrees), heaviness)


class ScoreEvidence:
    """The `Evidence` of a normal score: the mean of z tests the bias, and Σz² the spread.

    Where the view has an interval, its coverage must be within the tolerance too. The shape of z
    need not be shown to be right, but trust is withheld where it is shown to be wrong.
    """

    def __init__(self, view: ScoreView, points: Points, settings: Settings, far: float) -> None:
        self._view = view
        self._points = points
        self._level = settings.level

        self.counted = ~np.isnan(points[view.z])
        # A row that is not counted has z = 0, and so adds nothing to a sum.
        self._z = np.clip(points[view.z], -_LARGEST_SCORE, _LARGEST_SCORE)
        self._z[~self.counted] = 0
        far_score = -ndtri(far / 2)
        self._capped_z = np.clip(self._z, -far_score, far_score)

        self._limits = Tolerance(settings.tolerance, self._typical_draws())
        self._coverage_band = self._limits.coverage(self._level) if view.inside in points else None
        self.points_needed = self._points_needed(settings.error_rate)

    @cached_property
    def surprise(self) -> Array:
        return _two_sided_log_p(self._z)

    def _typical_draws(self) -> int | None:
        """The number of draws among which z is a rank, or None if it is no rank."""
        if self._view.draws not in self._points or not self.counted.any():
            return None
        draws = self._points[self._view.draws][self.counted]
        return round(1 / np.mean(1 / draws))  # the harmonic mean leans to the fewest

    def _points_needed(self, error_rate: float) -> int:
        """The points that it takes to clear the nearest limit, though only some are counted."""
        margin = self._limits.margin()
        sides = 2
        if self._coverage_band is not None:
            margin = min(margin, self._coverage_band.margin())
            sides = 3
        counted_share = max(int(np.count_nonzero(self.counted)), 1) / len(self._z)
        return points_to_show(margin * math.sqrt(counted_share), sides, error_rate)

    def off(self, sets: RowSets) -> Tails:
        """Test z ~ N(0, 1) by Σz / √n, which is then standard normal, and by Σz², which is χ²(n).

        Each test gives the smaller of its two tails.
        """
        n = sets.sum(self.counted[sets.rows])
        return self._tests_of_being_off(self._capped_z[sets.rows], n, sets)

    def _tests_of_being_off(self, z: Array, n: Array, sets: RowSets) -> Tails:
        """`off`, from the capped `z` of `sets.rows`, and the counted rows `n` of each set."""
        safe_n = np.maximum(n, 1)
        bias = log_ndtr(-np.abs(sets.sum(z)) / np.sqrt(safe_n))
        spread = chi_square_tails(sets.sum(z * z), safe_n).min(axis=0)
        return Tails(np.where(n > 0, [bias, spread], 0.0), shares=[0.25, 0.25])

    def assess(self, sets: RowSets) -> Assessment:
        """Test the mean and the sd of z, then its shape, then the interval's coverage."""
        limits = self._limits
        counted = self.counted[sets.rows]
        z = self._z[sets.rows]

        # A wild row may cost a set its trust, but must not show it to be beyond the tolerance.
        moments = _Moments.of(z, counted, sets)
        moments_within, moments_beyond = moments.tails(limits)
        capped_z = z
        capped_moments = moments
        if (self._capped_z != self._z).any():
            capped_z = self._capped_z[sets.rows]
            capped_moments = _Moments.of(capped_z, counted, sets)
            _, moments_beyond = capped_moments.tails(limits)
        n = moments.n
        numbers = self._numbers(sets, moments)

        off = [self._tests_of_being_off(capped_z, n, sets).log_p]
        shares = [_MOMENT_SHARE, _MOMENT_SHARE]
        within = [moments_within]
        beyond = [moments_beyond]
        has_sd = n > 1
        sizes = [size * has_sd for size in limits.sizes(capped_moments.mean, capped_moments.sd)]

        # The shape is off only where a share of z is beyond what the limits of the moments allow.
        below = np.array([sets.sum((z < score) & counted) for score in SHAPE_SCORES])
        _, by_side = limits.shares_below.tails(below, n)
        shape_beyond = np.concatenate(by_side)
        off.append(shape_beyond)
        shares += [_SHAPE_SHARE] * len(shape_beyond)
        beyond.append(shape_beyond)
        sizes += list(limits.shares_below.size(below, n))

        if self._coverage_band is not None:
            inside = numbers["coverage"] * n
            coverage_within, coverage_beyond = self._coverage_band.tails(inside, n)
            off.append(binomial_tails(inside, n, self._level))
            shares += [_COVERAGE_SHARE, _COVERAGE_SHARE]
            within.append(coverage_within)
            beyond.append(coverage_beyond)
            sizes.append(self._coverage_band.size(inside, n))

        def faults(index: int) -> list[Fault]:
            span = span_of(sets, index)
            estimates = {name: float(values[index]) for name, values in numbers.items()}
            return diagnose(z[span][counted[span]], estimates, limits, self._level)

        return Assessment(
            off=Tails(np.vstack(off), shares),
            within=np.vstack(within),
            beyond=np.vstack(beyond),
            size=np.max(sizes, axis=0),
            numbers=numbers,
            faults=faults,
        )

    def _numbers(self, sets: RowSets, moments: _Moments) -> dict[str, Array]:
        """Each set's `bias` in the target's units, its `sd_ratio` and any `coverage`."""
        view = self._view
        points = self._points

        def mean_of_counted(values: Array) -> Array:
            if not self.counted.all():
                values = values * self.counted
            return sets.sum(values[sets.rows]) / np.maximum(moments.n, 1)

        bias = np.full(len(sets.sizes), np.nan)
        if view.mean in points:
            bias = mean_of_counted(points[view.mean] - points[view.y])

        sd_ratio = np.where(moments.n > 1, moments.sd, np.nan)
        if self._limits.ranks is not None:
            sd_ratio = self._limits.ranks.ratio(sd_ratio)

        numbers = {"bias": bias, "sd_ratio": sd_ratio}
        if self._coverage_band is not None:
            numbers["coverage"] = mean_of_counted(points[view.inside])
        return numbers

    def terms(self) -> list[Array]:
        """z and z², and also whether a row is counted, unless all are."""
        terms = [self._capped_z, self._capped_z**2]
        if not self.counted.all():
            terms.append(self.counted.astype(float))
        return terms

    def screen(self, n: Array, sums: list[Array]) -> Array:
        """The larger of Chernoff's exponents for Σz, which is (Σz)² / 2n, and for Σz²."""
        sum_of_z, sum_of_squares = sums[:2]
        n_counted = sums[2] if len(sums) > 2 else n
        safe_n = np.maximum(n_counted, 1)
        bias = sum_of_z**2 / (2 * safe_n)
        spread = chi_square_exponent(sum_of_squares, safe_n)
        has_rows = n_counted > 0.5
        return has_rows * np.maximum(bias, spread)

    def least_screened(self, needed: float) -> float:
        return needed - _SCREEN_SLACK

    def residuals(self) -> list[Residual]:
        """z for the bias, and z² − 1 for the spread, with the cumulants of N(0, 1) and χ²(1)."""
        z = self._capped_z
        one = 1.0 if self.counted.all() else self.counted * 1.0  # 0 in a row that is not counted

        def each_row(values: Array | float) -> Array:
            return np.broadcast_to(values, z.shape)

        return [
            Residual(z, variance=each_row(one), cumulant=each_row(0.0)),
            Residual(z * z - one, variance=each_row(2 * one), cumulant=each_row(48 * one)),
        ]

    def recalibrated(self, rows: Array) -> Points:
        """The normal scores of z's ranks among these rows, which takes out a wrong shape too."""
        rows = rows[self.counted[rows]]
        lowest_first = rows[np.argsort(self._z[rows])]
        if not np.diff(self._z[lowest_first]).all():  # ties are broken at random
            rows = np.random.default_rng(0).permutation(rows)
            lowest_first = rows[np.argsort(self._z[rows], kind="stable")]
        z = np.where(self.counted, 0.0, np.nan)
        z[lowest_first] = ndtri((np.arange(len(rows)) + 0.5) / len(rows))
        return {self._view.z: z}


def _two_sided_log_p(z: Array) -> Array:
    """log 2Φ(−|z|) for each row, or 0 for an ordinary one."""
    log_p = np.zeros(len(z))
    large = np.flatnonzero(np.abs(z) > _ORDINARY_SCORE)
    log_p[large] = math.log(2) + log_ndtr(-np.abs(z[large]))
    return log_p
