"""Intervals and quantiles are repaired as normal scores are, but judged by their levels alone."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtr, ndtri

from harness.base.arrays import Array
from harness.predictives import Predictive
from harness.predictives.parts.repairs import QuantileMoves
from harness.predictives.quantiles import OUTERMOST_SHOWN
from harness.stats.conformal import conformal_quantiles
from harness.stats.rate_band import RateBand
from harness.trust.evidence.tolerance import Tolerance
from harness.trust.gate.corrections.interface import TOO_NARROW, TOO_WIDE, Estimates
from harness.trust.gate.corrections.output_faults import SHAPE_SCORES
from harness.trust.gate.corrections.scores import ScoreCorrection

_FAR = 1e9


@dataclass(frozen=True, eq=False, kw_only=True)
class QuantileCorrection(ScoreCorrection):
    """The learned scores need not be normal, so shares are read off their measured shape."""

    column_names: ClassVar = ("predicted centre", "predicted spread")

    def _estimate(self, x: Array, marginal: Predictive, output: int) -> Estimates:
        limits, (bias, scale) = Tolerance(self.tolerance), self.outputs[0].bias_and_scale(x)
        central = np.abs(self.levels - 0.5)
        levels = self.levels[central <= max(0.5 - OUTERMOST_SHOWN + 1e-9, central.min())]
        below = self._share_below(ndtri(levels)[:, None], bias, scale)
        sizes = [_signed_size(limits.quantile(q), v) for q, v in zip(levels, below, strict=True)]
        estimates = self._as_normal(marginal, bias, scale, np.full(len(x), np.nan), levels)
        axes = np.column_stack([sizes[i] for i in sorted({0, len(sizes) // 2, len(sizes) - 1})])
        return replace(estimates, axes=axes, size=np.abs(sizes).max(axis=0))

    def _anchors(self, rest: Array, inflation: float) -> Array:
        return conformal_quantiles(rest, self.levels, inflation)

    def _share_below(self, score: Array, bias: Array, scale: Array) -> Array:
        shape = self.outputs[0].shape
        rests, normal = (np.r_[v[0] - _FAR, v, v[-1] + _FAR] for v in (shape, SHAPE_SCORES))
        return ndtr(np.interp((score - bias) / scale, rests, normal))

    def _as_normal(
        self, marginal: Predictive, bias: Array, scale: Array, rate: Array, levels: Array
    ) -> Estimates:
        """The bias and scale of a normal whose outermost quantiles were off by as much."""
        ends = np.interp(ndtri(levels[[0, -1]]), SHAPE_SCORES, self.outputs[0].shape)
        moves = QuantileMoves(levels, bias[:, None] + scale[:, None] * ends)
        if len(levels) == 1:  # one quantile says nothing of the spread
            shift = moves.scores[:, 0] - ndtri(levels[0])
            described = self._described(marginal, 0, shift, np.ones(len(bias)), rate)
            return replace(described, sd_ratio=np.full(len(bias), np.nan))
        return self._described(marginal, 0, *moves.as_line(), rate)


@dataclass(frozen=True, eq=False, kw_only=True)
class IntervalCorrection(QuantileCorrection):
    def _estimate(self, x: Array, marginal: Any, output: int) -> Estimates:
        bias, scale = self.outputs[0].bias_and_scale(x)
        reach, ends = ndtri((1 + self.level) / 2), np.array([marginal.low, marginal.high])
        scores = np.where(np.isfinite(ends), [[-reach], [reach]], ends)
        below, up_to = self._share_below(scores, bias, scale)
        coverage = np.clip(up_to - below, 1e-9, 1 - 1e-9)
        size = -_signed_size(Tolerance(self.tolerance).coverage(self.level), coverage)
        estimates = self._as_normal(marginal, bias, scale, coverage, ndtr([-reach, reach]))
        is_shifted = (estimates.direction > TOO_WIDE) & np.isfinite(ends).all(axis=0)
        when_missing = np.where(is_shifted, estimates.direction, TOO_NARROW)
        return replace(
            estimates,
            axes=size[:, None],
            size=np.abs(size),
            direction=np.where(size > 0, when_missing, TOO_WIDE),
            sd_ratio=reach / ndtri((1 + coverage) / 2),
        )


def _signed_size(band: RateBand, share: Array) -> Array:
    return np.sign(share - band.nominal) * band.size(share * _FAR, np.array(_FAR))
