"""Folders that outlive a run: private to their owner, and bounded in size."""

import contextlib
import stat
from collections.abc import Iterable
from pathlib import Path

PRIVATE_FOLDER = 0o700
PRIVATE_FILE = 0o600
_FOR_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def is_open_to_others(path: Path) -> bool:
    """Whether anyone but its owner has any permission on it."""
    return bool(path.stat().st_mode & _FOR_OTHERS)


def trim_files(files: Iterable[Path], limit_bytes: float) -> None:
    """Delete the least recently used of these files, until the rest fit within the limit."""
    found = []
    for path in files:
        with contextlib.suppress(OSError):  # another run may have just removed it
            status = path.stat()
            last_use = max(status.st_mtime, status.st_atime)
            found.append((last_use, status.st_size, path))

    total = 0
    for _, size, path in sorted(found, reverse=True):
        total += size
        if total > limit_bytes:
            with contextlib.suppress(OSError):
                path.unlink()
