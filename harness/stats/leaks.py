"""Tell a column that was computed from a secret, such as the target, from one that predicts it.

No correlation can: a real input may reach any. But a copy has no noise of its own. It puts the rows
in the secret's order, and departs from a smooth function of it by rounding alone.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import iqr, rankdata

from harness.base.arrays import Array

_FEWEST_ROWS = 8
_FEWEST_ON_A_CURVE = 8
_NO_NOISE = 1e-5  # of the interquartile range
_SINGLE_PRECISION = 2e-7
_MOST_DIGITS = 7
_STEPS_OUT_OF_ORDER = 3  # of rounding, by which two rows may change places
_MOST_SWAPPED = 0.05  # the share of neighbours that may be further out of order even so

# With fewer rows, a real input whose noise is about as large as its step often looks rounded.
_FEWEST_FOR_COARSE = 200
_FINE_STEP = 0.002  # of the interquartile range
_LEAST_SPREAD_OF_ROUNDING = 0.24  # of the step: what rounding cuts off has an sd of 0.29
_FEW_VALUES = 10
_VALUES_IN_A_BIN = 3
_MANY_CUTS = 5
_WINDOW = 9
# How many usual spacings of the values may lie between two bins: typically, and at a single cut.
_TYPICAL_GAP = 3
_SINGLE_GAP = 15


@dataclass(frozen=True, eq=False)
class Secret:
    """One number a row that no input may be computed from. `meaning` names it in messages.

    rounding: how far writing to a file may have moved it, as a share of its interquartile range.
    may_swap: whether that can have changed the order of rows, as in a difference of two columns.
    is_label: its numbers stand for classes, and have no order.
    """

    meaning: str
    values: Array
    rounding: float = 0.0
    may_swap: bool = False
    is_label: bool = False

    @classmethod
    def as_written(cls, meaning: str, values: Array, *, is_label: bool = False) -> "Secret":
        """For a column of the user's."""
        with np.errstate(all="ignore"):
            rounding = rounding_of(values) / (iqr(values) or np.inf)
        return cls(meaning, values, rounding, is_label=is_label)

    @cached_property
    def ranks(self) -> Array:
        """From 0 to 1; NaN where the value is not finite."""
        finite = np.where(np.isfinite(self.values), self.values, np.nan)
        return rankdata(finite, nan_policy="omit") / len(finite)


@np.errstate(all="ignore")
def revealed(column: Array, secrets: list[Secret], *, is_label: bool = False) -> Secret | None:
    """The first of the secrets that the column was computed from. NaN is a missing value.

    `is_label` says that the column's numbers stand for labels, and have no order.
    """
    by_column = np.argsort(column)[: np.count_nonzero(~np.isnan(column))]
    for secret in secrets:
        rows = by_column[~np.isnan(secret.ranks[by_column])]
        if len(rows) >= _FEWEST_ROWS and _is_copy(column[rows], secret, rows, is_label):
            return secret
    return None


@np.errstate(all="ignore")
def follows_exactly(values: Array, column: Array) -> bool:
    """Whether the values vary, and are a function of the column without noise."""
    rows = ~np.isnan(column) & np.isfinite(values)
    values, column = values[rows], column[rows]
    if len(values) < _FEWEST_ROWS or np.ptp(values) == 0:
        return False
    distinct = len(np.unique(column))
    if 2 * distinct <= len(column):
        return _count_pairs(column, values) == distinct
    return _roughness(values, column) <= rounding_of(values) + _NO_NOISE * iqr(values)


@np.errstate(all="ignore")  # a number that overflows is taken as not rounded
def rounding_of(values: Array) -> float:
    """The step to which typical values were rounded. Whole numbers are taken as exact."""
    values = values[np.isfinite(values) & (values != 0)]
    if (values == np.rint(values)).all():
        return 0.0
    units = 10 ** np.floor(np.log10(np.abs(values)))  # of each value's first digit
    typical = float(np.median(np.abs(values)))
    for digits in range(1, _MOST_DIGITS + 1):
        if _are_whole(values * 10**digits):
            return 10.0**-digits
        if _are_whole(values / units * 10**digits):
            return typical * 10.0**-digits
    return typical * _SINGLE_PRECISION


def _are_whole(values: Array) -> bool:
    return bool(np.allclose(values, np.rint(values), rtol=1e-12, atol=0))


