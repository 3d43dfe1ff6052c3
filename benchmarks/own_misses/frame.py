"""Score a library's own draws of a task, and our method's, against the truth."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

import harness
from benchmarks._simulations import DEFAULTS
from benchmarks.posteriors import Target
from harness import Fit, Problem, Unsupported
from harness.base.arrays import Array
from harness.core.posterior import Posterior
from harness.execution.fits.fitting import problem_of
from harness.scoring.accuracy.one_fit import Cost, FitAccuracy, judge
from harness.scoring.accuracy.verdicts import ACCURATE, FLAGGED, SILENT
from harness.workflows.fit_in_process import select_one
from harness.workflows.run.preparing.instances import make_repeat
from harness.workflows.run.tasks.sources import plugin_source

HEADINGS = ["method", "task", "ours", "warned", "library", "its draws"]


@dataclass(frozen=True)
class Miss:
    """One row of the table.

    method, task: as for `--methods` and `--tasks`.
    library: whose code `draw` runs, in a few words.
    draw: gives `theta` for a problem, shape (chains, draws, parameters) or (draws, parameters). The
        repeats' problems differ in their seed alone, so cache what is compiled by `problem.model`.
    """

    method: str
    task: str
    library: str
    draw: Callable[[Problem], Array]


def row_of(miss: Miss, seeds: range) -> list[str]:
    """Its cells, under `HEADINGS`."""
    target = _target(miss.task)
    ours = []
    theirs = []
    warnings = 0
    for seed in seeds:
        problem = problem_of(target.task, seed)
        of_library = Fit.from_draws(problem.model, miss.draw(problem))
        theirs.append(_judged(of_library, problem, target))
        try:
            fit = harness.fit(miss.method, problem)
        except Unsupported:
            continue
        ours.append(_judged(fit, problem, target))
        warnings += not fit.converged
    return [miss.method, miss.task, _summary(ours), str(warnings), miss.library, _summary(theirs)]


@cache
def _target(name: str) -> Target:
    task, _ = make_repeat(plugin_source(select_one(name, "task")), 0, 0)
    return Target.of(task)


def _judged(fit: Fit, problem: Problem, target: Target) -> FitAccuracy:
    posterior = Posterior.of(fit, problem.model)
    assert posterior is not None
    return judge(
        posterior.with_names(problem),
        target.reference,
        Cost(),
        has_warned=not fit.converged,
        tolerance=DEFAULTS.tolerance,
    )


def _summary(fits: list[FitAccuracy]) -> str:
    """Such as "1 accurate, 3 off (12)", with the median true ESS. The rest are undecided."""
    if not fits:
        return "n/a"
    accurate = sum(fit.verdict == ACCURATE for fit in fits)
    off = sum(fit.verdict in (FLAGGED, SILENT) for fit in fits)
    worth = np.median([fit.metrics["true_ess"] for fit in fits])
    return f"{accurate} accurate, {off} off ({float(f'{worth:.2g}'):,g})"
