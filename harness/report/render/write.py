"""Write the summaries and the page."""

import base64
import csv
import math
import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from harness.base.spreadsheet import guarded
from harness.base.wording import printable
from harness.report.content.common.fits import VERDICT
from harness.report.content.common.legend import legend
from harness.report.content.common.scores import TaskScores
from harness.report.content.common.task_numbers import POOLED
from harness.report.content.document import Document, compose
from harness.report.render import markup
from harness.results.storage.folder import RunFolder
from harness.scoring.metrics.registry import describe_metric

if TYPE_CHECKING:
    from harness.report.figures import RenderedFigure

_CSV_COLUMNS = (
    *("task", "method", "metric", "mean", "standard_error", "repeats", "better", "p_value"),
    *("failed", "unsupported", "not_converged", "own_model", "cached"),
    *("standing", "repeats_won", "underfits", "collapses"),
    *(VERDICT, "pooled", "pooled_low", "pooled_high"),
)


def _write_summaries(document: Document, destination: Path) -> None:
    _render("summary.md", document, destination)
    _render("summary.tex", document, destination, labels=markup.LatexLabels())
    with (destination / "summary.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, _CSV_COLUMNS, lineterminator="\r\n")  # quotes both breaks
        writer.writeheader()
        for scores in document.tasks:
            writer.writerows(
                {k: guarded(v) for k, v in row.items()} for row in summary_rows(scores)
            )


def write_report(folder: RunFolder, destination: Path, figures: list["RenderedFigure"]) -> None:
    """The summaries, report.html, which needs no other file, and its figures under figures/."""
    document = compose(folder)
    (destination / "figures").mkdir(parents=True, exist_ok=True)
    by_task: dict[str | None, list[RenderedFigure]] = {}
    by_section: dict[str | None, list[RenderedFigure]] = {}
    for figure in figures:
        kind = figure.name.split("_")[-1]  # without its task
        owner = next((section for section in document.sections if kind in section.figures), None)
        if owner:
            by_section.setdefault(owner.title, []).append(figure)
        else:
            by_task.setdefault(figure.task, []).append(figure)
        (destination / "figures" / f"{figure.name}.png").write_bytes(figure.png)
        if figure.pdf is not None:
            (destination / "figures" / f"{figure.name}.pdf").write_bytes(figure.pdf)
    _write_summaries(document, destination)
    _render("report.html", document, destination, figures=by_task, section_figures=by_section)


def _render(name: str, document: Document, destination: Path, **context: Any) -> None:
    template = templates().get_template(f"{name}.jinja")
    text = template.render(document=document, legend=legend, **context)
    (destination / name).write_text(text, encoding="utf-8", errors="backslashreplace")


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=jinja2.select_autoescape(["html.jinja"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        markdown=markup.markdown,
        markdown_cell=markup.markdown_cell,
        code_fence=markup.code_fence,
        latex=markup.latex,
        latex_cell=markup.latex_cell,
        latex_blocks=markup.latex_blocks,
        html_blocks=markup.html_blocks,
        printable=printable,
        base64=lambda data: base64.b64encode(data).decode(),
        png_size=lambda png: struct.unpack(">II", png[16:24]),
    )
    return environment


def summary_rows(scores: TaskScores) -> Iterator[dict[str, Any]]:
    for method, fits in scores.fits.items():
        about_fits = {
            "task": scores.task.label,
            "method": method,
            "failed": len(fits.failed),
            "unsupported": len(fits.with_status("unsupported")),
            "not_converged": len(fits.not_converged),
            "own_model": fits.any_done("own_model"),
            "underfits": method in scores.underfitting,
            "collapses": len(scores.collapses[method]),
            "cached": fits.any_done("cached"),
            VERDICT: fits.verdict,
        }
        metrics = [metric for metric in scores.metrics if len(scores.values(metric, method))]
        if not metrics:
            yield {**about_fits, "repeats": 0}
        for metric in metrics:
            mean, error = scores.estimate(metric, method)
            standing = scores.standings(metric).get(method)
            numbers = {
                "mean": mean,
                "standard_error": error,
                "p_value": standing.p_value if standing else math.nan,
            }
            if metric in POOLED:
                pooled = scores.shown(metric, method)
                numbers |= {
                    "pooled": pooled.value,
                    "pooled_low": pooled.low,
                    "pooled_high": pooled.high,
                }
            goal = describe_metric(metric).goal
            better = {
                "level": f"near {scores.manifest.settings.level:g}",
                "one": "near 1",
                "none": "",
            }
            yield {
                **about_fits,
                **{name: value for name, value in numbers.items() if not math.isnan(value)},
                "metric": metric,
                "repeats": len(scores.values(metric, method)),
                "better": better.get(goal, goal),
                "standing": standing.outcome if standing else "",
                "repeats_won": standing.won if standing and standing.outcome != "best" else None,
            }
