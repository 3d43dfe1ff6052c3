"""What a gate decides for new rows, before it is put into words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.base.arrays import Array
from harness.trust.gate.columns import GateColumns
from harness.trust.gate.corrections.interface import Estimates
from harness.trust.gate.reasons import INCONCLUSIVE, REJECTED, Reason, verdicts_of
from harness.trust.places import Place
from harness.trust.regions.partition import Partition


@dataclass(frozen=True, kw_only=True)
class Decisions:
    """What was decided about some rows. Each array has one value a row, and -1 means none.

    applying: for each reason to deny trust, a mask of the rows that it applies to.
    region: the position of the region that it lies in.
    finding: the position of the first faulty place that it lies in.
    beyond: the position of a column in which it lies beyond the evaluated range.
    """

    applying: dict[Reason, Array]
    region: Array
    finding: Array
    beyond: Array

    @property
    def verdict(self) -> Array:
        """For each row, a position in `VERDICTS`."""
        return verdicts_of(self.applying)


@dataclass(frozen=True, kw_only=True)
class ModelDecisions(Decisions):
    """Decisions about the prediction as the model made it, with its estimated faults."""

    estimates: Estimates


@dataclass(frozen=True, kw_only=True)
class RepairDecisions(Decisions):
    """Decisions about the repaired prediction, with the fault that is estimated to remain, or NaN.

    subject: the position of the output, or of the event, that has it.
    """

    subject: Array
    bias: Array
    sd_ratio: Array


def nearest_cell(partition: Partition, axes: Array) -> Array:
    """The cell of each row of `axes`. Rows beyond the partition's range join one at its edge."""
    if partition.n_regions == 1:
        return np.zeros(len(axes), dtype=int)
    return partition.locate(np.clip(axes, partition.data_low, partition.data_high))


def reasons_of_regions(verdicts: Array) -> dict[Reason, Array]:
    """The rows that their region denies trust, from the verdict of each row's region."""
    return {
        Reason.REJECTED_REGION: verdicts == REJECTED,
        Reason.UNDECIDED_REGION: verdicts == INCONCLUSIVE,
    }


def first_place(places: Sequence[Place], columns: GateColumns, values: Array) -> Array:
    """For each row, the position of the first of the `places` that holds it, or -1."""
    found = np.full(len(values), -1)
    if not places:
        return found
    filled = columns.filled(values)
    named = {feature.name: filled[:, index] for index, feature in enumerate(columns.features)}
    for index, place in enumerate(places):
        found[(found < 0) & place.contains(named)] = index
    return found
