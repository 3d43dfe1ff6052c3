"""What the forms with several outputs share: checks, joint scores, and the summary.

The summary has the views of each output, and two for each pair of outputs: the normal scores of
their sum and of their difference, which are miscalibrated where the correlation is wrong.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from harness.base.arrays import Array, as_floats, require
from harness.base.errors import InputError
from harness.predictives.parts.distances import CompactOutputs
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import PairView, Points, View

MOST_OUTPUTS = 100
_MOST_OUTPUTS_WITH_AXES = 8  # with more, the scan does not look along the outputs' predictions
_MOST_PAIRS = 28  # all those of 8 outputs
_MOST_NOTES = 2  # of the outputs' own, that the joint summary repeats
_LARGEST_CORRELATION = 0.999  # keeps Fisher's z finite

# For the energy score, each draw is paired with all others or, if there are more, with a few.
_EXACT_UP_TO_DRAWS = 100
_PARTNERS_OF_A_DRAW = 8

# The fields of the views that name one of a summary's arrays.
_FIELDS_THAT_NAME_ARRAYS = ("z", "y", "mean", "inside", "draws", "happened", "chance")

# Takes two outputs. Gives their predicted correlation at each point.
PairCorrelation = Callable[[int, int], Array]
# Takes two outputs and +1 or -1. Gives the normal score of their standardised sum or difference.
PairScore = Callable[[int, int, int], Array]


def as_targets(y: ArrayLike, outputs: int) -> Array:
    """y as finite floats of shape (points, outputs)."""
    values = as_floats(y, "y")
    if values.ndim == 1 and outputs == 1:
        values = values[:, None]
    if values.ndim != 2 or values.shape[1] != outputs:
        raise InputError(
            f"The predictions have {outputs} outputs, so y must have shape (points, {outputs}); "
            f"got {values.shape}."
        )
    require(np.isfinite(values), values, "y must be finite")
    return values


def check_outputs(count: int, shape: tuple[int, ...]) -> None:
    """Refuse an array of this `shape` if its `count` of outputs is 0 or too large."""
    if not 1 <= count <= MOST_OUTPUTS:
        raise InputError(
            f"At most {MOST_OUTPUTS} outputs are supported, and the shape {shape} has {count}. "
            "The order is points, then outputs."
        )


def correlation_of(cov: Array) -> Array:
    """The correlation matrix of one covariance matrix, or of each in a stack."""
    sds = np.sqrt(np.diagonal(cov, axis1=-2, axis2=-1))
    return cov / (sds[..., :, None] * sds[..., None, :])


def numbered_coordinates(by_output: Sequence[dict[str, Array]]) -> dict[str, Array]:
    """All outputs' coordinates in one dict, as "predicted mean 1", "predicted sd 1", ..."""
    columns = {}
    for number, coordinates in enumerate(by_output, start=1):
        for label, values in coordinates.items():
            columns[f"{label} {number}"] = values
    return columns


def summary_of_outputs(
    summaries: Sequence[Summary], joint: Points, correlation: PairCorrelation, pair_score: PairScore
) -> Summary:
    """One summary from the `summaries` of the outputs alone and the `joint` arrays of them all."""
    points = dict(joint)
    views: list[View] = []
    axes = {}
    for output, summary in enumerate(summaries):
        for name, values in summary.points.items():
            points[f"{name}:{output}"] = values
        views += [_view_of_output(view, output) for view in summary.views]
        if len(summaries) <= _MOST_OUTPUTS_WITH_AXES:
            for label, name in summary.axes.items():
                axes[f"{label} of {_placeholder(output)}"] = f"{name}:{output}"

    all_pairs = list(combinations(range(len(summaries)), 2))
    tested_pairs = _worst_pairs(all_pairs, summaries, correlation)
    for first, second in tested_pairs:
        correlation_name = f"correlation_{first}_{second}"
        points[correlation_name] = correlation(first, second)
        for sign, word in ((1, "sum"), (-1, "difference")):
            score_name = f"z_{word}_{first}_{second}"
            points[score_name] = pair_score(first, second, sign)
            view = PairView(
                z=score_name,
                draws="draws:0",
                outputs=[first, second],
                correlation=correlation_name,
                subject=f"the {word} of {_placeholder(first)} and {_placeholder(second)}",
                is_aside=True,
                multiplicity=len(all_pairs) / len(tested_pairs),  # the data chose among all
            )
            views.append(view)

    notes = [note for summary in summaries for note in summary.notes]
    distinct_notes = list(dict.fromkeys(notes))
    compact = CompactOutputs.of([summary.compact for summary in summaries])
    return Summary(points, views, compact, axes, notes=distinct_notes[:_MOST_NOTES])


