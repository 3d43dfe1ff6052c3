"""How far a task's repeats are independent, which its standard errors and tests must allow for."""

import math

import numpy as np

from harness.base.arrays import Array
from harness.report.content.comparison import MIN_REPEATS, mean_and_error
from harness.results.schema import TaskRecord


class Repeats:
    """The repeats of one task. Values come one a repeat, in that order, with NaN for a gap."""

    def __init__(self, task: TaskRecord, indices: list[int]) -> None:
        self._task = task
        digests = dict(enumerate(task.data_digests))
        self._data = np.array([digests.get(index, str(index)) for index in indices])
        self.distinct = len(set(self._data))
        self.have_copies = self.distinct < len(indices)

    @property
    def overlap(self) -> float:
        """What shared training rows add to the variance of a mean (Nadeau and Bengio 2003)."""
        task = self._task
        return task.n_test / max(task.n_train, task.sampled_from, 1) if task.shares_rows else 0

    def by_data(self, values: Array) -> Array:
        """One value for each different set of data: repeats on the same data count as one."""
        if not self.have_copies:
            return values
        groups = (values[self._data == data] for data in dict.fromkeys(self._data))
        return np.array([mean_and_error(group)[0] for group in groups])

    def standard_error(self, values: Array) -> float:
        """Of the mean. Where all repeats have the same data, only the fits' seeds vary."""
        if self.distinct > 1:
            values = self.by_data(values)
        count = int((~np.isnan(values)).sum())
        return mean_and_error(values)[1] * self.widening(count)

    def widening(self, count: int) -> float:
        """The factor on the plain standard error of `count` repeats that share test rows.

        A score is a mean over test rows, so two repeats that share a part r of them correlate by
        r. The variance of the mean is then (1/count + r/(1 - r)) s², and does not fall to 0 as a
        table is shuffled again. The folds of one shuffle have r = 0. For random splits this is
        Nadeau and Bengio's formula, which also stands in where r nears 1.
        """
        shares = self._task.shared_test_rows[:count]
        if not shares or self.distinct == 1:
            return 1.0
        shared = shares[-1]
        added = self.overlap if shared >= 1 else min(shared / (1 - shared), self.overlap)
        return math.sqrt(1 + count * added)

    @property
    def error_is_over(self) -> str:
        """Completes "standard error over ..."."""
        if self.distinct == 1:
            return "the fits' seeds, since all repeats have the same data"
        if self.widening(self.distinct) > 1:
            return "the repeats, allowing for the test rows that they share"
        return "the repeats with different data" if self.have_copies else "the repeats"

    @property
    def why_untested(self) -> str:
        condition = " on different data" if self.have_copies else ""
        return f"a test takes {MIN_REPEATS} repeats{condition}"
