"""Cut a category of many labels into halves, where its 0/1 inputs would cut off one at a time.

Such a category arrives as one 0/1 feature a label. The tree sees it as a single axis instead: the
label's number stands in the category's first feature, and 0 in its others.

The array `category` holds, for each feature, the position of its category's first feature, or -1
for a feature that is cut by itself.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from harness.base.arrays import Array
from harness.base.feature import Feature

_FEWEST_LABELS = 5


def categories_of(features: Sequence[Feature]) -> Array:
    """The array `category` for these features."""
    label_counts = Counter(feature.column for feature in features if feature.level is not None)
    first_of_column: dict[str, int] = {}
    category = np.full(len(features), -1)
    for position, feature in enumerate(features):
        if label_counts[feature.column] >= _FEWEST_LABELS:
            category[position] = first_of_column.setdefault(feature.column, position)
    return category


def as_axes(x: Array, category: Array) -> Array:
    """`x`, shape (points, features), as the tree sees it."""
    if (category < 0).all():
        return x
    axes = x.copy(order="K")
    for first, indicators in _categories(category):
        axes[:, indicators] = 0
        axes[:, first] = x[:, indicators].argmax(axis=1)
    return axes


def axis_ranges(low: Array, high: Array, category: Array) -> tuple[Array, Array]:
    """The features' ranges as the tree sees them: a category's holds all its label numbers."""
    low = low.copy()
    high = high.copy()
    for first, indicators in _categories(category):
        low[first] = -1
        high[first] = len(indicators)
    return low, high


def as_indicator_ranges(low: Array, high: Array, category: Array) -> None:
    """Turn the boxes' ranges of label numbers into ranges of the 0/1 inputs, in place.

    `low` and `high` are (regions, features). A label's input ranges from 0 to 0.5 in a box that
    lacks the label, from 0.5 to 1 in one that holds no other, and otherwise from 0 to 1.
    """
    for first, indicators in _categories(category):
        label = np.arange(len(indicators))
        holds_label = (low[:, first, None] < label) & (label <= high[:, first, None])
        has_one_label = holds_label.sum(axis=1, keepdims=True) == 1
        low[:, indicators] = np.where(holds_label & has_one_label, 0.5, 0.0)
        high[:, indicators] = np.where(holds_label, 1.0, 0.5)


def _categories(category: Array) -> Iterator[tuple[int, Array]]:
    """For each category, the position of its first feature, and the positions of all."""
    for first in set(category) - {-1}:
        yield int(first), np.flatnonzero(category == first)
