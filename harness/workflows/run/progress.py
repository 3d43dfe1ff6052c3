"""The progress bar of a run's fits, on stderr."""

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from harness.workflows.run.preparing.planned_fits import PlannedFit

_LONGEST_NAME = 40  # of the latest fit, in characters


@contextlib.contextmanager
def progress_bar(total: int, *, shown: bool) -> Iterator[Callable[[PlannedFit], None]]:
    """Yields the function to call with each finished fit. Failures are printed as they happen."""
    console = Console(stderr=True, quiet=not shown, force_jupyter=False)
    with Progress(
        TextColumn("Fits"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),  # the latest fit, whose name has brackets
        console=console,
        redirect_stdout=False,
        redirect_stderr=console.is_terminal,
        disable=not shown,
    ) as progress:
        bar = progress.add_task("", total=total)

        def advance(fit: PlannedFit) -> None:
            name = f"{fit.label} on {fit.instance.source.label}"
            if fit.failure:
                failure = f"{fit.failure.status}: {fit.failure.message}"
                console.print(Text(f"{name}, repeat {fit.instance.repeat}: {failure}"))
            progress.update(bar, advance=1, description=name[:_LONGEST_NAME])

        yield advance
        progress.update(bar, description="")
