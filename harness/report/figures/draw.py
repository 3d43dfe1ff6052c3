"""Choose the figures that suit a task, and turn them into the bytes of PNG and PDF files.

Each figure has a module of its own, whose `draw` yields nothing where the figure does not apply.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from harness.base.seeds import digest
from harness.report.content.common.scores import TaskScores, score_tasks
from harness.report.content.truth.tables import judged
from harness.report.figures.common.layout import Drawing
from harness.report.figures.common.map_data import MapData, map_to_draw
from harness.report.figures.common.names import LABELS, Names
from harness.report.figures.common.order import with_sorted_methods
from harness.report.figures.common.style import DPI, house_style
from harness.report.figures.comparison import curves, distances, ratios, sweeps, trade_offs
from harness.report.figures.inference import parameters, posteriors
from harness.report.figures.predictions import (
    bands,
    correlations,
    detection,
    fields,
    risk_coverage,
    shift,
)
from harness.report.figures.rendered import RenderedFigure
from harness.report.figures.trust import calibration, coverage, findings, papers_rule, verdicts
from harness.report.figures.trust.gate import gate_drawing
from harness.report.figures.truth import costs, draws
from harness.report.figures.truth import verdicts as truth_verdicts
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import TRUTH

# A task's figures, in the report's order. Each function yields those that suit the task.
_TASK_FIGURES = (
    curves.draw,
    shift.draw,
    verdicts.draw,
    findings.draw,
    bands.draw,
    fields.draw,
    calibration.draw,
    coverage.draw,
    risk_coverage.draw,
    correlations.draw,
    detection.draw,
    papers_rule.draw,
    posteriors.draw,
    trade_offs.draw,
)
_IN_BRIEF = (curves.draw, shift.draw, verdicts.draw, bands.draw)  # those that a large run gets
_WITHOUT_POINTS = (curves.draw, shift.draw, verdicts.draw, trade_offs.draw)  # tables suffice

_WHERE_THE_REST_IS = (
    "The report of a large run holds a task's main figures. Results.plot draws any other, and "
    "--pdf all of them."
)

_MOST_RESULTS_IN_FULL = 60  # pairs of a method and a task. A run with more is large
_LONGEST_STEM = 60  # characters of a name that go into a file's name
_HASH_LENGTH = 6
_NEARLY_WHITE = 250  # of 255, in each of red, green and blue
_PDF_DPI = 300  # for the parts of a PDF that are images


def draw_figures(
    folder: RunFolder, task: str | None, *, pdf: bool, names: Names = LABELS
) -> list[RenderedFigure]:
    """Render the report's figures of one task or, with None, those across tasks.

    A large run gets each task's main figures, unless it is drawn for print too.
    """
    is_brief = task is not None and not pdf and _is_large(folder)
    prefix = "" if task is None else f"{_stem(task)}_"
    with house_style():
        figures = [
            RenderedFigure(
                name=prefix + _stem(drawing.name),
                task=task,
                title=drawing.title,
                caption=drawing.caption,
                png=png_of(drawing.figure),
                pdf=_pdf_of(drawing.figure) if pdf else None,
            )
            for drawing in drawings(folder, task, names=names, is_brief=is_brief)
        ]
    if is_brief and figures:
        figures[-1] = replace(figures[-1], caption=f"{figures[-1].caption} {_WHERE_THE_REST_IS}")
    return figures


def _is_large(folder: RunFolder) -> bool:
    """Whether the run has so many results that nobody would look at every figure of them."""
    fits = folder.table("fits")
    done = fits[(fits["status"] == "ok") & (fits["method"] != TRUTH)]
    return len(done.drop_duplicates(["task", "method"])) > _MOST_RESULTS_IN_FULL


def drawings(
    folder: RunFolder,
    task: str | None,
    metric: str | None = None,
    *,
    names: Names = LABELS,
    is_brief: bool = False,
) -> Iterator[Drawing]:
    """Draw one task's figures or, with None, those across tasks, as Matplotlib figures.

    Call it, and save them, within `house_style()`. `metric` replaces that of the sweeps.
    """
    folder = with_sorted_methods(folder)
    if task is None:
        yield from _across_tasks(folder, names, metric)
    else:
        yield from _of_task(folder, task, names, is_brief=is_brief)


def cost_drawings(folder: RunFolder, task: str, names: Names) -> Iterator[Drawing]:
    """One task's own panel of each figure of cost. The report has them across tasks."""
    folder = with_sorted_methods(folder)
    yield from costs.draw([TaskScores(folder, folder.manifest.task(task))], names)


def _across_tasks(folder: RunFolder, names: Names, metric: str | None) -> Iterator[Drawing]:
    tasks = score_tasks(folder)
    with_truth = judged(tasks)
    yield from truth_verdicts.draw(with_truth, names)
    yield from costs.draw(with_truth, names)
    yield from ratios.draw(tasks, names)
    yield from sweeps.draw(tasks, names, metric)
    yield from distances.draw(tasks, names)


def _of_task(folder: RunFolder, label: str, names: Names, *, is_brief: bool) -> Iterator[Drawing]:
    scores = TaskScores(folder, folder.manifest.task(label))
    yield from parameters.draw(scores, names)
    if shown := map_to_draw(folder, scores):
        data = MapData(shown, scores, names)
        for draw in _IN_BRIEF if is_brief else _TASK_FIGURES:
            if data.methods_with_points or draw in _WITHOUT_POINTS:
                yield from draw(data)
    yield from draws.draw_briefly(scores, names) if is_brief else draws.draw(scores, names)
    if folder.manifest.gate:
        yield gate_drawing(folder.manifest.gate)


def _stem(text: str) -> str:
    """`text` as a name that every file system takes.

    A hash keeps apart names that differ only in what was dropped.
    """
    stem = re.sub("[^a-z0-9]+", "-", text.lower())
    stem = stem[:_LONGEST_STEM].strip("-")
    if stem == text:
        return stem
    return f"{stem}-{digest(text)[:_HASH_LENGTH]}".lstrip("-")


def png_of(figure: Figure) -> bytes:
    """The figure as a PNG with a palette, which takes a third of the space."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

    image = image.quantize(method=Image.Quantize.FASTOCTREE)
    palette = np.array(image.getpalette(), dtype=np.uint8).reshape(-1, 3)
    palette[palette.min(axis=1) > _NEARLY_WHITE] = 255  # averaging greys the paper
    image.putpalette(palette.tobytes())

    buffer = io.BytesIO()
    image.save(buffer, "png", dpi=(DPI, DPI))
    return buffer.getvalue()


def _pdf_of(figure: Figure) -> bytes:
    """The figure as a PDF. It has no date, so that the same figure gives the same bytes."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="pdf", dpi=_PDF_DPI, metadata={"CreationDate": None})
    return buffer.getvalue()
