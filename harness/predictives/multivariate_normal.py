"""One normal distribution of several outputs a point."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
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
    normal_terms,
    numbered_coordinates,
    summary_of_normal_scores,
    variogram,
)
from harness.predictives.parts.ownership import sealed
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import Points, blank_points
from harness.predictives.reshaped import Reshaped
from harness.predictives.reshaped_outputs import ReshapedOutputs
from harness.predictives.univariates.normals import LOG_SQRT_2PI

_ENERGY_DRAWS = 128  # a point, for the energy score, which has no closed form
_LARGEST_ASYMMETRY = 1e-4  # between a correlation and its mirror image
_LEAST_EIGENVALUE = 1e-12  # of a correlation matrix that counts as positive definite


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

    def __init__(self, mean: ArrayLike, cov: ArrayLike) -> None:
        names = stated_names(mean)
        names_in_cov = stated_names(cov)
        mean = as_floats(mean, "mean")
        cov = as_floats(cov, "cov")
        if mean.ndim != 2:
            raise InputError(
                f"mean must have shape (points, outputs); got {mean.shape}. For one, use Normal."
            )
        check_outputs(mean.shape[1], mean.shape)
        square = (mean.shape[1], mean.shape[1])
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
        self._set(mean=mean, cov=sealed(_symmetric(cov)), column_names=names)

    def _take(self, rows: Array) -> Self:
        return self._with(mean=self.mean[rows], cov=sealed(self._cov(rows)))

    def _fields_in_order(self, order: Array) -> dict[str, object]:
        return {"mean": self.mean[:, order], "cov": sealed(self.cov[:, order][:, :, order])}

    def rescaled(self, shift: Any, scale: Any) -> "MultivariateNormal":
        return MultivariateNormal(shift + scale * self.mean, np.outer(scale, scale) * self.cov)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Independent draws of y, shape (points, outputs, count)."""
        noise = rng.standard_normal((*self.mean.shape, count))
        return self.mean[:, :, None] + np.linalg.cholesky(self.cov) @ noise

    def for_one_output(self) -> Predictive:
        return self.marginal(0) if self.mean.shape[1] == 1 else self

    def for_pooling(self) -> Self:
        return self

    def followed_by(self, other: Self) -> Self:
        square = self.cov.shape[1:]
        covariances = [np.broadcast_to(part.cov, (len(part), *square)) for part in (self, other)]
        return type(self)(np.vstack([self.mean, other.mean]), np.vstack(covariances))

    def marginal(self, output: int) -> Normal:
        return Normal(self.mean[:, output], np.sqrt(self.cov[:, output, output]))

    def _marginals(self) -> list[Normal]:
        return [self.marginal(output) for output in range(self.mean.shape[1])]

    def with_marginals(self, marginals: Sequence[Any], mixing: Array) -> Predictive:
        """A MultivariateNormal from `Normal` marginals, or `ReshapedOutputs` from `Reshaped`."""
        correlation = correlation_of(mixing @ correlation_of(self.cov) @ mixing.T)
        correlation = _symmetric(correlation)
        if isinstance(marginals[0], Reshaped):
            return ReshapedOutputs(list(marginals), sealed(correlation))
        mean = np.column_stack([marginal.mean for marginal in marginals])
        sd = np.column_stack([marginal.sd for marginal in marginals])
        cov = sd[:, :, None] * sd[:, None, :]
        cov *= correlation
        return self._with(mean=sealed(mean), cov=sealed(cov), unrepaired=None, bounds=())

    def mean_correlation(self) -> Array:
        return correlation_of(self.cov).mean(axis=0)

    def coordinates(self, y: Array | None = None) -> dict[str, Array]:
        return numbered_coordinates([marginal.coordinates() for marginal in self.marginals()])

    def _cov(self, rows: slice | Array) -> Array:
        """The covariances of some rows, or the one that all share."""
        return self.cov if len(self.cov) == 1 else self.cov[rows]

    def _checked_targets(self, y: ArrayLike) -> Array:
        return as_targets(y, self.mean.shape[1])

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        joint = self._joint_scores(y, seed)
        summaries = [
            marginal.summarise(y[:, output], level, seed, for_distances=for_distances)
            for output, marginal in enumerate(self.marginals())
        ]

        def correlation(i: int, j: int) -> Array:
            sds = np.sqrt(self.cov[:, i, i] * self.cov[:, j, j])
            return np.broadcast_to(self.cov[:, i, j] / sds, len(y)).copy()

        return summary_of_normal_scores(summaries, joint, correlation)

    def _joint_scores(self, y: Array, seed: int) -> Points:
        """The scores of all outputs together. Only the energy score comes from draws."""
        outputs = y.shape[1]
        joint = blank_points(len(y))
        rng = np.random.default_rng(derive_seed(seed, "energy"))
        for rows in row_blocks(len(y), width=8 * outputs):
            error = y[rows] - self.mean[rows]
            cov = self._cov(rows)
            root = np.linalg.cholesky(cov)
            squared_distance, half_log_determinant = normal_terms(root, error)
            joint["mahalanobis"][rows] = squared_distance / outputs
            joint["nll"][rows] = (
                squared_distance / 2 + half_log_determinant + outputs * LOG_SQRT_2PI
            )

            # E‖X − y‖ − E‖X − X'‖ / 2, where X − X' is distributed as √2 times X − mean.
            noise = root @ rng.standard_normal((*error.shape, _ENERGY_DRAWS))
            to_target = np.linalg.norm(noise - error[:, :, None], axis=1)
            to_mean = np.linalg.norm(noise, axis=1)
            joint["energy"][rows] = (to_target - to_mean / math.sqrt(2)).mean(axis=1)

            joint["variogram"][rows] = variogram(y[rows], partial(_root_gaps, self.mean[rows], cov))
        return joint


