"""`lookup GATE FILE`: a gate's verdicts, and its repair, for the rows of a file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.level_names import levels_in, names_alike
from harness.base.wording import counted, listed_quoted
from harness.predictives import Normal, Predictive
from harness.tabular.features.columns import read_numbers
from harness.tabular.files.reader import read_table
from harness.tabular.files.table import Table
from harness.tabular.forms.interface import PredictionColumns
from harness.tabular.forms.levels import QuantileColumns
from harness.workflows.gate.answering.new_rows import NewRows, read_new_rows
from harness.workflows.gate.answering.prediction_table import USUAL_LEVELS, PredictionTable
from harness.workflows.gate.answering.serving import Server
from harness.workflows.gate.contents import GateContents
from harness.workflows.gate.storage import load_gate

_REPAIRED = "repaired_"  # begins the name of each column that `--repair` adds


def look_up_file(
    gate_file: Path,
    file: Path,
    encoding: str | None,
    *,
    repair: bool,
    levels: Sequence[float] | None = None,
) -> tuple[Table, pd.DataFrame]:
    """The file with one row a prediction, and the columns to add to it."""
    gate = load_gate(gate_file)
    table = read_table(file, encoding, as_text=True)
    columns = prediction_columns_in(table, gate, gate_file)
    values, invalid = columns.read_each_row()
    rows = read_new_rows(gate, columns.table, columns.predictive(values), strict=False)
    rows = rows.with_words_of_file(invalid)

    server = Server(gate)
    added = server.judged(rows).columns()
    notes = list(columns.table.notes)
    if rows.is_invalid.any():
        first = columns.table.place(int(rows.is_invalid.argmax()))
        count = counted(int(rows.is_invalid.sum()), "row")
        notes.append(f"The prediction is invalid in {count}, called outside. The first is {first}.")

    if repair:
        # Asking a version-1 gate for levels is refused, with the cure, by its `Server`.
        if server.can_judge_repair or levels is not None:
            cells = _served_cells(gate, columns, rows, USUAL_LEVELS if levels is None else levels)
        else:
            cells = _cells_as_given(gate, columns, rows, _repaired(gate, rows), rows.is_invalid)
            notes.append(
                f"{gate_file} is from an earlier release, and holds no verdicts on its repaired "
                "predictions. For those, make it again with evaluate --gate."
            )
        added |= {_REPAIRED + name: values for name, values in cells.items()}
    if gate.learned.repairs:
        refuse_repaired(columns)

    # A file with several rows a prediction was read into one with a single row for each.
    is_widened = len(columns.table.frame) != len(table.frame)
    shown = columns.table if is_widened else table
    return replace(shown, notes=notes), pd.DataFrame(added)


def prediction_columns_in(table: Table, gate: GateContents, gate_file: Path) -> PredictionColumns:
    """The table's columns that held the prediction when the gate was made."""
    form = gate.form
    if gate.saved_columns is None:
        raise InputError(
            f"{gate_file} is for {form} from Python, which a file's columns cannot state. "
            "Use the gate there, or make it from a file with evaluate --gate."
        )
    inputs = gate.encoding.columns if gate.encoding else ()
    others = [*gate.targets, *(column.name for column in inputs)]
    level = gate.learned.correction.level
    return gate.saved_columns.find(table, others, form.outputs, level, form.classes)


def refuse_repaired(columns: PredictionColumns) -> None:
    """Raise InputError if the prediction's columns were overwritten with their repair.

    A file cannot say that a prediction is repaired, but the copy beside it can.
    """
    table = columns.table
    if not all(table.has(_REPAIRED + name) for name in columns.names):
        return
    for name in columns.names:
        given = read_numbers(table, name).values
        repaired = read_numbers(table, table.find(_REPAIRED + name)).values
        if np.isnan(given).all():
            return
        if not np.allclose(given, repaired, rtol=1e-6, atol=0, equal_nan=True):
            return
    raise InputError(
        f"The columns {listed_quoted(columns.names)} hold the same as their {_REPAIRED} columns, "
        "so they are repaired already. Give the model's own prediction there. If this gate was "
        f"made from repaired predictions, remove the {_REPAIRED} columns."
    )


def _repaired(gate: GateContents, rows: NewRows) -> Predictive | None:
    """The repaired prediction, or None where no row has a valid one."""
    return None if rows.is_invalid.all() else gate.learned.repaired(rows.values, rows.predictive)


def _served_cells(
    gate: GateContents, columns: PredictionColumns, rows: NewRows, levels: Sequence[float]
) -> dict[str, Array]:
    """The repair in the prediction's own columns, then the columns of `predict` that they lack."""
    table = PredictionTable(gate, levels)
    served = Server(gate).served(rows)
    cells = _cells_as_given(gate, columns, rows, served.repaired, served.is_invalid)
    numbers = table.columns(served.repaired, served.is_invalid)
    if _are_quantiles_named_q(columns):
        numbers = _spelled_as_in_file(numbers, columns.names)
    further = {name: values for name, values in numbers.items() if name not in cells}
    return cells | further | served.answers.columns()


def _are_quantiles_named_q(columns: PredictionColumns) -> bool:
    """Whether the file's columns are quantiles whose names begin with q.

    If so, the pattern `repaired_q*` matches their repairs and the quantiles of `predict`.
    """
    is_named_q = all(name.casefold().startswith("q") for name in columns.names)
    return isinstance(columns, QuantileColumns) and is_named_q


def _spelled_as_in_file(quantiles: dict[str, Array], own_names: list[str]) -> dict[str, Array]:
    """The `quantiles` at levels that the file lacks. Beside its q10 and q90, q0.25 becomes q25."""
    own_levels = levels_in(own_names)
    by_level = dict(zip(levels_in(list(quantiles)), quantiles.values(), strict=True))
    lacking = []
    for level in by_level:
        if not np.isclose(own_levels, level, rtol=0, atol=1e-9).any():
            lacking.append(level)
    names = names_alike(own_names, lacking)
    return {name: by_level[level] for name, level in zip(names, lacking, strict=True)}


def _cells_as_given(
    gate: GateContents,
    columns: PredictionColumns,
    rows: NewRows,
    repaired: Predictive | None,
    is_invalid: Array,
) -> dict[str, Array]:
    """The repaired prediction under the file's own names. A normal also gets its interval."""
    with np.errstate(all="ignore"):  # where no row is valid, only the names are of use
        cells = columns.cells(rows.predictive if repaired is None else repaired)
    if gate.form.name == Normal.__name__:
        level = gate.learned.correction.level
        ends = np.full((len(rows), 2), np.nan)
        if repaired is not None:
            ends = repaired.quantile([(1 - level) / 2, (1 + level) / 2])
        cells = {"low": ends[:, 0], "high": ends[:, 1]} | cells
    return {name: np.where(is_invalid, np.nan, values) for name, values in cells.items()}
