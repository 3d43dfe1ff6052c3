"""One metric's table on its own, to paste into a paper."""

from collections.abc import Mapping
from typing import Any

from harness.base.spreadsheet import as_csv, guarded
from harness.report.content.legend import legend
from harness.report.content.matrix import metric_frame, metric_table
from harness.report.content.scores import TaskScores
from harness.report.render.markup import LatexLabels, markdown
from harness.report.render.write import templates

FORMATS = ("md", "tex", "csv")


def one_table(
    tasks: list[TaskScores],
    metric: str | None,
    file_format: str,
    names: Mapping[str, str],
    label: str | None,
) -> str:
    if file_format == "csv":
        frame = metric_frame(tasks, metric).rename(index=names, columns=names)
        return as_csv(frame.rename(index=guarded, columns=guarded))
    table = metric_table(tasks, metric, names)
    macros: Any = templates().get_template("tables.jinja").module
    if file_format == "tex":
        label = label or LatexLabels().new(table.label)
        environment = macros.latex_table(table, f"{table.title}.", label, legend).rstrip()
        return f"% Needs the packages array, booktabs and graphicx.\n{environment}\n"
    caption = " ".join([f"{table.title}.", *table.notes, *legend([table], "Bold", "Italic")])
    return f"{macros.markdown_table(table)}\n{markdown(caption)}\n"
