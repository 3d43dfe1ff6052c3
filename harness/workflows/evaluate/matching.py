"""Match a prediction's named columns to the targets' outputs or classes."""

import pandas as pd

from harness.base.errors import InputError
from harness.base.wording import listed_quoted
from harness.predictives import Categorical, Predictive
from harness.predictives.parts.names import (
    column_names,
    distinguishing_parts,
    order_by_name,
    readings,
)
from harness.tabular.features.frames import as_cells
from harness.tabular.features.labels import class_positions


def matched_to_targets(
    predictive: Predictive, y: object, like: Predictive | None = None
) -> Predictive:
    """The predictive with its outputs in the order of y's columns, or its classes as y spells them.

    A reference is put in the order of the prediction that it is `like`, which has been matched.
    """
    if like is not None and like.task_kind == predictive.task_kind:
        return _in_order_of(predictive, like, column_names(y))
    if isinstance(predictive, Categorical):
        return _matched_classes(predictive, y)
    if predictive.task_kind == "several outputs" and predictive.column_names:
        order = order_by_name(predictive.column_names, column_names(y), whose="those of y")
        return predictive.reordered(order)
    return predictive


def _in_order_of(reference: Predictive, like: Predictive, targets: list[str]) -> Predictive:
    """The reference with its classes or its named outputs in the order that `like` has."""
    if isinstance(reference, Categorical) and isinstance(like, Categorical):
        order = order_by_name(
            reference.classes, like.classes, like.column_names, whose="the model's classes"
        )
    elif reference.column_names:
        order = order_by_name(
            reference.column_names, targets, like.column_names, whose="the model's outputs"
        )
    else:
        return reference
    return reference.reordered(order)


def _matched_classes(predictive: Categorical, y: object) -> Categorical:
    """The predictive with classes that y's labels, or y's columns, can be matched to.

    Columns such as `p_cat` and `p_dog` are read in several ways, and the first that knows all the
    labels is taken.
    """
    cells = as_cells(y, "y")
    if cells.ndim == 2 and cells.shape[1] > 1:  # one 0/1 column a class
        order = order_by_name(predictive.classes, column_names(y), whose="those of y")
        return predictive.reordered(order)
    if not predictive.column_names:
        return predictive

    labels = [str(label) for label in pd.Series(cells.ravel()).dropna().unique()]
    candidates = list(readings(predictive.column_names))
    is_any_numbered = any(
        name.lstrip("-").isdecimal() for name in distinguishing_parts(predictive.column_names)
    )
    if not is_any_numbered:
        # Labels 0, 1, 2, ... beside columns that are named in words count those columns.
        candidates.append([str(position) for position in range(len(predictive.classes))])
    for classes in candidates:
        knows_all_labels = -1 not in class_positions(labels, classes)
        if knows_all_labels:
            return predictive.with_classes(classes)
    raise InputError(
        f"The prediction's columns are {listed_quoted(predictive.column_names)}, but the labels "
        f"of y are {listed_quoted(sorted(labels))}. Name each column after its class; or pass an "
        "array with its labels, as in Categorical(p.to_numpy(), classes=model.classes_)."
    )
