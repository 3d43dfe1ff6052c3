"""The two parts of a prediction's uncertainty: what more data could remove, and what it could not.

With θ drawn from the posterior, and H the entropy in nats:

                 epistemic                      aleatoric              their sum
    numbers      Var E[y | θ]                   E Var[y | θ]           Var y
    classes      H(E p(θ)) − E H(p(θ))          E H(p(θ))              H(E p(θ))

For classes these are the mutual information of y and θ, and the expected entropy.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from harness.base.arrays import Array, row_blocks
from harness.predictives.parts.views import Points
from harness.stats import elementary


class Uncertainty(NamedTuple):
    """The two parts, as variances or, for classes, in nats.

    Each has shape (points,), or (points, outputs).
    """

    epistemic: Array
    aleatoric: Array

    @classmethod
    def with_noise(cls, epistemic: Array, noise_variance: ArrayLike) -> Self:
        """The parts where the noise is the same at every point: one variance, or one an output."""
        return cls(epistemic, np.full(epistemic.shape, noise_variance, dtype=float))

    @classmethod
    def of_moments(cls, means: Array, variances: Array) -> Self:
        """From y's mean and variance under each posterior draw. The draws come last.

        `variances` need only broadcast to the shape of `means`.
        """
        epistemic = elementary.variances(means)
        return cls.with_noise(epistemic, variances.mean(axis=-1, dtype=float))

    @classmethod
    def of_probabilities(cls, p: Array) -> Self:
        """From posterior draws of p: (points, classes, draws), or (points, draws) for class 1."""
        total = np.empty(len(p))
        expected = np.empty(len(p))
        for rows in row_blocks(len(p), width=p[:1].size or 1):
            block = np.asarray(p[rows], float)
            by_class = [1 - block, block] if block.ndim == 2 else list(block.swapaxes(0, 1))
            total[rows] = entropy(np.column_stack([draws.mean(axis=1) for draws in by_class]))
            expected[rows] = sum(elementary.entropy_terms(draws).mean(axis=1) for draws in by_class)
        expected = np.minimum(expected, total)  # which only rounding can make it exceed
        return cls(total - expected, expected)

    @classmethod
    def joined(cls, blocks: Iterable["Uncertainty"]) -> Self:
        """The points of all blocks, one after the other."""
        epistemic, aleatoric = zip(*blocks, strict=True)
        return cls(np.concatenate(epistemic), np.concatenate(aleatoric))

    @property
    def total(self) -> Array:
        return self.epistemic + self.aleatoric

    def times(self, factor: ArrayLike) -> "Uncertainty":
        return Uncertainty(self.epistemic * factor, self.aleatoric * factor)

    def as_points(self) -> Points:
        """The parts as a summary's arrays. The names of output i end in `:i`."""
        if self.epistemic.ndim == 1:
            return self._asdict()
        points = {}
        for name, values in self._asdict().items():
            for output, column in enumerate(values.T):
                points[f"{name}:{output}"] = column
        return points


def uncertainty_among(points: Points) -> Points:
    """Those of a summary's arrays that `as_points` gave. Empty where a fit has only a total."""
    return {
        name: values
        for name, values in points.items()
        if name.partition(":")[0] in Uncertainty._fields
    }


def entropy(p: Array) -> Array:
    """The entropy in nats of the classes' probabilities, which run along axis 1."""
    return elementary.entropy_terms(p).sum(axis=1)
