"""Predictions from the distribution that a user's function gives y. Each library reads it off."""

import math
from abc import abstractmethod

import numpy as np

from harness.base.arrays import Array
from harness.core.predictor import Predictor
from harness.core.programs.rows import digest_of_rows
from harness.core.targets import TargetKind
from harness.predictives import Bernoulli, Categorical, NormalMixture, Predictive
from harness.predictives.parts.ownership import owned, sealed
from harness.predictives.parts.uncertainty import Uncertainty
from harness.predictives.with_density import SamplesWithDensity

_FEWEST_DRAWS = 500  # of y at each row; with fewer draws of theta, each is used several times


class ProgramPredictor(Predictor):
    """Chooses the form of a program's predictive, by the kind of its target.

    Whatever is read for each draw has the draws along its last axis.
    """

    def __init__(self, target_kind: TargetKind, *, is_normal: bool) -> None:
        self._task_kind = target_kind.task_kind
        self._is_normal = is_normal
        self._checked: set[str] = set()  # the digests of rows that can be predicted

    def predictive(self, theta: Array, x: Array) -> Predictive:
        if self._task_kind == "several classes":
            return Categorical(self.means(theta, x).mean(axis=2))
        if self._task_kind == "classification":
            return Bernoulli.from_logits(self._log_odds(theta, x))
        if self._task_kind == "regression" and self._is_normal:
            means, variances = self._moments(theta, x)
            return NormalMixture(sealed(means), sealed(np.sqrt(variances)))
        return self._samples_with_density(owned(theta), owned(x))  # the density reads them later

    def uncertainty(self, theta: Array, x: Array) -> Uncertainty | None:
        if self._task_kind in ("classification", "several classes"):
            return Uncertainty.of_probabilities(self.means(theta, x))
        try:
            means, variances = self._moments(theta, x)
        except NotImplementedError:  # the library knows no moments of this family
            return None
        if not (np.isfinite(means).all() and np.isfinite(variances).all()):  # as for a Cauchy
            return None
        return Uncertainty.of_moments(means, variances)

    def _samples_with_density(self, theta: Array, x: Array) -> Predictive:
        """Draws of y with the mixture's exact density, for a family without a form of its own."""

        def log_density(rows: Array, y: Array) -> Array:
            return self._log_density(theta, x, rows, y)

        copies = math.ceil(_FEWEST_DRAWS / len(theta))
        draws = self.draw(np.tile(theta, (copies, 1)), x, np.random.default_rng(0))
        return SamplesWithDensity(sealed(draws), log_density)

    def _check_once(self, x: Array) -> None:
        """`_check_new_rows`, unless these rows have passed before."""
        digest = digest_of_rows(x)
        if digest not in self._checked:
            self._check_new_rows(x)
            self._checked.add(digest)

    @abstractmethod
    def _check_new_rows(self, x: Array) -> None:
        """Raise unless these rows can be predicted."""

    @abstractmethod
    def _moments(self, theta: Array, x: Array) -> tuple[Array, Array]:
        """The mean and the variance of y under each draw."""

    @abstractmethod
    def _log_odds(self, theta: Array, x: Array) -> Array:
        """The log odds of class 1 under each draw."""

    @abstractmethod
    def _log_density(self, theta: Array, x: Array, rows: Array, y: Array) -> Array:
        """The log density of `y` under the mixture over the draws, at these `rows` of x."""
