"""Turn class labels into numbers: two into 0 and 1, and several into their positions.

A label's *key* is what its spellings share (`label_key`). The *positive* class is class 1, which
a single probability belongs to.
"""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from harness.base.arrays import Array, as_floats, require
from harness.base.errors import InputError, unknown_name
from harness.base.wording import exact, listed_quoted, quoted
from harness.tabular.features.columns import Labels, check_numbers, read_labels, read_numbers
from harness.tabular.features.frames import as_cells, positional_table
from harness.tabular.files.spelling import label_key, name_key, parse_number
from harness.tabular.files.table import Table

# A word or a whole number in a column's name: "p", "class" and "-1" in "p class -1".
_WORD = re.compile(r"[^\W\d]+|-?\d+")

# The keys of class 0 and class 1.
_OBVIOUS_PAIRS = (
    ("0", "1"),
    ("-1", "1"),
    ("false", "true"),
    ("no", "yes"),
    ("n", "y"),
    ("f", "t"),
    ("negative", "positive"),
    ("neg", "pos"),
    ("-", "+"),
    ("nein", "ja"),
    ("non", "oui"),
    ("falsch", "wahr"),
)


def read_all_classes(table: Table, name: str, known: Collection[str] | None = None) -> Labels:
    """A column's labels. Numbers are compared by value, so 1 is 1.00.

    `known` is as for `read_labels`. Without it, NA is no third class beside yes and no.
    """
    numbers = read_numbers(table, name)
    if numbers.is_word.any() or table.column(name).dtype.kind == "b":
        labels = read_labels(table, name, known or ())
        if known is None and obvious_positive(labels.levels) is None:
            return read_labels(table, name)
        return labels

    check_numbers(table, name, numbers)
    is_present = ~np.isnan(numbers.values)
    distinct = np.unique(numbers.values[is_present])
    codes = np.where(is_present, np.searchsorted(distinct, numbers.values), -1)
    return Labels(codes, levels=[exact(value) for value in distinct.tolist()], notes=[])


def read_two_classes(table: Table, name: str) -> Labels:
    """The labels of a column that may have at most two."""
    labels = read_all_classes(table, name)
    if len(labels.levels) > 2:
        labels = read_all_classes(table, name, known=())  # NA is no third class
    if len(labels.levels) <= 2:
        return labels

    # Among numbers, a stray word is the fault to name.
    numbers = read_numbers(table, name)
    if np.count_nonzero(~np.isnan(numbers.values)) >= numbers.is_word.sum():
        check_numbers(table, name, numbers)
    rarest = int(labels.counts.argmin())
    raise InputError(
        f"Only two classes are supported here, but {quoted(name)} has {len(labels.levels):,}: "
        f"{listed_quoted(labels.levels)}. The rarest is first seen in "
        f"{table.place(labels.first_row_of(rarest))}. "
        "Merge them into two, or evaluate one probability a class (--probabilities, or in "
        "Python Categorical)."
    )


def obvious_positive(levels: list[str]) -> str | None:
    """The key of class 1 where nobody would choose otherwise. It need not occur in `levels`."""
    keys = {label_key(level) for level in levels}
    for negative, positive in _OBVIOUS_PAIRS:
        if keys <= {negative, positive}:
            return positive
    return None


def obvious_opposite(label: str) -> str | None:
    """The key of the class that goes with this one without saying, as no does with yes."""
    key = label_key(label)
    for negative, positive in _OBVIOUS_PAIRS:
        if key in (negative, positive):
            return positive if key == negative else negative
    return None


def positive_key(levels: list[str], positive: object, name: str) -> str:
    """The key of the class that a probability belongs to. It is never guessed.

    `levels` are those of the column `name`, and `positive` is the label that the user gave, if any.
    """
    if positive is None:
        if key := obvious_positive(levels):
            return key
        raise InputError(
            f"Cannot tell which class of {quoted(name)} the probability belongs to: "
            f"{listed_quoted(levels)}. Name it with --positive LABEL (in Python, positive=...)."
        )

    key = label_key(str(positive))
    number = parse_number(key, ".")
    for level_key in map(label_key, levels):
        is_same_number = number is not None and parse_number(level_key, ".") == number
        if level_key == key or is_same_number:
            return level_key
    # A class that does not occur is more often a misspelling than a class.
    if obvious_positive([*levels, key]) is None:
        raise unknown_name("class", str(positive), levels, f"in {quoted(name)}")
    return key


