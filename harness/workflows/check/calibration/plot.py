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
    """Plot the ranks, and return a sentence that says where the plot is.

    `results` are the verdicts on the quantities, of which the log-likelihood is the last.
    """
    shown = _most_doubtful(results)
    names = [results[index].name for index in shown]
    marks = [results[index].mark for index in shown]
    scores = np.array([fit.scores[shown] for fit in fits]).T  # (panels, fits)
    with house_style():
        png = png_of(rank_plot(names, marks, scores))

    try:
        path = _write_new_file(stem, png)
    except OSError as error:
        return f"The rank plot could not be saved in this folder: {error.strerror}."
    if len(shown) < len(results):
        return f"The rank plot of the {len(shown)} most doubtful quantities is {path}."
    return f"The rank plot is {path}."


def _most_doubtful(results: Sequence[CheckResult]) -> list[int]:
    """The indices of the quantities that get a panel, in order. The log-likelihood always does."""
    log_likelihood = len(results) - 1
    others = list(range(log_likelihood))
    others.sort(key=lambda index: _GRAVEST_FIRST.index(results[index].mark))
    chosen = sorted(others[: _MOST_PANELS - 1])
    return [*chosen, log_likelihood]


def _write_new_file(stem: str, png: bytes) -> Path:
    """Write to STEM.png or, where that exists, to STEM-2.png, STEM-3.png and so on."""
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
