"""A gate as its monitor sees it. No other part of the monitor knows a gate's insides."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.base.arrays import Array
from harness.base.seeds import digest
from harness.predictives import Bernoulli, Predictive
from harness.predictives.parts.bounds import Bounds
from harness.results.storage.schema import GateRegion
from harness.trust.gate.corrections.classes import TOP_LABEL, ClassCorrection
from harness.trust.gate.corrections.interface import DIRECTIONS, TOO_WIDE
from harness.trust.gate.decisions import Decisions, ModelDecisions
from harness.trust.gate.reasons import OUTSIDE, VERDICT_BY_REASON, Reason
from harness.trust.monitor.cells import Cells, outer_quartiles
from harness.trust.monitor.forms import Subjects
from harness.trust.monitor.ties import RowTies
from harness.trust.monitor.watch import INSIDE, JudgedRows, Promise
from harness.workflows.gate.answering.answers import Answers
from harness.workflows.gate.answering.new_rows import NewRows, read_new_rows
from harness.workflows.gate.contents import GateContents
from harness.workflows.monitor.targets import TargetReader

# What can put a row outside, beside a single column.
_TOGETHER = "the inputs together"
_PREDICTION = "the prediction"


class WatchedGate:
    """A gate as the `Watched` that a monitor takes: its promise, and its verdicts on new rows.

    With `repaired`, the prediction that is watched is the repaired one, if the gate makes any.
    """

    def __init__(self, gate: GateContents, *, repaired: bool) -> None:
        self._gate = gate
        self._repairs = repaired and gate.learned.repairs
        self._check = gate.repair_check if self._repairs else None
        self._regions = gate.record.repaired_regions if self._check else gate.record.regions
        self._columns = _column_names(gate)
        self.fingerprint = _fingerprint(gate)
        self.repaired = repaired
        self.subjects = _subjects(gate)
        self.promise = Promise(
            cells=self._cells(),
            ties=gate.ties or _ties_of_regions(gate.record.regions),
            causes=[*self._columns, _TOGETHER, _PREDICTION, ", ".join(gate.targets)],
            columns=len(gate.learned.columns.features),
            ranges=_ranges(gate),
        )
        self.targets = TargetReader(
            names=gate.targets,
            outputs=gate.learned.outputs,
            classes=gate.form.classes,
            is_binary=gate.form.name == Bernoulli.__name__,
            positive=gate.positive,
            negative=gate.negative,
        )

    def judge(
        self, x: object, predictive: Predictive, invalid: Array | None = None
    ) -> tuple[JudgedRows, Predictive]:
        """The gate's verdicts on new rows, and the prediction to set against their targets.

        `invalid` holds a file's own words for each row whose prediction is invalid, or ''.
        """
        rows = read_new_rows(self._gate, x, predictive, strict=False)
        if invalid is not None:
            rows = rows.with_words_of_file(invalid)
        if rows.is_invalid.all():
            cause = np.full(len(rows), self.promise.causes.index(_PREDICTION))
            return JudgedRows.all_outside(rows.values, cause, rows.invalid), rows.predictive

        answers = Answers(self._gate, rows)
        decided, watched = self._decided(rows, answers)
        said = answers.columns()
        is_outside = said["verdict"] == "outside"
        is_rejected = said["verdict"] == "rejected"
        judged = JudgedRows(
            values=rows.values,
            region=decided.region,
            cause=self._causes(rows, decided, answers),
            reason=np.where(is_outside, said["reason"], ""),
            is_rejected=is_rejected,
            is_too_wide=self._harmlessly_wide(said["direction"], is_rejected),
        )
        return judged, watched

    def _decided(self, rows: NewRows, answers: Answers) -> tuple[Decisions, Predictive]:
        """The decisions, which it also adds to the `answers`, and the prediction to watch."""
        learned = self._gate.learned
        if self._check:
            repaired_rows = learned.repaired_rows(rows.values, rows.predictive)
            of_repair = self._check.decide(learned, repaired_rows)
            answers.add_of_repair(of_repair)
            return of_repair, repaired_rows.repaired
        of_model = learned.decide(rows.values, rows.predictive)
        if not self._repairs:
            answers.add_of_model(of_model)
            return of_model, rows.predictive
        answers.add_of_model(_without_rejected_regions(of_model))
        return of_model, learned.repaired(rows.values, rows.predictive)

    def _harmlessly_wide(self, direction: Array, is_rejected: Array) -> Array:
        """The rows of which the gate promises only that they are not too narrow."""
        is_too_wide = direction == DIRECTIONS[TOO_WIDE]
        if self._repairs and not self._check:
            is_too_wide &= is_rejected  # the other directions are those before the repair
        if self._gate.learned.outputs:
            is_too_wide &= ~is_rejected  # another output may be rejected for a harmful fault
        return np.asarray(is_too_wide)

    def _causes(self, rows: NewRows, decided: Decisions, answers: Answers) -> Array:
        """What puts each row outside, as a position in the promise's causes."""
        causes = self.promise.causes
        cause = np.full(len(rows), INSIDE)
        for reason, positions in answers.rows_by_reason().items():
            if reason is Reason.BEYOND_RANGE:
                features = self._gate.learned.columns.features
                by_feature = np.array([causes.index(feature.column) for feature in features])
                cause[positions] = by_feature[decided.beyond[positions]]
            elif reason is Reason.UNKNOWN_INPUT:
                for column, odd_rows in rows.unseen_by_column.items():
                    cause[np.intersect1d(positions, odd_rows)] = self._cause_of(column)
            elif reason is Reason.OTHER_CONSTANT:
                for denial in reversed(answers.denials):  # the first has the last word
                    if denial.column:
                        cause[positions[denial.rows[positions]]] = self._cause_of(denial.column)
            elif VERDICT_BY_REASON[reason] == OUTSIDE:
                cause[positions] = causes.index(_TOGETHER)

        has_crossed = decided.applying.get(Reason.CROSSED_QUANTILES, False)
        cause[rows.is_invalid | has_crossed] = causes.index(_PREDICTION)
        return cause

    def _cause_of(self, column: str) -> int:
        """The position of a column among the promise's causes. A date's has none of its own."""
        return self.promise.causes.index(column if column in self._columns else _TOGETHER)

    def _cells(self) -> Cells:
        """The rows that the monitor bets on: each column's outer quartiles, and each region."""
        columns = self._gate.learned.columns
        sides = []
        for index in np.flatnonzero(columns.is_informative).tolist():
            feature = columns.features[index]
            sides += outer_quartiles(index, feature, columns.quartiles(index), columns.knots[index])
        kind = "repaired region" if self._check else "region"
        regions = [f"the gate's {kind} {index}" for index in range(len(self._regions))]
        return Cells(sides, regions if len(regions) > 1 else [])


