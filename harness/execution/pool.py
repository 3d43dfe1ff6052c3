"""Queue jobs, and perform them on warm workers of this machine."""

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

_POLL_SECONDS = 0.1  # how often a thread that waits to deliver looks whether the pool has closed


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
    """Whatever performs a run's jobs: this machine's workers, a cluster, or this process."""

    is_local: bool  # whether jobs see this machine's files and environment

    def execute(self, waiting: Sequence[QueuedJob]) -> Iterator[tuple[QueuedJob, Outcome]]:
        """Each job with its outcome, in the order in which they finish."""

    def close(self) -> None:
        """Stop all work at once."""


def available_cores() -> int:
    """How many cores this process may use, which can be fewer than the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Group(NamedTuple):
    """What the jobs have in common that a worker best performs one after another."""

    tenant: str
    family: str
    name: str


class _SwitchingCost(NamedTuple):
    """What speaks against a worker's turning to a group. Compared in this order, worst first."""

    is_taken: bool  # another worker is at it, so its code would be compiled twice
    needs_new_process: bool
    needs_imports: bool
    is_family_taken: bool


class Backlog:
    """Hands each worker the jobs whose imports and compiled code it is likeliest to have."""

    def __init__(self, waiting: Sequence[QueuedJob]) -> None:
        self._groups: dict[_Group, deque[QueuedJob]] = {}
        for queued in waiting:
            group = _Group(queued.tenant, queued.family, queued.group)
            self._groups.setdefault(group, deque()).append(queued)
        self._group_of_worker: dict[int, _Group] = {}
        self._lock = threading.Lock()

    def take(self, worker_number: int) -> QueuedJob | None:
        """This worker's next job, from the group of its last while that lasts. None at the end."""
        with self._lock:
            if not self._groups:
                return None
            warm = self._group_of_worker.pop(worker_number, None)
            group = warm if warm in self._groups else self._choose_group(warm)
            self._group_of_worker[worker_number] = group
            queued = self._groups[group].popleft()
            if not self._groups[group]:
                del self._groups[group]
            return queued

    def _choose_group(self, warm: _Group | None) -> _Group:
        """The cheapest group to turn to, for a worker whose last job was of the group `warm`."""
        taken = set(self._group_of_worker.values())
        taken_families = {group.family for group in taken}

        def cost(group: _Group) -> _SwitchingCost:
            return _SwitchingCost(
                is_taken=group in taken,
                needs_new_process=warm is None or group.tenant != warm.tenant,
                needs_imports=warm is None or group.family != warm.family,
                is_family_taken=group.family in taken_families,
            )

        return min(self._groups, key=cost)


# What a feeding thread hands to the caller's: a job with its outcome, or the thread's own error.
_Delivery = tuple[QueuedJob, Outcome] | Exception


class LocalPool:
    """The `Executor` that has `jobs` workers on this machine.

    One thread a worker feeds it jobs; the caller's thread receives the outcomes.
    """

    is_local = True

    def __init__(self, jobs: int) -> None:
        self._workers = [Worker() for _ in range(jobs)]
        self._closed = threading.Event()

    def execute(self, waiting: Sequence[QueuedJob]) -> Iterator[tuple[QueuedJob, Outcome]]:
        """Each job with its outcome, in the order in which they finish."""
        backlog = Backlog(waiting)
        # Bounded, so that outcomes do not pile up in memory while the caller is busy.
        finished: queue.Queue[_Delivery] = queue.Queue(maxsize=len(self._workers))
        for worker_number in range(min(len(self._workers), len(waiting))):
            arguments = (worker_number, backlog, finished)
            threading.Thread(target=self._feed, args=arguments, daemon=True).start()

        for _ in waiting:
            delivery = finished.get()
            if isinstance(delivery, Exception):
                raise delivery
            yield delivery

    def _feed(self, worker_number: int, backlog: Backlog, finished: queue.Queue[_Delivery]) -> None:
        """Have one worker perform jobs, until none is left or the pool is closed."""
        worker = self._workers[worker_number]
        try:
            while not self._closed.is_set():
                queued = backlog.take(worker_number)
                if queued is None:
                    return
                outcome = worker.perform(queued.build(), queued.tenant)
                self._deliver((queued, outcome), finished)
        except Exception as error:
            self._deliver(error, finished)

    def _deliver(self, delivery: _Delivery, finished: queue.Queue[_Delivery]) -> None:
        """Wait for room in the queue, but not once the pool is closed and nobody reads it."""
        while not self._closed.is_set():
            with contextlib.suppress(queue.Full):
                finished.put(delivery, timeout=_POLL_SECONDS)
                return

    def close(self) -> None:
        self._closed.set()
        for worker in self._workers:
            worker.close()
