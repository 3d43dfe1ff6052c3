"""How near does each method come to the reference, and in what time?

A panel is one task without a stored truth. Each method is a cross at its time and its distance to
the reference, so lower and further left is better. The dashed floor is the distance that the noise
of the reference's own draws gives: methods near it cannot be told apart.
"""

from collections.abc import Iterator
from typing import NamedTuple

from harness.report.content.common.blocks import NOT_CONVERGED
from harness.report.content.common.legend import flag_meanings
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.cells import method_flags
from harness.report.figures.common.layout import Drawing, Frame, separate_panels
from harness.report.figures.common.names import Names
from harness.report.figures.common.style import DASHED, Styles, method_style
from harness.report.figures.comparison.crosses import (
    Bars,
    bars_of,
    draw_crosses,
    scale_of,
    time_bars,
)
from harness.scoring.metrics.registry import FLOOR, describe_metric

_MOST_PANELS = 12


class _Panel(NamedTuple):
    """What one task's panel shows."""

    frame: Frame
    times: Bars
    distances: Bars
    floors: Bars


def draw(tasks: list[TaskScores], names: Names) -> Iterator[Drawing]:
    """The figure, of the tasks on which at least two methods have a distance."""
    measured = [
        scores
        for scores in tasks
        if not scores.task.truth and len(bars_of(scores, scores.distance_metric)) > 1
    ]
    shown = measured[:_MOST_PANELS]
    if not shown:
        return
    manifest = shown[0].manifest
    panels = [_panel(scores, names) for scores in shown]

    legend: Styles = {}
    all_flags = ""
    for record in manifest.methods:
        method = record.label
        if any(method in panel.times for panel in panels):
            flags = _flags(shown, method)
            name = f"{names.of(method)} {flags}".strip()
            legend[name] = method_style(manifest, method, linestyle="")
            all_flags += flags
    legend["floor"] = DASHED
    is_unsure = any(scores.unconverged_reference(scores.distance_metric) for scores in shown)
    if is_unsure:
        all_flags += NOT_CONVERGED

    figure, all_axes = separate_panels([panel.frame for panel in panels], legend=legend)
    for axes, panel in zip(all_axes, panels, strict=True):
        draw_crosses(axes, manifest, panel.times, panel.distances)
        for floor in panel.floors.values():
            axes.axhline(floor.mean, **DASHED)

    caption = [
        "Means over the repeats, with standard errors; lower and further left is better. The floor "
        "is what the noise of the reference's own draws gives, and nothing near it can be told "
        "apart. A grey line joins the variants of one method."
    ]
    if len(measured) > len(shown):
        caption.append(f"Shown: the first {len(shown)} of {len(measured)} tasks.")
    caption += flag_meanings(all_flags, doubts_reference=is_unsure)
    yield Drawing("distances", "Distance to the reference against time", " ".join(caption), figure)


def _panel(scores: TaskScores, names: Names) -> _Panel:
    metric = scores.distance_metric
    distances = bars_of(scores, metric)
    floors = bars_of(scores, metric + FLOOR)
    times = time_bars(scores, among=distances)

    title = names.of(scores.task.label)
    if scores.unconverged_reference(metric):
        title += f" {NOT_CONVERGED}"
    x = scale_of("seconds a fit", times)
    y = scale_of(describe_metric(metric).heading, distances | floors)
    return _Panel(Frame(title, x, y), times, distances, floors)


def _flags(tasks: list[TaskScores], method: str) -> str:
    """The method's footnote signs, from the tasks on which it has a distance."""
    measured = [scores for scores in tasks if method in scores.by_repeat(scores.distance_metric)]
    return method_flags(measured, method)
