"""Looking again at an open standing, after further repeats.

To test until something shows would in the end show anything. So the looks are fixed beforehand, and
each has its share of the error rate (Bonferroni's correction). A standing's p-value is then

    p = the least of (p-value at a look / that look's share), over the looks that it had

Leaving out a look can only raise this. So p is valid by whatever rule the repeats were spent.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from harness.base.arrays import Array
from harness.stats.estimates import Estimate

# By the number of repeats at each look, its share of the error rate.
LADDER = {5: 0.5, 10: 0.2, 20: 0.15, 40: 0.15}
SHORT_LADDER = {5: 0.5, 10: 0.5}


@dataclass(frozen=True, eq=False)
class Looks:
    """The further repeats of one score, and the looks at which they are tested.

    shares: as in `LADDER`. The first look is at the repeats that all methods have.
    may_look_again: a mask of the methods that were entitled to further repeats, whether or not they
        got any: (methods,). Any other has one look, at the whole error rate.
    further: the values after the first look's: (methods, repeats), with NaN for a gap.
    """

    shares: Mapping[int, float]
    may_look_again: Array
    further: Array


def chance_to_decide(
    excess: Estimate, repeats: int, margin: float, error_rate: float, *, overlap: float = 0.0
) -> Array:
    """About how likely each open standing is to be decided at a look with so many `repeats`.

    `excess` is from the n repeats so far, with the sd s and the `overlap` of `over_repeats`. The
    mean at that look is taken to be normal around today's, with the variance s² (1/n − 1/repeats).
    It decides if it is far enough from 0, or far enough inside the margin. `error_rate` is that of
    one claim at that look.

    This only guides where repeats are spent. No error rate rests on it.
    """
    count = excess.degrees + 1
    sd = excess.error / np.sqrt(1 / count + overlap)
    later_error = sd * np.sqrt(1 / repeats + overlap)
    spread = sd * np.sqrt(1 / count - 1 / repeats)

    def chance_within(size: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):  # repeats may agree exactly
            return ndtr((size - excess.mean) / spread) - ndtr((-size - excess.mean) / spread)

    reach = stdtrit(repeats - 1, 1 - error_rate) * later_error
    stays_open = chance_within(reach) - chance_within(np.maximum(margin - reach, 0))
    return np.nan_to_num(1 - np.maximum(stays_open, 0))
