"""One normal distribution of several outputs a point."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import gamma, hyp1f1

from harness.base.arrays import Array, as_floats, row_blocks
from harness.base.errors import InputError
from harness.base.seeds import derive_seed
from harness.predictives.interface import Predictive
from harness.predictives.normal import Normal
from harness.predictives.parts.names import order_by_name, stated_names
from harness.predictives.parts.outputs import (
    as_targets,
    check_outputs,
    correlation_of,
    summary_of_outputs,
    variogram,
)
from harness.predictives.parts.ownership import sealed
from harness.predictives.parts.summary import Summary
from harness.predictives.reshaped import Reshaped
from harness.predictives.reshaped_outputs import ReshapedOutputs
from harness.predictives.univariates.normals import LOG_SQRT_2PI

_ENERGY_DRAWS = 128


@dataclass(frozen=True, eq=False, init=False)
class MultivariateNormal(Predictive):
    """One normal distribution of several outputs a point.

    Args:
        mean: shape (points, outputs). A DataFrame's columns are matched by name to those of y.
        cov: the covariance of y, observation noise included: shape (outputs, outputs), or
            (points, outputs, outputs).

    >>> pair = harness.MultivariateNormal([[0, 0]], [[1, 0.9], [0.9, 1]])
    >>> metrics = harness.evaluate([0], [[1, -1]], pair).metrics
    >>> round(metrics["nll"], 6), round(metrics["anees"], 6)
    (11.007511, 10.0)
    """

    task_kind = "several outputs"
    takes_any_shape = True

    mean: Array
    cov: Array  # (1 or points, outputs, outputs)

    def __init__(self, mean: Any, cov: Any) -> None:
        names = stated_names(mean)
        names_in_cov = stated_names(cov)
        mean = as_floats(mean, "mean")
        cov = as_floats(cov, "cov")
        if mean.ndim != 2:
            raise InputError(
                f"mean must have shape (points, outputs); got {mean.shape}. For one, use Normal."
            )
        check_outputs(mean.shape[1], mean.shape)
        square = (mean.shape[1],) * 2
        if cov.shape not in {square, (1, *square), (len(mean), *square)}:
            raise InputError(
                f"cov must have shape {square} or {(len(mean), *square)}; got {cov.shape}. For "
                "independent outputs with sds `sd`, pass sd[:, :, None] ** 2 * np.eye(outputs)."
            )
        self._check(np.isfinite(mean), mean, "mean must be finite")
        cov = cov.reshape(-1, *square)
        _check_covariances(self, cov, len(mean))
        if names and names_in_cov:
            order = order_by_name(names_in_cov, names, whose="those of the mean")
            cov = cov[:, order][:, :, order]
        self._set(mean=mean, cov=sealed((cov + cov.swapaxes(1, 2)) / 2), column_names=names)

    def _take(self, rows: Array) -> Self:
        return self._with(mean=self.mean[rows], cov=sealed(self._cov(rows)))

    def _fields_in_order(self, order: Array) -> dict[str, Any]:
        return {"mean": self.mean[:, order], "cov": sealed(self.cov[:, order][:, :, order])}

    def rescaled(self, shift: Any, scale: Any) -> "MultivariateNormal":
        return MultivariateNormal(shift + scale * self.mean, np.outer(scale, scale) * self.cov)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Shape (points, outputs, count)."""
        noise = rng.standard_normal((*self.mean.shape, count))
        return self.mean[:, :, None] + np.linalg.cholesky(self.cov) @ noise

    def for_one_output(self) -> Predictive:
        return self.marginal(0) if self.mean.shape[1] == 1 else self

    def for_pooling(self) -> Self:
        return self

    def followed_by(self, other: Self) -> Self:
        square = self.cov.shape[1:]
        covariances = [np.broadcast_to(each.cov, (len(each), *square)) for each in (self, other)]
        return type(self)(np.vstack([self.mean, other.mean]), np.vstack(covariances))

    def marginal(self, output: int) -> Normal:
        return Normal(self.mean[:, output], np.sqrt(self.cov[:, output, output]))

    def _marginals(self) -> list[Normal]:
        return [self.marginal(output) for output in range(self.mean.shape[1])]

    def with_marginals(self, marginals: Sequence[Any], mixing: Array) -> Predictive:
        """The marginals are all `Normal`, or all `Reshaped`."""
        correlation = correlation_of(mixing @ correlation_of(self.cov) @ mixing.T)
        correlation = (correlation + correlation.swapaxes(1, 2)) / 2  # despite rounding
        if isinstance(marginals[0], Reshaped):
            return ReshapedOutputs(list(marginals), sealed(correlation))
        mean = np.column_stack([each.mean for each in marginals])
        sd = np.column_stack([each.sd for each in marginals])
        cov = sd[:, :, None] * sd[:, None, :]
        cov *= correlation
        return self._with(mean=sealed(mean), cov=sealed(cov), unrepaired=None, bounds=())

    def mean_correlation(self) -> Array:
        return correlation_of(self.cov).mean(axis=0)

    def coordinates(self, y: Array | None = None) -> dict[str, Array]:
        each = [marginal.coordinates() for marginal in self.marginals()]
        return {
            f"{label} {i + 1}": v for i, columns in enumerate(each) for label, v in columns.items()
        }

    def _cov(self, rows: slice | Array) -> Array:
        return self.cov if len(self.cov) == 1 else self.cov[rows]

    def _checked_targets(self, y: Any) -> Array:
        return as_targets(y, self.mean.shape[1])

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        outputs, joint = y.shape[1], defaultdict[str, Array](lambda: np.empty(len(y)))
        rng = np.random.default_rng(derive_seed(seed, "energy"))
        for rows in row_blocks(len(y), 8 * outputs):
            error, cov = y[rows] - self.mean[rows], self._cov(rows)
            root = np.linalg.cholesky(cov)
            squares = np.sum((np.linalg.inv(root) @ error[:, :, None]) ** 2, axis=(1, 2))
            log_sds = np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
            joint["mahalanobis"][rows] = squares / outputs
            joint["nll"][rows] = squares / 2 + log_sds + outputs * LOG_SQRT_2PI
            # X − X' is distributed as √2 times X − mean.
            noise = root @ rng.standard_normal((*error.shape, _ENERGY_DRAWS))
            distances = np.linalg.norm(noise - error[:, :, None], axis=1) - np.linalg.norm(
                noise, axis=1
            ) / math.sqrt(2)
            joint["energy"][rows] = distances.mean(axis=1)
            joint["variogram"][rows] = variogram(y[rows], partial(_root_gaps, self.mean[rows], cov))
        each = [
            marginal.summarise(y[:, index], level, seed, for_distances=for_distances)
            for index, marginal in enumerate(self.marginals())
        ]

        def correlation(i: int, j: int) -> Array:
            sds = np.sqrt(self.cov[:, i, i] * self.cov[:, j, j])
            return np.broadcast_to(self.cov[:, i, j] / sds, len(y)).copy()

        def pair_score(i: int, j: int, sign: int) -> Array:
            total = each[i].points["z"] + sign * each[j].points["z"]
            return total / np.sqrt(2 * (1 + sign * correlation(i, j)))

        return summary_of_outputs(each, joint, correlation, pair_score)


