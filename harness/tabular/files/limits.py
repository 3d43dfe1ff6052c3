"""The largest table that is read. Each limit is checked before the cells are made.

The checks raise InputError. Their `source` is what the message calls the file.
"""

from harness.base.errors import InputError

MAX_ROWS = 10_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 100_000_000
MAX_BYTES = 2_000_000_000

_CURE = "Use a sample of it, or pass arrays to the Python interface."


def check_bytes(size: int, source: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{source} is over the limit of {MAX_BYTES:,} bytes unpacked. {_CURE}")


def check_shape(rows: int, columns: int, source: str) -> None:
    _check_count(rows, MAX_ROWS, "rows", source)
    _check_count(columns, MAX_COLUMNS, "columns", source)
    check_cells(rows * columns, source)


def check_cells(cells: int, source: str) -> None:
    _check_count(cells, MAX_CELLS, "cells", source)


def _check_count(count: int, limit: int, unit: str, source: str) -> None:
    if count > limit:
        raise InputError(f"{source} spans {count:,} {unit}; the limit is {limit:,}. {_CURE}")
