"""The names of what a fit read from outside, and a digest of what they hold at present."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from harness.base.records import Record
from harness.base.seeds import digest


@dataclass(frozen=True)
class Inputs(Record):
    """What a fit read, by name alone: never a file's content or a variable's value.

    read: files that were opened. Their content counts.
    probed: paths that were asked about, as by `os.path.exists`. Their stamps count, since a
        library that checks a path often goes on to read it in compiled code.
    listed: folders whose entries were listed.
    variables: environment variables that were asked for.
    all_variables: whether the whole environment was copied or searched.
    """

    read: list[str] = field(default_factory=list)
    probed: list[str] = field(default_factory=list)
    listed: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    all_variables: bool = False

    @property
    def has_paths(self) -> bool:
        return bool(self.read or self.probed or self.listed)

    @property
    def is_empty(self) -> bool:
        return not (self.has_paths or self.variables or self.all_variables)

    def state(self, environment: Mapping[str, str]) -> str:
        """A digest that changes whenever one of these inputs does."""
        names = environment if self.all_variables else self.variables
        return digest(
            {path: _content(path, stamp(path)) for path in self.read},
            {path: stamp(path) for path in self.probed},
            {path: listing(path) for path in self.listed},
            {name: environment.get(name) for name in names},
        )


@dataclass(frozen=True)
class Followed:
    """A fit's inputs, with their `Inputs.state` when it read them."""

    inputs: Inputs
    state: str


@dataclass(frozen=True)
class NotFollowed:
    """A fit may have had inputs that were not seen. `reason` completes the sentence "It ..."."""

    reason: str


def stamp(path: str) -> str:
    """A text that changes when a path comes or goes, a link is moved, or a file is written."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return "absent"
    kind = f"{stat.S_IFMT(status.st_mode)} {_link_target(path)}"
    if not stat.S_ISREG(status.st_mode):
        return kind
    # A copy can keep the time of modification, but not the time of change.
    return f"{kind} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def listing(folder: str) -> str:
    """A digest of a folder's entries.

    With the entries' stamps, because `os.scandir` hands out sizes and times too.
    """
    try:
        return digest({entry.name: stamp(entry.path) for entry in os.scandir(folder)})
    except (OSError, ValueError):
        return "absent"


def _link_target(path: str) -> str:
    return str(Path(path).readlink()) if Path(path).is_symlink() else ""


@lru_cache(maxsize=10_000)  # by stamp, so that a large file is read once for all fits
def _content(path: str, stamp: str) -> str:
    """A digest of a file's bytes, or its `stamp` if they cannot be read."""
    with contextlib.suppress(OSError, ValueError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return stamp
