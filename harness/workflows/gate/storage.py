"""A gate's file: its contents as one archive, under a version and a checksum."""

from pathlib import Path

from harness.base.archive import Archive
from harness.base.errors import InputError
from harness.results.storage.disk import write_whole
from harness.results.storage.versioned_file import VersionedFile
from harness.workflows.gate.contents import GateContents
from harness.workflows.gate.migration import from_version_1, with_names_of_today

GATE_VERSION = 2
_FILE = VersionedFile(
    key="gate",
    version=GATE_VERSION,
    noun="a gate",
    cure="Give the file that Gate.save or evaluate --gate wrote, or make it again.",
)


def gate_bytes(gate: GateContents) -> bytes:
    return _FILE.to_bytes(gate)


def save_gate(gate: GateContents, path: Path) -> None:
    write_whole(path, gate_bytes(gate), "the gate")


def load_gate(path: Path) -> GateContents:
    """Open a gate's file. Raises InputError unless it is whole, and of a version that we read."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, and a gate is one file. Open it with load().")
    return _FILE.load(path, _gate_in)


def _gate_in(inner: Archive, version: int) -> GateContents:
    """The gate in an archive of this `version`, brought up to today's."""
    arrays = inner.group("arrays")
    if version == 1:
        return from_version_1(GateContents.from_json(with_names_of_today(inner.header), arrays))
    return GateContents.from_json(inner.header, arrays)


def check_place(path: Path, source: Path, *, overwrite: bool) -> None:
    """Refuse a `--gate` path before any work: a file is replaced only if asked, the input never."""
    if not path.exists():
        return
    if path.is_dir() or (source.exists() and path.samefile(source)):
        raise InputError(f"--gate {path} is a folder or the file to read. Name a new file.")
    if not overwrite:
        raise InputError(f"{path} already exists. Choose another --gate, or add --overwrite.")
