"""What a repair does to each row, and how far a second learner would have done otherwise.

All sizes are in units of the tolerance, as those of `Estimates` are.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.base.arrays import Array
from harness.predictives import Predictive
from harness.trust.evidence.events import allowed_gap
from harness.trust.gate.corrections.classes import TOP_LABEL, ClassCorrection, probabilities_of
from harness.trust.gate.corrections.interface import Correction
from harness.trust.gate.corrections.scores import ScoreCorrection


@dataclass(frozen=True, kw_only=True)
class RepairedRows:
    """Some rows on their way through a gate.

    values, scores: the gate's columns, and their normal scores.
    given, repaired: the prediction before and after the repair.
    adjustments: those of a `ScoreCorrection`, which are too costly to compute twice.
    """

    values: Array
    scores: Array
    given: Predictive
    repaired: Predictive
    adjustments: Array | None

    @classmethod
    def by(cls, correction: Correction, values: Array, scores: Array, given: Predictive) -> Self:
        """The rows once the `correction` has repaired their `given` prediction."""
        adjustments = None
        if isinstance(correction, ScoreCorrection):
            adjustments = correction.adjustments(scores)
            repaired = correction.repair_by(adjustments, given)
        else:
            repaired = correction.repair(scores, given)
        return cls(
            values=values, scores=scores, given=given, repaired=repaired, adjustments=adjustments
        )


@dataclass(frozen=True, kw_only=True)
class RepairComparison:
    """A repair, beside the one that a second learner would make. Each array has one row a point.

    moves: the signed sizes of the repair's changes: a shift and a scale for each output, or a
        change of probability for each event.
    other_moves: those that the second learner would make.
    gap: the size of the gravest fault that would remain, were the second learner right.
    subject, bias, sd_ratio: that fault, as `Estimates` has them.
    """

    moves: Array
    other_moves: Array
    gap: Array
    subject: Array
    bias: Array
    sd_ratio: Array


def compare_repairs(first: Correction, second: Correction, rows: RepairedRows) -> RepairComparison:
    """Compare the repair that `first` made of the `rows` with the one that `second` would make.

    The two are of the same class, and may be the same.
    """
    if isinstance(first, ClassCorrection):
        other = rows.repaired if second is first else second.repair(rows.scores, rows.given)
        return _compare_classes(first, rows.given, rows.repaired, other)
    assert isinstance(first, ScoreCorrection) and isinstance(second, ScoreCorrection)
    return _compare_numbers(first, second, rows)


def _compare_numbers(
    first: ScoreCorrection, second: ScoreCorrection, rows: RepairedRows
) -> RepairComparison:
    """Compare the shifts and the scales of each output."""

    def sizes(shift: Array, scale: Array) -> tuple[Array, Array]:
        return shift / first.tolerance, np.log(scale) / math.log1p(first.tolerance)

    assert rows.adjustments is not None
    # Each has shape (points, outputs).
    shift, scale = rows.adjustments.transpose(1, 2, 0)
    other_shift, other_scale = second.adjustments(rows.scores).transpose(1, 2, 0)

    # Shifts count in the repaired prediction's own sds.
    sd_ratios = other_scale / scale
    shift_gaps, scale_gaps = sizes((other_shift - shift) / scale, sd_ratios)
    gaps = np.maximum(np.abs(shift_gaps), np.abs(scale_gaps))
    output = gaps.argmax(axis=1)
    points = np.arange(len(gaps))

    # The gate's last columns are the centre and the spread of each output.
    centres_and_spreads = rows.values[:, -2 * len(first.outputs) :]
    biases = (shift - other_shift) * centres_and_spreads[:, 1::2]
    return RepairComparison(
        moves=np.hstack(sizes(shift / scale, scale)),
        other_moves=np.hstack(sizes(other_shift / other_scale, other_scale)),
        gap=gaps[points, output],
        subject=output,
        bias=biases[points, output],
        sd_ratio=sd_ratios[points, output],
    )


def _compare_classes(
    first: ClassCorrection, given: Predictive, repaired: Predictive, other: Predictive
) -> RepairComparison:
    """Compare the probabilities of each event. The top label is the `repaired` prediction's."""
    points = np.arange(len(given))
    probabilities = probabilities_of(repaired)
    events = np.array(first.events)
    # Each has shape (points, events).
    classes = np.where(events == TOP_LABEL, probabilities.argmax(axis=1)[:, None], events)
    before = probabilities_of(given)[points[:, None], classes]
    after = probabilities[points[:, None], classes]
    by_other = probabilities_of(other)[points[:, None], classes]

    rarer = np.clip(np.minimum(after, 1 - after), first.rarer_rates, 1)
    allowed = allowed_gap(first.tolerance, rarer)
    biases = after - by_other
    gaps = np.abs(biases) / allowed
    gravest = gaps.argmax(axis=1)
    return RepairComparison(
        moves=(after - before) / allowed,
        other_moves=(by_other - before) / allowed,
        gap=gaps[points, gravest],
        subject=events[gravest],
        bias=biases[points, gravest],
        sd_ratio=np.full(len(given), np.nan),
    )
