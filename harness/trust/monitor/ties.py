"""How a gate's evaluated rows depended on each other, which new rows are taken to do as well."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from harness.base.arrays import Array
from harness.base.records import Record
from harness.predictives.parts.summary import Summary
from harness.stats.dependence import Correlations, Dependence
from harness.stats.markers import Labelling, Marker
from harness.stats.row_sets import RowSets
from harness.trust.monitor.serial import with_margin

_LARGEST_RESIDUAL = 3.0  # larger ones are clipped before their dependence is measured


@dataclass(frozen=True, kw_only=True)
class RowTies(Record):
    """The evaluated rows' groups and series, as a few numbers. It holds no group's label.

    rows: how many were evaluated.
    group_columns: the user's columns that tell the groups apart, if they have names.
    median_group: the size of the median group.
    usual_group: the mean size of a row's group.
    serial_inflation: how many rows of the series counted as one.
    """

    rows: int
    group_columns: list[str] = field(default_factory=list)
    median_group: int = 1
    usual_group: float = 1.0
    serial_inflation: float = 1.0

    @classmethod
    def measured(cls, summary: Summary, dependence: Dependence, markers: Sequence[Marker]) -> Self:
        """The ties of the evaluated rows, from their groups and their errors over time."""
        ties = cls(rows=len(summary.points["y"]))
        if dependence.groups is not None:
            _, sizes = np.unique(dependence.groups, return_counts=True)
            ties = replace(
                ties,
                group_columns=_columns_of(dependence.groups, markers),
                median_group=int(np.median(sizes)),
                usual_group=float(sizes @ sizes / sizes.sum()),
            )
        if dependence.time is not None:
            ties = replace(ties, serial_inflation=_serial_inflation(summary, dependence.time))
        return ties

    @classmethod
    def from_regions(cls, sizes: Array, effective_sizes: Array) -> Self:
        """The ties of a gate that kept only how many independent rows each region was worth.

        A region holds only a part of each group or stretch, so the regions' excesses are added up.
        """
        excess = np.maximum(sizes / effective_sizes - 1, 0)
        return cls(rows=int(sizes.sum()), serial_inflation=1 + float(excess.sum()))

    @property
    def rows_a_group(self) -> float:
        """How many rows of a group make its bet.

        Where groups can be told apart, later rows are left out. Where they cannot, every row takes
        part, and the number must allow for the large groups.
        """
        return self.median_group if self.group_columns else self.usual_group

    @property
    def rows_a_bet(self) -> float:
        """How many rows count as one. With both groups and time, the excesses add up."""
        return self.rows_a_group + float(with_margin(self.serial_inflation)) - 1

    @property
    def independent_rows(self) -> float:
        """About how many the evaluated rows were worth, were those of a group all alike."""
        return self.rows / (self.usual_group + self.serial_inflation - 1)


def _columns_of(groups: Array, markers: Sequence[Marker]) -> list[str]:
    """The columns of the marker that these groups come from, if any."""
    for marker in markers:
        if isinstance(marker, Labelling) and np.array_equal(marker.values, groups):
            return list(marker.names)
    return []


def _serial_inflation(summary: Summary, time: Array) -> float:
    """How many rows of the series count as one, in the errors or their squares if that is more."""
    residuals = []
    for view in summary.views:
        if not view.is_aside:
            residual = np.nan_to_num(1.0 * view.residual(summary.points))
            residual = np.clip(residual, -_LARGEST_RESIDUAL, _LARGEST_RESIDUAL)
            residuals += [residual, residual**2]
    correlations = Correlations(Dependence(time=time), residuals, np.ones(len(time), dtype=bool))
    all_rows = RowSets([np.arange(len(time))])
    return float(correlations.inflation(all_rows).factor[0])
