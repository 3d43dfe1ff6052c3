"""Find the parts of the input space in which two models' scores differ in different ways."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtrc, ndtri, stdtr

from harness.base.arrays import Array
from harness.base.feature import Feature
from harness.base.wording import roundest
from harness.stats.dependence import Dependence
from harness.stats.estimates import Estimate
from harness.stats.splits import at_most, deal, split_units
from harness.trust.places import Box, Side
from harness.trust.regions.partition import filled_columns

if TYPE_CHECKING:
    from sklearn.tree._tree import Tree

_MOST_PLACES = 4
# A place holds at least this many of the searched rows, and this share of them.
_FEWEST_ROWS = 50
_LEAST_SHARE = 0.05
# The search takes rows up to this many values, but is never cut to fewer than this many rows.
_MOST_VALUES = 1_000_000
_ROWS_ALWAYS_SEARCHED = 5000
_CLIPPED_AT = (0.01, 0.99)  # quantiles of the gaps, so that no few rows decide a cut
_LEAST_ERROR = 1e-6  # of the largest: an error of 0 would take all the weight
_TINY = 1e-100  # the least error where all are 0


@dataclass(frozen=True)
class _RankedInput:
    """An input in the searched rows: its sorted `distinct` values, and each row's rank in them."""

    name: str
    distinct: Array
    ranks: Array


def places_that_differ(
    x: Array, features: Sequence[Feature], gaps: Array, dependence: Dependence, error_rate: float
) -> list[tuple[Box, Array]]:
    """Boxes that tile the space, each with the rows on which it may be tested.

    A small tree finds them on one half of the rows. They count only if the other half confirms that
    the gap between the scores is not the same in all.

    `x` has shape (rows, features), and `gaps` is one model's score minus the other's in each row.
    """
    rng = np.random.default_rng(0)
    half = deal(split_units(len(x), dependence), 2, rng)
    most_searched = max(_MOST_VALUES // x.shape[1], _ROWS_ALWAYS_SEARCHED)
    searched = at_most(np.flatnonzero(half == 0), most_searched, rng)
    if len(searched) < 2 * _FEWEST_ROWS:
        return []

    filled, _ = filled_columns(x)
    columns = {feature.name: column for feature, column in zip(features, filled, strict=True)}
    boxes = _boxes_of_a_tree(columns, gaps, searched)
    if len(boxes) < 2:
        return []

    places = []
    for box in boxes:
        rows = np.flatnonzero(box.contains(columns) & (half == 1))
        if len(rows) > 1:
            places.append((box, rows))
    if not places:
        return []
    estimates = Estimate.over_rows(gaps, dependence, [rows for _, rows in places])
    return places if _p_of_equal_means(estimates) <= error_rate else []


def _boxes_of_a_tree(columns: dict[str, Array], gaps: Array, rows: Array) -> list[Box]:
    """The leaves of a small regression tree that predicts the gaps in these `rows`."""
    from sklearn.tree import DecisionTreeRegressor  # slow to import

    # The tree works in single precision, which ranks survive.
    inputs = []
    for name in sorted(columns):
        distinct, ranks = np.unique(columns[name][rows], return_inverse=True)
        inputs.append(_RankedInput(name, distinct, ranks))
    low, high = np.quantile(gaps[rows], _CLIPPED_AT)

    regressor = DecisionTreeRegressor(
        max_leaf_nodes=_MOST_PLACES,
        min_samples_leaf=max(_FEWEST_ROWS, int(_LEAST_SHARE * len(rows))),
        random_state=0,
    )
    regressor.fit(np.column_stack([one.ranks for one in inputs]), np.clip(gaps[rows], low, high))
    return list(_leaves(regressor.tree_, inputs, node=0, sides={}))


def _leaves(
    tree: "Tree", inputs: Sequence[_RankedInput], node: int, sides: dict[str, Side]
) -> Iterator[Box]:
    """The boxes of the leaves under a `node`, whose own box has these `sides`, by input."""
    is_leaf = tree.children_left[node] < 0
    if is_leaf:
        yield Box(list(sides.values()))
        return

    cut_input = inputs[tree.feature[node]]
    rank = int(tree.threshold[node])
    last_below, first_above = cut_input.distinct[rank : rank + 2].tolist()
    cut = roundest(last_below, first_above)

    name = cut_input.name
    side = sides.get(name, Side(name, -math.inf, math.inf))
    below = sides | {name: Side(name, side.low, cut)}
    above = sides | {name: Side(name, cut, side.high)}
    yield from _leaves(tree, inputs, tree.children_left[node], below)
    yield from _leaves(tree, inputs, tree.children_right[node], above)


def _p_of_equal_means(estimates: Estimate) -> float:
    """The p-value of the claim that the means are not all the same.

    It is by Cochran's Q, with each t turned into a normal score z, since groups may be few.

    tᵢ = (meanᵢ - m) / errorᵢ, where m is the mean of all with the weights 1/errorᵢ²
    Q = Σ zᵢ², which is chi-square with one degree of freedom fewer than there are means
    """
    usable = estimates[estimates.degrees >= 1]
    count = len(usable.mean)
    if count < 2:
        return 1.0

    least_error = _LEAST_ERROR * usable.error.max() or _TINY
    errors = np.maximum(usable.error, least_error)
    common_mean = np.average(usable.mean, weights=(errors.min() / errors) ** 2)
    t = (usable.mean - common_mean) / errors
    z = ndtri(stdtr(usable.degrees, -np.abs(t)))
    return float(chdtrc(count - 1, np.sum(z**2)))
