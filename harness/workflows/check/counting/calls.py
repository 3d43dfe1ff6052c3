"""The points at which a density ran, and the counts that an honest method may report for them."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array


class Count(NamedTuple):
    """Evaluations, by three ways of counting: least ≤ distinct ≤ every.

    every: all that ran.
    distinct: each point once, since the density and its gradient at one point count as one.
    least: without any that `vmap` may have made in vain. It runs a `while_loop` until the last of
        its lanes has ended, and meanwhile lets the others repeat a step whose result is dropped.
    """

    least: float
    distinct: float
    every: float


class _Kind(NamedTuple):
    """What some calls have in common."""

    share: float  # of the rows that they read
    lanes: int  # of the `vmap`s around them; 1 without any
    points: int  # in each lane


class Calls:
    """A record of calls, which is quick to add to from any thread."""

    def __init__(self) -> None:
        self._points: dict[_Kind, list[bytes]] = defaultdict(list)

    def add(self, theta: Array, share: float, mapped_axes: int = 0) -> None:
        """Record one call, which read this `share` of the rows.

        `theta` has shape (..., parameters), and `vmap` added the first `mapped_axes`.
        """
        kind = _Kind(
            share=share,
            lanes=math.prod(theta.shape[:mapped_axes]),
            points=math.prod(theta.shape[mapped_axes:-1]),
        )
        if theta.size:
            self._points[kind].append(theta.astype(np.float64).tobytes())

    def count(self) -> Count:
        """Total the calls. One that read a share of the rows counts as that share."""
        every = 0.0
        distinct = 0.0
        least = 0.0
        seen = np.empty(0, np.uint64)
        for kind in sorted(self._points, reverse=True):  # so a point counts by its largest share
            fingerprints = self._fingerprints(kind)
            new = np.setdiff1d(fingerprints, seen)
            seen = np.union1d(seen, new)
            every += kind.share * fingerprints.size
            distinct += kind.share * len(new)
            lanes_for_one_at_work = kind.lanes if _has_repeats_in_a_lane(fingerprints) else 1
            least += kind.share * len(new) / lanes_for_one_at_work
        return Count(least, distinct, every)

    def _fingerprints(self, kind: _Kind) -> Array:
        """A number that tells points apart, shape (calls, lanes, points).

        It is the sum of a point's 32-bit words, each times a random factor, modulo 2⁶⁴.
        """
        calls = self._points[kind]
        bits = np.frombuffer(b"".join(calls), np.uint32)
        bits = bits.reshape(len(calls), kind.lanes, kind.points, -1)
        factors = np.random.default_rng(0).integers(2**64, size=bits.shape[-1], dtype=np.uint64)
        return bits @ factors


def _has_repeats_in_a_lane(fingerprints: Array) -> bool:
    """Whether any lane came to the same point twice, as one that idles does."""
    ordered = np.sort(fingerprints, axis=0)
    return bool((ordered[1:] == ordered[:-1]).any())
