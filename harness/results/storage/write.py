"""Write a run folder: whole, or not at all."""

import contextlib
import time
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from harness.base.archive import Archive
from harness.base.errors import InputError
from harness.base.seeds import digest
from harness.base.spreadsheet import as_csv, guarded
from harness.results.storage.disk import disk_errors
from harness.results.storage.manifest_file import manifest_bytes
from harness.results.storage.own_files import own_drawings, own_files
from harness.results.storage.privacy import fit_without_folders, manifest_without_folders
from harness.results.storage.schema import (
    FIGURES,
    MANIFEST,
    POINTS,
    TABLES,
    TOP_FILES,
    Manifest,
    checksum,
    points_checksum,
)
from harness.results.storage.swap import Companion, Swap, locked, run_files_in


class FolderWriter:
    """Collects a run's files beside their final place, and moves them in at the end.

    `earlier` is the manifest of the run that they will replace.
    """

    def __init__(self, folder: Path, earlier: Manifest | None = None) -> None:
        self.folder = folder
        self._earlier = earlier
        self._swap = Swap(folder)
        self.staging = self._swap.incoming
        self._rows: dict[str, list[Mapping[str, object]]] = {table: [] for table in TABLES}
        self._points_checksums: dict[str, str] = {}

    @property
    def replaces_whole_run(self) -> bool:
        """Whether the folder holds an earlier run that was not interrupted."""
        return self._earlier is not None and self._earlier.complete

    def add_row(self, table: str, row: Mapping[str, object]) -> None:
        self._rows[table].append(fit_without_folders(row) if "message" in TABLES[table] else row)

    def add_file(self, name: str, points: Archive, *, compress: bool = False) -> None:
        """Stage a file under `points/`, by its path within the folder."""
        content = points.to_bytes(compress=compress)
        self._stage(name, content)
        self._points_checksums[name] = points_checksum(content)

    def write_tables(self, manifest: Manifest) -> None:
        """Stage all tables, and the manifest with their checksums.

        After this the staging folder loads as a run.
        """
        checksums = {}
        for table, rows in self._rows.items():
            content = _table_bytes(rows, TABLES[table])
            self._stage(f"{table}.csv", content)
            checksums[table] = checksum(content)
            rows.clear()
        added = {"checksums": checksums, "points_checksums": self._points_checksums}
        self.write_manifest(manifest.model_copy(update=added))

    def rewrite_table(self, table: str, manifest: Manifest) -> None:
        """Stage one table again, with the rows added since `write_tables`, and its manifest."""
        content = _table_bytes(self._rows[table], TABLES[table])
        self._stage(f"{table}.csv", content)
        checksums = manifest.checksums | {table: checksum(content)}
        self.write_manifest(manifest.model_copy(update={"checksums": checksums}))

    def write_manifest(self, manifest: Manifest) -> None:
        self._stage(MANIFEST, manifest_bytes(manifest_without_folders(manifest)))

    def publish(self, companion: Companion | None = None) -> None:
        """Replace the earlier run, and nothing else that the folder holds."""
        replaced = own_files(self.folder, self._earlier) if self._earlier else []
        self._swap.carry_out(replaced, companion)

    def publish_drawings(self) -> None:
        """Replace only what was drawn again. The run itself stays."""
        redrawn = set(run_files_in(self.staging))
        self._swap.carry_out(name for name in own_drawings(self.folder) if name in redrawn)

    def _stage(self, name: str, content: bytes) -> None:
        path = self.staging / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def _table_bytes(rows: list[Mapping[str, object]], columns: dict[str, str]) -> bytes:
    """The rows as CSV, with the table's own `columns` first and any further ones after them."""
    frame = pd.DataFrame([{name: guarded(cell) for name, cell in row.items()} for row in rows])
    further = [name for name in frame if name not in columns]
    frame = frame.reindex(columns=[*columns, *further])
    counts = {name: "Int64" for name, kind in columns.items() if kind == "count"}
    return as_csv(frame.astype(counts), index=False).encode()


@contextlib.contextmanager
def open_folder(out: str | Path | None, *, command: str, overwrite: bool) -> Iterator[FolderWriter]:
    """Claim `out`, or a new folder under `reports/`. A failure leaves what was there untouched.

    `command` is as typed. It may replace a run of its own that was interrupted.
    """
    with disk_errors("the run folder"):
        is_new = out is None or not Path(out).exists()
        folder = _new_folder() if out is None else Path(out)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with locked(folder):
                swap = Swap(folder)
                swap.settle()
                writer = FolderWriter(folder, _replaceable_run(folder, command, overwrite))
                swap.clear()
                writer.staging.mkdir(parents=True)
                try:
                    yield writer
                finally:
                    swap.settle()  # a second Ctrl-C may have stopped the swap's own settling
                    swap.clear()
        finally:
            if is_new:
                with contextlib.suppress(OSError):
                    folder.rmdir()  # succeeds only where nothing was written


def _new_folder() -> Path:
    """Make a folder under `reports/` that is named after the time, and that no other run has."""
    stamp = time.strftime("%Y-%m-%d-%H%M%S")
    Path("reports").mkdir(exist_ok=True)
    for attempt in count(1):
        folder = Path("reports", stamp if attempt == 1 else f"{stamp}-{attempt}")
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def _replaceable_run(folder: Path, command: str, overwrite: bool) -> Manifest | None:
    """The run that the folder holds, if any. Raises unless it may be replaced."""
    for name in (POINTS, FIGURES):
        if (folder / name).is_file():
            raise InputError(f"{folder / name} is a file, where a run has a folder. Rename it.")
    taken = [name for name in TOP_FILES if (folder / name).exists()]
    if not taken:
        return None

    try:  # without its checksum, so that a damaged run can be repeated in its place
        earlier = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except (OSError, ValidationError):
        raise InputError(
            f"{folder} holds no run, but has a '{taken[0]}' that a run would replace. "
            "Choose another --out."
        ) from None

    # Formats 1 and 2 hold the command as it was typed, and no digest of it.
    is_same_command = (earlier.resumed_by or digest(earlier.command)) == digest(command)
    carries_on = is_same_command and not earlier.complete
    if not (overwrite or carries_on):
        raise InputError(f"{folder} already holds a run. Choose another --out, or add --overwrite.")
    return earlier
