"""Perform jobs on a dask.distributed cluster. Each Dask thread drives a worker like a local one."""

import contextlib
import threading
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from harness.base.errors import InputError
from harness.execution.environment import code_digest, versions
from harness.execution.job import Job, Outcome
from harness.execution.pool import Backlog, QueuedJob
from harness.execution.worker import Worker

_CONNECT_SECONDS = 15
_LOST_ATTEMPTS = 3

# On a Dask worker: the warm processes by run and thread.
_WORKERS: dict[tuple[str, int], Worker] = {}


class ClusterPool:
    """Jobs and results travel through Dask, so the machines need share no disk."""

    is_local = False

    def __init__(self, scheduler: Any) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError(
                "--scheduler needs Dask. In the checkout, run: pip install '.[cluster]'"
            ) from None
        self._distributed = distributed
        self._run = uuid.uuid4().hex
        self._pending: dict[Any, tuple[QueuedJob, int]] = {}
        self._owns_client = not isinstance(scheduler, distributed.Client)
        try:
            self._client = (
                distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
                if self._owns_client
                else scheduler
            )
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {scheduler} ({error}). Check that it is "
                "running, and give its address as tcp://HOST:PORT."
            ) from None

    def execute(self, waiting: Sequence[QueuedJob]) -> Iterator[tuple[QueuedJob, Outcome]]:
        backlog, finished = Backlog(waiting), self._distributed.as_completed(loop=self._client.loop)

        def submit(queued: QueuedJob, attempt: int) -> None:
            job = queued.build()
            arguments = (self._run, job, queued.tenant, _fingerprint(type(job).__module__))
            future = self._client.submit(_perform, _Parcel(arguments), pure=False)
            self._pending[future] = (queued, attempt)
            finished.add(future)

        while True:
            # Asked each time, because a cluster may grow while the run goes on.
            window = 2 * max(1, sum(self._client.nthreads().values()))
            while len(self._pending) < window and (queued := backlog.take(worker_number=0)):
                submit(queued, 1)
            if not self._pending:
                return
            future = next(finished)
            queued, attempt = self._pending.pop(future)
            try:
                outcome = future.result()
            except InputError:
                raise
            except Exception as error:  # Dask's own retries ran out, or the result was lost
                if attempt < _LOST_ATTEMPTS and self._client.status == "running":
                    submit(queued, attempt + 1)
                    continue
                outcome = Outcome(
                    "crashed", f"the cluster lost it: {type(error).__name__}: {error}"
                )
            future.release()
            yield queued, outcome

    def close(self) -> None:
        with contextlib.suppress(Exception):  # the scheduler may be gone
            self._client.cancel(list(self._pending))
            self._client.run(_stop_workers, self._run, on_error="ignore")
        if self._owns_client:
            self._client.close()


class _Parcel:
    """Keeps Dask from walking through a job in search of task keys."""

    def __init__(self, arguments: tuple[str, Job, str, dict[str, str]]) -> None:
        self.arguments = arguments


def _fingerprint(job_module: str) -> dict[str, str]:
    # A local tag such as +cpu marks another build of the same release.
    releases = {name: version.split("+")[0] for name, version in versions().items()}
    python = releases["python"].rsplit(".", 1)[0]
    code = code_digest(__name__, job_module)[:8]
    return {**releases, "python": python, "bayes-harness source": code}


def _perform(parcel: _Parcel) -> Outcome:
    run, job, tenant, expected = parcel.arguments
    here = _fingerprint(type(job).__module__)
    for name, version in expected.items():
        if here.get(name) != version:
            raise InputError(
                f"A cluster worker has {name} {here.get(name, '(none)')}, but this machine has "
                f"{version}. Install the same versions on both, so that results are comparable."
            )
    return _WORKERS.setdefault((run, threading.get_ident()), Worker()).perform(job, tenant)


def _stop_workers(run: str) -> None:
    for key in [key for key in list(_WORKERS) if key[0] == run]:
        _WORKERS[key].close()  # but not removed, or a job still queued would start a new one
