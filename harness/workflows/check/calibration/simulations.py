"""Run as many simulations as there is time for, and keep account of every one."""

import contextlib
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from harness.base.errors import InputError
from harness.execution.job import Job, Outcome
from harness.workflows.check.calibration.job import Ranked
from harness.workflows.check.clock import Clock
from harness.workflows.check.timed_worker import OutOfTime, TimedWorker

_MOST_IN_VAIN = 10  # simulations at the start; if none gives ranks, no more are tried


@dataclass
class Simulations:
    """What became of the simulations.

    Each that was begun is ranked, failed, declined or stopped, unless the time ran out meanwhile.

    names, observed: of the quantities, and of the sites that were simulated.
    ranked: by the simulation's number, so that the order in which they ended changes nothing.
    failed, declined, stopped: a message for each. A fit is stopped if it takes too long by itself.
    """

    names: list[str] = field(default_factory=list)
    observed: list[str] = field(default_factory=list)
    ranked: dict[int, Ranked] = field(default_factory=dict)
    failed: list[str] = field(default_factory=list)
    declined: list[str] = field(default_factory=list)
    stopped: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.ranked) + len(self.failed) + len(self.declined) + len(self.stopped)

    @property
    def are_in_vain(self) -> bool:
        """Whether so many have given no ranks that no more are worth trying."""
        return not self.ranked and len(self) >= _MOST_IN_VAIN

    def add(self, number: int, outcome: Outcome) -> None:
        """Enter what a `SimulationJob` sent. Raises if the model cannot be simulated."""
        results = outcome.results
        if "refused" in results:
            raise InputError(results["refused"])
        self.names = results.get("names", self.names)
        self.observed = results.get("observed", self.observed)
        if "ranked" in results:
            self.ranked[number] = results["ranked"]
        elif "declined" in results:
            self.declined.append(results["declined"])
        else:
            self.failed.append(outcome.message)


def simulate(job_of: Callable[[int], Job], most: int, clock: Clock, n_workers: int) -> Simulations:
    """Run up to `most` simulations side by side. `job_of` gives the job with a number."""
    done = Simulations()
    numbers = iter(range(most))
    running: dict[Future[Outcome], tuple[int, TimedWorker]] = {}  # its number and its worker
    clock.doing = "the first simulation, which compiles"

    with ThreadPoolExecutor(n_workers) as threads, contextlib.ExitStack() as workers:

        def begin_next(worker: TimedWorker) -> None:
            number = next(numbers, None)
            if number is not None and not done.are_in_vain:
                future = threads.submit(worker.perform, job_of(number))
                running[future] = (number, worker)

        for _ in range(n_workers):
            worker = workers.enter_context(contextlib.closing(TimedWorker(clock)))
            begin_next(worker)

        while running:
            for ended in wait(running, return_when=FIRST_COMPLETED).done:
                number, worker = running.pop(ended)
                try:
                    done.add(number, ended.result())
                except OutOfTime as stop:
                    if not stop.is_overlong:  # the time is up, so this worker gets no more
                        continue
                    done.stopped.append(str(stop))
                clock.doing = f"{len(done):,} of up to {most:,} simulations"
                begin_next(worker)
    return done
