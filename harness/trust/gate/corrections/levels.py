"""Intervals and quantiles are repaired as normal scores are, but judged by their levels alone."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.special import ndtr, ndtri

from harness.base.arrays import Array
from harness.predictives import Interval, Predictive
from harness.predictives.parts.repairs import QuantileMoves
from harness.predictives.quantiles import OUTERMOST_SHOWN
from harness.stats.conformal import conformal_quantiles
from harness.stats.rate_band import RateBand
from harness.trust.evidence.tolerance import Tolerance
from harness.trust.gate.corrections.interface import SHIFTS, TOO_NARROW, TOO_WIDE, Estimates
from harness.trust.gate.corrections.output_faults import SHAPE_SCORES
from harness.trust.gate.corrections.scores import ScoreCorrection

_VAST = 1e9  # a score, or a number of rows, that is as good as infinite
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False, kw_only=True)
class QuantileCorrection(ScoreCorrection):
    """The correction of predicted quantiles, whose fault is the share of targets below each.

    The learned scores need not be normal, so shares are read off their measured shape. There is
    only one output.
    """

    column_names: ClassVar = ("predicted centre", "predicted spread")

    def _estimate_output(self, x: Array, marginal: Predictive, output: int) -> Estimates:
        bias, scale = self.outputs[0].bias_and_scale(x)
        levels = self._judged_levels()
        shares = self._share_below(ndtri(levels)[:, None], bias, scale)
        tolerance = Tolerance(self.tolerance)
        sizes = [
            _signed_size(tolerance.quantile(level), share)
            for level, share in zip(levels, shares, strict=True)
        ]

        lowest_middle_and_highest = sorted({0, len(levels) // 2, len(levels) - 1})
        axes = np.column_stack([sizes[index] for index in lowest_middle_and_highest])
        estimates = self._as_normal(marginal, bias, scale, levels, rate=np.full(len(x), np.nan))
        return replace(estimates, axes=axes, size=np.abs(sizes).max(axis=0))

    def _judged_levels(self) -> Array:
        """The levels that are not far out in a tail. If all are, the most central one."""
        from_median = np.abs(self.levels - 0.5)
        furthest = max(0.5 - OUTERMOST_SHOWN + _ROUNDING, from_median.min())
        return self.levels[from_median <= furthest]

    def _anchors(self, rest: Array, inflation: float) -> Array:
        """Each level gets a conformal quantile of its own, even if there are only two."""
        return conformal_quantiles(rest, self.levels, inflation)

    def _share_below(self, score: Array, bias: Array, scale: Array) -> Array:
        """The chance that a row's target lies below the prediction's quantile at this `score`."""
        rest = (score - bias) / scale
        return ndtr(np.interp(rest, _extended(self.outputs[0].shape), _extended(SHAPE_SCORES)))

    def _as_normal(
        self, marginal: Predictive, bias: Array, scale: Array, levels: Array, rate: Array
    ) -> Estimates:
        """The faults of a normal whose outermost quantiles were off by as much."""
        rest_at_ends = np.interp(ndtri(levels[[0, -1]]), SHAPE_SCORES, self.outputs[0].shape)
        moves = QuantileMoves(levels, bias[:, None] + scale[:, None] * rest_at_ends)
        if len(levels) == 1:  # one quantile says nothing of the spread
            shift = moves.scores[:, 0] - ndtri(levels[0])
            estimates = self._as_estimates(marginal, 0, shift, np.ones(len(bias)), rate)
            return replace(estimates, sd_ratio=np.full(len(bias), np.nan))
        shift, stretch = moves.as_line()
        return self._as_estimates(marginal, 0, shift, stretch, rate)


@dataclass(frozen=True, eq=False, kw_only=True)
class IntervalCorrection(QuantileCorrection):
    """The correction of a predicted interval, whose fault is its coverage."""

    def _estimate_output(self, x: Array, marginal: Predictive, output: int) -> Estimates:
        assert isinstance(marginal, Interval)
        bias, scale = self.outputs[0].bias_and_scale(x)
        reach = ndtri((1 + self.level) / 2)
        ends = np.array([marginal.low, marginal.high])
        is_finite = np.isfinite(ends)
        scores_of_ends = np.where(is_finite, [[-reach], [reach]], ends)
        below_low, below_high = self._share_below(scores_of_ends, bias, scale)
        coverage = np.clip(below_high - below_low, _ROUNDING, 1 - _ROUNDING)
        shortfall = -_signed_size(Tolerance(self.tolerance).coverage(self.level), coverage)

        estimates = self._as_normal(marginal, bias, scale, ndtr([-reach, reach]), rate=coverage)
        is_shifted = np.isin(estimates.direction, SHIFTS) & is_finite.all(axis=0)
        why_it_misses = np.where(is_shifted, estimates.direction, TOO_NARROW)
        return replace(
            estimates,
            axes=shortfall[:, None],
            size=np.abs(shortfall),
            direction=np.where(shortfall > 0, why_it_misses, TOO_WIDE),
            sd_ratio=reach / ndtri((1 + coverage) / 2),
        )


def _extended(knots: Array) -> Array:
    """With a far knot at each end. Between two such arrays, a map goes on with a slope of 1."""
    return np.r_[knots[0] - _VAST, knots, knots[-1] + _VAST]


def _signed_size(band: RateBand, share: Array) -> Array:
    """How far a `share` lies above the band's nominal rate, where the band's edges are ±1."""
    size = band.size(count=share * _VAST, n=np.array(_VAST))
    return np.sign(share - band.nominal) * size
