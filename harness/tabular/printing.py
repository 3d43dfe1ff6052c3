"""A file's rows as `lookup` prints them: CSV that a spreadsheet and our reader take rightly."""

import re

import numpy as np
import pandas as pd

from harness.base.errors import InputError
from harness.base.spreadsheet import as_csv, guarded
from harness.base.wording import exact
from harness.tabular.features.columns import require_numbers
from harness.tabular.files.table import Table

_TWO_READINGS = re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*")  # "1.234" or "-12,345"


def columns_to_add(table: Table, added: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The `added` columns, ready to stand beside the table's, and a note on each renamed one.

    They get the table's index, and names that it does not have.
    """
    names = []
    notes = []
    for column in added:
        name = column
        while name in table.names:
            name = f"harness_{name}"
        if name != column:
            notes.append(f"The file has a column '{column}', so the new one is named '{name}'.")
        names.append(name)
    return added.set_axis(names, axis=1).set_axis(table.frame.index), notes


def rows_as_csv(table: Table, added: pd.DataFrame, *, raw: bool) -> str:
    """The table's columns and the `added` ones as the text of a CSV file.

    Unless it is `raw`, a cell that looks like a formula gets a leading apostrophe.
    """
    rows = pd.concat([_with_clear_numbers(table), added], axis=1)
    if not raw:
        for position, dtype in enumerate(rows.dtypes):
            if dtype.kind == "O":  # it may hold text
                rows.isetitem(position, rows.iloc[:, position].map(guarded))
        rows = rows.rename(columns=guarded)
    return as_csv(rows, index=False)


def _with_clear_numbers(table: Table) -> pd.DataFrame:
    """The table's cells, with any column respelled whose numbers would be misread once printed.

    Among commas and decimal points, the 1.234 of a German file would lose a factor of 1,000.
    """
    frame = table.frame.copy(deep=False)
    if not table.takes_as_decimal(","):
        return frame
    for position, name in enumerate(table.names):
        cells = frame.iloc[:, position]
        if not any(isinstance(cell, str) and _TWO_READINGS.fullmatch(cell) for cell in cells):
            continue
        try:
            values = require_numbers(table, name).tolist()
        except InputError:  # it holds words, or is as unclear as it was
            continue
        frame.isetitem(position, ["" if np.isnan(value) else exact(value) for value in values])
    return frame
