"""A partition of the input space into boxes, held as a tree of cuts.

Maps and gates store one, and look new rows up in it. A stored one may come from a damaged file, so
every partition checks its arrays when it is made.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from harness.base.arrays import Array, as_inputs, require
from harness.base.errors import InputError
from harness.base.feature import Feature
from harness.base.records import Record
from harness.trust.regions.categories import (
    as_axes,
    as_indicator_ranges,
    axis_ranges,
    categories_of,
)
from harness.trust.regions.kd_tree import NO_NODE, grow_tree

_STORED_TYPES = {
    "feature": np.int64,
    "cut": np.float64,
    "children": np.int64,
    "data_low": np.float64,
    "data_high": np.float64,
    "fill": np.float64,
    "category": np.int64,
}
_ROWS_PER_BLOCK = 16_384
# Far beyond any tree grown from data; they bound the work that a damaged file can cause.
_MOST_SIDES = 100_000_000
_DEPTH_PER_FEATURE = 100
# The data's range is widened by this share of its ends' size, so that the same row in single and in
# double precision does not fall on both sides of the edge; but at most by this share of its span.
_SINGLE_PRECISION = 1e-7
_MOST_SLACK = 1e-4


class _Branch(NamedTuple):
    """A child of a node, with its box, on a walk down the tree."""

    node: int  # `NO_NODE` for a region
    slot: tuple[int, int] | None  # its position in `children`; the root has none
    depth: int
    low: Array
    high: Array


@dataclass(frozen=True, kw_only=True, eq=False)
class Partition(Record):
    """Boxes low < x <= high, closed at the data's minimum, that tile the data's range.

    Node i sends x to `children[i, 0]` if x[feature[i]] <= cut[i], else to `children[i, 1]`.
    A child is a later node, or -1 for a region. Regions are numbered from left to right.

    data_low, data_high: (features,), the range of the data that it was made from.
    fill: (features,), the medians, which stand in for missing inputs.
    category: marks the features that are cut as one axis; see `categories.py`.
    low, high: (regions, features), the regions' boxes, which follow from the rest.
    """

    feature: Array
    cut: Array
    children: Array
    data_low: Array
    data_high: Array
    fill: Array
    category: Array
    low: Array = field(init=False, repr=False)
    high: Array = field(init=False, repr=False)
    _next: Array = field(init=False, repr=False)  # `children`, with ~region in place of -1

    def __post_init__(self) -> None:
        self._check_arrays()
        low, high, next_step = self._walk_tree()
        as_indicator_ranges(low, high, self.category)
        object.__setattr__(self, "low", low)
        object.__setattr__(self, "high", high)
        object.__setattr__(self, "_next", next_step)

    def _walk_tree(self) -> tuple[Array, Array, Array]:
        """Number the regions from left to right. Returns their `low` and `high`, and `_next`."""
        n_features = len(self.fill)
        low = np.empty((self.n_regions, n_features))
        high = np.empty((self.n_regions, n_features))
        next_step = self.children.copy()

        root = 0 if len(self.cut) else NO_NODE
        root_low, root_high = axis_ranges(self.data_low, self.data_high, self.category)
        stack = [_Branch(root, slot=None, depth=0, low=root_low, high=root_high)]
        region = 0
        while stack:
            branch = stack.pop()
            if branch.node == NO_NODE:
                low[region] = branch.low
                high[region] = branch.high
                if branch.slot is not None:
                    next_step[branch.slot] = ~region
                region += 1
            else:
                left, right = self._children_of(branch)
                stack += [right, left]  # so that the left one is taken first
        return low, high, next_step

    def _children_of(self, branch: _Branch) -> tuple[_Branch, _Branch]:
        """The left and the right part of a node's box."""
        node = branch.node
        feature = self.feature[node]
        cut = self.cut[node]
        _check(branch.low[feature] <= cut < branch.high[feature], "a cut lies outside its box")
        _check(branch.depth < _DEPTH_PER_FEATURE * len(self.fill), "the tree is too deep")

        left_high = branch.high.copy()
        left_high[feature] = cut
        right_low = branch.low.copy()
        right_low[feature] = cut
        depth = branch.depth + 1
        return (
            _Branch(self.children[node, 0], (node, 0), depth, low=branch.low, high=left_high),
            _Branch(self.children[node, 1], (node, 1), depth, low=right_low, high=branch.high),
        )

    def _check_arrays(self) -> None:
        """Raise InputError unless the arrays fit together, and the nodes form one tree."""
        nodes = self.cut.size
        features = self.fill.size
        by_feature = [self.data_low, self.data_high, self.fill, self.category]
        shapes_fit = (
            features > 0
            and self.feature.shape == self.cut.shape == (nodes,)
            and self.children.shape == (nodes, 2)
            and all(array.shape == (features,) for array in by_feature)
        )
        _check(shapes_fit, "the arrays' shapes do not fit together")
        if nodes * features > _MOST_SIDES:
            raise InputError(
                f"{nodes + 1:,} regions of {features:,} inputs are too many; raise the leaf size."
            )

        is_finite = np.isfinite([self.data_low, self.fill, self.data_high]).all()
        is_ordered = ((self.data_low <= self.fill) & (self.fill <= self.data_high)).all()
        _check(is_finite and is_ordered, "its range is invalid")
        _check(((self.feature >= 0) & (self.feature < features)).all(), "a feature is unknown")
        _check(((self.category >= -1) & (self.category < features)).all(), "a category is unknown")

        is_node = self.children != NO_NODE
        follow_their_parents = (self.children > np.arange(nodes)[:, None])[is_node].all()
        have_one_parent = np.array_equal(np.sort(self.children[is_node]), np.arange(1, nodes))
        _check(follow_their_parents and have_one_parent, "its nodes do not form a tree")

    @property
    def n_regions(self) -> int:
        return len(self.cut) + 1

    def filled(self, x: Array) -> Array:
        """`x` as (points, features), with each NaN replaced by its feature's median."""
        x = as_inputs(x, "x")
        if x.shape[1] != len(self.fill):
            raise InputError(f"x has {x.shape[1]} columns but the map has {len(self.fill)}.")
        missing = np.isnan(x)
        return np.where(missing, self.fill, x) if missing.any() else x

    def locate(self, x: Array) -> Array:
        """The region whose box holds each row of `x`; -1 outside the data's range."""
        x = self.filled(x)
        low, high = self._range_with_slack()
        region = np.zeros(len(x), np.int64)
        for start in range(0, len(x), _ROWS_PER_BLOCK):
            rows = slice(start, start + _ROWS_PER_BLOCK)
            block = np.asfortranarray(x[rows])
            is_in_range = ((block >= low) & (block <= high)).all(axis=1)
            region[rows] = np.where(is_in_range, self._descend(as_axes(block, self.category)), -1)
        return region

    def _range_with_slack(self) -> tuple[Array, Array]:
        span = self.data_high - self.data_low
        slack = _SINGLE_PRECISION * np.maximum(np.abs(self.data_low), np.abs(self.data_high))
        slack = np.where(span > 0, np.minimum(slack, _MOST_SLACK * span), slack)
        return self.data_low - slack, self.data_high + slack

    def _descend(self, axes: Array) -> Array:
        """Each row's region, found by moving all rows down the tree one level at a time."""
        region = np.zeros(len(axes), np.int64)
        values = axes.ravel(order="F")
        start_of_feature = self.feature * len(axes)  # by node, in `values`
        moving = np.arange(len(axes) if len(self.cut) else 0)
        node = np.zeros(len(moving), np.int64)
        while len(moving):
            goes_right = values.take(start_of_feature.take(node) + moving) > self.cut.take(node)
            node = self._next.take(2 * node + goes_right)  # _next[node, goes_right]
            if node.min() < 0:  # a row that has arrived stands at ~region
                goes_on = node >= 0
                region[moving] = ~node
                moving = moving.compress(goes_on)
                node = node.compress(goes_on)
        return region

    @classmethod
    def from_stored(cls, arrays: Mapping[str, ArrayLike]) -> "Partition":
        """The partition that a file holds. Raises InputError unless it is a sound tree."""
        if "category" not in arrays:  # the first release had none
            arrays = {**arrays, "category": np.full(np.size(arrays.get("fill", 0)), -1)}
        fields = {}
        for name, dtype in _STORED_TYPES.items():
            _check(name in arrays, f"'{name}' is missing")
            array = np.asarray(arrays[name])
            _check(array.dtype.kind == np.dtype(dtype).kind, f"'{name}' has the wrong type")
            fields[name] = array.astype(dtype)
        return cls(**fields)


