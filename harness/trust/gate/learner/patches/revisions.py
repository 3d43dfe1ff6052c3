"""Changes to a fitted outline that may be worth a new fit: other inputs, and freer curves.

An outline is the edge of a patch, the part of the input space in which the fault is different. It
is a `Box`, or `Curved`: a sum or a product of one curve in each of a few inputs. Each function here
takes an outline with its `fit` to the `residuals`, and proposes a `Start` for another fit, which
`selection.py` keeps if it is better.
"""

import math
from dataclasses import replace

import numpy as np

from harness.base.arrays import Array
from harness.trust.gate.learner.patches.fitting import Fit
from harness.trust.gate.learner.patches.outlines import (
    BASIS,
    BENT,
    CONSTANT,
    EVEN,
    EVEN_SQUARE,
    FREE,
    LINEAR,
    SQUARE,
    Box,
    Coefficients,
    Curved,
    coefficients_of,
)
from harness.trust.gate.learner.patches.patch import GRID
from harness.trust.gate.learner.patches.residuals import Residuals
from harness.trust.gate.learner.patches.search import sums_in_cells, weigh_curves
from harness.trust.gate.learner.patches.starts import MOST_CURVES, Start

_NEARLY_ZERO = 1e-12  # keeps a division finite
_FAINT_CURVE = 0.4  # its spread, as a share of the largest curve's


def on_one_scale(residuals: Residuals, outline: Curved, fit: Fit) -> list[Start]:
    """Two starts: with curves in the normal scores alone, and in the uniform ones alone.

    The searches start midway between the two, and an edge that is steep by then gets stuck there.
    """
    if outline.is_free:
        return []
    old = outline.coefficients(fit.parameters)
    on_grid = old.curves @ BASIS[: outline.functions]
    starts = []
    for scale in ([CONSTANT, LINEAR, SQUARE], [CONSTANT, EVEN, EVEN_SQUARE]):
        used = [function for function in scale if function < outline.functions]
        curves = np.zeros_like(old.curves)
        curves[:, used] = coefficients_of(on_grid, BASIS[used])
        starts.append(_start_like(residuals, outline, outline.inputs, replace(old, curves=curves)))
    return starts


def with_an_end_opened(residuals: Residuals, outline: Box, fit: Fit) -> Start | None:
    """The box without the end that the loss misses least, if it has two or more.

    The search takes all rows for equally noisy, so it gives a small, noisy box too many sides.
    An input whose ends are both open is left out.
    """
    ends = outline.ends(fit.parameters)
    is_closed = np.array([ends[0] > GRID[0], ends[1] < GRID[-1]])
    if is_closed.sum() < 2:
        return None

    def opened(side: int, position: int) -> Start:
        still_closed = is_closed.copy()
        still_closed[side, position] = False
        new_ends = np.where(still_closed, ends, [[-np.inf], [np.inf]])
        kept = still_closed.any(axis=0)
        box = Box.of(outline.inputs[kept], residuals.cells, new_ends[:, kept])
        return Start(box, box.first_parameters(steepness=fit.parameters[0]))

    def loss(start: Start) -> float:
        added = replace(fit, outline=start.outline, parameters=start.parameters).added()
        return float(residuals.loss.of(residuals.target, residuals.fitted + added).sum())

    candidates = (opened(side, position) for side, position in np.argwhere(is_closed))
    return min(candidates, key=loss)


def with_another_input(residuals: Residuals, outline: Curved, fit: Fit) -> Start | None:
    """The outline with the further input that would move its edge most clearly, if any would."""
    if len(outline.inputs) >= min(MOST_CURVES, len(residuals.cells)):
        return None

    # A curve in a further input is weighed as one on its own is, by the rows near the edge.
    unexplained = replace(residuals, fitted=residuals.fitted + fit.added())
    inside = fit.inside()
    slopes = inside * (1 - inside) * outline.slope_of_new_curve(fit.parameters)
    slopes /= np.sqrt(np.mean(slopes**2)) + _NEARLY_ZERO
    pulls = sums_in_cells(residuals.cells, unexplained.pulls * slopes)
    weights = sums_in_cells(residuals.cells, unexplained.weights * slopes**2)
    evidence, _ = weigh_curves(pulls, weights, BENT)
    evidence[outline.inputs] = -np.inf
    price_of_choice = math.log(len(evidence))  # in nats, for taking the best of so many inputs
    if evidence.max() < price_of_choice - 1:
        return None

    old = outline.coefficients(fit.parameters)
    curves = np.pad(old.curves, ((0, 1), (0, 0)))
    if outline.kind == "product":
        curves[-1, CONSTANT] = 1
    pairs = None if old.pairs is None else np.pad(old.pairs, (0, 1))
    inputs = np.append(outline.inputs, evidence.argmax())
    return _start_like(residuals, outline, inputs, replace(old, curves=curves, pairs=pairs))


def without_an_input(residuals: Residuals, outline: Curved, fit: Fit) -> Start | None:
    """The outline without the input whose curve varies least, if that curve is faint.

    The other curves take over its mean.
    """
    values = outline.curve_values(fit.parameters)
    spreads = values.std(axis=1)
    if outline.kind == "product":
        spreads /= np.sqrt(np.mean(values**2, axis=1)) + _NEARLY_ZERO
    faintest = spreads.argmin()
    if spreads[faintest] >= _FAINT_CURVE * spreads.max():
        return None

    old = outline.coefficients(fit.parameters)
    kept = np.delete(np.arange(len(values)), faintest)
    curves = old.curves[kept]
    if outline.kind == "product":
        curves[0] *= values[faintest].mean()
    else:
        curves[:, CONSTANT] += values[faintest].mean() / len(kept)
    pairs = None if old.pairs is None else old.pairs[np.ix_(kept, kept)]
    new = replace(old, curves=curves, pairs=pairs)
    return _start_like(residuals, outline, outline.inputs[kept], new)


def with_freer_curves(residuals: Residuals, outline: Curved, fit: Fit) -> Start | None:
    """The outline with all of the basis, and with pairs of inputs, which can tilt an ellipse."""
    count = len(outline.inputs)
    old = outline.coefficients(fit.parameters)
    curves = np.pad(old.curves, ((0, 0), (0, FREE - outline.functions)))
    pairs = old.pairs
    if pairs is None and outline.kind != "product":
        pairs = np.zeros((count, count))
    new = replace(old, curves=curves, pairs=pairs)
    if count > MOST_CURVES or len(new.flat()) == len(fit.parameters):
        return None
    return _start_like(residuals, outline, outline.inputs, new)


def _start_like(residuals: Residuals, old: Curved, inputs: Array, new: Coefficients) -> Start:
    """A start of the `old` outline's kind, with these inputs and coefficients."""
    return Start(Curved.of(old.kind, inputs, residuals.cells, new), new.flat())
