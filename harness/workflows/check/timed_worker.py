"""A worker that keeps to the clock, whatever its job does."""

import threading

from harness.execution.job import Job, Outcome
from harness.execution.worker import Worker
from harness.workflows.check.clock import Clock

_LEAST_SECONDS = 0.5  # no job is begun with less


class OutOfTime(Exception):
    """A job was stopped, or never begun. `is_overlong` if it took all that one fit may have."""

    def __init__(self, message: str, is_overlong: bool = False) -> None:
        super().__init__(message)
        self.is_overlong = is_overlong


class TimedWorker:
    """A worker that is stopped and replaced when its job takes longer than the clock allows.

    The limit covers the whole job: also the plugin's import, and predictions that are scored.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._worker = Worker()

    def perform(self, job: Job) -> Outcome:
        """The job's outcome. Raises `OutOfTime` in place of running over."""
        seconds = min(self._clock.left, self._clock.longest_fit)
        if seconds < _LEAST_SECONDS:
            raise OutOfTime("It was not begun.")

        overran = threading.Event()

        def stop() -> None:
            overran.set()
            self._worker.close()

        timer = threading.Timer(seconds, stop)
        timer.daemon = True
        timer.start()
        try:
            outcome = self._worker.perform(job)
        finally:
            timer.cancel()
            timer.join()

        if overran.is_set():
            self._worker = Worker()
            is_overlong = seconds == self._clock.longest_fit
            raise OutOfTime(f"A fit was stopped after {seconds:.0f} s.", is_overlong)
        return outcome

    def close(self) -> None:
        """Stop the worker. This is safe to call from another thread while a job runs."""
        self._worker.close()
