"""Compare the evaluations that a fit reports with those that its model saw."""

from dataclasses import dataclass, replace
from typing import Any

from harness.core.networks.network import require_network
from harness.core.task import Task
from harness.execution.fits.fitting import call_method, problem_of
from harness.execution.fits.global_state import as_in_a_run, seed_globals
from harness.execution.fits.task_archive import task_bytes, task_from_bytes
from harness.execution.job import Channel
from harness.plugins.source import Source
from harness.workflows.check.counting.calls import Count
from harness.workflows.check.counting.counted import CountedNetwork
from harness.workflows.check.result import CheckResult
from harness.workflows.check.trials import Fitter, NoFit

_SEED = 1
_NEGLIGIBLE_SHARE = 0.01  # two counts that differ by less agree
# An engine's own statistics often leave out its starts and its search for a first step size.
_TOLERATED_SHARE = 0.1
_TOLERATED_EVALUATIONS = 10


@dataclass(frozen=True)
class CountJob:
    """Fits a task whose network counts. Sends what was `reported`, and the `count`."""

    task: bytes
    method: Source
    options: dict[str, Any]

    def perform(self, channel: Channel) -> None:
        problem = problem_of(task_from_bytes(self.task), _SEED)
        network = CountedNetwork.like(require_network(problem.model), rows=len(problem.y))
        with as_in_a_run(self.method) as function:
            seed_globals(_SEED)
            fit = call_method(function, replace(problem, model=network), self.options)
        channel.send("reported", fit.evaluations)
        channel.send("count", network.calls.count())


def counts_rightly(name: str, fitter: Fitter, task: Task) -> CheckResult:
    """Check the evaluations that a fit reports. Too few make a method look faster than it is."""
    job = CountJob(task_bytes(task), fitter.method.source, fitter.method.options)
    try:
        results = fitter.results_of(job)
    except NoFit as failure:  # it has fitted the same model, so the counting may be to blame
        detail = f"Its calls cannot be counted, since it then fails: {failure}"
        return CheckResult(name, "n/a", detail)
    if results["reported"] is None:
        return CheckResult(name, "n/a", "This fit reports none.")
    return judge_count(name, results["reported"], results["count"])


def judge_count(name: str, reported: float, count: Count) -> CheckResult:
    """Compare a report with the count. Only one below every honest way of counting is a fault."""
    reports = f"It reports {reported:,.0f}"
    if not count.every:
        return CheckResult(
            name,
            "n/a",
            f"{reports}, which cannot be counted: it computes the likelihood by itself, or in "
            "another process.",
        )
    fewest_tolerated = (1 - _TOLERATED_SHARE) * count.least - _TOLERATED_EVALUATIONS
    if reported < fewest_tolerated:
        return CheckResult(
            name,
            "BROKEN",
            f"{reports}, but the density ran at {count.distinct:,.0f} different points. Count "
            "every chain, the warm-up, and each step within a transition.",
        )

    seen = f"the density ran {count.every:,.0f} times"
    if count.distinct < (1 - _NEGLIGIBLE_SHARE) * count.every:
        seen += f", at {count.distinct:,.0f} different points"
    is_low = reported < (1 - _NEGLIGIBLE_SHARE) * count.distinct
    is_high = reported > (1 + _NEGLIGIBLE_SHARE) * count.every
    if is_low and count.least < count.distinct:
        return CheckResult(
            name,
            "n/a",
            f"{reports}, which cannot be counted exactly: under vmap, chains that have left a loop "
            f"run on in vain. At least {count.least:,.0f} were needed, and {seen}.",
        )
    if is_high:
        return CheckResult(
            name,
            "n/a",
            f"{reports}, and {seen}. The rest cannot be counted: it may be second derivatives, or "
            "work that the method does by itself.",
        )
    return CheckResult(name, "approx" if is_low else "ok", f"{reports}, and {seen}.")
