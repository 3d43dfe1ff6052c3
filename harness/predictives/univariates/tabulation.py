"""A costly function of the normal score at very many scores, read off a table of polynomials.

The scores are cut into short pieces, each with a polynomial through a few of the function's
values. A polynomial is used only if it also meets the function between those. So the table saves
time where the function is smooth, and costs no accuracy where it has a kink or overflows.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from harness.base.arrays import Array, row_blocks

# Takes a flat array of scores.
OfScores = Callable[[Array], Array]

WORTH_A_TABLE = 20_000  # scores; the longest table takes about half as many values

_PIECES_A_SCORE = 16  # so a score's `position` is 16 times the score, and its piece the whole part
_FURTHEST_SCORE = 37.0  # a little further out, the normal's tail underflows
_DEGREE = 7  # of the polynomials
# Offsets within a piece, from 0 to 1. Chebyshev's nodes keep a polynomial from swinging.
_NODES = (chebyshev.chebpts2(_DEGREE + 1) + 1) / 2
_CHECKS = np.array([0.1, 0.5])  # the offsets at which a polynomial must meet the function
_TOLERANCE = 1e-11  # by which it may miss there, relative to the function's value


def tabulated(function: OfScores, scores: Array) -> Array:
    """The values of `function` at `scores` of any shape, from few calls of it."""
    flat = scores.ravel()
    is_in_reach = np.abs(flat) <= _FURTHEST_SCORE
    positions = np.where(is_in_reach, flat, 0.0) * _PIECES_A_SCORE
    pieces = np.arange(np.floor(positions.min()), np.floor(positions.max()) + 1)
    coefficients = _polynomials(function, pieces)

    values = np.empty(len(flat))
    for block in row_blocks(len(flat), 2):
        values[block] = _read(coefficients, pieces[0], positions[block])

    is_missing = np.isnan(values) | ~is_in_reach
    if is_missing.any():
        values[is_missing] = function(flat[is_missing])
    return values.reshape(scores.shape)


def _polynomials(function: OfScores, pieces: Array) -> Array:
    """Each piece's coefficients, shape (powers, pieces). NaN for a piece that fails its check."""
    offsets = np.concatenate([_NODES, _CHECKS])
    scores = (pieces + offsets[:, None]) / _PIECES_A_SCORE
    values = function(scores.ravel()).reshape(scores.shape)
    at_nodes, at_checks = np.split(values, [len(_NODES)])

    with np.errstate(invalid="ignore", over="ignore"):  # such pieces fail
        coefficients = np.linalg.solve(polynomial.polyvander(_NODES, _DEGREE), at_nodes)
        errors = polynomial.polyval(_CHECKS, coefficients).T - at_checks
        is_close = np.abs(errors) < _TOLERANCE * np.abs(at_checks)
    return np.where(is_close.all(axis=0), coefficients, np.nan)


def _read(coefficients: Array, first_piece: float, positions: Array) -> Array:
    """The polynomials' values at `positions`, by Horner's rule.

    SciPy's `PPoly` would search for each piece, which takes far longer.
    """
    pieces = np.floor(positions)
    offsets = positions - pieces
    columns = (pieces - first_piece).astype(np.intp)
    values = coefficients[-1].take(columns)
    for of_power in coefficients[-2::-1]:
        values *= offsets
        values += of_power.take(columns)
    return values
