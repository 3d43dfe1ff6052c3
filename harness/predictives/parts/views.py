"""Views: the questions, one number a row, to which every form of prediction is reduced.

A view holds no data. It names arrays among a summary's points.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from harness.base.arrays import Array
from harness.base.records import Record

# One value a point under each name. `y` holds the targets.
Points = dict[str, Array]


def blank_points(count: int) -> Points:
    """Points to fill block by block: each new name starts as an empty array of `count` floats."""
    return defaultdict(lambda: np.empty(count))


@dataclass(frozen=True, kw_only=True)
class View(Record, ABC):
    """One thing about a prediction that the verdicts test.

    subject: begins a reason that is about this view alone.
    is_aside: it is tested like any other, but a region's numbers, such as its bias, come from the
        views that are not.
    is_scanned: the scan searches it for faults.
    must_be_shown: trust needs it shown to be within the tolerance. Otherwise it can only deny it.
    multiplicity: if the data chose it among several views, their number.
    """

    residual_name: ClassVar[str]  # what a figure calls `residual`
    largest_residual: ClassVar[float]  # that a colour scale need tell apart

    subject: str = ""
    is_aside: bool = False
    is_scanned: bool = True
    must_be_shown: bool = True
    multiplicity: float = 1.0

    @abstractmethod
    def residual(self, points: Points) -> Array:
        """One error a point, above 0 where the prediction was too low."""


@dataclass(frozen=True, kw_only=True)
class ScoreView(View):
    """A normal score `z`, which is standard normal where the predictions are calibrated.

    z: NaN in rows that the view says nothing about.
    mean, y: let a bias be stated in the target's units.
    inside: the event "inside the interval", which is then tested too.
    draws: the number of draws among which z is a rank.
    The points need not have the last three arrays.
    """

    residual_name = "error in sds"
    largest_residual = 4.0

    z: str = "z"
    y: str = "y"
    mean: str = "mean"
    inside: str = "inside"
    draws: str = "draws"

    def residual(self, points: Points) -> Array:
        return points[self.z]


@dataclass(frozen=True, kw_only=True)
class EventView(View):
    """An event that `happened` or not, and was predicted with `chance`. `event` names it.

    is_top_label: the event is that the likeliest class is the true one.
    is_among_classes: the event is one class among several, or a pool of them.
    """

    residual_name = "outcome minus its probability"
    largest_residual = 1.0

    event: str
    happened: str
    chance: str
    is_top_label: bool = False
    is_among_classes: bool = False

    def residual(self, points: Points) -> Array:
        return points[self.happened] - points[self.chance]


@dataclass(frozen=True, kw_only=True)
class PairView(ScoreView):
    """The normal score of the standardised sum, or difference, of two outputs.

    `outputs` are their positions and `names` their names. `correlation` names the predicted one.
    """

    outputs: list[int]
    correlation: str
    names: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class LevelView(View):
    """An event with the same claimed probability in every row.

    `happened` is "y lies inside the interval", or "y is at most the quantile". Where the claim
    lets a y on the boundary count either way, `strictly` is the event without the boundary.
    """

    residual_name = "claimed minus observed share"
    largest_residual = 1.0

    level: float
    happened: str
    strictly: str = ""
    is_quantile: bool = False

    def residual(self, points: Points) -> Array:
        return self.level - points[self.happened]


def top_label(y: Array, p: Array) -> tuple[Array, Array]:
    """Whether the likelier class (0 at p = 0.5) is the true one, and its probability."""
    return ((p > 0.5) == (y == 1)).astype(float), np.maximum(p, 1 - p)
