"""Save the rank plot in the working folder, under a name that no file has."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np

from harness.report.figures.common.style import house_style
from harness.report.figures.draw import png_of
from harness.report.figures.inference.ranks import rank_plot
from harness.workflows.check.calibration.job import Ranked
from harness.workflows.check.result import CheckResult

_MOST_PANELS = 20
_GRAVEST_FIRST = ("rejected", "inconclusive", "trusted")


def save_rank_plot(results: Sequence[CheckResult], fits: Sequence[Ranked], stem: str) -> str:
    """`results` are those of the quantities. Returns a sentence that says where the plot is."""
    *parameters, log_likelihood = range(len(results))
    parameters.sort(key=lambda place: _GRAVEST_FIRST.index(results[place].mark))
    shown = [*sorted(parameters[: _MOST_PANELS - 1]), log_likelihood]
    scores = np.array([fit.scores[shown] for fit in fits]).T
    with house_style():
        names = [results[place].name for place in shown]
        png = png_of(rank_plot(names, [results[place].mark for place in shown], scores))
    try:
        path = _write_new_file(stem, png)
    except OSError as error:
        return f"The rank plot could not be saved in this folder: {error.strerror}."
    if len(shown) < len(results):
        return f"The rank plot of the {len(shown)} most doubtful quantities is {path}."
    return f"The rank plot is {path}."


def _write_new_file(stem: str, png: bytes) -> Path:
    numbers = count(2)
    path = Path(f"{stem}.png")
    while True:
        try:
            with path.open("xb") as file:
                file.write(png)
        except FileExistsError:
            path = Path(f"{stem}-{next(numbers)}.png")
        else:
            return path
