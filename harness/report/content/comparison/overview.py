"""Methods across tasks: their main scores as ratios to each task's best."""

import math
from dataclasses import replace

import numpy as np

from harness.report.content.common.blocks import (
    ABSENT,
    FEWER_REPEATS,
    OWN_MODEL,
    Cell,
    MethodColumn,
    TableColumn,
    TextTable,
    signs,
    table_of_methods,
)
from harness.report.content.common.scores import TaskScores, headline_names
from harness.report.content.common.task_numbers import in_run_order
from harness.report.content.comparison.cells import (
    cell_across,
    method_flags,
    metric_cells,
    name_across,
)

# The kinds of model, in the words of the report. A program, for one, states no hidden layers.
NEURONS = "single neurons"
NETWORKS = "networks"
UNSTATED = "all"
_SINGULARS = {NEURONS: "single neuron", NETWORKS: "network"}
_MEAN_HEADINGS = {NEURONS: "Neurons", NETWORKS: "Networks", UNSTATED: "Mean"}


def ratios(scores: TaskScores) -> dict[str, float]:
    """By method: its mean main score over the best one's, on the repeats that both have.

    Empty where there is no contest.
    """
    standings = scores.standings(scores.headline)
    leaders = scores.leaders(scores.headline)
    if not leaders:
        return {}
    values = scores.by_repeat(scores.headline)
    best = values[leaders[0]]

    by_method = {}
    for method in standings:
        is_shared = ~np.isnan(values[method] + best)
        best_total = best[is_shared].sum()
        if best_total > 0:
            by_method[method] = float(values[method][is_shared].sum() / best_total)
    return by_method


def by_model(tasks: list[TaskScores]) -> dict[str, list[TaskScores]]:
    """The tasks by their kind of model.

    What suits a single neuron need not suit a network, so they are never averaged together.
    """
    groups: dict[str, list[TaskScores]] = {NEURONS: [], NETWORKS: [], UNSTATED: []}
    for scores in tasks:
        groups[_kind_of_model(scores.task.hidden)].append(scores)
    return {kind: group for kind, group in groups.items() if group}


def _kind_of_model(hidden: list[int] | None) -> str:
    if hidden is None:
        return UNSTATED
    return NETWORKS if hidden else NEURONS


def contests(tasks: list[TaskScores]) -> dict[str, list[TaskScores]]:
    """The tasks on which methods compete in predicting, by their kind of model."""
    return by_model([scores for scores in tasks if scores.task.n_test and ratios(scores)])


def contested_tasks(tasks: list[TaskScores]) -> list[TaskScores]:
    """The tasks of `contests` in one list, kind after kind."""
    return [scores for group in contests(tasks).values() for scores in group]


def mean_ratios(tasks: list[TaskScores]) -> dict[str, float]:
    """The geometric mean ratio of each method that has one on every task, the best first."""
    by_task = [ratios(scores) for scores in tasks]
    means = {}
    for method in by_task[0]:
        if all(method in by_method for by_method in by_task):
            roots = [by_method[method] ** (1 / len(by_task)) for by_method in by_task]
            means[method] = float(np.prod(roots))
    return {method: means[method] for method in sorted(means, key=means.__getitem__)}


def _ranked_methods(tasks: list[TaskScores]) -> list[str]:
    """The methods with a ratio: by their mean on the first kind of model, then those with none."""
    groups = list(contests(tasks).values())
    if not groups:
        return []
    with_ratio = {method for scores in tasks for method in ratios(scores)}
    in_order = in_run_order(tasks[0].manifest, with_ratio)
    return list(dict.fromkeys([*mean_ratios(groups[0]), *in_order]))


def format_ratio(ratio: float) -> str:
    if math.isinf(ratio):
        return "∞"
    return f"{ratio:.2f}" if ratio < 10 else f"{ratio:.3g}"


def ratio_cells(scores: TaskScores, names: list[Cell]) -> dict[str, Cell]:
    """One task's column of ratios, by method, for the rows with these `names`."""
    score_cells = metric_cells(scores, scores.headline)
    by_method = ratios(scores)
    cells = {}
    for name in names:
        method = name.text
        cell = score_cells.get(method, Cell(ABSENT))
        if method in by_method:
            cell = replace(cell, text=format_ratio(by_method[method]), error="")
            cells[method] = cell_across(cell, scores, name)
        else:  # it says why there is none
            cells[method] = Cell(cell.text)
    return cells


def ranked_names(tasks: list[TaskScores]) -> list[Cell]:
    """The cells that name the rows of the table of ratios, the best method first."""
    contested = contested_tasks(tasks)
    return [name_across(contested, method) for method in _ranked_methods(tasks)]


def _mean_cells(group: list[TaskScores], names: list[Cell]) -> dict[str, Cell]:
    """The column of mean ratios over a group of tasks, by method.

    A mean is flagged where it is of other models or of other data than the others'.
    """
    means = mean_ratios(group)
    cells = {}
    for name in names:
        method = name.text
        if method in means:
            not_in_name = set(method_flags(group, method)) - set(name.flags)
            flags = signs({flag: flag in not_in_name for flag in (OWN_MODEL, FEWER_REPEATS)})
            cells[method] = Cell(format_ratio(means[method]), flags=flags)
    return cells


def ratio_tables(tasks: list[TaskScores]) -> list[TextTable]:
    """The table of methods × tasks. There is none for one task, whose own table says it all."""
    contested = contested_tasks(tasks)
    if len(contested) < 2:
        return []
    names = ranked_names(tasks)

    columns = []
    sentences = []
    for kind, group in contests(tasks).items():
        for scores in group:
            columns.append(MethodColumn(TableColumn(scores.task.label), ratio_cells(scores, names)))
        if len(group) > 1:
            heading = _MEAN_HEADINGS[kind]
            columns.append(MethodColumn(TableColumn(heading), _mean_cells(group, names)))
            which = "the tasks" if kind == UNSTATED else f"the {len(group)} tasks with {kind}"
            sentences.append(f"{heading}: the geometric mean over {which}.")
        elif kind != UNSTATED:
            sentences.append(f"The model of {group[0].task.label} is a {_SINGULARS[kind]}.")

    title = f"{headline_names(contested)}, as a ratio to each task's best"
    notes = [" ".join(sentences)] if sentences else []
    return [table_of_methods(title, names, columns, notes, label="ratios")]
