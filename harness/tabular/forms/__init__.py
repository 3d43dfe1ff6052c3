"""The ways in which a file's columns can hold a prediction: one class for each set of flags.

Throughout, `flags` maps each flag that was given to what was typed for it, as in
{"mean": "mu", "sd": "sigma"} for `--mean mu --sd sigma`.
"""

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
    """The form that takes exactly these flags."""
    for form in FILE_FORMS:
        if set(form.flags) == set(flags):
            return form

    ways = [" with ".join(f"--{flag}" for flag in form.flags) for form in FILE_FORMS]
    got = ", ".join(f"--{flag}" for flag in flags) or "none of them"
    raise InputError(f"Give the prediction in exactly one way: {'; '.join(ways)}. Got {got}.")


def in_order_of_targets(flags: Mapping[str, str], targets: Sequence[str]) -> dict[str, str]:
    """The flags, with any lists of one column a target put into the targets' order by name."""
    if len(targets) == 1 or choose_form(flags).takes_several_targets:
        return dict(flags)
    return paired_with(targets, flags)


def prediction_columns(
    table: Table, flags: Mapping[str, str], reserved: set[str], *, outputs: int, level: float | None
) -> PredictionColumns:
    """The columns that the flags name. No pattern matches a `reserved` one.

    `outputs` counts the target's columns, and `level` is any that was asked for intervals.
    """
    form = choose_form(flags)
    typed = [flags[flag] for flag in form.flags]
    if outputs > 1 and not form.takes_several_targets:
        return OutputColumns(form, table, typed, reserved, outputs)
    return form(table, typed, reserved, level)


def reference_columns(main: PredictionColumns, text: str) -> PredictionColumns:
    """A second model's columns, from what was typed for --reference."""
    if isinstance(main, ProbabilityColumns):
        return ProbabilityColumns(main.table, [text], main.reserved)
    if not isinstance(main, MeanAndSd | DrawColumns):
        raise InputError(NO_DISTANCE)

    # Is it MEAN,SD? Each comma is tried, since the names themselves may contain some.
    for comma in re.finditer(",", text):
        mean = text[: comma.start()]
        sd = text[comma.end() :]
        if main.table.has(mean) and main.table.has(sd):
            return MeanAndSd(main.table, [mean, sd], main.reserved)
    reference = DrawColumns(main.table, [text], main.reserved)
    if reference.table is not main.table:
        raise InputError("--reference takes MEAN,SD or one column a draw, not one row a draw.")
    return reference
