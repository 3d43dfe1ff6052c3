"""A user's table as inputs and a target to learn, for `run --data`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import quoted
from harness.stats.dependence import Dependence
from harness.stats.leaks import Secret
from harness.stats.markers import Labelling, Marker
from harness.tabular.features.encoding import Encoding
from harness.tabular.features.groups_and_time import read_ties, tie_note
from harness.tabular.features.leaks import leak_notes, leaking_columns, rows_to_compare
from harness.tabular.features.markers import find_markers
from harness.tabular.features.patterns import match_columns
from harness.tabular.features.selection import find_columns
from harness.tabular.features.target import encode_features, rows_with_target
from harness.tabular.files.reader import read_table
from harness.tabular.files.table import Table
from harness.tabular.learning_target import read_targets
from harness.tabular.learning_ties import ties_for_folds

# What follows from rows that are tied, in the words of a note.
_USE_OF_GROUPS = "they stay in one fold"
_USE_OF_TIME = "the methods are tested on later rows only"


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """The rows of a table that have a target.

    x: shape (rows, features), with NaN where a number is missing.
    y: shape (rows,), or (rows, targets) for several.
    targets: the names of y's columns.
    classes: the labels of y's 0, 1, ...; empty for numbers.
    encoding: how the user's columns became x.
    dependence: the groups and the time that folds must follow.
    markers: the ids, labels and dates that came with the rows.
    notes: what was left out or assumed.
    """

    x: Array
    y: Array
    targets: list[str]
    classes: tuple[str, ...]
    encoding: Encoding
    dependence: Dependence
    markers: list[Marker]
    notes: list[str]


def load_dataset(
    path: str | os.PathLike[str],
    target: str | Sequence[str],
    features: Sequence[str] | None = None,
    *,
    groups: Sequence[str] | None = None,
    time: str | None = None,
    classes: bool = False,
    for_program: bool = False,
    is_split: bool = True,
    encoding: str | None = None,
) -> Dataset:
    """Read a file, with the columns `features` as inputs, or else every usable one.

    Args:
        groups, time: the columns that tie rows together, or "none".
        classes: the target's numbers are labels.
        for_program: a user's model gets two numbers as numbers, and the groups and time as inputs.
        is_split: the rows will be split into folds, so an id or a date that ties them is taken up.
        encoding: that of the file's text.
    """
    # The target.
    table = read_table(path, encoding)
    targets = _find_targets(table, target)
    y, class_labels, target_notes = read_targets(
        table, targets, as_classes=classes, for_program=for_program
    )
    are_classes = bool(class_labels)
    table, has_target = rows_with_target(table, ", ".join(targets), y)
    y = y[has_target]
    y_by_name = dict(zip(targets, y.reshape(len(y), -1).T, strict=True))
    _refuse_constant_targets(y_by_name, table.source)

    # The inputs, and the markers beside them.
    given_ties = read_ties(table, groups, time)
    taken = () if for_program else given_ties.columns
    x, input_encoding, input_notes = encode_features(
        table, targets, features, taken, keep_groups=for_program
    )
    input_names = [column.name for column in input_encoding.columns]
    are_inputs_chosen = features is not None
    found_markers = find_markers(
        table, [*targets, *given_ties.columns], input_names, are_inputs_chosen=are_inputs_chosen
    )
    notes = table.notes + target_notes + input_notes

    # Inputs that give the target away. Alone, such a one is a real input of a target without noise.
    leaks = _copies_of_targets(x, input_encoding, y_by_name, are_classes=are_classes)
    if are_inputs_chosen:
        notes += leak_notes(leaks, are_kept=True)
    elif 0 < len(leaks) < len(input_names):
        x, input_encoding = input_encoding.without(leaks, x)
        notes += leak_notes(leaks, are_kept=False)

    # Markers that tie rows together.
    markers = given_ties.among(found_markers) if is_split else []
    ties = ties_for_folds(x, y, given_ties.dependence, markers, are_classes=are_classes)
    for marker in ties.found:
        use = _USE_OF_GROUPS if isinstance(marker, Labelling) else _USE_OF_TIME
        notes.append(tie_note(marker, "targets", use))

    return Dataset(
        x=x,
        y=y,
        targets=targets,
        classes=class_labels,
        encoding=input_encoding,
        dependence=ties.dependence,
        markers=markers,
        notes=notes,
    )


def _find_targets(table: Table, target: str | Sequence[str]) -> list[str]:
    """The columns for a name, a pattern, or several of them."""
    if not isinstance(target, str):
        return find_columns(table, target)
    if "," in target or "*" in target:
        return match_columns(table, target, reserved=(), one_family=False)
    return [table.find(target)]


def _refuse_constant_targets(targets: dict[str, Array], source: str) -> None:
    for name, values in targets.items():
        if (values == values[0]).all():
            raise InputError(
                f"The target {quoted(name)} is constant in {source}, so there is nothing to "
                "learn. Choose another --target."
            )


def _copies_of_targets(
    x: Array, encoding: Encoding, targets: dict[str, Array], *, are_classes: bool
) -> dict[str, Secret]:
    """By name, the input columns that were computed from a target, each with that target."""
    rows = rows_to_compare(len(x))
    secrets = []
    for name, values in targets.items():
        meaning = f"the target {quoted(name)}" if len(targets) > 1 else "the target"
        secrets.append(Secret.as_written(meaning, values[rows], is_label=are_classes))
    return leaking_columns(encoding, encoding.column_values(x[rows]), secrets)
