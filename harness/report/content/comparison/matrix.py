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
from harness.report.content.comparison.score_tables import cell_across, metric_cells, name_across
from harness.report.content.truth import tables as truth_tables
from harness.scoring.metrics.registry import METRICS, describe_metric

_OF_TRUTH = (VERDICT, *POOLED)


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
    """The means over the repeats, or the pooled figures. No `metric` means each task's main one."""
    names = names or {}
    _refuse_unknown(tasks, metric)
    tasks = _tasks_for(tasks, metric)
    methods = _methods(tasks, metric)
    columns = {
        column.heading(names): [_entry(column.scores, column.metric, method) for method in methods]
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
    tables = [truth_tables.matrix(judged, each, methods, names) for each in truth_tables.LEADING]
    others = [s for s in tasks if not s.is_judged_by_truth_alone and s.by_repeat(s.headline)]
    return [_table_of_means(others, None, names), *tables] if others else tables


def _tasks_for(tasks: list[TaskScores], metric: str | None) -> list[TaskScores]:
    """A task without rows has no column in a table of predictions, nor the reverse."""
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
    kept = [s for s in tasks if metric is None or s.task.kind != "posterior" or s.by_repeat(metric)]
    return kept or tasks


def _columns(tasks: list[TaskScores], metric: str | None) -> list[_Column]:
    """One a task, and beside it one for each of its shifted sets that has the metric."""
    columns = []
    for scores in tasks:
        plain = metric or scores.headline
        on_sets = [_Column(scores, on_set(plain, name), name) for name in scores.task.shifted_sets]
        on_sets = [column for column in on_sets if scores.by_repeat(column.metric)]
        if scores.by_repeat(plain) or not on_sets:  # the ordinary rows have no shift AUROC
            columns.append(_Column(scores, plain))
        columns += on_sets
    return columns


def _entry(scores: TaskScores, metric: str, method: str) -> float | str | None:
    if metric != VERDICT:
        return scores.shown(metric, method).value
    return (scores.fits[method].verdict or None) if method in scores.fits else None


def _table_of_means(
    tasks: list[TaskScores], metric: str | None, names: Mapping[str, str]
) -> TextTable:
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
    """By method. The caption may name their task, and must then use the name that is shown."""
    label = column.scores.task.label
    return {
        method: replace(cell, basis=replace(cell.basis, task=names.get(label, label)))
        for method, cell in metric_cells(column.scores, column.metric).items()
    }


def _notes(tasks: list[TaskScores], metric: str | None, names: Mapping[str, str]) -> list[str]:
    """What the title and the legend leave unsaid, once the table stands alone."""
    notes = []
    by_heading: dict[str, list[str]] = {}
    for scores in tasks:
        heading = describe_metric(metric or scores.headline).heading
        by_heading.setdefault(heading, []).append(names.get(scores.task.label, scores.task.label))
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
    is_of_one_parameter = all(scores.is_of_one_parameter(metric) for scores in tasks)
    return describe_metric(metric).has_sign and is_of_one_parameter


def _refuse_unknown(tasks: list[TaskScores], metric: str | None) -> None:
    known = list(dict.fromkeys(name for scores in tasks for name in scores.metrics))
    if not known:
        raise InputError("No fit of this run succeeded, so there is no table. See its fits.csv.")
    if metric is None and not any(s.by_repeat(s.headline) for s in tasks):
        raise InputError(
            "Without test rows or a reference there is no main score. Add nuts to the run, or "
            f"choose a --metric such as '{known[0]}'."
        )
    known += [describe_metric(name).plain_name for name in known]
    derived = [name for name, each in METRICS.items() if each.derived and each.derived[0] in known]
    sets = dict.fromkeys(name for scores in tasks for name in scores.task.shifted_sets)
    on_sets = [describe_metric(on_set(name, each)) for each in sets for name in derived]
    derived += [each.name for each in on_sets if each.derived and each.derived[0] in known]
    if metric is not None and metric not in (*known, *derived, *_OF_TRUTH):
        verdicts = [VERDICT] if truth_tables.judged(tasks) else []
        offered = dict.fromkeys([*verdicts, *known, *derived])
        raise unknown_name("metric", metric, offered, "in this run")


def _methods(tasks: list[TaskScores], metric: str | None) -> list[str]:
    """Those with the metric, or without a result. Of posteriors alone, the accurate first."""
    if metric in _OF_TRUTH:
        return truth_tables.ranked_methods(tasks)
    have = {
        m
        for column in _columns(tasks, metric)
        for m in column.scores.methods
        if len(column.scores.values(column.metric, m)) or not column.scores.fits[m].done
    }
    methods = in_run_order(tasks[0].manifest, have)
    if not all(scores.is_judged_by_truth_alone for scores in tasks):
        return methods
    fitted = [m for m in methods if any(m in scores.competitors for scores in tasks)]
    return [m for m in dict.fromkeys([*truth_tables.ranked_methods(tasks), *fitted]) if m in have]
