"""What a gate makes of a multivariate normal whose shape it mends."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import eval_hermitenorm, factorial

from harness.base.arrays import Array, row_blocks
from harness.base.seeds import derive_seed
from harness.predictives.interface import Predictive
from harness.predictives.parts.joint_draws import root_gaps
from harness.predictives.parts.outputs import (
    as_targets,
    correlation_of,
    energy_terms,
    summary_of_outputs,
    variogram,
)
from harness.predictives.parts.ownership import sealed
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import Points
from harness.predictives.reshaped import Reshaped

_DRAWS = 128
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
        return np.empty((len(self), len(self.outputs)))

    @property
    def mean(self) -> Array:
        return np.column_stack([each.mean for each in self.outputs])

    @property
    def sd(self) -> Array:
        return np.column_stack([each.sd for each in self.outputs])

    @property
    def cov(self) -> Array:
        """By Mehler's formula, cov = Σ ρᵏ aₖ bₖ, where aₖ and bₖ are Hermite coefficients."""
        weights = np.exp(-0.5 * _SCORES**2) / np.exp(-0.5 * _SCORES**2).sum()
        hermite = eval_hermitenorm(_DEGREES[:, None], _SCORES)
        projection = weights * hermite / np.sqrt(factorial(_DEGREES))[:, None]
        count = len(self.outputs)
        cov = np.zeros((len(self), count, count))
        for rows in row_blocks(len(self), count):
            block = self._take(np.arange(len(self))[rows])
            values = block._values_at(np.broadcast_to(_SCORES, (len(block), count, len(_SCORES))))
            centred = values - (values @ weights)[:, :, None]
            for degree, onto in zip(_DEGREES, projection, strict=True):
                each = centred @ onto
                cov[rows] += block.correlation**degree * each[:, :, None] * each[:, None, :]
        diagonal = np.arange(count)
        cov[:, diagonal, diagonal] = self.sd**2
        return cov

    def _take(self, rows: Array) -> Self:
        is_shared = len(self.correlation) == 1
        correlation = self.correlation if is_shared else sealed(self.correlation[rows])
        return self._with(
            outputs=[each.take(rows) for each in self.outputs], correlation=correlation
        )

    def _fields_in_order(self, order: Array) -> dict[str, Any]:
        return {
            "outputs": [self.outputs[position] for position in order],
            "correlation": sealed(self.correlation[:, order][:, :, order]),
        }

    def rescaled(self, shift: Any, scale: Any) -> "ReshapedOutputs":
        parts = zip(self.outputs, shift, scale, strict=True)
        outputs = [each.rescaled(own_shift, own_scale) for each, own_shift, own_scale in parts]
        return ReshapedOutputs(outputs, self.correlation)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Shape (points, outputs, count)."""
        noise = rng.standard_normal((len(self), len(self.outputs), count))
        return self._values_at(np.linalg.cholesky(self.correlation) @ noise)

    def _marginals(self) -> Sequence[Reshaped]:
        return self.outputs

    def with_marginals(self, marginals: Sequence[Any], mixing: Array) -> Self:
        return type(self)(list(marginals), correlation_of(mixing @ self.correlation @ mixing.T))

    def mean_correlation(self) -> Array:
        return self.correlation.mean(axis=0)

    def coordinates(self, y: Array | None = None) -> dict[str, Array]:
        columns: dict[str, Array] = {}
        for number, each in enumerate(self.outputs, start=1):
            columns |= {f"{label} {number}": values for label, values in each.coordinates().items()}
        return columns

    def _checked_targets(self, y: Any) -> Array:
        return as_targets(y, len(self.outputs))

    def _values_at(self, scores: Array) -> Array:
        """Both have shape (points, outputs, any)."""
        values = np.empty(scores.shape)
        for index, each in enumerate(self.outputs):
            values[:, index] = (
                each.shift + each.scale * each.univariate.values_at(scores[:, index].T).T
            )
        return values

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        each = [
            marginal.summarise(y[:, index], level, seed + index, for_distances=for_distances)
            for index, marginal in enumerate(self.marginals())
        ]
        z = np.column_stack([summary.points["z"] for summary in each])
        joint = self._joint_scores(y, z, seed)
        joint["nll"] += np.sum([summary.points["nll"] for summary in each], axis=0)
        on_bounds = [s.points["is_on_bound"] for s in each if "is_on_bound" in s.points]
        if on_bounds:
            joint["is_on_bound"] = np.logical_or.reduce(on_bounds)

        def correlation(i: int, j: int) -> Array:
            return np.broadcast_to(self.correlation[:, i, j], len(y)).copy()

        def pair_score(i: int, j: int, sign: int) -> Array:
            return (z[:, i] + sign * z[:, j]) / np.sqrt(2 * (1 + sign * correlation(i, j)))

        return summary_of_outputs(each, joint, correlation, pair_score)

    def _joint_scores(self, y: Array, z: Array, seed: int) -> Points:
        """`nll` is the copula's part alone. The energy and variogram scores come from draws."""
        joint: Points = defaultdict(lambda: np.empty(len(y)))
        rng = np.random.default_rng(derive_seed(seed, "energy"))
        points = np.arange(len(y))
        for rows in row_blocks(len(y), math.ceil(len(self.outputs) * _DRAWS / 16)):
            block = self._take(points[rows])
            root = np.linalg.cholesky(block.correlation)
            squares = np.sum((np.linalg.inv(root) @ z[rows, :, None]) ** 2, axis=(1, 2))
            log_roots = np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
            joint["mahalanobis"][rows] = squares / len(self.outputs)
            joint["nll"][rows] = (squares - np.sum(z[rows] ** 2, axis=1)) / 2 + log_roots
            draws = block.draw(_DRAWS, rng)
            to_target, apart = energy_terms(draws, y[rows])
            joint["energy"][rows] = to_target - apart / 2
            joint["variogram"][rows] = variogram(y[rows], partial(root_gaps, draws))
        return dict(joint)
