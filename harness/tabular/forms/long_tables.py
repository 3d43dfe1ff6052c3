"""Long tables, as forecast hubs write them: one row for each quantile or draw of a forecast.

They are made wide, with one row a forecast, and then read like any other table:

    site  y    quantile  value          site  y    value at 0.1  value at 0.9
    A     3.2  0.1       2.0      ->    A     3.2  2.0           4.5
    A     3.2  0.9       4.5
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import counted, listed
from harness.tabular.features.columns import read_labels, read_numbers, require_numbers
from harness.tabular.files.spelling import MISSING_NUMBER, label_key
from harness.tabular.files.table import Table

# The usual names of columns. Of those for a level or a draw, the first that a table has is used.
_LEVEL_NAMES = ("quantile_level", "output_type_id", "quantile", "level", "tau")
DRAW_NAMES = ("sample_id", "output_type_id", "draw", "draw_id", ".draw", "sample", "member")
_CHAIN_NAMES = ("chain", ".chain", "iteration", ".iteration")
_TYPE_NAMES = ("output_type", "type")

_LEVEL_DECIMALS = 9  # levels that agree in so many are the same
_FEWEST_DRAWS = 2

# The cures in messages.
_REPEATED_ROW = "Add a column that tells the forecasts apart, or remove the repeated row."
_FURTHER_COLUMN = "remove any further column that differs between the rows of one forecast."


class _Forecasts(NamedTuple):
    """Which rows of a long table belong together."""

    key_columns: list[int]  # the positions of the columns that tell forecasts apart
    of_row: Array  # each row's forecast, numbered from 0 in the order of the file


def level_column(table: Table, taken: Collection[str]) -> str | None:
    """The column that holds each row's level, if there is one."""
    found = _columns_named(_LEVEL_NAMES, table, taken)
    return found[0] if found else None


def draw_columns(table: Table, taken: Collection[str]) -> list[str]:
    """The columns that together tell a forecast's draws apart, if there are any."""
    found = _columns_named(DRAW_NAMES, table, taken)
    if not found:
        return []
    return [found[0], *_columns_named(_CHAIN_NAMES, table, taken)]


def wide_quantiles(
    table: Table, level_name: str, value_name: str
) -> tuple[Table, list[str], list[float]]:
    """The table with one row a forecast, the names of its new columns, and their levels."""
    table = table.with_text(besides=(level_name, value_name))
    table = _forecast_rows(table, kind="quantile", id_name=level_name, value_name=value_name)
    row_levels = require_numbers(table, level_name)
    rule = "Every level must lie between 0 and 1"
    table.require((row_levels > 0) & (row_levels < 1), level_name, rule, "Write 5% as 0.05.")
    values = _finite_values(table, value_name, noun="quantile")

    # Every forecast must have every level, once.
    levels, column_of_row = np.unique(row_levels.round(_LEVEL_DECIMALS), return_inverse=True)
    forecasts = _find_forecasts(table, [level_name, value_name], has_several_rows=len(levels) > 1)
    is_first = _is_first_in_forecast(column_of_row, forecasts)
    table.require(is_first, level_name, "A forecast may have each level once", _REPEATED_ROW)
    is_short = np.bincount(forecasts.of_row) < len(levels)
    if is_short.any():
        rows = np.flatnonzero(forecasts.of_row == np.argmax(is_short))
        lacking = np.delete(levels, column_of_row[rows])
        raise InputError(
            f"The forecast that begins in {table.place(rows[0])} lacks the levels "
            f"{listed(lacking.tolist())}. Keep the levels that all forecasts have, and "
            f"{_FURTHER_COLUMN}"
        )

    names = [f"{value_name} at {level}" for level in levels]
    wide = _widened(table, forecasts, values=values, column_of_row=column_of_row, names=names)
    return wide, names, levels.tolist()


def wide_draws(table: Table, id_names: list[str], value_name: str) -> tuple[Table, list[str]]:
    """The table with one row a forecast, and the names of its new columns.

    The columns `id_names` together name each draw.
    """
    table = table.with_text(besides=(value_name,))
    table = _forecast_rows(table, kind="sample", id_name=id_names[0], value_name=value_name)
    values = _finite_values(table, value_name, noun="draw")

    # Every forecast must have as many draws as the others, and none twice.
    forecasts = _find_forecasts(table, [*id_names, value_name], has_several_rows=True)
    draw_of_row = _combined([read_labels(table, name).codes for name in id_names])
    is_first = _is_first_in_forecast(draw_of_row, forecasts)
    table.require(is_first, id_names[0], "A forecast may have each draw once", _REPEATED_ROW)
    counts = np.bincount(forecasts.of_row)
    if counts.min() < max(counts.max(), _FEWEST_DRAWS):
        first_row = int(np.argmax(forecasts.of_row == counts.argmin()))
        raise InputError(
            f"The forecast that begins in {table.place(first_row)} has "
            f"{counted(int(counts.min()), 'draw')}, and the largest has {counts.max():,}. Give all "
            f"the same number, at least {_FEWEST_DRAWS}, and {_FURTHER_COLUMN}"
        )

    # A forecast's k-th row goes into the k-th new column.
    column_of_row = pd.Series(forecasts.of_row).groupby(forecasts.of_row).cumcount().to_numpy()
    names = [f"{value_name} at draw {number + 1}" for number in range(counts.max())]
    wide = _widened(table, forecasts, values=values, column_of_row=column_of_row, names=names)
    return wide, names


