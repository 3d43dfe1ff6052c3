"""The boxes that the scan tries: runs of quantile bins on one feature or two.

A *run* is one or more neighbouring bins of a feature, so k bins have k (k + 1) / 2 runs. A *table*
is a feature, or a pair of them, and a *box* has one run on each feature of its table. The points
are summed once into a table's bins, and a matrix product then gives the sums over all its boxes.

`tables` is always an array of features' positions, of shape (tables, 1) or (tables, 2).
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from harness.base.arrays import Array, row_blocks
from harness.base.feature import DateFeature, Feature
from harness.base.wording import roundest
from harness.trust.places import Side
from harness.trust.scan.tallies import Tallies

_FINE_BINS = 16
_COARSE_BINS = _FINE_BINS // 2
_VALUES_PER_BLOCK = 15_000


@dataclass(frozen=True)
class BinRun:
    """The values of one feature in bins `first` to `last` of a grid."""

    feature: int
    first: int
    last: int


class BinGrid:
    """Up to `size` quantile bins on each feature. Missing values lie in no bin.

    bins: (features, points), with `size` for a missing value.
    gaps: for each feature, (cuts, 2): the data's values on either side of each cut.
    is_run: (features, runs). Ties leave a feature fewer bins, so this marks the runs that exist
        on it and leave some bin out.
    """

    def __init__(self, size: int, bins: Array, gaps: list[Array]) -> None:
        self.size = size
        self.bins = bins
        self.gaps = gaps

        self._first_bin, self._last_bin, self._run_holds_bin = _runs(size)

        n_cuts = np.array([len(feature_gaps) for feature_gaps in gaps])[:, None]
        exists = self._last_bin <= n_cuts
        leaves_a_bin_out = self._last_bin - self._first_bin < n_cuts
        self.is_run = exists & leaves_a_bin_out

    def entries_per_table(self, tables: Array) -> int:
        """How many entries each table has in `sums`: one for each run, or pair of runs."""
        return len(self._first_bin) ** tables.shape[1]

    def blocks(self, tables: Array) -> Iterator[Array]:
        """`tables` in blocks of bounded memory."""
        values_per_table = max(self.bins.shape[1], self.entries_per_table(tables))
        step = max(1, _VALUES_PER_BLOCK // values_per_table)
        return (tables[start : start + step] for start in range(0, len(tables), step))

    def tallies(self, terms: Sequence[Array]) -> Tallies:
        """The terms, each with one number a point, ready for `sums`."""
        return Tallies(self.bins, self.size + 1, terms)

    def sums(self, tables: Array, tallies: Tallies) -> Array:
        """The count of points in every run, or pair of runs, of each table, and each term's sum.

        The shape is (1 + terms, entries).
        """
        n_tables, dimensions = tables.shape
        n_bins = self.size + 1  # with that of the missing values
        by_cell = np.stack([tallies.of(table) for table in tables.tolist()], axis=1)

        by_run = by_cell.reshape(-1, n_bins) @ self._run_holds_bin.T  # of the last feature
        if dimensions == 2:
            by_run = self._run_holds_bin @ by_run.reshape(len(by_cell) * n_tables, n_bins, -1)
        return by_run.reshape(len(by_cell), -1)

    def is_box(self, tables: Array) -> Array:
        """Which entries of `sums` are boxes, in that all their runs exist."""
        on_first = self.is_run[tables[:, 0]]
        if tables.shape[1] == 1:
            return on_first.ravel()
        on_second = self.is_run[tables[:, 1]]
        return (on_first[:, :, None] & on_second[:, None, :]).ravel()

    def runs_of(self, tables: Array, entry: int) -> list[BinRun]:
        """The box that one entry of `sums` stands for."""
        n_tables, dimensions = tables.shape
        runs_on_each_side = (len(self._first_bin),) * dimensions
        table, *runs = np.unravel_index(entry, (n_tables, *runs_on_each_side))
        return [
            BinRun(int(feature), int(self._first_bin[run]), int(self._last_bin[run]))
            for feature, run in zip(tables[table], runs, strict=True)
        ]

    def inside(self, runs: Sequence[BinRun]) -> Array:
        """A mask of the points that lie in all these runs."""
        is_inside = np.ones(self.bins.shape[1], bool)
        for run in runs:
            bins = self.bins[run.feature]
            is_inside &= (bins >= run.first) & (bins <= run.last)
        return is_inside

    def side(self, run: BinRun, feature: Feature, column: Array) -> Side:
        """A run in its feature's units, with the roundest ends that select the same points."""
        gaps = self.gaps[run.feature].tolist()
        low = roundest(*gaps[run.first - 1]) if run.first > 0 else -math.inf
        high = roundest(*gaps[run.last]) if run.last < len(gaps) else math.inf
        return Side(feature.name, low, high, spoken=self._spoken_ends(run, feature, column))

    def _spoken_ends(self, run: BinRun, feature: Feature, column: Array) -> list[float]:
        """A run's ends for `describe_side`. Its "a to b" includes a, but its "above a" does not."""
        values = column[self.inside([run])]
        if values.min() == values.max():
            return [float(values[0]), float(values[0])]

        def spoken(included: float, excluded: float) -> float:
            # A round number of days is no round date, so dates are named as they occur.
            return included if isinstance(feature, DateFeature) else roundest(included, excluded)

        gaps = self.gaps[run.feature].tolist()
        high = spoken(*gaps[run.last]) if run.last < len(gaps) else math.inf
        if run.first == 0:
            return [-math.inf, high]
        last_below, first_inside = gaps[run.first - 1]
        if high == math.inf:
            return [spoken(last_below, first_inside), high]
        return [spoken(first_inside, last_below), high]


