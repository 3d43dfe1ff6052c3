"""Pass new rows through a gate: judge them as the model made them, or repair and judge them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.predictives import Predictive
from harness.workflows.gate.answering.answers import Answers
from harness.workflows.gate.answering.new_rows import NewRows
from harness.workflows.gate.contents import GateContents

_MIXING = 0x9E3779B97F4A7C15  # odd, and with well-spread bits: 2⁶⁴ over the golden ratio


@dataclass(frozen=True)
class Served:
    """The repaired prediction in the gate's order, and the `answers` about it.

    Its numbers mean nothing in a row that `is_invalid`, and there is none if all rows are.
    """

    repaired: Predictive | None
    answers: Answers
    is_invalid: Array


class Server:
    """Answers new rows with one gate, for `Gate` and for the `lookup` command alike."""

    def __init__(self, gate: GateContents) -> None:
        self._gate = gate

    @property
    def can_judge_repair(self) -> bool:
        """False only for a version-1 gate that repairs, which holds no verdicts on the result."""
        return self._gate.repair_check is not None or not self._gate.learned.repairs

    def judged(self, rows: NewRows) -> Answers:
        """The answers about the prediction as the model made it."""
        answers = Answers(self._gate, rows)
        if not rows.is_invalid.all():
            answers.add_of_model(self._gate.learned.decide(rows.values, rows.predictive))
        return answers

    def served(self, rows: NewRows) -> Served:
        """The repaired prediction, with the answers about it."""
        learned = self._gate.learned
        check = self._gate.repair_check
        if not self.can_judge_repair:
            raise InputError(
                "This gate is from an earlier release, and holds no verdicts on its repaired "
                "predictions. Make it again from held-out rows, with evaluate --gate or "
                "Evaluation.gate(). Until then, `repair` works, and so does `lookup` of the "
                "model's own prediction."
            )
        if rows.is_invalid.all():
            return Served(None, self.judged(rows), rows.is_invalid)
        if check is None:
            in_range = learned.repaired(rows.values, rows.predictive)
            return Served(in_range, self.judged(rows), rows.is_invalid)

        with np.errstate(invalid="ignore", divide="ignore"):  # such rows have flaws
            repaired_rows = learned.repaired_rows(rows.values, rows.predictive)
        if repaired_rows.repaired.flaws:  # as where a tiny sd was rounded to 0
            return self.served(rows.with_extreme(repaired_rows.repaired.is_invalid))
        answers = Answers(self._gate, rows)
        answers.add_of_repair(check.decide(learned, repaired_rows))
        return Served(repaired_rows.repaired, answers, rows.is_invalid)

    def stamps(self, rows: NewRows) -> Array:
        """A hash of this gate and of each row's inputs, by which it knows its own repairs."""
        inputs = rows.values[:, : len(self._gate.learned.columns.inputs)]
        filled = self._gate.learned.columns.filled(inputs + 0.0)  # adding 0 turns -0 into 0
        with np.errstate(over="ignore"):  # single precision, since they may come back in that
            bits = filled.astype(np.float32).view(np.uint32)
        weights = np.cumprod(np.full(bits.shape[1], _MIXING, dtype=np.uint64))
        return bits.astype(np.uint64) @ weights + self._own_stamp

    @cached_property
    def _own_stamp(self) -> np.uint64:
        """60 bits of the correction's hash."""
        return np.uint64(int(self._gate.learned.correction.digest()[:15], 16))
