"""Tell a column that was computed from a secret, such as the target, from one that predicts it.

No correlation can: a real input may reach any. But a copy has no noise of its own. It puts the rows
in the secret's order, and departs from a smooth function of it by rounding alone.

A column that is in the secret's order is taken for a copy if it is any of these:

    a code      each of its values stands for one of the secret's
    rounded     it holds the secret with fewer digits
    binned      its few values cut the secret into bins that touch, as grades do
    smooth      it is a function of the secret without noise

A column's *levels* number its distinct values, from 0.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.base.arrays import SINGLE_PRECISION, Array
from harness.stats.elementary import mean_ranks

_FEWEST_ROWS = 8
_FEWEST_ON_A_CURVE = 8  # distinct points
_NO_NOISE = 1e-5  # of the interquartile range
_MOST_DIGITS = 7
_WHOLE_WITHIN = 1e-12  # relatively
_STEPS_OUT_OF_ORDER = 3  # of rounding, by which two rows may change places
_MOST_SWAPPED = 0.05  # the share of neighbours that may be further out of order even so

# With fewer rows, a real input whose noise is about as large as its step often looks rounded.
_FEWEST_FOR_COARSE = 200
_FINE_STEP = 0.002  # of the interquartile range
_LEAST_SPREAD_OF_ROUNDING = 0.24  # of the step: what rounding cuts off has an sd of 0.29
# Rounding leaves a roughness of about a third of its step. With far less, the grid came first.
_MOST_STEPS_A_ROUGHNESS = 5
_FEW_VALUES = 10  # a code with no more is a copy, even of a secret that is not whole
_VALUES_IN_A_BIN = 3  # the fewest, on average
_MANY_CUTS = 5  # between bins: with so many, the typical gap decides alone
_WINDOW = 9  # spacings around a cut, in which the values must not thin out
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
        """The secret that is a column of the user's, with the rounding that its digits show."""
        with np.errstate(all="ignore"):
            rounding = rounding_of(values) / (iqr(values) or np.inf)
        return cls(meaning, values, rounding, is_label=is_label)

    @cached_property
    def has_gaps(self) -> bool:
        """Whether any value is not finite."""
        return not np.isfinite(self.values).all()

    @cached_property
    def ranks(self) -> Array:
        """Each row's rank, from 0 to 1. NaN where its value is not finite."""
        finite = np.where(np.isfinite(self.values), self.values, np.nan)
        return mean_ranks(finite) / len(finite)


class _SortedColumn:
    """Some `rows` of a column, which are in the order of its `values`.

    level: each one's.
    starts: each level's first position.
    """

    def __init__(self, column: Array, rows: Array) -> None:
        self.rows = rows
        self.values = column[rows]
        is_first = np.ones(len(rows), dtype=bool)
        is_first[1:] = self.values[1:] > self.values[:-1]
        self.level = np.cumsum(is_first) - 1
        self.starts = np.flatnonzero(is_first)


@np.errstate(all="ignore")
def revealed(column: Array, secrets: list[Secret], *, is_label: bool = False) -> Secret | None:
    """The first of the secrets that the column was computed from. NaN is a missing value.

    `is_label` says that the column's numbers stand for labels, and have no order.
    """
    n_known = np.count_nonzero(~np.isnan(column))
    known = _SortedColumn(column, np.argsort(column)[:n_known])  # NaN sorts last
    for secret in secrets:
        compared = known
        if secret.has_gaps:
            compared = _SortedColumn(column, known.rows[np.isfinite(secret.values[known.rows])])
        if len(compared.rows) >= _FEWEST_ROWS and _is_copy(compared, secret, is_label=is_label):
            return secret
    return None


@np.errstate(all="ignore")
def follows_exactly(values: Array, column: Array) -> bool:
    """Whether the values vary, and are a function of the column without noise."""
    rows = ~np.isnan(column) & np.isfinite(values)
    values = values[rows]
    column = column[rows]
    if len(values) < _FEWEST_ROWS or np.ptp(values) == 0:
        return False

    distinct = len(np.unique(column))
    if 2 * distinct <= len(column):  # its values repeat, and each must always give the same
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
        if _are_whole(values * 10**digits):  # so many decimals
            return 10.0**-digits
        if _are_whole(values / units * 10**digits):  # so many digits after the first
            return typical * 10.0**-digits
    return typical * SINGLE_PRECISION


def iqr(values: Array) -> float:
    """The interquartile range. SciPy's spends most of its time on checking its arguments."""
    low, high = np.quantile(values, [0.25, 0.75])
    return high - low


def _are_whole(values: Array) -> bool:
    whole = np.rint(values)
    return not (np.abs(values - whole) > _WHOLE_WITHIN * np.abs(whole)).any()


def _is_copy(column: _SortedColumn, secret: Secret, *, is_label: bool) -> bool:
    """Whether the column was computed from the secret."""
    rows = column.rows
    level = column.level
    starts = column.starts
    n_levels = len(starts)
    if n_levels == 1:
        return False
    if secret.is_label:
        return _is_code(column, secret)

    if is_label:
        if n_levels * _VALUES_IN_A_BIN > len(rows):
            return False
        level = _renumbered_by_mean(level, secret.ranks[rows])
        order = np.argsort(level, kind="stable")
        level = level[order]
        rows = rows[order]
        starts = np.flatnonzero(np.diff(level, prepend=-1))
    ranks = secret.ranks[rows]
    if not _is_in_order(starts, ranks, secret):
        return False

    # With many values that are not whole, it may be the rows that repeat.
    if _is_code(column, secret) and (n_levels <= _FEW_VALUES or not secret.rounding):
        return True
    values = secret.values[rows]
    if not is_label and _is_rounded(column.values, values):
        return True
    if n_levels * _VALUES_IN_A_BIN <= len(np.unique(values)):
        return _bins_touch(values, np.bincount(level), rises=ranks[0] < ranks[-1])
    return not is_label and _is_smooth(column.values, values, secret.rounding)


