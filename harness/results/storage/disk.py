"""Write a single file whole, and turn the disk's errors into messages."""

import contextlib
import stat
from collections.abc import Iterator
from pathlib import Path

from harness.base.atomic import write_atomically
from harness.base.errors import InputError


def write_whole(path: Path, content: bytes, what: str) -> None:
    """Replace a user's file in one step; `what` names it in errors. A private one stays private."""
    with disk_errors(what):
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = stat.S_IMODE(path.stat().st_mode) if path.is_file() else None
        write_atomically(path, content, mode, sync=True)


@contextlib.contextmanager
def disk_errors(what: str) -> Iterator[None]:
    """Turn a full disk or a missing permission into one message."""
    try:
        yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise InputError(
            f"Cannot write {what}{where}: {error.strerror or error}. Free some space or choose "
            "another place (--out, TMPDIR), then run the same command again."
        ) from error