def _symmetric(matrices: Array) -> Array:
    """A stack of matrices, without the asymmetry that rounding has left in them."""
    return (matrices + matrices.swapaxes(1, 2)) / 2


def _root_gaps(mean: Array, cov: Array, i: int) -> Array:
    """E|X_i − X_j|^0.5 for each later output j, with shape (points, later outputs).

    For a normal gap with mean m and variance v, it is (2v)^¼ Γ(¾) / √π × ₁F₁(−¼; ½; −m² / 2v).
    """
    later = slice(i + 1, None)
    variances = np.diagonal(cov, axis1=1, axis2=2)
    gap_mean = mean[:, i, None] - mean[:, later]
    gap_variance = variances[:, i, None] + variances[:, later] - 2 * cov[:, i, later]
    at_mean_zero = (2 * gap_variance) ** 0.25 * gamma(0.75) / math.sqrt(math.pi)
    return at_mean_zero * hyp1f1(-0.25, 0.5, -(gap_mean**2) / (2 * gap_variance))


def _check_covariances(predictive: Predictive, cov: Array, points: int) -> None:
    """Note a flaw in the rows whose matrix is no covariance. A shared one is refused at once.

    `cov` has shape (1 or points, outputs, outputs).
    """

    def note(is_wrong: Array | np.bool, rule: str, cure: str) -> None:
        is_wrong = np.asarray(is_wrong)
        if not is_wrong.any():
            return
        which = f"that of row {is_wrong.argmax()} (counting from 0)" if len(cov) > 1 else "it"
        message = f"cov must be {rule}, but {which} is not. {cure}"
        if len(cov) != points:  # all points share it
            raise InputError(message)
        predictive._note_flaw(is_wrong, f"cov must be {rule}", message)

    is_not_finite = ~np.isfinite(cov).all(axis=(1, 2))
    note(is_not_finite, "finite", "Correct the prediction.")
    cov = _with_identity_in(is_not_finite, cov)

    lacks_noise = (np.diagonal(cov, axis1=1, axis2=2) <= 0).any(axis=1)
    note(lacks_noise, "above 0 on its diagonal", "Include the observation noise.")
    cov = _with_identity_in(lacks_noise, cov)

    # The rest is judged on the correlations, so that the outputs' units do not matter.
    correlation = correlation_of(cov)
    asymmetry = np.abs(correlation - correlation.swapaxes(1, 2)).max(axis=(1, 2))
    note(asymmetry > _LARGEST_ASYMMETRY, "symmetric", "For a Cholesky factor L, pass L @ L.T.")

    least_eigenvalue = np.linalg.eigvalsh(correlation)[:, 0]
    cure = "Check the correlations, and add the observation noise to its diagonal."
    note(least_eigenvalue < _LEAST_EIGENVALUE, "positive definite", cure)


def _with_identity_in(is_wrong: Array | np.bool, cov: Array) -> Array:
    """The matrices with a harmless one in place of each wrong one, for the later checks."""
    if not is_wrong.any():
        return cov
    return np.where(np.reshape(is_wrong, (-1, 1, 1)), np.eye(cov.shape[1]), cov)
