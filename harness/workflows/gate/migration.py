"""Bring a gate of an earlier version up to this one."""

from dataclasses import replace
from typing import Any

from harness.trust.gate.crossing import CrossingLimit
from harness.workflows.gate.building.labels_held import labels_lines
from harness.workflows.gate.building.repair_notes import UNCHANGED
from harness.workflows.gate.contents import GateContents

# Version 1 kept no record of how far its quantiles crossed, so only a reversal is outside.
_ALL_BUT_REVERSED = CrossingLimit(share=1 - 1e-9, size=None)
# Version 1 made a repair that it had seen to do harm. This note is its only record of that.
_HARM_IN_VERSION_1 = "The repair worsens a score"
# What version 1 called the classes and fields that have other names now.
_CLASSES_OF_VERSION_1 = {"OccupiedSpace": "InputSupport"}
_FIELDS_OF_VERSION_1 = {
    "LearnedGate": {"occupied": "input_support", "from_all_rows": "second_opinion"},
}


def with_names_of_today(stored: Any) -> Any:
    """The JSON of a version-1 gate, or any part of it, with today's names for what it holds."""
    if isinstance(stored, list):
        return [with_names_of_today(item) for item in stored]
    if not isinstance(stored, dict) or not isinstance(stored.get("items"), dict):
        return stored
    tag = stored.get("tag", "")
    new_names = _FIELDS_OF_VERSION_1.get(tag, {})
    items = {
        new_names.get(name, name): with_names_of_today(item)
        for name, item in stored["items"].items()
    }
    if not tag:  # a plain dict
        return {"items": items}
    return {"tag": _CLASSES_OF_VERSION_1.get(tag, tag), "items": items}


def from_version_1(gate: GateContents) -> GateContents:
    """A version-1 gate as this version would hold it, with its notes in today's words.

    The fields that it lacks have their defaults: any family, and no column that is left out.
    """
    learned = gate.learned
    if gate.form.name == "Quantiles":
        learned = replace(learned, crossing=_ALL_BUT_REVERSED)

    lines = gate.record.lines
    # Its notes end with those on the repair.
    start = next(index for index, line in enumerate(lines) if line.startswith("Repair "))
    on_repair = lines[start:]
    if any(line.startswith(_HARM_IN_VERSION_1) for line in on_repair):
        learned = replace(learned, repair="harmful")
        on_repair = [f"{UNCHANGED}: it worsened a score when the gate was made."]

    on_labels = labels_lines(gate.encoding, gate.left_out, gate.form.classes)
    record = gate.record.model_copy(update={"lines": [*lines[:start], *on_labels, *on_repair]})
    why_unrepaired = "" if learned.repairs else on_repair[0]
    return replace(gate, learned=learned, record=record, why_unrepaired=why_unrepaired)
