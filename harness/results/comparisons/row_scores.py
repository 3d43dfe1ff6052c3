"""One model's scores row by row, which is what it takes to compare it with another."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.base.archive import Archive
from harness.base.arrays import Array
from harness.base.feature import Feature
from harness.predictives import Bernoulli, Normal
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import LevelView
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import TaskRecord
from harness.scoring.metrics.registry import describe_metric
from harness.scoring.pipeline import scores_by_row
from harness.stats.dependence import Dependence
from harness.stats.markers import Marker, stored_markers
from harness.tabular.features.encoding import Encoding

_AT_ONE_LEVEL = ("coverage", "width", "interval_score")


@dataclass(frozen=True, kw_only=True, eq=False)
class RowScores:
    """Unless it `has_inputs`, x describes the prediction. `kind` is that of the task."""

    x: Array
    features: list[Feature]
    has_inputs: bool
    kind: str
    dependence: Dependence
    markers: list[Marker]
    summary: Summary
    level: float
    error_rate: float

    @classmethod
    def stored(cls, folder: RunFolder, task: TaskRecord, method: str) -> "RowScores":
        data, settings = folder.points(task.label, 0), folder.manifest.settings
        test = data.group("test")
        summary = folder.summary(task, 0, method, test["y"])
        return cls(
            x=test["x"],
            features=list(Encoding.from_json(data.header["encoding"]).features),
            has_inputs=not task.read_by,
            kind=task.kind,
            dependence=stored_dependence(data),
            markers=stored_markers(data),
            summary=_with_scores(summary, settings.level),
            level=settings.level,
            error_rate=settings.error_rate,
        )

    @property
    def has_draws(self) -> bool:
        return any(name.partition(":")[0] == "draws" for name in self.summary.points)

    def shared_with(self, other: "RowScores") -> dict[str, tuple[Array, Array]]:
        """By metric, both models' terms, where they measure the same thing. A loss may be +inf."""
        ours, theirs = self._values, other._values
        unlike = list(_AT_ONE_LEVEL) * (self.level != other.level)
        levels = self._quantile_levels(), other._quantile_levels()
        if all(levels) and levels[0] != levels[1]:
            return {}  # what they share would pass over whatever is wrong between the ends
        # A probability and a density are on different scales.
        marks = ("is_discrete", "is_on_bound")
        if any((mark in self.summary.points) != (mark in other.summary.points) for mark in marks):
            unlike.append("nll")
        return {
            name: (values, theirs[name])
            for name, values in ours.items()
            if name in theirs
            and name.partition("[")[0] not in unlike
            and _are_comparable(name, np.array([values, theirs[name]]))
        }

    @cached_property
    def _values(self) -> dict[str, Array]:
        return scores_by_row(self.summary, self.level)

    def _quantile_levels(self) -> list[float]:
        views = [view for view in self.summary.views if isinstance(view, LevelView)]
        return sorted(round(view.level, 9) for view in views if view.is_quantile)


def stored_terms(folder: RunFolder, task: TaskRecord, repeat: int, method: str) -> dict[str, Array]:
    """By metric, each test row's term in one fit, as far as the folder holds them."""
    level = folder.manifest.settings.level
    y = folder.points(task.label, repeat).group("test")["y"]
    summary = folder.summary(task, repeat, method, y)
    return scores_by_row(_with_scores(summary, level), level)


def stored_dependence(points: Archive) -> Dependence:
    """The groups and times of a map's test rows."""
    test = points.group("test")
    return Dependence(test.get("groups"), test.get("time"))


def _are_comparable(metric: str, terms: Array) -> bool:
    if describe_metric(metric).goal == "lower":
        return bool((terms > -np.inf).all())  # which NaN is not
    return bool(np.isfinite(terms).all())


def _with_scores(summary: Summary, level: float) -> Summary:
    """A folder may lack NLL and CRPS by row. For a Bernoulli or a Normal they can be worked out."""
    points = summary.points
    if "nll" in points or "crps" in points:
        return summary
    if "p" in points:
        return Bernoulli(points["p"]).summarise(points["y"], level, seed=0)
    if {"mean", "sd", "z"} <= points.keys() and points["sd"].all():
        normal = Normal(points["mean"], points["sd"]).summarise(points["y"], level, seed=0)
        if np.allclose(normal.points["z"], points["z"], rtol=1e-9):
            return normal
    return summary
