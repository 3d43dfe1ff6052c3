"""Choose the figures that suit a task, and turn them into the bytes of PNG and PDF files.

Each figure has a module of its own, whose `draw` yields nothing where the figure does not apply.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from harness.base.records import Record
from harness.base.seeds import digest
from harness.report.content.common.scores import TaskScores, score_tasks
from harness.report.content.trust.maps import shown_map
from harness.report.content.truth.tables import judged
from harness.report.figures.common.layout import Drawing
from harness.report.figures.common.map_data import MapData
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
from harness.report.figures.trust import calibration, coverage, findings, verdicts
from harness.report.figures.trust.gate import gate_drawing
from harness.report.figures.truth import costs, draws
from harness.report.figures.truth import verdicts as truth_verdicts
from harness.results.storage.folder import RunFolder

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
    verdicts.draw_papers_rule,
    posteriors.draw,
    trade_offs.draw,
)

_LONGEST_STEM = 60  # characters of a name that go into a file's name
_HASH_LENGTH = 6
_NEARLY_WHITE = 250  # of 255, in each of red, green and blue
_PDF_DPI = 300  # for the parts of a PDF that are images


@dataclass(frozen=True)
class RenderedFigure(Record):
    """A figure as the bytes of its files, with the words that go with it in the report.

    name: the stem of its files, unique in the run.
    task: its task's label, or None for a figure across tasks.
    """

    name: str
    task: str | None
    title: str
    caption: str
    png: bytes
    pdf: bytes | None


def draw_figures(folder: RunFolder, task: str | None, *, pdf: bool) -> list[RenderedFigure]:
    """Render one task's figures or, with None, those across tasks."""
    prefix = "" if task is None else f"{_stem(task)}_"
    with house_style():
        return [
            RenderedFigure(
                name=prefix + _stem(drawing.name),
                task=task,
                title=drawing.title,
                caption=drawing.caption,
                png=png_of(drawing.figure),
                pdf=_pdf_of(drawing.figure) if pdf else None,
            )
            for drawing in drawings(folder, task)
        ]


def drawings(folder: RunFolder, task: str | None, metric: str | None = None) -> Iterator[Drawing]:
    """Draw one task's figures or, with None, those across tasks, as Matplotlib figures.

    Call it, and save them, within `house_style()`. `metric` replaces that of the sweeps.
    """
    if task is None:
        yield from _across_tasks(folder, metric)
    else:
        yield from _of_task(folder, task)


def _across_tasks(folder: RunFolder, metric: str | None) -> Iterator[Drawing]:
    tasks = score_tasks(folder)
    with_truth = judged(tasks)
    yield from truth_verdicts.draw(with_truth)
    yield from costs.draw(with_truth)
    yield from ratios.draw(tasks)
    yield from sweeps.draw(tasks, metric)
    yield from distances.draw(tasks)


def _of_task(folder: RunFolder, label: str) -> Iterator[Drawing]:
    task = next(task for task in folder.manifest.tasks if task.label == label)
    scores = TaskScores(folder, task)
    yield from parameters.draw(scores)
    if shown := shown_map(folder, task):
        data = MapData(shown, scores)
        for draw in _TASK_FIGURES:
            yield from draw(data)
    yield from draws.draw(scores)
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
