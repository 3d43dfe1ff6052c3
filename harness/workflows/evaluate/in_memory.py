"""What `evaluate` was handed in Python, in the form that a file of predictions is read into."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from numpy.typing import ArrayLike

from harness.base.arrays import Array, as_vector
from harness.base.errors import InputError
from harness.base.wording import listed_quoted
from harness.predictives import Categorical, Predictive
from harness.predictives.parts.names import column_names
from harness.predictives.parts.outputs import as_targets
from harness.tabular.features.encoding import Encoding, encode_inputs
from harness.tabular.features.frames import named_table
from harness.tabular.features.groups_and_time import GivenTies, ties_in_memory
from harness.tabular.features.labels import (
    labels_to_binary,
    labels_to_positions,
    other_class_in_memory,
)
from harness.tabular.features.markers import find_markers
from harness.tabular.features.selection import NoInputs
from harness.tabular.predictions import Predictions, prediction_as_inputs
from harness.tabular.row_order import refuse_shuffled_rows
from harness.workflows.evaluate.matching import matched_to_targets


class _Inputs(NamedTuple):
    """What the map is drawn over."""

    x: Array  # (points, features)
    encoding: Encoding
    notes: list[str]
    are_the_users: bool  # or else they are the prediction's own coordinates


def predictions_in_memory(
    x: object,
    y: ArrayLike,
    predictive: Predictive,
    *,
    features: Sequence[str] | None,
    groups: object,
    time: object,
    positive: object,
    reference: Predictive | None,
) -> Predictions:
    """Check and read `evaluate`'s arguments. The result shares no array with the caller."""
    predictions = {"the predictive": predictive, "the reference": reference}
    refuse_shuffled_rows({"x": x, "y": y, **predictions, "groups": groups, "time": time})

    predictive = matched_to_targets(predictive, y)
    if reference is not None:
        reference = matched_to_targets(reference, y, like=predictive)
    targets = _read_targets(y, predictive, positive).copy()
    outputs = column_names(y) if targets.ndim > 1 else []
    if len(set(outputs)) < len(outputs):
        raise InputError(f"The columns of y need different names; got {listed_quoted(outputs)}.")

    table = named_table(x)
    if table is not None and len(table.frame) not in (0, len(targets)):
        raise InputError(
            "Give the same number of rows everywhere, at least one: "
            f"x has {len(table.frame)}, y has {len(targets)}."
        )
    table_or_array = x if table is None else table
    ties = ties_in_memory(table_or_array, groups, time, len(targets))
    inputs = _inputs(table_or_array, features, ties, predictive, targets)

    has_named_class = positive is not None and predictive.task_kind == "classification"
    given = Predictions(
        x=inputs.x.copy(order="F") if table is None else inputs.x,  # it is read by columns
        y=targets,
        targets=outputs or [str(getattr(y, "name", None) or "y")],
        outputs=outputs,
        predictive=predictive,
        reference=reference,
        encoding=inputs.encoding,
        dependence=ties.dependence,
        notes=inputs.notes,
        has_inputs=inputs.are_the_users,
        are_inputs_chosen=features is not None or table is None,
        markers=ties.among([]),
        ties=ties,
        positive=None if positive is None else str(positive),
        negative=other_class_in_memory(y, positive) if has_named_class else None,
    )
    if table is None:
        return given

    # Only a table with names can have ids, labels and dates beside its inputs.
    names = [column.name for column in inputs.encoding.columns] if inputs.are_the_users else []
    found = find_markers(table, ties.columns, names, are_inputs_chosen=given.are_inputs_chosen)
    return replace(given, markers=ties.among(found))


def _read_targets(y: ArrayLike, predictive: Predictive, positive: object) -> Array:
    """y as numbers, in the way that the kind of prediction asks. `positive` is class 1's label."""
    if predictive.task_kind == "classification":
        return labels_to_binary(y, positive, *predictive.column_names)
    if isinstance(predictive, Categorical):
        return labels_to_positions(y, predictive.classes)
    if predictive.task_kind == "several outputs":
        return as_targets(y, outputs=predictive.main_array.shape[1])
    return as_vector(y, "y")


def _inputs(
    x: object, features: Sequence[str] | None, ties: GivenTies, predictive: Predictive, y: Array
) -> _Inputs:
    """The user's inputs, encoded; or, where there are none, the prediction's coordinates."""
    notes_on_columns: list[str] = []
    if x is not None:
        try:
            encoded, encoding, notes = encode_inputs(x, features, ties.columns)
            return _Inputs(encoded, encoding, notes, are_the_users=True)
        except NoInputs as refusal:
            notes_on_columns = refusal.selection.notes
    coordinates, encoding, notes = prediction_as_inputs(predictive, y)
    return _Inputs(coordinates, encoding, [*notes_on_columns, *notes], are_the_users=False)
