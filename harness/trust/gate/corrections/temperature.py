"""The overall recalibration of class probabilities."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_softmax, softmax

from harness.base.arrays import Array, evenly_spaced
from harness.base.records import Record
from harness.stats.dependence import Dependence, overall_inflation

# A fit takes rows up to so many probabilities in all, but no fewer than so many rows.
_MOST_VALUES = 3_000_000
_FEWEST_ROWS = 1000
_BIAS_SD = 3.0  # a weak prior, which keeps a class that never occurred possible
_LOG_POWER_RANGE = (-8, 4)
_LOG_FLOOR_RANGE = (-30.0, -1.0)
_FIRST_FLOORS = 1e-3  # of all classes together, where the search starts
_MOST_STEPS = 100


@dataclass(frozen=True, eq=False)
class Temperature(Record):
    """p is replaced by a multiple of (p + floor) ** power × exp(bias).

    The floor lets a probability of exactly 0, as forests give, be repaired too.
    """

    power: float
    floor: float
    bias: Array

    def apply(self, p: Array) -> Array:
        """The recalibrated probabilities. Both they and `p` are (rows, classes)."""
        return softmax(self.power * np.log(p + self.floor) + self.bias, axis=1)

    def halved(self) -> "Temperature":
        """A recalibration that goes about half as far."""
        return Temperature(math.sqrt(self.power), self.floor / 2, self.bias / 2)

    @classmethod
    def fitted(cls, p: Array, label: Array, dependence: Dependence) -> Self:
        """The likeliest one, with a bias for each class if Akaike's criterion asks for it."""
        n_classes = p.shape[1]
        rows = evenly_spaced(len(p), max(_MOST_VALUES // n_classes, _FEWEST_ROWS))
        p = p[rows]
        label = label[rows]
        is_right = label == p.argmax(axis=1)
        inflation = overall_inflation(is_right.astype(float), dependence.take(rows))

        plain, plain_loss = _fit(p, label, inflation, n_biases=0)
        biased, biased_loss = _fit(p, label, inflation, n_biases=n_classes)
        biases_pay = plain_loss - biased_loss > n_classes - 1
        best = biased if biases_pay else np.r_[plain, np.zeros(n_classes)]
        return cls(power=math.exp(best[0]), floor=math.exp(best[1]), bias=best[2:])


def _fit(p: Array, label: Array, inflation: float, n_biases: int) -> tuple[Array, float]:
    """The best parameters, and their loss. They are the log power, the log floor and the biases.

    The loss is the negative log posterior, in which `inflation` rows count as one. The log power
    has a standard normal prior, and the log floor a flat one.
    """
    from scipy.optimize import minimize  # slow to import

    rows = np.arange(len(p))

    def loss_and_gradient(parameters: Array) -> tuple[float, Array]:
        log_power = parameters[0]
        power, floor = np.exp(parameters[:2])
        bias = parameters[2:]
        log_given = np.log(p + floor)
        log_p = log_softmax(power * log_given + (bias if n_biases else 0), axis=1)
        penalty = (log_power**2 + bias @ bias / _BIAS_SD**2) / 2
        loss = penalty - log_p[rows, label].sum() / inflation

        # The loss's slope in each logit is the probability minus the outcome.
        excess = np.exp(log_p)
        excess[rows, label] -= 1
        by_log_power = power * np.vdot(excess, log_given)
        by_log_floor = power * floor * np.sum(excess / (p + floor))
        by_bias = excess.sum(axis=0)[:n_biases]
        gradient = np.r_[by_log_power, by_log_floor, by_bias] / inflation
        gradient += np.r_[log_power, 0, bias / _BIAS_SD**2]
        return loss, gradient

    start = np.r_[0, math.log(_FIRST_FLOORS / p.shape[1]), np.zeros(n_biases)]
    unbounded = [(None, None)] * n_biases
    found = minimize(
        loss_and_gradient,
        start,
        jac=True,
        bounds=[_LOG_POWER_RANGE, _LOG_FLOOR_RANGE, *unbounded],
        options={"maxiter": _MOST_STEPS},
    )
    return found.x, float(found.fun)
