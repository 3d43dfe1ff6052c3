"""The `table` command."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from harness.base.errors import InputError, unknown_name
from harness.cli.flags import flag, path_argument


def command(
    folder: Annotated[Path, path_argument("A run folder.", "DIR")],
    metric: Annotated[
        str | None,
        flag(
            "Such as nll, nll@gap, posterior_verdict or true_ess_per_second.",
            "NAME",
            "the main scores",
        ),
    ] = None,
    format: Annotated[str, typer.Option(help="How to write it.", metavar="md|tex|csv")] = "md",
    rename: Annotated[
        list[str] | None, flag("Show a method or a task by another name. May be repeated.", "A=B")
    ] = None,
    label: Annotated[str | None, flag("The LaTeX label.", "TEXT", "tab:METRIC")] = None,
) -> None:
    """Print one metric, or the verdicts on posteriors, as a table of methods and tasks."""
    from harness.report.content.common.scores import score_tasks
    from harness.report.render.one_table import FORMATS, one_table
    from harness.results.storage.folder import RunFolder
    from harness.workflows.renaming import typed_names

    if format not in FORMATS:
        raise unknown_name("format", format, FORMATS)
    if label is not None and not re.fullmatch(r"[A-Za-z0-9:._-]+", label):
        raise InputError(f"--label takes letters, digits and : . _ - only; got '{label}'.")

    run = RunFolder(folder)
    new_names = typed_names(run, rename or [])
    sys.stdout.buffer.write(one_table(score_tasks(run), metric, format, new_names, label).encode())
