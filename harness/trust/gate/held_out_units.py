"""The units in which a repair, or a shape, is tried on rows that had no part in it."""

import numpy as np

from harness.base.arrays import Array
from harness.stats.dependence import Dependence
from harness.stats.splits import split_units


def held_out_units(count: int, dependence: Dependence) -> Array:
    """For each of `count` rows, the number of the unit that no fold may part.

    A lone group cannot be held out from itself, so each of its rows is then a unit.
    """
    units = split_units(count, dependence)
    return units if units.any() else np.arange(count)
