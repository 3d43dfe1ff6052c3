"""Choose between the two readings of a column with cells such as 1,234 or 1.234.

The sign in such a cell is a decimal mark or separates thousands. A wrong choice is off by a factor
of 1,000, so a column is refused unless its other cells or the rest of its table settle it.
"""

from dataclasses import dataclass

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.tabular.files.table import Table


class UnclearDecimalMark(InputError):
    """A cell such as 1,234 has two readings."""


@dataclass(frozen=True)
class Readings:
    """A column's cells of text as numbers, with a `point` and with a `comma` as the decimal mark.

    Each is NaN where a cell is no number with that mark. `rows` are the cells' rows in the table.
    """

    point: Array
    comma: Array
    rows: Array

    def with_mark(self, mark: str) -> Array:
        return self.point if mark == "." else self.comma

    def failures(self, mark: str) -> int:
        """How many cells are no number with this mark."""
        return int(np.isnan(self.with_mark(mark)).sum())

    @property
    def is_unclear(self) -> Array:
        """For each cell, whether it spells two different numbers."""
        return (self.point != self.comma) & ~np.isnan(self.point) & ~np.isnan(self.comma)


def choose_reading(readings: Readings, table: Table, name: str) -> Array:
    """The column's numbers by the decimal mark that fits more cells, or else by the table's.

    Raises UnclearDecimalMark if neither settles it.
    """
    is_unclear = readings.is_unclear
    if not is_unclear.any():
        fits_commas_better = readings.failures(",") < readings.failures(".")
        return readings.comma if fits_commas_better else readings.point

    # The first unclear cell holds one sign. Taken as the decimal mark, it gives the smaller number.
    first = int(np.argmax(is_unclear))
    has_comma = abs(readings.point[first]) > abs(readings.comma[first])
    sign = "," if has_comma else "."
    other_sign = "." if has_comma else ","
    as_decimal = readings.with_mark(sign)
    as_thousands = readings.with_mark(other_sign)

    if readings.failures(sign) < readings.failures(other_sign):
        return as_decimal
    if readings.failures(sign) == readings.failures(other_sign):
        if table.takes_as_decimal(sign):
            return as_decimal
        if sign == "." and table.leaves_mark_open and not _may_be_whole(as_decimal[~is_unclear]):
            return as_decimal

    # One slip, such as 1,5 among 1.234 and 2.345, must not multiply the rest by 1,000.
    proofs_of_thousands = np.count_nonzero(np.isnan(as_decimal) & ~np.isnan(as_thousands))
    if table.takes_as_thousands(sign) or proofs_of_thousands > is_unclear.sum():
        return as_thousands

    raise UnclearDecimalMark(
        f"Cannot tell the decimal mark: {table.describe(name, readings.rows[first])}, which may be "
        f"{readings.point[first]:g} or {readings.comma[first]:g}. Remove thousands separators, or "
        "if it is a decimal mark, use the same one throughout and add a 0 to the end of that "
        "number."
    )


def _may_be_whole(others: Array) -> bool:
    """Whether the `others` in a column suggest that its numbers such as 1.568 are whole.

    Counts are written 491 and 1.568, while a column with three decimals has them in every cell,
    or at most writes a bare 0. Who writes 1568 uses no thousands separator.
    """
    sizes = np.abs(others[np.isfinite(others)])
    return bool(sizes.any() and sizes.max() < 1000)
