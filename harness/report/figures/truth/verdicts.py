"""Methods × posteriors at a glance: each verdict, and what an effective draw costs."""

from collections.abc import Iterator

from matplotlib.patches import Rectangle

from harness.report.content.common.scores import TaskScores
from harness.report.content.common.task_numbers import PER_GRADIENTS
from harness.report.content.truth.cells import value_words, verdict_words
from harness.report.content.truth.tables import ranked_methods, tasks_are_rows
from harness.report.figures.common.layout import Drawing, labelled_grid
from harness.report.figures.common.style import GREY, INK, Styles
from harness.scoring.accuracy.verdicts import ACCURATE, FLAGGED, SILENT, UNDECIDED

# They differ in lightness as well as in hue, so the silent ones stand out in grey too.
_FILLS = {ACCURATE: "#a9d1ec", UNDECIDED: "#eceef0", FLAGGED: "#f2a366", SILENT: "#7a0c0c"}
_MEANINGS = {
    ACCURATE: "accurate: true ESS per 1,000 gradients",
    UNDECIDED: "undecided: the same, in brackets",
    FLAGGED: "flagged: off, and warned",
    SILENT: "SILENT: off, with no warning",
}
_ROOMY_COLUMNS = 6  # past so many, a cell has room for small type only


def draw(tasks: list[TaskScores]) -> Iterator[Drawing]:
    if len(tasks) < 2 or not (methods := ranked_methods(tasks)):
        return
    labels = [scores.short_label for scores in tasks]
    is_turned = tasks_are_rows(tasks, methods)
    rows, columns = (labels, methods) if is_turned else (methods, labels)
    legend: Styles = {
        _MEANINGS[verdict]: {"facecolor": fill, "edgecolor": fill}
        for verdict, fill in _FILLS.items()
    }
    figure, axes = labelled_grid(rows, columns, cell_width=1.4, legend=legend)
    size = "medium" if len(columns) <= _ROOMY_COLUMNS else "x-small"
    for task_place, scores in enumerate(tasks):
        for method_place, method in enumerate(methods):
            if method not in scores.fits:
                continue
            x, y = (method_place, task_place) if is_turned else (task_place, method_place)
            verdict = scores.fits[method].verdict
            fill = _FILLS.get(verdict, "white")
            axes.add_patch(Rectangle((x, y), 1, 1, facecolor=fill, edgecolor="white", linewidth=1))
            axes.text(
                x + 0.5,
                y + 0.5,
                _cell_text(scores, method),
                ha="center",
                va="center",
                size=size,
                color="white" if verdict == SILENT else INK if verdict else GREY,
                weight="bold" if verdict == SILENT else "normal",
            )
    caption = (
        "Each method's gravest verdict over the repeats; 2/5 means in 2 of 5. A number is the true "
        "ESS per 1,000 gradients, so higher is better; in brackets, that of an undecided method."
    )
    yield Drawing("verdicts", "Verdicts against the truth", caption, figure)


def _cell_text(scores: TaskScores, method: str) -> str:
    speed = scores.pooled(PER_GRADIENTS, method)
    if speed is None:
        return verdict_words(scores, method)
    is_accurate = scores.fits[method].verdict == ACCURATE
    return value_words(speed) if is_accurate else f"({value_words(speed)})"
