"""What the gate needs of a correction."""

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
    def gravest(cls, each: Sequence["Estimates"]) -> "Estimates":
        """Of several outputs or events, with the axes of all."""
        if len(each) == 1:
            return each[0]
        chosen = np.argmax([one.size for one in each], axis=0), np.arange(len(each[0].size))
        names = vars(each[0]).keys() - {"axes"}
        fields = {name: np.array([vars(one)[name] for one in each])[chosen] for name in names}
        return cls(axes=np.hstack([one.axes for one in each]), **fields)


@dataclass(frozen=True, eq=False, kw_only=True)
class Correction(Record, ABC):
    """In its methods, `x` holds the normal scores of the inputs and of `columns`."""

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
        """What describes the prediction to the learner."""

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
    ) -> Self: ...

    @property
    @abstractmethod
    def is_local(self) -> bool:
        """Whether any fault was found to vary with the inputs or the prediction."""

    @property
    def repairs_locally(self) -> bool:
        return self.is_local

    @property
    def mends_shape(self) -> bool:
        """Whether the repair gives the errors another skew or other tails than a normal's."""
        return False

    @property
    def shows_fault_of_shape(self) -> bool:
        """Whether held-out rows show that beyond chance, so that it alone calls for a repair."""
        return False

    @abstractmethod
    def estimate(self, x: Array, predictive: Predictive) -> Estimates: ...

    def calibrated(self, rows: LearningRows, predictive: Predictive, y: Array, seed: int) -> Self:
        """With the repair made exact on rows that taught the learner nothing."""
        return self

    @abstractmethod
    def repair(self, x: Array, predictive: Predictive) -> Predictive: ...

    def within_range(self, predictive: Predictive) -> Predictive:
        """With no quantile beyond the target's range. Even a gate that mends nothing does this."""
        return predictive
