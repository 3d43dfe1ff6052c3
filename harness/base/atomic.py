"""Replace a file in one step, so that a reader sees the old one or the new one, never a part."""

import contextlib
import glob
import os
import uuid
from pathlib import Path

UNFINISHED = ".unfinished"  # ends the name of a draft
_RANDOM_DIGITS = 8  # keep apart the drafts of processes and threads that write one file at once


def write_atomically(
    path: Path, content: bytes, mode: int | None = None, *, sync: bool = False
) -> None:
    """Write a draft beside `path`, and rename it. The disk's errors are passed on.

    Args:
        mode: the file's permissions, which hold before any content is written. By default they
            are those of any new file.
        sync: wait for the disk, so that a power cut too leaves the old file or the new one.
    """
    random_part = uuid.uuid4().hex[:_RANDOM_DIGITS]
    draft = path.with_name(f"{path.name}.{random_part}{UNFINISHED}")
    try:
        with draft.open("wb") as file:
            if mode is not None:
                draft.chmod(mode)
            file.write(content)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
        if sync:
            _sync_folder(path.parent)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _sync_folder(folder: Path) -> None:
    """Make a rename last. Windows and some network drives cannot, and the file is whole anyway."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def drafts_of(path: Path) -> list[Path]:
    """What writers of this file left behind when they were killed."""
    return list(path.parent.glob(f"{glob.escape(path.name)}.*{UNFINISHED}"))