def summary_of_normal_scores(
    summaries: Sequence[Summary], joint: Points, correlation: PairCorrelation
) -> Summary:
    """`summary_of_outputs`, for outputs whose normal scores are jointly normal."""

    def pair_score(i: int, j: int, sign: int) -> Array:
        total = summaries[i].points["z"] + sign * summaries[j].points["z"]
        return total / np.sqrt(2 * (1 + sign * correlation(i, j)))

    return summary_of_outputs(summaries, joint, correlation, pair_score)


def _worst_pairs(
    pairs: list[tuple[int, int]], summaries: Sequence[Summary], correlation: PairCorrelation
) -> list[tuple[int, int]]:
    """All `pairs` or, of too many, those whose errors correlate least as predicted."""
    if len(pairs) <= _MOST_PAIRS:
        return pairs
    scores = [summary.points["z"] for summary in summaries]
    with np.errstate(invalid="ignore", divide="ignore"):
        observed = np.nan_to_num(np.corrcoef(scores))

    def gap_in_fishers_z(pair: tuple[int, int]) -> float:
        predicted = np.clip(correlation(*pair).mean(), -_LARGEST_CORRELATION, _LARGEST_CORRELATION)
        return abs(np.arctanh(_LARGEST_CORRELATION * observed[pair]) - np.arctanh(predicted))

    worst = sorted(pairs, key=gap_in_fishers_z)[-_MOST_PAIRS:]
    return sorted(worst)


def _view_of_output(view: View, output: int) -> View:
    """An output's own view, pointed at its arrays in the joint summary."""
    changes: dict[str, Any] = {}
    for field in _FIELDS_THAT_NAME_ARRAYS:
        if hasattr(view, field):
            changes[field] = f"{getattr(view, field)}:{output}"
    subject = _placeholder(output)
    if view.subject:
        subject += f", {view.subject}"
    return replace(view, subject=subject, **changes)


def _placeholder(output: int) -> str:
    """`{0}`, `{1}`, ..., which `Summary.with_output_names` replaces with the output's name."""
    return f"{{{output}}}"


def energy_terms(draws: Array, y: Array) -> tuple[Array, Array]:
    """The energy score's two terms: E‖X − y‖, and E‖X − X'‖ over different draws.

    `draws` has shape (points, outputs, draws). With many draws, only a spread-out share of the
    pairs is used, so that the cost stays linear.
    """
    count = draws.shape[2]
    if count <= _EXACT_UP_TO_DRAWS:
        shifts = np.arange(1, count)
    else:
        shifts = np.linspace(0, count // 2, _PARTNERS_OF_A_DRAW + 1)[1:].astype(int)

    def mean_distance_to(others: Array) -> Array:
        return np.linalg.norm(draws - others, axis=1).mean(axis=1)

    to_target = mean_distance_to(y[:, :, None])
    between_draws = [mean_distance_to(np.roll(draws, shift, axis=2)) for shift in shifts]
    return to_target, np.mean(between_draws, axis=0)


def variogram(y: Array, expected: Callable[[int], Array]) -> Array:
    """The variogram score of order 0.5 at each point (Scheuerer and Hamill 2015).

    It is the sum of (|y_i − y_j|^0.5 − E|X_i − X_j|^0.5)² over ordered pairs of outputs.
    `expected(i)` gives the expectation for each later j, with shape (points, later outputs).
    """
    scores = np.zeros(len(y))
    for i in range(y.shape[1] - 1):
        observed = np.sqrt(np.abs(y[:, i, None] - y[:, i + 1 :]))
        scores += 2 * np.sum((observed - expected(i)) ** 2, axis=1)  # for (i, j) and (j, i)
    return scores


def normal_terms(root: Array, errors: Array) -> tuple[Array, Array]:
    """The terms of a multivariate normal's log density: e' Σ⁻¹ e, and half the log of det Σ.

    `root` is the Cholesky factor of Σ, (1 or points, outputs, outputs). `errors` holds e, with
    shape (points, outputs).
    """
    whitened = np.linalg.inv(root) @ errors[:, :, None]
    squared_distance = np.sum(whitened**2, axis=(1, 2))
    half_log_determinant = np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
    return squared_distance, half_log_determinant
