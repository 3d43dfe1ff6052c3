"""Read the body of a large text file with pyarrow, once its first lines have shown its layout.

Whatever needs a closer look, such as a footer or a quoted separator, is left to the general reader.
"""

import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.base.arrays import Array
from harness.base.spreadsheet import unguarded
from harness.tabular.files import limits
from harness.tabular.files.skipping import total_label
from harness.tabular.files.spelling import MISSING_NUMBER

_BLOCK_BYTES = 1 << 20
_NULLS = [spell(text) for text in MISSING_NUMBER for spell in (str.lower, str.upper, str.title)]


@dataclass(frozen=True)
class Body:
    """The rows from `first_line` on. `is_numeric` says which columns have held plain numbers."""

    path: Path
    first_line: int
    separator: str
    decimal_mark: str
    is_numeric: Sequence[bool]

    def columns(self) -> list[Array] | None:
        """Floats for the numeric columns, and text for the others. None if the body is untidy."""
        lines = self._count_lines() - self.first_line + 1
        limits.check_shape(lines, len(self.is_numeric), self.path.name)
        columns = [np.empty(lines, float if each else object) for each in self.is_numeric]
        filled = 0
        try:
            for batch in self._batches(dict(enumerate(self.is_numeric))):
                for column, cells in zip(columns, batch, strict=True):
                    column[filled : filled + len(cells)] = cells
                filled += len(cells)
        except (ImportError, ValueError, csv.Error):  # pyarrow's errors are ValueErrors
            return None
        return columns if filled == lines and not self._has_rows_to_skip(columns) else None

    def as_written(self, position: int) -> pd.Series:
        return pd.Series(
            np.concatenate([b[0] for b in self._batches({position: False})]), dtype=object
        )

    def _count_lines(self) -> int:
        count, last = 0, b""
        with self.path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                count, last = count + block.count(b"\n"), block[-1:]
        return count + (last != b"\n")

    def _batches(self, is_numeric: dict[int, bool]) -> Iterator[list[Array]]:
        import pyarrow
        from pyarrow import csv as arrow_csv

        text = pyarrow.dictionary(pyarrow.int32(), pyarrow.string())
        types = {str(i): pyarrow.float64() if each else text for i, each in is_numeric.items()}
        names = [str(position) for position in range(len(self.is_numeric))]
        reading = {
            "skip_rows": self.first_line - 1,
            "block_size": _BLOCK_BYTES,
            "column_names": names,
        }
        # Quotes are taken off afterwards, by the same rules as in the general reader.
        parsing = {"delimiter": self.separator, "quote_char": False, "ignore_empty_lines": False}
        converting = {"column_types": types, "include_columns": list(types), "null_values": _NULLS}
        # From a path, pyarrow would unpack a file by its name and read far ahead.
        with self.path.open("rb") as file:
            for batch in arrow_csv.open_csv(
                file,
                arrow_csv.ReadOptions(**reading, use_threads=False),
                arrow_csv.ParseOptions(**parsing),
                arrow_csv.ConvertOptions(**converting, decimal_point=self.decimal_mark),
            ):
                pairs = zip(batch.columns, is_numeric.values(), strict=True)
                yield [
                    c.to_numpy(zero_copy_only=False) if each else self._texts(c)
                    for c, each in pairs
                ]

    def _texts(self, cells: Any) -> Array:
        distinct = cells.dictionary.to_numpy(zero_copy_only=False)
        split: Callable[..., Any] = partial(
            csv.reader, delimiter=self.separator, skipinitialspace=True, strict=True
        )
        if '"' in (joined := "\n" + "\n".join(distinct)) or "\n " in joined:
            distinct[:] = [next(split([text]))[0] if text else "" for text in distinct]
        if "'" in joined:
            distinct[:] = [unguarded(text) for text in distinct]
        return distinct[cells.indices.to_numpy()]

    def _has_rows_to_skip(self, columns: list[Array]) -> bool:
        """An empty row, a remark or a rule has no number; a total has its label."""
        has_number = np.zeros(len(columns[0]), dtype=bool)
        for column in (c for c, each in zip(columns, self.is_numeric, strict=True) if each):
            has_number |= ~np.isnan(column)
        last = ["" if cell != cell else cell for cell in (column[-1] for column in columns)]
        return not has_number.all() or total_label(last) is not None
