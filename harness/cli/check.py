"""The `check` command."""

import sys
import textwrap
from collections import Counter
from typing import Annotated

import typer

from harness.base.errors import unknown_name
from harness.cli.flags import flag


def command(
    method: Annotated[str, typer.Argument(help="A name or a file, with options in brackets.")],
    expect: Annotated[str | None, flag("Count any large error as a fault.", "exact")] = None,
) -> None:
    """Test a method: its contract, and how far it is from the exact posterior."""
    from harness.workflows.check.entry import EXACT_POSTERIOR, check

    if expect not in (None, "exact"):
        raise unknown_name("choice of --expect", expect, ["exact"])
    marks, is_compared = Counter[str](), False
    for result in check(method):
        start = f"{result.mark:<8}{result.name:<22}"
        print(textwrap.fill(result.detail, 100, initial_indent=start, subsequent_indent=" " * 30))
        sys.stdout.flush()
        marks[result.mark] += 1
        is_compared |= result.name == EXACT_POSTERIOR and result.mark != "n/a"
    print(f"\n{textwrap.fill(_conclusion(marks, is_compared, expect is not None), 100)}")
    if marks["BROKEN"] or (expect and (marks["FAR"] or not is_compared)):
        raise typer.Exit(1)


def _conclusion(marks: Counter[str], is_compared: bool, expects_exact: bool) -> str:
    if broken := marks["BROKEN"]:
        return f"The contract is broken in {broken} of the checks. Mend these before comparing."
    far = f"The contract holds, but the method is far off in {marks['FAR']} of the checks."
    if marks["FAR"] and expects_exact:
        return f"{far} For an exact method that is a fault."
    if marks["FAR"]:
        return (
            f"{far} This may be a fault, or the nature of its approximation. If it should be "
            "exact, mend it, and test it with --expect exact."
        )
    if not is_compared and expects_exact:
        return (
            "--expect exact is not met: the method could not be compared with an exact posterior, "
            "which needs one that infers the task's model. The contract holds."
        )
    if not is_compared:
        return "The contract holds. It could not be compared with an exact posterior."
    if marks["approx"]:
        return "The contract holds. A line marked 'approx' is a small error."
    return "The contract holds."
