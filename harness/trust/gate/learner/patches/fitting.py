"""Tune an outline's parameters, and weigh the evidence for it.

Fisher scoring finds the posterior's mode. Between its steps, each group of parameters gets the
prior variance that the evidence favours, so that bends and pairs which are not needed fade away
(MacKay 1992, Bayesian interpolation). The evidence is Laplace's approximation.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from harness.base.arrays import Array
from harness.trust.gate.learner.patches.outlines import FIXED_GROUP, LINEAR, Box, Outline
from harness.trust.gate.learner.patches.patch import Patch
from harness.trust.gate.learner.patches.residuals import Residuals

# Prior sds.
_HEIGHT_SD = 1.0  # and that of the level
_BOX_END_SD = 2.0
_WIDEST_SD = 30.0  # of any parameter. It bounds how steep an edge gets
_LEAST_VARIANCE = 1e-4  # of the largest group's, so that a group that has faded can come back
_FIRST_VARIANCE = 0.03  # of the largest group's, for a group that starts at 0
_NEAR_EDGE = 7.0  # the depth beyond which a row no longer moves the outline
_STEP_LENGTHS = (1.0, 0.4, 0.1, 0.02)  # tried in turn, as shares of a full step
_SETTLED = 0.05  # nats gained in a step
# Of the mean of inside × (1 − inside), which is at most 1/4. A softer patch is a gentle slope over
# most rows. An error in its depth is then made up for by its height, and misplaces no edge.
_SOFTEST_EDGE = 0.13

# Where the parts of a `_Posterior`'s values are.
_LEVEL, _HEIGHT = range(2)
_OUTLINE = slice(2, None)


@dataclass(frozen=True, kw_only=True)
class Fit:
    """An outline with fitted parameters. It adds level + height × sigmoid(depth).

    evidence: the log Bayes factor against adding nothing, given its kind and inputs.
    covariance: of the `parameters`.
    """

    outline: Outline
    parameters: Array
    level: float
    height: float
    evidence: float
    covariance: Array

    def inside(self) -> Array:
        """How far each row is inside, from 0 to 1."""
        return expit(self.outline.depth(self.parameters))

    def added(self) -> Array:
        """What it adds in each row."""
        return self.level + self.height * self.inside()

    def patch(self) -> Patch:
        """The patch to store, with the standard error of its depth among the rows near its edge."""
        inside = self.inside()
        nearness = inside * (1 - inside) + 1e-12
        if nearness.mean() > _SOFTEST_EDGE:
            return self.outline.patch(self.parameters, self.height, depth_error=0.0)
        slopes = self.outline.slopes(self.parameters, np.arange(len(inside)))
        variances = np.sum(slopes * (self.covariance @ slopes), axis=0)
        depth_error = math.sqrt(max(np.average(variances, weights=nearness), 0))
        return self.outline.patch(self.parameters, self.height, depth_error)


def fit_outline(residuals: Residuals, outline: Outline, parameters: Array, steps: int) -> Fit:
    """Fit the outline to the residuals, from these `parameters` and in at most so many `steps`."""
    posterior = _Posterior(residuals, outline, parameters)
    for _ in range(steps):
        gain = posterior.step()
        posterior.learn_variances()
        if gain < _SETTLED:
            break
    return posterior.as_fit()


class _Posterior:
    """A normal approximation to a patch's posterior, which moves to the mode step by step.

    Its values are the level, the height, and then the outline's parameters. Each has a normal prior
    around 0, with a variance of its own.
    """

    def __init__(self, residuals: Residuals, outline: Outline, parameters: Array) -> None:
        self._residuals = residuals
        self._outline = outline
        self._depth = outline.depth(parameters)
        self._values = np.r_[self._first_level_and_height(), parameters]
        self._variances = np.r_[_HEIGHT_SD**2, _HEIGHT_SD**2, self._first_variances(parameters)]
        self._loss = self._loss_at(self._values, self._depth)
        self._linearise()

    def step(self) -> float:
        """One step of Fisher scoring, as long as it helps. Returns the nats gained."""
        direction = self._covariance() @ (self._gradient - self._values / self._variances)
        before = self._loss + self._penalty(self._values)
        for length in _STEP_LENGTHS:
            values = self._values + length * direction
            depth = self._outline.depth(values[_OUTLINE])
            loss = self._loss_at(values, depth)
            gain = before - loss - self._penalty(values)
            if gain > 0:
                self._values = values
                self._depth = depth
                self._loss = loss
                self._linearise()
                return gain
        return 0.0

    def learn_variances(self) -> None:
        """Set each group's variance: its sum of squares over how many values the rows fix."""
        if isinstance(self._outline, Box):  # its ends are normal scores, whose spread is known
            return
        groups = self._outline.groups
        # For each value, from 0 where only the prior fixes it to 1 where the rows do.
        determined = 1 - np.diag(self._covariance()) / self._variances
        counts = np.bincount(groups, determined[_OUTLINE], minlength=FIXED_GROUP + 1)
        squares = np.bincount(groups, self._values[_OUTLINE] ** 2, minlength=FIXED_GROUP + 1)
        of_groups = squares / np.maximum(counts, 1e-6)
        self._variances[_OUTLINE] = self._bounded(of_groups, _LEAST_VARIANCE)

    def as_fit(self) -> Fit:
        """The present values, with Laplace's approximation to their evidence."""
        nothing_added = self._loss_at(np.zeros(2), self._depth)
        _, log_narrowing = np.linalg.slogdet(self._scaled_precision())
        gain = nothing_added - self._loss - self._penalty(self._values)
        return Fit(
            outline=self._outline,
            parameters=self._values[_OUTLINE],
            level=float(self._values[_LEVEL]),
            height=float(self._values[_HEIGHT]),
            evidence=float(gain - log_narrowing / 2),
            covariance=self._covariance()[_OUTLINE, _OUTLINE],
        )

    def _first_level_and_height(self) -> Array:
        """Their least squares fit, with the height no further from 0 than the prior finds usual."""
        residuals = self._residuals
        errors, weights = residuals.loss.linearised(residuals.target, residuals.fitted)
        inside = expit(self._depth)
        share = np.average(inside, weights=weights)
        centred = inside - share
        height = (weights * centred) @ errors / (weights @ centred**2 + 1)
        height = np.clip(height, -_HEIGHT_SD, _HEIGHT_SD)
        return np.array([-share * height, height])

    def _first_variances(self, parameters: Array) -> Array:
        """The prior variances of the outline's parameters: the mean square of each one's group."""
        groups = self._outline.groups
        if isinstance(self._outline, Box):
            return np.where(groups == FIXED_GROUP, _WIDEST_SD**2, _BOX_END_SD**2)
        counts = np.bincount(groups, minlength=FIXED_GROUP + 1)
        squares = np.bincount(groups, parameters**2, minlength=FIXED_GROUP + 1)
        return self._bounded(squares / np.maximum(counts, 1), _FIRST_VARIANCE)

    def _bounded(self, of_groups: Array, least_share: float) -> Array:
        """Each parameter's variance: its group's, but at least that share of the largest."""
        largest = np.clip(of_groups[LINEAR:FIXED_GROUP].max(), 1e-4, _WIDEST_SD**2)
        of_groups = np.clip(of_groups, least_share * largest, _WIDEST_SD**2)
        of_groups[FIXED_GROUP] = _WIDEST_SD**2
        return of_groups[self._outline.groups]

    def _loss_at(self, values: Array, depth: Array) -> float:
        """The negative log likelihood of all rows, in nats."""
        residuals = self._residuals
        fitted = residuals.fitted + values[_LEVEL] + values[_HEIGHT] * expit(depth)
        with np.errstate(over="ignore"):  # a step that is far too long, and is not taken
            return float(residuals.loss.of(residuals.target, fitted).sum()) / residuals.noise

    def _penalty(self, values: Array) -> float:
        """The negative log prior, up to a constant."""
        return float(np.sum(values**2 / self._variances)) / 2

    def _linearise(self) -> None:
        """Sets the log likelihood's gradient and Fisher's information at the present values."""
        residuals = self._residuals
        level = self._values[_LEVEL]
        height = self._values[_HEIGHT]
        inside = expit(self._depth)
        fitted = residuals.fitted + level + height * inside
        errors, weights = residuals.loss.linearised(residuals.target, fitted)
        roots = np.sqrt(weights / residuals.noise)
        errors = errors * roots

        # The fitted numbers' weighted slopes, in the level and the height and in the outline.
        of_heights = np.array([roots, roots * inside])
        near = np.flatnonzero(np.abs(self._depth) < _NEAR_EDGE)
        of_outline = self._outline.slopes(self._values[_OUTLINE], near)
        of_outline = of_outline * (height * inside * (1 - inside) * roots)[near]

        across = of_outline @ of_heights[:, near].T
        self._gradient = np.r_[of_heights @ errors, of_outline @ errors[near]]
        self._information = np.block(
            [[of_heights @ of_heights.T, across.T], [across, of_outline @ of_outline.T]]
        )

    def _scaled_precision(self) -> Array:
        """The posterior's precision in units of the prior's sds, where it is well conditioned."""
        sds = np.sqrt(self._variances)
        return np.eye(len(sds)) + sds[:, None] * self._information * sds

    def _covariance(self) -> Array:
        sds = np.sqrt(self._variances)
        return sds[:, None] * np.linalg.inv(self._scaled_precision()) * sds
