"""The job that fits one method to one repeat of a task, and scores it."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from harness.base.settings import Settings
from harness.core.task import Task
from harness.execution.fits.file_fit import with_test_rows_predicted
from harness.execution.fits.fit_scoring import RepeatRegions
from harness.execution.fits.fitting import Fitted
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
from harness.execution.protocols.interface import Protocol
from harness.plugins.source import Source
from harness.predictives.univariates import NotStorable
from harness.scoring.accuracy.reference import Reference

_STARTUP_SECONDS = 300.0


@dataclass(frozen=True, kw_only=True)
class FitJob:
    """Sends the `inputs` and the bytes of `fitted`, unless given, and then those of `scored`.

    `resets_globals` undoes what the fit does to its plugin's global variables. `is_of_file` means
    that `fitted` holds another engine's draws, which have yet to predict the test rows.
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
    protocol: Protocol | None = None
    resets_globals: bool = False
    keeps_draws: bool = False
    is_of_file: bool = False

    def perform(self, channel: Channel) -> None:
        task = task_from_bytes(self.task)
        stored = self.fitted
        fresh = None
        if stored is None:
            fitted = fresh = self._fit(task, channel)
            channel.send("inputs", inputs_so_far())
            with contextlib.suppress(NotStorable):  # such a fit is scored, but not kept
                stored = fitted.to_bytes()
                channel.send("fitted", stored)
        if stored is not None:
            # The stored form is scored, so that a cached fit gives the same numbers as a fresh one.
            fitted = Fitted.from_bytes(stored).with_predictions(task, fresh)
        if self.is_of_file:
            fitted = with_test_rows_predicted(fitted, task, self.seed)
            fitted = fitted if self.keeps_draws else replace(fitted, kept=None)
        fitted = with_shifted_from_draws(fitted, task, self.seed)
        regions = RepeatRegions.from_bytes(self.regions)
        reference = None if self.reference is None else Reference.from_bytes(self.reference)
        scored = score_on_every_set(
            fitted, task, regions, self.settings, self.score_seed, reference
        )
        channel.send("scored", scored.to_bytes())

    def _fit(self, task: Task, channel: Channel) -> Fitted:
        assert self.method is not None
        began = time.perf_counter()
        limit = self.timeout
        with contextlib.ExitStack() as stack:
            startup_limit = limit and max(limit, _STARTUP_SECONDS)
            with channel.time_limit(startup_limit, "the plugin's import did not end"):
                method = stack.enter_context(as_in_a_run(self.method))
                if self.resets_globals:
                    stack.enter_context(forgetting_if_changed(self.method))
            startup = time.perf_counter() - began
            with channel.time_limit(limit, f"stopped at the limit of {limit or 0:g} s"):
                fitted = self._way_to_fit()(method, self.options, task, self.seed)
            if self.keeps_draws and fitted.fit is not None:
                fitted = replace(fitted, kept=kept_draws(fitted.fit, task.model))
        startup += fitted.facts.startup_seconds or 0.0
        facts = replace(fitted.facts, startup_seconds=startup)
        return replace(fitted, facts=facts, fit=None)

    def _way_to_fit(self) -> Callable[..., Fitted]:
        fit: Callable[..., Fitted] = fit_and_predict_every_set
        if self.protocol:
            fit = partial(self.protocol.run, level=self.settings.level, shared_seed=self.score_seed)
        return fit
