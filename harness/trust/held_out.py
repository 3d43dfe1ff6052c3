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

_USUAL_LEAF, _SMALLEST_LEAF = 400, 40
_NEEDS_OF_USUAL_LEAF = 300


@dataclass(frozen=True, eq=False)
class HeldOut(Record):
    """Inputs `x`, NaN where missing, with a partition that was made from them.

    `leaf_size` is that of a k-d partition, and 0 for any other. Where the points come from a
    table, `lines` holds each one's number there, and `line_word` what that counts. `markers` are
    the ids, labels and dates that the user's table has for the points.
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
        """By default the regions are large enough for a `typical` prediction to earn trust.

        That takes more points where an event is rare, or where the rows depend on each other.
        """
        dependence = dependence or Dependence()

        def with_leaf(most: int) -> "HeldOut":
            size = settings.leaf_size or min(max(math.ceil(len(x) / 4), _SMALLEST_LEAF), most)
            partition = kd_partition(x, size, settings.sides, features)
            return cls(x, list(features), partition, dependence, size)

        if settings.leaf_size or typical is None:
            return with_leaf(_USUAL_LEAF)
        evidence, leaf = AllViews(typical, dependence, settings), _USUAL_LEAF
        needed = evidence.points_needed
        while True:
            # A region holds from half the leaf size to all of it.
            leaf = max(leaf, 2 * needed if needed > _NEEDS_OF_USUAL_LEAF else 0)
            held_out = with_leaf(leaf)
            if not dependence or held_out.leaf_size < leaf:
                return held_out
            inflation = evidence.inflation_factor(RowSets(held_out.members[:-1]))
            needed = rounded_up(evidence.points_needed * float(np.median(inflation)))
            if needed <= 0.6 * leaf:
                return held_out
            needed = max(needed, _NEEDS_OF_USUAL_LEAF + 1)

    @cached_property
    def columns(self) -> dict[str, Array]:
        return {feature.name: self.x[:, index] for index, feature in enumerate(self.features)}

    @cached_property
    def all_markers(self) -> list[Marker]:
        """Without any from a table, those of the groups and the time."""
        return self.markers or markers_of(self.dependence)

    @cached_property
    def region(self) -> Array:
        """Each point's region."""
        return self.partition.locate(self.x)

    @cached_property
    def members(self) -> list[Array]:
        """The rows of each region, and last all rows."""
        narrow = self.region.astype(np.min_scalar_type(self.partition.n_regions))  # sorts faster
        ends = np.cumsum(np.bincount(self.region))[:-1]
        return [*np.split(np.argsort(narrow, kind="stable"), ends), np.arange(len(self.x))]
