"""The joint check: is a fit consistent with its own posterior, correlations included?

Errors within one fit are correlated, because they share its weights. So the real targets are
ranked among whole data sets that were drawn from the fit. See `docs/trust-maps.md`.
"""

from collections.abc import Iterator

import numpy as np

from harness.base.arrays import Array
from harness.stats.row_sets import RowSets
from harness.trust.held_out import HeldOut

_ROUNDING = 1e-9  # a score that is less by no more than this ties with the real one
_TINY = 1e-300  # keeps a division finite


def joint_check(held_out: HeldOut, y: Array, draws: Array, *, are_classes: bool = False) -> float:
    """The Monte Carlo p-value of `y` among m joint `draws` (points, m); at least 1 / (m + 1).

    Each of the m + 1 data sets gets a bias and a scale statistic in every k-d region and overall.
    Each statistic is standardised across the data sets, and a data set's score is its largest.
    Nothing tells y from a draw, so if y comes from the same distribution its rank is uniform.
    Several outputs, with draws (points, outputs, m), each add their statistics. So does each class.
    """
    data_sets = np.concatenate([y[..., None], draws], axis=-1)  # the real one comes first
    regions = RowSets(held_out.members[:-1])
    by_part = [_largest_statistic(part, regions) for part in _parts(data_sets, are_classes)]
    scores = np.max(by_part, axis=0)
    return float(np.mean(scores >= scores[0] - _ROUNDING))


def _parts(data_sets: Array, are_classes: bool) -> Iterator[Array]:
    """Each output's values, or 0 and 1 for each class, with shape (points, data sets)."""
    if are_classes:
        for label in np.unique(data_sets):
            yield (data_sets == label).astype(float)
    else:
        by_output = data_sets.reshape(len(data_sets), -1, data_sets.shape[-1])
        yield from by_output.swapaxes(0, 1)


def _largest_statistic(data: Array, regions: RowSets) -> Array:
    """Each data set's largest standardised statistic. `data` is (points, data sets)."""

    def totals(values: Array) -> Array:
        """The sums in each region and overall, (regions + 1, data sets)."""
        by_region = regions.sum(values[regions.rows])
        return np.vstack([by_region, by_region.sum(axis=0)])

    if np.isin(data, (0, 1)).all():
        likelier_label = data.mean(axis=1, keepdims=True) > 0.5
        bias = totals(data)
        scale = totals(data == likelier_label)
        floor = 1.0  # without it, one rare label in a draw would outweigh any fault
    else:
        z = _standardise(data)
        bias = totals(z)
        # The cube root makes a sum of squares about symmetric, so both its tails count.
        scale = np.cbrt(totals(z * z))
        floor = _TINY
    return np.abs(_standardise(np.vstack([bias, scale]), floor)).max(axis=0)


def _standardise(values: Array, floor: float = _TINY) -> Array:
    """Bring each row to mean 0 and variance about 1; `floor` is added to the variance."""
    centred = values - values.mean(axis=1, keepdims=True)
    return centred / np.sqrt(np.mean(centred**2, axis=1, keepdims=True) + floor)
