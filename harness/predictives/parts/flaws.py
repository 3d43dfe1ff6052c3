"""Rows that hold no valid prediction, such as one with a negative sd.

A form notes them and raises nothing, because a gate must answer the other rows of the batch.
Whatever would score such a prediction, or compute from it, raises the flaw's message.
"""

from dataclasses import dataclass, replace

import numpy as np

from harness.base.arrays import Array


@dataclass(frozen=True)
class Flaw:
    """A rule that some rows break.

    is_in_row: a mask of those rows, shape (points,).
    rule: what must hold, such as "mean must be finite".
    message: for an error. It names the first of the rows, and the cure.
    """

    is_in_row: Array
    rule: str
    message: str

    def take(self, rows: Array) -> "Flaw":
        return replace(self, is_in_row=self.is_in_row[rows])


def stand_ins(is_invalid: Array) -> Array:
    """For each row, the index of a valid one: its own, or else the first.

    A prediction that is taken at these rows lets no later step meet a NaN.
    """
    return np.where(is_invalid, is_invalid.argmin(), np.arange(len(is_invalid)))
