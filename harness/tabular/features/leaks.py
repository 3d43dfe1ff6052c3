"""Find the inputs that give an outcome away. `stats/leaks.py` has the test for one column.

A *secret* is what no input may be computed from, such as the target or a prediction's error.
"""

from collections.abc import Mapping

import numpy as np

from harness.base.arrays import Array
from harness.base.notes import WarningNote
from harness.base.wording import quoted
from harness.stats.leaks import Secret, revealed
from harness.stats.splits import at_most
from harness.tabular.features.encoding import Encoding

_MOST_ROWS = 2000


def rows_to_compare(count: int) -> Array:
    """The rows, out of `count`, that the search looks at. More would tell no more."""
    return at_most(np.arange(count), _MOST_ROWS, np.random.default_rng(0))


def leaking_columns(
    encoding: Encoding, columns: Mapping[str, Array], secrets: list[Secret]
) -> dict[str, Secret]:
    """By name, the `columns` that were computed from one of the secrets, each with that one."""
    leaks = {}
    for column in encoding.columns:
        secret = revealed(columns[column.name], secrets, is_label=bool(column.levels))
        if secret:
            leaks[column.name] = secret
    return leaks


def leak_notes(leaks: Mapping[str, Secret], *, are_kept: bool) -> list[str]:
    """A note on each leaking column: a warning if they `are_kept`, or that it was left out."""
    if are_kept:
        return [
            WarningNote(
                f"column {quoted(name)} duplicates {secret.meaning}, which makes the results "
                "meaningless. Leave it out of the inputs."
            )
            for name, secret in leaks.items()
        ]
    return [
        f"Left out column {quoted(name)}: it gives {secret.meaning} away. If it is known before "
        "the outcome, name it in --features."
        for name, secret in leaks.items()
    ]
