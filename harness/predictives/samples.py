"""Draws of y, which have no density and are judged by ranks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from harness.base.arrays import Array, as_floats, as_vector, row_blocks
from harness.base.errors import InputError
from harness.base.wording import listed_quoted
from harness.predictives.interface import Predictive
from harness.predictives.parts.bounds import Bounds
from harness.predictives.parts.draw_mistakes import refuse_quantiles
from harness.predictives.parts.draw_summary import (
    pooled_moments,
    rounding_of,
    summary_of_draws,
    tied_despite_rounding,
)
from harness.predictives.parts.draws import as_draws, rank_scores, sorted_draws
from harness.predictives.parts.joint_draws import (
    mean_correlation_of,
    remixed,
    summary_of_joint_draws,
)
from harness.predictives.parts.names import DRAW_DIMENSIONS, stated_names
from harness.predictives.parts.outputs import as_targets, check_outputs, numbered_coordinates
from harness.predictives.parts.ownership import sealed
from harness.predictives.parts.repairs import QuantileCurve, QuantileMoves, Reshaping, TargetValues
from harness.predictives.parts.summary import Summary

_LEVEL_DECIMALS = 12  # levels that agree in so many are the same


@dataclass(frozen=True, eq=False, init=False)
class Samples(Predictive):
    """Draws of y, observation noise included. They need not be joint across points.

    Args:
        values: shape (points, draws), with at least 2 draws. For several outputs,
            (points, outputs, draws), where each draw is joint across the outputs. Also an xarray
            whose dimensions `chain` and `draw`, or `sample`, hold the draws, as ArviZ gives. Its
            labels of the outputs are matched by name to the columns of y.

    >>> harness.Samples(np.random.default_rng(0).normal(size=(5, 200))).values.shape
    (5, 200)
    """

    takes_any_shape = True

    values: Array  # stored exactly, since rounding would break ties with y

    def __init__(self, values: ArrayLike) -> None:
        names: list[str] = []
        if hasattr(values, "dims"):
            values, names = _from_xarray(values)
        else:
            refuse_quantiles(values)
        values = as_floats(values, "values", keep_single=True)

        if values.ndim == 3:
            check_outputs(values.shape[1], values.shape)
            if values.shape[2] < 2:
                raise InputError(
                    "values must have shape (points, outputs, draws) with at least 2 draws; "
                    f"got {values.shape}."
                )
            self._set(values=values, task_kind="several outputs", column_names=names)
        else:
            self._set(values=as_draws(values, "values", least=2))
        self._check(np.isfinite(values), values, "values must be finite")

    def _fields_in_order(self, order: Array) -> dict[str, object]:
        return {"values": sealed(self.values[:, order])}

    def _quantile(self, levels: Array) -> Array:
        """The k-th of m sorted draws stands at the level k / (m + 1), with normal tails beyond.

        Whole draws give whole quantiles, and draws that are not negative give none that is.
        """
        quantiles = np.empty((len(self), len(levels)))
        draw_scores = rank_scores(self.values.shape[1])
        for rows in row_blocks(len(self), len(draw_scores) + len(levels)):
            draws = sorted_draws(self.values[rows])
            scores = np.broadcast_to(ndtri(levels), (len(draws), len(levels)))
            values = QuantileCurve(draws, draw_scores, unit=0.0).value_at(scores)
            values = _rounded_like(draws, values)
            is_never_negative = draws[:, :1] >= 0
            quantiles[rows] = np.where(is_never_negative, np.maximum(values, 0), values)
        return quantiles

    def _cdf(self, y: Array) -> Array:
        """The share of the draws that are at most y."""
        return np.mean(self.values <= y[:, None], axis=1)

    def for_one_output(self) -> Predictive:
        if self.values.ndim == 3 and self.values.shape[1] == 1:
            return Samples(self.values[:, 0])
        return self

    def coordinates(self, y: Array | None = None) -> dict[str, Array]:
        values = self.values.reshape(
            len(self), -1, self.values.shape[-1]
        )  # with an axis of outputs
        by_output = []
        for output in range(values.shape[1]):
            targets = None if y is None else y.reshape(len(y), -1)[:, output]
            by_output.append(_coordinates_of(values[:, output], targets))
        return by_output[0] if self.values.ndim == 2 else numbered_coordinates(by_output)

    def predicted_mean(self) -> Array:
        return self.values.mean(axis=-1, dtype=float)

    def _checked_targets(self, y: ArrayLike) -> Array:
        return as_vector(y, "y") if self.values.ndim == 2 else as_targets(y, self.values.shape[1])

    def rescaled(self, shift: ArrayLike, scale: ArrayLike) -> "Samples":
        shift = np.asarray(shift, float)[..., None]
        scale = np.asarray(scale, float)[..., None]
        return Samples(sealed(shift + scale * self.values))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        chosen = rng.choice(self.values.shape[-1], (len(self), count))
        if self.values.ndim == 3:  # all outputs take the same draws, which keeps them joint
            chosen = chosen[:, None, :]
        return np.take_along_axis(self.values, chosen, axis=-1)

    def _marginals(self) -> list["Samples"]:
        return [Samples(draws) for draws in self.values.swapaxes(0, 1)]

    def with_marginals(self, marginals: Sequence[Predictive], mixing: Array) -> Predictive:
        if self.values.ndim == 2:
            return marginals[0]
        by_output = [marginal.main_array for marginal in marginals]
        return Samples(remixed(np.stack(by_output, axis=1), mixing))

    def mean_correlation(self) -> Array:
        return np.ones((1, 1)) if self.values.ndim == 2 else mean_correlation_of(self.values)

    def monte_carlo_variance(self) -> float:
        return float(self.values.var(axis=1, dtype=float).mean()) / self.values.shape[1]

    def stated_levels(self, level: float) -> Array:
        """Levels in the far tails, at the interval's ends and at the quartiles.

        Draws can take any shape, so the repair corrects that too.
        """
        lower = np.array([(1 - level) / 10, (1 - level) / 2, 0.25, 0.5])
        return np.unique(np.r_[lower, 1 - lower].round(_LEVEL_DECIMALS))

    def scores(self, y: Array, target: TargetValues, seed: int) -> Array:
        """The normal score of each y. Unlike a rank, it tells how far beyond the draws y lies."""
        curve = self._curve(target)
        y = tied_despite_rounding(y, curve.values, rounding_of(y))
        return curve.score_of(y, seed)

    def score_range(self, y: Array, scores: Array) -> tuple[Array, Array]:
        return self._curve(TargetValues()).tied_range(y, scores)

    def with_moved_quantiles(self, moves: QuantileMoves, target: TargetValues) -> "Samples":
        draw_scores = np.broadcast_to(rank_scores(self.values.shape[1]), self.values.shape)
        new_scores = moves.at(draw_scores)
        return self._moved_to(lambda rows: new_scores[rows], target)

    def reshaped(self, reshaping: Reshaping, target: TargetValues) -> "Samples":
        """The repaired draws, whose normal scores are distributed as `reshaping` says."""
        errors = reshaping.shape.error_at(rank_scores(self.values.shape[1]))
        return self._moved_to(lambda rows: reshaping.scores_of(errors, rows), target)

    def _moved_to(self, scores_in: Callable[[slice], Array], target: TargetValues) -> "Samples":
        """Move the k-th least draw of each row to where that row has the k-th of its new scores.

        Each draw keeps its rank, so draws that were joint across points stay so. `scores_in` gives
        the new scores for a block of rows at a time, since all of them are as large as the draws.
        """
        values = np.empty(self.values.shape)
        draw_scores = rank_scores(self.values.shape[1])
        for rows in row_blocks(*self.values.shape):
            order = np.argsort(self.values[rows])
            draws = sorted_draws(self.values[rows])
            moved = QuantileCurve.of_target(draws, draw_scores, target).value_at(scores_in(rows))
            if target.is_whole:
                moved = _rounded_like(draws, moved)
            np.put_along_axis(values[rows], order, target.kept_non_negative(moved, draws), axis=1)
        return Samples(sealed(values))

    def _clipped(self, bounds: Sequence[Bounds]) -> dict[str, Array]:
        low = np.array([[of_output.low] for of_output in bounds])
        high = np.array([[of_output.high] for of_output in bounds])
        return {"values": sealed(np.clip(self.values, low, high))}

    def _curve(self, target: TargetValues) -> QuantileCurve:
        draws = sorted_draws(self.values)
        return QuantileCurve.of_target(draws, rank_scores(draws.shape[1]), target)

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        if self.values.ndim == 2:
            return summary_of_draws(self.values, y, level, seed, for_distances)
        summaries = [
            marginal.summarise(y[:, output], level, seed + output, for_distances=for_distances)
            for output, marginal in enumerate(self.marginals())
        ]
        return summary_of_joint_draws(self.values, y, summaries, seed)


def _coordinates_of(draws: Array, y: Array | None) -> dict[str, Array]:
    """The mean and the sd of one output's draws, with any y counted as one more draw."""
    mean = draws.mean(axis=1, dtype=float)
    sd = draws.std(axis=1, ddof=1, dtype=float)
    if y is not None and sd.any():
        mean, sd = pooled_moments(y, mean, sd, count=draws.shape[1])
    return {"predicted mean": mean, "predicted sd": sd}


def _rounded_like(draws: Array, values: Array) -> Array:
    """The `values`, rounded in the rows whose `draws` are all whole numbers."""
    are_whole = (draws == np.rint(draws)).all(axis=1, keepdims=True)
    return np.where(are_whole, np.rint(values), values)


def _from_xarray(values: Any) -> tuple[Array, list[str]]:
    """An xarray's values with all draws along the last axis, and the names of its outputs."""
    if hasattr(values, "data_vars"):  # a Dataset
        variables = list(values.data_vars)
        if len(variables) != 1:
            raise InputError(
                f"Choose one of the variables {listed_quoted(variables)}, as in values['y']."
            )
        values = values[variables[0]]

    draw_dimensions = [name for name in values.dims if name in DRAW_DIMENSIONS]
    if not draw_dimensions:
        raise InputError(
            f"An xarray needs a dimension named draw or sample, not {listed_quoted(values.dims)}."
        )
    values = values.transpose(..., *draw_dimensions)
    array = np.asarray(values)
    other_sizes = array.shape[: -len(draw_dimensions)]
    return array.reshape(*other_sizes, -1), stated_names(values)
