"""What is kept of a prediction once it has met its targets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtri

from harness.base.arrays import Array, join_columns
from harness.base.records import Record
from harness.predictives.parts.distances import CompactPrediction
from harness.predictives.parts.views import EventView, PairView, Points, ScoreView, View

# The names of the arrays that do not depend on the targets, of one output or of output `:i`.
_OF_PREDICTION = re.compile(
    r"(mean|median|sd|low|high|p|p_sd|p_low|p_high|p_class_\d+|confidence|predicted( \w+)?"
    r"|epistemic|aleatoric)(:\d+)?"
)


@dataclass(frozen=True, eq=False)
class Summary(Record):
    """All that the metrics, the verdicts and the figures need of a prediction.

    points: flat arrays by name. A metric applies wherever the arrays that it names are here.
    views: what the verdicts test.
    compact: what the distance to another prediction needs, where that was asked for.
    axes: what the scan looks along besides the inputs: for each label, the name of an array.
    notes: doubts about the prediction as it was handed over.
    outputs: the names of several outputs. The arrays of output i end in `:i`.
    """

    points: Points
    views: list[View]
    compact: CompactPrediction | None = None
    axes: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)

    def with_output_names(self, names: Sequence[str]) -> "Summary":
        """With the outputs' `names` in its words, which hold `{0}`, `{1}`, ... until then."""
        y = self.points["y"]
        if y.ndim == 1:
            return self
        names = list(names) or [f"y{index + 1}" for index in range(y.shape[1])]
        views = [_with_output_names(view, names) for view in self.views]
        axes = {label.format(*names): name for label, name in self.axes.items()}
        return replace(self, views=views, axes=axes, outputs=names)

    def of_output(self, index: int) -> Points:
        """One output's arrays, under their plain names."""
        suffix = f":{index}"
        return {
            name.removesuffix(suffix): values
            for name, values in self.points.items()
            if name.endswith(suffix)
        }

    def with_points(self, further: Points) -> "Summary":
        """With arrays that the prediction alone does not give."""
        return replace(self, points=self.points | further)

    def distance(self, other: "Summary") -> Array | None:
        """The 1-Wasserstein distance at each point. None unless both have kept `compact`."""
        if self.compact is None or other.compact is None:
            return None
        return self.compact.distance(other.compact)

    def take(self, rows: Array) -> "Summary":
        """The summary of some rows, without what distances need."""
        points = {name: values[rows] for name, values in self.points.items()}
        return replace(self, points=points, compact=None)

    @staticmethod
    def join(parts: Sequence["Summary"]) -> "Summary":
        """The rows of all parts, with the arrays and views that every part has."""
        views = [view for view in parts[0].views if all(view in part.views for part in parts)]
        points = join_columns([part.points for part in parts])
        axes = {label: name for label, name in parts[0].axes.items() if name in points}
        return replace(parts[0], points=points, views=views, axes=axes)


def _with_output_names(view: View, names: list[str]) -> View:
    view = replace(view, subject=view.subject.format(*names))
    if isinstance(view, PairView):
        return replace(view, names=[names[output] for output in view.outputs])
    if isinstance(view, EventView):
        return replace(view, event=view.event.format(*names))
    return view


def without_targets(points: Points) -> Points:
    """Those of a summary's arrays that follow from the prediction alone."""
    return {name: values for name, values in points.items() if _OF_PREDICTION.fullmatch(name)}


def summary_of_scores(points: Points, level: float, compact: CompactPrediction | None) -> Summary:
    """The summary of any form whose `points` have a normal score `z`, a `mean` and an `sd`.

    It adds `inside`: whether y lies in the central interval of this `level`.
    """
    inside = np.abs(points["z"]) <= -ndtri((1 - level) / 2)
    axes = {"predicted mean": "mean", "predicted sd": "sd"}
    return Summary({**points, "inside": inside}, [ScoreView()], compact, axes)
