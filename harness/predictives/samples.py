"""Draws of y, which have no density and are judged by ranks."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from harness.base.arrays import Array, as_floats, as_vector, evenly_spaced, row_blocks
from harness.base.errors import InputError
from harness.base.level_names import levels_in
from harness.base.notes import WarningNote
from harness.base.wording import amount, listed_quoted
from harness.predictives.interface import Predictive
from harness.predictives.parts.atoms import atom_points, with_atoms
from harness.predictives.parts.bounds import Bounds
from harness.predictives.parts.distances import CompactQuantiles
from harness.predictives.parts.draws import as_draws, at_position, crps_of_draws, rank_scores
from harness.predictives.parts.jitter import rank_jitter
from harness.predictives.parts.joint_draws import (
    mean_correlation_of,
    remixed,
    summary_of_joint_draws,
)
from harness.predictives.parts.names import DRAW_DIMENSIONS, stated_names
from harness.predictives.parts.outputs import as_targets, check_outputs
from harness.predictives.parts.ownership import sealed
from harness.predictives.parts.repairs import QuantileCurve, QuantileMoves, Reshaping, TargetValues
from harness.predictives.parts.summary import Summary, summary_of_scores
from harness.predictives.parts.views import Points

_VALUES_INSPECTED = 100_000
_SINGLE_PRECISION = 4 * np.finfo(np.float32).eps.item()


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

    def __init__(self, values: Any) -> None:
        names: list[str] = []
        if hasattr(values, "dims"):
            values, names = _from_xarray(values)
        else:
            _refuse_quantiles(values)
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

    def _fields_in_order(self, order: Array) -> dict[str, Any]:
        return {"values": sealed(self.values[:, order])}

    def _quantile(self, levels: Array) -> Array:
        """The k-th of m sorted draws stands at the level k / (m + 1), with normal tails beyond.

        Whole draws give whole quantiles, and draws that are not negative give none that is.
        """
        quantiles = np.empty((len(self), len(levels)))
        rungs = rank_scores(self.values.shape[1])
        for rows in row_blocks(len(self), len(rungs) + len(levels)):
            draws = np.sort(self.values[rows], axis=1).astype(float, copy=False)
            scores = np.broadcast_to(ndtri(levels), (len(draws), len(levels)))
            values = QuantileCurve(draws, rungs, unit=0.0).value_at(scores)
            are_whole = (draws == np.rint(draws)).all(axis=1, keepdims=True)
            values = np.where(are_whole, np.rint(values), values)
            quantiles[rows] = np.where(draws[:, :1] >= 0, np.maximum(values, 0), values)
        return quantiles

    def _cdf(self, y: Array) -> Array:
        """The share of the draws."""
        return np.mean(self.values <= y[:, None], axis=1)

    def for_one_output(self) -> Predictive:
        return Samples(self.values[:, 0]) if self.values.shape[1:-1] == (1,) else self

    def coordinates(self, y: Array | None = None) -> dict[str, Array]:
        each, columns = (
            self.values.reshape(len(self), -1, self.values.shape[-1]),
            dict[str, Array](),
        )
        for index, draws in enumerate(each.swapaxes(0, 1)):
            mean, sd = draws.mean(axis=1, dtype=float), draws.std(axis=1, ddof=1, dtype=float)
            moments = {"mean": mean, "sd": sd}
            if y is not None and sd.any():
                moments = _pooled(y.reshape(len(y), -1)[:, index], mean, sd, draws.shape[1])
            end = f" {index + 1}" * (self.values.ndim == 3)
            columns |= {f"predicted {name}{end}": values for name, values in moments.items()}
        return columns

    def predicted_mean(self) -> Array:
        return self.values.mean(axis=-1, dtype=float)

    def _checked_targets(self, y: Any) -> Array:
        return as_vector(y, "y") if self.values.ndim == 2 else as_targets(y, self.values.shape[1])

    def rescaled(self, shift: Any, scale: Any) -> "Samples":
        shift, scale = (np.asarray(each, float)[..., None] for each in (shift, scale))
        return Samples(sealed(shift + scale * self.values))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        chosen = rng.choice(
            self.values.shape[-1], (len(self), *[1] * (self.values.ndim - 2), count)
        )
        return np.take_along_axis(self.values, chosen, axis=-1)

    def _marginals(self) -> list["Samples"]:
        return [Samples(draws) for draws in self.values.swapaxes(0, 1)]

    def with_marginals(self, marginals: Sequence[Predictive], mixing: Array) -> Predictive:
        if self.values.ndim == 2:
            return marginals[0]
        return Samples(remixed(np.stack([each.main_array for each in marginals], axis=1), mixing))

    def mean_correlation(self) -> Array:
        return np.ones((1, 1)) if self.values.ndim == 2 else mean_correlation_of(self.values)

    def monte_carlo_variance(self) -> float:
        return float(self.values.var(axis=1, dtype=float).mean()) / self.values.shape[1]

    def stated_levels(self, level: float) -> Array:
        """Draws can take any shape, so the repair mends that too."""
        lower = np.array([(1 - level) / 10, (1 - level) / 2, 0.25, 0.5])
        return np.unique(np.r_[lower, 1 - lower].round(12))

    def scores(self, y: Array, target: TargetValues, seed: int) -> Array:
        """Unlike a rank, it tells how far beyond the draws a y lies."""
        ladder = self._ladder(target)
        return ladder.score_of(_tied_despite_rounding(y, ladder.values, _rounding(y)), seed)

    def score_range(self, y: Array, scores: Array) -> tuple[Array, Array]:
        return self._ladder(TargetValues()).tied_range(y, scores)

    def with_moved_quantiles(self, moves: QuantileMoves, target: TargetValues) -> "Samples":
        own_scores = np.broadcast_to(rank_scores(self.values.shape[1]), self.values.shape)
        new_scores = moves.at(own_scores)
        return self._moved_to(lambda rows: new_scores[rows], target)

    def reshaped(self, reshaping: Reshaping, target: TargetValues) -> "Samples":
        errors = reshaping.shape.error_at(rank_scores(self.values.shape[1]))
        return self._moved_to(lambda rows: reshaping.scores_of(errors, rows), target)

    def _moved_to(self, scores_in: Callable[[slice], Array], target: TargetValues) -> "Samples":
        """The k-th least draw of a row moves to where that row has its k-th score.

        Each draw keeps its rank, so draws that were joint across points stay so. The scores are
        asked for a block of rows at a time, since all of them are as large as the draws.
        """
        values = np.empty(self.values.shape)
        rungs = rank_scores(self.values.shape[1])
        for rows in row_blocks(*self.values.shape):
            order = np.argsort(self.values[rows])
            draws = np.sort(self.values[rows], axis=1).astype(float, copy=False)
            moved = QuantileCurve.of_target(draws, rungs, target).value_at(scores_in(rows))
            if target.is_whole:
                are_whole = (draws == np.rint(draws)).all(axis=1, keepdims=True)
                moved = np.where(are_whole, np.rint(moved), moved)
            np.put_along_axis(values[rows], order, target.bounded(moved, draws), axis=1)
        return Samples(sealed(values))

    def _clipped(self, bounds: Sequence[Bounds]) -> dict[str, Array]:
        low = np.array([[each.low] for each in bounds])
        high = np.array([[each.high] for each in bounds])
        return {"values": sealed(np.clip(self.values, low, high))}

    def _ladder(self, target: TargetValues) -> QuantileCurve:
        draws = np.sort(self.values, axis=1).astype(float, copy=False)
        return QuantileCurve.of_target(draws, rank_scores(draws.shape[1]), target)

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        if self.values.ndim == 3:
            each = [
                m.summarise(y[:, i], level, seed + i, for_distances=for_distances)
                for i, m in enumerate(self.marginals())
            ]
            return summary_of_joint_draws(self.values, y, each, seed)
        points: Points = defaultdict(lambda: np.empty(len(y)))
        atoms: Points = defaultdict(lambda: np.empty(len(y)))
        tail, quantiles = (1 - level) / 2, CompactQuantiles.blank(len(y)) if for_distances else None
        count, has_ties = self.values.shape[1], self._has_many_ties()
        jitter = rank_jitter(len(y), seed)
        rounding = _rounding(y)
        for rows in row_blocks(*self.values.shape):
            draws = np.sort(self.values[rows], axis=1).astype(float, copy=False)
            target = _tied_despite_rounding(y[rows], draws, rounding[rows])
            below, tied = (
                (draws < target[:, None]).sum(axis=1),
                (draws == target[:, None]).sum(axis=1),
            )
            points["mean"][rows] = draws.mean(axis=1)
            points["sd"][rows] = draws.std(axis=1, ddof=1) * (draws[:, 0] < draws[:, -1])
            # A further draw falls below the k-th of m with probability k / (m + 1).
            points["low"][rows] = at_position(draws, tail * (count + 1) - 1)
            points["high"][rows] = at_position(draws, (1 - tail) * (count + 1) - 1)
            points["z"][rows] = ndtri((below + jitter[rows] * (tied + 1)) / (count + 1))
            points["crps"][rows] = crps_of_draws(draws, y[rows], fair=True)
            if quantiles:
                quantiles.fill(rows, draws)
            for name, values in (
                atom_points(draws, target, jitter[rows]).items() if has_ties else ()
            ):
                atoms[name][rows] = values
        if not points["sd"].any():
            raise InputError(
                "In every row all draws are equal, so their sd is 0. Draws must describe y, "
                "observation noise included."
            )
        points["draws"] = np.full(len(y), count)
        axes, along = _axes(y, points["mean"], points["sd"], count)
        summary = summary_of_scores(points | along, level, quantiles)
        summary = replace(summary, axes=axes, notes=self._doubts())
        return with_atoms(summary, atoms) if has_ties else summary

    def _some_rows(self) -> Array:
        most = max(50, _VALUES_INSPECTED // self.values.shape[1])
        return self.values[evenly_spaced(len(self), most)].astype(float)

    def _has_many_ties(self) -> bool:
        return bool(np.mean(np.diff(np.sort(self._some_rows(), axis=1), axis=1) == 0) > 0.01)

    def _doubts(self) -> list[str]:
        """Signs that the columns are not independent draws."""
        rows = self._some_rows()
        rows, count = rows[np.ptp(rows, axis=1) > 0], rows.shape[1]
        steps = np.diff(rows, axis=1)
        if np.count_nonzero(steps) >= 20 and ((steps >= 0).all() or (steps <= 0).all()):
            return [
                WarningNote(
                    "the draws are sorted in every row, as quantiles are. Read as draws, "
                    "quantiles can give the opposite diagnosis: pass them with their levels, as "
                    "Quantiles(values, levels) or --quantiles. Draws that you sorted are fine."
                )
            ]
        if len(rows) < 30:
            return []
        standardised = (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True)
        shared = standardised.mean(axis=0).var() - 3 / len(rows)
        # What the draws share is known only to 1/count of its variance, for all rows at once.
        if shared * len(self) / count < 0.5:
            return []
        enough = float(amount(2 * shared * len(self)))
        return [
            "The draws move together across rows, as when each comes from one draw of the "
            "parameters. Their Monte Carlo error then does not average out, and can raise false "
            f"findings. Use about {enough:,.0f} draws, or draw the parameters afresh for each row."
        ]


def _refuse_quantiles(values: Any) -> None:
    """Columns that are named after levels, and rise with them in every row, are no draws."""
    if len(names := stated_names(values)) < 2:
        return
    try:
        levels = levels_in(names)
    except InputError:
        return
    if (np.diff(as_floats(values, "values")[:, np.argsort(levels)], axis=1) >= 0).all():
        raise InputError(
            f"The columns {listed_quoted(names)} are quantiles, and not draws. Pass them with "
            "their levels, as Quantiles(values, levels)."
        )


def _rounding(y: Array) -> Array:
    return _SINGLE_PRECISION * (np.abs(y) + np.abs(y).mean() + y.std())


def _tied_despite_rounding(y: Array, draws: Array, rounding: Array) -> Array:
    """y, moved onto the nearest of its sorted draws where only rounding can have parted them."""
    after = np.minimum((draws < y[:, None]).sum(axis=1), draws.shape[1] - 1)
    lower, upper = (draws[np.arange(len(y)), index] for index in (np.maximum(after - 1, 0), after))
    nearest = np.where(y - lower < upper - y, lower, upper)
    spread = draws[:, -1] - draws[:, 0]
    reach = np.where(spread > 0, np.minimum(rounding, 1e-3 * spread), rounding)
    return np.where(np.abs(nearest - y) <= reach, nearest, y)


def _pooled(y: Array, mean: Array, sd: Array, count: int) -> Points:
    """The mean and the sd with y counted as one more draw, so that its rank is independent of both.

    Otherwise draws that happen to lie close together would make y's rank look extreme.
    """
    error = (y - mean) / (count + 1)
    pooled = {"mean": mean + error, "sd": np.sqrt(sd**2 * (1 - 1 / count) + error**2 * (count + 1))}
    # Rows of counts share values, and rounding errors would tell which of them was y.
    steps = {name: 1e-5 * values.std() + 1e-9 * sd.mean() for name, values in pooled.items()}
    return {name: np.rint(values / steps[name]) * steps[name] for name, values in pooled.items()}


def _axes(y: Array, mean: Array, sd: Array, count: int) -> tuple[dict[str, str], Points]:
    """The mean and the sd to scan along, where they vary by clearly more than chance."""
    pooled, noise = _pooled(y, mean, sd, count), np.mean(sd**2) / count
    varying = [name for name, own in (("mean", mean), ("sd", sd)) if own.var() > 5 * noise]
    axes = {f"predicted {name}": f"pooled_{name}" for name in varying}
    return axes, {f"pooled_{name}": pooled[name] for name in varying}


def _from_xarray(values: Any) -> tuple[Array, list[str]]:
    """With the draws' dimensions, found by name, merged and moved to the end; and its columns."""
    if hasattr(values, "data_vars"):
        if len(names := list(values.data_vars)) != 1:
            raise InputError(
                f"Choose one of the variables {listed_quoted(names)}, as in values['y']."
            )
        values = values[names[0]]
    of_draws = [name for name in values.dims if name in DRAW_DIMENSIONS]
    if not of_draws:
        raise InputError(
            f"An xarray needs a dimension named draw or sample, not {listed_quoted(values.dims)}."
        )
    values = values.transpose(..., *of_draws)
    array = np.asarray(values)
    return array.reshape(*array.shape[: -len(of_draws)], -1), stated_names(values)
