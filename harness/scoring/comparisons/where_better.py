"""Find the parts of the input space in which two models' scores differ in different ways."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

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

_MOST_PLACES, _FEWEST_ROWS, _LEAST_SHARE = 4, 50, 0.05
_MOST_VALUES = 1_000_000


def places_that_differ(
    x: Array, features: Sequence[Feature], gaps: Array, dependence: Dependence, error_rate: float
) -> list[tuple[Box, Array]]:
    """Boxes that tile the space, each with the rows on which it may be tested.

    A small tree finds them on one half of the rows. They count only if the other half confirms that
    the gap between the scores is not the same in all.
    """
    from sklearn.tree import DecisionTreeRegressor  # slow to import

    rng = np.random.default_rng(0)
    half = deal(split_units(len(x), dependence), 2, rng)
    first = at_most(np.flatnonzero(half == 0), max(_MOST_VALUES // x.shape[1], 5000), rng)
    if len(first) < 2 * _FEWEST_ROWS:
        return []
    columns = dict(zip((each.name for each in features), filled_columns(x)[0], strict=True))
    names = sorted(columns)
    # The tree works in single precision, which ranks survive.
    distinct, ranks = zip(
        *(np.unique(columns[n][first], return_inverse=True) for n in names), strict=True
    )
    smallest = max(_FEWEST_ROWS, int(_LEAST_SHARE * len(first)))
    tree = DecisionTreeRegressor(
        max_leaf_nodes=_MOST_PLACES, min_samples_leaf=smallest, random_state=0
    )
    tree.fit(np.column_stack(ranks), np.clip(gaps[first], *np.quantile(gaps[first], [0.01, 0.99])))
    boxes = [Box(list(sides.values())) for sides in _leaves(tree.tree_, 0, {}, names, distinct)]
    if len(boxes) < 2:
        return []
    places = [(box, np.flatnonzero(box.contains(columns) & (half == 1))) for box in boxes]
    places = [(box, rows) for box, rows in places if len(rows) > 1]
    if not places:
        return []
    estimates = Estimate.over_rows(gaps, dependence, [rows for _, rows in places])
    return places if _p_of_equal_means(estimates) <= error_rate else []


def _leaves(
    tree: Any, node: int, sides: dict[str, Side], names: list[str], distinct: Sequence[Array]
) -> Iterator[dict[str, Side]]:
    if tree.children_left[node] < 0:
        yield sides
        return
    name, rank = names[tree.feature[node]], int(tree.threshold[node])
    cut = roundest(*distinct[tree.feature[node]][rank : rank + 2].tolist())
    side = sides.get(name, Side(name, -math.inf, math.inf))
    children = tree.children_left[node], tree.children_right[node]
    for child, ends in zip(children, ((side.low, cut), (cut, side.high)), strict=True):
        yield from _leaves(tree, child, sides | {name: Side(name, *ends)}, names, distinct)


def _p_of_equal_means(estimates: Estimate) -> float:
    """Cochran's Q, with each t turned into a normal score z, since groups may be few.

    tᵢ = (meanᵢ - m) / errorᵢ, where m is the mean of all with the weights 1/errorᵢ²
    Q = Σ zᵢ², which is chi-square with one degree of freedom fewer than there are means
    """
    usable = estimates[estimates.degrees >= 1]
    count = len(usable.mean)
    if count < 2:
        return 1.0
    least_error = 1e-6 * usable.error.max() or 1e-100  # an error of 0 would take all the weight
    errors = np.maximum(usable.error, least_error)
    common_mean = np.average(usable.mean, weights=(errors.min() / errors) ** 2)
    t = (usable.mean - common_mean) / errors
    z = ndtri(stdtr(usable.degrees, -np.abs(t)))
    return float(chdtrc(count - 1, np.sum(z**2)))
