"""The one table a task that the terminal shows."""

import math
from dataclasses import replace

from harness.report.content.common.blocks import (
    ABSENT,
    Cell,
    MethodColumn,
    TableColumn,
    TextTable,
    table_of_methods,
)
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.cells import method_cell, metric_cells
from harness.report.content.comparison.score_tables import study_metrics
from harness.report.content.inference.nearness import exact_reference
from harness.results.storage.schema import TRUTH
from harness.scoring.metrics.registry import describe_metric

_CALIBRATION = ("accuracy", "anees", "coverage", "ece", "ece_top_label", "qce")
_LEAST_SHOWN = 0.01  # a smaller share of rejected regions would read as none


def brief_table(scores: TaskScores, tasks: list[TaskScores]) -> TextTable:
    """One task's main score with its error and standing, and a few plain numbers beside it.

    Tasks of one kind, among all `tasks` of the run, get the same columns.
    """
    study = scores.manifest.study
    methods = [method for method in scores.methods if scores.fits[method].were_tried]
    if study and study.metrics:
        detailed = study_metrics(scores, study.metrics)
        plain = []
    else:
        detailed = [scores.headline]
        plain = _plain_metrics(scores, tasks)

    present = {name for other in tasks if _are_alike(other, scores) for name in other.metrics}
    if "ece" in present:
        present.discard("ece_top_label")
    cells = {name: metric_cells(scores, name) for name in detailed if name in present}
    cells.update({name: _plain_cells(scores, name) for name in plain if name in present})
    if plain and "trusted_share" in present:
        cells["trusted_share"] = {method: _trusted_cell(scores, method) for method in methods}
    if "seconds" in present:
        cells["seconds"] = metric_cells(scores, "seconds")

    columns = []
    for name, by_method in cells.items():
        heading = describe_metric(name).heading.replace("W1 to ", "W1 ")
        columns.append(MethodColumn(TableColumn(heading), by_method))
    return table_of_methods("", [method_cell(scores, method) for method in methods], columns)


def _plain_metrics(scores: TaskScores, tasks: list[TaskScores]) -> list[str]:
    """The metrics that stand beside the main score: calibration and distances, or convergence."""
    if not scores.task.n_test:
        return ["rhat", "ess", "divergences"]
    reference = exact_reference(tasks) or next(iter(scores.manifest.references), TRUTH)
    if f"wasserstein_{reference}" not in scores.metrics:
        reference = scores.exact_reference or reference
    metrics = [*_CALIBRATION, f"wasserstein_{TRUTH}", f"wasserstein_{reference}"]
    if scores.task.outputs:  # the energy score hardly sees a wrong correlation
        metrics.insert(0, "nll")
    return metrics


def _are_alike(first: TaskScores, second: TaskScores) -> bool:
    """Whether two tasks are of one kind, and both have test rows or both have none."""
    is_same_kind = first.task.kind == second.task.kind
    return is_same_kind and bool(first.task.n_test) == bool(second.task.n_test)


def _plain_cells(scores: TaskScores, metric: str) -> dict[str, Cell]:
    cells = metric_cells(scores, metric, contest=False)
    return {method: replace(cell, error="") for method, cell in cells.items()}


def _trusted_cell(scores: TaskScores, method: str) -> Cell:
    """The share of trusted regions or, where that would say nothing, that of rejected ones."""
    share = scores.trusted(method)
    if not math.isnan(share):
        return Cell(f"{share:.0%}")
    rejected, count = scores.rejected(method)
    if rejected:
        return Cell(f"{max(rejected / count, _LEAST_SHOWN):.0%} rejected")
    has_all_fits = scores.fits[method].done and not scores.is_partial(method)
    return Cell("too few points" if has_all_fits else ABSENT)
