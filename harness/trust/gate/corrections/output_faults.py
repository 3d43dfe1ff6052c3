"""The local bias and scale of one output's normal scores."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from harness.base.arrays import Array
from harness.base.records import Record
from harness.base.seeds import derive_seed
from harness.predictives.parts.error_shape import ErrorShape
from harness.predictives.parts.jitter import random_shares
from harness.predictives.univariates.interface import log_mass_between
from harness.trust.gate.corrections.errors import Errors
from harness.trust.gate.learner.losses import LogVariance, Mean
from harness.trust.gate.learner.model import LearningRows, LocalModel, learn

SHAPE_SCORES = np.linspace(-3, 3, 25)  # the normal scores at which `OutputFaults.shape` is stored
CLIP = 6.0  # in the scores' own robust sds, so that a few wild rows teach little
# Fewer censored rows than this share hardly move the bias and the scale.
_NOTABLY_CENSORED = 0.02
_FEWEST_EXACT = 20  # rows off the bound; fewer cannot tell how far beyond it the others lie
_LEAST_SQUARE = 1e-6  # of a residual, since the loss of a variance takes no 0
# Of drawing the censored errors: from a linear fit, and then from the learner's.
_LINEAR_ROUNDS = 30
_LEARNED_ROUNDS = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class OutputFaults(Record):
    """What is known of one output's normal scores z = bias + scale × rest.

    centre, spread: a robust mean and sd of z over all rows.
    mean, log_variance: the local ones of (z − centre) / spread, which give the bias and the scale.
    shape: the rest's quantiles at `SHAPE_SCORES`.
    anchors: its conformal quantiles at the levels that the repair gets right.
    overall: the bias and scale that the repair uses instead, if other rows did not bear these out.
    mended_shape: the rest's whole distribution, where the repair uses that and not the anchors.
    shape_gain: the log likelihood that it gained over a normal, on rows that were held out.
    uncensored: for a target that often lies on a bound, the faults of the value that it would have
        had without the bound. The repair takes those out, and moves what lies beyond onto the
        bound. The prediction as it was given is still judged by the targets as they are.
    """

    centre: float
    spread: float
    mean: LocalModel
    log_variance: LocalModel
    shape: Array
    anchors: Array
    overall: list[float] | None = None
    mended_shape: ErrorShape | None = None
    shape_gain: float = 0.0
    uncensored: "OutputFaults | None" = None

    @classmethod
    def learned(cls, rows: LearningRows, errors: Errors, seed: int) -> "OutputFaults":
        """Learn the bias and the scale; where many errors are censored, also the `uncensored`."""
        faults = _learn(rows, errors.point).faults
        is_censored = errors.is_censored
        if is_censored.mean() < _NOTABLY_CENSORED or np.sum(~is_censored) < _FEWEST_EXACT:
            return faults
        return replace(faults, uncensored=_learn_uncensored(rows, errors, seed))

    @property
    def is_local(self) -> bool:
        return self.mean.is_local or self.log_variance.is_local

    @property
    def to_repair(self) -> "OutputFaults":
        """The faults whose bias and scale a local repair takes out."""
        return self.uncensored or self

    def bias_and_scale(self, x: Array) -> tuple[Array, Array]:
        """The learned bias and scale in each row of `x`."""
        scale = self.spread * np.exp(self.log_variance.predict(x) / 2)
        return self.centre + self.spread * self.mean.predict(x), scale

    def for_repair(self, x: Array) -> tuple[Array, Array]:
        """The bias and the scale that the repair takes out of each row: local, or `overall`."""
        if self.overall is None:
            return self.to_repair.bias_and_scale(x)
        bias, scale = self.overall
        return np.full(len(x), bias), np.full(len(x), scale)

    def checked(self, x: Array, errors: Errors) -> Self:
        """These faults, with an `overall` bias and scale unless the local ones predict better.

        The rows must have taught it nothing.
        """
        bias, scale = self.to_repair.bias_and_scale(x)
        overall_bias = float(bias.mean())
        overall_scale = float(np.sqrt(np.mean(scale**2) + bias.var()))
        local_loss = self._loss(errors, bias, scale)
        flat_loss = self._loss(errors, np.array(overall_bias), np.array(overall_scale))
        if self.to_repair.is_local and local_loss < flat_loss:
            return self
        return replace(self, overall=[overall_bias, overall_scale])

    def _loss(self, errors: Errors, bias: Array, scale: Array) -> float:
        """The mean negative log likelihood under a normal, with wild rows clipped."""
        standard = errors.standardised(bias, scale)
        losses = np.minimum(np.abs(standard.point), CLIP) ** 2 / 2 + np.log(scale)
        if self.uncensored:
            of_ranges = np.minimum(-log_mass_between(standard.lower, standard.upper), CLIP**2 / 2)
            losses = np.where(errors.is_censored, of_ranges, losses)
        return float(losses.mean())


@dataclass(frozen=True)
class _Learned:
    """Faults, with the bias and the scale of each row by the trees that did not see it."""

    faults: OutputFaults
    bias: Array
    scale: Array


def _learn(rows: LearningRows, z: Array) -> _Learned:
    """Learn the local mean of the scores `z`, and then the local variance around that."""
    low, centre, high = np.quantile(z, [0.05, 0.5, 0.95]).tolist()
    robust_sd = (high - low) / (2 * ndtri(0.95))
    spread = robust_sd or float(z.std()) or 1.0
    scores = (z - centre) / spread

    mean, row_means = learn(rows, np.clip(scores, -CLIP, CLIP), Mean())
    residuals = scores - row_means
    squares = np.clip(residuals**2, _LEAST_SQUARE, CLIP**2)
    log_variance, row_log_variances = learn(rows, squares, LogVariance())
    rest = residuals * np.exp(-row_log_variances / 2)

    faults = OutputFaults(
        centre=centre,
        spread=spread,
        mean=mean,
        log_variance=log_variance,
        shape=np.quantile(rest, ndtr(SHAPE_SCORES)),
        anchors=np.zeros(0),
    )
    return _Learned(
        faults, bias=centre + spread * row_means, scale=spread * np.exp(row_log_variances / 2)
    )


def _learn_uncensored(rows: LearningRows, errors: Errors, seed: int) -> OutputFaults:
    """Tobin's (1958) censored regression, by stochastic EM (Celeux and Diebolt, 1985).

    In turns, the censored errors are drawn from the fit so far, and the fit is made again. That
    settles slowly where most rows are censored, so a cheap linear fit takes the first rounds.
    """
    rng = np.random.default_rng(derive_seed(seed, "censored"))
    shares = random_shares(len(errors), rng)
    errors = _imputed_by_a_line(rows, errors, shares)
    learned = _learn(rows, errors.point)
    for _ in range(_LEARNED_ROUNDS - 1):
        errors = errors.imputed(learned.bias, learned.scale, shares)
        learned = _learn(rows, errors.point)
    return learned.faults


def _imputed_by_a_line(rows: LearningRows, errors: Errors, shares: Array) -> Errors:
    """The errors with the censored ones drawn under a linear bias, and one scale for all rows."""
    design = np.ones((len(errors), 1))
    if rows.fold is not None:
        design = np.hstack([design, rows.x])
    # The ridge keeps a slope finite where a column parts the censored rows from the others.
    ridge = np.eye(design.shape[1])
    to_slopes = np.linalg.solve(design.T @ design + ridge, design.T)
    for _ in range(_LINEAR_ROUNDS):
        bias = design @ (to_slopes @ errors.point)
        scale = np.std(errors.point - bias) or 1.0
        errors = errors.imputed(bias, np.full(len(errors), scale), shares)
    return errors
