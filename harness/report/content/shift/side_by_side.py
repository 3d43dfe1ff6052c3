"""Tables of methods, with each score on the ordinary rows beside that on the shifted sets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from harness.base.set_names import on_set
from harness.report.content.common.blocks import (
    Cell,
    MethodColumn,
    TableColumn,
    TextTable,
    table_of_methods,
)
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.cells import method_cell, metric_cells, metric_column
from harness.report.content.comparison.score_tables import distance_metrics
from harness.report.content.shift.gaps import gap_score_tables, gap_verdict_tables
from harness.report.content.shift.sets import deciding_score
from harness.report.content.shift.verdicts import VERDICT_NOTE, verdict_cell
from harness.scoring.metrics.ranking import SHIFT_AUROC, SHIFT_AUROC_OF_TOTAL
from harness.scoring.metrics.registry import describe_metric

_VERDICT = "Verdict"  # stands among the names of metrics, for the column of verdicts
_ORDINARY = ""  # stands among the names of sets
_CALIBRATION = ("coverage", "ece_top_label")
_COUNT_NOTE = "A verdict is on the whole set; 2/5 means in 2 of 5 fits."


class _Column(NamedTuple):
    """One metric, or the verdicts, on one set of rows: its heading, and its cells by method."""

    shifted_set: str
    heading: TableColumn
    cells: dict[str, Cell]


def shift_tables(scores: TaskScores) -> list[TextTable]:
    """The report's tables on a task's shifted sets, if it has any.

    With one set there is a table a topic, and with several a table a metric.
    """
    if not scores.task.shifted_sets:
        return []
    score = deciding_score(scores)
    if len(scores.task.shifted_sets) > 1:
        metrics = [score, "accuracy", "rmse", *_CALIBRATION, _VERDICT, SHIFT_AUROC, "epistemic"]
        tables = _one_a_metric(scores, metrics)
    else:
        groups = {
            "scores": [score, scores.main_score, "accuracy", "rmse"],
            "calibration": [*_CALIBRATION, "anees", _VERDICT],
            "telling them apart": [SHIFT_AUROC, SHIFT_AUROC_OF_TOTAL],
            "two kinds of uncertainty": ["epistemic", "aleatoric"],
            "distances": distance_metrics(scores.manifest),
        }
        tables = []
        for topic, metrics in groups.items():
            columns = []
            for metric in dict.fromkeys(metrics):
                columns += _columns(scores, metric)
            tables += _table(scores, f"Ordinary and shifted rows: {topic}", columns)
    return [*tables, *gap_score_tables(scores), *gap_verdict_tables(scores)]


def brief_shift_tables(scores: TaskScores) -> list[TextTable]:
    """The terminal's tables on a task's shifted sets. Only the deciding score has its error."""
    study = scores.manifest.study
    if study and any(describe_metric(name).shifted_set for name in study.metrics):
        return []  # the study has chosen what to show of them
    score = deciding_score(scores)
    if len(scores.task.shifted_sets) > 1:
        tables = _one_a_metric(scores, [score, _VERDICT, SHIFT_AUROC])
        tables = [_without_errors(table) for table in tables]
    else:
        columns = _columns(scores, score)
        for metric in (*_CALIBRATION, _VERDICT, SHIFT_AUROC):
            on_the_set = [column for column in _columns(scores, metric) if column.shifted_set]
            columns += [_column_without_errors(column) for column in on_the_set]
        tables = _table(scores, "Ordinary and shifted rows", columns)
    return [_with_brief_notes(table) for table in (*tables, *gap_score_tables(scores))]


def _with_brief_notes(table: TextTable) -> TextTable:
    """The table with no note but what its verdicts count, if they count anything."""
    has_counts = any(cell.verdict and "/" in cell.text for row in table.rows for cell in row)
    return replace(table, notes=[_COUNT_NOTE] if has_counts else [])


def _one_a_metric(scores: TaskScores, metrics: Sequence[str]) -> list[TextTable]:
    """A table for each metric, which its title names, with a column for each set."""
    tables = []
    for metric in metrics:
        columns = []
        for column in _columns(scores, metric):
            heading = TableColumn(column.shifted_set or "Ordinary")
            if column.shifted_set:
                heading = replace(heading, metric=column.heading.metric)
            columns.append(column._replace(heading=heading))
        title = f"{metric_column(metric, scores.manifest).title} on each set"
        tables += _table(scores, title, columns)
    return tables


def _columns(scores: TaskScores, metric: str) -> list[_Column]:
    """A metric's columns, for the ordinary rows and each set. Empty unless a shifted set has it."""
    names = [_ORDINARY, *scores.task.shifted_sets]
    if metric == _VERDICT:
        columns = [_verdict_column(scores, name) for name in names if scores.verdicts_on(name)]
    else:
        measured = [name for name in names if on_set(metric, name) in scores.metrics]
        columns = [_score_column(scores, on_set(metric, name)) for name in measured]
    return columns if any(column.shifted_set for column in columns) else []


def _score_column(scores: TaskScores, metric: str) -> _Column:
    heading = metric_column(metric, scores.manifest)
    return _Column(describe_metric(metric).shifted_set, heading, metric_cells(scores, metric))


def _verdict_column(scores: TaskScores, name: str) -> _Column:
    verdicts = scores.verdicts_on(name)
    cells = {method: verdict_cell(verdicts.get(method, {}).values()) for method in scores.methods}
    return _Column(name, TableColumn(on_set(_VERDICT, name)), cells)


def _table(scores: TaskScores, title: str, columns: list[_Column]) -> list[TextTable]:
    """The table of these columns, if there are any.

    It lists only the methods with a result. The task's other tables show the rest.
    """
    if not columns:
        return []
    methods = [method for method in scores.methods if scores.fits[method].done]
    has_verdicts = any(column.cells[method].verdict for column in columns for method in methods)
    notes = [VERDICT_NOTE] if has_verdicts else []
    names = [method_cell(scores, method) for method in methods]
    shown = [MethodColumn(column.heading, column.cells) for column in columns]
    return [table_of_methods(title, names, shown, notes)]


def _column_without_errors(column: _Column) -> _Column:
    cells = {method: replace(cell, error="") for method, cell in column.cells.items()}
    return column._replace(cells=cells)


def _without_errors(table: TextTable) -> TextTable:
    return replace(table, rows=[[replace(cell, error="") for cell in row] for row in table.rows])
