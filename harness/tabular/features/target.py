"""Drop the rows that lack a target, and keep the target from being an input."""

from collections.abc import Collection, Sequence

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import quoted
from harness.tabular.features.encoding import Encoding, encode_selected
from harness.tabular.features.selection import find_columns, select_inputs
from harness.tabular.files.table import Table


def rows_with_target(table: Table, target: str, y: Array) -> tuple[Table, Array]:
    """The table without the rows where `y` is NaN, and which rows are kept."""
    is_missing = np.isnan(y).reshape(len(y), -1)  # (rows, targets)
    kept = np.asarray(~is_missing.any(axis=1))
    if not kept.any():
        raise InputError(
            f"The target {quoted(target)} is empty in {table.source}. Choose another --target."
        )
    if kept.all():
        return table, kept
    return table.with_rows(kept, f"without a value of {quoted(target)}"), kept


def encode_features(
    table: Table,
    targets: list[str],
    features: Sequence[str] | None,
    taken: Collection[str] = (),
    *,
    keep_groups: bool = False,
) -> tuple[Array, Encoding, list[str]]:
    """A file's inputs, their encoding and notes, as `select_inputs` chooses them."""
    for name in find_columns(table, features or ()):
        if name in targets:
            raise InputError(
                f"{quoted(name)} is the target, so it cannot be an input. "
                "Remove it from --features."
            )
    selection = select_inputs(table, features, taken={*targets, *taken}, keep_groups=keep_groups)
    x, encoding = encode_selected(selection, table.source)
    return x, encoding, selection.notes
