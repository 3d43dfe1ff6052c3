"""Intervals of one input, cut where a method's distance to a reference model crosses a threshold.

Walker et al. (2023), Identifying Trust Regions of Bayesian Neural Networks.

Cuts lie in the *gaps* between the input's distinct values. Gap g comes after the g-th of them, and
`points_before[g]` counts the points to its left. The last entry of that array counts all points.
"""

from itertools import pairwise

import numpy as np

from harness.base.arrays import Array, as_vector
from harness.base.errors import InputError
from harness.base.settings import Settings
from harness.trust.regions.kd_tree import NO_NODE, Tree, between
from harness.trust.regions.partition import Partition, filled_columns

_WINDOW = 50  # the neighbours over which the distance is averaged
_FEWEST_POINTS = 200  # in an interval, unless a leaf size is given
_ROUNDING = 1e-12  # relative to their size, distances that differ by less are the same


def reference_partition(x: Array, distance: Array, settings: Settings) -> Partition:
    """Intervals of at least `leaf_size` (default 200) points each, from one distance a point.

    The distance is averaged over 50 neighbours. The lowest threshold whose crossings leave only
    large enough intervals cuts first; longer intervals are then cut into equal parts. As in the
    authors' code, the two outermost intervals may be smaller where another lies between them.
    """
    columns, fill = filled_columns(x)
    distance = as_vector(distance, "distance")
    fewest = settings.leaf_size or _FEWEST_POINTS
    _check_inputs(columns, distance, fewest)

    values, value_of_row, counts = np.unique(columns[0], return_inverse=True, return_counts=True)
    points_before = np.cumsum(counts)
    distance_by_value = np.bincount(value_of_row, distance) / counts
    crossings = _crossings(_smooth(distance_by_value, counts), points_before, fewest)
    gaps = _subdivide(crossings, points_before, fewest)

    tree = _balanced_tree([between(values[gap], values[gap + 1]) for gap in gaps])
    return Partition(
        feature=tree.feature,
        cut=tree.cut,
        children=tree.children,
        data_low=values[:1],
        data_high=values[-1:],
        fill=fill,
        category=np.array([-1]),
    )


def _check_inputs(columns: Array, distance: Array, fewest: int) -> None:
    inputs, points = columns.shape
    if inputs != 1:
        raise InputError(
            f"Reference intervals take one input, not {inputs}. Use the k-d partition."
        )
    if len(distance) != points:
        raise InputError(f"There are {points} points but {len(distance)} distances.")
    if points < 2 * fewest:
        raise InputError(
            f"Two reference intervals of {fewest} points take {2 * fewest} test points; there are "
            f"{points}. Lower the leaf size, add test points or use the k-d partition."
        )
    if np.ptp(distance) <= _ROUNDING * np.abs(distance).max():
        raise InputError(
            "The distance to the reference is the same everywhere, so it marks no intervals. "
            "Choose another reference or use the k-d partition."
        )


def _smooth(distance: Array, counts: Array) -> Array:
    """The moving average over the points, at the middle point of each distinct value.

    `distance` holds the mean at each distinct value, and `counts` how many points have that value.
    """
    by_point = np.repeat(distance, counts)
    padded = np.pad(by_point, ((_WINDOW - 1) // 2, _WINDOW // 2), mode="edge")
    average = np.convolve(padded, np.full(_WINDOW, 1 / _WINDOW), mode="valid")
    middle_points = np.cumsum(counts) - 1 - counts // 2
    return average[middle_points]


def _crossings(distance: Array, points_before: Array, fewest: int) -> Array:
    """The gaps where `distance` crosses the lowest threshold that leaves no interval too small."""
    threshold = distance.min()
    while True:
        gaps = np.flatnonzero(np.diff(distance <= threshold))
        if not len(gaps):
            break
        sizes = np.diff(points_before[gaps], prepend=0, append=points_before[-1])
        too_small = sizes < fewest
        if len(gaps) > 1:  # the outermost two may be small, where another lies between them
            too_small[[0, -1]] = False
        if not too_small.any():
            return gaps

        if len(gaps) == 1:  # new crossings elsewhere could yet excuse the small end
            threshold = distance[distance > threshold].min()
        else:
            # An interval stays until the threshold passes the crossing at one of its ends. So go
            # straight to where the last of the small ones is gone.
            crossing_gone_at = np.maximum(distance[gaps], distance[gaps + 1])
            interval_gone_at = np.minimum(crossing_gone_at[:-1], crossing_gone_at[1:])
            threshold = interval_gone_at[too_small[1:-1]].max()
    raise InputError(
        f"No threshold on the distance to the reference leaves intervals of {fewest} points each. "
        "Lower the leaf size or use the k-d partition."
    )


def _subdivide(crossings: Array, points_before: Array, fewest: int) -> list[int]:
    """The gaps of the `crossings`, and more that cut each long interval into equal parts."""
    gaps = []
    # These edges, like `previous` and `edge` below, count the points to their left.
    edges = [0, *points_before[crossings], points_before[-1]]
    for start, end in pairwise(edges):
        parts = max((end - start) // fewest, 1)
        previous = start
        for part in range(1, parts + 1):
            gap = int(np.searchsorted(points_before, start + part * (end - start) / parts))
            edge = points_before[gap]
            # Ties can push a cut so far that the part on either side would be too small.
            if part == parts or min(edge - previous, end - edge) >= fewest:
                gaps.append(gap)
                previous = edge
    return gaps[:-1]  # the last is the end of the data


def _balanced_tree(rising_cuts: list[float]) -> Tree:
    """A tree of the least depth that makes these cuts in the only input."""
    cuts: list[float] = []
    children: list[list[int]] = []

    def add_subtree(remaining: list[float]) -> int:
        """Add the nodes that make these cuts, and return the top one."""
        if not remaining:
            return NO_NODE
        node = len(cuts)
        middle = len(remaining) // 2
        cuts.append(remaining[middle])
        children.append([])  # keeps its place, ahead of the nodes below it
        children[node] = [add_subtree(remaining[:middle]), add_subtree(remaining[middle + 1 :])]
        return node

    add_subtree(rising_cuts)
    return Tree(feature=np.zeros(len(cuts), int), cut=np.array(cuts), children=np.array(children))
