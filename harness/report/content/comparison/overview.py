"""Methods across tasks: their main scores as ratios to each task's best."""

import math
from dataclasses import replace

import numpy as np

from harness.base.wording import listing
from harness.report.content.common.blocks import (
    ABSENT,
    FEWER_REPEATS,
    METHOD,
    OWN_MODEL,
    Cell,
    TableColumn,
    TextTable,
)
from harness.report.content.common.scores import TaskScores, headline_names
from harness.report.content.common.task_numbers import in_run_order
from harness.report.content.comparison.score_tables import (
    cell_across,
    method_flags,
    metric_cells,
    name_across,
)

NEURONS, NETWORKS, UNSTATED = "single neurons", "networks", "all"
_MEAN_HEADINGS = {NEURONS: "Neurons", NETWORKS: "Networks", UNSTATED: "Mean"}


def ratios(scores: TaskScores) -> dict[str, float]:
    """By method: its mean main score over the best one's, on the repeats that both have.

    Empty where there is no contest.
    """
    standings, values = scores.standings(scores.headline), scores.by_repeat(scores.headline)
    best = next((values[m] for m, each in standings.items() if each.outcome == "best"), None)
    if best is None:
        return {}
    shared = {method: ~np.isnan(values[method] + best) for method in standings}
    return {
        method: float(values[method][rows].sum() / best[rows].sum())
        for method, rows in shared.items()
        if best[rows].sum() > 0
    }


def by_model(tasks: list[TaskScores]) -> dict[str, list[TaskScores]]:
    """What suits a single neuron need not suit a network, so they are never averaged together."""

    def kind(hidden: list[int] | None) -> str:
        return UNSTATED if hidden is None else NETWORKS if hidden else NEURONS

    groups = {name: [s for s in tasks if kind(s.task.hidden) == name] for name in _MEAN_HEADINGS}
    return {name: group for name, group in groups.items() if group}


def contests(tasks: list[TaskScores]) -> dict[str, list[TaskScores]]:
    return by_model([scores for scores in tasks if scores.task.n_test and ratios(scores)])


def mean_ratios(tasks: list[TaskScores]) -> dict[str, float]:
    """Geometric, the best first, of the methods with a result on every one of these tasks."""
    each = [ratios(scores) for scores in tasks]
    whole = [method for method in each[0] if all(method in by_method for by_method in each)]
    means = {
        m: float(np.prod([by_method[m] ** (1 / len(each)) for by_method in each])) for m in whole
    }
    return dict(sorted(means.items(), key=lambda item: item[1]))


def ranked_methods(tasks: list[TaskScores]) -> list[str]:
    """Those with a mean in the first group, in its order; then the others."""
    groups = list(contests(tasks).values())
    methods = in_run_order(tasks[0].manifest, {m for scores in tasks for m in ratios(scores)})
    return list(dict.fromkeys([*mean_ratios(groups[0]), *methods])) if groups else []


def format_ratio(ratio: float) -> str:
    return "∞" if math.isinf(ratio) else f"{ratio:.2f}" if ratio < 10 else f"{ratio:.3g}"


def ratio_cells(scores: TaskScores, names: list[Cell]) -> dict[str, Cell]:
    """One task's column, for the rows with these `names`."""
    cells = metric_cells(scores, scores.headline)
    found = ratios(scores)
    shown = {}
    for name in names:
        cell = cells.get(name.text, Cell(ABSENT))
        if name.text in found:
            ratio = replace(cell, text=format_ratio(found[name.text]), error="")
            shown[name.text] = cell_across(ratio, scores, name)
        else:
            shown[name.text] = Cell(cell.text)
    return shown


def ranked_names(tasks: list[TaskScores]) -> list[Cell]:
    entered = [scores for group in contests(tasks).values() for scores in group]
    return [name_across(entered, method) for method in ranked_methods(tasks)]


def _mean_cells(group: list[TaskScores], names: list[Cell]) -> dict[str, Cell]:
    """A mean is flagged where it is of other models or of other data than the others'."""
    means = mean_ratios(group)
    cells = {}
    for name in (name for name in names if name.text in means):
        carried = set(method_flags(group, name.text)) - set(name.flags)
        flags = "".join(flag for flag in (OWN_MODEL, FEWER_REPEATS) if flag in carried)
        cells[name.text] = Cell(format_ratio(means[name.text]), flags=flags)
    return cells


def ratio_tables(tasks: list[TaskScores]) -> list[TextTable]:
    """None for a single task, whose own table says it all."""
    groups, columns, notes = contests(tasks), list[tuple[str, dict[str, Cell]]](), []
    if sum(map(len, groups.values())) < 2:
        return []
    methods = ranked_names(tasks)
    for name, group in groups.items():
        columns += [(scores.task.label, ratio_cells(scores, methods)) for scores in group]
        labels = listing([scores.task.label for scores in group])
        if len(group) > 1:
            columns.append((_MEAN_HEADINGS[name], _mean_cells(group, methods)))
            which = "the tasks" if name == UNSTATED else f"the {len(group)} tasks with {name}"
            notes.append(f"{_MEAN_HEADINGS[name]}: the geometric mean over {which}.")
        else:
            notes += [f"The model of {labels} is a {name.removesuffix('s')}."] * (name != UNSTATED)
    rows = [
        [method, *(cells.get(method.text, Cell(ABSENT)) for _, cells in columns)]
        for method in methods
    ]
    names = headline_names([scores for group in groups.values() for scores in group])
    title = f"{names}, as a ratio to each task's best"
    headings = [METHOD, *(TableColumn(heading) for heading, _ in columns)]
    return [TextTable(title, headings, rows, [" ".join(notes)] if notes else [], label="ratios")]
