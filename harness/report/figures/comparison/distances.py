"""Each method's distance to the reference against its time, task by task."""

from collections.abc import Iterator

from harness.report.content.common.legend import flag_meanings
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.score_tables import method_flags
from harness.report.figures.common.layout import Drawing, separate_panels
from harness.report.figures.common.style import DASHED, method_style
from harness.report.figures.comparison.trade_offs import estimates, mark_methods, scale_of
from harness.scoring.metrics.registry import FLOOR, describe_metric

_MOST_PANELS = 12


def draw(tasks: list[TaskScores]) -> Iterator[Drawing]:
    without_truth = [scores for scores in tasks if not scores.task.truth]
    measured = [s for s in without_truth if len(estimates(s, s.distance_metric)) > 1]
    tasks = measured[:_MOST_PANELS]
    if not tasks:
        return
    manifest, scales, drawn = tasks[0].manifest, [], []
    for scores in tasks:
        metric = scores.distance_metric
        distances, floors = estimates(scores, metric), estimates(scores, metric + FLOOR)
        times = {m: time for m, time in estimates(scores, "seconds").items() if m in distances}
        title = scores.task.label + " †" * scores.unconverged_reference(metric)
        y = scale_of(describe_metric(metric).heading, distances | floors)
        scales.append((title, scale_of("seconds a fit", times), y))
        drawn.append((times, distances, floors))
    shown = [each.label for each in manifest.methods if any(each.label in d[0] for d in drawn)]
    flags = {
        method: method_flags([s for s in tasks if method in s.by_repeat(s.distance_metric)], method)
        for method in shown
    }
    legend = {f"{m} {flags[m]}".strip(): method_style(manifest, m, linestyle="") for m in shown}
    figure, panels = separate_panels(scales, legend=legend | {"floor": DASHED})
    for axes, (times, distances, floors) in zip(panels, drawn, strict=True):
        mark_methods(axes, manifest, times, distances)
        for floor, _ in floors.values():
            axes.axhline(floor, **DASHED)
    caption = (
        "Means over the repeats, with standard errors; lower and further left is better. The floor "
        "is what the noise of the reference's own draws gives, and nothing near it can be told "
        "apart. A grey line joins the variants of one method."
    )
    if len(measured) > len(tasks):
        caption += f" Shown: the first {len(tasks)} of {len(measured)} tasks."
    signs = "".join([*flags.values(), *(title[-1] for title, _, _ in scales if title[-1] == "†")])
    caption = " ".join([caption, *flag_meanings(signs)])
    yield Drawing("distances", "Distance to the reference against time", caption, figure)
