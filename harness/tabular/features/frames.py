"""Turn data in memory into tables: frames of any library, mappings, records and arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from harness.base.arrays import Array, as_floats, is_list_of_rich_arrays
from harness.base.errors import InputError
from harness.tabular.files import limits
from harness.tabular.files.spelling import name_key
from harness.tabular.files.table import Table


def named_table(data: Any, columns: Sequence[str] = ()) -> Table | None:
    """The table in `data` if its columns have names. `columns` are the ones looked for."""
    if isinstance(data, Table):
        return data
    if isinstance(data, pd.DataFrame):
        return Table(frame=data)
    if isinstance(data, pd.Series):
        return _from_series(data, columns)
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        return Table(frame=pd.DataFrame([dict(row) for row in data]))
    if isinstance(data, np.ndarray) and data.dtype.names:  # a structured array
        return _from_mapping({name: data[name] for name in data.dtype.names})

    # Frames of polars and pyarrow would otherwise lose their names and be read by position.
    if hasattr(data, "to_pydict"):
        return _from_mapping(data.to_pydict())
    if hasattr(data, "columns"):
        return _from_mapping({name: np.asarray(data[name]) for name in data.columns})
    return None


def _from_series(series: pd.Series, columns: Sequence[str]) -> Table | None:
    """A series as one row or as one named column. None where it has no name that is of use."""
    wanted = {name_key(name) for name in columns}
    if _is_row(series, wanted):
        return Table(frame=series.to_frame().T.infer_objects())
    if isinstance(series.name, str) and len(wanted) <= 1:
        return Table(frame=series.to_frame())
    return None


def _is_row(series: pd.Series, wanted: set[str]) -> bool:
    """Whether a series' index names columns. `wanted` has the keys of those looked for."""
    if wanted == {name_key(str(series.name))}:
        return False
    has_text_index = series.index.inferred_type == "string"
    index_keys = (name_key(str(label)) for label in series.index)  # lazy: it may be long
    if len(wanted) > 1:
        return has_text_index or not wanted.isdisjoint(index_keys)
    return has_text_index and not wanted.isdisjoint(index_keys)


def _from_mapping(data: Mapping[Any, object]) -> Table:
    """The table of a mapping from each column's name to its values, or to one row's value."""
    columns = {}
    for name, values in data.items():
        if isinstance(values, pd.Series):
            columns[name] = values.reset_index(drop=True)  # rows pair by position, as with y
            continue
        cells = np.atleast_1d(as_cells(values, f"Column '{name}'"))
        if cells.shape[1:] not in {(), (1,)}:
            raise InputError(f"Column '{name}' must hold one value a row; got shape {cells.shape}.")
        cells = cells.reshape(-1)
        columns[name] = cells if cells.dtype.kind in "biuf" else pd.Series(cells).infer_objects()

    lengths = sorted({len(column) for column in columns.values()})
    if len(lengths) > 1:
        raise InputError(f"The columns of x must have one length; got lengths {lengths}.")
    return Table(frame=pd.DataFrame(columns))


def as_cells(data: Any, name: str) -> Array:
    """An array-like as a NumPy array, keeping text and numbers apart. `name` is for messages."""
    if hasattr(data, "toarray"):  # a sparse matrix, which may be vast once its zeros are stored
        limits.check_shape(data.shape[0], data.shape[-1], f"The sparse {name}")
        return data.toarray()
    is_torch_tensor = hasattr(data, "detach")
    if is_torch_tensor or is_list_of_rich_arrays(data):
        return as_floats(data, name)
    if np.ma.isMaskedArray(data):
        if data.dtype.kind in "biuf":
            return as_floats(data, name)
        return np.where(np.ma.getmaskarray(data), np.array(None), data.data.astype(object))

    try:
        cells = np.asarray(data)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array whose rows all have one length.") from None
    if cells.dtype.kind == "V":  # such as JAX's bfloat16
        return as_floats(cells, name)
    if cells.dtype.kind == "S":  # bytes
        return np.char.decode(cells, "utf-8", "replace").astype(object)
    if cells.dtype.kind in "UT":  # text, into which NumPy has turned any numbers beside it
        return np.asarray(data, dtype=object)
    return cells


def positional_table(cells: Array, names: Sequence[str]) -> Table:
    """The table of an array of shape (rows, columns), in which each column has its own type."""
    frame = pd.DataFrame(cells, columns=list(names), copy=False)
    return Table(frame=frame.infer_objects())
