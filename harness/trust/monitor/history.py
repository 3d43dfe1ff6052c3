"""The evidence over time, for a monitor's plot, in a fixed amount of memory."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.base.arrays import Array
from harness.base.records import Record
from harness.trust.monitor.rounds import ROUND

_SLOTS = 512


@dataclass(frozen=True, eq=False)
class History(Record):
    """Each cell's largest log evidence in each stretch of `step` rows, (slots, cells).

    A slot in which no round ended holds -inf. When the slots run out, neighbours are merged.
    """

    log_evidence: Array
    step: int

    @classmethod
    def empty(cls, cells: int) -> Self:
        return cls(np.full((_SLOTS, cells), -np.inf, dtype=np.float32), ROUND)

    def after(self, ends: Array, log_evidence: Array) -> "History":
        """The history with the evidence, (rounds, cells), of rounds that ended at `ends` rows."""
        slots = self.log_evidence.copy()
        step = self.step
        while ends[-1] > step * _SLOTS:
            merged = np.maximum(slots[::2], slots[1::2])
            slots = np.concatenate([merged, np.full_like(merged, -np.inf)])
            step *= 2
        np.maximum.at(slots, (ends - 1) // step, log_evidence.astype(np.float32))
        return History(slots, step)

    def curves(self) -> tuple[Array, Array]:
        """The row count at the end of each slot that was filled, and the log evidence there."""
        filled = np.flatnonzero(np.isfinite(self.log_evidence[:, 0]))
        return (filled + 1) * self.step, self.log_evidence[filled].astype(float)
