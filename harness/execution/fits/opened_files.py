"""The user's files that a plugin reads. A cached fit holds only while they stay the same."""

import contextlib
import hashlib
import os
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

import harness
from harness.execution.compiled_code import FOLDER_VARIABLE
from harness.plugins.libraries import is_installed
from harness.plugins.source import Source

_HARNESS = f"{Path(harness.__file__).parent}{os.sep}"
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/lib/", "/usr/share/", _HARNESS)
_EDITED = "edited since it was read"

# Size and time of the last change; None for anything but a regular file.
Stamp = tuple[int, int] | None


class OpenedFiles:
    """Every file that one plugin has read in this process.

    Earlier fits count too, because the plugin may keep what it read in memory.
    """

    def __init__(self) -> None:
        self._read: dict[str, Stamp] = {}
        self._ignored: set[str] = set()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        _listen()
        _WATCHING.append(self)
        try:
            yield
        finally:
            _WATCHING.remove(self)

    def note(self, path: str, *, writes: bool) -> None:
        if path.endswith(".pyc"):
            with contextlib.suppress(ValueError):
                path = source_from_cache(path)
        compiled = os.environ.get(FOLDER_VARIABLE)
        is_compiled = bool(compiled) and Path(path).is_relative_to(Path(compiled or "").absolute())
        if writes or is_compiled or path.startswith(_SYSTEM) or is_installed(Path(path)):
            self._ignored.add(path)  # a file that the plugin writes is its output
        elif path not in self._read:
            self._read[path] = _stamp(path)

    def record(self, source: Source) -> dict[str, Any]:
        """What `are_unchanged` checks. The plugin's own code is already in the cache's key."""
        own_code = tuple(f"{os.sep}{name}" for name in source.files)
        files = {
            path: _digest(path, stamp) if stamp == _stamp(path) else _EDITED
            for path, stamp in self._read.items()
            if path not in self._ignored and not path.endswith(own_code)
        }
        return {"files": files, "place": _place(source)} if files else {}


def are_unchanged(record: Mapping[str, Any], source: Source) -> bool:
    if not record:
        return True
    unchanged = (_digest(path, _stamp(path)) == old for path, old in record["files"].items())
    return record["place"] == _place(source) and all(unchanged)


def _place(source: Source) -> list[str]:
    """The folders that relative paths start from. Elsewhere the same path is another file."""
    return [str(Path.cwd()), str(source.folder)]


_WATCHING: list[OpenedFiles] = []


@cache
def _listen() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _WATCHING and isinstance(arguments[0], str | bytes | Path):
            path = os.path.normpath(Path(os.fsdecode(arguments[0])).absolute())
            _WATCHING[-1].note(path, writes=bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))

    sys.addaudithook(hook)


def _stamp(path: str) -> Stamp:
    with contextlib.suppress(OSError, ValueError):
        if Path(path).is_file():
            status = Path(path).stat()
            return status.st_size, status.st_mtime_ns
    return None


@cache
def _digest(path: str, stamp: Stamp) -> str | None:
    if stamp is not None:
        with contextlib.suppress(OSError), Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return None
