"""What the forms with several outputs share: a view of each output, and two of each pair."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from harness.base.arrays import Array, as_floats, require
from harness.base.errors import InputError
from harness.predictives.parts.distances import CompactOutputs
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import PairView, Points, View

MOST_OUTPUTS = 100
_MOST_PAIRS = 28  # all those of 8 outputs
_EXACT_UP_TO_DRAWS = 100
_SHIFTS = 8

# Takes two outputs and +1 or -1. Gives the normal score of their standardised sum or difference.
PairScore = Callable[[int, int, int], Array]


def as_targets(y: Any, outputs: int) -> Array:
    values = as_floats(y, "y")
    values = values[:, None] if values.ndim == 1 and outputs == 1 else values
    if values.ndim != 2 or values.shape[1] != outputs:
        raise InputError(
            f"The predictions have {outputs} outputs, so y must have shape (points, {outputs}); "
            f"got {values.shape}."
        )
    require(np.isfinite(values), values, "y must be finite")
    return values


def check_outputs(count: int, shape: tuple[int, ...]) -> None:
    if not 1 <= count <= MOST_OUTPUTS:
        raise InputError(
            f"At most {MOST_OUTPUTS} outputs are supported, and the shape {shape} has {count}. "
            "The order is points, then outputs."
        )


def correlation_of(cov: Array) -> Array:
    """Of one covariance matrix, or of each in a stack."""
    sds = np.sqrt(np.diagonal(cov, axis1=-2, axis2=-1))
    return cov / (sds[..., :, None] * sds[..., None, :])


def summary_of_outputs(
    each: Sequence[Summary],
    joint: Points,
    correlation: Callable[[int, int], Array],
    pair_score: PairScore,
) -> Summary:
    """From the summaries of the outputs alone, and the `joint` arrays of all together."""
    points, axes, views = dict(joint), dict[str, str](), list[View]()
    for index, summary in enumerate(each):
        points |= {f"{name}:{index}": values for name, values in summary.points.items()}
        views += [_of_output(view, index) for view in summary.views]
        if len(each) <= 8:
            axes |= {
                f"{label} of {{{index}}}": f"{name}:{index}" for label, name in summary.axes.items()
            }
    pairs = list(combinations(range(len(each)), 2))
    chosen = pairs
    if len(pairs) > _MOST_PAIRS:  # the pairs that look worst, with a correction for all
        with np.errstate(invalid="ignore", divide="ignore"):
            seen = np.nan_to_num(np.corrcoef([summary.points["z"] for summary in each]))
        predicted = {pair: np.clip(correlation(*pair).mean(), -0.999, 0.999) for pair in pairs}
        gaps = {p: abs(np.arctanh(0.999 * seen[p]) - np.arctanh(predicted[p])) for p in pairs}
        chosen = sorted(sorted(pairs, key=gaps.__getitem__)[-_MOST_PAIRS:])
    for first, second in chosen:
        points[f"correlation_{first}_{second}"] = correlation(first, second)
        for sign, word in ((1, "sum"), (-1, "difference")):
            points[f"z_{word}_{first}_{second}"] = pair_score(first, second, sign)
            view = PairView(
                z=f"z_{word}_{first}_{second}",
                draws="draws:0",
                outputs=[first, second],
                correlation=f"correlation_{first}_{second}",
                subject=f"the {word} of {{{first}}} and {{{second}}}",
                is_aside=True,
                multiplicity=len(pairs) / len(chosen),
            )
            views.append(view)
    notes = list(dict.fromkeys(note for summary in each for note in summary.notes))[:2]
    return Summary(points, views, CompactOutputs.of([s.compact for s in each]), axes, notes)


def _of_output(view: View, index: int) -> View:
    names = ("z", "y", "mean", "inside", "draws", "happened", "chance")
    renamed: dict[str, Any] = {n: f"{getattr(view, n)}:{index}" for n in names if hasattr(view, n)}
    return replace(view, **renamed, subject=", ".join(filter(None, [f"{{{index}}}", view.subject])))


def energy_terms(draws: Array, y: Array) -> tuple[Array, Array]:
    """E‖X − y‖, and E‖X − X'‖ over different draws, from (points, outputs, draws).

    With many draws the pairs are a spread-out sample, so that the cost stays linear.
    """
    count = draws.shape[2]
    shifts = (
        np.arange(1, count)
        if count <= _EXACT_UP_TO_DRAWS
        else np.linspace(0, count // 2, _SHIFTS + 1)[1:].astype(int)
    )
    to_target = np.linalg.norm(draws - y[:, :, None], axis=1).mean(axis=1)
    apart = [np.linalg.norm(draws - np.roll(draws, s, axis=2), axis=1).mean(axis=1) for s in shifts]
    return to_target, np.mean(apart, axis=0)


def variogram(y: Array, expected: Callable[[int], Array]) -> Array:
    """Of order 0.5, over ordered pairs. `expected(i)` is E|X_i − X_j|^0.5 for each later j."""
    gaps = (
        np.sqrt(np.abs(y[:, i, None] - y[:, i + 1 :])) - expected(i) for i in range(y.shape[1] - 1)
    )
    return sum((2 * np.sum(gap**2, axis=1) for gap in gaps), np.zeros(len(y)))
