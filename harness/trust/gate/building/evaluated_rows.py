"""The rows that a gate is made from."""

from dataclasses import dataclass, replace

from harness.base.arrays import Array
from harness.base.feature import Feature
from harness.predictives import Predictive
from harness.predictives.parts.bounds import Bounds
from harness.predictives.parts.summary import Summary
from harness.stats.dependence import Dependence


@dataclass(frozen=True, kw_only=True)
class EvaluatedRows:
    """Inputs, targets and predictions, with what the evaluation made of them.

    x: (rows, features). Without inputs, it has no columns.
    is_denied: whether a column that is no input, such as a label or a date, denies a row trust.
    stated_bounds: for each output, the range that the user gave it, if any.
    """

    x: Array
    features: list[Feature]
    y: Array
    predictive: Predictive
    summary: Summary
    dependence: Dependence
    is_denied: Array
    stated_bounds: list[Bounds | None]

    def take(self, rows: Array) -> "EvaluatedRows":
        return replace(
            self,
            x=self.x[rows],
            y=self.y[rows],
            predictive=self.predictive.take(rows),
            summary=self.summary.take(rows),
            dependence=self.dependence.take(rows),
            is_denied=self.is_denied[rows],
        )
