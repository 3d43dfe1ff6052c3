"""Read a Parquet file, where pyarrow is installed."""

from typing import TYPE_CHECKING

import pandas as pd

from harness.base.errors import InputError
from harness.tabular.files import limits

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile


def read_parquet(data: bytes, source: str) -> pd.DataFrame:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise InputError(
            f"Reading {source} takes pyarrow. Run 'pip install pyarrow', or save it as CSV."
        ) from None
    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        _check_size(file, data, source)
        # Without pandas' metadata a saved index is a column like any other.
        frame = file.read().to_pandas(ignore_metadata=True)
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{source} is a damaged Parquet file ({error}). Save it again.") from None
    if frame.empty:
        raise InputError(f"{source} has no rows of data.")
    return frame


def _check_size(file: "ParquetFile", data: bytes, source: str) -> None:
    """A value that repeats is stored once, so a small file may unpack to gigabytes."""
    import pyarrow.compute
    import pyarrow.parquet

    about = file.metadata
    limits.check_shape(about.num_rows, about.num_columns, source)
    groups = [about.row_group(index) for index in range(about.num_row_groups)]
    limits.check_bytes(sum(group.total_byte_size for group in groups), source)
    chunks = [group.column(index) for group in groups for index in range(about.num_columns)]
    limits.check_cells(sum(chunk.num_values for chunk in chunks), source)  # lists hold many

    texts = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"}
    names = sorted(texts.intersection(file.schema_arrow.names))
    packed = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data), read_dictionary=names)
    size = 0
    for column in packed.read(names).columns:
        for cells in column.chunks if pyarrow.types.is_dictionary(column.type) else ():
            lengths = pyarrow.compute.binary_length(cells.dictionary).take(cells.indices)
            size += pyarrow.compute.sum(lengths, min_count=0).as_py()
    limits.check_bytes(size, source)
