"""What the scan's searches share: the round that they are given, and what they hand back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.stats.row_sets import RowSets
from harness.trust.evidence.all_views import AllViews
from harness.trust.places import Place


@dataclass(frozen=True)
class Found:
    """A place that is off, with its `rows`.

    log_p: of the hypothesis that the place is calibrated, corrected for the search.
    log_factor: what to add to the log p of any other claim about it, to correct that likewise.
    """

    place: Place
    rows: Array
    log_p: float
    log_factor: float


class Clearest(NamedTuple):
    """Which of some sets of rows is most clearly off, and its log p, uncorrected."""

    position: int
    log_p: float


@dataclass(frozen=True)
class Round:
    """One round of the search, among the `remaining` points that no earlier finding holds.

    Where these are off as a whole, `relative` is their evidence with that fault taken out. A place
    must then stand out in both, so that a slight overall fault neither hides nor invents one.
    """

    evidence: AllViews
    relative: AllViews | None
    remaining: Array

    @property
    def is_first(self) -> bool:
        return bool(self.remaining.all())

    def clearest(self, members: list[Array], needed: float) -> Clearest | None:
        """The set of rows that is most clearly off, if its log p is at most `needed`.

        A set must be off in full, and on its remaining rows alone: its p is its tests' largest.
        """
        fresh_members = [rows[self.remaining[rows]] for rows in members]
        # The test that is hardest to pass comes first, and spares the others.
        tests = []
        if self.relative:
            tests.append((self.relative, fresh_members))
        tests.append((self.evidence, fresh_members))
        if not self.is_first:
            tests.append((self.evidence, members))

        log_p = np.full(len(members), -np.inf)
        for evidence, sets in tests:
            passing = np.flatnonzero(log_p <= needed)
            if len(passing):
                test_log_p = evidence.off(RowSets([sets[index] for index in passing]))
                log_p[passing] = np.maximum(log_p[passing], test_log_p)

        best = int(log_p.argmin())
        return Clearest(best, float(log_p[best])) if log_p[best] <= needed else None
