"""Look for a box in which the residuals are high or low, one side at a time."""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from harness.base.arrays import Array
from harness.trust.gate.learner.patches.patch import GRID
from harness.trust.gate.learner.patches.residuals import Residuals
from harness.trust.gate.learner.patches.search import Hint, sums_in_cells
from harness.trust.gate.learner.trend import log_subsets

_BINS = 20  # of equal shares of the rows
_BIN_OF_CELL = np.minimum((_BINS * ndtr(GRID)).astype(np.int8), _BINS - 1)
_BIN_EDGES = ndtri(np.linspace(0, 1, _BINS + 1))
# For every interval of bins, its first one and the one after its last.
_FIRST_BINS, _END_BINS = np.triu_indices(_BINS + 1, 1)
_MOST_SIDES = 6
_SIDE_COST = 4.0  # nats that chance gains by choosing a side's two ends
_LEAST_WEIGHT = 0.004  # of all rows', in a box and outside it


def _interval_gains(pulls: Array, weights: Array, total_weight: float, sign: int) -> Array:
    """The nats gained by giving an interval of bins a height of its own, shape (axes, intervals).

    `pulls` and `weights` are sums, (axes, bins). A `sign` of ±1 allows only such heights.
    """
    pulled = _in_intervals(pulls)
    weight = _in_intervals(weights)
    variance = weight * (1 - weight / total_weight)
    is_eligible = (variance > _LEAST_WEIGHT * total_weight) & (sign * pulled >= 0)
    return np.where(is_eligible, pulled**2 / (2 * np.maximum(variance, 1e-12)), 0.0)


def _in_intervals(of_bins: Array) -> Array:
    """The sum over every interval of bins, shape (axes, intervals), from those in each bin."""
    up_to = np.column_stack([np.zeros(len(of_bins)), of_bins.cumsum(axis=1)])
    return up_to[:, _END_BINS] - up_to[:, _FIRST_BINS]


def clearest_interval(residuals: Residuals, score: Array) -> tuple[float, float]:
    """The ends of that interval of any `score` in which the residuals differ most."""
    edges = np.quantile(score, np.linspace(0, 1, _BINS + 1))
    bins = np.searchsorted(edges[1:-1], score)
    pulls = np.bincount(bins, residuals.pulls, _BINS)[None]
    weights = np.bincount(bins, residuals.weights, _BINS)[None]
    best = _interval_gains(pulls, weights, weights.sum(), sign=0).argmax()
    first = _FIRST_BINS[best]
    end = _END_BINS[best]
    low = edges[first] if first > 0 else -math.inf
    high = edges[end] if end < _BINS else math.inf
    return low, high


def clearest_box(residuals: Residuals, inputs: Array) -> Hint:
    """The clearest box in these `inputs`. The details are (inputs, 2): the ends of each side."""
    hints = [_BoxSearch(residuals, inputs, sign).run() for sign in (1, -1)]
    return max(hints, key=lambda hint: hint.surprise)


class _BoxSearch:
    """A greedy search for a box whose height has this `sign`.

    It goes on adding sides that do not pay yet, since the next may make up for them.
    """

    def __init__(self, residuals: Residuals, inputs: Array, sign: int) -> None:
        self._residuals = residuals
        self._inputs = inputs
        self._sign = sign
        self._bins = _BIN_OF_CELL[residuals.cells[inputs]]
        self._sides: dict[int, int] = {}  # an interval for some positions in `inputs`
        self._within: dict[int, Array] = {}  # for the same, whether each row lies in it

    def run(self) -> Hint:
        """Add the best side, set the older ones anew, and so on. Returns the best box seen."""
        best = Hint(self._inputs[:0], np.zeros((0, 2)), -np.inf)
        positions = range(len(self._inputs))
        for size in range(1, min(_MOST_SIDES, len(self._inputs)) + 1):
            older = list(self._sides)
            unused = [position for position in positions if position not in self._sides]
            gain = self._set_side(unused)
            for position in older:
                gain = self._set_side([position])

            search_cost = log_subsets(len(self._residuals.cells), size) + size * _SIDE_COST
            surprise = gain - search_cost
            if surprise > best.surprise:
                best = Hint(self._inputs[list(self._sides)], self._ends(), surprise)
        return best

    def _ends(self) -> Array:
        """The lower and the upper end of each side as normal scores, shape (sides, 2)."""
        intervals = list(self._sides.values())
        return _BIN_EDGES[np.column_stack([_FIRST_BINS[intervals], _END_BINS[intervals]])]

    def _set_side(self, positions: list[int]) -> float:
        """Set the best side in any of these inputs, given the others. Returns the box's gain."""
        is_inside = np.ones(self._bins.shape[1], bool)
        for position, within in self._within.items():
            if position not in positions:
                is_inside &= within
        rows = np.flatnonzero(is_inside)

        bins = self._bins[positions].take(rows, axis=1).astype(np.intp)
        pulls = sums_in_cells(bins, self._residuals.pulls[rows], _BINS)
        weights = sums_in_cells(bins, self._residuals.weights[rows], _BINS)
        gains = _interval_gains(pulls, weights, self._residuals.weights.sum(), self._sign)
        best, interval = np.unravel_index(gains.argmax(), gains.shape)

        position = positions[best]
        row_bins = self._bins[position]
        first = _FIRST_BINS[interval]
        end = _END_BINS[interval]
        self._sides[position] = int(interval)
        self._within[position] = (row_bins >= first) & (row_bins < end)
        return float(gains[best, interval])
