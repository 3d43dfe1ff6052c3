"""Draws that are joint across several outputs: their summary, and their correlation.

`values` and `draws` have shape (points, outputs, draws) throughout.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import ndtri

from harness.base.arrays import Array, row_blocks
from harness.base.seeds import derive_seed
from harness.predictives.parts.draws import rank_scores
from harness.predictives.parts.jitter import SHARE_MARGIN
from harness.predictives.parts.outputs import (
    correlation_of,
    energy_terms,
    summary_of_outputs,
    variogram,
)
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import blank_points

_TIED = 1e-6  # in sds: a draw this near to y is tied with it
_LEAST_SD = 1e-300  # so that an output whose draws are all equal can be standardised
_LEAST_VARIANCE = 1e-9  # of standardised draws, along a direction that they span


def summary_of_joint_draws(
    values: Array, y: Array, summaries: Sequence[Summary], seed: int
) -> Summary:
    """The summary of all outputs together. `summaries` are those of each output alone."""
    points, outputs, count = values.shape
    joint = blank_points(points)
    scales = np.empty((points, outputs))
    correlations = np.zeros((points, outputs, outputs), np.float32)
    for rows in row_blocks(points, outputs * count):
        draws = values[rows].astype(float)
        to_target, between_draws = energy_terms(draws, y[rows])
        joint["energy_fair"][rows] = to_target - between_draws / 2
        joint["energy"][rows] = to_target - between_draws / 2 * (count - 1) / count
        joint["variogram"][rows] = variogram(y[rows], partial(root_gaps, draws))

        # With y counted as one more draw, the scales treat it like the rest: ranks stay exact.
        scales[rows] = np.concatenate([draws, y[rows, :, None]], axis=2).std(axis=2)

        mean = draws.mean(axis=2)
        centred = draws - mean[:, :, None]
        sd = centred.std(axis=2, ddof=1) + _LEAST_SD
        standardised = centred / sd[:, :, None]
        block_correlations = standardised @ standardised.swapaxes(1, 2) / (count - 1)
        correlations[rows] = block_correlations
        error = (y[rows] - mean) / sd
        joint["mahalanobis"][rows] = _mahalanobis(error, block_correlations) / outputs
    scales[scales == 0] = 1
    rng = np.random.default_rng(derive_seed(seed, "pairs"))

    def correlation(i: int, j: int) -> Array:
        return correlations[:, i, j].astype(float)

    def scaled_gaps(rows: slice, output: int) -> Array:
        return (values[rows, output] - y[rows, output, None]) / scales[rows, output, None]

    def pair_score(i: int, j: int, sign: int) -> Array:
        """From the rank of y's sum or difference among those of the draws."""
        jitter = np.clip(rng.random(points), SHARE_MARGIN, 1 - SHARE_MARGIN)
        rank = np.empty(points)
        for rows in row_blocks(points, count):
            gaps = scaled_gaps(rows, i) + sign * scaled_gaps(rows, j)
            below = (gaps < -_TIED).sum(axis=1)
            tied = (np.abs(gaps) <= _TIED).sum(axis=1)
            rank[rows] = below + jitter[rows] * (tied + 1)
        return ndtri(rank / (count + 1))

    return summary_of_outputs(summaries, joint, correlation, pair_score)


def mean_correlation_of(values: Array) -> Array:
    """The correlation matrix of the draws' normal scores, averaged over the points."""
    products = []
    for rows in row_blocks(len(values), values[0].size):
        scores = _scores_of(values[rows])
        products.append(np.einsum("nid,njd->ij", scores, scores))
    return correlation_of(np.sum(products, axis=0))


def remixed(values: Array, mixing: Array) -> Array:
    """The same draws of each output, paired anew by the ranks of their mixed normal scores.

    Iman and Conover (1982).
    """
    paired = np.empty(values.shape)
    for rows in row_blocks(len(values), values[0].size):
        order = np.argsort(mixing @ _scores_of(values[rows]))
        np.put_along_axis(paired[rows], order, np.sort(values[rows]), axis=2)
    return paired


def _scores_of(draws: Array) -> Array:
    """The normal score of each draw's rank among those of its point and output.

    Ties are broken in a fixed order that differs from output to output.
    """
    tie_breaks = np.random.default_rng(0).random(draws.shape[1:])
    order = np.lexsort((np.broadcast_to(tie_breaks, draws.shape), draws))
    ranks = np.argsort(order)
    return rank_scores(draws.shape[2])[ranks]


def root_gaps(draws: Array, i: int) -> Array:
    """E|X_i − X_j|^0.5 for each later output j."""
    return np.sqrt(np.abs(draws[:, i, None] - draws[:, i + 1 :])).mean(axis=2)


def _mahalanobis(error: Array, correlation: Array) -> Array:
    """The squared Mahalanobis distance of each point's standardised `error`.

    It is NaN where the draws are too few, or too alike, to span the outputs.
    """
    variances, directions = np.linalg.eigh(correlation)
    variances = np.where(variances > _LEAST_VARIANCE, variances, np.nan)
    with np.errstate(over="ignore", invalid="ignore"):
        along_directions = (error[:, None, :] @ directions)[:, 0]
        return np.sum(along_directions**2 / variances, axis=1)
