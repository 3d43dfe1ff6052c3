"""The 1-Wasserstein distance between two predictions, from a compact version of each.

A summary keeps a `CompactPrediction`, so that methods can be compared without their predictions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import erf, ndtri

from harness.base.arrays import Array, row_blocks
from harness.base.errors import InputError
from harness.base.records import Record

NO_DISTANCE = (
    "The distance to a reference needs two whole distributions, not intervals or quantiles. "
    "Leave the reference out."
)

# The levels from 0 to 1 are cut into slices. These narrow towards the tails, where quantile
# functions are steep.
_SLICES = 64
_EDGES = np.sin(np.linspace(0, np.pi / 2, _SLICES + 1)) ** 2
_MASSES = np.diff(_EDGES)
SLICE_LEVELS = (_EDGES[1:] + _EDGES[:-1]) / 2
# The standard normal's mean within each slice.
_NORMAL_SLICES = -np.diff(np.exp(-0.5 * ndtri(_EDGES) ** 2)) / np.sqrt(2 * np.pi) / _MASSES


@dataclass(frozen=True, eq=False)
class CompactPrediction(Record):
    """A quantile function a point: a `centre` and, measured from it, its means in 64 slices."""

    centre: Array

    def slices(self, rows: slice) -> Array:
        """The quantile function's mean in each slice, less the centre: shape (rows, slices)."""
        raise InputError("A distance needs two predictions of the same kind of target.")

    def distance(self, other: "CompactPrediction") -> Array:
        """The integral of |F⁻¹(u) - G⁻¹(u)| over u at each point, shape (points,).

        It is exact in every slice where the two quantile functions do not cross, and a little low
        in the others. Two of one class may have a closed form.
        """
        if self.centre.shape != other.centre.shape:
            raise InputError("A distance needs two predictions of the same points.")
        gap = self.centre - other.centre
        if type(other) is type(self):
            return self._within_class(gap, other)
        return self._sliced(gap, other)

    def _sliced(self, gap: Array, other: "CompactPrediction") -> Array:
        """The distance, summed slice by slice. `gap` is the difference of the centres."""
        distance = np.empty(len(gap))
        for rows in row_blocks(len(gap), _SLICES):
            apart = self.slices(rows) - other.slices(rows) + gap[rows, None]
            distance[rows] = np.abs(apart) @ _MASSES
        return distance

    def _within_class(self, gap: Array, other: Self) -> Array:
        """The distance to another of the same class. Override it where there is a closed form."""
        return self._sliced(gap, other)


@dataclass(frozen=True, eq=False)
class CompactNormal(CompactPrediction):
    """A normal distribution a point. The centre is its mean."""

    sd: Array

    def slices(self, rows: slice) -> Array:
        return self.sd[rows, None] * _NORMAL_SLICES

    def _within_class(self, gap: Array, other: Self) -> Array:
        return mean_absolute_normal(gap, np.abs(self.sd - other.sd))


class CompactProbability(CompactPrediction):
    """A prediction of two classes. The centre is the probability of class 1."""

    def _within_class(self, gap: Array, other: Self) -> Array:
        return np.abs(gap)


class CompactClasses(CompactPrediction):
    """A prediction of several classes, any two of which lie 1 apart.

    The centre holds their probabilities, with shape (points, classes).
    """

    def _within_class(self, gap: Array, other: Self) -> Array:
        return np.abs(gap).sum(axis=1) / 2


@dataclass(frozen=True, eq=False)
class CompactOutputs(CompactPrediction):
    """A prediction of several outputs, whose distances are averaged."""

    outputs: list[CompactPrediction]

    @classmethod
    def of(cls, outputs: Sequence[CompactPrediction | None]) -> Self | None:
        """None unless every output has a compact prediction."""
        known = [compact for compact in outputs if compact is not None]
        if len(known) < len(outputs):
            return None
        return cls(known[0].centre, known)

    def _within_class(self, gap: Array, other: Self) -> Array:
        pairs = zip(self.outputs, other.outputs, strict=True)
        return np.mean([ours.distance(theirs) for ours, theirs in pairs], axis=0)


@dataclass(frozen=True, eq=False)
class CompactQuantiles(CompactPrediction):
    """Any prediction of a number. It is made `blank`, and filled a block of rows at a time."""

    quantiles: Array  # the slices' means less the centre: (points, slices) in float32

    @classmethod
    def blank(cls, points: int) -> Self:
        return cls(np.empty(points), np.empty((points, _SLICES), np.float32))

    def slices(self, rows: slice) -> Array:
        return self.quantiles[rows].astype(float)

    def fill_from_quantiles(self, rows: slice, quantiles: Array) -> None:
        """Fill some rows from their quantiles at `SLICE_LEVELS`, in place of the slices' means."""
        self.centre[rows] = quantiles[:, _SLICES // 2]
        self.quantiles[rows] = quantiles - self.centre[rows, None]

    def fill(self, rows: slice, draws: Array) -> None:
        """Fill some rows from their sorted draws, shape (rows, draws)."""
        count = draws.shape[1]
        centre = draws[:, count // 2]
        centred = draws - centre[:, None]

        # Sum each slice's draws, from the one that straddles its lower edge on.
        edges = _EDGES * count
        straddling = np.minimum(edges.astype(int), count - 1)
        whole_draws = np.add.reduceat(centred, straddling[:-1], axis=1)
        empty_slices = np.flatnonzero(np.diff(straddling[:-1]) == 0)
        whole_draws[:, empty_slices] = 0  # reduceat has no empty sum

        # A draw that straddles an edge is shared between the slices on either side.
        below_edge = centred[:, straddling] * (edges % 1)
        self.centre[rows] = centre
        with np.errstate(over="ignore"):  # a diverged sampler's distance is rightly infinite
            sums = whole_draws + np.diff(below_edge, axis=1)
            self.quantiles[rows] = sums / (_MASSES * count)


def mean_absolute_normal(mean: Array, sd: Array) -> Array:
    """E|X| for X ~ N(mean, sd²), where sd may be 0.

    With t = |mean| / sd, it is |mean| erf(t / √2) + sd √(2 / π) exp(−t² / 2).
    """
    result = np.empty(len(mean))
    sd = np.broadcast_to(sd, result.shape)
    for rows in row_blocks(len(mean), width=1):
        size = np.abs(mean[rows])
        with np.errstate(over="ignore"):
            t = np.divide(size, sd[rows], out=np.full(len(size), np.inf), where=sd[rows] > 0)
            density_term = sd[rows] * np.sqrt(2 / np.pi) * np.exp(-0.5 * t * t)
            result[rows] = size * erf(t / np.sqrt(2)) + density_term
    return result
