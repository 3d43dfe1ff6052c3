"""The cache: a bounded folder of results by key, which one user's runs may share."""

import contextlib
import logging
import math
import os
from pathlib import Path
from typing import TypeVar

import platformdirs

from harness.base.archive import DamagedArchive
from harness.base.atomic import UNFINISHED, write_atomically
from harness.base.errors import InputError
from harness.base.paths import user_path
from harness.base.records import Record
from harness.execution.folders import PRIVATE_FILE, PRIVATE_FOLDER, is_open_to_others, trim_files

_DEFAULT_GB = 5.0
_BYTES_A_GB = 1e9
_TRIMS_A_FILLING = 20  # the folder is trimmed whenever a twentieth of its limit has been written
R = TypeVar("R", bound=Record)


class Cache:
    """Stored records, one file a key.

    Writes are atomic, a damaged entry is a miss, and the least recently used go first.
    """

    def __init__(self, folder: Path, limit_bytes: float) -> None:
        self._folder = folder / "entries-1"  # a folder of its own: trimming deletes files
        self._limit_bytes = limit_bytes
        self._bytes_since_trim = 0
        self._has_warned = False

    @classmethod
    def from_environment(cls) -> "Cache":
        """The cache that HARNESS_CACHE and HARNESS_CACHE_GB describe, or else the user's own."""
        folder = os.environ.get("HARNESS_CACHE") or platformdirs.user_cache_dir("bayes-harness")
        cache = cls(user_path(folder).absolute(), _limit_in_gigabytes() * _BYTES_A_GB)
        try:
            cache._shut_out_others()
        except OSError as error:  # it is another user's, who could read and forge our entries
            cache._warn(error)
            return NoCache()
        return cache

    def get(self, key: str, kind: type[R]) -> tuple[bytes, R] | None:
        """An entry's bytes and the record that they hold. None if it is missing or damaged."""
        path = self._folder / f"{key}.npz"
        try:
            data = path.read_bytes()
            record = kind.from_bytes(data)
        except (OSError, DamagedArchive):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # marks it as recently used
        return data, record

    def put(self, key: str, data: bytes) -> None:
        """Store an entry. A cache that cannot be written costs a warning, not the run."""
        try:
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            write_atomically(self._folder / f"{key}.npz", data, PRIVATE_FILE)
        except OSError as error:
            if not _is_another_runs_doing(error):
                self._warn(error)
        self._bytes_since_trim += len(data)
        if self._bytes_since_trim > self._limit_bytes / _TRIMS_A_FILLING:
            self.trim()

    def remove(self, key: str) -> None:
        """Delete an entry, if it is there and may be deleted."""
        with contextlib.suppress(OSError):
            (self._folder / f"{key}.npz").unlink()

    def trim(self) -> None:
        """Delete the least recently used entries, until the rest fit within the limit."""
        self._bytes_since_trim = 0
        trim_files(self._folder.glob("*"), self._limit_bytes)  # with the drafts of killed runs

    def _shut_out_others(self) -> None:
        """Make an existing cache private to its owner. Raises OSError if that is someone else.

        Entries hold users' targets. Earlier releases left them readable by everyone.
        """
        home = self._folder.parent
        if os.name != "posix" or not self._folder.is_dir():
            return
        if is_open_to_others(self._folder):
            self._folder.chmod(PRIVATE_FOLDER)
            for entry in self._folder.iterdir():
                with contextlib.suppress(OSError):  # another run may have just removed it
                    entry.chmod(PRIVATE_FILE)
        with contextlib.suppress(OSError):
            if list(home.iterdir()) == [self._folder]:  # or the user has other uses for it
                home.chmod(PRIVATE_FOLDER)

    def _warn(self, error: OSError) -> None:
        """Tell the user that fits will not be kept, once a run."""
        if not self._has_warned:
            self._has_warned = True
            logging.getLogger("harness").warning(
                "Cannot write to the cache in %s (%s), so these fits will not be kept. Free some "
                "space, or set HARNESS_CACHE to a folder of your own.",
                self._folder.parent,
                error.strerror,
            )


class NoCache(Cache):
    """For `--no-cache`: reads nothing and writes nothing."""

    def __init__(self) -> None:
        pass

    def get(self, key: str, kind: type[R]) -> None:
        return None

    def put(self, key: str, data: bytes) -> None:
        pass

    def remove(self, key: str) -> None:
        pass

    def trim(self) -> None:
        pass


def _limit_in_gigabytes() -> float:
    size = os.environ.get("HARNESS_CACHE_GB") or _DEFAULT_GB
    try:
        gigabytes = float(size)
    except ValueError:
        gigabytes = math.nan
    if not gigabytes >= 0:
        raise InputError(f"HARNESS_CACHE_GB must be a number of gigabytes; got '{size}'.")
    return gigabytes


def _is_another_runs_doing(error: OSError) -> bool:
    """Whether a write failed only because another run uses the cache at the same time.

    It may have trimmed our draft or, on Windows, be reading the entry that we would replace.
    """
    is_of_draft = str(error.filename).endswith(UNFINISHED)
    is_of_rename = error.filename2 is not None
    if isinstance(error, FileNotFoundError):
        return is_of_draft
    return isinstance(error, PermissionError) and is_of_rename
