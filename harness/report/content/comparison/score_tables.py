"""A task's tables of scores, with a row a method: which metrics stand in which table."""

from collections.abc import Sequence
from dataclasses import replace

from harness.core.cost import WARMUP_EVALUATIONS
from harness.report.content.common.blocks import (
    ABSENT,
    Cell,
    MethodColumn,
    TextTable,
    table_of_methods,
)
from harness.report.content.common.scores import TaskScores
from harness.report.content.common.task_numbers import POOLED, SET_UP_TIMES, SQUARED_BIAS, TIMES
from harness.report.content.comparison.cells import method_cell, metric_cells, metric_column
from harness.report.content.truth.tables import ranked_methods
from harness.results.storage.schema import TRUTH, Manifest
from harness.scoring.metrics.detection import CONFIDENT, CONFIDENT_DETECTION, DETECTION
from harness.scoring.metrics.registry import columns_of, describe_metric
from harness.scoring.metrics.scores import CALIBRATION, PREDICTIONS, UNCERTAINTY

_MetricsByTitle = dict[str, Sequence[str]]

_DIAGNOSTICS = ("rhat", "ess", "tail_ess", "divergences")
_OF_EACH_OUTPUT = {"RMSE": "rmse", "CRPS": "crps", "Coverage": "coverage"}
_LEAST_SET_UP_TIME = 0.05  # seconds, that some method must take for a column to be shown


def full_tables(scores: TaskScores) -> list[TextTable]:
    """The tables for a paper: a study's own metrics or the usual ones, and then the costs."""
    study = scores.manifest.study
    groups: _MetricsByTitle
    if study and study.metrics:
        groups = {"Scores": study_metrics(scores, study.metrics)}
    else:
        groups = _usual_groups(scores)
    groups.update(_detection_groups(scores, groups))
    groups["Time and convergence"] = (*TIMES, *_DIAGNOSTICS)
    return _tables(scores, groups)


def output_tables(scores: TaskScores) -> list[TextTable]:
    """Where there are several outputs, a few scores of each."""
    groups: _MetricsByTitle = {
        f"{heading} of each output": [f"{metric}[{output}]" for output in scores.task.outputs]
        for heading, metric in _OF_EACH_OUTPUT.items()
    }
    return _tables(scores, groups)


def further_tables(scores: TaskScores, shown: Sequence[TextTable]) -> list[TextTable]:
    """A table of every metric that `shown` leaves out, plugins' own diagnostics included."""
    taken = {column.metric for table in shown for column in table.columns}
    taken.update(["joint_p", *POOLED])  # they have tables of their own
    rest = [
        metric
        for metric in scores.metrics
        if metric not in taken and not _is_shown_otherwise(scores, metric)
    ]
    return _tables(scores, {"Further metrics": rest})


def study_metrics(scores: TaskScores, chosen: Sequence[str]) -> list[str]:
    """The metrics that a study has `chosen`, with those that always go with them."""
    return [*_with_floors(chosen), *_confidence_metrics(scores)]


def distance_metrics(manifest: Manifest) -> list[str]:
    """The distances between predictions: to the truth's, and to each reference's."""
    return [f"wasserstein_{name}" for name in (TRUTH, *manifest.references)]


def _usual_groups(scores: TaskScores) -> _MetricsByTitle:
    """The metrics of each table, where no study chooses them. A task has only some of them."""
    predictions = [*columns_of(PREDICTIONS), scores.main_score] if scores.task.n_test else []

    calibration = [*columns_of(CALIBRATION), *_confidence_metrics(scores)]
    # One fold has too few rows to earn trust; where folds are pooled, that map speaks instead.
    if not scores.has_pooled_map:
        calibration.insert(0, "trusted_share")

    distances = distance_metrics(scores.manifest)
    if not scores.task.truth:
        distances += _with_floors([f"kl_{name}" for name in scores.manifest.references])

    return {
        PREDICTIONS: predictions,
        CALIBRATION: calibration,
        UNCERTAINTY: columns_of(UNCERTAINTY),
        "Distances and weights": [*distances, "weight_coverage"],
        "Distances between the posteriors": _parameter_metrics(scores),
    }


