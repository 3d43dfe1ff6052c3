"""Make the gate of scored predictions."""

from dataclasses import replace

import numpy as np

from harness.base.arrays import Array
from harness.base.settings import Settings
from harness.results.trust.left_out import LeftOut
from harness.scoring.pipeline import Score
from harness.tabular.forms.saved import SavedColumns
from harness.tabular.predictions import Predictions
from harness.trust.gate.building.builder import build_gate
from harness.trust.gate.building.evaluated_rows import EvaluatedRows
from harness.trust.gate.building.repair_judging import judge_repair
from harness.trust.monitor.forms import crowding_by_output
from harness.trust.monitor.ties import RowTies
from harness.workflows.gate.building.explanation import explain, explain_repair
from harness.workflows.gate.building.labels_held import labels_lines
from harness.workflows.gate.building.repair_notes import repair_lines
from harness.workflows.gate.building.repair_trial import try_repair
from harness.workflows.gate.building.target_range import TargetRange, range_lines, stated_bounds
from harness.workflows.gate.contents import GateContents
from harness.workflows.gate.form import Form


def gate_contents(
    given: Predictions,
    scored: Score,
    left_out: LeftOut,
    settings: Settings,
    seed: int,
    target_range: TargetRange | None = None,
) -> GateContents:
    """Build a gate, try its repair, judge the repaired rows, and put it all into words.

    `left_out` is what the evaluation found in the columns that are no inputs.
    """
    encoding = given.encoding if given.has_inputs else None
    rows = EvaluatedRows(
        x=given.x if encoding else given.x[:, :0],
        features=list(encoding.features) if encoding else [],
        y=scored.summary.points["y"],
        predictive=given.predictive,
        summary=scored.summary,
        dependence=given.dependence,
        is_denied=_denied_rows(given, left_out),
        stated_bounds=stated_bounds(target_range, given, scored.summary.outputs),
    )
    built = build_gate(rows, scored.trust.whole, settings, seed)
    trial = try_repair(built, settings.level, seed) if built.held_out_repairs else None
    is_harmful = trial is not None and trial.worsened() is not None

    form = Form.of(given.predictive)
    record, places = explain(built, left_out, settings)
    record.lines += labels_lines(encoding, left_out, form.classes)
    record.lines += range_lines(built.gate, rows.stated_bounds)
    on_repair = repair_lines(built, trial)
    record.lines += on_repair
    gate = GateContents(
        learned=replace(built.gate, repair="harmful") if is_harmful else built.gate,
        form=form,
        encoding=encoding,
        left_out=left_out,
        targets=given.targets,
        saved_columns=given.saved_columns or SavedColumns.usual(given.predictive),
        places=places,
        record=record,
        ties=RowTies.measured(scored.summary, given.dependence, given.markers),
        crowding=crowding_by_output(scored.summary, settings.tolerance),
        positive=given.positive,
        negative=given.negative,
    )
    if not gate.learned.repairs:
        return replace(gate, why_unrepaired=on_repair[0])

    judged = judge_repair(built, settings, seed)
    record, places = explain_repair(judged, built.gate, left_out, record, settings)
    return replace(gate, repair_check=judged.check, repaired_places=places, record=record)


def _denied_rows(given: Predictions, left_out: LeftOut) -> Array:
    """Whether each evaluated row has a label, or lies in a period, that is off."""
    markers = {marker.key: marker.values for marker in given.markers}
    is_denied = np.zeros(len(given.y), dtype=bool)
    for place in left_out.places:
        is_denied |= place.contains(markers)
    return is_denied
