"""Score a prediction: the one way for `run`, `evaluate` and pooled maps."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from harness.base.arrays import Array
from harness.base.records import Record
from harness.base.settings import Settings
from harness.predictives.parts.summary import Summary
from harness.scoring.metrics.by_region import region_statistics
from harness.scoring.metrics.ranking import RiskCoverage
from harness.scoring.metrics.registry import compute_metrics, row_values, standard_errors
from harness.stats.dependence import Dependence
from harness.stats.row_sets import RowSets
from harness.trust.held_out import HeldOut
from harness.trust.trust_map import TrustMap, trust_map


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
        compute = partial(standard_errors, dependence=dependence)
        return replace(self, errors=_overall_and_by_output(compute, self.summary, asdict(settings)))

    def compared(self, reference: str, distance: Array | None = None, **known: Any) -> "Score":
        """With the metrics against one reference, from the distance to it and what is known."""
        metrics = self.metrics | compute_metrics({"distance": distance, **known}, reference)
        distances = self.distances | ({} if distance is None else {reference: distance})
        return replace(self, metrics=metrics, distances=distances)


def score(
    summary: Summary,
    held_out: HeldOut,
    settings: Settings,
    *,
    needs_findings: bool = True,
    **further: Any,
) -> Score:
    """`further` is whatever else is known of the fit, under the names that metrics ask for."""
    known = {**further, **asdict(settings)}
    trust = trust_map(summary, held_out, settings, needs_findings=needs_findings)
    statistics = region_statistics(known | summary.points, RowSets(held_out.members))
    known |= {f"regions_{name}": values[:-1] for name, values in statistics.items()}
    metrics = _overall_and_by_output(_all_metrics, summary, known, trust=trust)
    return Score(summary, metrics, trust, statistics)


def metrics_without_targets(summary: Summary, level: float) -> dict[str, float]:
    """Such as the intervals' width, for a summary that holds only what was predicted."""
    return _overall_and_by_output(compute_metrics, summary, {"level": level})


def scores_by_row(summary: Summary, level: float) -> dict[str, Array]:
    return _overall_and_by_output(row_values, summary, {"level": level})


def _all_metrics(known: dict[str, Any]) -> dict[str, float]:
    return compute_metrics(known | {"risk_coverage": RiskCoverage.of(known)})


def _overall_and_by_output(
    compute: Callable[..., dict[str, Any]],
    summary: Summary,
    known: dict[str, Any],
    **overall: Any,
) -> dict[str, Any]:
    """The metrics of one among several outputs are named like `rmse[NO2]`."""
    numbers = compute(known | overall | summary.points)
    for index, output in enumerate(summary.outputs):
        own = compute({"level": known["level"], **summary.of_output(index)})
        numbers |= {f"{name}[{output}]": value for name, value in own.items()}
    return numbers
