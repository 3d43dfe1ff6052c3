"""Choose the figures that suit a task, and turn them into files' bytes."""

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

_LONGEST_STEM = 60


@dataclass(frozen=True)
class RenderedFigure(Record):
    """`name` is a file stem, unique in the run. No `task` means a figure across tasks."""

    name: str
    task: str | None
    title: str
    caption: str
    png: bytes
    pdf: bytes | None


def draw_figures(folder: RunFolder, task: str | None, *, pdf: bool) -> list[RenderedFigure]:
    """One task's figures or, with None, those across tasks."""
    prefix = "" if task is None else f"{_stem(task)}_"
    with house_style():
        return [
            RenderedFigure(
                prefix + _stem(drawing.name),
                task,
                drawing.title,
                drawing.caption,
                png_of(drawing.figure),
                _pdf(drawing) if pdf else None,
            )
            for drawing in drawings(folder, task)
        ]


def drawings(folder: RunFolder, task: str | None, metric: str | None = None) -> Iterator[Drawing]:
    """As Matplotlib figures. Call it, and save them, within `house_style()`.

    `metric` replaces that of the sweeps.
    """
    if task is None:
        tasks = score_tasks(folder)
        yield from truth_verdicts.draw(judged(tasks))
        yield from costs.draw(judged(tasks))
        yield from ratios.draw(tasks)
        yield from sweeps.draw(tasks, metric)
        yield from distances.draw(tasks)
        return
    record = next(record for record in folder.manifest.tasks if record.label == task)
    scores = TaskScores(folder, record)
    yield from parameters.draw(scores)
    if shown := shown_map(folder, record):
        data = MapData(shown, scores)
        for draw in _TASK_FIGURES:
            yield from draw(data)
    yield from draws.draw(scores)
    if folder.manifest.gate:
        yield gate_drawing(folder.manifest.gate)


def _stem(text: str) -> str:
    """Readable on every file system. A hash keeps apart names that differ in what was dropped."""
    stem = re.sub("[^a-z0-9]+", "-", text.lower())[:_LONGEST_STEM].strip("-")
    return stem if stem == text else f"{stem}-{digest(text)[:6]}".lstrip("-")


def png_of(figure: Figure) -> bytes:
    """With a palette, which takes a third of the space."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    image = image.quantize(method=Image.Quantize.FASTOCTREE)
    palette = np.array(image.getpalette(), dtype=np.uint8).reshape(-1, 3)
    palette[palette.min(axis=1) > 250] = 255  # averaging greys the paper
    image.putpalette(palette.tobytes())
    buffer = io.BytesIO()
    image.save(buffer, "png", dpi=(DPI, DPI))
    return buffer.getvalue()


def _pdf(drawing: Drawing) -> bytes:
    buffer = io.BytesIO()
    drawing.figure.savefig(buffer, format="pdf", dpi=300, metadata={"CreationDate": None})
    return buffer.getvalue()
