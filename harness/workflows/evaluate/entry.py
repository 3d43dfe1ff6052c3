"""`evaluate` in Python: scores and a trust map for predictions made anywhere."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from harness.base.arrays import Array, as_vector
from harness.base.errors import InputError
from harness.base.settings import Settings, given_settings
from harness.base.wording import listed_quoted
from harness.predictives import Predictive
from harness.predictives.interface import require_predictive
from harness.predictives.parts.names import column_names
from harness.predictives.parts.outputs import as_targets
from harness.tabular.features.encoding import encode_inputs
from harness.tabular.features.frames import named_table
from harness.tabular.features.groups_and_time import ties_in_memory
from harness.tabular.features.labels import labels_to_binary, labels_to_positions
from harness.tabular.features.markers import find_markers
from harness.tabular.features.selection import NoInputs
from harness.tabular.predictions import Predictions, prediction_as_inputs
from harness.workflows.evaluate.evaluation import Evaluation, evaluation_of
from harness.workflows.evaluate.matching import matched_to_targets
from harness.workflows.evaluate.saving import save_evaluation
from harness.workflows.evaluate.scored_predictions import ScoredPredictions
from harness.workflows.evaluate.slips import refuse_shuffled_rows

# By the kind of task: how y is read, given the predictive and the label of class 1.
_READ_TARGETS: dict[str, Callable[[Any, Any, Any], Array]] = {
    "regression": lambda y, *_: as_vector(y, "y"),
    "classification": lambda y, _, positive: labels_to_binary(y, positive),
    "several classes": lambda y, predictive, _: labels_to_positions(y, predictive.classes),
    "several outputs": lambda y, predictive, _: as_targets(y, predictive.main_array.shape[1]),
}


def evaluate(
    x: Any,
    y: Any,
    predictive: Predictive,
    *,
    features: Sequence[str] | None = None,
    groups: Any = None,
    time: Any = None,
    positive: Any = None,
    reference: Predictive | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    overwrite: bool = False,
    pdf: bool = False,
    **settings: Any,
) -> Evaluation:
    """Score predictions at held-out inputs, and map where they can be trusted.

    Args:
        x: the inputs: a DataFrame, or an array of shape (points, features). Rows are matched to
            `y` and to the predictions by position. With None, the map is drawn over the
            prediction itself.
        y: the observed targets or labels, shape (points,); for several outputs, (points, outputs).
        predictive: the predictions, such as `Normal(mean, sd)`.
        features: names an array's columns, or selects a DataFrame's.
        groups: marks rows that belong together, such as one customer's: the name of one of x's
            columns, a list of names, or one value a row. By default an id in x is used where the
            errors go together by it; "none" declines that.
        time: orders the rows of a series: a column's name, or one number or date a row. By
            default a date in x, or the rows' order, is used likewise; "none" declines.
        positive: the label that a Bernoulli's p is about, where that is not obvious.
        reference: a second model's predictions, to measure the distance to.
        seed: fixes the randomised ranks of draws.
        out: where to write a run folder with a report. By default nothing is written.
        overwrite: replace a run in `out`.
        pdf: write the figures as PDF too.
        **settings: `leaf_size`, `sides`, `partition`, `alpha`, `level`, `error_rate` and
            `tolerance`, as in docs/trust-maps.md.

    >>> rng = np.random.default_rng(0)
    >>> x, y = rng.random((2000, 2)), rng.normal(0, 2, 2000)
    >>> result = harness.evaluate(x, y, harness.Normal(np.zeros(2000), 1))
    >>> result.verdict, result.reason
    ('rejected', 'intervals 2.0 times too narrow')
    """
    Settings(**given_settings(settings))  # a misspelt setting is refused before any work
    for each in (predictive, *([] if reference is None else [reference])):
        require_predictive(each, "Wrap predictions in")
    parts = {
        "the predictive": predictive,
        "the reference": reference,
        "groups": groups,
        "time": time,
    }
    refuse_shuffled_rows({"x": x, "y": y, **parts})
    predictive = matched_to_targets(predictive, y)
    if reference is not None:
        reference = matched_to_targets(reference, y, like=predictive)
    targets = _READ_TARGETS[predictive.task_kind](y, predictive, positive)
    ties = ties_in_memory(x, groups, time, len(targets))
    table = named_table(x)
    has_inputs = x is not None
    try:
        if has_inputs:
            inputs, encoding, notes = encode_inputs(x, features, ties.columns)
        else:
            inputs, encoding, notes = prediction_as_inputs(predictive, targets)
    except NoInputs as none:
        inputs, encoding, notes = prediction_as_inputs(predictive, targets)
        notes = [*none.selection.notes, *notes]
        has_inputs = False
    are_inputs_chosen = features is not None or table is None
    found = []
    if table is not None:
        if len(table.frame) != len(targets):
            raise InputError(
                "Give the same number of rows everywhere, at least one: "
                f"x has {len(table.frame)}, y has {len(targets)}."
            )
        names = [column.name for column in encoding.columns] if has_inputs else []
        found = find_markers(table, ties.columns, names, are_inputs_chosen=are_inputs_chosen)
    outputs = column_names(y) if targets.ndim > 1 else []
    if len(set(outputs)) < len(outputs):
        raise InputError(f"The columns of y need different names; got {listed_quoted(outputs)}.")
    given = Predictions(
        # Copies, since the caller may go on to change their own arrays.
        x=inputs if table is not None else inputs.copy(order="K"),
        y=targets.copy(),
        target=", ".join(outputs) or str(getattr(y, "name", None) or "y"),
        outputs=outputs,
        predictive=predictive,
        reference=reference,
        encoding=encoding,
        dependence=ties.dependence,
        notes=notes,
        has_inputs=has_inputs,
        are_inputs_chosen=are_inputs_chosen,
        markers=ties.among(found),
        ties=ties,
    )
    scored = ScoredPredictions(given, settings, seed)
    if out is not None:
        arguments = "".join(f", {k}={value!r}" for k, value in {**settings, "seed": seed}.items())
        named = [name for name in ("groups", "time") if parts[name] is not None]
        arguments += "".join(f", {name}=..." for name in named)
        command = f"harness.evaluate(x, y, predictive{arguments})"
        save_evaluation(
            scored, out, Path(out).resolve().name, command, overwrite=overwrite, pdf=pdf
        )
    evaluation = evaluation_of(scored)
    for note in evaluation.notes:
        if note.startswith("Warning: "):  # a script may read the numbers and never the notes
            warnings.warn(note.removeprefix("Warning: "), stacklevel=2)
    return evaluation
