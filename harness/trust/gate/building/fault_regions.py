"""Cut the rows into regions along their learned faults."""

import numpy as np
from scipy.special import ndtr, ndtri

from harness.base.arrays import Array
from harness.base.settings import Settings
from harness.stats.row_sets import RowSets
from harness.trust.evidence.all_views import AllViews
from harness.trust.held_out import HeldOut
from harness.trust.regions.partition import Partition, kd_partition

_MOST_REGIONS = 24
_SIZES_TRIED = 8
_KEPT_TRUST = 0.96  # of the most rows that any size of region would get trusted
_NEEDED_MARGIN = 2.6  # in standard errors, of a perfect region with the points that trust takes


def cut_regions(axes: Array, evidence: AllViews, settings: Settings) -> Partition:
    """The smallest regions that would cost little trust, if the estimates are right.

    `axes` is (rows, axes): the learned faults, where the tolerance is 1.
    """
    if settings.leaf_size:
        return kd_partition(axes, settings.leaf_size, sides="raw")

    largest = len(axes) - 1
    smallest = min(max(2 * len(axes) / _MOST_REGIONS, 2 * evidence.points_needed), largest)
    leaf_sizes = np.unique(np.geomspace(smallest, largest, _SIZES_TRIED).astype(int)).tolist()
    partitions = [kd_partition(axes, leaf_size, sides="raw") for leaf_size in leaf_sizes]

    trust = np.array([_expected_trust(axes, cut, evidence, settings) for cut in partitions])
    costs_little = trust >= _KEPT_TRUST * trust.max()
    return partitions[int(np.argmax(costs_little))]


def _expected_trust(
    axes: Array, partition: Partition, evidence: AllViews, settings: Settings
) -> float:
    """How many rows would be trusted, by the power of each region's test."""
    sets = RowSets(members_of(axes, partition))
    mean_by_axis = [sets.mean(axis[sets.rows]) for axis in axes.T]
    faults = np.abs(mean_by_axis).max(axis=0)
    effective_rows = sets.sizes / evidence.inflation_factor(sets)
    room = np.maximum(1 - faults, 0)
    margin = _NEEDED_MARGIN * room * np.sqrt(effective_rows / evidence.points_needed)
    return float(sets.sizes @ ndtr(margin + ndtri(settings.error_rate)))


def members_of(axes: Array, partition: Partition) -> list[Array]:
    """The positions of the rows in each region."""
    return HeldOut(axes, [], partition).members[:-1]
