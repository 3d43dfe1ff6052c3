"""Columns that hold probabilities of classes, or their logits."""

import contextlib
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import listed_quoted, quoted
from harness.predictives import Bernoulli, Categorical, Predictive
from harness.predictives.bernoulli import ROUNDING, are_classes, rounding_slack
from harness.tabular.features.columns import read_indicator, require_numbers
from harness.tabular.features.labels import (
    class_numbers,
    class_positions,
    indicate,
    is_one_hot,
    positive_key,
    read_all_classes,
    read_two_classes,
    require_fitting_name,
)
from harness.tabular.features.patterns import match_columns
from harness.tabular.files.spelling import label_key
from harness.tabular.forms.interface import PredictionColumns
from harness.tabular.forms.pairing import pair_by_name, pairing_note, stems_of

# How far p and 1 − p may miss a sum of 1: enough for each to be rounded to two decimals.
_COMPLEMENT_SLACK = 0.011
# Logits are taken for probabilities if so many rows all sum to 1, within this slack.
_FEWEST_ROWS_SUMMED = 3
_SUM_SLACK = 0.03
_SMALLEST_PROBABILITY = 1e-300  # stands for 0, so that its logit is finite


class ProbabilityColumns(PredictionColumns):
    """The probability of class 1 out of two: one column, or one for each draw of it."""

    flags = ("probability",)
    rule = "Every probability must be a number from 0 to 1"

    def predictive(self, values: Array) -> Predictive:
        if len(self.names) > 1 and are_classes(values):
            raise InputError(
                f"Columns {listed_quoted(self.names)} sum to 1, so they are classes, not draws. "
                "Use --probabilities, or give --probability the column of one class."
            )
        self._note_draws()
        return Bernoulli(values)

    def cells(self, predictive: Predictive) -> dict[str, Array]:
        is_mean_of_draws = predictive.main_array.ndim == 1 and len(self.names) > 1
        if is_mean_of_draws:
            return {"p": predictive.main_array}
        return super().cells(predictive)

    def read_target(self, targets: list[str], positive: str | None) -> tuple[Array, list[str]]:
        (target,) = targets
        labels = read_two_classes(self.table, target)
        key = positive_key(labels.levels, positive, target)
        if positive is None and len(self.names) == 1:
            require_fitting_name(self.names[0], labels.levels, key)
        shown = next((level for level in labels.levels if label_key(level) == key), key)
        note = f"The probability is that of {quoted(target)} being {quoted(shown)}."
        return indicate(labels, key), [*labels.notes, note]

    def complements(self, values: Array) -> list[str]:
        """The columns that hold 1 - p, as the output of `predict_proba` has one."""
        if len(self.names) != 1:
            return []
        found = []
        for name in set(self.table.names) - self.reserved:
            with contextlib.suppress(InputError):  # it holds no numbers
                sums = require_numbers(self.table, name) + values[:, 0]
                if np.allclose(sums, 1, atol=_COMPLEMENT_SLACK):
                    found.append(name)
        return sorted(found)

    def _is_valid(self, values: Array) -> Array:
        return _is_probability(values)


