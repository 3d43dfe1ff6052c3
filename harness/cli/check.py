"""The `check` command."""

import math
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from harness.base.errors import InputError, unknown_name
from harness.base.settings import whole_number
from harness.cli import flags
from harness.cli.flags import LINE_WIDTH, Listed, flag, path_flag
from harness.workflows.check.clock import Clock, ProgressLine
from harness.workflows.check.result import CheckResult

_SECONDS = 60  # the default of --timeout
_SECONDS_WITH_A_MODEL = 120

# The columns of the output, in characters.
_MARK_WIDTH = 14
_NAME_WIDTH = 20


def command(
    context: typer.Context,
    method: Annotated[str, typer.Argument(help="A name or a file, with options in brackets.")],
    expect: Annotated[str | None, flag("Count any large error as a fault.", "exact")] = None,
    model: Annotated[
        str | None,
        flag("Test instead its calibration on your NumPyro or PyMC model.", "FILE.py[:NAME]"),
    ] = None,
    data: Annotated[Path | None, path_flag("The JSON data of --model, or a table.", "FILE")] = None,
    target: Annotated[Listed, flag("The column or columns of a table to simulate.", "A,B")] = None,
    features: flags.Features = None,
    seed: Annotated[int | None, flag("Seeds the simulations of --model.", "N", "0")] = None,
    timeout: Annotated[
        float | None,
        flag("For all checks.", "SECONDS", f"{_SECONDS}, or {_SECONDS_WITH_A_MODEL} with --model"),
    ] = None,
) -> None:
    """Test a method: its contract, its count of evaluations, and how right its posterior is."""
    given = flags.joined(context.params)
    if expect not in (None, "exact"):
        raise unknown_name("choice of --expect", expect, ["exact"])
    for name in ("data", "target", "features", "seed"):
        if model is None and given[name] is not None:
            raise InputError(f"--{name} belongs to a model of your own. Add --model FILE.py.")
    if timeout is None:
        timeout = _SECONDS if model is None else _SECONDS_WITH_A_MODEL
    if not 0 < timeout < math.inf:
        raise InputError(f"--timeout must be a number of seconds above 0; got {timeout:g}.")

    clock = Clock(timeout)  # before the imports, which take seconds
    if model is None:
        from harness.workflows.check import entry

        results = _printed(entry.check(method, clock), clock)
        conclusion = entry.conclude(results, expects_exact=expect is not None)
    else:
        from harness.workflows.check.calibration.entry import UsersModel, calibrate, conclude

        targets = flags.column_names(given["target"])
        inputs = flags.column_names(given["features"])
        users_model = UsersModel(file=model, data=data, target=targets, features=inputs)
        seed = whole_number("--seed", seed or 0, least=0)
        results = _printed(calibrate(method, users_model, clock, seed=seed), clock)
        conclusion = conclude(results)

    print(f"\n{textwrap.fill(conclusion.words, LINE_WIDTH)}")
    if not conclusion.passes:
        raise typer.Exit(1)


def _printed(results: Iterable[CheckResult], clock: Clock) -> list[CheckResult]:
    """Print each result as it comes, and the progress meanwhile. Returns them all."""
    printed = []
    with ProgressLine(clock) as progress:
        for result in results:
            lines = _in_columns(result)
            with progress.aside():
                print(lines, flush=True)
            printed.append(result)
    return printed


def _in_columns(result: CheckResult) -> str:
    """A result's mark and name, and beside them its detail in as many lines as that takes."""
    from harness.base.wording import printable

    mark = result.mark.ljust(_MARK_WIDTH)
    name = printable(result.name).ljust(_NAME_WIDTH)
    return textwrap.fill(
        printable(result.detail),
        LINE_WIDTH,
        initial_indent=f"{mark}{name} ",
        subsequent_indent=" " * (_MARK_WIDTH + _NAME_WIDTH + 1),
        break_on_hyphens=False,
    )
