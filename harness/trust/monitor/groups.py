"""Let each group place one bet, even where its rows are spread over many batches.

A bet is made of m rows, where m is the usual size of a group. So a group's first m rows take part,
and its later ones do not.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from harness.base.arrays import Array
from harness.base.records import Record

# A group is forgotten between one and two such stretches after its first row. That bounds the
# memory, and lets a group that stays for ever, such as a site, bet again.
STRETCH = 25_000
NO_GROUP = 0


@dataclass(frozen=True, eq=False, kw_only=True)
class RecentGroups(Record):
    """The groups that were first seen lately.

    keys: hashes of their labels, sorted.
    counts: how many rows each has had.
    is_old: whether it was first seen in the stretch before this one.
    rows: how many rows there were in all.
    """

    keys: Array
    counts: Array
    is_old: Array
    rows: int

    @classmethod
    def empty(cls) -> Self:
        return cls(
            keys=np.zeros(0, dtype=np.uint64),
            counts=np.zeros(0, dtype=np.int32),
            is_old=np.zeros(0, dtype=bool),
            rows=0,
        )

    def after(self, keys: Array) -> tuple["RecentGroups", Array]:
        """The groups after further rows, and for each row how many of its group came before it.

        A row whose key is `NO_GROUP` is a group of its own.
        """
        groups = self
        earlier = np.zeros(len(keys), dtype=int)
        start = 0
        while start < len(keys):
            end = start + STRETCH - groups.rows % STRETCH
            groups, earlier[start:end] = groups._after_part_of_stretch(keys[start:end])
            if groups.rows % STRETCH == 0:
                groups = groups._aged()
            start = end
        return groups, np.where(keys == NO_GROUP, 0, earlier)

    def _after_part_of_stretch(self, keys: Array) -> tuple["RecentGroups", Array]:
        """The same as `after`, for rows that all lie in the present stretch."""
        distinct = np.unique(keys)
        slots = np.searchsorted(self.keys, distinct)
        is_new = np.searchsorted(self.keys, distinct, side="right") == slots
        all_keys = np.insert(self.keys, slots[is_new], distinct[is_new])
        counts = np.insert(self.counts, slots[is_new], 0)
        is_old = np.insert(self.is_old, slots[is_new], False)

        group = np.searchsorted(all_keys, keys)
        earlier_in_part = pd.Series(group).groupby(group).cumcount().to_numpy()
        earlier = counts[group] + earlier_in_part
        np.add.at(counts, group, 1)
        rows = self.rows + len(keys)
        return RecentGroups(keys=all_keys, counts=counts, is_old=is_old, rows=rows), earlier

    def _aged(self) -> "RecentGroups":
        """The groups at the end of a stretch: the old ones are forgotten, and the rest are old."""
        is_kept = ~self.is_old
        return RecentGroups(
            keys=self.keys[is_kept],
            counts=self.counts[is_kept],
            is_old=np.ones(np.count_nonzero(is_kept), dtype=bool),
            rows=self.rows,
        )