class ClassColumns(PredictionColumns):
    """One column a class. The target is a column of labels, or one 0/1 column a class."""

    flags: ClassVar[tuple[str, ...]] = ("probabilities",)
    rule = "Every probability must be a number from 0 to 1 (for logits, use --logits)"
    takes_several_targets = True
    classes: list[str]  # one a column: guessed from the names, until `read_target` sees the labels

    def predictive(self, values: Array) -> Predictive:
        return Categorical(values, self.classes)

    def read(self) -> Array:
        values = super().read()
        self._check_rows(values)
        return values

    def read_target(self, targets: list[str], positive: str | None) -> tuple[Array, list[str]]:
        if len(targets) > 1:
            return self._read_indicators(targets)
        target = targets[0]

        # In p_cat and p_car the shared beginning is p_ca, so only the labels can tell the names.
        readings = list(stems_of(self.names))
        possible_classes = {stem for stems in readings for stem in stems}
        labels = read_all_classes(self.table, target, known=possible_classes)
        for classes in readings:
            has_every_label = -1 not in class_positions(labels.levels, classes)
            if has_every_label:
                self.classes = classes
                break

        cure = "Name each column after its class, as in p_cat and p_dog."
        y = class_numbers(self.table, target, labels, self.classes, cure)
        return y, [*labels.notes, f"The classes are {listed_quoted(self.classes)}."]

    def _read_indicators(self, targets: list[str]) -> tuple[Array, list[str]]:
        """As `read_target`, for one 0/1 column a class."""
        if len(targets) != len(self.names):
            raise InputError(
                f"There are {len(self.names)} classes and {len(targets)} target columns. Give one "
                "column of labels, or one 0/1 column for each class."
            )
        column_of_target = pair_by_name(targets, self.names, self.flags[0])
        if column_of_target:  # put the targets into the columns' order
            targets = [targets[index] for index in np.argsort(column_of_target)]

        indicators = np.column_stack([read_indicator(self.table, name) for name in targets])
        is_missing = np.isnan(indicators).all(axis=1)
        is_valid = is_one_hot(indicators) | is_missing
        if not is_valid.all():
            raise InputError(
                f"Of {listed_quoted(targets)}, one must be 1 and the others 0, but in "
                f"{self.table.place(int(is_valid.argmin()))} they are not. Correct that row."
            )

        y = np.where(is_missing, np.nan, indicators.argmax(axis=1))
        return y, [pairing_note(self.names, targets)]

    def _find(self, typed: Sequence[str]) -> list[str]:
        names = match_columns(self.table, typed[0], self.reserved, one_family=False)
        if len(names) < 2:
            raise InputError(
                f"--{self.flags[0]} takes one column for each class, but only {quoted(names[0])} "
                "matches. Give a pattern such as 'p_*'; for one class's column, use --probability."
            )
        self.classes = next(stems_of(names))
        return names

    def _is_valid(self, values: Array) -> Array:
        return _is_probability(values)

    def _check_rows(self, values: Array) -> None:
        """Refuse rows that do not sum to 1."""
        sums = values.sum(axis=1)
        is_wrong = np.abs(sums - 1) > rounding_slack(len(self.names))
        if is_wrong.any():
            row = int(np.argmax(is_wrong))
            raise InputError(
                f"The probabilities of each row must sum to 1, but in {self.table.place(row)} "
                f"{listed_quoted(self.names)} sum to {sums[row]:.4g}. Give one column for "
                "every class, and no other."
            )


class LogitColumns(ClassColumns):
    """As `ClassColumns`, but with the logarithms of the probabilities, up to a constant a row."""

    flags = ("logits",)
    rule = "Every logit must be a number, or -inf for a class that is ruled out"

    def predictive(self, values: Array) -> Predictive:
        return Categorical.from_logits(values, self.classes)

    def read_each_row(self) -> tuple[Array, Array]:
        values, faults = super().read_each_row()
        self._check_rows(values[np.isfinite(values).all(axis=1)])  # a fault of the whole file
        return values, faults

    def cells(self, predictive: Predictive) -> dict[str, Array]:
        return {
            name: np.log(np.maximum(probability, _SMALLEST_PROBABILITY))
            for name, probability in super().cells(predictive).items()
        }

    def _is_valid(self, values: Array) -> Array:
        allows_some_class = (values > -np.inf).any(axis=1, keepdims=True)
        return (values < np.inf) & allows_some_class

    def _check_rows(self, values: Array) -> None:
        """Refuse probabilities that were given as logits."""
        sums = values.sum(axis=1)
        if len(sums) < _FEWEST_ROWS_SUMMED:
            return
        if abs(sums[0] - 1) < _SUM_SLACK and np.ptp(sums) < _SUM_SLACK:
            raise InputError(
                f"{listed_quoted(self.names)} sum to 1 in every row, so they are probabilities, "
                "not logits. Use --probabilities."
            )


def _is_probability(values: Array) -> Array:
    return (values >= -ROUNDING) & (values <= 1 + ROUNDING)
