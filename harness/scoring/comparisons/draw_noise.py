"""How a comparison of distances to a reference allows for the chance of the draws."""

from dataclasses import dataclass

import numpy as np

from harness.base.arrays import Array
from harness.scoring.metrics.registry import Metric
from harness.stats.estimates import mean_and_error

# A distance up to this multiple of its expected noise is taken for noise. That leaves room for
# the chance in the distance, and in the estimate of its noise.
_NOISE_FACTOR = 2
_LEAST_REAL_PART = 0.1  # of a distance that is beyond the noise, in its luckiest repeat


@dataclass(frozen=True, eq=False)
class DrawNoise:
    """What chance alone gives the distances to one reference.

    by_method: each method's distance, were it and the reference both exact: (methods,).
    repeated: where the reference has the same draws in every repeat, how far such draws lie from
        the exact posterior. Otherwise 0, since the spread of the repeats then shows it.
    """

    by_method: Array
    repeated: float = 0.0

    def at_best(self, distances: Array, metric: Metric) -> Array:
        """The distances, (methods, repeats), with the noise taken off."""
        real_parts = distances - self.by_method[:, None]
        if self.repeated:
            real_parts = np.minimum(real_parts, self._moved(distances, metric, direction=-1))
        return np.maximum(real_parts, _LEAST_REAL_PART * distances)

    def at_worst(self, distances: Array, metric: Metric) -> Array:
        """The distances, had the reference's one set of draws not happened to favour them."""
        if not self.repeated:
            return distances
        return self._moved(distances, metric, direction=1)

    def _moved(self, distances: Array, metric: Metric, direction: int) -> Array:
        """The distances, moved up (1) or down (-1) as far as the reference's error can move them.

        By the triangle inequality, that error moves a length by at most itself. So they become

            length ± 2 × length of `repeated`, where the length of a squared distance is its root
        """
        power = metric.power
        slack = _NOISE_FACTOR * self.repeated ** (1 / power)
        lengths = distances ** (1 / power) + direction * slack
        return np.maximum(lengths, 0) ** power


def is_within_noise(distances: Array, noise: float) -> bool:
    """Whether draws alone can explain one method's distances, where they give about `noise`."""
    mean, _ = mean_and_error(distances)
    return noise > 0 and mean <= _NOISE_FACTOR * noise
