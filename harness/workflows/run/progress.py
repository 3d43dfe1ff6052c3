"""The progress of a run's fits, on stderr: a bar in a terminal, and plain lines in a log."""

import contextlib
import time
from collections.abc import Callable, Iterator
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from harness.workflows.run.preparing.planned_fits import PlannedFit

_LONGEST_NAME = 40  # of the latest fit, in characters
_SECONDS_BETWEEN_LINES = 30

_Count = Callable[[str], None]  # counts one more finished fit, given its name


@contextlib.contextmanager
def progress_bar(total: int, *, shown: bool) -> Iterator[Callable[[PlannedFit], None]]:
    """Yields the function to call with each finished fit. Failures are printed as they happen."""
    console = Console(stderr=True, quiet=not shown, force_jupyter=False)
    display = _bar if shown and console.is_interactive else _lines
    with display(console, total) as count:

        def advance(fit: PlannedFit) -> None:
            name = f"{fit.label} on {fit.instance.source.label}"
            if fit.failure:
                failure = f"{fit.failure.status}: {fit.failure.message}"
                console.print(Text(f"{name}, repeat {fit.instance.repeat}: {failure}"))
            count(name[:_LONGEST_NAME])

        yield advance


@contextlib.contextmanager
def _bar(console: Console, total: int) -> Iterator[_Count]:
    with Progress(
        TextColumn("Fits"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),  # the latest fit, whose name has brackets
        console=console,
        redirect_stdout=False,
    ) as progress:
        bar = progress.add_task("", total=total)
        yield lambda name: progress.update(bar, advance=1, description=name)
        progress.update(bar, description="")


@contextlib.contextmanager
def _lines(console: Console, total: int) -> Iterator[_Count]:
    """A line now and then, and one at the end. A file cannot be drawn over, as a bar needs."""
    start = time.monotonic()
    last_line = start
    n_finished = 0

    def print_line(ending: str) -> None:
        elapsed = timedelta(seconds=round(time.monotonic() - start))
        console.print(Text(f"Fits: {n_finished}/{total} after {elapsed}{ending}"), soft_wrap=True)

    def count(name: str) -> None:
        nonlocal n_finished, last_line
        n_finished += 1
        now = time.monotonic()
        if now - last_line >= _SECONDS_BETWEEN_LINES and n_finished < total:
            last_line = now
            print_line(f", last {name}")

    try:
        yield count
    finally:  # an interrupted run says how far it came
        print_line("")
