"""Replace a run's files so that a kill at any step leaves one whole run.

The user may keep files of their own in a run folder, so it cannot be swapped by one rename. Ours
move one by one instead, and the names of the folders in `.unfinished/` tell how far that got:

1. The new run is written to `new/`.
2. The old run's files move to `old/`. While that folder exists, they are put back after a stop.
3. `old/` is renamed to `discarded/`. This one step decides for the new run.
4. The new run's files move in. While `discarded/` exists, the rest follow after a stop.

Whoever opens the folder next settles a swap that was stopped, with the code that ends any swap.
"""

import contextlib
import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import filelock

from harness.base.atomic import UNFINISHED, drafts_of
from harness.base.errors import InputError
from harness.results.storage.disk import disk_errors, write_whole
from harness.results.storage.schema import FIGURES, MANIFEST, POINTS, TOP_FILES

_LOCK = ".lock"
_SECONDS_FOR_A_SWAP = 30  # how long a reader waits for one that another process is making
# Nothing else is ever moved, whatever a folder from elsewhere holds in `.unfinished/`.
_MOVABLE = (*TOP_FILES, f"{POINTS}/*/*.npz", f"{FIGURES}/*.png", f"{FIGURES}/*.pdf")


@dataclass(frozen=True)
class Companion:
    """A file outside the run that must change together with it, as its gate does.

    `what` names it in errors.
    """

    path: Path
    content: bytes
    what: str


class Swap:
    """The replacement of one folder's run. Use it only while the folder is `locked`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._workspace = folder / UNFINISHED
        self.incoming = self._workspace / "new"
        self._outgoing = self._workspace / "old"
        self._discarded = self._workspace / "discarded"
        self._companion_note = self._workspace / "companion.json"

    @property
    def is_under_way(self) -> bool:
        """Whether files have begun to move, and the swap has not been settled."""
        parts = (self._workspace, self.incoming, self._outgoing, self._discarded)
        if any(part.is_symlink() for part in parts):  # we make none, so this is not our work
            return False
        return self._outgoing.is_dir() or self._discarded.is_dir()

    def carry_out(self, replaced: Iterable[Path], companion: Companion | None = None) -> None:
        """Put the incoming files in place of those `replaced`, named from the folder."""
        self._outgoing.mkdir()
        try:
            # The manifest leaves first and arrives last, so no program takes a part for a run.
            for name in sorted(replaced, key=lambda name: name != Path(MANIFEST)):
                _move(self._folder / name, self._outgoing / name)
            for name in run_files_in(self.incoming):  # what may fail must fail before the decision
                (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            if companion:
                self._write_companion(companion)
            self._outgoing.rename(self._discarded)
        finally:
            self.settle()

    def settle(self) -> None:
        """End a swap that is under way, with the new run if that was decided on, else the old."""
        if not self.is_under_way:
            return
        if self._outgoing.is_dir() and self._companion_is_new():
            self._outgoing.rename(self._discarded)

        if self._discarded.is_dir():
            for name in run_files_in(self.incoming):
                self._make_room_for(name)
                _move(self.incoming / name, self._folder / name)
        else:
            for name in run_files_in(self._outgoing):
                if not (self._folder / name).exists():  # a copy to another disk may have stopped
                    _move(self._outgoing / name, self._folder / name)

        self._remove_empty_folders()
        self._remove_half_written_companion()
        self.clear()

    def clear(self) -> None:
        """Remove the workspace. No swap may be under way, or only one whose files have moved."""
        if self._workspace.is_symlink():
            self._workspace.unlink()
        shutil.rmtree(self._workspace, ignore_errors=True)

    def _write_companion(self, companion: Companion) -> None:
        """Replace the companion, after a note from which `settle` can tell whether that happened.

        No rename can change two places at once, so the companion's own rename decides.
        """
        location = companion.path.parent.resolve() / companion.path.name
        with contextlib.suppress(ValueError):  # Windows has no relative path to another drive
            location = Path(os.path.relpath(location, self._folder.resolve()))
        note = {"path": str(location), "sha256": hashlib.sha256(companion.content).hexdigest()}
        self._companion_note.write_text(json.dumps(note), encoding="utf-8")
        write_whole(companion.path, companion.content, companion.what)

    def _noted_companion(self) -> tuple[Path, str] | None:
        """The companion's path and its new content's digest. None without a whole note."""
        try:
            note = json.loads(self._companion_note.read_bytes())
            return self._folder.resolve() / note["path"], note["sha256"]
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return None

    def _companion_is_new(self) -> bool:
        """Whether the companion has been replaced, which decides for the new run."""
        noted = self._noted_companion()
        if noted is None:
            return False
        path, new_digest = noted
        return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == new_digest

    def _remove_half_written_companion(self) -> None:
        noted = self._noted_companion()
        if noted is not None:
            path, _ = noted
            for leftover in drafts_of(path):
                leftover.unlink()

    def _make_room_for(self, name: Path) -> None:
        """Rename a file that is where an incoming one must go, unless they are the same.

        Our own files have left by now, so one that is in the way is the user's.
        """
        path = self._folder / name
        if not os.path.lexists(path):
            return
        if path.is_file() and path.read_bytes() == (self.incoming / name).read_bytes():
            return

        candidates = (path.with_stem(f"{path.stem}-kept-{number}") for number in count(1))
        kept = next(candidate for candidate in candidates if not os.path.lexists(candidate))
        path.rename(kept)
        logging.getLogger("harness").warning(
            "%s is not as we wrote it, and the run needs that name. It is kept as %s.",
            path,
            kept.name,
        )

    def _remove_empty_folders(self) -> None:
        """Remove the folders that held only files of the run which did not stay."""
        names = [*run_files_in(self._discarded), *run_files_in(self.incoming)]
        parents = {parent for name in names for parent in name.parents[:-1]}
        for parent in sorted(parents, reverse=True):  # the inner ones first
            with contextlib.suppress(OSError):
                (self._folder / parent).rmdir()


def run_files_in(folder: Path) -> list[Path]:
    """A folder's files of the kinds that a run has, named from it, with the manifest last."""
    names = [path.relative_to(folder) for pattern in _MOVABLE for path in folder.glob(pattern)]
    return sorted(names, key=lambda name: name == Path(MANIFEST))


def settle_before_reading(folder: Path) -> None:
    """Complete or undo a swap that a kill stopped, or wait for one that is going on."""
    swap = Swap(folder)
    if swap.is_under_way:
        with (
            disk_errors(f"{folder}, to tidy up after a command that was killed"),
            locked(folder, wait=_SECONDS_FOR_A_SWAP),
        ):
            swap.settle()


@contextlib.contextmanager
def locked(folder: Path, wait: float = 0) -> Iterator[None]:
    """Keep other writers out. The system drops the lock however the process ends."""
    lock = filelock.FileLock(folder / _LOCK)
    try:
        lock.acquire(timeout=wait)
    except filelock.Timeout:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it, or choose another --out."
        ) from None
    try:
        yield
    finally:
        lock.release()
        with contextlib.suppress(OSError):
            (folder / _LOCK).unlink()


def _move(source: Path, target: Path) -> None:
    """Move a file: by a rename, unless `points/` or `figures/` is linked to another disk."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)
