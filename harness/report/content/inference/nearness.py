"""How near each method comes to the exact posterior, across tasks, and at what cost.

A median over easy tasks cannot be set against one over hard tasks. So every median here is over
one kind of model, and is given only for the methods that have a result on each of its tasks.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from harness.base.wording import amount, counted, listing
from harness.report.content.common.blocks import (
    ABSENT,
    CACHED,
    METHOD,
    NOT_CONVERGED,
    WITHIN_NOISE,
    Cell,
    TableColumn,
    TextTable,
)
from harness.report.content.common.scores import TaskScores
from harness.report.content.common.task_numbers import in_run_order
from harness.report.content.comparison.overview import UNSTATED, by_model
from harness.report.content.comparison.score_tables import method_flags
from harness.report.content.inference import speed
from harness.report.content.inference.speed import geometric_mean
from harness.scoring.metrics.registry import FLOOR

_PROGRAMS = "programs"
_SAME_SPEED = 1.3  # times on a busy machine differ by so much

Measure = Callable[[TaskScores, str], float]  # of a method on a task; NaN where there is none


@dataclass(frozen=True)
class _Medians:
    """By method, the least first. Each is over all of `tasks`."""

    tasks: list[TaskScores]
    by_method: dict[str, float]

    @classmethod
    def of(cls, measure: Measure, tasks: list[TaskScores]) -> "_Medians":
        """Over those of the tasks on which any method has the measure."""
        found = {scores: _known(measure, scores) for scores in tasks}
        measured = [scores for scores in tasks if found[scores]]
        medians = {
            method: float(np.median([found[scores][method] for scores in measured]))
            for method in (found[measured[0]] if measured else ())
            if all(method in found[scores] for scores in measured)
        }
        return cls(measured, dict(sorted(medians.items(), key=lambda item: item[1])))


class _Nearness:
    """The distances to one reference, on the tasks whose model it has inferred."""

    def __init__(self, reference: str, tasks: list[TaskScores]) -> None:
        self.reference = reference
        self.tasks = _tasks_with(reference, tasks)
        self.kl_metric = f"kl_{reference}"
        self.w1_metric = f"wasserstein_{reference}"
        self.groups = by_model([scores for scores in self.tasks if not scores.parameter_names])
        programs = [scores for scores in self.tasks if scores.parameter_names]
        if programs:
            self.groups[_PROGRAMS] = programs

    def kl(self, scores: TaskScores, method: str) -> float:
        return geometric_mean(scores, self.kl_metric, method)

    def w1(self, scores: TaskScores, method: str) -> float:
        """In units of the reference's test error, so that tasks can be summed up."""
        return geometric_mean(scores, self.w1_metric, method) / self._test_error(scores)

    def w1_floor(self, tasks: list[TaskScores]) -> float:
        floors = [
            geometric_mean(scores, self.w1_metric + FLOOR, self._row(scores))
            / self._test_error(scores)
            for scores in tasks
        ]
        return float(np.median(floors))

    def has_distance(self, scores: TaskScores, method: str) -> bool:
        return any(len(scores.values(m, method)) for m in (self.kl_metric, self.w1_metric))

    def seconds(self, scores: TaskScores, method: str) -> float:
        """Only of a method that infers the same model as the reference."""
        if not self.has_distance(scores, method):
            return math.nan
        return geometric_mean(scores, "seconds", method)

    def speed_ups(self, tasks: list[TaskScores]) -> _Medians:
        """For equal accuracy, and so only of the methods that reach it on each of the tasks."""
        medians = _Medians.of(partial(speed.speed_up, reference=self.reference), tasks)
        return medians if medians.tasks == tasks else _Medians(tasks, {})

    def is_off(self, method: str) -> bool:
        """Whether it is told from the reference on most of the tasks where they are compared."""
        compared = [scores for scores in self.tasks if self.has_distance(scores, method)]
        matched = sum(speed.matches(scores, method, self.reference) for scores in compared)
        return 2 * matched <= len(compared)

    def _row(self, scores: TaskScores) -> str:
        return scores.task.reference_rows[self.reference]

    def _test_error(self, scores: TaskScores) -> float:
        row = self._row(scores)
        of_outputs = [scores.estimate(f"rmse[{name}]", row)[0] for name in scores.task.outputs]
        rmse = np.mean(of_outputs) if of_outputs else scores.estimate("rmse", row)[0]
        return float(np.fmin(rmse, scores.estimate("brier", row)[0] ** 0.5)) or math.nan


