"""Scores on a log scale, for repeats in which they differ tenfold, as they do from gap to gap.

    a positive score, as CRPS    log value
    in nats, as the NLL          asinh(value - usual), where `usual` is the best on ordinary rows

An NLL may be negative, and moves with the target's units; its excess over the usual one does not.
asinh leaves a small excess as it is, and grows as the log of a large one. So either keeps the
metric's margin of 3%, or 0.03 nats. A share is bounded, and a distance or a ratio to 1 is logged
anyway, so these stay as they are.
"""

from dataclasses import dataclass, replace

import numpy as np

from harness.base.arrays import Array
from harness.scoring.metrics.registry import Metric

_LEAST_LOGGED = 1e-300  # a score of 0 has no log


@dataclass(frozen=True)
class LogScale:
    """The log scale of one metric. `usual_nll` matters only for a metric in nats."""

    metric: Metric
    usual_nll: float

    @property
    def logged_metric(self) -> Metric:
        """The metric by which to rank the logged values, whose differences count as nats do."""
        return self.metric if self._stays else replace(self.metric, scale="nats")

    def logged(self, values: Array) -> Array:
        if self._stays:
            return values
        if self.metric.scale == "ratio":
            return np.log(np.maximum(values, _LEAST_LOGGED))
        return np.arcsinh(values - self.usual_nll)

    def slopes(self, values: Array) -> Array:
        """The derivative of `logged` at these values, by which their errors carry over."""
        if self._stays:
            return np.ones_like(values)
        if self.metric.scale == "ratio":
            return 1 / np.maximum(values, _LEAST_LOGGED)
        return 1 / np.hypot(1, values - self.usual_nll)

    @property
    def _stays(self) -> bool:
        """Whether the metric's values are left as they are."""
        metric = self.metric
        is_unbounded = metric.goal in ("lower", "higher") and metric.decimals is None
        return not is_unbounded or metric.scale == "log"
