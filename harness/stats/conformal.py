"""Bounds that a further value passes no more often than stated.

A new value falls below the k-th of n with probability k / (n + 1). That holds on average over the
n values, and a margin of 2/3 standard errors makes it hold for three in four sets of them too.
Where `inflation` rows count as one, the rounding and the margin are those of that many fewer.
"""

import numpy as np
from scipy.special import ndtri

from harness.base.arrays import Array

_MARGIN = 2 / 3  # in standard errors
_ROUNDING = 1e-9  # so that a number which should be whole does not fall just short of it


def conformal_quantiles(values: Array, levels: Array, inflation: float = 1.0) -> Array:
    """The quantiles of a new value at these `levels`. Each errs away from the median.

    A level too extreme for so few values gets a normal tail, and no guarantee.
    """
    n = len(values)
    is_low = levels < 0.5
    miss_rates = 2 * np.minimum(levels, 1 - levels)  # of the central interval that ends there
    ranks = _ranks_from_outside(miss_rates, sides=2, n=n, inflation=inflation)
    positions = np.where(is_low, ranks - 1, n - ranks)
    quantiles = np.sort(values)[np.clip(positions, 0, n - 1)]

    normal = values.mean() + values.std() * ndtri(levels)
    further_out = np.where(is_low, np.minimum(quantiles, normal), np.maximum(quantiles, normal))
    return np.where(ranks > 0, quantiles, further_out)


def conformal_reach(values: Array, level: float, inflation: float = 1.0) -> float:
    """The distance from 0 within which a share `level` of new values lies."""
    miss_rate = np.array(1 - level)
    rank = int(_ranks_from_outside(miss_rate, sides=1, n=len(values), inflation=inflation))
    return float(np.sort(np.abs(values))[-max(rank, 1)])


def fewest_for_interval(level: float) -> float:
    """How many values a central interval at `level` takes. With fewer, it ends beyond them all."""
    return 2 / (1 - level) - 1 - _ROUNDING  # or rounding might make 19 into 20


def _ranks_from_outside(miss_rates: Array, *, sides: int, n: int, inflation: float) -> Array:
    """Which of n sorted values ends an interval that may miss so often: 1 is the outermost.

    It is 0 where n is too few. The misses are shared among the interval's `sides`.
    """
    # The independent values cut the line into stretches, in each of which a new one is as likely.
    stretches = max(round(n / inflation), 1) + 1
    standard_errors = np.sqrt(miss_rates * (1 - miss_rates) / stretches)
    allowed = (miss_rates - _MARGIN * standard_errors) / sides * stretches

    # The margin never takes away the one stretch beyond all values, if the rate allows that.
    allows_one = miss_rates / sides * stretches > 1 - _ROUNDING
    left_outside = np.maximum(np.floor(allowed + _ROUNDING), allows_one)
    return np.floor(left_outside / stretches * (n + 1) + _ROUNDING).astype(int)
