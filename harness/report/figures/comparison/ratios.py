"""Which methods predict well on all tasks, and where does each fall behind?

A grid of methods and tasks, with the best methods on top. A cell is the method's main score as a
ratio to the task's best, and darker is worse. Bold is the best, and italic is tied with it.
"""

from collections.abc import Iterator

import numpy as np

from harness.report.content.common.legend import flag_meanings, marks_meaning
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.overview import (
    contested_tasks,
    ranked_names,
    ratio_cells,
    ratios,
)
from harness.report.figures.common.layout import Drawing, labelled_grid
from harness.report.figures.common.names import Names
from harness.report.figures.common.scales import Scale, Shading
from harness.report.figures.common.style import INK

_DARKEST = 2  # the ratio at which the shades end
_MARKS = {1: "1", 1.1: "1.1", 1.25: "1.25", 1.5: "1.5", 2: "2 or more"}
_FONTS = {"best": {"weight": "bold"}, "tied": {"style": "italic"}, "": {}}
_DARK = 1.55  # the ratio from which a cell's shade takes white text


def draw(tasks: list[TaskScores], names: Names) -> Iterator[Drawing]:
    """The figure, where at least two tasks have a contest."""
    tasks = contested_tasks(tasks)
    if len(tasks) < 2:
        return
    methods = ranked_names(tasks)
    rows = [names.flagged(method) for method in methods]
    columns = [names.of(scores.task.label) for scores in tasks]
    scale = Scale("ratio to the task's best", 1, _DARKEST, is_log=True, marks=_MARKS)
    shading = Shading(scale, "Oranges")
    figure, axes = labelled_grid(rows, columns, shading=shading, cell_width=1.05)

    values = np.full((len(methods), len(tasks)), np.nan)
    cells = list(methods)
    for column, scores in enumerate(tasks):
        by_method = ratios(scores)
        for row, (method, cell) in enumerate(ratio_cells(scores, methods).items()):
            values[row, column] = by_method.get(method, np.nan)
            axes.text(
                column + 0.5,
                row + 0.5,
                cell.flagged,
                fontdict=_FONTS[cell.mark],
                ha="center",
                va="center",
                color="white" if values[row, column] > _DARK else INK,
                in_layout=False,  # it stays within its cell, and measuring it would be slow
            )
            cells.append(cell)
    shades = np.clip(values, 1, _DARKEST)
    axes.pcolormesh(shades, edgecolors="white", linewidth=1, **shading.options)

    flags = "".join(cell.flags for cell in cells)
    caption = " ".join([*marks_meaning(cells, "Bold", "Italic"), *flag_meanings(flags)])
    yield Drawing("ratios", "Main scores as ratios", caption, figure)
