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

    if format not in FORMATS:
        raise unknown_name("format", format, FORMATS)
    if label is not None and not re.fullmatch(r"[A-Za-z0-9:._-]+", label):
        raise InputError(f"--label takes letters, digits and : . _ - only; got '{label}'.")
    tasks = score_tasks(RunFolder(folder))
    known = list(dict.fromkeys(n for s in tasks for n in (s.task.label, *s.methods)))
    names = {old: new for typed in rename or () for old, new in _renamings(typed, known)}
    if len(shown := {names.get(name, name) for name in known}) < len(known):
        raise InputError(
            f"After --rename only {len(shown)} of {len(known)} names differ. Give each its own."
        )
    sys.stdout.buffer.write(one_table(tasks, metric, format, names, label).encode())


def _renamings(typed: str, known: list[str]) -> list[tuple[str, str]]:
    """A label may hold `=` and commas itself, so the known ones decide where to split."""
    labels = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    before, *parts = re.split(rf"(?:^|,)\s*({labels})\s*=", typed)
    if before or not parts:
        raise unknown_name(
            "method or task", typed.rpartition("=")[0] or typed, known, "in --rename OLD=NEW"
        )
    return [(old, new.strip()) for old, new in zip(parts[::2], parts[1::2], strict=True)]
