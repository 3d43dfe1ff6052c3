"""Grow the k-d tree of a partition: cut each cell's longest side at its median, until it is small.

A side's length is measured in the input's units, as Walker et al. (2024) do, or *by rank*: as the
number of all points whose value lies within it. Then neither units nor skew matter.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array

NO_NODE = -1  # in place of a child that is a region, and of the root's parent
_SLIVER = 0.25  # of the leaf size: a cut that leaves fewer points on one side is avoided


class Tree(NamedTuple):
    """The nodes, as `Partition` holds them."""

    feature: Array  # (nodes,)
    cut: Array  # (nodes,)
    children: Array  # (nodes, 2)


class _Cell(NamedTuple):
    """A box that is yet to be cut, or else to become a region."""

    rows: Array
    sides: Array  # (features, 2): the two ends of each, in ranks or in units
    parent: int
    branch: int  # 0 for its parent's left child, 1 for the right


class _Split(NamedTuple):
    """A way to divide a cell. The arrays hold one value for each of the cell's rows."""

    feature: int
    values: Array
    goes_left: Array


def grow_tree(columns: Array, leaf_size: int, *, by_rank: bool) -> Tree:
    """The tree for inputs of shape (features, points), with up to `leaf_size` points a region.

    Cells are cut level by level, so the large cells spread their cuts over the features.
    """
    n_features, n_points = columns.shape
    ordered = np.sort(columns, axis=1)
    whole_space = np.tile([0.0, n_points], (n_features, 1)) if by_rank else ordered[:, [0, -1]]

    features: list[int] = []
    cuts: list[float] = []
    children: list[list[int]] = []
    times_cut = np.zeros(n_features, int)
    cells = deque([_Cell(np.arange(n_points), whole_space, parent=NO_NODE, branch=0)])
    while cells:
        cell = cells.popleft()
        if len(cell.rows) <= leaf_size:
            continue
        lengths = cell.sides[:, 1] - cell.sides[:, 0]
        longest_first = np.lexsort((times_cut, -lengths))  # of equal ones, that cut least often
        split = _choose_split(columns, cell.rows, longest_first, sliver=_SLIVER * leaf_size)
        if split is None:
            continue
        cut, edge = _place_cut(split, ordered[split.feature], by_rank=by_rank)

        node = len(cuts)
        features.append(split.feature)
        cuts.append(cut)
        children.append([NO_NODE, NO_NODE])
        if cell.parent != NO_NODE:
            children[cell.parent][cell.branch] = node
        times_cut[split.feature] += 1
        cells.extend(_halves(cell, split, edge, node))

    return Tree(
        feature=np.array(features, int),
        cut=np.array(cuts, float),
        children=np.array(children, int).reshape(-1, 2),
    )


def between(low: float, high: float) -> float:
    """A cut with low <= cut < high, halfway where rounding allows."""
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low


def _choose_split(columns: Array, rows: Array, candidates: Array, sliver: float) -> _Split | None:
    """The median cut of the first candidate feature that leaves no sliver, or else the most even.

    Equal values stay together, on whichever side makes the cut more even. So a cell of identical
    points has no split.
    """
    best = None
    best_smaller_side = 0
    middle = len(rows) // 2
    for feature in candidates:
        values = columns[feature].take(rows)
        median = np.partition(values, middle)[middle]
        for is_left_of in (np.less, np.less_equal):
            goes_left = is_left_of(values, median)
            n_left = int(np.count_nonzero(goes_left))
            smaller_side = min(n_left, len(rows) - n_left)
            if smaller_side > best_smaller_side:
                best = _Split(int(feature), values, goes_left)
                best_smaller_side = smaller_side
            if best_smaller_side == middle:  # no cut is more even
                return best
        if best_smaller_side >= sliver:
            break
    return best


def _place_cut(split: _Split, ordered: Array, *, by_rank: bool) -> tuple[float, float]:
    """Where the split's cut lies: in the input's units, and on the scale of the cells' sides.

    `ordered` holds the sorted values of its feature in all points.
    """
    last_left = split.values.compress(split.goes_left).max()
    if by_rank:
        # Cutting before the next of all points, not of the cell's, keeps the rank free of units.
        rank = int(np.searchsorted(ordered, last_left, side="right"))
        return between(last_left, ordered[rank]), rank
    cut = between(last_left, split.values[~split.goes_left].min())
    return cut, cut


def _halves(cell: _Cell, split: _Split, edge: float, node: int) -> tuple[_Cell, _Cell]:
    """The left and the right child of a cell, which meet at `edge`."""
    left_sides = cell.sides.copy()
    left_sides[split.feature, 1] = edge
    right_sides = cell.sides.copy()
    right_sides[split.feature, 0] = edge
    return (
        _Cell(cell.rows.compress(split.goes_left), left_sides, parent=node, branch=0),
        _Cell(cell.rows.compress(~split.goes_left), right_sides, parent=node, branch=1),
    )
