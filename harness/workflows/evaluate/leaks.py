"""Keep what gives the outcome away from being an input.

Regions that are cut along a saved error, or along the target, would all look faulty. A *secret* is
a quantity that is known only with the target, and a *leak* is a column that was computed from one.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from harness.base.arrays import Array
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import Points
from harness.stats.leaks import Secret, follows_exactly, iqr, rounding_of
from harness.tabular.features.leaks import leak_notes, leaking_columns, rows_to_compare
from harness.tabular.predictions import Predictions, prediction_as_inputs

_MOST_OUTPUTS = 8  # whose secrets are looked for
_USUAL_LIMITS = (1.0, 1.645, 1.96, 2.0, 3.0)  # of |z|, in a column that flags covered rows
_COARSEST_ROUNDING = 0.03  # of the errors' interquartile range


def without_leaks(given: Predictions, summary: Summary) -> Predictions:
    """The predictions without the inputs that leak, and with notes that name those.

    Columns that the user chose as inputs stay, with a warning. If no input is left, the map is
    drawn over the prediction.
    """
    if not given.has_inputs:
        return given
    rows = rows_to_compare(len(given.y))
    columns = given.encoding.column_values(given.x[rows])
    leaks = _leaks_among(columns, given, summary.take(rows))
    notes = [*given.notes, *leak_notes(leaks, are_kept=given.are_inputs_chosen)]
    if given.are_inputs_chosen or not leaks:
        return replace(given, notes=notes)

    markers = [marker for marker in given.markers if leaks.keys().isdisjoint(marker.names)]
    if len(leaks) < len(columns):
        x, encoding = given.encoding.without(leaks, given.x)
        return replace(given, x=x, encoding=encoding, markers=markers, notes=notes)

    constants = given.encoding.constants
    x, encoding, notes_on_axes = prediction_as_inputs(given.predictive, given.y, constants)
    notes += notes_on_axes
    return replace(given, x=x, encoding=encoding, has_inputs=False, markers=markers, notes=notes)


def _leaks_among(
    columns: dict[str, Array], given: Predictions, summary: Summary
) -> dict[str, Secret]:
    """The columns that leak, each with its secret. `summary` is of the same rows as they are."""
    outputs = _by_output(summary)
    is_label = given.predictive.task_kind in ("classification", "several classes")
    secrets: list[Secret] = []
    for of_output, points in outputs.items():
        secrets += _secrets(points, of_output, is_label)

    leaks = {}
    for name, secret in leaking_columns(given.encoding, columns, secrets).items():
        # Where y has no noise, it is a function of a real input too. But so is the prediction.
        centres = map(_centre, outputs.values())
        is_real_input = any(follows_exactly(centre, columns[name]) for centre in centres)
        if not is_real_input:
            leaks[name] = secret
    return leaks


def _by_output(summary: Summary) -> dict[str, Points]:
    """Each output's points, under the words that name it in a message, such as " of NO2"."""
    if not summary.outputs:
        return {"": summary.points}
    names = summary.outputs[:_MOST_OUTPUTS]
    return {f" of {name}": summary.of_output(index) for index, name in enumerate(names)}


def _centre(points: Points) -> Array:
    """The point prediction from which a user would compute an error, or 0 if there is none."""
    for name in ("mean", "p", "median"):
        if name in points:
            return points[name]
    with np.errstate(invalid="ignore"):
        if "low" in points:
            return (points["low"] + points["high"]) / 2
        return 0 * points["y"]


def _secrets(points: Points, of_output: str, is_label: bool) -> Iterator[Secret]:
    """One output's secrets: the target, and what people compute from it and the prediction."""
    y = points["y"]
    centre = _centre(points)
    yield Secret.as_written(f"the target{of_output}", y, is_label=is_label)
    for meaning, flags in _flags(points, centre):
        yield Secret(f"{meaning}{of_output}", flags * 1.0, is_label=True)

    with np.errstate(all="ignore"):
        errors = _errors(points, centre, is_label)
        spread = iqr(y - np.where(np.isfinite(centre), centre, 0))
    # An error was most likely computed before its two parts were rounded for the file.
    rounding_steps = rounding_of(y) + rounding_of(centre)
    rounding = min(rounding_steps / spread, _COARSEST_ROUNDING) if spread > 0 else 0.0
    may_swap = bool((centre != centre[0]).any())
    for meaning, values in errors:
        yield Secret(f"{meaning}{of_output}", values, rounding, may_swap=may_swap)


def _flags(points: Points, centre: Array) -> Iterator[tuple[str, Array]]:
    """The usual ways to flag the rows that were predicted well, each with its meaning."""
    if "inside" in points:
        yield "the coverage", points["inside"]
    if "right" in points:
        yield "the accuracy", points["right"]
    if "z" in points:
        for limit in _USUAL_LIMITS:
            yield "the coverage", abs(points["z"]) <= limit
    if "p" in points:
        yield "the accuracy", (centre > 0.5) == (points["y"] == 1)


def _errors(points: Points, centre: Array, is_label: bool) -> list[tuple[str, Array]]:
    """The usual measures of a row's error, each with its meaning.

    Any function of one of these that keeps or reverses its order is found with it.
    """
    y = points["y"]
    signed = [("error", y - centre)]
    target = []  # with its sign it is a secret of its own, so only its size is added here
    if not is_label:
        for divisor in (y, abs(y), centre, abs(centre), abs(y) + abs(centre)):
            signed.append(("relative error", (y - centre) / divisor))
        target.append(("target", y))
    standardised = [("standardised error", points["z"])] if "z" in points else []

    errors = []
    for name, values in signed + standardised:
        errors.append((f"the {name}", values))
    for name, values in signed + target + standardised:
        errors.append((f"the absolute {name}", abs(values)))
    for name in ("nll", "crps"):
        if name in points:
            errors.append(("the score", points[name]))
    return errors
