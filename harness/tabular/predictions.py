"""A file of inputs, targets and predictions that were made anywhere, for `evaluate`."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import listed, listed_quoted, quoted
from harness.predictives import Predictive
from harness.stats.dependence import Dependence
from harness.stats.markers import Marker
from harness.tabular.features.constants import Constant
from harness.tabular.features.encoding import Encoding, encode_inputs
from harness.tabular.features.groups_and_time import GivenTies, read_ties
from harness.tabular.features.labels import other_class
from harness.tabular.features.markers import find_markers
from harness.tabular.features.patterns import match_columns
from harness.tabular.features.selection import NoInputs, find_columns
from harness.tabular.features.target import encode_features, rows_with_target
from harness.tabular.files.reader import read_table
from harness.tabular.files.table import Table
from harness.tabular.forms import (
    choose_form,
    in_order_of_targets,
    prediction_columns,
    reference_columns,
)
from harness.tabular.forms.interface import PredictionColumns
from harness.tabular.forms.saved import SavedColumns


@dataclass(frozen=True, kw_only=True, eq=False)
class Predictions:
    """The rows to evaluate, from a file or from memory.

    x: shape (rows, features), with NaN where a number is missing.
    y: shape (rows,), or (rows, outputs) for several.
    targets: the columns that held y. One-hot labels have several.
    reference: a second model's predictive.
    encoding: how the user's columns became x.
    lines, line_word: each row's number in a file, and what that counts: 'line' or 'row'.
    outputs: the names of several targets.
    has_inputs: if not, x describes the prediction instead.
    saved_columns: where a file held the prediction.
    are_inputs_chosen: the user named them, or gave an array, so none may be left out.
    markers: the ids, labels and dates that came with the rows.
    ties: what the user said of groups and time. `dependence` may hold more.
    positive, negative: the label of class 1 if the user named it, and then that of class 0.
    """

    x: Array
    y: Array
    targets: list[str]
    predictive: Predictive
    reference: Predictive | None
    encoding: Encoding
    dependence: Dependence
    notes: list[str]
    lines: Array | None = None
    line_word: str = ""
    outputs: Sequence[str] = ()
    has_inputs: bool = True
    saved_columns: SavedColumns | None = None
    are_inputs_chosen: bool = False
    markers: Sequence[Marker] = ()
    ties: GivenTies = field(default_factory=GivenTies)
    positive: str | None = None
    negative: str | None = None

    def __post_init__(self) -> None:
        counts = {"x": len(self.x), "y": len(self.y), "the predictive": len(self.predictive)}
        if self.reference is not None:
            counts["the reference"] = len(self.reference)
            if self.reference.task_kind != self.predictive.task_kind:
                raise InputError("The reference must predict the same kind of target as the model.")
        if len(set(counts.values())) > 1 or not len(self.y):
            rows = ", ".join(f"{name} has {count}" for name, count in counts.items())
            hint = self.predictive.hint_at_shape(len(self.y))
            raise InputError(
                f"Give the same number of rows everywhere, at least one: {rows}.{hint}"
            )

    @property
    def target(self) -> str:
        """One name for all the targets."""
        return ", ".join(self.targets)


def load_predictions(
    path: str | os.PathLike[str],
    *,
    target: str,
    features: Sequence[str] | None = None,
    groups: Sequence[str] | None = None,
    time: str | None = None,
    reference: str | None = None,
    positive: str | None = None,
    level: float | None = None,
    file_encoding: str | None = None,
    **flags: str | None,
) -> Predictions:
    """Read the rows of a file that have a target. The arguments are the flags of `evaluate`.

    `flags` name the prediction's columns in one of the `FILE_FORMS`, such as mean= and sd=.
    """
    given_flags = {flag: text for flag, text in flags.items() if text is not None}
    choose_form(given_flags)  # refuses a wrong set of flags before the file is read
    if positive is not None and "probability" not in given_flags:
        raise InputError("--positive names the class of --probability. Give both, or drop it.")

    # Find the columns of the target, of the model and of any reference.
    table = read_table(path, file_encoding)
    targets = match_columns(table, target, reserved=(), one_family=False)
    target_name = ", ".join(targets)
    given_flags = in_order_of_targets(given_flags, targets)
    reserved = {*targets, *find_columns(table, features or ())}
    main = prediction_columns(table, given_flags, reserved, outputs=len(targets), level=level)
    models = [main]
    if reference is not None:
        models.append(reference_columns(main, reference))
    taken = _taken_columns(models, targets)

    # Read them. Every prediction is checked, even in a row that has no target.
    values = [model.read() for model in models]
    y, notes = main.read_target(targets, positive)
    table, has_target = rows_with_target(main.table, target_name, y)
    y = y[has_target]
    predictives = []
    for model, model_values in zip(models, values, strict=True):
        predictives.append(model.predictive(model_values[has_target]))
        notes += model.notes

    # Set aside the other columns that are no inputs.
    are_inputs_chosen = features is not None
    if not are_inputs_chosen:
        for name in main.complements(values[0]):
            if name not in taken:
                taken.append(name)
                notes.append(f"Left out {quoted(name)}: it is the other class's probability.")
    ties = read_ties(table, groups, time)
    taken += ties.columns

    # The rest are inputs or markers.
    try:
        x, encoding, input_notes = encode_features(table, targets, features, taken)
        input_names = [column.name for column in encoding.columns]
    except NoInputs as error:
        notes += error.selection.notes
        constants = error.selection.constants
        x, encoding, input_notes = prediction_as_inputs(predictives[0], y, constants)
        input_names = []
    markers = find_markers(
        table, [*targets, *taken], input_names, are_inputs_chosen=are_inputs_chosen
    )

    return Predictions(
        x=x,
        y=y,
        targets=targets,
        predictive=predictives[0],
        reference=None if reference is None else predictives[1],
        encoding=encoding,
        dependence=ties.dependence,
        notes=table.notes + notes + input_notes,
        lines=table.lines,
        line_word=table.unit,
        outputs=targets if y.ndim > 1 else (),
        has_inputs=bool(input_names),
        saved_columns=SavedColumns(given_flags, main.names),
        are_inputs_chosen=are_inputs_chosen,
        markers=ties.among(markers),
        ties=ties,
        positive=positive,
        negative=None if positive is None else other_class(main.table, target_name, positive),
    )


def prediction_as_inputs(
    predictive: Predictive, y: Array, constants: Sequence[Constant] = ()
) -> tuple[Array, Encoding, list[str]]:
    """An x that describes the prediction itself, its encoding, and a note that says so.

    The map is drawn over it where there are no inputs. `constants` are the table's.
    """
    with np.errstate(over="ignore", invalid="ignore"):  # what overflows is refused below
        columns = predictive.coordinates(predictive.as_targets(y))
    x, encoding, _ = encode_inputs(columns, list(columns))
    encoding = replace(encoding, constants=tuple(constants))
    note = f"There is no usable input, so the map is over the prediction: {listed(list(columns))}."
    return x, encoding, [note]


def predictive_in(
    table: Table, flags: Mapping[str, str], targets: list[str], outputs: int
) -> Predictive:
    """The prediction in new rows, which need not have the `targets`. A row may be invalid."""
    columns = prediction_columns(table, flags, set(targets), outputs=outputs, level=None)
    if columns.table is not table:
        raise InputError("A lookup takes one row a forecast. Give the quantiles as columns.")
    values, _ = columns.read_each_row()
    return columns.predictive(values)


def _taken_columns(models: list[PredictionColumns], targets: list[str]) -> list[str]:
    """The names of the models' columns, which may not be a target's or each other's."""
    taken = [name for model in models for name in model.names]
    for name in targets:
        if name in taken:
            raise InputError(
                f"{quoted(name)} is the target, so it cannot be a prediction too. "
                "Name the column of observed values with --target."
            )

    # Two models may well share a column of means or of sds, which take a flag each.
    shared = [name for name, count in Counter(taken).items() if count > 1]
    if shared and any(len(model.flags) == 1 for model in models):
        raise InputError(
            f"The prediction and the reference both match {listed_quoted(shared)}. "
            "Narrow the patterns so that each column belongs to one."
        )
    return taken
