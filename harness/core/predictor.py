"""How a model turns posterior draws into predictions for new rows."""

from abc import ABC, abstractmethod

import numpy as np

from harness.base.arrays import Array
from harness.predictives import Bernoulli, NormalMixture, Predictive
from harness.predictives.parts.uncertainty import Uncertainty


class Predictor(ABC):
    """The part of a model that predicts. Each kind of model has its own.

    `theta` holds posterior draws, shape (draws, parameters), and `x` is (points, features).
    """

    @abstractmethod
    def predictive(self, theta: Array, x: Array) -> Predictive:
        """The distribution of y at each row: the mixture over the draws."""

    @abstractmethod
    def draw(self, theta: Array, x: Array, rng: np.random.Generator) -> Array:
        """One y for each draw, shape (points, draws), or (points, outputs, draws)."""

    @abstractmethod
    def means(self, theta: Array, x: Array) -> Array:
        """For each draw the mean of y, or the classes' probabilities. The draws come last."""

    def uncertainty(self, theta: Array, x: Array) -> Uncertainty | None:
        """The two parts of `predictive`'s uncertainty. None where y has no finite variance.

        This serves the forms that keep each draw's own prediction. Override it for any other.
        """
        predictive = self.predictive(theta, x)
        if isinstance(predictive, NormalMixture):
            return predictive.split_by_components()
        if isinstance(predictive, Bernoulli):
            return Uncertainty.of_probabilities(predictive.p.reshape(len(x), -1))
        return None

    @property
    def continues_series(self) -> bool:
        """Whether the order of the rows matters, so that new rows follow the training rows.

        Such a model predicts the rows that come next, all of them and in order, and no others.
        """
        return False

    def check_test_rows(self, x: Array, y: Array) -> str:
        """Raise unless these rows can be predicted and scored. Returns a note on them, or ""."""
        return ""
