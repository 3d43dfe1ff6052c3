"""Find the rows of a table that are copies of each other, and not alike by chance.

A model that has seen a row predicts its copy perfectly, so copies must not be split between
training and test. But a table of few labels repeats its rows by chance, and those are honest
evidence. So the pairs of identical rows are counted against the number that chance would give.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # which loads `scipy.sparse` on first use
from scipy.special import pdtrc

from harness.base.arrays import Array

_FEWEST_DIFFERENT_ROWS = 10  # a table with fewer is not judged
_MOST_LABELS = 20  # a target with no more values than this may simply follow from the inputs
_TIMES_CHANCE = 3  # the estimates of chance are rough, so copies must far exceed them
_ERROR_RATE = 0.001  # of the test that takes the count of identical pairs as Poisson
# A row is a common case, and no copy, if it makes up this share of the table and is this many
# times as frequent as the typical row. Think of all the customers who bought nothing.
_COMMON_SHARE = 0.02
_COMMON_FACTOR = 10
_WIDEST_STEP = 1.5  # two values are one step apart up to this many times the column's least gap


def find_copies(x: Array, y: Array) -> Array | None:
    """For each row a number that only its copies share, or None if chance explains them.

    Copies agree in all inputs and targets. A missing value equals another.
    """
    targets = y.reshape(len(y), -1)
    columns = [*targets.T, *x.T]
    if any(len(np.unique(column)) == len(column) for column in columns):
        return None
    copies = _row_numbers(_coded(columns))
    sizes = np.bincount(copies)

    is_common = (sizes > _COMMON_SHARE * len(y)) & (sizes > _COMMON_FACTOR * np.median(sizes))
    if np.count_nonzero(~is_common) < _FEWEST_DIFFERENT_ROWS:
        return None
    identical_pairs = _pairs(sizes[~is_common])
    if not identical_pairs:
        return None

    is_judged = ~is_common[copies]
    judged = _coded([column[is_judged] for column in columns])
    if _chance_explains(identical_pairs, judged, n_targets=targets.shape[1]):
        return None
    unshared_numbers = len(sizes) + np.arange(len(y))  # for the common cases
    return np.where(is_judged, copies, unshared_numbers)


def joined_groups(groups: Array, copies: Array) -> Array:
    """The groups, with any that hold copies of one row made one."""
    names, group_of_row = np.unique(groups, return_inverse=True)
    _, first_rows, copy_of_row = np.unique(copies, return_index=True, return_inverse=True)
    group_of_original = group_of_row[first_rows[copy_of_row]]
    if np.array_equal(group_of_row, group_of_original):
        return groups
    links = scipy.sparse.coo_array(
        (np.ones(len(groups)), (group_of_row, group_of_original)), shape=(len(names), len(names))
    )
    _, joined = scipy.sparse.csgraph.connected_components(links.tocsr(), directed=False)
    return joined[group_of_row].astype(int)


@dataclass(frozen=True)
class _Column:
    """One column of the table, in the form in which rows are compared.

    values: its different values in rising order, with NaN last.
    codes: each row's position in `values`.
    keys: a random 64-bit number for each value. Their sum over the columns identifies a row.
    """

    values: Array
    codes: Array
    keys: Array

    @property
    def gaps(self) -> Array:
        """The distances between neighbouring values."""
        return np.diff(self.values[np.isfinite(self.values)])


def _coded(columns: list[Array]) -> list[_Column]:
    rng = np.random.default_rng(0)
    coded = []
    for column in columns:
        values, codes = np.unique(column, return_inverse=True)
        keys = rng.integers(2**64, size=len(values), dtype=np.uint64)
        coded.append(_Column(values, codes, keys))
    return coded


def _row_keys(columns: list[_Column]) -> Array:
    """For each row, a number that only identical rows share. The sums may wrap around."""
    keys = np.zeros(len(columns[0].codes), dtype=np.uint64)
    for column in columns:
        keys += column.keys[column.codes]
    return keys


def _row_numbers(columns: list[_Column]) -> Array:
    """For each row, a number that identical rows share, counted in the order of appearance."""
    _, first_rows, numbers = np.unique(_row_keys(columns), return_index=True, return_inverse=True)
    return np.unique(first_rows[numbers], return_inverse=True)[1]


def _pairs(sizes: Array) -> int:
    """The pairs of rows within sets of these sizes."""
    return int(np.sum(sizes * (sizes - 1) // 2))


def _chance_explains(identical: int, columns: list[_Column], n_targets: int) -> bool:
    """Whether chance could give so many pairs of identical rows, by the larger of two estimates."""
    near_misses = _chance_from_neighbours(columns)
    expected = max(_chance_from_columns(columns, n_targets, identical), near_misses.max())
    # Where every column nearly follows from the others, each alone has few near misses.
    if identical <= max(_TIMES_CHANCE * expected, near_misses.sum()):
        return True
    p_value = pdtrc(identical - 1, expected)  # that a Poisson count is at least `identical`
    return bool(p_value > _ERROR_RATE)


def _chance_from_columns(columns: list[_Column], n_targets: int, identical: int) -> float:
    """The identical pairs to expect if the columns were independent. The targets come first."""
    all_pairs = _pairs(np.array([len(columns[0].codes)]))
    expected = float(all_pairs)
    for position, column in enumerate(columns):
        is_label_target = position < n_targets and len(column.values) <= _MOST_LABELS
        if is_label_target:
            continue
        # Copies agree in every column, so the share is taken among the other pairs.
        agreeing_pairs = _pairs(np.bincount(column.codes))
        share = (agreeing_pairs - identical) / (all_pairs - identical)
        gaps = column.gaps
        share_on_its_grid = gaps.min() / (gaps.sum() + gaps.min()) if len(gaps) else 0.0
        expected *= max(share, share_on_its_grid)
    return expected


def _chance_from_neighbours(columns: list[_Column]) -> Array:
    """For each column, the identical pairs to expect from those that differ by a step in it alone.

    Rows that coincide by chance also just miss each other, however the columns are related.
    """
    row_keys = _row_keys(columns)
    different, sizes = np.unique(row_keys, return_counts=True)
    expected = np.zeros(len(columns))
    for position, column in enumerate(columns):
        gaps = column.gaps
        if not len(gaps):
            continue
        codes_with_step = np.flatnonzero(gaps < _WIDEST_STEP * gaps.min())
        has_step = np.isin(column.codes, codes_with_step)
        codes = column.codes[has_step]
        one_step_up = row_keys[has_step] - column.keys[codes] + column.keys[codes + 1]
        nearest = np.minimum(np.searchsorted(different, one_step_up), len(different) - 1)
        is_in_table = different[nearest] == one_step_up
        near_pairs = sizes[nearest][is_in_table].sum()
        # Among k equally likely values, a pair agrees in k ways and is a step apart in 2(k - 1).
        expected[position] = near_pairs * (len(gaps) + 1) / (2 * len(gaps))
    return expected