def _without_rejected_regions(decided: ModelDecisions) -> ModelDecisions:
    """The decisions with each rejected region undecided, for the repair of a version-1 gate.

    That has no verdicts on its repair, which is meant to take out every learned fault.
    """
    is_rejected = decided.applying[Reason.REJECTED_REGION]
    undecided = {
        Reason.REJECTED_REGION: np.zeros_like(is_rejected),
        Reason.UNDECIDED_REGION: is_rejected | decided.applying[Reason.UNDECIDED_REGION],
    }
    return replace(decided, applying=decided.applying | undecided)


def _ranges(gate: GateContents) -> dict[str, Bounds]:
    """The range of each output, by name. Empty where none has one, as for classes."""
    bounds = [target.bounds for target in gate.learned.correction.target]
    if not any(bounds):
        return {}
    return dict(zip(gate.learned.outputs or gate.targets, bounds, strict=True))


def _column_names(gate: GateContents) -> list[str]:
    """The names of the columns that can put a row outside, each once."""
    names = [feature.column for feature in gate.learned.columns.features]
    names += [constant.column for constant in gate.left_out.constants]
    return list(dict.fromkeys(names))


def _fingerprint(gate: GateContents) -> str:
    """A hash of what was measured when the gate was made, which no migration changes."""
    regions = [*gate.record.regions, *gate.record.repaired_regions]
    measured = [
        [region.n, region.verdict, region.observed, region.bias, region.sd_ratio]
        for region in regions
    ]
    correction = gate.learned.correction
    ranges = [[target.low, target.high] for target in correction.target]
    settings = [correction.level, correction.tolerance, gate.learned.repair, *ranges]
    columns = gate.learned.columns
    names = [feature.name for feature in columns.features]
    return digest(columns.knots.astype("<f8").tobytes(), measured, settings, names)


def _ties_of_regions(regions: Sequence[GateRegion]) -> RowTies:
    """How the rows depended on each other, as far as the regions of a version-1 gate tell."""
    sizes = np.array([region.n for region in regions])
    return RowTies.from_regions(sizes, np.array([region.n_effective for region in regions]))


def _subjects(gate: GateContents) -> Subjects:
    """What the monitor needs to test each output, or each class, as the gate did."""
    correction = gate.learned.correction
    rates = {}
    if isinstance(correction, ClassCorrection):
        rates = dict(zip(correction.events, correction.rarer_rates, strict=True))
    # Of two classes, the gate judges the top label by the rate of the rarer one.
    of_top_label = rates.pop(TOP_LABEL, rates.get(1, 0.0))
    return Subjects(
        tolerance=correction.tolerance,
        targets=correction.target,
        outputs=gate.learned.outputs,
        crowding=gate.crowding,
        class_rates=rates,
        error_rate_of_top_label=of_top_label,
    )
