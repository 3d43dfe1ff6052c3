"""The ways in which predictions can be off in a set of points.

The tests in `evidence/` name them, and `results/trust/reasons.py` puts them into words.
"""

from dataclasses import dataclass
from typing import Literal

from harness.base.records import Record


@dataclass(frozen=True)
class Bias(Record):
    """The predictions are too high or too low.

    `error` is the mean of prediction − y in the target's units; `mean_z` has the other sign.
    """

    error: float
    mean_z: float


@dataclass(frozen=True)
class WrongSpread(Record):
    """The errors are `ratio` times as wide as predicted, or more where the estimate `is_capped`."""

    ratio: float
    is_capped: bool


@dataclass(frozen=True)
class WrongRate(Record):
    """An event happens at another rate than predicted. Its `EventView` gives the other fields."""

    event: str
    predicted: float
    observed: float
    is_among_classes: bool


@dataclass(frozen=True)
class WrongConfidence(Record):
    """The likelier outcome had a mean probability of `sure`, and came true in a share `right`."""

    is_overconfident: bool
    sure: float
    right: float
    event: str = ""  # where it is not the obvious one


@dataclass(frozen=True)
class WrongShape(Record):
    """The errors' mean and spread do not explain how often they miss. `shape` says what does."""

    shape: Literal["heavy tails", "light tails", "skewed up", "skewed down"]


@dataclass(frozen=True)
class FewRows(Record):
    """Just `count` rows account for most of the fault."""

    count: int


@dataclass(frozen=True)
class RuledOut(Record):
    """In `count` rows, the outcome had been given probability 0."""

    count: int


@dataclass(frozen=True)
class WrongShare(Record):
    """An interval holds, or a quantile lies above, another share of the targets than its level."""

    level: float
    observed: float
    is_quantile: bool


@dataclass(frozen=True)
class WrongCorrelation(Record):
    """The errors of two `outputs`, given by name, go together more or less than predicted."""

    outputs: list[str]
    predicted: float
    observed: float


Fault = (
    Bias
    | WrongSpread
    | WrongShape
    | WrongRate
    | WrongConfidence
    | WrongShare
    | WrongCorrelation
    | FewRows
    | RuledOut
)
