"""The three things that the gate learns: a mean, the log of a variance, and log odds."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from scipy.special import expit

from harness.base.arrays import Array

if TYPE_CHECKING:  # slow to import
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

Booster: TypeAlias = "HistGradientBoostingRegressor | HistGradientBoostingClassifier"


class Loss(ABC):
    """How one learned number a row, `fitted`, is set against that row's `target`."""

    steps = 4  # of Fisher scoring
    usual_pull = 0.0  # a residual × weight of this size is never wild, however small most are

    @abstractmethod
    def of(self, target: Array, fitted: Array) -> Array:
        """The negative log likelihood of each row, up to a constant and a factor.

        Its slope in `fitted` is minus the residual × the weight of `linearised`.
        """

    @abstractmethod
    def linearised(self, target: Array, fitted: Array) -> tuple[Array, Array]:
        """The residuals and weights whose least squares fit is a step of Fisher scoring."""

    @abstractmethod
    def for_boosting(self, target: Array, fitted: Array) -> tuple[Array, Array | None]:
        """The targets and weights from which trees learn what to add to `fitted`.

        scikit-learn's boosters take no starting values, so these are folded into the data.
        """

    @abstractmethod
    def booster(self, **options: object) -> Booster:
        """An unfitted booster for the targets of `for_boosting`, with scikit-learn's options."""


class Mean(Loss):
    """Squared error, which learns the mean of the targets."""

    steps = 1

    def of(self, target: Array, fitted: Array) -> Array:
        return (target - fitted) ** 2 / 2

    def linearised(self, target: Array, fitted: Array) -> tuple[Array, Array]:
        return target - fitted, np.ones(len(target))

    def for_boosting(self, target: Array, fitted: Array) -> tuple[Array, None]:
        return target - fitted, None

    def booster(self, **options: object) -> Booster:
        from sklearn.ensemble import HistGradientBoostingRegressor  # slow to import

        return HistGradientBoostingRegressor(**options)


class LogVariance(Mean):
    """The gamma loss, which learns the log of a variance from squared residuals, above 0."""

    steps = 4

    def of(self, target: Array, fitted: Array) -> Array:
        return target * np.exp(-fitted) + fitted

    def linearised(self, target: Array, fitted: Array) -> tuple[Array, Array]:
        return target * np.exp(-fitted) - 1, np.ones(len(target))

    def for_boosting(self, target: Array, fitted: Array) -> tuple[Array, None]:
        return target * np.exp(-fitted), None

    def booster(self, **options: object) -> Booster:
        return super().booster(loss="gamma", **options)


class LogOdds(Loss):
    """The logistic loss, which learns the log odds of targets that are 0 or 1."""

    usual_pull = 1.0

    def of(self, target: Array, fitted: Array) -> Array:
        return np.logaddexp(0, (1 - 2 * target) * fitted)

    def linearised(self, target: Array, fitted: Array) -> tuple[Array, Array]:
        variance = np.maximum(expit(fitted) * expit(-fitted), 1e-12)
        return (target - expit(fitted)) / variance, variance

    def for_boosting(self, target: Array, fitted: Array) -> tuple[Array, Array]:
        """The targets, weighted by their surprise, so that their odds are those left to explain.

        Fithian and Hastie (2014), local case-control sampling.
        """
        return target, 2 * np.abs(target - expit(fitted))

    def booster(self, **options: object) -> Booster:
        from sklearn.ensemble import HistGradientBoostingClassifier

        return HistGradientBoostingClassifier(**options)
