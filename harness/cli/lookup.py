"""The `lookup` command."""

import sys
from pathlib import Path
from typing import Annotated

from harness.base.errors import InputError
from harness.cli import flags
from harness.cli.flags import OUTPUT, flag, path_argument, switch

_WITH_A_GATE = "With a gate"
_WITH_A_FOLDER = "With a run folder"


def command(
    source: Annotated[Path, path_argument("A gate, or a run folder.", "GATE|DIR")],
    file: Annotated[Path, path_argument("New rows, with the same column names.")],
    repair: Annotated[
        bool,
        switch(
            "--repair", "Add a gate's repaired prediction, and its verdict.", under=_WITH_A_GATE
        ),
    ] = False,
    levels: Annotated[
        str | None,
        flag("The levels of the repaired quantiles.", "A,B", "0.05,0.5,0.95", under=_WITH_A_GATE),
    ] = None,
    task: Annotated[
        str | None, flag("The map's task, where there are several.", "NAME", under=_WITH_A_FOLDER)
    ] = None,
    method: Annotated[str | None, flag("The map's method.", "NAME", under=_WITH_A_FOLDER)] = None,
    repeat: Annotated[
        int | None, flag("The map's repeat.", "N", "the pooled map", under=_WITH_A_FOLDER)
    ] = None,
    strict: Annotated[
        bool,
        switch(
            "--strict/--no-strict",
            "Reject rows where the scan found a fault, or give their region's verdict.",
            under=_WITH_A_FOLDER,
        ),
    ] = True,
    json: flags.Json = False,
    raw: Annotated[
        bool,
        switch("--raw", "Put no apostrophe before cells that look like formulas.", under=OUTPUT),
    ] = False,
    encoding: flags.Encoding = None,
) -> None:
    """Print FILE's rows as CSV, with their verdicts added.

    \b
    Examples:
      harness lookup my.gate new.csv --repair > repaired.csv
      harness lookup reports/mine new.csv --method nuts
    """
    from harness.tabular.files.reader import read_table
    from harness.tabular.printing import columns_to_add, rows_as_csv
    from harness.workflows.gate.files import look_up_file
    from harness.workflows.load import load

    if levels is not None and not repair:
        raise InputError("--levels are those of the repaired quantiles. Add --repair.")

    is_gate = source.is_file()
    if is_gate:
        chooses_a_map = any(choice is not None for choice in (task, method, repeat))
        if chooses_a_map or not strict:
            raise InputError(
                "A gate takes no --no-strict, --task, --method or --repeat. Drop them."
            )
        numbers = None if levels is None else _read_levels(levels)
        table, found = look_up_file(source, file, encoding, repair=repair, levels=numbers)
    elif repair:
        raise InputError(f"--repair takes a gate, and {source} is none. Make one: evaluate --gate.")
    else:
        results = load(source)
        table = read_table(file, encoding, as_text=True, empty_rows=True)
        found = results.lookup(table, task=task, method=method, repeat=repeat, strict=strict)

    added, notes = columns_to_add(table, found)
    for note in [*table.notes, *notes]:
        print(note, file=sys.stderr)
    if json:
        print(added.to_json(orient="records", double_precision=15))
    else:
        sys.stdout.buffer.write(rows_as_csv(table, added, raw=raw).encode())


def _read_levels(text: str) -> list[float]:
    try:
        return [float(item) for item in text.split(",")]
    except ValueError:
        raise InputError(
            f"--levels takes numbers with commas between, such as 0.05,0.95; got '{text}'."
        ) from None
