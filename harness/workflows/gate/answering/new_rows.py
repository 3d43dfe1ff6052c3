"""Read what was passed to a gate. A bad row is noted, and stops no other."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import listed_quoted
from harness.predictives import Predictive
from harness.predictives.interface import require_form
from harness.predictives.parts.flaws import stand_ins
from harness.tabular.features.encoding import EncodedRows
from harness.tabular.row_order import refuse_shuffled_rows
from harness.workflows.gate.contents import GateContents

_LARGEST = 1e150  # its square is still finite
_EXTREME = "the prediction is invalid: its numbers are too large or too small to compute with"


@dataclass(frozen=True, kw_only=True)
class NewRows:
    """What was passed to a gate, as the gate has it.

    x: as it was passed, with any columns that are no inputs.
    values: the gate's columns.
    unseen: for each row, words for a cell that is unlike the evaluated ones, or ''.
    unseen_by_column: for each column with such a cell, the rows whose words are about it.
    invalid: for each row, words for what makes its prediction invalid, or ''. Such a row holds
        another row's prediction instead, unless none is valid.
    predictive: before any repair by this gate, with its classes or outputs in the gate's order.
    order: where each of those was in the prediction as it was passed.
    """

    x: object
    values: Array
    unseen: Array
    unseen_by_column: dict[str, Array]
    invalid: Array
    predictive: Predictive
    order: Array

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_invalid(self) -> Array:
        return self.invalid.astype(bool)

    def with_words_of_file(self, invalid: Array) -> "NewRows":
        """A copy with a file's own words for an invalid prediction, which name its column."""
        return replace(self, invalid=np.where(invalid.astype(bool), invalid, self.invalid))

    def with_extreme(self, is_extreme: Array) -> "NewRows":
        """A copy with these rows invalid too, as their numbers are more than floats can carry."""
        is_invalid = self.is_invalid | is_extreme
        rows = stand_ins(is_invalid)
        return replace(
            self,
            invalid=np.where(is_extreme & ~self.is_invalid, _EXTREME, self.invalid),
            values=self.values[rows],
            predictive=self.predictive.take(rows),
        )

    @property
    def index(self) -> pd.Index | None:
        """The index of the DataFrame which held the rows, if any."""
        if isinstance(self.x, pd.DataFrame) and len(self.x) == len(self):
            return self.x.index
        return None


def read_new_rows(gate: GateContents, x: object, given: object, *, strict: bool) -> NewRows:
    """Encode the inputs `x`, and match the `given` prediction to the gate's form.

    Where it is `strict`, a cell or a prediction that is invalid raises InputError.
    """
    given = require_form(given, "A gate also takes the prediction, as")
    if strict:
        given.require_valid()
    unrepaired = gate.form.before_repair(given)
    predictive, order = gate.form.matched(unrepaired, gate.learned.outputs)
    encoded = _inputs(gate, x, given, strict=strict)
    inputs = encoded.x
    if len(inputs) != len(predictive) or not len(inputs):
        raise InputError(
            f"x has {len(inputs)} rows and the predictive has {len(predictive)}; give one "
            f"prediction a row, at least one.{predictive.hint_at_shape(len(inputs))}"
        )
    gate.form.require_comparable_draws(predictive, gate.learned.correction.level)

    invalid = np.full(len(inputs), "", dtype=object)
    for flaw in reversed(predictive.flaws):  # the first has the last word
        invalid[flaw.is_in_row] = f"the prediction is invalid: {flaw.rule}"
    is_invalid = predictive.is_invalid
    if is_invalid.any():
        predictive = predictive.take(stand_ins(is_invalid))
    values = _values(gate, inputs, predictive, is_invalid)
    rows = NewRows(
        x=x,
        values=values,
        unseen=encoded.unseen,
        unseen_by_column=encoded.unseen_by_column,
        invalid=invalid,
        predictive=predictive,
        order=order,
    )

    predicted = values[:, inputs.shape[1] :]
    is_vast = ~(np.abs(predicted).max(axis=1) < _LARGEST)  # or NaN
    if is_vast.any() and not strict:
        return rows.with_extreme(is_vast)
    return rows


def _inputs(gate: GateContents, x: object, given: Predictive, *, strict: bool) -> EncodedRows:
    """The encoded inputs, and what in each row is unlike the evaluated ones."""
    if not gate.encoding:
        none_unseen = np.full(len(given), "", dtype=object)
        return EncodedRows(np.empty((len(given), 0)), none_unseen, unseen_by_column={})
    if x is None:
        names = listed_quoted([column.name for column in gate.encoding.columns])
        raise InputError(f"This gate was made with inputs. Pass them as x: {names}.")
    refuse_shuffled_rows({"x": x, "the predictive": given})
    return gate.encoding.read(x, strict=strict)


def _values(gate: GateContents, inputs: Array, predictive: Predictive, is_invalid: Array) -> Array:
    """The gate's columns, or NaN throughout where no prediction is valid."""
    if is_invalid.all():
        return np.full((len(inputs), len(gate.learned.columns.features)), np.nan)
    with np.errstate(over="ignore", invalid="ignore"):  # such rows are found by their values
        return gate.learned.values(inputs, predictive)
