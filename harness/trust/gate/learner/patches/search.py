"""Look for curves in single inputs, and for products of inputs, that the residuals follow.

Like the other searches, these give a `Hint`: enough of a pattern for a fit to start from.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from harness.base.arrays import Array
from harness.trust.gate.learner.patches.outlines import BASIS, BENT, FREE
from harness.trust.gate.learner.patches.patch import GRID
from harness.trust.gate.learner.patches.residuals import Residuals
from harness.trust.gate.learner.trend import log_subsets

_PRODUCT_FACTOR = np.tanh(GRID).astype(np.float32)  # bounded, or a few rows would decide
_MOST_FACTORS = 5  # a middle one, and up to two on each side of it
_CURVE_VARIANCES = np.geomspace(1e-3, 0.3, 4)  # of a curve's coefficients


@dataclass(frozen=True)
class Hint:
    """What a search found: a pattern in some `inputs`.

    details: for each input, what else the search knows of the pattern, such as a frequency.
    surprise: −log of the chance of so clear a pattern where there is none, given all that were
        tried. It is rough, and only decides which hints are worth a fit.
    """

    inputs: Array
    details: Array
    surprise: float


def sums_in_cells(cells: Array, values: Array, count: int = len(GRID)) -> Array:
    """The sums of the rows' `values` by cell, shape (inputs, count). `cells` is (inputs, rows)."""
    return np.array([np.bincount(of_input, values, count) for of_input in cells])


def single_curves(residuals: Residuals) -> tuple[Array, Array]:
    """For each input alone: the log Bayes factor for a curve, and the curve's coefficients."""
    pulls = sums_in_cells(residuals.cells, residuals.pulls)
    weights = sums_in_cells(residuals.cells, residuals.weights)
    return weigh_curves(pulls, weights, FREE)


def weigh_curves(pulls: Array, weights: Array, functions: int) -> tuple[Array, Array]:
    """For each input: the log Bayes factor for a curve, and the curve's coefficients.

    Each curve is a ridge regression on the first `functions` of `BASIS`, with the prior variance
    that has the most evidence. `pulls` and `weights` are the sums in each cell, (inputs, cells).
    """
    # The subscripts are i for an input, f a function, c a cell, and d an eigenvector.
    basis = BASIS[1:functions].astype(float)  # the constant is left out
    basis[: BENT - 1] /= 2  # they vary more than the bumps do
    totals = weights.sum(axis=1)[:, None, None] + 1e-12
    centred = basis - (weights @ basis.T)[:, :, None] / totals
    information = (centred * weights[:, None]) @ centred.swapaxes(1, 2)
    strengths, directions = np.linalg.eigh(information)
    pull_by_function = np.einsum("ifc,ic->if", centred, pulls)
    along = np.einsum("ifd,if->id", directions, pull_by_function)

    # A first axis goes over the prior variances.
    variances = _CURVE_VARIANCES[:, None, None]
    widening = 1 + variances * np.maximum(strengths, 0)
    evidence = np.sum(along**2 * variances / widening - np.log(widening), axis=2) / 2
    shrunk = along * variances / widening

    best = evidence.argmax(axis=0)
    inputs = np.arange(len(pulls))
    coefficients = np.einsum("ifd,id->if", directions, shrunk[best, inputs])
    coefficients[:, : BENT - 1] /= 2
    constants = np.zeros(len(pulls))
    return evidence[best, inputs], np.column_stack([constants, coefficients])


def clearest_product(residuals: Residuals, inputs: Array) -> Hint:
    """The clearest of all products of two to five of the `inputs`. It has no details.

    Each factor is odd about its input's median. A product is up to two inputs before a middle one,
    times that, times up to two after it. So one product of matrices tries all with that middle.
    """
    count = len(inputs)
    factors = _PRODUCT_FACTOR[residuals.cells[inputs]]
    subsets = [(), *combinations(range(count), 1), *combinations(range(count), 2)]
    # In these orders, the subsets that end before any middle, or begin after it, come first.
    before = sorted(subsets, key=lambda subset: max(subset, default=-1))
    after = sorted(subsets, key=lambda subset: -min(subset, default=count))

    left = _products(factors, before)
    right = _products(factors, after)
    left_squares = left**2
    right_squares = right**2
    left_sizes = np.array([len(subset) for subset in before])
    right_sizes = np.array([len(subset) for subset in after])

    costs = np.array([log_subsets(count, min(size, count)) for size in range(_MOST_FACTORS + 1)])
    costs[1] = np.inf  # one input is no product
    pulls = residuals.pulls.astype(np.float32)
    weights = residuals.weights.astype(np.float32)

    best = Hint(inputs[:0], np.zeros(0), -np.inf)
    for middle, factor in enumerate(factors):
        lefts = slice(_subsets_of_up_to_two(middle))
        rights = slice(_subsets_of_up_to_two(count - middle - 1))
        sums = _weighted_products(left[lefts], right[rights], pulls * factor)
        variances = _weighted_products(
            left_squares[lefts], right_squares[rights], weights * factor**2
        )
        sizes = left_sizes[lefts, None] + 1 + right_sizes[rights]
        surprise = sums**2 / (2 * variances + 1e-6) - costs[sizes]

        row, column = np.unravel_index(surprise.argmax(), surprise.shape)
        if surprise[row, column] > best.surprise:
            chosen = inputs[[*before[row], middle, *after[column]]]
            best = Hint(chosen, np.zeros(len(chosen)), float(surprise[row, column]))
    return best


def _subsets_of_up_to_two(count: int) -> int:
    return 1 + count + math.comb(count, 2)


def _products(factors: Array, subsets: Sequence[tuple[int, ...]]) -> Array:
    """The product of each subset of up to two `factors`, shape (subsets, rows)."""
    padded = np.vstack([factors, np.ones_like(factors[:1])])
    # A subset is filled up with -1, which picks the row of ones.
    first, second = np.transpose([(*subset, -1, -1)[:2] for subset in subsets])
    return padded[first] * padded[second]


def _weighted_products(left: Array, right: Array, weights: Array) -> Array:
    """left @ diag(weights) @ right', with the weights applied to the smaller of the two."""
    if len(left) < len(right):
        return (left * weights) @ right.T
    return left @ (right * weights).T