def _root_gaps(mean: Array, cov: Array, i: int) -> Array:
    """E|X_i − X_j|^0.5 for each later j, by the absolute moments of a normal."""
    variances = np.diagonal(cov, axis1=1, axis2=2)
    gap, variance = (
        mean[:, i, None] - mean[:, i + 1 :],
        variances[:, i, None] + variances[:, i + 1 :] - 2 * cov[:, i, i + 1 :],
    )
    return (
        (2 * variance) ** 0.25
        * gamma(0.75)
        / math.sqrt(math.pi)
        * hyp1f1(-0.25, 0.5, -(gap**2) / (2 * variance))
    )


def _check_covariances(predictive: Predictive, cov: Array, points: int) -> None:
    """Judged on the correlations, so that the outputs' units do not matter."""

    def without(is_wrong: Array | np.bool, rule: str, cure: str) -> Array:
        """Note the flaw, and give the later checks a harmless matrix in its place."""
        is_wrong = np.asarray(is_wrong)
        if not is_wrong.any():
            return cov
        which = f"that of row {is_wrong.argmax()} (counting from 0)" if len(cov) > 1 else "it"
        message = f"cov must be {rule}, but {which} is not. {cure}"
        if len(cov) != points:  # all points share it
            raise InputError(message)
        predictive._note_flaw(is_wrong, f"cov must be {rule}", message)
        return np.where(is_wrong[:, None, None], np.eye(cov.shape[1]), cov)

    cov = without(~np.isfinite(cov).all(axis=(1, 2)), "finite", "Correct the prediction.")
    lacks_noise = (np.diagonal(cov, axis1=1, axis2=2) <= 0).any(axis=1)
    cov = without(lacks_noise, "above 0 on its diagonal", "Include the observation noise.")
    correlation = correlation_of(cov)
    is_lopsided = np.abs(correlation - correlation.swapaxes(1, 2)).max(axis=(1, 2)) > 1e-4
    without(is_lopsided, "symmetric", "For a Cholesky factor L, pass L @ L.T.")
    cure = "Check the correlations, and add the observation noise to its diagonal."
    without(np.linalg.eigvalsh(correlation)[:, 0] < 1e-12, "positive definite", cure)
