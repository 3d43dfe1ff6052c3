"""What a gate knows of its repaired predictions, and what it decides for new ones."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from harness.base.arrays import Array
from harness.base.records import Record
from harness.trust.gate.corrections.interface import Correction
from harness.trust.gate.decisions import (
    RepairDecisions,
    first_place,
    nearest_cell,
    reasons_of_regions,
)
from harness.trust.gate.edge_doubt import is_near_an_edge
from harness.trust.gate.learned_gate import LearnedGate
from harness.trust.gate.reasons import Reason
from harness.trust.gate.remaining_faults import RepairComparison, RepairedRows, compare_repairs
from harness.trust.places import Place
from harness.trust.regions.partition import Partition, kd_partition

_SLIGHT = 0.6  # a move or a gap, where the tolerance is 1
_ERROR_PER_GAP = 3.0  # the learners' likely error, over their usual gap; see `Agreement`
_LEAST_SIGNAL = 2.5  # the spread of the repair's moves, over the learners' usual gap
# Of the cells in which the usual gap is measured.
_ROWS_A_CELL = 150
_MOST_CELLS = 64


@dataclass(frozen=True, eq=False)
class Agreement(Record):
    """How far two learners usually disagree, in `cells` of rows that the repair moves alike.

    A region can be right on average while each of its rows is wrong. That happens at the blurred
    edge of a learned fault: good and bad rows get the same half-way repair. No test of the region
    shows it, but the learners disagree most there. They share rows and blur alike, so their error
    is several times their gap.

    least_moves: none, unless nine in ten rows are moved one way: then how far those all are.
    usual_gaps: the root mean square in each cell.
    is_telling: False where the learners barely see the fault. They then agree by missing it.
    """

    cells: Partition
    least_moves: Array
    usual_gaps: Array
    is_telling: bool

    @classmethod
    def measured(cls, compared: RepairComparison) -> Self:
        """The agreement in the rows that the gate was made from."""
        leaf_size = max(_ROWS_A_CELL, 2 * len(compared.gap) // _MOST_CELLS)
        cells = kd_partition(compared.moves, leaf_size, sides="raw")
        cell = nearest_cell(cells, compared.moves)
        squares = compared.gap**2
        usual_gaps = np.sqrt(np.bincount(cell, squares) / np.bincount(cell))

        signal = compared.moves.std(axis=0).max()
        is_telling = bool(signal > _LEAST_SIGNAL * np.sqrt(squares.mean()))

        lowest_decile, highest_decile = np.quantile(compared.moves, [0.1, 0.9], axis=0)
        least_moves = np.clip(0, lowest_decile, highest_decile)
        return cls(cells, least_moves, usual_gaps, is_telling)

    def is_sure_of(self, compared: RepairComparison) -> Array:
        """For each row, whether its own repair can be relied on.

        That is so where both learners move it little more than they move all rows, or where their
        likely error is within the tolerance.
        """
        of_both_learners = np.array([compared.moves, compared.other_moves])
        furthest_move = np.abs(of_both_learners - self.least_moves).max(axis=(0, 2))
        is_slight = furthest_move < _SLIGHT
        if not self.is_telling:
            return is_slight
        usual_gap = self.usual_gaps[nearest_cell(self.cells, compared.moves)]
        likely_error = compared.gap + _ERROR_PER_GAP * usual_gap
        return is_slight | (likely_error < 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class RepairCheck(Record):
    """What a gate knows of its repaired predictions.

    partition: cuts the repair's moves into regions.
    verdicts: for each region, that on its repaired rows, as a position in `VERDICTS`.
    second_opinion: a correction that saw all rows, unless the gate holds it already, or there were
        too few rows to learn one.
    agreement: None for a repair that is the same everywhere.
    places: where the last checks found a fault among the rows that would otherwise be trusted.
    unsure_regions: where the rows that seem sure are too few to share their region's verdict, and
        were not shown to be right on their own.
    """

    second_opinion: Correction | None
    agreement: Agreement | None
    partition: Partition
    verdicts: Array
    places: list[Place]
    unsure_regions: list[int] = field(default_factory=list)

    def decide(self, gate: LearnedGate, rows: RepairedRows) -> RepairDecisions:
        """Which reasons deny each row trust, once the `gate` has repaired it."""
        second = self.second_opinion or gate.second_opinion
        compared = compare_repairs(gate.correction, second or gate.correction, rows)
        region = nearest_cell(self.partition, compared.moves)
        finding = first_place(self.places, gate.columns, rows.values)
        beyond = gate.columns.first_beyond(rows.values)

        is_sure = self.agreement.is_sure_of(compared) if self.agreement else compared.gap < _SLIGHT
        is_sure &= ~np.isin(region, self.unsure_regions)
        applying = {
            **gate.reasons_outside(rows.values, rows.given, beyond),
            **reasons_of_regions(self.verdicts[region]),
            Reason.UNSURE_REPAIR: ~is_sure | is_near_an_edge(gate.correction, rows),
            Reason.FAULTY_PLACE: finding >= 0,
        }

        unknown = np.full(len(region), np.nan)
        return RepairDecisions(
            applying=applying,
            region=region,
            finding=finding,
            beyond=beyond,
            subject=compared.subject,
            bias=compared.bias if second else unknown,
            sd_ratio=compared.sd_ratio if second else unknown,
        )
