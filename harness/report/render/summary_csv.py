"""summary.csv: a row for each task, method and metric, with its mean and its standing."""

import csv
import math
from collections.abc import Iterator
from pathlib import Path

from harness.base.spreadsheet import guarded
from harness.report.content.common.fits import VERDICT
from harness.report.content.common.scores import TaskScores
from harness.report.content.common.task_numbers import POOLED
from harness.scoring.comparisons.standings import Standing
from harness.scoring.metrics.registry import describe_metric

_COLUMNS = (
    *("task", "method", "metric", "mean", "standard_error", "repeats", "better", "p_value"),
    *("failed", "unsupported", "not_converged", "own_model", "cached"),
    *("standing", "repeats_won", "underfits", "collapses"),
    *(VERDICT, "pooled", "pooled_low", "pooled_high"),
    *("tested_against", "outcome", "repeats_tested"),
)


def write_summary_csv(tasks: list[TaskScores], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        # With this ending, a cell with either kind of line break is quoted.
        writer = csv.DictWriter(file, _COLUMNS, lineterminator="\r\n")
        writer.writeheader()
        for scores in tasks:
            for row in summary_rows(scores):
                writer.writerow({column: guarded(value) for column, value in row.items()})


def summary_rows(scores: TaskScores) -> Iterator[dict[str, object]]:
    """One task's rows, without the numbers that are NaN. A method with no metric has one row."""
    for method in scores.methods:
        about_fits = _about_fits(scores, method)
        metrics = [metric for metric in scores.metrics if len(scores.values(metric, method))]
        if not metrics:
            yield {**about_fits, "repeats": 0}
        for metric in metrics:
            yield {**about_fits, **_about_metric(scores, metric, method)}


def _about_fits(scores: TaskScores, method: str) -> dict[str, object]:
    """The columns that are the same in all of a method's rows."""
    fits = scores.fits[method]
    return {
        "task": scores.task.label,
        "method": method,
        "failed": len(fits.failed),
        "unsupported": len(fits.with_status("unsupported")),
        "not_converged": len(fits.not_converged),
        "own_model": fits.any_done("own_model"),
        "underfits": method in scores.underfitting,
        "collapses": len(scores.collapses[method]),
        "cached": fits.any_done("cached"),
        VERDICT: fits.verdict,
    }


def _about_metric(scores: TaskScores, metric: str, method: str) -> dict[str, object]:
    """The columns that are about one metric: its mean, and the method's standing on it."""
    mean, error = scores.estimate(metric, method)
    standing = scores.standings(metric).get(method)
    numbers = {
        "mean": mean,
        "standard_error": error,
        "p_value": standing.p_value if standing else math.nan,
    }
    if metric in POOLED:
        pooled = scores.shown(metric, method)
        numbers.update(pooled=pooled.value, pooled_low=pooled.low, pooled_high=pooled.high)
    return {
        **{name: value for name, value in numbers.items() if not math.isnan(value)},
        "metric": metric,
        "repeats": len(scores.values(metric, method)),
        "better": _better_values(metric, scores.manifest.settings.level),
        **(_about_standing(standing, scores.tested_against(metric)) if standing else {}),
    }


def _about_standing(standing: Standing, against: str) -> dict[str, object]:
    """The columns on a method's standing. The best mean hides its outcome only in `standing`."""
    is_the_rival = standing.outcome in ("best", "reference")
    return {
        "standing": "best" if standing.has_best_mean else standing.outcome,
        "outcome": standing.outcome,
        "tested_against": against,
        "repeats_won": None if is_the_rival else standing.won,
        "repeats_tested": None if is_the_rival or not standing.is_tested else standing.repeats,
    }


def _better_values(metric: str, level: float) -> str:
    """Which of the metric's values are better, such as "lower" or "near 0.9"."""
    goal = describe_metric(metric).goal
    in_other_words = {"level": f"near {level:g}", "one": "near 1", "none": ""}
    return in_other_words.get(goal, goal)
