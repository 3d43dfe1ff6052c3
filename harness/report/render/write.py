"""Write a report's files: the summaries, the page and the figures. templates/ has the layouts."""

import base64
import struct
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

from harness.base.wording import printable
from harness.report.content.common.blocks import Section
from harness.report.content.common.legend import legend
from harness.report.content.document import Document, compose
from harness.report.render import latex, markup
from harness.report.render.summary_csv import write_summary_csv
from harness.results.storage.folder import RunFolder

if TYPE_CHECKING:
    from harness.report.figures import RenderedFigure

_PNG_SIZE_BYTES = slice(16, 24)  # of its header: the width and the height, each in four bytes


def write_report(folder: RunFolder, destination: Path, figures: list["RenderedFigure"]) -> None:
    """Write the summaries, report.html, which needs no other file, and the folder figures/."""
    document = compose(folder)
    _write_figures(figures, destination / "figures")
    _render("summary.md", document, destination)
    _render("summary.tex", document, destination, labels=latex.LatexLabels())
    write_summary_csv(document.tasks, destination / "summary.csv")

    by_task: dict[str | None, list[RenderedFigure]] = {}
    by_section: dict[str, list[RenderedFigure]] = {}
    for figure in figures:
        if section := _section_that_names(figure, document):
            by_section.setdefault(section.title, []).append(figure)
        else:
            by_task.setdefault(figure.task, []).append(figure)
    _render("report.html", document, destination, figures=by_task, section_figures=by_section)


@cache
def templates() -> jinja2.Environment:
    """The templates, with the filters that they use. Only those for HTML escape by themselves."""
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
        latex=latex.latex,
        latex_cell=latex.latex_cell,
        latex_blocks=latex.latex_blocks,
        latex_group_rules=latex.latex_group_rules,
        html_classes=markup.html_classes,
        html_blocks=markup.html_blocks,
        printable=printable,
        base64=lambda data: base64.b64encode(data).decode(),
        png_size=lambda png: struct.unpack(">II", png[_PNG_SIZE_BYTES]),
    )
    return environment


def _write_figures(figures: list["RenderedFigure"], directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for figure in figures:
        (directory / f"{figure.name}.png").write_bytes(figure.png)
        if figure.pdf is not None:
            (directory / f"{figure.name}.pdf").write_bytes(figure.pdf)


def _section_that_names(figure: "RenderedFigure", document: Document) -> Section | None:
    """The section that claims the figure for itself, if one does."""
    _, _, without_task = figure.name.rpartition("_")
    return next((section for section in document.sections if without_task in section.figures), None)


def _render(name: str, document: Document, destination: Path, **context: object) -> None:
    """Write the file of this name from its template."""
    template = templates().get_template(f"{name}.jinja")
    text = template.render(document=document, legend=legend, **context)
    (destination / name).write_text(text, encoding="utf-8", errors="backslashreplace")
