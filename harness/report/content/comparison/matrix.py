"""One metric as methods × tasks: the table for a paper."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from harness.base.errors import InputError, unknown_name
from harness.base.set_names import on_set
from harness.report.content.common.blocks import ABSENT, METHOD, Cell, TableColumn, TextTable
from harness.report.content.common.fits import VERDICT
from harness.report.content.common.scores import TaskScores, headline_names
from harness.report.content.common.task_numbers import POOLED, SET_UP_TIMES, in_run_order
from harness.report.content.comparison.cells import cell_across, metric_cells, name_across
from harness.report.content.truth import tables as truth_tables
from harness.scoring.metrics.registry import METRICS, Metric, describe_metric

_OF_TRUTH = (VERDICT, *POOLED)  # what can be asked only of a task with a stored truth


class _Column(NamedTuple):
    """One task's metric on its ordinary rows or, with a `shifted_set`, on that."""

    scores: TaskScores
    metric: str
    shifted_set: str = ""

    def heading(self, names: Mapping[str, str]) -> str:
        label = self.scores.task.label
        return on_set(names.get(label, label), self.shifted_set)


def metric_frame(
    tasks: list[TaskScores], metric: str | None, names: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """One metric as a DataFrame: the means over the repeats, or the pooled figures.

    No `metric` means each task's main one. `names` replaces the labels of methods and tasks.
    """
    names = names or {}
    _refuse_unknown(tasks, metric)
    tasks = _tasks_for(tasks, metric)
    methods = _methods(tasks, metric)

    columns = {
        column.heading(names): [_entry(column, method) for method in methods]
        for column in _columns(tasks, metric)
    }
    index = pd.Index([names.get(method, method) for method in methods], name="method")
    return pd.DataFrame(columns, index).rename_axis(columns="task")


def metric_tables(
    tasks: list[TaskScores], metric: str | None, names: Mapping[str, str]
) -> list[TextTable]:
    """One table or, without a `metric`, the main scores and then those against the truth.

    `names` replaces the labels of methods and tasks.
    """
    _refuse_unknown(tasks, metric)
    tasks = _tasks_for(tasks, metric)
    judged = truth_tables.judged(tasks)
    methods = truth_tables.ranked_methods(judged) if judged else []
    if metric in _OF_TRUTH:
        return [truth_tables.matrix(judged, metric, methods, names)]
    if metric is not None or not methods:
        return [_table_of_means(tasks, metric, names)]

    tables = []
    others = [
        scores
        for scores in tasks
        if not scores.is_judged_by_truth_alone and scores.by_repeat(scores.headline)
    ]
    if others:
        tables.append(_table_of_means(others, metric=None, names=names))
    for leading in truth_tables.LEADING:
        tables.append(truth_tables.matrix(judged, leading, methods, names))
    return tables


def _tasks_for(tasks: list[TaskScores], metric: str | None) -> list[TaskScores]:
    """The tasks that have a column in the metric's table.

    A task without rows has none in a table of predictions, nor the reverse.
    """
    if metric in _OF_TRUTH:
        judged = truth_tables.judged(tasks)
        if not judged:
            raise InputError(
                f"{metric} needs a task with a stored truth, and this run has none. Run one such "
                "as ridge, or give your own draws as the --reference."
            )
        if not truth_tables.ranked_methods(judged):
            raise InputError("No fit of this run has a verdict. See its fits.csv for the reasons.")
        return judged
    if metric is None:
        return tasks
    kept = [
        scores for scores in tasks if scores.task.kind != "posterior" or scores.by_repeat(metric)
    ]
    return kept or tasks


def _columns(tasks: list[TaskScores], metric: str | None) -> list[_Column]:
    """A column a task, and beside it one for each of its shifted sets that has the metric."""
    columns = []
    for scores in tasks:
        plain = metric or scores.headline
        on_sets = [_Column(scores, on_set(plain, name), name) for name in scores.task.shifted_sets]
        on_sets = [column for column in on_sets if scores.by_repeat(column.metric)]
        if scores.by_repeat(plain) or not on_sets:  # the ordinary rows have no shift AUROC
            columns.append(_Column(scores, plain))
        columns += on_sets
    return columns


def _entry(column: _Column, method: str) -> float | str | None:
    """A method's number in a column or, in one of verdicts, its verdict if it has one."""
    if column.metric != VERDICT:
        return column.scores.shown(column.metric, method).value
    fits = column.scores.fits.get(method)
    return fits.verdict if fits and fits.verdict else None


def _table_of_means(
    tasks: list[TaskScores], metric: str | None, names: Mapping[str, str]
) -> TextTable:
    """The table of a metric that is averaged over the repeats, with its errors and marks."""
    columns = _columns(tasks, metric)
    all_cells = [_cells(column, names) for column in columns]
    rows = []
    for method in _methods(tasks, metric):
        name = name_across(tasks, method)
        cells = [
            cell_across(by_method.get(method, Cell(ABSENT)), column.scores, name)
            for column, by_method in zip(columns, all_cells, strict=True)
        ]
        rows.append([replace(name, text=names.get(method, method)), *cells])

    about = describe_metric(metric or tasks[0].headline)
    heading = about.heading if metric else headline_names(tasks)
    title = f"{heading} {about.direction(tasks[0].manifest.settings.level)}".strip()
    headings = [TableColumn(column.heading(names)) for column in columns]
    notes = _notes(tasks, metric, names)
    if any(column.shifted_set for column in columns):
        notes.append("After an @ stands a shifted set, on which the same fits are scored.")
    return TextTable(title, [METHOD, *headings], rows, notes, label=metric or "scores")


def _cells(column: _Column, names: Mapping[str, str]) -> dict[str, Cell]:
    """A column's cells, by method. The caption may name their task, and so gets its new name."""
    label = column.scores.task.label
    return {
        method: replace(cell, basis=replace(cell.basis, task=names.get(label, label)))
        for method, cell in metric_cells(column.scores, column.metric).items()
    }


def _notes(tasks: list[TaskScores], metric: str | None, names: Mapping[str, str]) -> list[str]:
    """What the title and the legend leave unsaid, once the table stands alone."""
    by_heading: dict[str, list[str]] = {}
    for scores in tasks:
        heading = describe_metric(metric or scores.headline).heading
        by_heading.setdefault(heading, []).append(names.get(scores.task.label, scores.task.label))

    notes = []
    if len(by_heading) > 1:
        notes += [f"{heading}: {', '.join(labels)}." for heading, labels in by_heading.items()]
    if metric in SET_UP_TIMES:
        notes.append("Totals over the repeats.")
    if metric and _has_signs(tasks, metric):
        notes.append("The errors' sizes are averaged, without their signs.")
    if not tasks[0].manifest.complete:
        notes.append("The run was interrupted, so fits may be missing.")
    return [" ".join(notes)] if notes else []


def _has_signs(tasks: list[TaskScores], metric: str) -> bool:
    """Whether the metric is one parameter's error, which may lie on either side."""
    is_of_one_parameter = all(scores.is_of_one_parameter(metric) for scores in tasks)
    return describe_metric(metric).has_sign and is_of_one_parameter


def _refuse_unknown(tasks: list[TaskScores], metric: str | None) -> None:
    """Raise an `InputError` unless the run has the metric or, for None, some main score."""
    stored = list(dict.fromkeys(name for scores in tasks for name in scores.metrics))
    if not stored:
        raise InputError("No fit of this run succeeded, so there is no table. See its fits.csv.")
    if metric is None:
        if not any(scores.by_repeat(scores.headline) for scores in tasks):
            raise InputError(
                "Without test rows or a reference there is no main score. Add nuts to the run, or "
                f"choose a --metric such as '{stored[0]}'."
            )
        return

    known = stored + [describe_metric(name).plain_name for name in stored]
    known += _derived_metrics(tasks, known)
    if metric not in known and metric not in _OF_TRUTH:
        verdicts = [VERDICT] if truth_tables.judged(tasks) else []
        offered = dict.fromkeys([*verdicts, *known])
        raise unknown_name("metric", metric, offered, "in this run")


def _derived_metrics(tasks: list[TaskScores], known: list[str]) -> list[str]:
    """The metrics that follow from the `known` ones, on the ordinary rows and on shifted sets."""

    def follows(about: Metric) -> bool:
        if not about.derived:
            return False
        source, _ = about.derived
        return source in known

    plain = [name for name, about in METRICS.items() if follows(about)]
    sets = dict.fromkeys(name for scores in tasks for name in scores.task.shifted_sets)
    on_sets = [describe_metric(on_set(metric, name)) for name in sets for metric in plain]
    return plain + [about.name for about in on_sets if follows(about)]


def _methods(tasks: list[TaskScores], metric: str | None) -> list[str]:
    """The methods that get a row: those with the metric, or without any result.

    They come in the run's order or, where all tasks are posteriors, with the accurate first.
    """
    if metric in _OF_TRUTH:
        return truth_tables.ranked_methods(tasks)
    listed = set()
    for column in _columns(tasks, metric):
        for method, fits in column.scores.fits.items():
            if len(column.scores.values(column.metric, method)) or not fits.done:
                listed.add(method)
    methods = in_run_order(tasks[0].manifest, listed)
    if not all(scores.is_judged_by_truth_alone for scores in tasks):
        return methods

    with_result = {method for scores in tasks for method in scores.competitors}
    ranked = [method for method in truth_tables.ranked_methods(tasks) if method in listed]
    return ranked + [method for method in methods if method in with_result - set(ranked)]
