"""Search boxes on one or two columns for the one where predictions are most clearly off.

There are too many boxes for an exact test of each. So a quick screen ranks them all by a rough
-log p, here called a box's *score*, and the likeliest get the exact test. Its p-value is corrected
for all the boxes, by Bonferroni's rule. `bins.py` says what runs, tables and boxes are.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.base.feature import Feature
from harness.trust.evidence.all_views import AllViews
from harness.trust.places import Box
from harness.trust.scan.bins import BinGrid, BinRun
from harness.trust.scan.found import Found, Round
from harness.trust.scan.tallies import Tallies

FEWEST_POINTS = 20  # in any place that the scan finds, but for a label or single rows
_LEAST_FRESH = 0.75  # the share of a box that must lie outside earlier findings
_MOST_CANDIDATES = 8  # of one family, for the exact test
_CANDIDATE_ROWS = 12_000  # with many points the screen ranks well, and exact tests cost more
_PAIR_WORK = 5e8  # the most work on pairs: their number × (points + _BOX_WORK)
_BOX_WORK = 4000  # the cost of one pair's boxes, in points
_ALWAYS_PAIRED = 20  # features, however many points there are


def most_paired(points: int) -> int:
    """How many features the scan pairs up, which bounds its work. k of them give k² / 2 pairs."""
    return max(_ALWAYS_PAIRED, math.isqrt(int(2 * _PAIR_WORK / (points + _BOX_WORK))))


class _Screened(NamedTuple):
    """The boxes on some tables that are large enough to be tested. One value a box."""

    entries: Array  # their positions in `BinGrid.sums`
    absolute_scores: Array  # by the round's evidence
    scores: Array  # the least of that and of the score by its relative evidence


class _Candidate(NamedTuple):
    """A box that passed the screen: one `entry` of the sums over these `tables`."""

    score: float
    tables: Array
    entry: int


@dataclass
class BoxFamily:
    """All boxes on some `tables` of the columns of `x`, which share one part of the error rate.

    tables: (tables, 1 or 2). Each round drops those on which no box may be off.
    kind: the class of the place that is found.
    n_boxes: how many the correction counts. If 0, the first round counts them.
    """

    x: Array
    features: Sequence[Feature]
    grid: BinGrid
    tables: Array
    kind: type[Box] = Box
    n_boxes: int = 0

    def strongest(
        self, this_round: Round, share: float, error_rate: float, rival_log_p: float
    ) -> Found | None:
        """The box with the least p × boxes / `share`, if that is within the error rate.

        One that is less clear than another search's find, with `rival_log_p`, is of no use.
        """
        if not len(self.tables):
            return None
        candidates = self._candidates(this_round, needed_score=-math.log(share * error_rate))
        if not candidates:
            return None

        members = [np.flatnonzero(self.grid.inside(runs)) for runs in candidates]
        log_factor = math.log(self.n_boxes / share)
        needed = min(math.log(error_rate), rival_log_p) - log_factor
        clearest = this_round.clearest(members, needed)
        if clearest is None:
            return None

        sides = [
            self.grid.side(run, self.features[run.feature], self.x[:, run.feature])
            for run in candidates[clearest.position]
        ]
        rows = members[clearest.position]
        return Found(self.kind(sides), rows, clearest.log_p + log_factor, log_factor)

    def best_scores(self, this_round: Round) -> Array:
        """The score of each table's best box."""
        tallies = self.grid.tallies(_terms(this_round))
        best = []
        for table in self.tables:
            best.append(self._screen(this_round, table[None], tallies).scores.max(initial=0))
        return np.array(best)

    def _candidates(self, this_round: Round, needed_score: float) -> list[list[BinRun]]:
        """The boxes with the highest scores. This also updates `tables` and `n_boxes`.

        `needed_score` is the -log p that a box would need if it were the only one.
        """
        most = min(max(_CANDIDATE_ROWS // len(self.x), 1), _MOST_CANDIDATES)
        tallies = self.grid.tallies(_terms(this_round))
        candidates = []
        n_screened = 0
        promising_tables = [self.tables[:0]]
        for tables in self.grid.blocks(self.tables):
            # The boxes counted so far are a lower bound on the correction.
            log_boxes = math.log(max(n_screened, self.n_boxes, 1))
            least_score = this_round.evidence.least_screened(needed_score + log_boxes)
            entries, absolute_scores, scores = self._screen(this_round, tables, tallies)
            n_screened += len(entries)

            promising_entries = entries[absolute_scores > least_score]
            if not len(promising_entries):
                continue
            positions = promising_entries // self.grid.entries_per_table(tables)
            promising_tables.append(tables[np.flatnonzero(np.bincount(positions))])

            passing = np.flatnonzero(scores > least_score)
            highest = np.argpartition(-scores[passing], min(most, len(passing)) - 1)[:most]
            for box in passing[highest]:
                candidates.append(_Candidate(scores[box], tables, entries[box]))

        self.tables = np.concatenate(promising_tables)
        self.n_boxes = self.n_boxes or n_screened
        candidates.sort(key=lambda candidate: -candidate.score)
        return [self.grid.runs_of(best.tables, best.entry) for best in candidates[:most]]

    def _screen(self, this_round: Round, tables: Array, tallies: Tallies) -> _Screened:
        """Score the boxes on `tables` by their remaining points. `tallies` are of `_terms`."""
        sums = iter(self.grid.sums(tables, tallies))
        n_points = next(sums)
        n_fresh = n_points if this_round.is_first else next(sums)
        is_large = (n_fresh >= FEWEST_POINTS) & (n_fresh >= _LEAST_FRESH * n_points)
        entries = np.flatnonzero(self.grid.is_box(tables) & is_large)

        # Each of the two screens takes its own sums from this one iterator.
        box_sums = (total[entries] for total in sums)
        n = n_fresh[entries]
        absolute = this_round.evidence.screen(n, box_sums)
        relative = this_round.relative.screen(n, box_sums) if this_round.relative else absolute
        return _Screened(entries, absolute, np.minimum(absolute, relative))


def _terms(this_round: Round) -> list[Array]:
    """What is summed over each box, in this order.

    1. After the first round, a 1 for each remaining point.
    2. The terms of the evidence, and then of any relative evidence, at the remaining points.
    """
    terms = this_round.evidence.terms
    if this_round.relative:
        terms = terms + this_round.relative.terms
    if this_round.is_first:
        return terms
    remaining = this_round.remaining.astype(float)
    return [remaining, *(term * remaining for term in terms)]


def single_columns(
    x: Array, features: Sequence[Feature], grid: BinGrid, kind: type[Box]
) -> BoxFamily:
    """The boxes on each column that varies. There are none if the points are too few."""
    has_boxes = grid.is_run.any(axis=1) & (len(x) > FEWEST_POINTS)
    return BoxFamily(x, features, grid, tables=np.flatnonzero(has_boxes)[:, None], kind=kind)


def column_pairs(singles: BoxFamily, grid: BinGrid, evidence: AllViews) -> BoxFamily:
    """The boxes on each pair of the columns of `singles`; of too many, those that look worst."""
    columns = singles.tables[:, 0]
    most = most_paired(len(singles.x))
    n_boxes = 0
    if len(columns) > most:
        # The data choose the columns, so the correction must count the boxes of all pairs.
        runs = grid.is_run[columns].sum(axis=1)
        n_boxes = int(runs.sum() ** 2 - (runs**2).sum()) // 2

        first_round = Round(evidence, relative=None, remaining=np.ones(len(singles.x), dtype=bool))
        worst_first = np.argsort(-singles.best_scores(first_round), kind="stable")
        columns = np.sort(columns[worst_first[:most]])

    first, second = np.triu_indices(len(columns), 1)
    tables = np.column_stack([columns[first], columns[second]])
    return BoxFamily(singles.x, singles.features, grid, tables, n_boxes=n_boxes)
