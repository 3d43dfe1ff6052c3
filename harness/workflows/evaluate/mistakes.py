"""Mistakes in handing predictions over that would otherwise give wrong numbers without a word."""

import math

import numpy as np
from scipy.stats import rankdata

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.notes import WarningNote
from harness.predictives import Predictive
from harness.scoring.pipeline import Score

_FEWEST_POINTS = 5
_CLEARLY = 4  # standard errors
_INVERTED_AUC = 0.4
_LARGEST_CORRELATION = 0.9999  # Fisher's z is infinite at 1


def refuse_transposed(predictive: Predictive, y: Array) -> None:
    """Raise InputError if a square array of draws clearly has one column a point, not one row.

    With as many draws as points, only the targets can tell which is which.
    """
    if _lead_of_rows(predictive, y) < -_CLEARLY:
        raise InputError(
            f"There are {len(y)} draws for as many points, and the targets follow the array's "
            "columns far better than its rows. One row must be one point: samplers give (draws, "
            "points), so transpose the array (.T)."
        )


def warnings_of(predictive: Predictive, scored: Score) -> list[WarningNote]:
    """Warnings of what may be a mistake in handing over, but may also be a poor model."""
    doubts = []
    if scored.metrics.get("auc", 1) < _INVERTED_AUC:
        doubts.append("the AUC is under 0.4. Is the probability that of the other class?")
    points = scored.summary.points
    if "z" in points and _lead_of_rows(predictive, points["y"]) < _CLEARLY:
        doubts.append(
            "there are as many draws as points, so check that one row is one point. "
            "Samplers give (draws, points), which must be transposed (.T)."
        )
    return [WarningNote(doubt) for doubt in doubts]


def _lead_of_rows(predictive: Predictive, y: Array) -> float:
    """By how many standard errors the targets follow a square array's rows better than its columns.

    It is infinite for an array that can be read in one way only.
    """
    values = predictive.main_array
    is_square = values.ndim == y.ndim + 1 and values.shape[0] == values.shape[-1]
    if not is_square or len(y) < _FEWEST_POINTS or predictive.task_kind == "several classes":
        return math.inf
    lead = _agreement(values, y) - _agreement(values.T, y)
    return lead * math.sqrt(len(y) - 3)


def _agreement(draws: Array, y: Array) -> float:
    """How well the targets follow the draws' centres, or their errors the draws' spreads.

    It is Fisher's z of a rank correlation, whose standard error is 1 / sqrt(n - 3), and at least 0.
    """
    with np.errstate(all="ignore"):  # a constant has no correlation
        centres = draws.mean(axis=-1)
        of_centres = _rank_correlation(centres, y)
        of_spreads = _rank_correlation(draws.std(axis=-1), abs(y - centres))
    correlation = np.nan_to_num([of_centres, of_spreads]).max()
    return float(np.arctanh(np.clip(correlation, 0, _LARGEST_CORRELATION)))


def _rank_correlation(first: Array, second: Array) -> float:
    """Spearman's correlation. Several outputs are each ranked alone, and then pooled."""
    return np.corrcoef(rankdata(first, axis=0).ravel(), rankdata(second, axis=0).ravel())[0, 1]
