"""Score one fit on each of its task's shifted sets, as it is scored on the ordinary test rows."""

from dataclasses import replace

from harness.base.settings import Settings
from harness.core.task import Task
from harness.execution.fits.fit_scoring import RepeatRegions, ScoredFit, ScoredSet, score_fit
from harness.execution.fits.fitting import Fitted
from harness.predictives.parts.summary import without_targets
from harness.scoring.accuracy.reference import Reference
from harness.scoring.metrics.ranking import shift_metrics
from harness.scoring.pipeline import metrics_without_targets


def score_on_every_set(
    fitted: Fitted,
    task: Task,
    regions: RepeatRegions,
    settings: Settings,
    seed: int,
    reference: Reference | None = None,
) -> ScoredFit:
    """`score_fit`, with the scores of the shifted sets that the fit has predicted."""
    ordinary = score_fit(fitted, task, regions, settings, seed, reference)
    if fitted.test is None:
        return ordinary

    by_name = {}
    for name, rows in task.shifted.items():
        predicted = fitted.shifted.get(rows.prediction_key())
        if predicted is None or predicted.test is None:
            continue
        on_set = task.tested_on(name)
        if rows.y is None:
            scored = _without_targets(predicted, on_set, settings, seed)
        else:
            scored = _with_targets(predicted, on_set, regions.shifted[name], settings, seed)
        told_apart = shift_metrics(
            fitted.test, predicted.test, fitted.uncertainty, predicted.uncertainty
        )
        by_name[name] = replace(scored, metrics=scored.metrics | told_apart)
    return replace(ordinary, shifted=by_name)


def _with_targets(
    fitted: Fitted, task: Task, regions: RepeatRegions, settings: Settings, seed: int
) -> ScoredSet:
    """The score and the verdict on one set, without findings.

    A folder keeps the set's verdict alone, and the scan for findings is most of the work.
    """
    scored = score_fit(fitted, task, regions, settings, seed, needs_findings=False)
    assert scored.score is not None
    return ScoredSet(scored.score.metrics, score=scored.score, floors=scored.floors)


def _without_targets(fitted: Fitted, task: Task, settings: Settings, seed: int) -> ScoredSet:
    """What can be said of a prediction alone, such as its width.

    `task` has stand-ins for targets, which a summary needs. Nothing of them is kept.
    """
    assert fitted.test is not None
    test = fitted.test.for_classes(task.classes)
    summary = test.summarise(task.y_test, settings.level, seed, names=task.output_names)
    summary = summary.with_points(fitted.uncertainty)
    points = without_targets(summary.points)
    metrics = metrics_without_targets(replace(summary, points=points), settings.level)
    return ScoredSet(metrics, points=points)
