"""Make the further repeats, a look at a time, and add them to the run folder."""

import logging
import sys
from pathlib import Path

from harness.base.errors import InputError
from harness.base.wording import counted
from harness.execution.cache import Cache
from harness.execution.pool import Executor
from harness.report.content.common.task_numbers import TaskNumbers
from harness.results.storage.folder import RunFolder
from harness.results.storage.write import FolderWriter
from harness.results.trust.map_rows import Row
from harness.workflows.run.fits import finished_fits
from harness.workflows.run.further.budget import Budget, Price, price_of_fit
from harness.workflows.run.further.choice import Offer, best_offer
from harness.workflows.run.further.open_task import OpenTask, can_look_again
from harness.workflows.run.planning.plan import Plan
from harness.workflows.run.preparing.instances import (
    STORED_DIGEST_LENGTH,
    Instance,
    further_instance,
)
from harness.workflows.run.preparing.planned_fits import PlannedFit, plan_further_fits
from harness.workflows.run.tasks.sources import TaskSource

_log = logging.getLogger("harness")


class FurtherRepeats:
    """The further repeats of a run whose first ones are in `folder`. Their data go to `spool`."""

    def __init__(self, folder: RunFolder, plan: Plan, spool: Path) -> None:
        self._manifest = folder.manifest
        self._plan = plan
        self._spool = spool
        self._instances: dict[tuple[str, int], Instance] = {}  # by task and repeat
        self._rows: list[Row] = []

        prices, done = _prices(folder, plan)
        self._budget = Budget(done)
        self._tasks = []
        for record in folder.manifest.tasks:
            if not (record.n_test and record.reference_rows):
                continue
            numbers = TaskNumbers(folder, record)
            if can_look_again(numbers, self._source(record.label), plan.settings):
                task = OpenTask(numbers, prices[record.label], self._budget, plan.settings)
                if task.entitled:
                    record.ladder = task.ladder
                    self._tasks.append(task)

    def make(self, cache: Cache, executor: Executor) -> None:
        """Look again at open standings, until none is worth it or the budget is spent."""
        if self._plan.execution.shows_progress and best_offer(self._tasks, self._budget):
            n_open = sum(len(task.open_methods()) for task in self._tasks)
            print(f"Further repeats, for {counted(n_open, 'open standing')}.", file=sys.stderr)
        while offer := best_offer(self._tasks, self._budget):
            task = offer.task
            try:
                fits = self._planned(offer)
            except InputError as reason:
                self._manifest.task(task.label).notes.append(f"Further repeats ended. {reason}")
                self._tasks.remove(task)
                continue
            self._budget.pay(task.prices[fit.label] for fit in fits)
            for fit in finished_fits(fits, self._plan, cache, executor):
                self._add(task, fit)

    def write(self, writer: FolderWriter) -> RunFolder:
        """Add those that have finished to the staging folder, and open that folder again."""
        for row in sorted(self._rows, key=lambda row: (row["task"], row["repeat"], row["method"])):
            writer.add_row("further", row)
        writer.rewrite_table("further", self._manifest)
        return RunFolder(writer.staging)

    def _planned(self, offer: Offer) -> list[PlannedFit]:
        """The fits that bring each of the offer's methods, and the reference, to its next look."""
        task = offer.task
        goals = {method: task.next_look(method) for method in offer.methods}
        goals[task.reference] = max(goals.values())

        fits = []
        for repeat in range(min(task.repeats[method] for method in goals), max(goals.values())):
            due = [method for method in goals if task.repeats[method] <= repeat < goals[method]]
            if due:
                instance = self._instance(task.label, repeat)
                fits += plan_further_fits(self._plan, instance, due, task.metric.name)
        return fits

    def _source(self, label: str) -> TaskSource:
        return next(source for source in self._plan.tasks if source.label == label)

    def _instance(self, label: str, repeat: int) -> Instance:
        """A further repeat of a task, made once. Raises `InputError` if it copies another."""
        if (label, repeat) in self._instances:
            return self._instances[label, repeat]
        source = self._source(label)
        record = self._manifest.task(label)
        path = self._spool / f"further-{len(self._instances)}.task"
        instance = further_instance(source, record, repeat, self._plan.seed, path)

        earlier = {each.rows_digest for each in self._instances.values() if each.source is source}
        is_among_first = instance.rows_digest[:STORED_DIGEST_LENGTH] in record.rows_digests
        if is_among_first or instance.rows_digest in earlier:
            raise InputError(f"Repeat {repeat} has the same data as an earlier one.")
        self._instances[label, repeat] = instance
        return instance

    def _add(self, task: OpenTask, fit: PlannedFit) -> None:
        """Enter a finished fit's score, and keep its row of `further.csv`."""
        score = fit.main_score()
        facts = score.facts
        task.add(fit.label, fit.instance.repeat, score.value)
        if fit.failure:
            where = f"{fit.label} on {task.label}, further repeat {fit.instance.repeat}"
            _log.warning("%s: %s: %s", where, facts.status, facts.message)
        self._rows.append(
            {
                "task": task.label,
                "method": fit.label,
                "repeat": fit.instance.repeat,
                "status": facts.status,
                "message": facts.message,
                "seconds": facts.seconds,
                "cached": fit.cached,
                "converged": facts.converged,
                "metric": task.metric.name,
                "value": score.value,
            }
        )


def _prices(folder: RunFolder, plan: Plan) -> tuple[dict[str, dict[str, Price]], list[Price]]:
    """The price of a further fit, by task and method; and that of all fits with a result so far."""
    fits = folder.table("fits")
    evaluations = fits[fits["status"] == "ok"].groupby(["task", "method"])["evaluations"]
    means = evaluations.mean()
    counts = evaluations.size()

    prices: dict[str, dict[str, Price]] = {task.label: {} for task in plan.tasks}
    done = []
    for task in plan.tasks:
        for method in plan.methods[task.label]:
            pair = (task.label, method.label)
            if pair in counts.index:
                price = price_of_fit(method, task, means[pair])
                prices[task.label][method.label] = price
                done += [price] * counts[pair]
    return prices, done