def other_class(table: Table, name: str, positive: object) -> str | None:
    """The label of class 0, where `positive` names class 1. None if no row has another."""
    levels = read_two_classes(table, name).levels
    key = positive_key(levels, positive, name)
    return next((level for level in levels if label_key(level) != key), None)


def other_class_in_memory(y: object, positive: object) -> str | None:
    """As `other_class`, for labels as `labels_to_binary` takes them."""
    return other_class(_label_table(as_cells(y, "y")), "y", positive)


def require_fitting_name(name: str, levels: list[str], key: str) -> None:
    """Refuse a column of probabilities that is named after the other class than `key`."""
    words = _WORD.findall(name_key(name))
    for level in levels:
        if label_key(level) != key and label_key(level) in words:
            raise InputError(
                f"The name {quoted(name)} suggests the probability of class {quoted(level)}, not "
                f"of {quoted(key)}. Say which with --positive LABEL (in Python, positive=...)."
            )


def indicate(labels: Labels, key: str) -> Array:
    """1 where the label is `key`, 0 where it is another, and NaN where it is missing."""
    return labels.for_each_row([label_key(level) == key for level in labels.levels])


def class_positions(levels: list[str], classes: list[str]) -> list[int]:
    """Each label's position among the classes, or -1. Numbers are compared by value."""
    by_spelling = {name: position for position, name in enumerate(classes)}

    # Classes that share a meaning, as 01 and 1 do, are told apart by their spelling alone.
    meanings = [_number_or_key(name) for name in classes]
    counts = Counter(meanings)
    by_meaning = {
        meaning: position for position, meaning in enumerate(meanings) if counts[meaning] == 1
    }
    return [by_spelling.get(level, by_meaning.get(_number_or_key(level), -1)) for level in levels]


def _number_or_key(label: str) -> str | float:
    key = label_key(label)
    number = parse_number(key, ".")
    return key if number is None else number


def class_numbers(table: Table, name: str, labels: Labels, classes: list[str], cure: str) -> Array:
    """Each row's position among the classes; NaN where its label is missing."""
    y = labels.for_each_row(class_positions(labels.levels, classes))
    table.require(y != -1, name, f"Every label must be one of {listed_quoted(classes)}", cure)
    return y


def labels_to_binary(y: object, positive: object = None, name: str = "") -> Array:
    """Labels in memory as 0.0 and 1.0.

    `positive` names class 1 where that is not obvious. `name` is that of the probabilities.
    """
    table = _label_table(as_cells(y, "y"))
    labels = read_two_classes(table, "y")
    _require_every_label(table, labels)
    key = positive_key(labels.levels, positive, "y")
    if positive is None:
        require_fitting_name(name, labels.levels, key)
    return indicate(labels, key)


def labels_to_positions(y: object, classes: list[str]) -> Array:
    """Labels in memory, or one 0/1 column a class, as positions among the classes."""
    cells = as_cells(y, "y")
    if cells.shape[1:] == (len(classes),):
        indicators = as_floats(cells, "y")
        rule = "Each row of y must hold one 1, and otherwise 0"
        require(is_one_hot(indicators), indicators.sum(axis=1), rule)
        return indicators.argmax(axis=1).astype(float)

    # A model's own labels count as they stand, even where they differ by case or look missing.
    table = _label_table(cells)
    positions = {name: float(position) for position, name in enumerate(classes)}
    as_spelled = table.column("y").map(str).map(positions).to_numpy(dtype=float)
    if not np.isnan(as_spelled).any():
        return as_spelled

    labels = read_all_classes(table, "y", classes)
    _require_every_label(table, labels)
    cure = "Give the columns' labels, as in Categorical(p, classes=model.classes_)."
    return class_numbers(table, "y", labels, classes, cure)


def is_one_hot(indicators: Array) -> Array:
    """For each row of an array (rows, classes), whether it holds one 1, and otherwise 0."""
    return np.isin(indicators, (0, 1)).all(axis=1) & (indicators.sum(axis=1) == 1)


def _require_every_label(table: Table, labels: Labels) -> None:
    table.require(labels.codes >= 0, "y", "Every point needs a label", "Remove that point.")


def _label_table(cells: Array) -> Table:
    """Labels in memory as a table with the one column y, to be read as a file's are."""
    if cells.ndim == 0 or cells.shape[1:] not in {(), (1,)} or not cells.size:
        raise InputError(f"y must hold one label a point, shape (n,); got {cells.shape}.")
    table = positional_table(cells.reshape(-1, 1), ["y"])
    return replace(table, source="the labels")
