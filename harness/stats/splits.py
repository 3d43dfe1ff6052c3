"""Split rows into parts that tell nothing about each other."""

import numpy as np

from harness.base.arrays import Array
from harness.stats.dependence import Dependence

_BLOCKS_OF_A_SERIES = 24


def split_units(n: int, dependence: Dependence) -> Array:
    """For each row, the number of the unit that no split may part.

    A unit is a group, or else a long block of a series, or else the row itself.
    """
    if dependence.groups is not None:
        labels = dependence.groups
    elif dependence.time is not None:
        earlier_rows = np.searchsorted(np.sort(dependence.time), dependence.time)
        labels = earlier_rows * _BLOCKS_OF_A_SERIES // n
    else:
        return np.arange(n)
    _, units = np.unique(labels, return_inverse=True)
    return units


def deal(units: Array, parts: int, rng: np.random.Generator) -> Array:
    """Each row's part, from 0, such that no unit is parted and the parts are about equally large.

    The units are dealt the largest first, and equal ones at random. They go to and fro: with three
    parts, to 0, 1, 2, 2, 1, 0, 0 and so on.
    """
    _, unit_of_row, sizes = np.unique(units, return_inverse=True, return_counts=True)
    order = np.lexsort((rng.random(len(sizes)), -sizes))

    turn = np.empty(len(sizes), int)
    turn[order] = np.arange(len(sizes)) % (2 * parts)
    part_of_unit = np.minimum(turn, 2 * parts - 1 - turn)
    return part_of_unit[unit_of_row]


def at_most(rows: Array, most: int, rng: np.random.Generator) -> Array:
    """All the rows or, if there are more than `most`, a sorted random choice of that many."""
    if len(rows) <= most:
        return rows
    return np.sort(rng.choice(rows, most, replace=False))
