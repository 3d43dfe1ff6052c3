"""A monitor's file: its state as one archive, under a version and a checksum."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import filelock

from harness.base.archive import Archive
from harness.base.errors import InputError
from harness.base.records import Record
from harness.results.storage.disk import disk_errors, write_whole
from harness.results.storage.versioned_file import VersionedFile
from harness.trust.monitor.watch import Watch
from harness.workflows.monitor.seen_files import SeenFiles

MONITOR_VERSION = 1
_FILE = VersionedFile(
    key="monitor",
    version=MONITOR_VERSION,
    noun="a monitor's state",
    cure="Give the file that the monitor wrote, or name a new one to start afresh.",
)
_NAME_IN_ERRORS = "the monitor's state"


@dataclass(frozen=True, eq=False, kw_only=True)
class MonitorState(Record):
    """All that a monitor holds. `gate` is the fingerprint of the gate that it watches."""

    gate: str
    error_rate: float
    repaired: bool
    watch: Watch = field(default_factory=Watch)
    files: SeenFiles = field(default_factory=SeenFiles.none)


def save_state(state: MonitorState, path: Path) -> None:
    write_whole(path, _FILE.to_bytes(state), _NAME_IN_ERRORS)


def load_state(path: Path) -> MonitorState:
    """Read a state. Raises InputError unless it is whole, and of a version that is known here."""
    return _FILE.load(path, _state_in)


def _state_in(inner: Archive, version: int) -> MonitorState:
    """The state in an archive. There is only one version, so nothing is migrated."""
    return MonitorState.from_json(inner.header, inner.group("arrays"))


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other process works on this state, and keep the others waiting.

    The lock is a file of its own, since the state's file is replaced. It may be taken again by the
    thread that holds it.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder, and a monitor's state is one file. Name a file.")
    lock = filelock.FileLock(path.with_name(f"{path.name}.lock"), is_singleton=True)
    with disk_errors(_NAME_IN_ERRORS):
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
