"""A user's table as a program takes it: one column of x for each input, in its own units."""

from dataclasses import replace

import numpy as np

from harness.base.errors import InputError
from harness.base.wording import listing, quoted
from harness.core.task import Task
from harness.tabular.dataset import Dataset
from harness.tabular.features.encoding import Encoding
from harness.tabular.files.spelling import is_number


def as_model_takes_it(table: Dataset) -> Dataset:
    """Labels become 0, 1, 2, ..., so that they can index. A note says what stands where."""
    columns, places, start = [], [], 0
    for index, column in enumerate(table.encoding.columns):
        if column.has_missing:
            raise InputError(
                f"Column {quoted(column.name)} has missing values, and the model gets the "
                "data as they are. Fill them in, or leave the column out with --features."
            )
        own, start = table.x[:, start : start + len(column.features)], start + len(column.features)
        columns.append(own @ (column.indicated_levels if column.levels else [1]))
        codes = f" ({_numbered(column.levels)})" if column.levels else ""
        places.append(f"x[:, {index}] is {quoted(column.name)}{codes}")
    places += [f"y is {_numbered(table.classes)}"] if table.classes else []
    names = [column.name for column in table.encoding.columns]
    as_numbers = Encoding.numeric(names)
    left_out = [constant for constant in table.encoding.constants if constant.column not in names]
    return replace(
        table,
        x=np.column_stack(columns),
        encoding=replace(as_numbers, constants=tuple(left_out)),
        notes=[*table.notes, f"In the model, {listing(places, 12)}."],
    )


def refuse_unordered_labels(task: Task) -> None:
    if task.model.target_kind.has_ordered_classes and not all(map(is_number, task.classes)):
        raise InputError(
            "The model's classes have an order, but words would be taken alphabetically. Replace "
            "them by numbers, and add --classes."
        )


def _numbered(labels: tuple[str, ...]) -> str:
    pairs = [f"{code} for {quoted(label)}" for code, label in enumerate(labels)]
    return ", ".join(pairs if len(pairs) <= 5 else [*pairs[:3], "...", pairs[-1]])
