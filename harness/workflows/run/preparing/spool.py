"""The temporary folder in which a run keeps its data, and what a killed run leaves of it."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import filelock

_PREFIX = "harness-run-"
_LOCK = "lock"
_DATA = "data"


@contextlib.contextmanager
def spool_folder() -> Iterator[Path]:
    """Yield an empty temporary folder, which is locked while in use and removed afterwards.

    The system drops the lock however the process ends, which tells the next run to clear it.
    """
    _clear_abandoned()
    # Once the lock is released, another run may be clearing the folder at the same time as we do.
    temporary = tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True)
    with temporary as home, filelock.FileLock(Path(home, _LOCK)):
        folder = Path(home, _DATA)
        folder.mkdir()
        yield folder


def _clear_abandoned() -> None:
    """Remove the folders of runs that were killed."""
    for home in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError, filelock.Timeout):  # another user's, or in use
            # A run that has just begun has no data yet, and may not hold its lock either.
            if not home.is_symlink() and (home / _DATA).is_dir():
                with filelock.FileLock(home / _LOCK, timeout=0):
                    shutil.rmtree(home / _DATA)
                shutil.rmtree(home)
