"""Score a prediction: the one way for `run`, `evaluate` and pooled maps.

A prediction comes as its `Summary` against the targets. From that follow its trust map, the
statistics of its regions, and every metric that applies.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from harness.base.arrays import Array
from harness.base.records import Record
from harness.base.settings import Settings
from harness.predictives.parts.summary import Summary
from harness.scoring.metrics.by_region import region_statistics
from harness.scoring.metrics.ranking import RiskCoverage
from harness.scoring.metrics.registry import compute_metrics, row_values, standard_errors
from harness.stats.dependence import Dependence
from harness.trust.held_out import HeldOut
from harness.trust.trust_map import TrustMap, trust_map

_Value = TypeVar("_Value")  # of a metric: a number, or one for each row


@dataclass(frozen=True, eq=False)
class Score(Record):
    """All that the evaluator says of one prediction.

    statistics: columns with one value for each region, and a last one for the whole space.
    distances: by reference, the Wasserstein distance at each point.
    errors: the standard errors of some metrics, where they were asked for.
    """

    summary: Summary
    metrics: dict[str, float]
    trust: TrustMap
    statistics: dict[str, Array]
    distances: dict[str, Array] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)

    def with_errors(self, dependence: Dependence, settings: Settings) -> "Score":
        """A copy with the standard errors of the metrics that are means over the rows."""
        compute = partial(standard_errors, dependence=dependence)
        errors = _overall_and_by_output(compute, self.summary, asdict(settings))
        return replace(self, errors=errors)

    def compared(self, reference: str, distance: Array | None = None, **known: object) -> "Score":
        """A copy with the metrics against one reference, from the distance to it and `known`."""
        metrics = self.metrics | compute_metrics({"distance": distance, **known}, reference)
        distances = dict(self.distances)
        if distance is not None:
            distances[reference] = distance
        return replace(self, metrics=metrics, distances=distances)


def score(
    summary: Summary,
    held_out: HeldOut,
    settings: Settings,
    *,
    needs_findings: bool = True,
    **further: object,
) -> Score:
    """Make a prediction's trust map, and compute its statistics by region and its metrics.

    `further` is whatever else is known of the fit, under the names that metrics ask for.
    """
    known = {**further, **asdict(settings)}
    trust = trust_map(summary, held_out, settings, needs_findings=needs_findings)
    statistics = region_statistics(known | summary.points, held_out.sets)

    known["trust"] = trust
    for name, values in statistics.items():
        known[f"regions_{name}"] = values[:-1]  # the last is of the whole space
    metrics = _overall_and_by_output(_all_metrics, summary, known)
    return Score(summary, metrics, trust, statistics)


def metrics_without_targets(summary: Summary, level: float) -> dict[str, float]:
    """The metrics, such as the intervals' width, of a summary that holds only predictions."""
    return _overall_and_by_output(compute_metrics, summary, {"level": level})


def scores_by_row(summary: Summary, level: float) -> dict[str, Array]:
    """By metric, each row's term in it, for the metrics that are means over the rows."""
    return _overall_and_by_output(row_values, summary, {"level": level})


def _all_metrics(known: dict[str, Any]) -> dict[str, float]:
    """Every metric that applies, with those that order the rows by their uncertainty."""
    return compute_metrics(known | {"risk_coverage": RiskCoverage.of(known)})


def _overall_and_by_output(
    compute: Callable[[dict[str, Any]], dict[str, _Value]],
    summary: Summary,
    known: dict[str, Any],
) -> dict[str, _Value]:
    """What `compute` gives for the whole prediction and, if it has several, for each output.

    The metrics of one output are named like `rmse[NO2]`. Of `known`, they see only the level.
    """
    results = compute(known | summary.points)
    for index, output in enumerate(summary.outputs):
        of_output = compute({"level": known["level"], **summary.of_output(index)})
        for name, value in of_output.items():
            results[f"{name}[{output}]"] = value
    return results
