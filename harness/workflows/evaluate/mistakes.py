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


def refuse_transposed(predictive: Predictive, y: Array) -> None:
    """With as many draws as points, only the targets can tell which is which."""
    if _lead_of_rows(predictive, y) < -_CLEARLY:
        raise InputError(
            f"There are {len(y)} draws for as many points, and the targets follow the array's "
            "columns far better than its rows. One row must be one point: samplers give (draws, "
            "points), so transpose the array (.T)."
        )


def warnings_of(predictive: Predictive, scored: Score) -> list[WarningNote]:
    """Of what may be a slip, but may also be a poor model."""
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
    return (_agreement(values, y) - _agreement(values.T, y)) * math.sqrt(len(y) - 3)


def _agreement(draws: Array, y: Array) -> float:
    """How well the targets follow the draws' centres, or their errors the draws' spreads.

    It is Fisher's z of a rank correlation, whose standard error is 1 / sqrt(n - 3), and at least 0.
    """
    with np.errstate(all="ignore"):  # a constant has no correlation
        centres = draws.mean(axis=-1)
        pairs = (centres, y), (draws.std(axis=-1), abs(y - centres))
        correlations = [
            np.corrcoef(rankdata(first, axis=0).ravel(), rankdata(second, axis=0).ravel())[0, 1]
            for first, second in pairs
        ]
    return float(np.arctanh(np.clip(np.nan_to_num(correlations).max(), 0, 0.9999)))
