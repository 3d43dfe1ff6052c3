"""Connect the watch to Python. This is for good, so only a worker process does it.

Most events come from Python's audit hooks. Where Python has none, a function is wrapped, and
reports under a name of our own. `tests/execution/test_inputs.py` reads through each such wrapper.
"""

import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.process import BaseProcess
from typing import Any

from harness.execution.inputs.record import Followed, NotFollowed
from harness.execution.inputs.watch import Watch

# Python has no audit event for these. On Windows those of os.path do not go through os.stat.
_PROBES = {
    os: ("access", "lstat", "readlink", "stat"),
    os.path: ("exists", "isdir", "isfile", "islink", "lexists"),
}
# The sets of functions that take a certain argument on this system.
_CAPABILITIES = (
    os.supports_dir_fd,
    os.supports_effective_ids,
    os.supports_fd,
    os.supports_follow_symlinks,
)

_watch: Watch | None = None


def start_watching() -> None:
    """From now on, note everything that this process reads."""
    global _watch
    watch = Watch()
    _watch = watch
    events = watch.events

    def on_audit_event(event: str, arguments: tuple[object, ...]) -> None:
        if event in events:
            watch.notice(event, arguments)

    sys.addaudithook(on_audit_event)
    sys.meta_path.append(_LastFinder(watch))
    _report_variables(watch)
    _report_processes(watch)
    for module, names in _PROBES.items():
        for name in names:
            setattr(module, name, _reporting_probe(watch, getattr(module, name)))


def inputs_so_far() -> Followed | NotFollowed:
    """What this process has read, or why that is not known."""
    return _watch.inputs() if _watch else NotFollowed("was not fitted in a worker")


class _LastFinder:
    """Reports imports that fail: Python asks it only for the modules that no other finder has."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        self._watch.notice("import.missing", (name, sys.path if path is None else path))


def _reporting_probe(watch: Watch, probe: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function such as `os.stat`, so that it reports the path that it is asked about."""

    @functools.wraps(probe)
    def reporting(*arguments: object, **keywords: object) -> object:
        if keywords.get("dir_fd") is None:
            path = arguments[0] if arguments else keywords.get("path")
            watch.notice("os.stat", (path,))
        return probe(*arguments, **keywords)

    for capable in _CAPABILITIES:  # shutil looks the functions up there
        if probe in capable:
            capable.add(reporting)
    return reporting


def _report_variables(watch: Watch) -> None:
    """Have `os.environ` report each variable that is read, and None when all are.

    `os.getenv`, `in`, `get` and `copy` all go through the two methods that are wrapped.
    """
    environment: Any = type(os.environ)
    get_value = environment.__getitem__
    iterate = environment.__iter__

    def reporting_get(self: object, name: str | bytes) -> str | bytes:
        watch.notice("os.environ", (os.fsdecode(name),))
        return get_value(self, name)

    def reporting_iterate(self: object) -> Iterator[str | bytes]:
        watch.notice("os.environ", (None,))
        return iterate(self)

    environment.__getitem__ = reporting_get
    environment.__iter__ = reporting_iterate


def _report_processes(watch: Watch) -> None:
    """Have multiprocessing, and so joblib, report a new process. They raise no audit event."""
    start = BaseProcess.start

    def reporting_start(self: BaseProcess) -> None:
        watch.notice("multiprocessing.start", ())
        start(self)

    BaseProcess.start = reporting_start  # type: ignore[method-assign]
