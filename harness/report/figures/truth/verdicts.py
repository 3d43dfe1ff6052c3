"""Which methods find which posteriors, and do those that miss one say so?

A grid of methods and posteriors. A cell's colour is the method's gravest verdict over the repeats,
and dark red is the one to fear: off, with no warning. Where a method is not off, the cell gives
its true ESS per 1,000 gradients, so higher is better.
"""

from collections.abc import Iterator

from matplotlib.axes import Axes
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
    """The figure, where at least two tasks have a stored truth."""
    if len(tasks) < 2:
        return
    methods = ranked_methods(tasks)
    if not methods:
        return

    labels = [scores.short_label for scores in tasks]
    is_turned = tasks_are_rows(tasks, methods)
    rows = labels if is_turned else methods
    columns = methods if is_turned else labels
    legend: Styles = {
        _MEANINGS[verdict]: {"facecolor": fill, "edgecolor": fill}
        for verdict, fill in _FILLS.items()
    }
    figure, axes = labelled_grid(rows, columns, cell_width=1.4, legend=legend)

    font_size = "medium" if len(columns) <= _ROOMY_COLUMNS else "x-small"
    for task_index, scores in enumerate(tasks):
        for method_index, method in enumerate(methods):
            if method in scores.fits:
                corner = (method_index, task_index) if is_turned else (task_index, method_index)
                _draw_cell(axes, corner, scores, method, font_size)

    caption = (
        "Each method's gravest verdict over the repeats; 2/5 means in 2 of 5. A number is the true "
        "ESS per 1,000 gradients, so higher is better; in brackets, that of an undecided method."
    )
    yield Drawing("verdicts", "Verdicts against the truth", caption, figure)


def _draw_cell(
    axes: Axes, corner: tuple[int, int], scores: TaskScores, method: str, font_size: str
) -> None:
    """Fill one cell in the colour of the method's verdict, and write its text into it."""
    verdict = scores.fits[method].verdict
    fill = _FILLS.get(verdict, "white")
    axes.add_patch(Rectangle(corner, 1, 1, facecolor=fill, edgecolor="white", linewidth=1))

    left, top = corner
    axes.text(
        left + 0.5,
        top + 0.5,
        _cell_text(scores, method),
        ha="center",
        va="center",
        size=font_size,
        color=_text_colour(verdict),
        weight="bold" if verdict == SILENT else "normal",
    )


def _text_colour(verdict: str) -> str:
    if verdict == SILENT:
        return "white"
    return INK if verdict else GREY


def _cell_text(scores: TaskScores, method: str) -> str:
    """The method's speed, in brackets unless it is accurate; or its verdict, if it has no speed."""
    speed = scores.pooled(PER_GRADIENTS, method)
    if speed is None:
        return verdict_words(scores, method)
    is_accurate = scores.fits[method].verdict == ACCURATE
    return value_words(speed) if is_accurate else f"({value_words(speed)})"