def kd_partition(
    x: Array, leaf_size: int, sides: str = "rank", features: Sequence[Feature] = ()
) -> Partition:
    """Cut each cell's longest side at its median until it holds at most `leaf_size` points.

    `x` is (points, features) and may hold NaN. `sides` is "rank" or "raw"; see `kd_tree.py`. With
    its `features`, a category of many labels is cut as one side. Walker et al. (2024), section V.
    """
    columns, fill = filled_columns(x)
    category = categories_of(features) if features else np.full(len(fill), -1)
    axes = as_axes(columns.T, category).T
    tree = grow_tree(axes, leaf_size, by_rank=sides == "rank")
    return Partition(
        feature=tree.feature,
        cut=tree.cut,
        children=tree.children,
        data_low=columns.min(axis=1),
        data_high=columns.max(axis=1),
        fill=fill,
        category=category,
    )


def filled_columns(x: Array) -> tuple[Array, Array]:
    """`x` as (features, points) with medians in place of NaN, perhaps a view; and the medians."""
    x = as_inputs(x, "x")
    if not x.size:
        raise InputError(f"x must hold at least one point and one input; got shape {x.shape}.")
    require(~np.isinf(x), x, "x must be finite")

    n_points, n_features = x.shape
    columns = x.T
    has_missing = np.asarray(np.isnan(x).any(axis=0))
    if has_missing.any() or not columns.flags.c_contiguous:
        columns = np.empty((n_features, n_points))
        for start in range(0, n_points, _ROWS_PER_BLOCK):  # blocks keep the transposition in cache
            rows = slice(start, start + _ROWS_PER_BLOCK)
            columns[:, rows] = x[rows].T

    fill = np.zeros(n_features)
    for feature, column in enumerate(columns):
        known = column[~np.isnan(column)] if has_missing[feature] else column
        if len(known):
            # The lower median is a value that occurs, so an indicator stays 0 or 1.
            middle = (len(known) - 1) // 2
            fill[feature] = np.partition(known, middle)[middle]
        if has_missing[feature]:
            column[np.isnan(column)] = fill[feature]
    return columns, fill


def _check(holds: object, fault: str) -> None:
    if not holds:
        raise InputError(f"The saved regions are damaged: {fault}. Make the map again.")
