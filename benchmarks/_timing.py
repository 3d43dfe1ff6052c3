"""Time a command with all the processes that it starts."""

import contextlib
import ctypes
import io
import os
import resource
import subprocess
import sys
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36  # of Linux's prctl


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float
    output: str

    def __str__(self) -> str:
        return f"{self.wall:.2f} s ({self.cpu:.1f} s of CPU)"

    def over(self, other: "Timing") -> str:
        """The ratio of the two, in words."""
        return f"{self.wall / other.wall:.2f} times ({self.cpu / other.cpu:.2f} in CPU time)"


def check_out(commit: str, folder: Path) -> None:
    """Write the files of an earlier commit into a folder."""
    archive = subprocess.check_output(["git", "archive", commit])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")


def time_module(
    *words: object,
    cache: Path,
    checkout: Path | None = None,
    keeps_code: bool = True,
    must_succeed: bool = True,
) -> Timing:
    """`python -m WORDS`, with its own caches, of fits and of compiled code."""
    caches = {"HARNESS_CACHE": str(cache)}
    if keeps_code:
        # Naming JAX's own folder instead would also change which code it keeps.
        caches["XDG_CACHE_HOME"] = f"{cache}-compiled"
    _adopt_orphans()
    used = _children_cpu()
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", *map(str, words)],
        env=os.environ | caches,
        cwd=checkout,
        check=must_succeed,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    wall = time.perf_counter() - began
    with contextlib.suppress(ChildProcessError):  # until none is left
        while True:
            os.wait()
    return Timing(wall, _children_cpu() - used, done.stdout)


def _adopt_orphans() -> None:
    """CPU time counts only once a process is waited for, and a run just kills its workers."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
