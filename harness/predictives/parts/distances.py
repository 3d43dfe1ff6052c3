"""The 1-Wasserstein distance between two predictions, through compact sketches of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import erf, ndtri

from harness.base.arrays import Array, row_blocks
from harness.base.errors import InputError
from harness.base.records import Record

_SLICES = 64
# The slices narrow towards the tails, where quantile functions are steep.
_EDGES = np.sin(np.linspace(0, np.pi / 2, _SLICES + 1)) ** 2
_MASSES = np.diff(_EDGES)
SLICE_LEVELS = (_EDGES[1:] + _EDGES[:-1]) / 2
_NORMAL_SLICES = -np.diff(np.exp(-0.5 * ndtri(_EDGES) ** 2)) / np.sqrt(2 * np.pi) / _MASSES


@dataclass(frozen=True, eq=False)
class CompactPrediction(Record):
    """A quantile function a point: a `centre` and, measured from it, its means in 64 slices."""

    centre: Array

    def slices(self, rows: slice) -> Array:
        raise InputError("A distance needs two predictions of the same kind of target.")

    def distance(self, other: "CompactPrediction") -> Array:
        """The integral of |F⁻¹(u) - G⁻¹(u)| over u at each point, shape (points,).

        It is exact in every slice where the two quantile functions do not cross, and a little low
        in the others. Two sketches of one class may have a closed form.
        """
        if self.centre.shape != other.centre.shape:
            raise InputError("A distance needs two predictions of the same points.")
        gap = self.centre - other.centre
        return (
            self._within_class(gap, other)
            if type(other) is type(self)
            else self._sliced(gap, other)
        )

    def _sliced(self, gap: Array, other: "CompactPrediction") -> Array:
        distance = np.empty(len(gap))
        for rows in row_blocks(len(gap), _SLICES):
            apart = self.slices(rows) - other.slices(rows) + gap[rows, None]
            distance[rows] = np.abs(apart) @ _MASSES
        return distance

    def _within_class(self, gap: Array, other: Self) -> Array:
        return self._sliced(gap, other)


@dataclass(frozen=True, eq=False)
class CompactNormal(CompactPrediction):
    sd: Array

    def slices(self, rows: slice) -> Array:
        return self.sd[rows, None] * _NORMAL_SLICES

    def _within_class(self, gap: Array, other: Self) -> Array:
        return mean_absolute_normal(gap, np.abs(self.sd - other.sd))


class CompactProbability(CompactPrediction):
    """Of two classes. The centre is the probability of class 1."""

    def _within_class(self, gap: Array, other: Self) -> Array:
        return np.abs(gap)


class CompactClasses(CompactPrediction):
    """Of several classes, any two of which lie 1 apart. The centre holds their probabilities."""

    def _within_class(self, gap: Array, other: Self) -> Array:
        return np.abs(gap).sum(axis=1) / 2


@dataclass(frozen=True, eq=False)
class CompactOutputs(CompactPrediction):
    """Of several outputs, whose distances are averaged."""

    each: list[CompactPrediction]

    @classmethod
    def of(cls, each: Sequence[CompactPrediction | None]) -> Self | None:
        known = [sketch for sketch in each if sketch]
        return cls(known[0].centre, known) if len(known) == len(each) else None

    def _within_class(self, gap: Array, other: Self) -> Array:
        return np.mean([a.distance(b) for a, b in zip(self.each, other.each, strict=True)], axis=0)


@dataclass(frozen=True, eq=False)
class CompactQuantiles(CompactPrediction):
    quantiles: Array  # (points, 64) in float32

    @classmethod
    def blank(cls, points: int) -> Self:
        return cls(np.empty(points), np.empty((points, _SLICES), np.float32))

    def slices(self, rows: slice) -> Array:
        return self.quantiles[rows].astype(float)

    def fill_from_quantiles(self, rows: slice, quantiles: Array) -> None:
        """From the quantiles at `SLICE_LEVELS`, which stand in for the slices' means."""
        self.centre[rows] = quantiles[:, _SLICES // 2]
        self.quantiles[rows] = quantiles - self.centre[rows, None]

    def fill(self, rows: slice, draws: Array) -> None:
        """Write the sketch of sorted draws into some rows."""
        count = draws.shape[1]
        centre = draws[:, count // 2]
        centred = draws - centre[:, None]
        edges = _EDGES * count
        straddling = np.minimum(edges.astype(int), count - 1)
        whole_draws = np.add.reduceat(centred, straddling[:-1], axis=1)
        whole_draws[:, np.flatnonzero(np.diff(straddling[:-1]) == 0)] = (
            0  # reduceat has no empty sum
        )
        # A draw that straddles an edge is shared between the slices on either side.
        below_edge = centred[:, straddling] * (edges % 1)
        self.centre[rows] = centre
        with np.errstate(over="ignore"):  # a diverged sampler's distance is rightly infinite
            self.quantiles[rows] = (whole_draws + np.diff(below_edge, axis=1)) / (_MASSES * count)


def mean_absolute_normal(mean: Array, sd: Array) -> Array:
    """E|X| for X ~ N(mean, sd²), where sd may be 0."""
    with np.errstate(over="ignore"):
        t = np.divide(np.abs(mean), sd, out=np.full(len(mean), np.inf), where=sd > 0)
        return np.abs(mean) * erf(t / np.sqrt(2)) + sd * np.sqrt(2 / np.pi) * np.exp(-0.5 * t * t)


NO_DISTANCE = (
    "The distance to a reference needs two whole distributions, not intervals or quantiles. "
    "Leave the reference out."
)
