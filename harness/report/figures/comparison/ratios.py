"""Every method's main score on every task, as a ratio to the task's best."""

from collections.abc import Iterator

import numpy as np

from harness.report.content.common.legend import flag_meanings, marks_meaning
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.overview import contests, ranked_names, ratio_cells, ratios
from harness.report.figures.common.layout import Drawing, labelled_grid
from harness.report.figures.common.scales import Scale, Shading
from harness.report.figures.common.style import INK

_MARKS = {1: "1", 1.1: "1.1", 1.25: "1.25", 1.5: "1.5", 2: "2 or more"}
_FONTS = {"best": {"weight": "bold"}, "tied": {"style": "italic"}, "": {}}
_DARK = 1.55  # the ratio from which a cell's shade takes white text


def draw(tasks: list[TaskScores]) -> Iterator[Drawing]:
    tasks = [scores for group in contests(tasks).values() for scores in group]
    if len(tasks) < 2:
        return
    names = ranked_names(tasks)
    labels = [scores.task.label for scores in tasks]
    shading = Shading(Scale("ratio to the task's best", 1, 2, is_log=True, marks=_MARKS), "Oranges")
    rows = [name.flagged for name in names]
    figure, axes = labelled_grid(rows, labels, shading=shading, cell_width=1.05)
    values = np.full((len(names), len(tasks)), np.nan)
    shown = list(names)
    for column, scores in enumerate(tasks):
        found = ratios(scores)
        for row, (method, cell) in enumerate(ratio_cells(scores, names).items()):
            values[row, column] = found.get(method, np.nan)
            colour = "white" if values[row, column] > _DARK else INK
            place = (column + 0.5, row + 0.5)
            font = _FONTS[cell.mark]
            axes.text(*place, cell.flagged, font, ha="center", va="center", color=colour)
            shown.append(cell)
    axes.pcolormesh(np.clip(values, 1, 2), edgecolors="white", linewidth=1, **shading.options)
    flags = "".join(cell.flags for cell in shown)
    caption = " ".join([*marks_meaning(shown, "Bold", "Italic"), *flag_meanings(flags)])
    yield Drawing("ratios", "Main scores as ratios", caption, figure)
