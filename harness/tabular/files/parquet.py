"""Read a Parquet file, where pyarrow is installed."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from harness.base.errors import InputError
from harness.tabular.files import limits

if TYPE_CHECKING:
    from pyarrow.parquet import ColumnChunkMetaData, ParquetFile


def read_parquet(data: bytes, source: str) -> pd.DataFrame:
    """The table in a Parquet file's bytes, with the types that its columns were saved in."""
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise InputError(
            f"Reading {source} takes pyarrow. Run 'pip install pyarrow', or save it as CSV."
        ) from None
    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        _check_stated_size(file, source)
        limits.check_bytes(_bytes_of_text(file, data), source)
        # Without pandas' metadata a saved index is a column like any other.
        frame = file.read().to_pandas(ignore_metadata=True)
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{source} is a damaged Parquet file ({error}). Save it again.") from None
    if frame.empty:
        raise InputError(f"{source} has no rows of data.")
    return frame


def _check_stated_size(file: "ParquetFile", source: str) -> None:
    """Refuse a file whose metadata says that it is over the limits."""
    metadata = file.metadata
    limits.check_shape(metadata.num_rows, metadata.num_columns, source)
    size = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
    limits.check_bytes(size, source)
    values = sum(chunk.num_values for chunk in _chunks(file))  # a cell may be a list of many
    limits.check_cells(values, source)


def _bytes_of_text(file: "ParquetFile", data: bytes) -> int:
    """The size of the columns of text once they are unpacked, found without unpacking them.

    A value that repeats is stored once, so a small file may unpack to gigabytes.
    """
    import pyarrow.compute
    import pyarrow.parquet

    paths = {chunk.path_in_schema for chunk in _chunks(file) if chunk.physical_type == "BYTE_ARRAY"}
    names = sorted(paths.intersection(file.schema_arrow.names))
    packed = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data), read_dictionary=names)

    size = 0
    for column in packed.read(names).columns:
        if not pyarrow.types.is_dictionary(column.type):
            continue
        for cells in column.chunks:
            lengths = pyarrow.compute.binary_length(cells.dictionary).take(cells.indices)
            size += pyarrow.compute.sum(lengths, min_count=0).as_py()
    return size


def _chunks(file: "ParquetFile") -> Iterator["ColumnChunkMetaData"]:
    """The metadata of each column within each group of rows."""
    metadata = file.metadata
    for index in range(metadata.num_row_groups):
        group = metadata.row_group(index)
        yield from map(group.column, range(metadata.num_columns))
