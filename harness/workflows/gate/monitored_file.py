"""`monitor GATE FILE --state FILE`: add the rows of a file to a gate's monitor."""

from collections.abc import Sequence
from pathlib import Path

from harness.base.wording import counted, listed_quoted
from harness.tabular.files.reader import read_table
from harness.workflows.gate.files import prediction_columns_in, refuse_repaired
from harness.workflows.gate.storage import load_gate
from harness.workflows.gate.watched import WatchedGate
from harness.workflows.monitor.monitor import Monitor
from harness.workflows.monitor.storage import locked


def monitor_file(
    gate_file: Path,
    file: Path,
    state_file: Path,
    *,
    targets: Sequence[str] | None,
    error_rate: float,
    repaired: bool,
    encoding: str | None,
) -> tuple[Monitor, list[str]]:
    """The monitor after the file, which has been saved, and notes on what was read."""
    gate = load_gate(gate_file)
    as_read = read_table(file, encoding, as_text=True)
    columns = prediction_columns_in(as_read, gate, gate_file)
    if gate.learned.repairs:
        refuse_repaired(columns)
    values, invalid = columns.read_each_row()
    predictive = columns.predictive(values)

    table = columns.table
    notes = list(table.notes)
    if targets is None and not any(map(table.has, gate.targets)):
        notes.append(
            f"{file} has no column {listed_quoted(gate.targets)}, so only its inputs are watched. "
            "If the targets have another name, give --target."
        )
        target_columns = []
    else:
        target_columns = [table.find(name) for name in targets or gate.targets]

    # From reading the state to saving it, so that a second command adds to this one's result.
    with locked(state_file.resolve()):
        monitor = Monitor(WatchedGate(gate, repaired=repaired), state_file, error_rate)
        known = monitor.update_from_table(table, target_columns, predictive, invalid)
        monitor.save(state_file)

    if known == len(predictive):
        notes.append(f"{file} was given before, and is not counted again.")
    elif known:
        notes.append(f"{file} begins with {counted(known, 'row')} given before. The rest is new.")
    return monitor, notes
