"""Which rows lie so near a patch's edge that their repair may be that of the wrong side.

Two learners that share half their rows often misplace an edge alike, so their agreement is no
proof there. The patch's own standard error is a second witness.
"""

import math

import numpy as np

from harness.base.arrays import Array
from harness.trust.evidence.events import allowed_gap
from harness.trust.gate.corrections.classes import TOP_LABEL, ClassCorrection, probabilities_of
from harness.trust.gate.corrections.interface import Correction
from harness.trust.gate.corrections.scores import ScoreCorrection
from harness.trust.gate.remaining_faults import RepairedRows


def is_near_an_edge(correction: Correction, rows: RepairedRows) -> Array:
    """Whether a likely error in an edge's place would put the repair beyond the tolerance."""
    if not correction.repairs_locally:
        return np.zeros(len(rows.scores), bool)
    if isinstance(correction, ClassCorrection):
        return _is_near_for_classes(correction, rows)
    assert isinstance(correction, ScoreCorrection)
    return _is_near_for_numbers(correction, rows.scores)


def _is_near_for_numbers(correction: ScoreCorrection, scores: Array) -> Array:
    """Whether any output's bias or scale is in doubt by more than the tolerance."""
    is_near = np.zeros(len(scores), bool)
    for output in correction.outputs:
        if output.overall is None:
            faults = output.to_repair
            is_near |= faults.mean.edge_doubt(scores) > correction.tolerance
            doubt_of_log_scale = faults.log_variance.edge_doubt(scores) / 2
            is_near |= doubt_of_log_scale > math.log1p(correction.tolerance)
    return is_near


def _is_near_for_classes(correction: ClassCorrection, rows: RepairedRows) -> Array:
    """Whether any event's probability is in doubt by more than the tolerance."""
    probabilities = probabilities_of(rows.repaired)
    is_near = np.zeros(len(probabilities), bool)
    events = zip(correction.events, correction.rarer_rates, correction.models, strict=True)
    for event, rarer_rate, model in events:
        if not model.patches:
            continue
        p = probabilities.max(axis=1) if event == TOP_LABEL else probabilities[:, event]
        rarer = np.clip(np.minimum(p, 1 - p), rarer_rate, 1)
        change = p * (1 - p) * model.edge_doubt(rows.scores)  # the doubt is in log odds
        is_near |= change > allowed_gap(correction.tolerance, rarer)
    return is_near