def _columns_named(names: Sequence[str], table: Table, taken: Collection[str]) -> list[str]:
    """Those of the `names` that the table has and that are not `taken`, as it spells them."""
    found = [table.find(name) for name in names if table.has(name)]
    return [name for name in found if name not in taken]


def _forecast_rows(table: Table, *, kind: str, id_name: str, value_name: str) -> Table:
    """The table without the rows that only hold a truth, or are of another `kind`, such as means.

    A row that names its level or draw in the column `id_name` stays, with a value or without: a
    failed prediction must not vanish.
    """
    has_forecast = ~(_is_gap(table.column(id_name)) & _is_gap(table.column(value_name)))
    if has_forecast.any() and not has_forecast.all():
        table = table.with_rows(has_forecast, "without a forecast")

    for name in _columns_named(_TYPE_NAMES, table, taken=()):
        row_kinds = table.column(name).astype(str).map(label_key)
        is_of_kind = row_kinds.eq(kind).to_numpy()
        if is_of_kind.any() and not is_of_kind.all():
            return table.with_rows(is_of_kind, f"whose {name} is not '{kind}'")
    return table


def _is_gap(cells: pd.Series) -> Array:
    if cells.dtype.kind in "iuf":
        return cells.isna().to_numpy()
    spells_a_gap = cells.astype(str).str.strip().str.lower().isin(MISSING_NUMBER)
    return (cells.isna() | spells_a_gap).to_numpy()


def _finite_values(table: Table, name: str, *, noun: str) -> Array:
    values = read_numbers(table, name).values
    table.require(np.isfinite(values), name, f"Every {noun} must be a number", "Correct it.")
    return values


def _find_forecasts(
    table: Table, varying: Collection[str], *, has_several_rows: bool
) -> _Forecasts:
    """Group the rows into forecasts.

    A forecast's rows agree in all columns but the `varying` ones and any that numbers the rows.
    Unless a forecast `has_several_rows`, no column is taken to do that.
    """
    rows = len(table.frame)
    key_columns = []
    key_codes = [np.zeros(rows, dtype=int)]  # without any key column, all rows are one forecast
    for position, name in enumerate(table.names):
        if name in varying:
            continue
        codes = _codes(table.frame.iloc[:, position])
        has_repeats = codes.max() + 1 < rows
        if has_repeats or not has_several_rows:
            key_columns.append(position)
            key_codes.append(codes)
    return _Forecasts(key_columns, _combined(key_codes))


def _is_first_in_forecast(codes: Array, forecasts: _Forecasts) -> Array:
    """For each row, whether no earlier row of its forecast has the same code."""
    return ~pd.MultiIndex.from_arrays([forecasts.of_row, codes]).duplicated()


def _codes(cells: pd.Series) -> Array:
    """One number for each value, whatever its letter case and stray spaces."""
    spelling_of_row, spellings = pd.factorize(cells, use_na_sentinel=False)
    keys = pd.Series([label_key(str(spelling)) for spelling in spellings])
    code_of_spelling, _ = pd.factorize(keys)
    return code_of_spelling[spelling_of_row]


def _combined(codes: list[Array]) -> Array:
    """One number for each combination of codes, in the order in which they first appear."""
    _, in_sorted_order = np.unique(np.transpose(codes), axis=0, return_inverse=True)
    in_order_of_file, _ = pd.factorize(in_sorted_order.ravel())
    return in_order_of_file


def _widened(
    table: Table, forecasts: _Forecasts, *, values: Array, column_of_row: Array, names: list[str]
) -> Table:
    """The table with one row a forecast: its key columns, and the new columns `names`.

    `values` and `column_of_row` hold each long row's number, and the new column that it goes into.
    """
    _, first_rows = np.unique(forecasts.of_row, return_index=True)
    wide = np.empty((len(first_rows), len(names)))
    wide[forecasts.of_row, column_of_row] = values

    key_cells = table.frame.iloc[first_rows, forecasts.key_columns].reset_index(drop=True)
    frame = pd.concat([key_cells, pd.DataFrame(wide, columns=names)], axis=1)
    note = f"Read {counted(len(values), 'row')} as {counted(len(first_rows), 'forecast')}."
    assert table.lines is not None
    return replace(table, frame=frame, lines=table.lines[first_rows], notes=[*table.notes, note])