def exact_reference(tasks: list[TaskScores]) -> str | None:
    """The reference that infers the task's own model on the most tasks."""
    counts = {name: len(_tasks_with(name, tasks)) for name in tasks[0].manifest.references}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def inference_tables(tasks: list[TaskScores]) -> list[TextTable]:
    """For the reference that most tasks have, and for any other that further tasks have."""
    tasks = [scores for scores in tasks if not scores.task.truth]
    if not tasks:
        return []
    first = exact_reference(tasks)
    others = (s.exact_reference for s in tasks if first not in s.task.reference_rows)
    tables = []
    for reference in filter(None, dict.fromkeys([first, *others])):
        near = _Nearness(reference, tasks)
        suffix = "" if reference == first else f"-{reference}"
        tables += [_kl_table(near, f"kl{suffix}"), _cost_table(near, f"inference{suffix}")]
    return [table for table in tables if table.rows]


def inference_answer(tasks: list[TaskScores]) -> list[str]:
    """Who comes nearest to the exact posterior, by the KL, on the first kind of model with one."""
    tasks = [scores for scores in tasks if scores.task.n_test]
    if not tasks or not (reference := exact_reference(tasks)):
        return []
    near = _Nearness(reference, tasks)
    of_groups = (_Medians.of(near.kl, group) for group in near.groups.values())
    if not (medians := next((each for each in of_groups if each.by_method), None)):
        return []
    kls = medians.by_method
    speed_ups = near.speed_ups(medians.tasks).by_method

    def with_kl(method: str) -> str:
        is_unsure = any(scores.fits[method].not_converged for scores in medians.tasks)
        caveat = ", not converged" if is_unsure else ""
        return f"{method} (KL {amount(kls[method])}{caveat})"

    in_noise = [method for method in kls if _is_noise(near.kl_metric, medians.tasks, method)]
    beyond = [method for method in kls if method not in in_noise]
    if in_noise:
        lead = (
            f"the noise of the draws can explain the distance from the posterior of {reference} "
            f"for {listing(list(map(with_kl, in_noise)))}"
        )
        if speed_ups:
            fastest = max(speed_ups, key=speed_ups.__getitem__)
            lead += f"; for equal accuracy, {fastest} is {_pace(speed_ups[fastest])}"
    else:
        nearest = beyond.pop(0)
        lead = (
            f"no method is within the noise of the posterior of {reference}; "
            f"{with_kl(nearest)} comes nearest"
        )
    furthest = f"; {with_kl(beyond[-1])} is furthest" if beyond else ""
    count = len(medians.tasks)
    scope = f"By the median of {count} tasks" if count > 1 else f"On {medians.tasks[0].task.label}"
    return [f"{scope}, {lead}{furthest}."]


def _pace(speed_up: float) -> str:
    ratio = max(speed_up, 1 / speed_up)
    if ratio < _SAME_SPEED:
        return "about as fast"
    return f"{amount(ratio)} times {'faster' if speed_up > 1 else 'slower'}"


def _kl_table(near: _Nearness, label: str) -> TextTable:
    """Each task's KL, and the medians. Empty for a single task, whose KL stands with the cost."""
    columns: list[tuple[str, dict[str, Cell]]] = []
    notes = ["Of the weights; means over the repeats are geometric."]
    for name, group in near.groups.items():
        medians = _Medians.of(near.kl, group)
        for scores in medians.tasks:
            own = _Medians.of(near.kl, [scores])
            columns.append((scores.task.label, _distance_cells(own, near.kl_metric)))
        if len(medians.tasks) > 1:
            heading = "Median, programs" if name == _PROGRAMS else "Median"
            columns.append((heading, _distance_cells(medians, near.kl_metric)))
            notes.append(f"{heading}: {_scope(name, medians.tasks)}, for the methods with each.")
    title = f"KL from the posterior of {near.reference}"
    return _table(title, columns if len(columns) > 1 else [], near, [" ".join(notes)], label)


