"""One model's scores row by row, which is what it takes to compare it with another."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.base.arrays import Array
from harness.base.feature import Feature
from harness.predictives import Bernoulli, Normal
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import LevelView
from harness.results.storage.data_file import DataFile
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import TaskRecord
from harness.scoring.metrics.registry import Metric, describe_metric
from harness.scoring.pipeline import scores_by_row
from harness.stats.dependence import Dependence
from harness.stats.markers import Marker

# Two models' values of one metric in each row. Each has shape (rows,).
TermsOfBoth = tuple[Array, Array]

_AT_ONE_LEVEL = ("coverage", "width", "interval_score")  # metrics that depend on the level
# A summary has one of these arrays where some of its NLLs are of a probability, not of a density.
_SIGNS_OF_PROBABILITIES = ("is_discrete", "is_on_bound")
_LEVEL_DECIMALS = 9  # to which the levels of two models' quantiles must agree
_SAME_SCORES = 1e-9  # relative: a form whose normal scores are this near a Normal's is one


@dataclass(frozen=True, kw_only=True, eq=False)
class RowScores:
    """One model's evaluation, as far as a comparison needs it.

    x, features: the rows' inputs, shape (rows, features). Unless it `has_inputs`, they describe the
        prediction instead.
    kind: that of the task.
    summary: the prediction against the targets, from which each row's scores follow.
    level, error_rate: the settings that it was evaluated with.
    """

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
        """Read a method's scores in the first repeat, which is an evaluation's only one."""
        settings = folder.manifest.settings
        data = DataFile.read(folder, task.label, repeat=0)
        summary = folder.summary(task, 0, method, data.y)
        return cls(
            x=data.x,
            features=data.features,
            has_inputs=not task.read_by,
            kind=task.kind,
            dependence=data.dependence,
            markers=data.markers,
            summary=_with_scores(summary, settings.level),
            level=settings.level,
            error_rate=settings.error_rate,
        )

    @property
    def has_draws(self) -> bool:
        """Whether the prediction, or that of any output, was given as draws."""
        return any(name.partition(":")[0] == "draws" for name in self.summary.points)

    def shared_with(self, other: "RowScores") -> dict[str, TermsOfBoth]:
        """By metric, both models' terms, where they measure the same thing. A loss may be +inf."""
        our_levels = self._quantile_levels()
        their_levels = other._quantile_levels()
        if our_levels and their_levels and our_levels != their_levels:
            return {}  # what they share would pass over whatever is wrong between the ends

        unlike = self._unlike_families(other)
        shared = {}
        for name, ours in self._terms.items():
            theirs = other._terms.get(name)
            metric = describe_metric(name)
            if theirs is None or metric.family in unlike:
                continue
            if _can_be_tested(metric, ours) and _can_be_tested(metric, theirs):
                shared[name] = (ours, theirs)
        return shared

    def _unlike_families(self, other: "RowScores") -> set[str]:
        """The metrics that would measure something else in the other model, for any output."""
        unlike: set[str] = set()
        if self.level != other.level:
            unlike.update(_AT_ONE_LEVEL)
        for sign in _SIGNS_OF_PROBABILITIES:  # which are on another scale than densities
            if (sign in self.summary.points) != (sign in other.summary.points):
                unlike.add("nll")
        return unlike

    @cached_property
    def _terms(self) -> dict[str, Array]:
        return scores_by_row(self.summary, self.level)

    def _quantile_levels(self) -> list[float]:
        views = [view for view in self.summary.views if isinstance(view, LevelView)]
        return sorted(round(view.level, _LEVEL_DECIMALS) for view in views if view.is_quantile)


def stored_terms(folder: RunFolder, task: TaskRecord, repeat: int, method: str) -> dict[str, Array]:
    """By metric, each test row's term in one fit, as far as the folder holds them."""
    level = folder.manifest.settings.level
    y = DataFile.read(folder, task.label, repeat).y
    summary = folder.summary(task, repeat, method, y)
    return scores_by_row(_with_scores(summary, level), level)


def _can_be_tested(metric: Metric, terms: Array) -> bool:
    """Whether all terms are finite or, where lower is better, +inf."""
    if metric.goal == "lower":
        return bool((terms > -np.inf).all())  # which NaN is not
    return bool(np.isfinite(terms).all())


def _with_scores(summary: Summary, level: float) -> Summary:
    """The summary with each row's NLL and CRPS, where those can be had.

    A folder may lack them. For a Bernoulli or a Normal they can be worked out.
    """
    points = summary.points
    if "nll" in points or "crps" in points:
        return summary
    if "p" in points:
        return Bernoulli(points["p"]).summarise(points["y"], level, seed=0)
    if {"mean", "sd", "z"} <= points.keys() and points["sd"].all():
        normal = Normal(points["mean"], points["sd"]).summarise(points["y"], level, seed=0)
        if np.allclose(normal.points["z"], points["z"], rtol=_SAME_SCORES):
            return normal
    return summary
