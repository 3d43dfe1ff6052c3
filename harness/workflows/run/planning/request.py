"""What a run was asked for, as it was typed. `plan.py` resolves and checks it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.base.errors import InputError
from harness.base.settings import whole_number
from harness.execution.cache import Cache, NoCache
from harness.execution.pool import available_cores
from harness.plugins.select import Typed
from harness.workflows.run.tasks.table_options import TableOptions


@dataclass(frozen=True, kw_only=True)
class Execution:
    """How the fits are carried out. A run folder records none of this.

    jobs: the number of worker processes; None for one a core.
    timeout: the limit on each fit with its predictions, in seconds.
    uses_cache: whether fits are taken from the cache, and kept in it.
    scheduler: the address or client of a Dask cluster, which then runs the fits.
    shows_progress: whether a progress bar is shown.
    debug: fit afresh in this process, without a progress bar.
    """

    jobs: int | None = None
    timeout: float | None = None
    uses_cache: bool = True
    scheduler: object = None
    shows_progress: bool = True
    debug: bool = False

    def __post_init__(self) -> None:
        if self.timeout is not None and not 0 < self.timeout < math.inf:
            raise InputError(f"--timeout must be a number of seconds above 0; got {self.timeout}.")
        if self.debug and (self.timeout is not None or self.scheduler is not None):
            raise InputError(
                "--debug fits in this process, so it takes no --timeout or --scheduler."
            )
        if self.jobs is not None:
            whole_number("--jobs", self.jobs, least=1)

    @property
    def n_workers(self) -> int:
        return available_cores() if self.jobs is None else int(self.jobs)

    def open_cache(self) -> Cache:
        """The user's cache, or one that holds nothing where all is to be fitted afresh."""
        if self.uses_cache and not self.debug:
            return Cache.from_environment()
        return NoCache()


@dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of `run`. None means not given, so the study's value or the default holds.

    study: a study's name or its TOML file.
    methods, tasks: names or files, with their options in brackets.
    table: the user's own data and model, which are tasks beside or instead of `tasks`.
    protocol: how the methods get their rows in batches, if they do.
    repeats, seed: the number of data sets or folds of each task, and the seed of all.
    reference: the methods that distances are measured to, or the name of the true `draws`.
    settings: those of the evaluator's that were given, by name.
    draws: other engines' files of draws, one NAME=FILE each.
    keep_draws: whether the run folder stores every fit's draws.
    keep_predictions: whether it stores every fit's predictions, however large the run.
    execution: how the fits are carried out.
    """

    study: str | Path | None = None
    methods: Typed | None = None
    tasks: Typed | None = None
    table: TableOptions = field(default_factory=TableOptions)
    protocol: Typed | None = None
    repeats: int | None = None
    seed: int | None = None
    reference: Typed | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    draws: Sequence[str] = ()
    keep_draws: bool = False
    keep_predictions: bool = False
    execution: Execution = field(default_factory=Execution)

    def as_flags(self) -> dict[str, object]:
        """What was given, by flag, in the order of the command line that a run folder records."""
        flags = {
            "study": self.study,
            "methods": self.methods,
            "tasks": self.tasks,
            **self.table.as_flags(),
            "protocol": self.protocol,
            "repeats": self.repeats,
            "seed": self.seed,
            "reference": self.reference,
            **self.settings,
            "draws": self.draws or None,
            "keep_draws": self.keep_draws or None,
            "keep_predictions": self.keep_predictions or None,
        }
        return {name: value for name, value in flags.items() if value is not None}
