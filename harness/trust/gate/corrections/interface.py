"""What the gate needs of a correction: it learns a prediction's faults, and repairs them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.base.arrays import Array
from harness.base.records import Record
from harness.base.settings import Settings
from harness.predictives import Predictive
from harness.predictives.parts.repairs import TargetValues
from harness.trust.gate.learner.model import LearningRows

DIRECTIONS = ("too narrow", "too wide", "too high", "too low")
TOO_NARROW, TOO_WIDE, TOO_HIGH, TOO_LOW = range(len(DIRECTIONS))
SHIFTS = (TOO_HIGH, TOO_LOW)


@dataclass(frozen=True, kw_only=True)
class Estimates:
    """How far off a prediction is thought to be. Each array has one row a point.

    axes: signed sizes of its faults, where the tolerance is 1. The regions are cut along them.
    size: of the gravest fault, which the rest describes.
    subject: the position of the output, or of the event, that has it.
    direction: a position in `DIRECTIONS`.
    bias: prediction minus truth, in the target's units or as a probability.
    sd_ratio: the errors' spread over the predicted one. NaN for classes.
    rate: how often the event happens, or the interval holds. NaN where there is none.
    """

    axes: Array
    size: Array
    subject: Array
    direction: Array
    bias: Array
    sd_ratio: Array
    rate: Array

    @classmethod
    def gravest(cls, rivals: Sequence["Estimates"]) -> "Estimates":
        """In each row, the estimate with the largest fault. It keeps the axes of all.

        The rivals are those of several outputs, events or learners.
        """
        if len(rivals) == 1:
            return rivals[0]
        winner = np.argmax([rival.size for rival in rivals], axis=0)
        rows = np.arange(len(winner))
        chosen = {}
        for name in vars(rivals[0]).keys() - {"axes"}:
            of_all = np.array([getattr(rival, name) for rival in rivals])
            chosen[name] = of_all[winner, rows]
        return cls(axes=np.hstack([rival.axes for rival in rivals]), **chosen)


@dataclass(frozen=True, eq=False, kw_only=True)
class Correction(Record, ABC):
    """The learned faults of one model's predictions, and the repair that takes them out.

    It is made in two steps: `learned` on some rows, then `calibrated` on others. In its methods,
    `x` is (rows, columns), and holds the normal scores of the inputs and of `columns`.
    """

    target: list[TargetValues]  # one an output
    level: float
    tolerance: float

    @classmethod
    @abstractmethod
    def columns(
        cls,
        predictive: Predictive,
        target: Sequence[TargetValues],
        outputs: Sequence[str],
    ) -> dict[str, Array]:
        """The numbers that describe each row's prediction to the learner, by name."""

    @classmethod
    def chance_variances(cls, predictive: Predictive) -> Array | float:
        """How much each of those columns varies by chance alone."""
        return 0.0

    @classmethod
    @abstractmethod
    def learned(
        cls,
        rows: LearningRows,
        predictive: Predictive,
        y: Array,
        target: list[TargetValues],
        settings: Settings,
        seed: int,
    ) -> Self:
        """Learn the faults of `predictive` against `y`. It must be `calibrated` to repair."""

    @property
    @abstractmethod
    def is_local(self) -> bool:
        """Whether any fault was found to vary with the inputs or the prediction."""

    @property
    def repairs_locally(self) -> bool:
        """Whether the repair differs from row to row, or is one overall correction."""
        return self.is_local

    @property
    def repairs_shape(self) -> bool:
        """Whether the repair gives the errors another skew or other tails than a normal's."""
        return False

    @property
    def shows_fault_of_shape(self) -> bool:
        """Whether held-out rows show that beyond chance, so that it alone calls for a repair."""
        return False

    @abstractmethod
    def estimate(self, x: Array, predictive: Predictive) -> Estimates:
        """How far off each row's prediction is thought to be."""

    def calibrated(self, rows: LearningRows, predictive: Predictive, y: Array, seed: int) -> Self:
        """A copy whose repair is made exact on these rows, which taught the learner nothing."""
        return self

    @abstractmethod
    def repair(self, x: Array, predictive: Predictive) -> Predictive:
        """The prediction with its faults taken out."""

    def within_range(self, predictive: Predictive) -> Predictive:
        """The prediction kept to the target's range. Even a gate that repairs nothing does this."""
        return predictive
