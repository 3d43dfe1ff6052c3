"""Long tables, as forecast hubs write them: one row for each quantile or draw of a forecast."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import counted, listed
from harness.tabular.features.columns import read_labels, read_numbers, require_numbers
from harness.tabular.files.spelling import MISSING_NUMBER, label_key
from harness.tabular.files.table import Table

_LEVEL_NAMES = ("quantile_level", "output_type_id", "quantile", "level", "tau")
DRAW_NAMES = ("sample_id", "output_type_id", "draw", "draw_id", ".draw", "sample", "member")
_CHAIN_NAMES = ("chain", ".chain", "iteration", ".iteration")
_TYPE_NAMES = ("output_type", "type")
_REPEATED_ROW = "Add a column that tells the forecasts apart, or remove the repeated row."
_FURTHER_COLUMN = "remove any further column that differs between the rows of one forecast."


def level_column(table: Table, taken: Collection[str]) -> str | None:
    """The column that holds each row's level, if there is one."""
    return next(iter(_columns_named(_LEVEL_NAMES, table, taken)), None)


def draw_columns(table: Table, taken: Collection[str]) -> list[str]:
    """The columns that together tell a forecast's draws apart, if there are any."""
    draw = _columns_named(DRAW_NAMES, table, taken)[:1]
    return draw + _columns_named(_CHAIN_NAMES, table, taken) if draw else []


def wide_quantiles(table: Table, level: str, value: str) -> tuple[Table, list[str], list[float]]:
    """One row a forecast, the names of its new columns, and their levels."""
    table = _forecast_rows(table.with_text(besides=(level, value)), "quantile", level, value)
    levels = require_numbers(table, level)
    rule = "Every level must lie between 0 and 1"
    table.require((levels > 0) & (levels < 1), level, rule, "Write 5% as 0.05.")
    values = _values(table, value, "quantile")
    distinct, position = np.unique(levels.round(9), return_inverse=True)
    keys, forecast = _forecasts(table, [level, value], has_several_rows=len(distinct) > 1)
    is_first = ~pd.MultiIndex.from_arrays([forecast, position]).duplicated()
    table.require(is_first, level, "A forecast may have each level once", _REPEATED_ROW)
    if len(short := np.flatnonzero(np.bincount(forecast) < len(distinct))):
        rows = np.flatnonzero(forecast == short[0])
        lacking = np.delete(distinct, position[rows])
        raise InputError(
            f"The forecast that begins in {table.place(rows[0])} lacks the levels "
            f"{listed(lacking.tolist())}. Keep the levels that all forecasts have, and "
            f"{_FURTHER_COLUMN}"
        )
    names = [f"{value} at {each}" for each in distinct]
    return _widened(table, keys, forecast, position, values, names), names, distinct.tolist()


def wide_draws(table: Table, ids: list[str], value: str) -> tuple[Table, list[str]]:
    """One row a forecast, and the names of its new columns. The columns `ids` name each draw."""
    table = _forecast_rows(table.with_text(besides=(value,)), "sample", ids[0], value)
    values = _values(table, value, "draw")
    keys, forecast = _forecasts(table, [*ids, value], has_several_rows=True)
    draw = _combined([read_labels(table, name).codes for name in ids])
    is_first = ~pd.MultiIndex.from_arrays([forecast, draw]).duplicated()
    table.require(is_first, ids[0], "A forecast may have each draw once", _REPEATED_ROW)
    counts = np.bincount(forecast)
    if counts.min() < max(counts.max(), 2):
        first_row = int(np.argmax(forecast == counts.argmin()))
        raise InputError(
            f"The forecast that begins in {table.place(first_row)} has "
            f"{counted(int(counts.min()), 'draw')}, and the largest has {counts.max():,}. Give all "
            f"the same number, at least 2, and {_FURTHER_COLUMN}"
        )
    position = pd.Series(forecast).groupby(forecast).cumcount().to_numpy()
    names = [f"{value} at draw {number + 1}" for number in range(counts.max())]
    return _widened(table, keys, forecast, position, values, names), names


def _columns_named(names: Sequence[str], table: Table, taken: Collection[str]) -> list[str]:
    found = [table.find(name) for name in names if table.has(name)]
    return [name for name in found if name not in taken]


def _forecast_rows(table: Table, kind: str, part: str, value: str) -> Table:
    """Without the rows that only hold a truth, and those of another `kind`, such as means.

    A row that names its level or draw in the column `part` stays, with a value or without: a
    failed prediction must not vanish.
    """
    has_forecast = ~(_is_gap(table.column(part)) & _is_gap(table.column(value)))
    if has_forecast.any() and not has_forecast.all():
        table = table.with_rows(has_forecast, "without a forecast")
    for name in _columns_named(_TYPE_NAMES, table, ()):
        is_of_kind = table.column(name).astype(str).map(label_key).eq(kind).to_numpy()
        if is_of_kind.any() and not is_of_kind.all():
            return table.with_rows(is_of_kind, f"whose {name} is not '{kind}'")
    return table


def _is_gap(cells: pd.Series) -> Array:
    if cells.dtype.kind in "iuf":
        return cells.isna().to_numpy()
    is_spelled = cells.astype(str).str.strip().str.lower().isin(MISSING_NUMBER)
    return (cells.isna() | is_spelled).to_numpy()


def _values(table: Table, name: str, kind: str) -> Array:
    values = read_numbers(table, name).values
    table.require(np.isfinite(values), name, f"Every {kind} must be a number", "Correct it.")
    return values


def _forecasts(
    table: Table, varying: Collection[str], *, has_several_rows: bool
) -> tuple[list[int], Array]:
    """The positions of the columns that tell forecasts apart, and each row's forecast.

    A forecast's rows agree in all columns but the `varying` ones and any that numbers the rows.
    """
    rows = len(table.frame)
    keys = {}
    for position, name in enumerate(table.names):
        if name not in varying:
            codes = _codes(table.frame.iloc[:, position])
            if codes.max() + 1 < rows or not has_several_rows:
                keys[position] = codes
    return list(keys), _combined([np.zeros(rows, dtype=int), *keys.values()])


def _codes(cells: pd.Series) -> Array:
    """One number for each value, whatever its letter case and stray spaces."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return pd.factorize(pd.Series([label_key(str(each)) for each in distinct]))[0][codes]


def _combined(codes: list[Array]) -> Array:
    """One number for each combination of codes, in the order in which they first appear."""
    combination = np.unique(np.transpose(codes), axis=0, return_inverse=True)[1]
    return pd.factorize(combination.ravel())[0]


def _widened(
    table: Table, keys: list[int], forecast: Array, position: Array, values: Array, names: list[str]
) -> Table:
    """With each of the `values` in the row of its `forecast` and the new column at `position`."""
    first_rows = np.unique(forecast, return_index=True)[1]
    wide = np.empty((len(first_rows), len(names)))
    wide[forecast, position] = values
    key_cells = table.frame.iloc[first_rows, keys].reset_index(drop=True)
    frame = pd.concat([key_cells, pd.DataFrame(wide, columns=names)], axis=1)
    note = f"Read {counted(len(values), 'row')} as {counted(len(first_rows), 'forecast')}."
    assert table.lines is not None
    return replace(table, frame=frame, lines=table.lines[first_rows], notes=[*table.notes, note])
