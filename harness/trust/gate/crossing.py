"""How far quantiles may cross in a new row before it is unlike the evaluated ones.

Crossed quantiles are sorted before they are judged. So a row whose columns were passed in the
wrong order would otherwise get the verdict of the right order.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.base.arrays import Array
from harness.base.records import Record
from harness.predictives import Quantiles

_USUAL_ROWS = 0.999  # the share of evaluated rows whose falls count as usual
_SLIGHT = 0.1  # of a row's range: rounding, or two close levels that changed places
_SLACK = 2.0  # times the usual size of a fall


@dataclass(frozen=True)
class CrossingLimit(Record):
    """The largest usual fall from one quantile to a later one.

    share: as a part of the row's range, so that 1 is a reversal.
    size: in the target's units, or None for any.
    """

    share: float
    size: float | None

    @classmethod
    def usual_in(cls, quantiles: Quantiles) -> Self:
        share = np.quantile(_relative_falls(quantiles), _USUAL_ROWS, method="higher")
        size = np.quantile(quantiles.falls, _USUAL_ROWS, method="higher")
        return cls(float(share), _SLACK * float(size))

    def is_exceeded(self, quantiles: Quantiles) -> Array:
        """For each row, whether its quantiles cross further than usual, and more than slightly."""
        shares = _relative_falls(quantiles)
        is_further = shares > self.share
        if self.size is not None:
            is_further |= quantiles.falls > self.size
        return is_further & (shares > _SLIGHT)


def _relative_falls(quantiles: Quantiles) -> Array:
    """Each row's fall from one quantile to a later one, as a part of the row's range."""
    ranges = np.ptp(quantiles.values, axis=1)
    return quantiles.falls / np.where(ranges > 0, ranges, 1)
