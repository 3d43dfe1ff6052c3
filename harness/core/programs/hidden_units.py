"""Recognise a network in a user's program by what it does, and start it as one.

A hidden layer's units can change by_site: move each unit's weights on to the next unit, in all the
sites that hold them, and the density is the same. So that is tried, at a random point, along the
sites' axes of equal length. Nothing but such a symmetry passes. A network whose weights lie in one
flat site is missed, and is then judged by its parameters, as any other program is.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.core.programs.layout import Shapes, split, total_size

OfTheta = Callable[[Array], Array]  # leading axes are batch axes

_ROUNDING = 1e-10  # of a sum that is taken in another order
_MOST_COMBINED_AXES = 8  # which have 247 combinations, and reach past the first layer's sites

_NOISE_GRID = np.linspace(-10, 10, 41)  # unconstrained values, for noise of any likely size
_LESS_NOISE = 1.2  # as the log of an sd: to 0.3 of it, which puts most of y down to the inputs
_NOISE_JITTER = 0.5  # so that chains start apart


class _Axis(NamedTuple):
    """One axis of a site's array."""

    site: str
    number: int


def has_exchangeable_units(log_joint: OfTheta, theta: Array, shapes: Shapes) -> bool:
    """Whether the program has units that can change by_site, judged at this `theta`.

    It has, if some axes change the density when each is rolled alone, and not when all are.
    """
    axes_by_length = defaultdict(list)
    for site, shape in shapes.items():
        for number, length in enumerate(shape):
            axes_by_length[length].append(_Axis(site, number))
    level = log_joint(theta)

    def changes_nothing(axes: Sequence[_Axis]) -> bool:
        return math.isclose(log_joint(_rolled(theta, shapes, axes)), level, rel_tol=_ROUNDING)

    for length, axes in axes_by_length.items():
        if length == 1 or len(axes) == 1:
            continue
        # An axis that can be rolled alone, as that of an unused site can, joins no layers.
        joining = [axis for axis in axes if not changes_nothing([axis])]
        if any(map(changes_nothing, _combinations_of(joining))):
            return True
    return False


def _combinations_of(axes: list[_Axis]) -> Iterator[Sequence[_Axis]]:
    """The sets of axes to try: all, as one hidden layer needs; then fewer, for several."""
    if len(axes) > 1:
        yield axes
    first = axes[:_MOST_COMBINED_AXES]
    for count in range(2, len(axes)):
        yield from combinations(first, count)


def _rolled(theta: Array, shapes: Shapes, axes: Sequence[_Axis]) -> Array:
    """`theta`, with the elements along each of these axes moved on by one."""
    values = split(theta, shapes)
    for site, number in axes:
        values[site] = np.roll(values[site], 1, axis=number)
    return np.concatenate([np.ravel(value) for value in values.values()])


def has_independent_priors(log_prior: OfTheta, theta: Array, shapes: Shapes) -> bool:
    """Whether the log prior is a sum of one term for each site, judged at this `theta`.

    Halving a site then changes it by the same, wherever the other sites are.
    """
    halved = theta / 2
    ends = log_prior(theta) + log_prior(halved)
    for columns in columns_of_sites(shapes):
        is_of_site = np.isin(np.arange(len(theta)), columns)
        site_halved = np.where(is_of_site, halved, theta)
        others_halved = np.where(is_of_site, theta, halved)
        crossed = log_prior(site_halved) + log_prior(others_halved)
        if not math.isclose(crossed, ends, rel_tol=_ROUNDING):
            return False
    return True


def columns_of_sites(shapes: Shapes) -> list[Array]:
    """Where each site lies in `theta`."""
    by_site = split(np.arange(total_size(shapes)), shapes)
    return [np.ravel(columns) for columns in by_site.values()]


def small_weights(shapes: Shapes, inputs: int, rng: np.random.Generator) -> Array:
    """A random `theta`, scaled by the fan-in. Past the first layer, the longest axis is that."""
    longest_axis = max(max(shape, default=1) for shape in shapes.values())
    first_layer = _first_layer(shapes, inputs)
    parts = []
    for site, shape in shapes.items():
        fan_in = 1 + (inputs if site in first_layer else longest_axis)
        parts.append(rng.standard_normal(math.prod(shape)) / math.sqrt(fan_in))
    return np.concatenate(parts)


def _first_layer(shapes: Shapes, inputs: int) -> list[str]:
    """The first matrix that fits the inputs, and the first site that could be its bias."""
    for site, shape in shapes.items():
        if len(shape) == 2 and inputs in shape:
            units = math.prod(shape) // inputs
            biases = [other for other in shapes if shapes[other] == (units,)]
            return [site, *biases[:1]]
    return []


def first_noise(
    log_likelihood: OfTheta, theta: Array, column: int, rng: np.random.Generator
) -> float:
    """A start for this column of `theta`: less noise than the errors of these weights ask for.

    The column may stand for an sd or for a precision. Too little noise costs far more than too
    much, which shows the way.
    """
    points = np.tile(theta, (len(_NOISE_GRID), 1))
    points[:, column] = _NOISE_GRID
    levels = log_likelihood(points)
    levels = np.where(np.isnan(levels), -np.inf, levels)
    jitter = rng.uniform(-_NOISE_JITTER, _NOISE_JITTER)
    if levels.min() == levels.max():  # it is the scale of a prior
        return jitter
    toward_less_noise = -1 if levels[0] < levels[-1] else 1
    return _NOISE_GRID[levels.argmax()] + toward_less_noise * _LESS_NOISE + jitter