def _is_code(column: _SortedColumn, secret: Secret) -> bool:
    """Whether each level stands for one of the secret's values, again and again."""
    n_levels = len(column.starts)
    if 2 * n_levels > len(column.rows):
        return False
    values = secret.values[column.rows]
    return len(np.unique(values)) == n_levels and _count_pairs(column.level, values) == n_levels


def _renumbered_by_mean(level: Array, ranks: Array) -> Array:
    """Each row's level, numbered anew by its mean rank. Labels have no order of their own."""
    mean_ranks = np.bincount(level, weights=ranks) / np.bincount(level)
    new_numbers = np.argsort(np.argsort(mean_ranks))
    return new_numbers[level]


def _count_pairs(first: Array, second: Array) -> int:
    """How many distinct pairs of values the rows hold."""
    return len(np.unique(first + 1j * second))  # a complex number is a pair that NumPy can sort


def _is_in_order(starts: Array, ranks: Array, secret: Secret) -> bool:
    """Whether the ranks rise, or else fall, with the levels that begin at `starts`."""
    highest = ranks
    lowest = ranks
    if len(starts) < len(ranks):
        highest = np.maximum.reduceat(ranks, starts)
        lowest = np.minimum.reduceat(ranks, starts)

    # How far each level overlaps the next, if the ranks are to rise, and if they are to fall.
    for overlaps in (highest[:-1] - lowest[1:], highest[1:] - lowest[:-1]):
        if secret.may_swap:
            allowed = _STEPS_OUT_OF_ORDER * secret.rounding
            swapped = np.count_nonzero(overlaps > allowed + 1 / len(ranks))
            compared = np.count_nonzero(overlaps != 0)  # equal ranks say nothing
            if swapped <= _MOST_SWAPPED * compared:
                return True
        elif overlaps.max() <= 0:
            return True
    return False


def _is_rounded(column: Array, values: Array) -> bool:
    """Whether the column holds the values themselves, with fewer digits."""
    cut_off = (values - column) / (rounding_of(column) or 1.0)
    if np.abs(cut_off).max() > 0.5 + _NO_NOISE or len(np.unique(column)) <= 2:
        return False
    return bool(cut_off.std() >= _LEAST_SPREAD_OF_ROUNDING)


def _bins_touch(values: Array, sizes: Array, *, rises: bool) -> bool:
    """Whether bins of these sizes were cut out of the values, as rounding or grading does.

    A real input with few values can part the targets too, but they then thin out in between.
    `rises` says whether the first bin holds the lowest values.
    """
    if not rises:
        sizes = sizes[::-1]
    ordered = np.sort(values)
    distinct = np.unique(ordered)
    if len(distinct) < _FEWEST_FOR_COARSE:
        return False

    # A cut is the position, among the spacings, of the one that lies between two bins.
    spacings = np.diff(distinct)
    tops_of_bins = ordered[np.cumsum(sizes)[:-1] - 1]
    cuts = np.searchsorted(distinct, tops_of_bins)
    cuts = np.minimum(cuts, len(spacings) - 1)
    weights = np.minimum(sizes[:-1], sizes[1:])  # a cut far out in a tail says little

    def typical(at_cuts: Array) -> float:
        return float(np.quantile(at_cuts, 0.5, weights=weights, method="inverted_cdf"))

    gap = typical(spacings[cuts]) / np.median(spacings)
    if len(cuts) >= _MANY_CUTS:
        return bool(gap <= _TYPICAL_GAP)

    windows = np.convolve(spacings, np.ones(_WINDOW), mode="same")
    stay_dense = typical(windows[cuts]) <= _TYPICAL_GAP * np.median(windows)
    return bool(gap <= _SINGLE_GAP and stay_dense)


def _is_smooth(column: Array, values: Array, rounding: float) -> bool:
    """Whether either is a smooth function of the other, but for its own rounding."""
    if _roughness(values, column) <= (rounding + _NO_NOISE) * iqr(values):
        return True
    roughness = _roughness(column, values)
    if roughness <= _NO_NOISE * iqr(column):
        return True

    step = rounding_of(column) or 1.0
    can_tell = len(column) >= _FEWEST_FOR_COARSE or step <= _FINE_STEP * iqr(column)
    return bool(can_tell and step / _MOST_STEPS_A_ROUGHNESS <= roughness <= step)


def _roughness(values: Array, along: Array) -> float:
    """The median distance of a value from the cubic through its four neighbours in `along`.

    It is infinite where there are too few distinct points.
    """
    _, one_of_each = np.unique(values, return_index=True)  # a flat stretch would seem smooth
    along, first = np.unique(along[one_of_each], return_index=True)
    values = values[one_of_each][first]
    if len(along) < _FEWEST_ON_A_CURVE:
        return np.inf

    # Five successive points in each column: shape (5, windows).
    x = np.lib.stride_tricks.sliding_window_view(along, 5).T
    y = np.lib.stride_tricks.sliding_window_view(values, 5).T
    middle = 2
    neighbours = (0, 1, 3, 4)

    cubic = np.zeros(x.shape[1])
    for i in neighbours:  # Lagrange's formula
        others = [j for j in neighbours if j != i]
        factors = (x[middle] - x[others]) / (x[i] - x[others])
        cubic += y[i] * factors.prod(axis=0)
    return float(np.median(np.abs(cubic - y[middle])))
