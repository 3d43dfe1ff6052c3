"""One metric's table on its own, to paste into a paper."""

from collections.abc import Mapping
from typing import Any

from harness.base.spreadsheet import as_csv, guarded
from harness.report.content.common.blocks import TextTable
from harness.report.content.common.legend import legend
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.matrix import metric_frame, metric_tables
from harness.report.render.latex import LatexLabels
from harness.report.render.markup import markdown
from harness.report.render.write import templates

FORMATS = ("md", "tex", "csv")


def one_table(
    tasks: list[TaskScores],
    metric: str | None,
    file_format: str,
    names: Mapping[str, str],
    label: str | None,
) -> str:
    """What the command `table` prints: one metric as methods × tasks, in one of `FORMATS`.

    No `metric` means each task's main one. `names` replaces the labels of methods and tasks, and
    `label` that of the table in LaTeX.
    """
    if file_format == "csv":
        frame = metric_frame(tasks, metric, names)
        return as_csv(frame.rename(index=guarded, columns=guarded))
    tables = metric_tables(tasks, metric, names)
    if file_format == "md":
        return "\n".join(map(_as_markdown, tables))

    labels = [LatexLabels().new(table.label) for table in tables]
    if label:  # further tables add their own names to it
        further = [label + default.removeprefix("tab") for default in labels[1:]]
        labels = [label, *further]
    environments = "\n\n".join(map(_as_latex, tables, labels))
    return f"% Needs the packages array, booktabs and graphicx.\n{environments}\n"


def _macros() -> Any:
    """The macros of tables.jinja, as the attributes of one object."""
    return templates().get_template("tables.jinja").module


def _as_latex(table: TextTable, label: str) -> str:
    return str(_macros().latex_table(table, f"{table.title}.", label, legend)).rstrip()


def _as_markdown(table: TextTable) -> str:
    caption = " ".join([f"{table.title}.", *table.notes, *legend([table], "Bold", "Italic")])
    return f"{_macros().markdown_table(table)}\n{markdown(caption)}\n"
