"""The job of a further repeat: it fits one method, and keeps nothing but its main score."""

import math
from dataclasses import dataclass

from harness.base.errors import Unsupported
from harness.base.records import Record
from harness.core.fit import MixtureOfDraws
from harness.core.scaling import Scaling
from harness.core.task import Task
from harness.execution.fit_job import FitJob
from harness.execution.fits.compile_time import timed
from harness.execution.fits.fitting import (
    FitFacts,
    Fitted,
    Method,
    call_method,
    checked_prediction,
    facts_of,
    problem_of,
)
from harness.execution.fits.global_state import seed_globals
from harness.execution.fits.task_archive import task_from_bytes
from harness.execution.inputs.listen import inputs_so_far
from harness.execution.job import Channel
from harness.scoring.metrics.registry import compute_metrics


@dataclass(frozen=True)
class MainScore(Record):
    """How a fit ended, and its score. That is NaN where it has none."""

    facts: FitFacts
    value: float = math.nan


@dataclass(frozen=True, kw_only=True)
class MainScoreJob(FitJob):
    """Fit a method as `FitJob` does, and score it by one `metric` on the test rows.

    It sends `inputs`, and a `MainScore` as `scored`. It has no use for regions.
    """

    metric: str
    regions: bytes = b""

    def perform(self, channel: Channel) -> None:
        task = task_from_bytes(self.task)
        fitted = self._fit(task, channel)
        channel.send("inputs", inputs_so_far())
        channel.send("scored", MainScore(fitted.facts, self._score(fitted, task)).to_bytes())

    def _run_method(self, method: Method, task: Task) -> Fitted:
        """The fit, with its prediction of the test rows and no other."""
        problem = problem_of(task, self.seed)
        scaling = Scaling.of(task)
        x_test = scaling.inputs(task.x_test)
        seed_globals(self.seed)
        try:
            with timed() as stopwatch:
                fit = call_method(method, problem, self.options)
                test = checked_prediction(fit.predict, x_test, problem.model)
        except Unsupported as reason:
            return Fitted.unsupported(reason)
        fitted = Fitted(facts_of(fit, stopwatch), test=scaling.restore(test))
        if isinstance(fit.predict, MixtureOfDraws):  # the cache holds its draws, exactly
            return fitted
        # Any other fit is scored as the cache would hold it, as in the first repeats.
        return Fitted.from_stored(fitted.stored_fields())

    def _score(self, fitted: Fitted, task: Task) -> float:
        if fitted.test is None:
            return math.nan
        level = self.settings.level
        test = fitted.test.for_classes(task.classes)
        summary = test.summarise(task.y_test, level, self.score_seed, names=task.output_names)
        return compute_metrics({"level": level, **summary.points}).get(self.metric, math.nan)
