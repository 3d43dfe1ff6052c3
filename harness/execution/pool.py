"""Perform jobs on warm workers of this machine."""

import contextlib
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from harness.execution.job import Job, Outcome
from harness.execution.worker import SHARED, Worker


@dataclass(frozen=True, eq=False)
class QueuedJob:
    """A job that is built only when its turn comes, so that waiting jobs take no memory.

    Jobs of one `family` share imports; those of one `group` also share compiled code. Only
    those of one `tenant` may share a process.
    """

    family: str
    group: str
    build: Callable[[], Job]
    tenant: str = SHARED


class Executor(Protocol):
    is_local: bool  # whether jobs see this machine's files and environment

    def execute(self, waiting: Sequence[QueuedJob]) -> Iterator[tuple[QueuedJob, Outcome]]:
        """Each job with its outcome, in the order in which they finish."""

    def close(self) -> None:
        """Stop all work at once."""


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Group(NamedTuple):
    tenant: str
    family: str
    name: str


class Backlog:
    """Hands each worker the jobs whose imports and compiled code it is likeliest to have."""

    def __init__(self, waiting: Sequence[QueuedJob]) -> None:
        self._groups: dict[_Group, deque[QueuedJob]] = {}
        for queued in waiting:
            group = _Group(queued.tenant, queued.family, queued.group)
            self._groups.setdefault(group, deque()).append(queued)
        self._latest: dict[int, _Group] = {}
        self._lock = threading.Lock()

    def take(self, worker_number: int) -> QueuedJob | None:
        with self._lock:
            if not self._groups:
                return None
            warm = self._latest.pop(worker_number, None)
            group = warm if warm in self._groups else self._choose_group(warm)
            self._latest[worker_number] = group
            queued = self._groups[group].popleft()
            if not self._groups[group]:
                del self._groups[group]
            return queued

    def _choose_group(self, warm: _Group | None) -> _Group:
        busy = set(self._latest.values())
        busy_families = {group.family for group in busy}

        def costs(group: _Group) -> tuple[bool, ...]:
            """The worst first."""
            needs_new_process = warm is None or group.tenant != warm.tenant
            needs_imports = warm is None or group.family != warm.family
            return group in busy, needs_new_process, needs_imports, group.family in busy_families

        return min(self._groups, key=costs)


class LocalPool:
    """One thread a worker feeds it jobs; the caller's thread receives the outcomes."""

    is_local = True

    def __init__(self, jobs: int) -> None:
        self._workers = [Worker() for _ in range(jobs)]
        self._closed = threading.Event()

    def execute(self, waiting: Sequence[QueuedJob]) -> Iterator[tuple[QueuedJob, Outcome]]:
        backlog = Backlog(waiting)
        finished: queue.Queue[tuple[QueuedJob, Outcome] | Exception] = queue.Queue(
            len(self._workers)
        )

        def deliver(item: tuple[QueuedJob, Outcome] | Exception) -> None:
            while not self._closed.is_set():
                with contextlib.suppress(queue.Full):
                    finished.put(item, timeout=0.1)
                    break

        def feed(worker_number: int) -> None:
            try:
                while not self._closed.is_set() and (queued := backlog.take(worker_number)):
                    outcome = self._workers[worker_number].perform(queued.build(), queued.tenant)
                    deliver((queued, outcome))
            except Exception as error:
                deliver(error)

        for worker_number in range(min(len(self._workers), len(waiting))):
            threading.Thread(target=feed, args=[worker_number], daemon=True).start()
        for _ in waiting:
            item = finished.get()
            if isinstance(item, Exception):
                raise item
            yield item

    def close(self) -> None:
        self._closed.set()
        for worker in self._workers:
            worker.close()
