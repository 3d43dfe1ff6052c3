"""The job that fits one method to one repeat of a task, and scores it."""

import contextlib
import time
from dataclasses import dataclass, field, replace
from typing import Any

from harness.base.settings import Settings
from harness.core.task import Task
from harness.execution.fits.file_fit import with_test_rows_predicted
from harness.execution.fits.fit_scoring import RepeatRegions
from harness.execution.fits.fitting import Fitted, Method
from harness.execution.fits.global_state import as_in_a_run
from harness.execution.fits.kept_draws import kept_draws
from harness.execution.fits.module_state import forgetting_if_changed
from harness.execution.fits.shifted_predictions import (
    fit_and_predict_every_set,
    with_shifted_from_draws,
)
from harness.execution.fits.shifted_scoring import score_on_every_set
from harness.execution.fits.task_archive import task_from_bytes
from harness.execution.inputs.listen import inputs_so_far
from harness.execution.job import Channel
from harness.execution.protocols.interface import LearningProtocol
from harness.plugins.source import Source
from harness.predictives.univariates import NotStorable
from harness.scoring.accuracy.reference import Reference

_STARTUP_SECONDS = 300.0  # a plugin's import gets at least this long, however short the timeout


@dataclass(frozen=True, kw_only=True)
class FitJob:
    """Fit a method, unless its fit is given, and score the fit.

    A new fit sends the results `inputs` (what it read) and `fitted`. Every job then sends `scored`.
    Large things travel as the bytes of their archives.

    task: see `task_archive.py`.
    regions: the repeat's `RepeatRegions`.
    score_seed: the same for all methods on this repeat, where `seed` is the method's own.
    reference: the task's `Reference`, if it has one.
    fitted: a `Fitted` that is already there, as from the cache.
    method, options, seed, timeout: what to fit otherwise, and within how many seconds.
    protocol: how the method gets its rows, if not all at once.
    resets_globals: whether to undo what the fit does to its plugin's global variables.
    keeps_draws: whether the result holds all of the fit's draws, for `--keep-draws`.
    is_of_file: whether `fitted` holds another engine's draws, which have yet to predict.
    """

    task: bytes
    regions: bytes
    settings: Settings
    score_seed: int
    reference: bytes | None = None
    fitted: bytes | None = None
    method: Source | None = None
    options: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    timeout: float | None = None
    protocol: LearningProtocol | None = None
    resets_globals: bool = False
    keeps_draws: bool = False
    is_of_file: bool = False

    def perform(self, channel: Channel) -> None:
        """Get the fit, add the predictions that it still lacks, and send its score."""
        task = task_from_bytes(self.task)
        if self.fitted is None:
            fitted = self._fit_and_send(task, channel)
        else:
            fitted = Fitted.from_bytes(self.fitted).with_predictions(task)

        if self.is_of_file:
            fitted = with_test_rows_predicted(fitted, task, self.seed)
            if not self.keeps_draws:
                fitted = replace(fitted, kept=None)
        fitted = with_shifted_from_draws(fitted, task, self.seed)

        regions = RepeatRegions.from_bytes(self.regions)
        reference = None if self.reference is None else Reference.from_bytes(self.reference)
        scored = score_on_every_set(
            fitted, task, regions, self.settings, seed=self.score_seed, reference=reference
        )
        channel.send("scored", scored.to_bytes())

    def _fit_and_send(self, task: Task, channel: Channel) -> Fitted:
        """Fit the method, and send what the cache needs.

        Returns the fit as it was stored, so that a cached one gives the same numbers.
        """
        fresh = self._fit(task, channel)
        channel.send("inputs", inputs_so_far())
        try:
            stored = fresh.to_bytes()
        except NotStorable:  # such a fit is scored, but not kept
            return fresh
        channel.send("fitted", stored)
        return Fitted.from_bytes(stored).with_predictions(task, known=fresh)

    def _fit(self, task: Task, channel: Channel) -> Fitted:
        """Import the plugin and fit it, each within its own time limit."""
        assert self.method is not None
        began = time.perf_counter()
        import_limit = max(self.timeout, _STARTUP_SECONDS) if self.timeout else self.timeout
        with contextlib.ExitStack() as stack:
            with channel.time_limit(import_limit, "the plugin's import did not end"):
                method = stack.enter_context(as_in_a_run(self.method))
                if self.resets_globals:
                    stack.enter_context(forgetting_if_changed(self.method))
            startup_seconds = time.perf_counter() - began

            overrun = f"stopped at the limit of {self.timeout or 0:g} s"
            with channel.time_limit(self.timeout, overrun):
                fitted = self._run_method(method, task)
            if self.keeps_draws and fitted.fit is not None:
                fitted = replace(fitted, kept=kept_draws(fitted.fit, task.model))

        startup_seconds += fitted.facts.startup_seconds or 0.0  # its imports within the fit
        facts = replace(fitted.facts, startup_seconds=startup_seconds)
        return replace(fitted, facts=facts, fit=None)

    def _run_method(self, method: Method, task: Task) -> Fitted:
        if self.protocol is None:
            return fit_and_predict_every_set(method, self.options, task, self.seed)
        return self.protocol.run(
            method,
            self.options,
            task,
            self.seed,
            level=self.settings.level,
            shared_seed=self.score_seed,
        )