@cache
def _runs(size: int) -> tuple[Array, Array, Array]:
    """Each run's first and last bin, and a 1 for each bin that it holds: (runs, size + 1)."""
    first_bin, last_bin = np.triu_indices(size)
    every_bin = np.arange(size + 1)
    holds = (first_bin[:, None] <= every_bin) & (every_bin <= last_bin[:, None])
    return first_bin, last_bin, holds.astype(float)


def quantile_grids(x: Array) -> tuple[BinGrid, BinGrid]:
    """For `x`, (points, features): the grid of 16 bins for single features, and of 8 for pairs."""
    n_points, n_features = x.shape
    fine_bins = np.empty((n_features, n_points), np.uint8)
    coarse_bins = np.empty((n_features, n_points), np.uint8)
    fine_gaps = []
    coarse_gaps = []
    for feature in range(n_features):
        column = np.ascontiguousarray(x[:, feature])
        is_missing = np.isnan(column)
        ordered = np.sort(column)[: n_points - np.count_nonzero(is_missing)]  # NaN sorts last
        ranks = _cut_ranks(ordered)

        fine_gaps.append(_gaps_at(ranks, ordered))
        fine_bins[feature] = _bins_of(column, fine_gaps[feature])
        fine_bins[feature][is_missing] = _FINE_BINS

        coarse_gaps.append(_gaps_at(ranks[1::2], ordered))
        coarse_bins[feature] = _bins_of(column, coarse_gaps[feature])
        coarse_bins[feature][is_missing] = _COARSE_BINS

    fine = BinGrid(_FINE_BINS, fine_bins, fine_gaps)
    coarse = BinGrid(_COARSE_BINS, coarse_bins, coarse_gaps)
    return fine, coarse


def _cut_ranks(ordered: Array) -> Array:
    """For each inner sixteenth, the nearest rank at which the sorted values change."""
    points = len(ordered)
    if not points or ordered[0] == ordered[-1]:
        return np.empty(0, int)
    targets = np.arange(1, _FINE_BINS) * points // _FINE_BINS
    # A target may lie among equal values. The cut goes before them or after, but not at an end.
    before = np.searchsorted(ordered, ordered[targets], side="left")
    after = np.searchsorted(ordered, ordered[targets], side="right")
    is_before_nearer = (before > 0) & (targets - before <= after - targets)
    return np.where(is_before_nearer | (after == points), before, after)


def _gaps_at(ranks: Array, ordered: Array) -> Array:
    """The values on either side of each distinct cut, (cuts, 2)."""
    distinct = np.array(sorted(set(ranks.tolist())), int)
    return ordered[distinct[:, None] + [-1, 0]]


def _bins_of(column: Array, gaps: Array) -> Array:
    """Each value's bin, which is the number of cuts below it."""
    last_below_cut = gaps[:, :1]
    bins = np.empty(len(column), np.uint8)
    for points in row_blocks(len(column), width=1):
        is_above = column[points] > last_below_cut
        bins[points] = is_above.view(np.uint8).sum(axis=0, dtype=np.uint8)
    return bins
