"""Write a single file whole, and turn the disk's errors into messages."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from harness.base.errors import InputError

UNFINISHED = ".unfinished"


def write_whole(path: Path, content: bytes, what: str) -> None:
    """A reader sees the old file or the new one, never a part. A private file stays private."""
    with disk_errors(what):
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(f"{path.name}.{os.getpid()}{UNFINISHED}")
        try:
            with unfinished.open("wb") as file:
                if path.is_file():
                    shutil.copymode(path, unfinished)
                file.write(content)
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)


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
