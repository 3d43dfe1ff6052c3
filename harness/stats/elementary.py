"""Elementary functions of large arrays, several times faster than SciPy's of the same meaning.

NumPy computes `exp` and `log` on several numbers at once, where SciPy takes one at a time.
"""

import numpy as np

from harness.base.arrays import Array, row_blocks

_SMALLEST = np.finfo(float).smallest_subnormal


def logistic(log_odds: Array) -> Array:
    """1 / (1 + e^−x), as `scipy.special.expit`."""
    with np.errstate(over="ignore", under="ignore"):
        odds_against = np.exp(-log_odds)
        odds_against += 1
        return 1 / odds_against


def log_of_sum(first: Array, second: Array) -> Array:
    """log(e^first + e^second), as `numpy.logaddexp`. One of each pair must be finite."""
    with np.errstate(under="ignore"):
        smaller_over_larger = np.exp(-np.abs(first - second))
        return np.maximum(first, second) + np.log1p(smaller_over_larger)


def entropy_terms(p: Array) -> Array:
    """−p log p, and 0 where p is 0, as `scipy.special.entr`."""
    terms = np.log(np.maximum(p, _SMALLEST, dtype=float))
    terms *= p
    return np.negative(terms, out=terms)


def variances(draws: Array) -> Array:
    """The variance along the last axis, in double precision and in little memory."""
    result = np.empty(draws.shape[:-1])
    for rows in row_blocks(len(draws), width=draws[:1].size or 1):
        block = draws[rows]
        centred = block - block.mean(axis=-1, keepdims=True, dtype=float)
        result[rows] = np.vecdot(centred, centred)
    return result / draws.shape[-1]


def mean_ranks(values: Array) -> Array:
    """Each value's rank from 1, as `scipy.stats.rankdata`. Ties share their mean rank.

    A NaN takes no part, and its rank is NaN.
    """
    n_known = np.count_nonzero(~np.isnan(values))
    order = np.argsort(values)[:n_known]  # NaN sorts last
    ordered = values[order]
    ranks = np.full(len(values), np.nan)

    rises = ordered[1:] != ordered[:-1]
    if rises.all():
        ranks[order] = np.arange(1.0, n_known + 1)
        return ranks
    edges = np.concatenate([[0], np.flatnonzero(rises) + 1, [n_known]])  # of the runs of ties
    ranks[order] = np.repeat((edges[:-1] + edges[1:] + 1) / 2, np.diff(edges))
    return ranks
