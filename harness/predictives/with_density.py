"""Draws of y from a model that can also give their density."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.base.arrays import Array
from harness.predictives.parts.summary import Summary
from harness.predictives.samples import Samples
from harness.predictives.univariates import NotStorable

# Takes the numbers of some rows and their y.
LogDensity = Callable[[Array, Array], Array]


@dataclass(frozen=True, eq=False, init=False)
class SamplesWithDensity(Samples):
    """Judged as any draws are, and with an NLL."""

    log_density: LogDensity

    def __init__(self, values: Any, log_density: LogDensity) -> None:
        super().__init__(values)
        self._set(log_density=log_density)

    def _take(self, rows: Array) -> "SamplesWithDensity":
        taken = np.arange(len(self))[rows]
        return SamplesWithDensity(self.values[rows], lambda i, y: self.log_density(taken[i], y))

    def rescaled(self, shift: Any, scale: Any) -> "SamplesWithDensity":
        def log_density(rows: Array, y: Array) -> Array:
            return self.log_density(rows, (y - shift) / scale) - np.log(scale).sum()

        return SamplesWithDensity(super().rescaled(shift, scale).values, log_density)

    def stored_fields(self) -> dict[str, Any]:
        raise NotStorable("Its density is code. Pass its values as Samples.")

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        summary = super()._summarise(y, level, seed, for_distances)
        nll = -self.log_density(np.arange(len(y)), y)
        return replace(summary, points={**summary.points, "nll": nll})
