"""How far a task's repeats are independent, which its standard errors and tests must allow for."""

import math

import numpy as np

from harness.base.arrays import Array
from harness.results.storage.schema import TaskRecord
from harness.stats.estimates import mean_and_error


class Repeats:
    """The repeats of one task. Values come one a repeat, in that order, with NaN for a gap.

    On a `shifted_set`, repeats have the same data if that set has the same rows in them, as when
    they hold out the same gap.

    distinct: how many different sets of data they have.
    have_copies: whether some have the same data.
    differ_by_seed_alone: whether there are several, and all have the same data.
    """

    def __init__(self, task: TaskRecord, indices: list[int], shifted_set: str = "") -> None:
        self._task = task
        self.shifted_set = shifted_set
        self.indices = indices

        digests = dict(enumerate(task.data_digests))
        if shifted_set:
            records = task.shifted_by_repeat(shifted_set)
            digests = {repeat: record.rows_digest for repeat, record in records.items()}
        self._digests = np.array([digests.get(index, str(index)) for index in indices])

        self.distinct = len(set(self._digests))
        self.have_copies = self.distinct < len(indices)
        self.differ_by_seed_alone = self.have_copies and self.distinct == 1

    @property
    def overlap(self) -> float:
        """What shared training rows add to the variance of a mean (Nadeau and Bengio 2003).

        It is n_test / n_train, with n_train counted before any sampling.
        """
        task = self._task
        if not task.shares_rows:
            return 0.0
        return task.n_test / max(task.n_train, task.sampled_from, 1)

    def by_data(self, values: Array) -> Array:
        """One value for each different set of data: repeats on the same data count as one."""
        if not self.have_copies:
            return values
        means = []
        for digest in dict.fromkeys(self._digests):
            mean, _ = mean_and_error(values[self._digests == digest])
            means.append(mean)
        return np.array(means)

    def standard_error(self, values: Array) -> float:
        """The standard error of the values' mean.

        Where all repeats have the same data, only the fits' seeds vary.
        """
        if not self.differ_by_seed_alone:
            values = self.by_data(values)
        _, plain_error = mean_and_error(values)
        count = int(np.sum(~np.isnan(values)))
        return plain_error * self.widening(count)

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
        added = self.overlap
        if shared < 1:
            added = min(shared / (1 - shared), added)
        return math.sqrt(1 + count * added)