def _cost_table(near: _Nearness, label: str) -> TextTable:
    columns: list[tuple[str, dict[str, Cell]]] = []
    notes = []
    kls = _Medians.of(near.kl, near.tasks)
    if len(kls.tasks) == 1:
        columns.append(("KL", _distance_cells(kls, near.kl_metric)))
        notes.append(f"KL is of the weights, on {kls.tasks[0].task.label}.")
    distances = {name: _Medians.of(near.w1, group) for name, group in near.groups.items()}
    distances = {name: medians for name, medians in distances.items() if medians.tasks}
    scopes: list[str] = []
    for name, medians in distances.items():
        heading = f"W1, {name}" if scopes else "W1"
        columns.append((heading, _distance_cells(medians, near.w1_metric)))
        floor = near.w1_floor(medians.tasks)
        with_floor = "" if math.isnan(floor) else f" (floor {amount(floor)})"
        scopes.append(_scope(name, medians.tasks) + with_floor)
    if scopes:
        unit = f"in units of {near.reference}'s test error"
        notes.append(f"W1 is between the predictions, {unit}: {'; '.join(scopes)}.")

    timed = {name: medians.tasks for name, medians in distances.items()} or near.groups
    name, tasks = next(iter(timed.items()))
    columns.append(("Fit (s)", _time_cells(_Medians.of(near.seconds, tasks))))
    columns.append(("Speed-up", _time_cells(near.speed_ups(tasks))))
    notes += [f"Times: {_scope(name, tasks)}.", speed.MEANING]
    of_tasks = ", and medians over the tasks" if len(near.tasks) > 1 else ""
    notes.append(f"Geometric means over the repeats{of_tasks}.")
    shown = {method for _, cells in columns for method in cells}
    measured = {m for s in near.tasks for m in s.competitors if near.has_distance(s, m)}
    if lacking := in_run_order(near.tasks[0].manifest, measured - shown):
        notes.append(f"Left out, for want of a result on each task: {listing(lacking)}.")
    title = f"Distance to the posterior of {near.reference}, and cost"
    return _table(title, columns, near, [" ".join(notes)], label)


def _scope(kind: str, tasks: list[TaskScores]) -> str:
    if len(tasks) == 1:
        return f"on {tasks[0].task.label}"
    which = "" if kind == UNSTATED else f" with {kind}"
    return f"over {counted(len(tasks), 'task')}{which}"


def _table(
    title: str,
    columns: list[tuple[str, dict[str, Cell]]],
    near: _Nearness,
    notes: list[str],
    label: str,
) -> TextTable:
    """Its rows come in the order of the first median or, without one, of the first column.

    Methods that are off the posterior come last, however near their predictions are.
    """
    columns = [(heading, cells) for heading, cells in columns if cells]
    medians_first = sorted(columns, key=lambda column: not column[0].startswith("Median"))
    methods = dict.fromkeys(method for _, cells in medians_first for method in cells)
    rows = []
    for method in sorted(methods, key=near.is_off):
        own_tasks = [scores for scores in near.tasks if near.has_distance(scores, method)]
        name = Cell(method, flags=method_flags(own_tasks, method))
        rows.append([name, *(cells.get(method, Cell(ABSENT)) for _, cells in columns)])
    headings = [METHOD, *(TableColumn(heading) for heading, _ in columns)]
    return TextTable(title, headings, rows, notes, label=label)


def _distance_cells(medians: _Medians, metric: str) -> dict[str, Cell]:
    is_unsure = any(scores.unconverged_reference(metric) for scores in medians.tasks)
    cells = {}
    for method, value in medians.by_method.items():
        flags = WITHIN_NOISE if _is_noise(metric, medians.tasks, method) else ""
        if is_unsure:
            flags += NOT_CONVERGED
        cells[method] = Cell(amount(value), flags=flags)
    return cells


def _time_cells(medians: _Medians) -> dict[str, Cell]:
    cells = {}
    for method, value in medians.by_method.items():
        is_cached = any(scores.fits[method].any_done("cached") for scores in medians.tasks)
        cells[method] = Cell(amount(value), flags=CACHED if is_cached else "")
    return cells


def _is_noise(metric: str, tasks: list[TaskScores], method: str) -> bool:
    """Of a median: whether the distance is within the noise on most of its tasks."""
    return 2 * sum(scores.is_within_noise(metric, method) for scores in tasks) > len(tasks)


def _known(measure: Measure, scores: TaskScores) -> dict[str, float]:
    values = {method: measure(scores, method) for method in scores.competitors}
    return {method: value for method, value in values.items() if not math.isnan(value)}


def _tasks_with(reference: str, tasks: list[TaskScores]) -> list[TaskScores]:
    rows = ((scores, scores.task.reference_rows.get(reference)) for scores in tasks)
    return [s for s, row in rows if row in s.competitors and not s.fits[row].any_done("own_model")]
