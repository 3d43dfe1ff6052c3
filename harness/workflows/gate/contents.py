"""All that a gate holds."""

from dataclasses import dataclass, field
from typing import Any, Self

from harness.base.records import Record
from harness.results.storage.schema import GateRecord
from harness.results.trust.left_out import LeftOut
from harness.tabular.features.encoding import Encoding
from harness.tabular.forms.saved import SavedColumns
from harness.trust.gate.learned_gate import LearnedGate
from harness.trust.gate.repair_check import RepairCheck
from harness.trust.monitor.ties import RowTies
from harness.workflows.gate.form import Form


@dataclass(frozen=True)
class PlaceWords(Record):
    """What a lookup says of the rows in one of the gate's places."""

    direction: str
    reason: str
    bias: float | None
    sd_ratio: float | None
    output: str = ""


@dataclass(frozen=True, eq=False, kw_only=True)
class GateContents(Record):
    """What was learned, how new rows are read, and the words for both. A gate's file is this.

    encoding: how the user's columns become inputs. None for a gate without inputs.
    left_out: what the columns that are no inputs say of new rows.
    saved_columns: where a file has the prediction. None for a form that needs Python.
    places: the words for each of the learned gate's places.
    record: what it says of itself.
    ties, crowding, positive: how the evaluated rows depended on each other, how their errors
        crowded near 0, and the label that the user named as class 1. A monitor needs them, and
        version 1 kept none.
    negative: the label of class 0, if class 1 was named and an evaluated row had another.
    repair_check, repaired_places: the verdicts on the repaired prediction, where it is another
        than the model's. Version 1 had none.
    why_unrepaired: the note that says so, where the repair changes nothing.
    """

    learned: LearnedGate
    form: Form
    encoding: Encoding | None
    left_out: LeftOut = field(default_factory=LeftOut)
    targets: list[str]
    saved_columns: SavedColumns | None
    places: list[PlaceWords]
    record: GateRecord
    ties: RowTies | None = None
    crowding: list[float] = field(default_factory=list)
    positive: str | None = None
    negative: str | None = None
    repair_check: RepairCheck | None = None
    repaired_places: list[PlaceWords] = field(default_factory=list)
    why_unrepaired: str = ""

    def stored_fields(self) -> dict[str, Any]:
        """The encoding and the record are stored as the JSON that a run folder has for them."""
        return super().stored_fields() | {
            "encoding": self.encoding.to_json() if self.encoding else None,
            "record": self.record.model_dump(mode="json"),
        }

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        typed = {
            "encoding": Encoding.from_json(stored["encoding"]) if stored["encoding"] else None,
            "record": GateRecord.model_validate(stored["record"]),
        }
        return super().from_stored(stored | typed)
