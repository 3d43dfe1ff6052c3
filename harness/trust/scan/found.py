"""What the scan's searches share: the round that they are given, and what they hand back."""

from dataclasses import dataclass
from functools import cached_property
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

    @cached_property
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
        if sum(map(len, fresh_members)) < sum(map(len, members)):
            tests.append((self.evidence, members))

        (first_evidence, first_sets), *further_tests = tests
        log_p = first_evidence.off(RowSets(first_sets))

        def finish(positions: Array, needed: float) -> None:
            """Make the further tests of those of these sets that may yet reach `needed`."""
            for evidence, sets in further_tests:
                passing = positions[log_p[positions] <= needed]
                if len(passing):
                    test_log_p = evidence.off(RowSets([sets[index] for index in passing]))
                    log_p[passing] = np.maximum(log_p[passing], test_log_p)

        # A further test can only raise a p. So once the leader's is known, few others can beat it.
        ranked = np.argsort(log_p)
        finish(ranked[:1], needed)
        finish(ranked[1:], min(needed, log_p[ranked[0]]))

        best = int(log_p.argmin())
        return Clearest(best, float(log_p[best])) if log_p[best] <= needed else None
