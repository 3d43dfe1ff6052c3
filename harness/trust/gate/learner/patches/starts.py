"""Turn the searches' hints into outlines from which a fit can start. Their edges are soft."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from harness.base.arrays import Array, evenly_spaced
from harness.trust.gate.learner.patches import search
from harness.trust.gate.learner.patches.box_search import clearest_box, clearest_interval
from harness.trust.gate.learner.patches.outlines import (
    BASIS,
    BENT,
    CONSTANT,
    EVEN,
    EVEN_SQUARE,
    LINEAR,
    SQUARE,
    STRAIGHT,
    Box,
    Coefficients,
    Curved,
    Outline,
    coefficients_of,
)
from harness.trust.gate.learner.patches.patch import GRID, Kind
from harness.trust.gate.learner.patches.phase_search import (
    MIDWAY_SCORE,
    clearest_ring,
    clearest_wave,
)
from harness.trust.gate.learner.patches.residuals import Residuals
from harness.trust.gate.learner.patches.search import Hint
from harness.trust.gate.learner.trend import posterior_slopes

MOST_CURVES = 8  # of an outline that is no plane
_MOST_SEARCHED_ROWS = 10_000
# Of more inputs, the searches take those that show most on their own.
_MOST_SEARCHED = 60
_MOST_IN_PRODUCTS = 24
_MOST_IN_A_PLANE = 30
_FAINT_SLOPE = 0.1  # of the steepest; an input with less is left out of a plane
_WORTH_A_FIT = 0.0  # a hint's surprise
_SHARE_OF_CLEAREST = 0.25  # a hint that is fainter than this is a shadow of the clearest
_STEEPNESS = 2.0  # of a first edge: depth for each sd of the combined curves
_BOX_STEEPNESS = 8.0


@dataclass(frozen=True)
class Start:
    """An outline, and the parameters that its fit begins with."""

    outline: Outline
    parameters: Array


def starts(residuals: Residuals) -> Iterator[Start]:
    """The starts for the next patch: a few from each search that finds more than chance would."""
    searched = residuals.take(evenly_spaced(len(residuals.target), _MOST_SEARCHED_ROWS))
    evidence, curves = search.single_curves(residuals)
    ranked = np.argsort(-evidence, kind="stable")
    inputs = ranked[:_MOST_SEARCHED]

    # Each search's hint, with the function that makes starts of it.
    main_effects = [
        (_plane_hint(residuals, inputs), _plane),
        (_curves_hint(evidence, curves), _sum_of_curves),
    ]
    interactions = [
        (search.clearest_product(searched, ranked[:_MOST_IN_PRODUCTS]), _product),
        (clearest_wave(searched, inputs), _waves),
        (clearest_ring(searched, inputs), _ring),
        (clearest_box(searched, inputs), _box),
    ]

    clearest = max(hint.surprise for hint, _ in interactions)
    needed = max(_WORTH_A_FIT, _SHARE_OF_CLEAREST * clearest)
    for hint, starts_from in [*main_effects, *interactions]:
        if hint.surprise > needed:
            yield from starts_from(residuals, hint)


def _plane_hint(residuals: Residuals, inputs: Array) -> Hint:
    """The inputs of a linear trend, with its slopes as the details."""
    scores = GRID[residuals.cells[inputs]]
    scores -= np.average(scores, axis=1, weights=residuals.weights)[:, None]
    pull = scores @ residuals.pulls
    slopes = posterior_slopes((scores * residuals.weights) @ scores.T, pull)
    steepest = np.argsort(-np.abs(slopes), kind="stable")[:_MOST_IN_A_PLANE]
    kept = steepest[np.abs(slopes[steepest]) > _FAINT_SLOPE * np.abs(slopes).max()]
    surprise = float(slopes @ pull) / 2 - math.log(len(inputs))
    return Hint(inputs[kept], slopes[kept], surprise)


def _curves_hint(evidence: Array, curves: Array) -> Hint:
    """The inputs that show a curve on their own, with its coefficients as the details."""
    excess = evidence - math.log(len(evidence))
    clearest = np.argsort(-excess, kind="stable")[:MOST_CURVES]
    kept = clearest[excess[clearest] > 0]
    return Hint(kept, curves[kept], float(excess[kept].sum()))


def _plane(residuals: Residuals, hint: Hint) -> Iterator[Start]:
    curves = np.zeros((len(hint.inputs), STRAIGHT))
    curves[:, LINEAR] = hint.details
    yield _beyond_a_level(residuals, "sum", hint.inputs, curves)


def _sum_of_curves(residuals: Residuals, hint: Hint) -> Iterator[Start]:
    yield _beyond_a_level(residuals, "sum", hint.inputs, hint.details)


def _product(residuals: Residuals, hint: Hint) -> Iterator[Start]:
    curves = np.zeros((len(hint.inputs), STRAIGHT))
    curves[:, LINEAR] = 1
    yield _beyond_a_level(residuals, "product", hint.inputs, curves)


def _waves(residuals: Residuals, hint: Hint) -> Iterator[Start]:
    """An oblique wave, and a chessboard.

    A chessboard looks like a wave too, as a product of waves is a sum of such.
    """
    phases = hint.details[:, None] * MIDWAY_SCORE[residuals.cells[hint.inputs]]
    pulled = residuals.pulls @ np.exp(1j * phases.sum(axis=0))
    curves = np.zeros((len(hint.inputs), STRAIGHT))
    curves[:, [LINEAR, EVEN]] = hint.details[:, None] / 2  # frequency × the midway score
    curves[:, CONSTANT] = -np.angle(pulled) / len(curves)
    yield _start(residuals, "wave", hint.inputs, Coefficients(curves, gain=_STEEPNESS))
    if len(hint.inputs) == 1:
        return

    def clarity(shifts: Array) -> float:
        return abs(residuals.pulls @ np.cos(phases - shifts[:, None]).prod(axis=0))

    cosines_or_sines = np.array(list(itertools.product([0, np.pi / 2], repeat=len(phases))))
    shifts = max(cosines_or_sines, key=clarity)
    factors = np.cos(hint.details[:, None] * MIDWAY_SCORE - shifts[:, None])
    yield _beyond_a_level(residuals, "product", hint.inputs, coefficients_of(factors, BASIS))


def _ring(residuals: Residuals, hint: Hint) -> Iterator[Start]:
    """A ring, or a ball. A box looks like one too, and may have been missed among all inputs."""
    # The sum of these curves is about the squared distance from the centre, less a constant.
    curves = np.zeros((len(hint.inputs), BENT))
    curves[:, [SQUARE, EVEN_SQUARE]] = 0.5
    curves[:, [LINEAR, EVEN]] = -hint.details[:, None]
    distance = _combined(residuals, "sum", hint.inputs, curves)
    low, high = clearest_interval(residuals, distance)
    if math.isinf(low) or math.isinf(high):
        yield _beyond_a_level(residuals, "sum", hint.inputs, curves)

    low = max(low, distance.min())
    high = min(high, distance.max())
    if low < high:
        # Shifted and scaled to be ±1 at the interval's ends, where the band's depth is then 0.
        curves[:, CONSTANT] = -(low + high) / 2 / len(curves)
        band = Coefficients(curves * 2 / (high - low), offset=1.0)
        yield _start(residuals, "band", hint.inputs, band)

    box = clearest_box(residuals, hint.inputs)
    if box.surprise > _SHARE_OF_CLEAREST * hint.surprise:
        yield from _box(residuals, box)


def _box(residuals: Residuals, hint: Hint) -> Iterator[Start]:
    box = Box.of(hint.inputs, residuals.cells, hint.details.T)
    yield Start(box, box.first_parameters(_BOX_STEEPNESS))


def _beyond_a_level(residuals: Residuals, kind: Kind, inputs: Array, curves: Array) -> Start:
    """A start with its edge at the level of the combined `curves` that parts the residuals best."""
    combined = _combined(residuals, kind, inputs, curves)
    order = np.argsort(combined, kind="stable")
    pulled = residuals.pulls[order].cumsum()
    share = residuals.weights[order].cumsum() / residuals.weights.sum()
    clarity = pulled**2 / (share * (1 - share) + 0.01)  # of a cut after each row in that order
    edge = combined[order[clarity.argmax()]]

    spread = np.mean(np.abs(combined - np.median(combined)))
    scale = _STEEPNESS / max(spread, 1e-6)
    of_each_curve = scale ** (1 / len(inputs)) if kind == "product" else scale
    coefficients = Coefficients(curves * of_each_curve, offset=-scale * edge)
    return _start(residuals, kind, inputs, coefficients)


def _combined(residuals: Residuals, kind: Kind, inputs: Array, curves: Array) -> Array:
    """The sum, or the product, of these curves in each row."""
    coefficients = Coefficients(curves)
    outline = Curved.of(kind, inputs, residuals.cells, coefficients)
    return outline.combined(coefficients.flat())


def _start(residuals: Residuals, kind: Kind, inputs: Array, coefficients: Coefficients) -> Start:
    return Start(Curved.of(kind, inputs, residuals.cells, coefficients), coefficients.flat())
