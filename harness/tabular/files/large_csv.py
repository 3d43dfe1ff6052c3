"""Read the body of a large text file with pyarrow, once its first lines have shown its layout.

Whatever needs a closer look, such as a footer or a quoted separator, is left to the general reader.
"""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from harness.base.arrays import Array
from harness.base.spreadsheet import unguarded
from harness.tabular.files import limits
from harness.tabular.files.skipping import total_label
from harness.tabular.files.spelling import MISSING_NUMBER

if TYPE_CHECKING:
    from pyarrow import DictionaryArray

_BLOCK_BYTES = 1 << 20
# pyarrow minds the letter case of a missing value.
_NULLS = [spell(text) for text in MISSING_NUMBER for spell in (str.lower, str.upper, str.title)]


@dataclass(frozen=True)
class Body:
    """The rows of a file from `first_line` on, which counts from 1.

    `is_numeric` says of each column whether its first rows have held plain numbers.
    """

    path: Path
    first_line: int
    separator: str
    decimal_mark: str
    is_numeric: Sequence[bool]

    def columns(self) -> list[Array] | None:
        """Floats for the numeric columns, and text for the others. None if the body is untidy."""
        rows = self._count_lines() - self.first_line + 1
        limits.check_shape(rows, len(self.is_numeric), self.path.name)

        columns = [np.empty(rows, float if numeric else object) for numeric in self.is_numeric]
        filled = 0
        try:
            for batch in self._batches(dict(enumerate(self.is_numeric))):
                for column, cells in zip(columns, batch, strict=True):
                    column[filled : filled + len(cells)] = cells
                filled += len(cells)
        except (ImportError, ValueError, csv.Error):  # pyarrow's errors are ValueErrors
            return None

        if filled != rows or self._has_rows_to_skip(columns):
            return None
        return columns

    def as_written(self, position: int) -> pd.Series:
        """Read one column from the file again, as text."""
        cells = np.concatenate([batch[0] for batch in self._batches({position: False})])
        return pd.Series(cells, dtype=object)

    def _count_lines(self) -> int:
        line_ends = 0
        last_byte = b""
        with self.path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                line_ends += block.count(b"\n")
                last_byte = block[-1:]
        return line_ends if last_byte == b"\n" else line_ends + 1

    def _batches(self, is_numeric: dict[int, bool]) -> Iterator[list[Array]]:
        """Some rows at a time, as one array a column.

        `is_numeric` has the positions of the columns to read, and whether to parse each as floats.
        """
        import pyarrow
        from pyarrow import csv as arrow_csv

        text_type = pyarrow.dictionary(pyarrow.int32(), pyarrow.string())
        types = {
            str(position): pyarrow.float64() if numeric else text_type
            for position, numeric in is_numeric.items()
        }
        reading = arrow_csv.ReadOptions(
            skip_rows=self.first_line - 1,
            block_size=_BLOCK_BYTES,
            column_names=[str(position) for position in range(len(self.is_numeric))],
            use_threads=False,
        )
        # Quotes are taken off afterwards, by the same rules as in the general reader.
        parsing = arrow_csv.ParseOptions(
            delimiter=self.separator, quote_char=False, ignore_empty_lines=False
        )
        converting = arrow_csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=_NULLS,
            decimal_point=self.decimal_mark,
        )

        # From a path, pyarrow would unpack a file by its name and read far ahead.
        with self.path.open("rb") as file:
            for batch in arrow_csv.open_csv(file, reading, parsing, converting):
                yield [
                    cells.to_numpy(zero_copy_only=False) if numeric else self._texts(cells)
                    for cells, numeric in zip(batch.columns, is_numeric.values(), strict=True)
                ]

    def _texts(self, cells: "DictionaryArray") -> Array:
        """The cells without their quotes, leading spaces and the apostrophes of `lookup`."""
        distinct = cells.dictionary.to_numpy(zero_copy_only=False)
        joined = "\n" + "\n".join(distinct)  # one search then looks at all of them
        if '"' in joined or "\n " in joined:
            distinct[:] = [self._unquoted(text) for text in distinct]
        if "'" in joined:
            distinct[:] = [unguarded(text) for text in distinct]
        return distinct[cells.indices.to_numpy()]

    def _unquoted(self, text: str) -> str:
        if not text:
            return ""
        rows = csv.reader([text], delimiter=self.separator, skipinitialspace=True, strict=True)
        return next(rows)[0]

    def _has_rows_to_skip(self, columns: list[Array]) -> bool:
        """Whether some row may be no data.

        An empty row, a remark or a rule has no number; a total has its label.
        """
        has_number = np.zeros(len(columns[0]), dtype=bool)
        for column, numeric in zip(columns, self.is_numeric, strict=True):
            if numeric:
                has_number |= ~np.isnan(column)
        last_row = ["" if pd.isna(column[-1]) else column[-1] for column in columns]
        return not has_number.all() or total_label(last_row) is not None