def _parameter_metrics(scores: TaskScores) -> list[str]:
    """The distances between posteriors: to the stored truth, or else to each reference."""
    kinds = ("parameter_distance", "mean_error", "sd_error")
    if scores.task.truth:
        return [*(f"{kind}_{TRUTH}" for kind in kinds), SQUARED_BIAS]
    return [f"{kind}_{name}" for name in scores.manifest.references for kind in kinds]


def _confidence_metrics(scores: TaskScores) -> Sequence[str]:
    """The metrics of a classifier's high-confidence set, unless a table of detection has them."""
    has_detection = any(metric in scores.metrics for metric in DETECTION)
    return () if has_detection else CONFIDENT


def _detection_groups(scores: TaskScores, groups: _MetricsByTitle) -> _MetricsByTitle:
    """The two tables of detection, unless `groups` hold all such metrics that the task has."""
    shown = {metric for metrics in groups.values() for metric in metrics}
    present = {*DETECTION, *CONFIDENT_DETECTION} & set(scores.metrics)
    if present <= shown:
        return {}
    title = "Probability of detection at a 5% false-alarm rate, by abundance A"
    return {
        f"{title}: full test set": DETECTION,
        f"{title}: high-confidence set": (*CONFIDENT_DETECTION, *CONFIDENT),
    }


def _with_floors(metrics: Sequence[str]) -> list[str]:
    """The metrics, each followed by its floor where that has a column of its own, as a KL's has."""
    names = []
    for about in map(describe_metric, metrics):
        names.append(about.name)
        if about.has_own_floor:
            names.append(about.floor)
    return names


def _is_shown_otherwise(scores: TaskScores, metric: str) -> bool:
    """Whether it needs no column, as the noise, most floors and single parameters do not."""
    about = describe_metric(metric)
    if metric == WARMUP_EVALUATIONS:  # it only places a sampler's curve against cost
        return True
    if about.shifted_set:  # these have tables of their own, and summary.csv has the rest
        return True
    if about.floor_of:
        return not describe_metric(about.floor_of).has_own_floor
    return bool(about.noise_of) or scores.is_of_one_parameter(metric)


def _tables(scores: TaskScores, groups: _MetricsByTitle) -> list[TextTable]:
    """A table for each group of which the task has some metric.

    The first lists every method. The others leave out those that have only dashes.
    """
    tables: list[TextTable] = []
    for title, metrics in groups.items():
        columns = [
            MethodColumn(metric_column(metric, scores.manifest), metric_cells(scores, metric))
            for metric in dict.fromkeys(metrics)
            if _is_worth_a_column(scores, metric)
        ]
        if not columns:
            continue
        names = [method_cell(scores, method) for method in _listed_methods(scores)]
        table = table_of_methods(title, names, columns)
        if tables:
            table = replace(table, rows=[row for row in table.rows if _has_an_entry(row)])
        tables.append(table)
    return tables


def _has_an_entry(row: list[Cell]) -> bool:
    return any(cell.text != ABSENT for cell in row[1:])


def _listed_methods(scores: TaskScores) -> list[str]:
    """The methods that get a row.

    Against a truth the accurate come first, and the many that need test rows are left out.
    """
    if not scores.is_judged_by_truth_alone:
        return scores.methods
    return list(dict.fromkeys([*ranked_methods([scores]), *scores.competitors]))


def _is_worth_a_column(scores: TaskScores, metric: str) -> bool:
    """Whether the task has the metric. A floor needs its distance, and a set-up time some size."""
    if metric in SET_UP_TIMES:
        totals = [scores.values(metric, method).sum() for method in scores.methods]
        return any(total >= _LEAST_SET_UP_TIME for total in totals)
    distance = describe_metric(metric).floor_of or metric
    return metric in scores.metrics and distance in scores.metrics
