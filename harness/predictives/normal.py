"""One normal distribution a point."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from harness.base.arrays import Array, as_flat, as_floats, require
from harness.base.errors import InputError
from harness.predictives.interface import Predictive
from harness.predictives.parts.distances import CompactNormal, mean_absolute_normal
from harness.predictives.parts.repairs import QuantileMoves, TargetValues
from harness.predictives.parts.summary import Summary, summary_of_scores
from harness.predictives.univariates.families import NormalFamily
from harness.predictives.univariates.normals import LOG_SQRT_2PI


@dataclass(frozen=True, eq=False, init=False)
class Normal(Predictive):
    """One normal distribution a point.

    Args:
        mean: shape (points,).
        sd: the sd of y, observation noise included: a scalar, or shape (points,).

    >>> harness.Normal([1.0, 2.0], sd=0.5).sd
    array([0.5, 0.5])
    """

    takes_any_shape = True

    mean: Array
    sd: Array

    def __init__(self, mean: ArrayLike, sd: ArrayLike) -> None:
        mean = as_flat(mean, "mean")
        sd = as_floats(sd, "sd")
        if sd.shape not in {(), (1,), mean.shape, (len(mean), 1)}:
            raise InputError(
                f"sd must be a scalar or hold one value for each of the {len(mean)} means; "
                f"got shape {sd.shape}."
            )
        self._check(np.isfinite(mean), mean, "mean must be finite")
        check_sd(self, sd, len(mean))
        self._set(mean=mean, sd=np.broadcast_to(sd.reshape(-1), mean.shape))

    def _quantile(self, levels: Array) -> Array:
        return self.mean[:, None] + self.sd[:, None] * ndtri(levels)

    def _cdf(self, y: Array) -> Array:
        return ndtr((y - self.mean) / self.sd)

    def rescaled(self, shift: float, scale: float) -> "Normal":
        return Normal(shift + scale * self.mean, scale * self.sd)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return rng.normal(self.mean[:, None], self.sd[:, None], (len(self), count))

    def coordinates(self, y: Array | None = None) -> dict[str, Array]:
        return {"predicted mean": self.mean, "predicted sd": np.array(self.sd)}

    def scores(self, y: Array, target: TargetValues, seed: int) -> Array:
        return (y - self.mean) / self.sd

    def with_moved_quantiles(self, moves: QuantileMoves, target: TargetValues) -> "Normal":
        shift, scale = moves.as_line()
        return Normal(self.mean + shift * self.sd, scale * self.sd)

    def predicted_mean(self) -> Array:
        return self.mean

    def as_univariate(self) -> NormalFamily:
        return NormalFamily("norm", {"loc": self.mean, "scale": self.sd})

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        mean = self.mean
        sd = np.array(self.sd)  # a shared sd is only broadcast
        z = (y - mean) / sd
        half_width = -ndtri((1 - level) / 2) * sd
        points = {
            "mean": mean,
            "sd": sd,
            "low": mean - half_width,
            "high": mean + half_width,
            "z": z,
            "nll": 0.5 * z * z + np.log(sd) + LOG_SQRT_2PI,
            # E|X − y| − E|X − X'| / 2
            "crps": mean_absolute_normal(y - mean, sd) - sd / math.sqrt(math.pi),
        }
        return summary_of_scores(points, level, CompactNormal(mean, sd))


def check_sd(predictive: Predictive, sd: Array, points: int) -> None:
    """Note a flaw in the rows whose sd is not finite and above 0.

    A wrong sd that all points share is no flaw of a row, and is refused at once.
    """
    is_one_a_point = sd.shape[:1] == (points,)
    check = predictive._check if is_one_a_point else require
    check(np.isfinite(sd) & (sd > 0), sd, "sd must be finite and above 0")
