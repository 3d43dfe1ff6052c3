"""The correction of predicted numbers, which works on the normal scores z of their targets.

Each output has z = bias + scale × rest. The learner finds the local bias and scale. Other rows then
give the distribution of the rest: its conformal quantiles, the *anchors*, or where that gains, its
whole shape. The repair moves the prediction's quantiles to where these put them.
"""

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
from harness.stats.dependence import Dependence, overall_inflation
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

_LARGEST_SCORE = 1e12  # stands in for an infinite one
# Of the log likelihood of all held-out rows: enough to choose a shape where a repair is made in any
# case, and enough to call for a repair.
_NOTABLE_GAIN = 1.0
_SHOWN_GAIN = 4.0
_TREES_OF_ALL_OUTPUTS = 300  # a booster; it bounds the file's size
_FEWEST_TREES = 5  # of one output's booster
_LEAST_VARIANCE = 1e-9  # in any direction, so that a covariance can be inverted


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreCorrection(Correction):
    """The correction of a distribution or of draws, with one output or several.

    levels: those whose quantiles the repair gets right. Each output has an anchor for each.
    mixing: (outputs, outputs). It turns the predicted correlation into the one that was measured.
    """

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
        """The centre and the spread of each output, in turn."""
        centre_name, spread_name = cls.column_names
        columns: dict[str, Array] = {}
        for index, marginal in enumerate(predictive.marginals()):
            of_output = f" of {outputs[index]}" if outputs else ""
            centre, spread = marginal.centre_and_spread(target[index])
            columns[centre_name + of_output] = centre
            columns[spread_name + of_output] = spread
        return columns

    @classmethod
    def chance_variances(cls, predictive: Predictive) -> Array:
        variances = [marginal.monte_carlo_variance() for marginal in predictive.marginals()]
        return np.repeat(variances, len(cls.column_names))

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
        n_outputs = len(target)
        trees_an_output = max(_TREES_OF_ALL_OUTPUTS // n_outputs, _FEWEST_TREES)
        rows = replace(rows, most_trees=min(rows.most_trees, trees_an_output), rivals=n_outputs)
        errors_by_output = _errors_by_output(predictive, y, target, seed)
        return cls(
            target=target,
            level=settings.level,
            tolerance=settings.tolerance,
            outputs=[OutputFaults.learned(rows, errors, seed) for errors in errors_by_output],
            levels=predictive.stated_levels(settings.level),
            mixing=np.eye(n_outputs),
        )

    @property
    def is_local(self) -> bool:
        return any(faults.is_local for faults in self.outputs)

    @property
    def repairs_locally(self) -> bool:
        return any(faults.overall is None for faults in self.outputs)

    @property
    def repairs_shape(self) -> bool:
        return any(faults.shape_gain > _NOTABLE_GAIN for faults in self.outputs)

    @property
    def shows_fault_of_shape(self) -> bool:
        needed = _SHOWN_GAIN + math.log(len(self.outputs))
        return any(faults.shape_gain > needed for faults in self.outputs)

    def estimate(self, x: Array, predictive: Predictive) -> Estimates:
        by_output = [
            self._estimate_output(x, marginal, output)
            for output, marginal in enumerate(predictive.marginals())
        ]
        return Estimates.gravest(by_output)

    def _estimate_output(self, x: Array, marginal: Predictive, output: int) -> Estimates:
        bias, scale = self.outputs[output].bias_and_scale(x)
        return self._as_estimates(marginal, output, bias, scale, rate=np.full(len(x), np.nan))

    def _as_estimates(
        self, marginal: Predictive, output: int, bias: Array, scale: Array, rate: Array
    ) -> Estimates:
        """The faults of one output whose scores are normal, with this bias and scale."""
        axes = np.column_stack([bias / self.tolerance, np.log(scale) / math.log1p(self.tolerance)])
        bias_size, spread_size = np.abs(axes).T

        reach = ndtri((1 + self.level) / 2)
        coverage = ndtr((reach - bias) / scale) - ndtr((-reach - bias) / scale)
        # Narrow errors around a bias can miss too, and must not pass for harmlessly wide intervals.
        misses_by_bias = (coverage < self.level) & (scale < 1)
        is_bias = (bias_size > spread_size) | misses_by_bias
        by_bias = np.where(bias > 0, TOO_LOW, TOO_HIGH)
        by_spread = np.where(scale > 1, TOO_NARROW, TOO_WIDE)

        _, predicted_spread = marginal.centre_and_spread(self.target[output])
        return Estimates(
            axes=axes,
            size=np.maximum(bias_size, spread_size),
            subject=np.full(len(bias), output),
            direction=np.where(is_bias, by_bias, by_spread),
            bias=-bias * predicted_spread,
            sd_ratio=scale,
            rate=rate,
        )

    def calibrated(self, rows: LearningRows, predictive: Predictive, y: Array, seed: int) -> Self:
        """A copy with each output's anchors and shape, and their correlation, from these rows."""
        marginals = predictive.marginals()
        rng = np.random.default_rng(derive_seed(seed, "calibration"))
        outputs = []
        repaired_scores = []
        for index, errors in enumerate(_errors_by_output(predictive, y, self.target, seed)):
            faults = self.outputs[index].checked(rows.x, errors)
            bias, scale = faults.for_repair(rows.x)
            if faults.uncensored:
                errors = errors.imputed(bias, scale, random_shares(len(y), rng))
            rest = errors.standardised(bias, scale)
            faults = self._with_anchors_and_shape(faults, marginals[index], rest, rows, seed)
            outputs.append(faults)

            scores = faults.mended_shape.score_of(rest.point) if faults.mended_shape else rest.point
            repaired_scores.append(np.clip(scores, -CLIP, CLIP))
        mixing = _mixing(repaired_scores, predictive.mean_correlation())
        return replace(self, outputs=outputs, mixing=mixing)

    def _with_anchors_and_shape(
        self,
        faults: OutputFaults,
        marginal: Predictive,
        rest: Errors,
        rows: LearningRows,
        seed: int,
    ) -> OutputFaults:
        """The `faults` with the anchors of the `rest`, and with its shape if that is of use."""
        inflation = self._inflation_of_misses(rest.point, rows.dependence)
        anchors = self._anchors(rest.point, inflation)
        faults = replace(faults, anchors=anchors, mended_shape=None, shape_gain=0.0)
        if not marginal.takes_any_shape or len(rest) / inflation < FEWEST_ROWS:
            return faults

        fitter = ShapeFitter(self.level, inflation, marginal.has_normal_tails, seed)
        fitter, gain = fitter.best(rest, rows.dependence)
        # Draws have no shape of their own to keep, and their anchors are a coarser map. Of the
        # other forms, only one with a repaired shape can give a bound a probability.
        needs_shape = isinstance(marginal, Samples) or faults.uncensored is not None
        if needs_shape or gain > _NOTABLE_GAIN + math.log(len(self.outputs)):
            return replace(faults, mended_shape=fitter.fit(rest), shape_gain=gain)
        return faults

    def _inflation_of_misses(self, rest: Array, dependence: Dependence) -> float:
        """How many rows count as one, by how the errors beyond the outermost levels go together."""
        low, high = np.quantile(rest, self.levels[[0, -1]])
        is_below = rest < low
        is_above = rest > high
        misses = (is_below, is_above, is_below | is_above)
        return max(overall_inflation(is_miss.astype(float), dependence) for is_miss in misses)

    def _anchors(self, rest: Array, inflation: float) -> Array:
        """The conformal quantiles of the `rest`, one for each of the `levels`."""
        if len(self.levels) > 2:
            return conformal_quantiles(rest, self.levels, inflation)
        # A form that keeps its shape cannot follow skewed errors, and equal tails would spoil its
        # mean. So its interval stays symmetric.
        reach = conformal_reach(rest, self.level, inflation)
        return np.array([-reach, reach])

    def repair(self, x: Array, predictive: Predictive) -> Predictive:
        return self.repair_by(self.adjustments(x), predictive)

    def adjustments(self, x: Array) -> Array:
        """The bias and the scale that the repair uses, shape (outputs, 2, points)."""
        return np.array([faults.for_repair(x) for faults in self.outputs])

    def repair_by(self, adjustments: Array, predictive: Predictive) -> Predictive:
        """As `repair`, for a caller who has the `adjustments` already."""
        repaired = []
        for output, marginal in enumerate(predictive.marginals()):
            bias, scale = adjustments[output]
            repaired.append(self._repair_output(marginal, output, bias, scale))
        return self.within_range(predictive.with_marginals(repaired, self.mixing))

    def _repair_output(
        self, marginal: Predictive, output: int, bias: Array, scale: Array
    ) -> Predictive:
        """One output's prediction, given its fitted shape or else moved to its anchors."""
        faults = self.outputs[output]
        target = self.target[output]
        if faults.mended_shape:
            reshaping = Reshaping(bias, scale, faults.mended_shape)
            if isinstance(marginal, Samples):
                return marginal.reshaped(reshaping, target)
            return Reshaped.of(marginal, reshaping, target.bounds)

        moves = QuantileMoves(self.levels, bias[:, None] + scale[:, None] * faults.anchors)
        another_has_a_shape = any(other.mended_shape for other in self.outputs)
        if another_has_a_shape and not isinstance(marginal, Samples):  # all share one class
            shift, stretch = moves.as_line()
            reshaping = Reshaping(shift, stretch, ErrorShape.normal())
            return Reshaped.of(marginal, reshaping, target.bounds)
        return marginal.with_moved_quantiles(moves, target)

    def within_range(self, predictive: Predictive) -> Predictive:
        return predictive.within([target.bounds for target in self.target])


def _errors_by_output(
    predictive: Predictive, y: Array, target: Sequence[TargetValues], seed: int
) -> list[Errors]:
    """The errors of each output, as normal scores. `y` is (rows,) or (rows, outputs)."""
    y_by_output = y.reshape(len(y), -1).T
    errors = []
    for index, marginal in enumerate(predictive.marginals()):
        observed = y_by_output[index]
        z = marginal.scores(observed, target[index], seed + index)
        z = without_last_digits(np.clip(z, -_LARGEST_SCORE, _LARGEST_SCORE))
        errors.append(Errors.of(marginal, observed, z, target[index].bounds))
    return errors


def _mixing(scores: list[Array], predicted: Array) -> Array:
    """The matrix that turns the `predicted` correlation P into that of the outputs' `scores`.

    It is S^½ P^−½, where S is the measured correlation, shrunk towards P.
    """
    n_outputs = len(scores)
    n_rows = len(scores[0])
    covariance = np.atleast_2d(np.cov(scores, bias=True))
    measured = correlation_of(covariance + _LEAST_VARIANCE * np.eye(n_outputs))
    # Few rows of many outputs would claim that some combination of them never errs.
    shrinkage = n_outputs / (n_outputs + n_rows)
    shrunk = (1 - shrinkage) * measured + shrinkage * predicted
    return _matrix_power(shrunk, 0.5) @ _matrix_power(predicted, -0.5)


def _matrix_power(symmetric: Array, exponent: float) -> Array:
    values, vectors = np.linalg.eigh(symmetric)
    return (vectors * np.maximum(values, _LEAST_VARIANCE) ** exponent) @ vectors.T
