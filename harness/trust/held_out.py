"""The test inputs and their regions, which all methods share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from harness.base.arrays import Array
from harness.base.feature import Feature
from harness.base.records import Record
from harness.base.settings import Settings
from harness.predictives.parts.summary import Summary
from harness.stats.dependence import Dependence
from harness.stats.markers import Marker, markers_of
from harness.stats.row_sets import RowSets
from harness.trust.evidence.all_views import AllViews
from harness.trust.evidence.interface import rounded_up
from harness.trust.regions.partition import Partition, kd_partition

# By default a leaf holds up to a quarter of the points, within these two sizes.
_SMALLEST_LEAF = 40
_USUAL_LEAF = 400
_FEWEST_REGIONS = 4
_NEEDS_OF_USUAL_LEAF = 300  # where trust takes more points than this, the leaf grows
_NEEDS_MET = 0.6  # with dependent rows, it grows until trust takes at most this share of it


@dataclass(frozen=True, eq=False)
class HeldOut(Record):
    """The inputs at which predictions are tested, and what else is known of those points.

    x: (points, features), NaN where missing.
    partition: the regions, which were made from `x`.
    dependence: the groups and the time by which the points' errors may go together.
    leaf_size: that of a k-d partition, and 0 for any other.
    lines, line_word: where the points come from a table, each one's number there, and what that
        number counts.
    markers: the ids, labels and dates that the user's table has for the points.
    """

    x: Array
    features: list[Feature]
    partition: Partition
    dependence: Dependence = field(default_factory=Dependence)
    leaf_size: int = 0
    lines: Array | None = None
    line_word: str = ""
    markers: list[Marker] = field(default_factory=list)

    @classmethod
    def in_kd_regions(
        cls,
        x: Array,
        features: Sequence[Feature],
        settings: Settings,
        typical: Summary | None = None,
        dependence: Dependence | None = None,
    ) -> "HeldOut":
        """The points in k-d regions, by default large enough for a `typical` prediction's trust.

        Trust takes more points where an event is rare, or where the rows depend on each other.
        """
        dependence = dependence or Dependence()
        largest_leaf = max(math.ceil(len(x) / _FEWEST_REGIONS), _SMALLEST_LEAF)

        def with_leaf(wanted: int) -> "HeldOut":
            leaf_size = settings.leaf_size or min(wanted, largest_leaf)
            partition = kd_partition(x, leaf_size, settings.sides, features)
            return cls(x, list(features), partition, dependence, leaf_size)

        if settings.leaf_size or typical is None:
            return with_leaf(_USUAL_LEAF)

        evidence = AllViews(typical, dependence, settings)
        leaf = _USUAL_LEAF
        if evidence.points_needed > _NEEDS_OF_USUAL_LEAF:
            leaf = 2 * evidence.points_needed  # a region holds from half the leaf size to all of it

        # Dependent rows count for less, and by how much depends on the regions. So try and see.
        while True:
            held_out = with_leaf(leaf)
            if not dependence or leaf > largest_leaf:
                return held_out
            inflation = evidence.inflation_factor(RowSets(held_out.members[:-1]))
            needed = rounded_up(evidence.points_needed * float(np.median(inflation)))
            if needed <= _NEEDS_MET * leaf:
                return held_out
            leaf = 2 * max(needed, _NEEDS_OF_USUAL_LEAF + 1)

    @cached_property
    def columns(self) -> dict[str, Array]:
        """Each input's values, by its name."""
        return {feature.name: self.x[:, index] for index, feature in enumerate(self.features)}

    @cached_property
    def all_markers(self) -> list[Marker]:
        """The table's markers or, without any, those of the groups and the time."""
        return self.markers or markers_of(self.dependence)

    @cached_property
    def region(self) -> Array:
        """Each point's region."""
        return self.partition.locate(self.x)

    @cached_property
    def members(self) -> list[Array]:
        """The rows of each region, and last all rows."""
        narrow = self.region.astype(np.min_scalar_type(self.partition.n_regions))  # sorts faster
        rows_by_region = np.argsort(narrow, kind="stable")
        ends = np.cumsum(np.bincount(self.region))[:-1]
        return [*np.split(rows_by_region, ends), np.arange(len(self.x))]

    @cached_property
    def sets(self) -> RowSets:
        """The `members`, laid end to end."""
        return RowSets(self.members)
