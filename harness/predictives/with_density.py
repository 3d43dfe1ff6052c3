"""Draws of y from a model that can also give their density."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from harness.base.arrays import Array
from harness.predictives.parts.summary import Summary
from harness.predictives.samples import Samples
from harness.predictives.univariates import NotStorable

# Takes the indices of some rows and their y. Gives the log density of each.
LogDensity = Callable[[Array, Array], Array]


@dataclass(frozen=True, eq=False, init=False)
class SamplesWithDensity(Samples):
    """Draws that are judged as any others are, and also get an NLL from their `log_density`."""

    log_density: LogDensity

    def __init__(self, values: ArrayLike, log_density: LogDensity) -> None:
        super().__init__(values)
        self._set(log_density=log_density)

    def _take(self, rows: Array) -> "SamplesWithDensity":
        taken = np.arange(len(self))[rows]

        def log_density(among_taken: Array, y: Array) -> Array:
            return self.log_density(taken[among_taken], y)

        return SamplesWithDensity(self.values[rows], log_density)

    def rescaled(self, shift: Any, scale: Any) -> "SamplesWithDensity":
        def log_density(rows: Array, y: Array) -> Array:
            return self.log_density(rows, (y - shift) / scale) - np.log(scale).sum()

        return SamplesWithDensity(super().rescaled(shift, scale).values, log_density)

    def stored_fields(self) -> dict[str, Any]:
        raise NotStorable("Its density is code. Pass its values as Samples.")

    def _summarise(self, y: Array, level: float, seed: int, for_distances: bool) -> Summary:
        summary = super()._summarise(y, level, seed, for_distances)
        nll = -self.log_density(np.arange(len(y)), y)
        return summary.with_points({"nll": nll})
