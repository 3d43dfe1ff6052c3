"""Keep text from being run as a formula when a CSV file is opened in a spreadsheet."""

import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_NUMBER = r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?\s*\Z"
# Apostrophes that are there already count too, so that `unguarded` restores every text.
_FORMULA = re.compile(rf"'*(?:[\t\r]|\s*(?!{_NUMBER})[-+=@].)", re.DOTALL)


def guarded(cell: Any) -> Any:
    """The cell, with a leading apostrophe if it would be taken as a formula. Numbers stay."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    """The reverse of `guarded`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def as_csv(frame: "pd.DataFrame", **options: object) -> str:
    """A table as CSV, whose lines end in a line feed. A cell with a carriage return is quoted."""
    # The csv module quotes only those line breaks that its own line ending holds.
    parts = frame.to_csv(lineterminator="\r\n", **options).split('"')
    parts[::2] = [outside_quotes.replace("\r\n", "\n") for outside_quotes in parts[::2]]
    return '"'.join(parts)
