"""Why a gate denies a row trust: one table, in which the first reason that applies decides."""

from collections.abc import Mapping
from enum import Enum, auto

import numpy as np

from harness.base.arrays import Array

VERDICTS = ("trusted", "inconclusive", "rejected", "outside")
TRUSTED, INCONCLUSIVE, REJECTED, OUTSIDE = range(len(VERDICTS))


class Reason(Enum):
    """A reason to deny a row trust. `VERDICT_BY_REASON` has their order."""

    INVALID_PREDICTION = auto()  # such as a negative sd
    FOREIGN_REPAIR = auto()  # by another gate, or for other inputs
    OTHER_CONSTANT = auto()  # another value of a column that never varied
    UNKNOWN_INPUT = auto()  # a new label, a new gap, or a cell that cannot be read
    CROSSED_QUANTILES = auto()
    BEYOND_RANGE = auto()
    EMPTY_SPACE = auto()
    FAULTY_LABEL = auto()  # or period, in a column that is no input
    OPPOSITE_FAULT = auto()  # to that of its rejected region
    REJECTED_REGION = auto()
    UNDECIDED_REGION = auto()
    OWN_ESTIMATE = auto()  # near the tolerance, or beyond it
    UNSURE_REPAIR = auto()
    FAULTY_PLACE = auto()  # that the last checks found
    MAYBE_FAULTY_LABEL = auto()  # the column that would tell was not passed


VERDICT_BY_REASON = {
    Reason.INVALID_PREDICTION: OUTSIDE,
    Reason.FOREIGN_REPAIR: OUTSIDE,
    Reason.OTHER_CONSTANT: OUTSIDE,
    Reason.UNKNOWN_INPUT: OUTSIDE,
    Reason.CROSSED_QUANTILES: OUTSIDE,
    Reason.BEYOND_RANGE: OUTSIDE,
    Reason.EMPTY_SPACE: OUTSIDE,
    Reason.FAULTY_LABEL: REJECTED,
    Reason.OPPOSITE_FAULT: INCONCLUSIVE,
    Reason.REJECTED_REGION: REJECTED,
    Reason.UNDECIDED_REGION: INCONCLUSIVE,
    Reason.OWN_ESTIMATE: INCONCLUSIVE,
    Reason.UNSURE_REPAIR: INCONCLUSIVE,
    Reason.FAULTY_PLACE: REJECTED,
    Reason.MAYBE_FAULTY_LABEL: INCONCLUSIVE,
}

# For each reason that was checked, a mask of the rows that it applies to.
Applying = Mapping[Reason, Array]


def deciding_rows(applying: Applying) -> dict[Reason, Array]:
    """The positions of the rows that each reason decides. The other rows are trusted."""
    is_open = np.ones(_row_count(applying), dtype=bool)
    decided = {}
    for reason in VERDICT_BY_REASON:
        if reason in applying and applying[reason].any():
            rows = np.flatnonzero(applying[reason] & is_open)
            is_open[rows] = False
            if len(rows):
                decided[reason] = rows
    return decided


def verdicts_of(applying: Applying) -> Array:
    """For each row, a position in `VERDICTS`."""
    verdicts = np.full(_row_count(applying), TRUSTED)
    for reason, rows in deciding_rows(applying).items():
        verdicts[rows] = VERDICT_BY_REASON[reason]
    return verdicts


def _row_count(applying: Applying) -> int:
    return len(next(iter(applying.values())))
