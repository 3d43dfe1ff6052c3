"""A gate as it is stored, and what it decides for new rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from harness.base.arrays import Array
from harness.base.records import Record
from harness.predictives import Predictive, Quantiles
from harness.trust.gate.columns import GateColumns
from harness.trust.gate.corrections.interface import Correction, Estimates
from harness.trust.gate.crossing import CrossingLimit
from harness.trust.gate.decisions import (
    ModelDecisions,
    first_place,
    nearest_cell,
    reasons_of_regions,
)
from harness.trust.gate.input_support import InputSupport
from harness.trust.gate.reasons import Reason
from harness.trust.gate.remaining_faults import RepairedRows
from harness.trust.places import Place
from harness.trust.regions.partition import Partition

_APART = 1e3  # so long a side that the first cut parts the rows beyond the tolerance from the rest

# The repair that a gate makes, which is one of the first two; or else why it makes none.
Repair = Literal["local", "overall", "nothing to mend", "too few rows", "harmful"]


@dataclass(frozen=True, eq=False, kw_only=True)
class LearnedGate(Record):
    """What a gate knows of the model's own predictions, and how it repairs them.

    input_support: None without inputs, or with too few rows.
    partition: cuts the correction's estimates into regions, along their `region_axes`.
    verdicts: for each region, a position in `VERDICTS`. Rows that taught it nothing gave them.
    second_opinion: a second correction, which saw the judging rows too. It is the more exact, but
        nothing has checked it, so it can only deny trust.
    limit: the largest estimated fault of a row that is trusted, where the tolerance is 1.
    places: where the last checks found a fault among the rows that would otherwise be trusted.
    outputs: the names of several outputs.
    crossing: how far predicted quantiles may cross. None for other forms.
    """

    columns: GateColumns
    input_support: InputSupport | None
    correction: Correction
    second_opinion: Correction | None
    limit: float
    partition: Partition
    verdicts: Array
    places: list[Place]
    outputs: list[str]
    repair: Repair
    crossing: CrossingLimit | None = None

    @property
    def repairs(self) -> bool:
        return self.repair in ("local", "overall")

    def values(self, x: Array, predictive: Predictive) -> Array:
        """The gate's columns, (rows, columns): the inputs, then what describes the prediction."""
        predicted = self.correction.columns(predictive, self.correction.target, self.outputs)
        return self.columns.joined(x, predicted)

    def decide(self, values: Array, predictive: Predictive) -> ModelDecisions:
        """Which reasons deny each row trust, as the model predicted it."""
        scores = self.columns.normal_scores(values)
        estimates = self.correction.estimate(scores, predictive)
        region = nearest_cell(self.partition, region_axes(estimates, self.limit))
        if self.second_opinion:
            second = self.second_opinion.estimate(scores, predictive)
            estimates = Estimates.gravest([estimates, second])

        finding = first_place(self.places, self.columns, values)
        beyond = self.columns.first_beyond(values)
        applying = {
            **self.reasons_outside(values, predictive, beyond),
            **reasons_of_regions(self.verdicts[region]),
            Reason.OWN_ESTIMATE: estimates.size > self.limit,
            Reason.FAULTY_PLACE: finding >= 0,
        }
        return ModelDecisions(
            applying=applying, region=region, finding=finding, beyond=beyond, estimates=estimates
        )

    def reasons_outside(
        self, values: Array, predictive: Predictive, beyond: Array
    ) -> dict[Reason, Array]:
        """A mask for each way in which rows are unlike the evaluated ones, which no repair changes.

        `beyond` is as from `GateColumns.first_beyond`.
        """
        applying = {Reason.BEYOND_RANGE: beyond >= 0}
        if self.input_support:
            inputs = self.columns.filled(values[:, : len(self.columns.inputs)])
            applying[Reason.EMPTY_SPACE] = self.input_support.is_empty_at(inputs)
        if self.crossing and isinstance(predictive, Quantiles):
            applying[Reason.CROSSED_QUANTILES] = self.crossing.is_exceeded(predictive)
        return applying

    def repaired_rows(self, values: Array, predictive: Predictive) -> RepairedRows:
        """The repair, with what it takes to judge the result. Only for a gate that `repairs`."""
        scores = self.columns.normal_scores(values)
        return RepairedRows.by(self.correction, values, scores, predictive)

    def repaired(self, values: Array, predictive: Predictive) -> Predictive:
        """The repaired prediction. A gate that makes no repair still keeps it to the range."""
        if not self.repairs:
            return self.correction.within_range(predictive)
        return self.correction.repair(self.columns.normal_scores(values), predictive)


def region_axes(estimates: Estimates, limit: float) -> Array:
    """The coordinates, (rows, 1 + axes), along which rows are cut into regions.

    The first only says whether a row's estimated fault exceeds the `limit`.
    """
    is_beyond = estimates.size > limit
    return np.column_stack([np.where(is_beyond, _APART, 0.0), estimates.axes])
