"""What a gate makes of a multivariate normal whose shape it repairs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import eval_hermitenorm, factorial

from harness.base.arrays import Array, row_blocks
from harness.base.seeds import derive_seed
from harness.predictives.interface import Predictive
from harness.predictives.parts.joint_draws import root_gaps
from harness.predictives.parts.outputs import (
    as_targets,
    correlation_of,
    energy_terms,
    normal_terms,
    numbered_coordinates,
    summary_of_normal_scores,
    variogram,
)
from harness.predictives.parts.ownership import sealed
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import Points, blank_points
from harness.predictives.reshaped import Reshaped

_DRAWS = 128  # a point, for the energy and variogram scores

# For `cov`: the normal scores that are summed over, and the degrees of the Hermite polynomials.
_SCORES = np.linspace(-6, 6, 61)
_DEGREES = np.arange(1, 9)


@dataclass(frozen=True, eq=False)
class ReshapedOutputs(Predictive):
    """One `Reshaped` an output, whose normal scores are correlated: a Gaussian copula.

    It has `mean` and `sd` of shape (points, outputs), `cov`, `quantile` and `cdf`.

    correlation: of the normal scores, shape (1 or points, outputs, outputs).
    """

    task_kind = "several outputs"
    takes_any_shape = True

    outputs: list[Reshaped]
    correlation: Array

    def __len__(self) -> int:
        return len(self.outputs[0])

    @property
    def main_array(self) -> Array:
        """A stand-in of shape (points, outputs), since no field is such an array."""
        return np.empty((len(self), len(self.outputs)))

    @property
    def mean(self) -> Array:
        return np.column_stack([output.mean for output in self.outputs])

    @property
    def sd(self) -> Array:
        return np.column_stack([output.sd for output in self.outputs])

    @property
    def cov(self) -> Array:
        """The covariance of y, with shape (points, outputs, outputs).

        By Mehler's formula it is Σ ρᵏ aₖ bₖ. Here ρ is the correlation of two outputs' normal
        scores, and aₖ and bₖ are the Hermite coefficients of their values as functions of those.
        """
        density = np.exp(-0.5 * _SCORES**2)
        weights = density / density.sum()
        hermite = eval_hermitenorm(_DEGREES[:, None], _SCORES)
        projections = weights * hermite / np.sqrt(factorial(_DEGREES))[:, None]

        count = len(self.outputs)
        cov = np.zeros((len(self), count, count))
        for rows in row_blocks(len(self), count):
            block = self._take(np.arange(len(self))[rows])
            values = block._values_at(np.broadcast_to(_SCORES, (len(block), count, len(_SCORES))))
            centred = values - (values @ weights)[:, :, None]
            for degree, projection in zip(_DEGREES, projections, strict=True):
                coefficients = centred @ projection
                power = block.correlation**degree
                cov[rows] += power * coefficients[:, :, None] * coefficients[:, None, :]

        # The variances need no series.
        diagonal = np.arange(count)
        cov[:, diagonal, diagonal] = self.sd**2
        return cov

    def _take(self, rows: Array) -> Self:
        is_shared = len(self.correlation) == 1
        correlation = self.correlation if is_shared else sealed(self.correlation[rows])
        outputs = [output.take(rows) for output in self.outputs]
        return self._with(outputs=outputs, correlation=correlation)

    def _fields_in_order(self, order: Array) -> dict[str, object]:
        return {
            "outputs": [self.outputs[position] for position in order],
            "correlation": sealed(self.correlation[:, order][:, :, order]),
        }

    def rescaled(self, shift: Any, scale: Any) -> "ReshapedOutputs":
        outputs = []
        for output, its_shift, its_scale in zip(self.outputs, shift, scale, strict=True):
            outputs.append(output.rescaled(its_shift, its_scale))
        return ReshapedOutputs(outputs, self.correlation)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Independent draws of y, shape (points, outputs, count)."""
        noise = rng.standard_normal((len(self), len(self.outputs), count))
        return self._values_at(np.linalg.cholesky(self.correlation) @ noise)

    def _marginals(self) -> Sequence[Reshaped]:
        return self.outputs

    def with_marginals(self, marginals: Sequence[Any], mixing: Array) -> Self:
        return type(self)(list(marginals), correlation_of(mixing @ self.correlation @ mixing.T))

    def mean_correlation(self) -> Array:
        return self.correlation.mean(axis=0)

    def coordinates(self, y: Array | None = None) -> dict[str, Array]:
        return numbered_coordinates([output.coordinates() for output in self.outputs])

    def _checked_targets(self, y: ArrayLike) -> Array:
        return as_targets(y, len(self.outputs))

    def _values_at(self, scores: Array) -> Array:
        """The values of y at normal `scores`. Both have shape (points, outputs, any)."""
        values = np.empty(scores.shape)
        for index, output in enumerate(self.outputs):
            unscaled = output.univariate.values_at(scores[:, index].T).T
            values[:, index] = output.shift + output.scale * unscaled
        return values

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        summaries = [
            marginal.summarise(y[:, output], level, seed + output, for_distances=for_distances)
            for output, marginal in enumerate(self.marginals())
        ]
        by_output = [summary.points for summary in summaries]

        z = np.column_stack([points["z"] for points in by_output])
        joint = self._joint_scores(y, z, seed)
        joint["nll"] += np.sum([points["nll"] for points in by_output], axis=0)
        on_bounds = [points["is_on_bound"] for points in by_output if "is_on_bound" in points]
        if on_bounds:
            joint["is_on_bound"] = np.logical_or.reduce(on_bounds)

        def correlation(i: int, j: int) -> Array:
            return np.broadcast_to(self.correlation[:, i, j], len(y)).copy()

        return summary_of_normal_scores(summaries, joint, correlation)

    def _joint_scores(self, y: Array, z: Array, seed: int) -> Points:
        """The scores of all outputs together, given the normal scores `z` of the targets.

        `nll` is the copula's part alone. The energy and variogram scores come from draws.
        """
        joint = blank_points(len(y))
        rng = np.random.default_rng(derive_seed(seed, "energy"))
        points = np.arange(len(y))
        for rows in row_blocks(len(y), width=math.ceil(len(self.outputs) * _DRAWS / 16)):
            block = self._take(points[rows])
            root = np.linalg.cholesky(block.correlation)
            squared_distance, half_log_determinant = normal_terms(root, z[rows])
            if_independent = np.sum(z[rows] ** 2, axis=1)
            joint["mahalanobis"][rows] = squared_distance / len(self.outputs)
            joint["nll"][rows] = (squared_distance - if_independent) / 2 + half_log_determinant

            draws = block.draw(_DRAWS, rng)
            to_target, between_draws = energy_terms(draws, y[rows])
            joint["energy"][rows] = to_target - between_draws / 2
            joint["variogram"][rows] = variogram(y[rows], partial(root_gaps, draws))
        return dict(joint)
