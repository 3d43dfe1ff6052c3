"""Fit the method under test to one of the small problems."""

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.base.arrays import Array
from harness.base.feature import Feature
from harness.base.settings import Settings
from harness.core.task import Task
from harness.execution.fit_job import FitJob
from harness.execution.fits.fit_scoring import RepeatRegions, ScoredFit
from harness.execution.fits.fitting import Fitted
from harness.execution.fits.task_archive import task_bytes
from harness.execution.job import Job
from harness.execution.protocols.interface import LearningProtocol
from harness.plugins.select import Selected
from harness.predictives.parts.views import Points
from harness.workflows.check.clock import Clock
from harness.workflows.check.timed_worker import TimedWorker

# Two fits that differ by no more than this are the same, but for rounding.
_RELATIVE_ROUNDING = 1e-6
_ABSOLUTE_ROUNDING = 1e-9


class NoFit(Exception):
    """The fit failed, or the method declined the problem."""

    def __init__(self, status: str, message: str) -> None:
        speaks_for_itself = status in ("error", "unsupported")
        super().__init__(message if speaks_for_itself else f"{status}: {message}")
        self.is_declined = status == "unsupported"


@dataclass(frozen=True)
class Trial:
    """One fit: what it predicted, and the summary of that at the test points."""

    fitted: Fitted
    points: Points

    def array(self, name: str) -> Array:
        """One value for each test point, such as its predictive `sd`."""
        if name not in self.points:
            raise NoFit("unsupported", "This check needs a whole distribution with a finite sd.")
        return self.points[name]

    def equals(self, other: "Trial") -> bool:
        """Whether the predictions and the draws are the same, but for rounding."""
        ours = self._numbers()
        theirs = other._numbers()
        if [array.shape for array in ours] != [array.shape for array in theirs]:
            return False
        return all(
            np.allclose(our, their, rtol=_RELATIVE_ROUNDING, atol=_ABSOLUTE_ROUNDING)
            for our, their in zip(ours, theirs, strict=True)
        )

    def _numbers(self) -> list[Array]:
        """The arrays that two fits are compared by."""
        fields = self.fitted.test.stored_fields() if self.fitted.test else {}
        stored = [*fields.values(), self.fitted.weights, self.points.get("nll")]
        return [value for value in stored if isinstance(value, np.ndarray)]


class Fitter:
    """Fits one method in a process of its own, exactly as `run` does, while there is time."""

    def __init__(self, method: Selected, clock: Clock) -> None:
        self.method = method
        self._clock = clock
        self._worker = TimedWorker(clock)

    def fit(self, task: Task, seed: int = 1, protocol: LearningProtocol | None = None) -> Trial:
        """Fit and score the method on a task. Raises `NoFit` or `OutOfTime` where that fails."""
        features = [Feature(name) for name in task.features]
        job = FitJob(
            task=task_bytes(task),
            regions=RepeatRegions.of(task, features, Settings()).to_bytes(),
            settings=Settings(),
            score_seed=seed,
            method=self.method.source,
            options=self.method.options,
            seed=seed,
            protocol=protocol,
        )
        results = self.results_of(job)

        scored = ScoredFit.from_bytes(results["scored"])
        if scored.score is None:
            raise NoFit(scored.facts.status, scored.facts.message)
        if "fitted" in results:
            fitted = Fitted.from_bytes(results["fitted"]).with_predictions(task)
        else:  # its predictive cannot be stored
            fitted = Fitted(scored.facts, of_curves=scored.of_curves)
        return Trial(fitted, scored.score.summary.points)

    def fit_afresh(self, task: Task) -> Trial:
        """Fit the method in a process that has fitted nothing else."""
        with contextlib.closing(Fitter(self.method, self._clock)) as fresh:
            return fresh.fit(task)

    def results_of(self, job: Job) -> dict[str, Any]:
        """Perform any job in the method's process, and return what it sent."""
        outcome = self._worker.perform(job)
        if outcome.status != "ok":
            raise NoFit(outcome.status, outcome.message)
        return outcome.results

    def close(self) -> None:
        self._worker.close()
