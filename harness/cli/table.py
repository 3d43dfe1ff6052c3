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
    labels = []
    for scores in tasks:
        labels += [scores.task.label, *scores.methods]
    new_names = _new_names(rename or [], known=list(dict.fromkeys(labels)))
    sys.stdout.buffer.write(one_table(tasks, metric, format, new_names, label).encode())


def _new_names(renamings: list[str], known: list[str]) -> dict[str, str]:
    """What `--rename` makes of the `known` labels. No two may end up with the same name."""
    new_names = {}
    for typed in renamings:
        new_names.update(_read_renaming(typed, known))
    shown = {new_names.get(label, label) for label in known}
    if len(shown) < len(known):
        raise InputError(
            f"After --rename only {len(shown)} of {len(known)} names differ. Give each its own."
        )
    return new_names


def _read_renaming(typed: str, known: list[str]) -> dict[str, str]:
    """Read OLD=NEW, or several with commas.

    A label may hold `=` and commas itself, so the known ones decide where to split.
    """
    longest_first = sorted(known, key=len, reverse=True)
    any_label = "|".join(map(re.escape, longest_first))
    before, *parts = re.split(rf"(?:^|,)\s*({any_label})\s*=", typed)  # old, new, old, new, ...
    if before or not parts:
        unknown = typed.rpartition("=")[0] or typed
        raise unknown_name("method or task", unknown, known, "in --rename OLD=NEW")
    olds = parts[::2]
    news = parts[1::2]
    return {old: new.strip() for old, new in zip(olds, news, strict=True)}
