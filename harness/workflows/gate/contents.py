"""All that a gate holds, and its file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.base.archive import Archive, DamagedArchive
from harness.base.errors import InputError
from harness.base.records import Record
from harness.results.disk import write_whole
from harness.results.left_out import LeftOut
from harness.tabular.forms.saved import SavedColumns
from harness.trust.gate.learned_gate import LearnedGate
from harness.workflows.gate.form import Form
from harness.workflows.gate.migration import from_version_1

GATE_VERSION = 2
_KIND = "bayes-harness gate"


@dataclass(frozen=True)
class PlaceWords(Record):
    """What a lookup says of the rows in one of the gate's places."""

    direction: str
    reason: str
    bias: float | None
    sd_ratio: float | None


@dataclass(frozen=True, eq=False, kw_only=True)
class GateContents(Record):
    """`encoding` and `record` are an Encoding and a GateRecord as JSON. No inputs, no encoding."""

    learned: LearnedGate
    form: Form
    encoding: dict[str, Any] | None
    left_out: LeftOut = field(default_factory=LeftOut)
    targets: list[str]
    saved_columns: SavedColumns | None
    places: list[PlaceWords]
    record: dict[str, Any]

    def save(self, path: Path) -> None:
        inner = self.to_archive()
        header = {"kind": _KIND, "version": GATE_VERSION, "digest": inner.digest()}
        write_whole(
            path, Archive(header | {"gate": inner.header}, inner.groups).to_bytes(), "the gate"
        )

    @classmethod
    def load(cls, path: Path) -> "GateContents":
        if path.is_dir():
            raise InputError(f"{path} is a folder, and a gate is one file. Open it with load().")
        try:
            archive = Archive.from_bytes(path.read_bytes())
            header = archive.header
            if header.get("kind") != _KIND or not isinstance(header.get("version"), int):
                raise DamagedArchive
            if header["version"] > GATE_VERSION:
                raise InputError(
                    f"{path} is a gate of version {header['version']}, and this version of "
                    f"bayes-harness reads up to {GATE_VERSION}. Upgrade bayes-harness to open it."
                )
            if Archive(header.get("gate", {}), archive.groups).digest() != header.get("digest"):
                raise DamagedArchive
            gate = cls.from_json(header["gate"], archive.group("arrays"))
            return from_version_1(gate) if header["version"] == 1 else gate
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        except DamagedArchive:
            raise InputError(
                f"{path} is not a gate, or is damaged. Give the file that Gate.save or "
                "evaluate --gate wrote, or make it again."
            ) from None


def check_place(path: Path, source: Path, *, overwrite: bool) -> None:
    """Before any work: `--gate` replaces a file only when asked to, and never the input."""
    if not path.exists():
        return
    if path.is_dir() or (source.exists() and path.samefile(source)):
        raise InputError(f"--gate {path} is a folder or the file to read. Name a new file.")
    if not overwrite:
        raise InputError(f"{path} already exists. Choose another --gate, or add --overwrite.")
