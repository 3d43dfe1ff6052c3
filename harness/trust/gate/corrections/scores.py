"""The local bias and scale of a prediction's normal scores, and conformal quantiles of the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.special import ndtr, ndtri

from harness.base.arrays import Array, without_last_digits
from harness.base.seeds import derive_seed
from harness.base.settings import Settings
from harness.predictives import Predictive, Reshaped, Samples
from harness.predictives.parts.error_shape import ErrorShape
from harness.predictives.parts.jitter import random_shares
from harness.predictives.parts.outputs import correlation_of
from harness.predictives.parts.repairs import QuantileMoves, Reshaping, TargetValues
from harness.stats.conformal import conformal_quantiles, conformal_reach
from harness.stats.dependence import overall_inflation
from harness.trust.gate.corrections.errors import Errors
from harness.trust.gate.corrections.interface import (
    TOO_HIGH,
    TOO_LOW,
    TOO_NARROW,
    TOO_WIDE,
    Correction,
    Estimates,
)
from harness.trust.gate.corrections.output_faults import CLIP, OutputFaults
from harness.trust.gate.corrections.shape import FEWEST_ROWS, ShapeFitter
from harness.trust.gate.learner.model import LearningRows

_LARGEST_SCORE = 1e12
# Of the log likelihood of all held-out rows: enough to choose a shape where a repair is made in any
# case, and enough to call for a repair.
_NOTABLE_GAIN = 1.0
_SHOWN_GAIN = 4.0
_TREES_OF_ALL_OUTPUTS = 300  # a booster; it bounds the file's size


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreCorrection(Correction):
    """`mixing` turns the outputs' predicted correlation into the one that was measured."""

    column_names: ClassVar = ("predicted mean", "predicted sd")

    outputs: list[OutputFaults]
    levels: Array
    mixing: Array

    @classmethod
    def columns(
        cls,
        predictive: Predictive,
        target: Sequence[TargetValues],
        outputs: Sequence[str],
    ) -> dict[str, Array]:
        columns: dict[str, Array] = {}
        for index, marginal in enumerate(predictive.marginals()):
            of = f" of {outputs[index]}" if outputs else ""
            values = marginal.centre_and_spread(target[index])
            columns |= {name + of: v for name, v in zip(cls.column_names, values, strict=True)}
        return columns

    @classmethod
    def chance_variances(cls, predictive: Predictive) -> Array:
        return np.repeat([each.monte_carlo_variance() for each in predictive.marginals()], 2)

    @classmethod
    def learned(
        cls,
        rows: LearningRows,
        predictive: Predictive,
        y: Array,
        target: list[TargetValues],
        settings: Settings,
        seed: int,
    ) -> Self:
        most = min(rows.most_trees, max(_TREES_OF_ALL_OUTPUTS // len(target), 5))
        rows = replace(rows, most_trees=most, rivals=len(target))
        errors = _errors(predictive, y, target, seed)
        return cls(
            target=target,
            level=settings.level,
            tolerance=settings.tolerance,
            outputs=[OutputFaults.learned(rows, each, seed) for each in errors],
            levels=predictive.stated_levels(settings.level),
            mixing=np.eye(len(target)),
        )

    @property
    def is_local(self) -> bool:
        return any(each.is_local for each in self.outputs)

    @property
    def repairs_locally(self) -> bool:
        return any(each.overall is None for each in self.outputs)

    @property
    def mends_shape(self) -> bool:
        return any(each.shape_gain > _NOTABLE_GAIN for each in self.outputs)

    @property
    def shows_fault_of_shape(self) -> bool:
        needed = _SHOWN_GAIN + math.log(len(self.outputs))
        return any(each.shape_gain > needed for each in self.outputs)

    def estimate(self, x: Array, predictive: Predictive) -> Estimates:
        marginals = enumerate(predictive.marginals())
        return Estimates.gravest([self._estimate(x, marginal, i) for i, marginal in marginals])

    def _estimate(self, x: Array, marginal: Predictive, output: int) -> Estimates:
        bias, scale = self.outputs[output].bias_and_scale(x)
        return self._described(marginal, output, bias, scale, np.full(len(x), np.nan))

    def _described(
        self, marginal: Predictive, output: int, bias: Array, scale: Array, rate: Array
    ) -> Estimates:
        axes = np.column_stack([bias / self.tolerance, np.log(scale) / math.log1p(self.tolerance)])
        sizes, reach = np.abs(axes), ndtri((1 + self.level) / 2)
        # Narrow errors around a bias can miss too, and must not pass for harmlessly wide intervals.
        misses = ndtr((reach - bias) / scale) - ndtr((-reach - bias) / scale) < self.level
        is_bias = (sizes[:, 0] > sizes[:, 1]) | (misses & (scale < 1))
        by_spread = np.where(scale > 1, TOO_NARROW, TOO_WIDE)
        return Estimates(
            axes=axes,
            size=sizes.max(axis=1),
            subject=np.full(len(bias), output),
            direction=np.where(is_bias, np.where(bias > 0, TOO_LOW, TOO_HIGH), by_spread),
            bias=-bias * marginal.centre_and_spread(self.target[output])[1],
            sd_ratio=scale,
            rate=rate,
        )

    def calibrated(self, rows: LearningRows, predictive: Predictive, y: Array, seed: int) -> Self:
        outputs = []
        rests = []
        marginals = predictive.marginals()
        rng = np.random.default_rng(derive_seed(seed, "calibration"))
        for index, errors in enumerate(_errors(predictive, y, self.target, seed)):
            each = self.outputs[index].checked(rows.x, errors)
            bias, scale = each.for_repair(rows.x)
            if each.uncensored:
                errors = errors.imputed(bias, scale, random_shares(len(y), rng))
            errors = errors.standardised(bias, scale)
            each = self._with_anchors_and_shape(each, marginals[index], errors, rows, seed)
            outputs.append(each)
            rest = each.mended_shape.score_of(errors.point) if each.mended_shape else errors.point
            rests.append(np.clip(rest, -CLIP, CLIP))
        seen = correlation_of(np.atleast_2d(np.cov(rests, bias=True)) + 1e-9 * np.eye(len(rests)))
        # Few rows of many outputs would claim that some combination of them never errs.
        share = len(rests) / (len(rests) + len(y))
        predicted = predictive.mean_correlation()
        mixing = _power((1 - share) * seen + share * predicted, 0.5) @ _power(predicted, -0.5)
        return replace(self, outputs=outputs, mixing=mixing)

    def _with_anchors_and_shape(
        self,
        faults: OutputFaults,
        marginal: Predictive,
        errors: Errors,
        rows: LearningRows,
        seed: int,
    ) -> OutputFaults:
        rest = errors.point
        low, high = np.quantile(rest, self.levels[[0, -1]])
        tails = rest < low, rest > high, (rest < low) | (rest > high)
        inflation = max(overall_inflation(tail * 1.0, rows.dependence) for tail in tails)
        faults = replace(
            faults, anchors=self._anchors(rest, inflation), mended_shape=None, shape_gain=0.0
        )
        if not marginal.takes_any_shape or len(rest) / inflation < FEWEST_ROWS:
            return faults

        fitter = ShapeFitter(self.level, inflation, marginal.has_normal_tails, seed)
        fitter, gain = fitter.best(errors, rows.dependence)
        # Draws have no shape of their own to keep, and their anchors are a coarser map. Of the
        # other forms, only one with a mended shape can give a bound a probability.
        needs_shape = isinstance(marginal, Samples) or faults.uncensored is not None
        if needs_shape or gain > _NOTABLE_GAIN + math.log(len(self.outputs)):
            return replace(faults, mended_shape=fitter.fit(errors), shape_gain=gain)
        return faults

    def _anchors(self, rest: Array, inflation: float) -> Array:
        if len(self.levels) > 2:
            return conformal_quantiles(rest, self.levels, inflation)
        # A form that keeps its shape cannot follow skewed errors, and equal tails would spoil its
        # mean. So its interval stays symmetric.
        return np.array([-1, 1]) * conformal_reach(rest, self.level, inflation)

    def repair(self, x: Array, predictive: Predictive) -> Predictive:
        return self.repair_by(self.adjustments(x), predictive)

    def adjustments(self, x: Array) -> Array:
        """The bias and the scale that the repair uses, shape (outputs, 2, points)."""
        return np.array([each.for_repair(x) for each in self.outputs])

    def repair_by(self, adjustments: Array, predictive: Predictive) -> Predictive:
        repaired: list[Predictive] = []
        has_shapes = any(each.mended_shape for each in self.outputs)
        parts = zip(self.outputs, predictive.marginals(), self.target, adjustments, strict=True)
        for each, marginal, target, (bias, scale) in parts:
            moves = QuantileMoves(self.levels, bias[:, None] + scale[:, None] * each.anchors)
            reshaping = Reshaping(bias, scale, each.mended_shape) if each.mended_shape else None
            if reshaping and isinstance(marginal, Samples):
                repaired.append(marginal.reshaped(reshaping, target))
            elif has_shapes and not isinstance(marginal, Samples):  # all outputs share one class
                reshaping = reshaping or Reshaping(*moves.as_line(), ErrorShape.normal())
                repaired.append(Reshaped.of(marginal, reshaping, target.bounds))
            else:
                repaired.append(marginal.with_moved_quantiles(moves, target))
        return self.within_range(predictive.with_marginals(repaired, self.mixing))

    def within_range(self, predictive: Predictive) -> Predictive:
        return predictive.within([target.bounds for target in self.target])


def _errors(
    predictive: Predictive, y: Array, target: Sequence[TargetValues], seed: int
) -> list[Errors]:
    """Those of each output."""
    errors = []
    outputs = zip(predictive.marginals(), y.reshape(len(y), -1).T, target, strict=True)
    for index, (marginal, own, values) in enumerate(outputs):
        z = marginal.scores(own, values, seed + index)
        z = without_last_digits(np.clip(z, -_LARGEST_SCORE, _LARGEST_SCORE))
        errors.append(Errors.of(marginal, own, z, values.bounds))
    return errors


def _power(matrix: Array, exponent: float) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, 1e-9) ** exponent) @ vectors.T