def _is_copy(column: Array, secret: Secret, rows: Array, is_label: bool) -> bool:
    """`column` is sorted, and holds the `rows` of the secret."""
    values, ranks = secret.values[rows], secret.ranks[rows]
    level: Array = np.cumsum(np.diff(column, prepend=column[0]) > 0)
    levels = int(level[-1]) + 1
    if levels == 1:
        return False
    # Each of the column's values stands for one of the secret's, again and again.
    is_code = 2 * levels <= len(rows) and len(np.unique(ranks)) == levels == _count_pairs(
        level, ranks
    )
    if secret.is_label:
        return is_code
    if is_label:
        if levels * _VALUES_IN_A_BIN > len(rows):
            return False
        level = np.argsort(np.argsort(np.bincount(level, ranks) / np.bincount(level)))[level]
        order = np.argsort(level, kind="stable")
        level, values, ranks = level[order], values[order], ranks[order]
    if not (_is_in_order(level, ranks, secret) or _is_in_order(level, -ranks, secret)):
        return False
    if is_code and (levels <= _FEW_VALUES or not secret.rounding):
        return True  # with many values that are not whole, it may be the rows that repeat
    if not is_label and _is_rounded(column, values):
        return True
    if levels * _VALUES_IN_A_BIN <= len(np.unique(values)):
        return _bins_touch(values, np.bincount(level), rises=ranks[0] < ranks[-1])
    return not is_label and _is_smooth(column, values, secret.rounding)


def _count_pairs(first: Array, second: Array) -> int:
    """Of different values."""
    return len(np.unique(first + 1j * second))


def _is_in_order(level: Array, ranks: Array, secret: Secret) -> bool:
    """Whether the ranks rise with the sorted `level`."""
    starts = np.flatnonzero(np.diff(level, prepend=-1))
    overlaps = np.maximum.reduceat(ranks, starts)[:-1] - np.minimum.reduceat(ranks, starts)[1:]
    if not secret.may_swap:
        return bool((overlaps <= 0).all())
    allowed = _STEPS_OUT_OF_ORDER * secret.rounding
    swapped = np.count_nonzero(overlaps > allowed + 1 / len(ranks))
    return bool(swapped <= _MOST_SWAPPED * np.count_nonzero(overlaps))  # equal ranks say nothing


def _is_rounded(column: Array, values: Array) -> bool:
    """Whether the column holds the values themselves, with fewer digits."""
    cut_off = (values - column) / (rounding_of(column) or 1.0)
    if np.abs(cut_off).max() > 0.5 + _NO_NOISE or len(np.unique(column)) <= 2:
        return False
    return bool(cut_off.std() >= _LEAST_SPREAD_OF_ROUNDING)


def _bins_touch(values: Array, sizes: Array, *, rises: bool) -> bool:
    """Whether bins of these sizes were cut out of the values, as rounding or grading does.

    A real input with few values can part the targets too, but they then thin out in between.
    """
    sizes = sizes if rises else sizes[::-1]
    ordered = np.sort(values)
    distinct = np.unique(ordered)
    if len(distinct) < _FEWEST_FOR_COARSE:
        return False
    spacings = np.diff(distinct)
    cuts = np.searchsorted(distinct, ordered[np.cumsum(sizes)[:-1] - 1])
    cuts = np.minimum(cuts, len(spacings) - 1)
    weights = np.minimum(sizes[:-1], sizes[1:])  # a cut far out in a tail says little

    def typical(at_cuts: Array) -> float:
        return float(np.quantile(at_cuts, 0.5, weights=weights, method="inverted_cdf"))

    gap = typical(spacings[cuts]) / np.median(spacings)
    if len(cuts) >= _MANY_CUTS:
        return bool(gap <= _TYPICAL_GAP)
    windows = np.convolve(spacings, np.ones(_WINDOW), mode="same")
    return bool(gap <= _SINGLE_GAP and typical(windows[cuts]) <= _TYPICAL_GAP * np.median(windows))


def _is_smooth(column: Array, values: Array, rounding: float) -> bool:
    """Whether either is a smooth function of the other, but for its own rounding."""
    if _roughness(values, column) <= (rounding + _NO_NOISE) * iqr(values):
        return True
    roughness = _roughness(column, values)
    if roughness <= _NO_NOISE * iqr(column):
        return True
    step = rounding_of(column) or 1.0
    can_tell = len(column) >= _FEWEST_FOR_COARSE or step <= _FINE_STEP * iqr(column)
    # Rounding leaves about a third of its step. With far less, the column's grid came first.
    return bool(can_tell and step / 5 <= roughness <= step)


def _roughness(values: Array, along: Array) -> float:
    """The typical distance of a value from the cubic through its four neighbours."""
    one_of_each = np.unique(values, return_index=True)[1]  # a flat stretch would seem smooth
    along, first = np.unique(along[one_of_each], return_index=True)
    values = values[one_of_each][first]
    if len(along) < _FEWEST_ON_A_CURVE:
        return np.inf
    places = np.lib.stride_tricks.sliding_window_view(along, 5).T
    heights = np.lib.stride_tricks.sliding_window_view(values, 5).T
    middle, neighbours = 2, (0, 1, 3, 4)
    cubic = np.zeros(places.shape[1])
    for own in neighbours:  # Lagrange's formula
        others = [each for each in neighbours if each != own]
        factors = (places[middle] - places[others]) / (places[own] - places[others])
        cubic += heights[own] * factors.prod(axis=0)
    return float(np.median(np.abs(cubic - heights[middle])))
