"""Perform jobs on a dask.distributed cluster. Each Dask thread drives a worker like a local one."""

import contextlib
import threading
import uuid
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from harness.base.errors import InputError
from harness.execution.environment import code_digest, versions
from harness.execution.job import Job, Outcome
from harness.execution.pool import Backlog, QueuedJob
from harness.execution.worker import Worker

if TYPE_CHECKING:
    from distributed import Client, Future

_CONNECT_SECONDS = 15
_MOST_ATTEMPTS = 3  # at a job that the cluster loses
_JOBS_A_THREAD = 2  # that are submitted at a time; the others are not yet built
_SHOWN_DIGITS = 8  # of the digest of the source

# On a Dask worker: the warm processes by run and thread.
_WORKERS: dict[tuple[str, int], Worker] = {}


class _Attempt(NamedTuple):
    """A job that has been submitted, and for which time, counting from 1."""

    queued: QueuedJob
    number: int


class ClusterPool:
    """The `Executor` for `--scheduler`, which is an address or a Dask client.

    Jobs and results travel through Dask, so the machines need share no disk.
    """

    is_local = False

    def __init__(self, scheduler: "str | Client") -> None:
        try:
            import distributed
        except ImportError:
            raise InputError(
                "--scheduler needs Dask. In the checkout, run: pip install '.[cluster]'"
            ) from None
        self._distributed = distributed
        self._run_id = uuid.uuid4().hex
        self._pending: dict[Future, _Attempt] = {}
        self._owns_client = not isinstance(scheduler, distributed.Client)
        try:
            self._client: Client = (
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
        """Each job with its outcome, in the order in which they finish."""
        backlog = Backlog(waiting)
        finished = self._distributed.as_completed(loop=self._client.loop)
        while True:
            # Asked each time, because a cluster may grow while the run goes on.
            threads = max(1, sum(self._client.nthreads().values()))
            while len(self._pending) < _JOBS_A_THREAD * threads:
                queued = backlog.take(worker_number=0)
                if queued is None:
                    break
                finished.add(self._submit(_Attempt(queued, number=1)))
            if not self._pending:
                return

            future = next(finished)
            attempt = self._pending.pop(future)
            try:
                outcome = future.result()
            except InputError:
                raise
            except Exception as error:  # Dask's own retries ran out, or the result was lost
                if attempt.number < _MOST_ATTEMPTS and self._client.status == "running":
                    finished.add(self._submit(_Attempt(attempt.queued, attempt.number + 1)))
                    continue
                message = f"the cluster lost it: {type(error).__name__}: {error}"
                outcome = Outcome("crashed", message)
            future.release()
            yield attempt.queued, outcome

    def _submit(self, attempt: _Attempt) -> "Future":
        """Build the job and send it to the cluster. It is pending from now on."""
        job = attempt.queued.build()
        parcel = _Parcel(self._run_id, job, attempt.queued.tenant)
        future = self._client.submit(_perform, parcel, pure=False)
        self._pending[future] = attempt
        return future

    def close(self) -> None:
        """Cancel this run's jobs, and stop its workers on every machine."""
        with contextlib.suppress(Exception):  # the scheduler may be gone
            self._client.cancel(list(self._pending))
            self._client.run(_stop_workers, self._run_id, on_error="ignore")
        if self._owns_client:
            self._client.close()


class _Parcel:
    """A job on its way to a Dask worker, with the versions of the machine that sent it.

    It is no tuple or dataclass, since Dask would walk through those in search of task keys.
    """

    def __init__(self, run_id: str, job: Job, tenant: str) -> None:
        self.run_id = run_id
        self.job = job
        self.tenant = tenant
        self.senders_versions = _versions_behind(job)


def _versions_behind(job: Job) -> dict[str, str]:
    """This machine's versions of all that must agree for the job's results to be comparable."""
    # A local tag such as +cpu marks another build of the same release.
    releases = {name: version.split("+")[0] for name, version in versions().items()}
    minor_python = releases["python"].rsplit(".", 1)[0]
    source = code_digest(__name__, type(job).__module__)[:_SHOWN_DIGITS]
    return {**releases, "python": minor_python, "bayes-harness source": source}


def _perform(parcel: _Parcel) -> Outcome:
    """On a Dask worker: check the versions, and hand the job to this thread's process."""
    here = _versions_behind(parcel.job)
    for name, version in parcel.senders_versions.items():
        if here.get(name) != version:
            raise InputError(
                f"A cluster worker has {name} {here.get(name, '(none)')}, but this machine has "
                f"{version}. Install the same versions on both, so that results are comparable."
            )
    worker = _WORKERS.setdefault((parcel.run_id, threading.get_ident()), Worker())
    return worker.perform(parcel.job, parcel.tenant)


def _stop_workers(run_id: str) -> None:
    """On a Dask worker: end the processes that serve this run."""
    for (its_run_id, _), worker in _WORKERS.copy().items():
        if its_run_id == run_id:
            worker.close()  # but not removed, or a job still queued would start a new one
