"""A user's table as a program takes it: one column of x for each input, in its own units."""

from dataclasses import replace

import numpy as np

from harness.base.errors import InputError
from harness.base.wording import listing, quoted
from harness.core.task import Task
from harness.tabular.dataset import Dataset
from harness.tabular.features.encoding import Encoding
from harness.tabular.files.spelling import is_number

_MOST_COLUMNS_NAMED = 12  # in the note that says what stands where
_MOST_LABELS_NAMED = 5


def as_model_takes_it(table: Dataset) -> Dataset:
    """The table with each input's indicators merged into one column of codes.

    The codes are 0, 1, 2, ..., so that a model can index by them. A note says what stands where.
    """
    columns = []
    meanings = []
    start = 0
    for index, column in enumerate(table.encoding.columns):
        if column.has_missing:
            raise InputError(
                f"Column {quoted(column.name)} has missing values, and the model gets the "
                "data as they are. Fill them in, or leave the column out with --features."
            )
        end = start + len(column.features)
        features = table.x[:, start:end]
        start = end

        meaning = f"x[:, {index}] is {quoted(column.name)}"
        if column.levels:
            columns.append(features @ column.indicated_levels)
            meanings.append(f"{meaning} ({_codes_in_words(column.levels)})")
        else:
            columns.append(features @ [1])
            meanings.append(meaning)
    if table.classes:
        meanings.append(f"y is {_codes_in_words(table.classes)}")

    names = [column.name for column in table.encoding.columns]
    left_out = [constant for constant in table.encoding.constants if constant.column not in names]
    return replace(
        table,
        x=np.column_stack(columns),
        encoding=replace(Encoding.numeric(names), constants=tuple(left_out)),
        notes=[*table.notes, f"In the model, {listing(meanings, _MOST_COLUMNS_NAMED)}."],
    )


def refuse_unordered_labels(task: Task) -> None:
    """Refuse classes that are words, where the model takes their order to mean something."""
    if task.model.target_kind.has_ordered_classes and not all(map(is_number, task.classes)):
        raise InputError(
            "The model's classes have an order, but words would be taken alphabetically. Replace "
            "them by numbers, and add --classes."
        )


def _codes_in_words(labels: tuple[str, ...]) -> str:
    """Such as "0 for 'new', 1 for 'old'". Of many labels, only the first three and the last."""
    pairs = [f"{code} for {quoted(label)}" for code, label in enumerate(labels)]
    if len(pairs) > _MOST_LABELS_NAMED:
        pairs = [*pairs[:3], "...", pairs[-1]]
    return ", ".join(pairs)
