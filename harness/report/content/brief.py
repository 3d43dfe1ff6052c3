"""The one table a task that the terminal shows."""

import math
from dataclasses import replace

from harness.report.content.common.blocks import ABSENT, METHOD, Cell, TableColumn, TextTable
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.score_tables import method_cell, metric_cells, study_metrics
from harness.report.content.inference.nearness import exact_reference
from harness.results.storage.schema import TRUTH
from harness.scoring.metrics.registry import describe_metric

_CALIBRATION = ("accuracy", "anees", "coverage", "ece", "ece_top_label", "qce")


def brief_table(scores: TaskScores, tasks: list[TaskScores]) -> TextTable:
    """Tasks of one kind get the same columns. Only the main score has its error and standing."""
    study, kin = scores.manifest.study, [s for s in tasks if _are_alike(s, scores)]
    chosen = study_metrics(scores, study.metrics) if study else []
    methods = [
        method
        for method in scores.methods
        if scores.fits[method].done or scores.fits[method].failed
    ]
    detailed = chosen if study and study.metrics else [scores.headline]
    reference = exact_reference(tasks) or next(iter(scores.manifest.references), TRUTH)
    if f"wasserstein_{reference}" not in scores.metrics:
        reference = scores.exact_reference or reference
    plain = (
        []
        if study and study.metrics
        else [*_CALIBRATION, f"wasserstein_{TRUTH}", f"wasserstein_{reference}"]
    )
    if scores.task.outputs and plain:  # the energy score hardly sees a wrong correlation
        plain.insert(0, "nll")
    if not scores.task.n_test and plain:
        plain = ["rhat", "ess", "divergences"]
    present = {name for each in kin for name in each.metrics}
    present -= {"ece_top_label"} if "ece" in present else set()
    columns = {name: metric_cells(scores, name) for name in detailed if name in present}
    columns |= {name: _plain_cells(scores, name) for name in plain if name in present}
    if plain and "trusted_share" in present:
        columns["trusted_share"] = {method: _trusted_cell(scores, method) for method in methods}
    if "seconds" in present:
        columns["seconds"] = metric_cells(scores, "seconds")
    headings = [describe_metric(name).heading.replace("W1 to ", "W1 ") for name in columns]
    rows = [[method_cell(scores, m), *(cells[m] for cells in columns.values())] for m in methods]
    return TextTable("", [METHOD, *map(TableColumn, headings)], rows)


def _are_alike(first: TaskScores, second: TaskScores) -> bool:
    one, other = first.task, second.task
    return (one.kind, bool(one.n_test)) == (other.kind, bool(other.n_test))


def _plain_cells(scores: TaskScores, metric: str) -> dict[str, Cell]:
    cells = metric_cells(scores, metric, contest=False)
    return {method: replace(cell, error="") for method, cell in cells.items()}


def _trusted_cell(scores: TaskScores, method: str) -> Cell:
    if math.isnan(share := scores.trusted(method)):
        rejected, count = scores.rejected(method)
        if rejected:
            return Cell(f"{rejected}/{count} rejected")
        return Cell(
            "too few points"
            if scores.fits[method].done and not scores.is_partial(method)
            else ABSENT
        )
    return Cell(f"{share:.2f}")
