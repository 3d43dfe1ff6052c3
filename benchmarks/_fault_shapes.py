"""Fault shapes drawn at random: products, rings, waves, boxes and planes in 2 to 5 of 20 inputs.

A shape's number decides all of it. Any 30 numbers in a row hold each kind of shape once with each
fault and each distribution of the inputs. The rest is random: which inputs, where, and how large.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

import harness
from harness.base.arrays import Array
from harness.base.seeds import derive_seed

INPUTS = 20
BIAS = 0.7  # in predicted sds
SD_RATIO = 1.8
_REFERENCE_ROWS = 50_000  # which set a shape's size

# Takes the shape's own inputs, (rows, 2 to 5), and says which rows lie inside.
Region = Callable[[Array], Array]


def _between(score: Callable[[Array], Array], reference: Array, low: float, high: float) -> Region:
    """The rows whose score lies between two of its quantiles."""
    lowest, highest = np.quantile(score(reference), [low, high])
    if low == 0:
        lowest = -np.inf
    if high == 1:
        highest = np.inf
    return lambda x: (score(x) >= lowest) & (score(x) <= highest)


def _direction(rng: Generator, count: int) -> Array:
    """Of length 1, and oblique to every input."""
    weights = rng.choice([-1, 1], count) * rng.uniform(0.5, 1.5, count)
    return weights / np.linalg.norm(weights)


def product(rng: Generator, reference: Array, share: float) -> Region:
    """Where the product of the inputs is largest, or least. No input has a linear effect."""
    sign = rng.choice([-1, 1])
    return _between(lambda x: sign * x.prod(axis=1), reference, 1 - share, 1)


def ring(rng: Generator, reference: Array, share: float) -> Region:
    """A shell of any radius around a point near the middle, with good rows on both sides."""
    centre = rng.uniform(-0.5, 0.5, reference.shape[1])
    within = rng.uniform(0, 1 - share)
    return _between(lambda x: np.linalg.norm(x - centre, axis=1), reference, within, within + share)


def wave(rng: Generator, reference: Array, share: float) -> Region:
    """The crests of an oblique wave, of 1.5 to 3 radians for each sd of the inputs."""
    frequencies = rng.uniform(1.5, 3) * _direction(rng, reference.shape[1])
    phase = rng.uniform(0, 2 * np.pi)
    return _between(lambda x: np.sin(x @ frequencies + phase), reference, 1 - share, 1)


def box(rng: Generator, reference: Array, share: float) -> Region:
    """Each side lies anywhere in its input's range, and keeps an equal part of what is left."""
    count = reference.shape[1]
    kept = share ** (1 / count)
    sides = []
    for column in range(count):
        below = rng.uniform(0, 1 - kept)
        low, high = np.quantile(reference[:, column], [below, below + kept])
        sides.append((low, high))
        reference = reference[(reference[:, column] >= low) & (reference[:, column] <= high)]
    lows, highs = np.transpose(sides)
    return lambda x: ((x >= lows) & (x <= highs)).all(axis=1)


def plane(rng: Generator, reference: Array, share: float) -> Region:
    """Beyond an oblique plane."""
    direction = _direction(rng, reference.shape[1])
    return _between(lambda x: x @ direction, reference, 1 - share, 1)


def normal(rng: Generator, rows: int) -> Array:
    return rng.normal(size=(rows, INPUTS))


def uniform(rng: Generator, rows: int) -> Array:
    return rng.uniform(-(3**0.5), 3**0.5, (rows, INPUTS))


def correlated(rng: Generator, rows: int) -> Array:
    """Normal, with a correlation of 0.3 between any two."""
    return 0.7**0.5 * normal(rng, rows) + 0.3**0.5 * rng.normal(size=(rows, 1))


KINDS = (product, ring, wave, box, plane)
FAULTS = ("bias", "sd")
INPUT_DISTRIBUTIONS = (normal, uniform, correlated)  # each has mean 0 and sd 1
_COMBINATIONS = list(itertools.product(INPUT_DISTRIBUTIONS, FAULTS, KINDS))


@dataclass(frozen=True)
class FaultyRows:
    """`true` is the distribution of y. It differs from `predicted` where a row `is_bad`."""

    x: Array
    y: Array
    predicted: harness.Normal
    true: harness.Normal
    is_bad: Array


class FaultShape:
    """A model that is right, except in 10 to 30% of the rows."""

    def __init__(self, number: int) -> None:
        self._rng = rng = np.random.default_rng(derive_seed(number, "fault shape"))
        self.distribution, self.fault, self.kind = _COMBINATIONS[number % len(_COMBINATIONS)]
        self.inputs = rng.choice(INPUTS, rng.integers(2, 6), replace=False)
        self.share = rng.uniform(0.1, 0.3)
        reference = self.distribution(rng, _REFERENCE_ROWS)[:, self.inputs]
        self._contains = self.kind(rng, reference, self.share)
        self._bias = BIAS * rng.choice([-1, 1]) if self.fault == "bias" else 0.0
        self._sd_ratio = SD_RATIO if self.fault == "sd" else 1.0
        # The prediction follows all inputs, and says nothing of the fault.
        self._mean_slopes = _direction(rng, INPUTS)
        self._log_sd_slopes = 0.3 * _direction(rng, INPUTS)

    def draw(self, rows: int) -> FaultyRows:
        x = self.distribution(self._rng, rows)
        is_bad = self._contains(x[:, self.inputs])
        mean = x @ self._mean_slopes
        sd = np.exp(x @ self._log_sd_slopes)
        true_mean = mean + sd * np.where(is_bad, self._bias, 0)
        true_sd = sd * np.where(is_bad, self._sd_ratio, 1)
        return FaultyRows(
            x=x,
            y=self._rng.normal(true_mean, true_sd),
            predicted=harness.Normal(mean, sd),
            true=harness.Normal(true_mean, true_sd),
            is_bad=is_bad,
        )
