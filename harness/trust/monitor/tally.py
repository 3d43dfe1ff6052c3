"""What became of the rows of a stream: counts for all of them, and more for the latest."""

from collections import Counter
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Self

import numpy as np

from harness.base.arrays import Array
from harness.base.records import Record
from harness.trust.monitor.rounds import ROUND

_LATEST = 1000  # rows
_LEAST_WATCHED_SHARE = 0.05  # of the latest rows with a target; with less, a monitor is blind


class Fate(IntEnum):
    """What becomes of a row: the first of these that holds. `docs/monitor.md` explains each.

    The numbers are stored, so they must not change.
    """

    OUTSIDE = 0
    WITHOUT_TARGET = 1
    BEYOND_RANGE = 2
    KNOWN_FAULTS = 3
    LATE_IN_GROUP = 4
    WATCHED = 5


@dataclass(frozen=True, kw_only=True)
class Tally(Record):
    """How many rows have met each `Fate`, under its name."""

    outside: int = 0
    without_target: int = 0
    beyond_range: int = 0
    known_faults: int = 0
    late_in_group: int = 0
    watched: int = 0

    @property
    def rows(self) -> int:
        return sum(self.stored_fields().values())

    def plus(self, fates: Array) -> Self:
        """The tally after further rows, which met these fates."""
        counts = self.stored_fields()
        for fate in Fate:
            counts[fate.name.lower()] += int(np.count_nonzero(fates == fate))
        return replace(self, **counts)


@dataclass(frozen=True, eq=False, kw_only=True)
class LatestRows(Record):
    """How the stream is now, which a long past would hide in the tally.

    fates: of the last 1,000 rows that came with a target.
    reasons: for each of the last 1,000 rows, why it was outside, or ''.
    """

    fates: Array = field(default_factory=lambda: np.zeros(0, dtype=np.int8))
    reasons: list[str] = field(default_factory=list)

    def after(self, fates: Array, has_target: Array, reasons: Array) -> "LatestRows":
        """The latest rows after a batch. Each argument has one value for each of its rows."""
        all_fates = np.append(self.fates, fates[has_target].astype(np.int8))
        all_reasons = self.reasons + reasons[-_LATEST:].tolist()
        return LatestRows(fates=all_fates[-_LATEST:], reasons=all_reasons[-_LATEST:])

    @property
    def watched(self) -> int:
        return int(np.count_nonzero(self.fates == Fate.WATCHED))

    @property
    def are_unwatched(self) -> bool:
        """Whether targets come, and yet hardly any prediction is tested."""
        rows = len(self.fates)
        return rows >= ROUND and self.watched < _LEAST_WATCHED_SHARE * rows

    @property
    def commonest_fate(self) -> Fate:
        return Fate(int(np.bincount(self.fates).argmax()))

    @property
    def commonest_reason(self) -> tuple[str, int]:
        """The commonest reason for being outside, and for how many rows it holds."""
        counts = Counter(reason for reason in self.reasons if reason)
        return counts.most_common(1)[0] if counts else ("", 0)
