"""The ways in which a file's columns can hold a prediction: one class for each set of flags."""

import re
from collections.abc import Mapping, Sequence

from harness.base.errors import InputError
from harness.predictives.parts.distances import NO_DISTANCE
from harness.tabular.files.table import Table
from harness.tabular.forms.classes import ClassColumns, LogitColumns, ProbabilityColumns
from harness.tabular.forms.interface import PredictionColumns
from harness.tabular.forms.levels import IntervalColumns, QuantileColumns
from harness.tabular.forms.numbers import DrawColumns, MeanAndSd, MeanAndVariance
from harness.tabular.forms.outputs import OutputColumns, paired_with

FILE_FORMS: list[type[PredictionColumns]] = [
    MeanAndSd,
    MeanAndVariance,
    DrawColumns,
    IntervalColumns,
    QuantileColumns,
    ProbabilityColumns,
    ClassColumns,
    LogitColumns,
]


def choose_form(flags: Mapping[str, str]) -> type[PredictionColumns]:
    form = next((form for form in FILE_FORMS if set(form.flags) == set(flags)), None)
    if form is None:
        ways = "; ".join(" with ".join(f"--{flag}" for flag in f.flags) for f in FILE_FORMS)
        got = ", ".join(f"--{flag}" for flag in flags) or "none of them"
        raise InputError(f"Give the prediction in exactly one way: {ways}. Got {got}.")
    return form


def in_order_of_targets(flags: Mapping[str, str], targets: Sequence[str]) -> dict[str, str]:
    """The flags, with any lists of one column a target put into the targets' order by name."""
    if len(targets) == 1 or choose_form(flags).takes_several_targets:
        return dict(flags)
    return paired_with(targets, flags)


def prediction_columns(
    table: Table, flags: Mapping[str, str], reserved: set[str], targets: int, level: float | None
) -> PredictionColumns:
    """`flags` holds what was typed for each, and `targets` counts the target's columns."""
    form = choose_form(flags)
    typed = [flags[flag] for flag in form.flags]
    if targets > 1 and not form.takes_several_targets:
        return OutputColumns(form, table, typed, reserved, targets)
    return form(table, typed, reserved, level)


def reference_columns(main: PredictionColumns, text: str) -> PredictionColumns:
    """A second model's columns, from what was typed for --reference."""
    if isinstance(main, ProbabilityColumns):
        return ProbabilityColumns(main.table, [text], main.reserved)
    if not isinstance(main, MeanAndSd | DrawColumns):
        raise InputError(NO_DISTANCE)
    for comma in re.finditer(",", text):  # the names themselves may contain commas
        pair = text[: comma.start()], text[comma.end() :]
        if all(map(main.table.has, pair)):
            return MeanAndSd(main.table, pair, main.reserved)
    reference = DrawColumns(main.table, [text], main.reserved)
    if reference.table is not main.table:
        raise InputError("--reference takes MEAN,SD or one column a draw, not one row a draw.")
    return reference
