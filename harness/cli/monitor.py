"""The `monitor` command."""

import json as json_text
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import flags
from harness.cli.flags import flag, path_argument, path_flag, switch

# Exit statuses
_ALARM = 1
_BLIND = 3


def command(
    gate: Annotated[Path, path_argument("A gate's file.", "GATE")],
    file: Annotated[Path, path_argument("The next rows, in their order of arrival.", "FILE")],
    state: Annotated[Path, path_flag("The monitor's own file. It is made if need be.", "FILE")],
    target: Annotated[flags.Listed, flag("The column of targets.", "A,B", "as evaluated")] = None,
    error_rate: Annotated[
        float, typer.Option(help="The largest chance of a false alarm, ever.", metavar="RATE")
    ] = 0.05,
    repair: Annotated[
        bool,
        switch("--repair/--no-repair", "Watch the gate's repaired prediction, or the model's own."),
    ] = True,
    encoding: flags.Encoding = None,
    json: flags.Json = False,
) -> None:
    """Add FILE's rows to a gate's monitor.

    Exit with 1 on an alarm, and 3 if it is blind.
    """
    from harness.workflows.gate.monitored_file import monitor_file

    targets = flags.column_names(",".join(target)) if target else None
    monitor, notes = monitor_file(
        gate,
        file,
        state,
        targets=targets,
        error_rate=error_rate,
        repaired=repair,
        encoding=encoding,
    )

    for note in notes:
        print(note, file=sys.stderr)
    if json:
        summary = {
            "alarm": monitor.alarm,
            "blind": monitor.blind,
            "findings": [asdict(finding) for finding in monitor.findings],
            "cure": monitor.cure,
            "notes": monitor.notes,
            "rows": monitor.rows,
        }
        print(json_text.dumps(summary, indent=2))
    else:
        print(monitor)

    if monitor.alarm:
        raise typer.Exit(_ALARM)
    if monitor.blind:
        raise typer.Exit(_BLIND)
