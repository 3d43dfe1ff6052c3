"""The sets of rows in which the bets are placed, so that an alarm can say where."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.base.arrays import Array
from harness.base.feature import Feature, describe_side
from harness.base.wording import roundest

ALL_ROWS = "all rows"
_ROUNDING = 0.03  # of the distance between the quartiles: a cut moves this far to be a round number
_SHARE_OF_ALL_ROWS = 0.5  # of the wealth


@dataclass(frozen=True)
class ColumnEnd:
    """The rows whose value in one of the gate's columns is above a `cut`, or up to it."""

    column: int
    feature: Feature
    cut: float
    is_above: bool

    def __str__(self) -> str:
        if self.is_above:
            return describe_side(self.feature, self.cut, math.inf)
        return describe_side(self.feature, -math.inf, self.cut)


def outer_quartiles(
    column: int, feature: Feature, quartiles: Array, values: Array
) -> list[ColumnEnd]:
    """The lowest and the highest quarter of a column, as nearly as ties allow.

    `values` are some of the column's quantiles, from near its least to near its largest.
    """
    below_largest = values[values < values.max()]
    if not len(below_largest):
        return []
    if feature.level is not None:  # a 0/1 input for one label
        cuts = [0.5, 0.5]
    else:
        room = _ROUNDING * float(np.ptp(quartiles) or np.ptp(values))
        # A cut at the largest value would leave nothing above it.
        unrounded = np.minimum(quartiles, below_largest.max()).tolist()
        cuts = [roundest(cut, min(cut + room, float(values.max()))) for cut in unrounded]
    return [
        ColumnEnd(column, feature, cuts[0], is_above=False),
        ColumnEnd(column, feature, cuts[1], is_above=True),
    ]


@dataclass(frozen=True)
class Cells:
    """All rows, the `sides` of the columns, and the gate's own `regions`, which are given in words.

    A gate with one region has none here, since that is all rows.
    """

    sides: Sequence[ColumnEnd]
    regions: Sequence[str]

    @property
    def names(self) -> list[str]:
        return [ALL_ROWS, *map(str, self.sides), *self.regions]

    @property
    def shares(self) -> Array:
        """Each cell's share of the wealth: half for all rows, and the rest in equal parts."""
        others = len(self.sides) + len(self.regions)
        if not others:
            return np.ones(1)
        return np.r_[_SHARE_OF_ALL_ROWS, np.full(others, (1 - _SHARE_OF_ALL_ROWS) / others)]

    def membership(self, values: Array, region: Array) -> Array:
        """A mask, (rows, cells), of the cells that hold each row.

        `values` holds the gate's columns, and `region` each row's. A missing value is on no side.
        """
        by_side = values[:, [side.column for side in self.sides]]
        cuts = np.array([side.cut for side in self.sides])
        is_above = np.array([side.is_above for side in self.sides], dtype=bool)
        on_side = np.where(is_above, by_side > cuts, by_side <= cuts)
        in_region = region[:, None] == np.arange(len(self.regions))
        return np.column_stack([np.ones(len(values), dtype=bool), on_side, in_region])
