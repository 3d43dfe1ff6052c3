"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

from harness.base.paths import user_path
from harness.cli import flags


def command(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Run folders.")],
    out: Annotated[Path | None, flags.path_flag("Where merged runs go.", "DIR")] = None,
    overwrite: flags.Overwrite = False,
    pdf: flags.Pdf = False,
    rename: Annotated[
        list[str] | None,
        flags.flag("Show a method or a task by another name in figures. May be repeated.", "A=B"),
    ] = None,
    full: flags.Full = False,
    json: flags.Json = False,
) -> None:
    """Redraw a run's tables and report, or merge several runs."""
    from harness.workflows.redraw import redraw

    paths = [user_path(folder) for folder in folders]
    redrawn = redraw(paths, out, overwrite=overwrite, pdf=pdf, renamings=rename or [])
    flags.show_folder(redrawn, full=full, json=json)
