"""The verdicts on all rows of a set, over several fits."""

from collections.abc import Collection

from harness.report.content.common.blocks import ABSENT, Cell

_GRAVEST_FIRST = ("rejected", "inconclusive", "trusted")

VERDICT_NOTE = (
    "A verdict is on one fit's calibration in a whole set, which a fault in any part can reject. A "
    "cell gives the gravest, and 2/5 means in 2 of 5 fits. shifted.csv has the reasons."
)


def verdict_cell(verdicts: Collection[str]) -> Cell:
    """The gravest of several fits' verdicts, and how many of them have it, as in "rejected 2/5"."""
    if not verdicts:
        return Cell(ABSENT)
    gravest = min(verdicts, key=_GRAVEST_FIRST.index)
    if len(verdicts) == 1:
        return Cell(gravest, verdict=gravest)
    count = sum(verdict == gravest for verdict in verdicts)
    return Cell(f"{gravest} {count}/{len(verdicts)}", verdict=gravest)
