"""Scores of predictions against their targets. `docs/metrics.md` defines each."""

import math

import numpy as np
from scipy.stats import mannwhitneyu

from harness.base.arrays import Array
from harness.predictives.parts.views import top_label
from harness.scoring.metrics.bins import (
    binned_gap,
    equal_count_bins,
    equal_width_bins,
    probability_bins,
    without_rounding,
)
from harness.scoring.metrics.registry import alternative, declare, metric

PREDICTIONS, CALIBRATION = "Predictions", "Calibration"
UNCERTAINTY = "Uncertainty: its order and its parts"
# The proper scores that decide between models, the first that applies. Draws lack an NLL.
MAIN_SCORES = ("crps", "brier", "energy_fair", "energy", "wis", "interval_score")


@metric("RMSE", "lower", (PREDICTIONS, 0), finish=np.sqrt)
def rmse(y: Array, mean: Array) -> Array:
    """Root mean squared error of the predictive mean."""
    return (y - mean) ** 2


@metric("NLL", "lower", (PREDICTIONS, 2), scale="nats")
def nll(nll: Array) -> Array:
    """Negative log predictive density of a test point."""
    return nll


declare(
    "mse", "MSE", "lower", "mean squared error of the predictive mean", derived=("rmse", np.square)
)
declare(
    "log_likelihood",
    "Test LL",
    "higher",
    "log predictive density of a test point",
    scale="nats",
    derived=("nll", np.negative),
)


@metric("CRPS", "lower", (PREDICTIONS, 3))
def crps(crps: Array) -> Array:
    """Continuous ranked probability score, in the target's units."""
    return crps


@metric("Coverage", "level", (PREDICTIONS, 4), decimals=3, reserves="*_coverage")
def coverage(inside: Array) -> Array:
    """Share of test points inside their interval."""
    return inside


@metric("Width", "none", (PREDICTIONS, 5), reserves="*_width")
def width(low: Array, high: Array) -> Array:
    """Mean width of the intervals; read it with the coverage."""
    return high - low


@metric("ANEES", "one", (CALIBRATION, 1))
def anees(y: Array, mean: Array, sd: Array) -> Array:
    """Mean of squared error / variance; above 1 is overconfident."""
    return ((y - mean) / np.where(sd > 0, sd, np.nan)) ** 2  # draws that are all equal have none


@metric("Epistemic", "none", (UNCERTAINTY, 1))
def epistemic(epistemic: Array) -> Array:
    """What more data could remove: the variance of y's mean; for classes, mutual information."""
    return epistemic


@metric("Aleatoric", "none", (UNCERTAINTY, 2))
def aleatoric(aleatoric: Array) -> Array:
    """What more data would leave: the variance of the noise; for classes, expected entropy."""
    return aleatoric


@metric("UCE", "lower")
def uce(y: Array, mean: Array, sd: Array) -> float:
    """Gap between variance and squared error, in bins of variance."""
    return binned_gap(equal_width_bins(without_rounding(sd) ** 2), (y - mean) ** 2 - sd**2)


@metric("ENCE", "lower")
def ence(y: Array, mean: Array, sd: Array) -> float:
    """Relative gap between sd and RMSE, in bins of variance."""
    _, bins = np.unique(equal_count_bins(without_rounding(sd)), return_inverse=True)
    if not (variances := np.bincount(bins, sd**2)).all():
        return math.nan
    ratios = np.sqrt(np.bincount(bins, (y - mean) ** 2) / variances)
    return np.bincount(bins) @ np.abs(ratios - 1) / len(y)


@metric("QCE", "lower", decimals=3)
def qce(inside: Array, sd: Array, level: float) -> float:
    """Gap between nominal and observed coverage."""
    return binned_gap(equal_width_bins(without_rounding(sd)), inside - level)


@metric("Brier", "lower", (PREDICTIONS, 3))
def brier(y: Array, p: Array) -> Array:
    """Mean squared error of p."""
    return (y - p) ** 2


@metric("Accuracy", "higher", (PREDICTIONS, 0), decimals=3)
def accuracy(y: Array, p: Array) -> Array:
    """Share of test points classified correctly."""
    return top_label(y, p)[0]


@metric("ECE", "lower", (PREDICTIONS, 5), decimals=3)
def ece(y: Array, p: Array) -> float:
    """Gap between p and the rate of class 1."""
    return binned_gap(probability_bins(p), y - p)


@metric("Top-label ECE", "lower", (CALIBRATION, 3), decimals=3)
def ece_top_label(y: Array, p: Array) -> float:
    """Gap between confidence and accuracy."""
    right, confidence = top_label(y, p)
    return binned_gap(probability_bins(confidence), right - confidence)


@metric("AUC", "higher", (PREDICTIONS, 1), decimals=3)
def auc(y: Array, p: Array) -> float:
    """Area under the ROC curve."""
    if np.ptp(y) == 0:
        return math.nan
    ones, zeros = p[y == 1], p[y == 0]
    return mannwhitneyu(ones, zeros, method="asymptotic").statistic / len(ones) / len(zeros)


@alternative("brier")
def _brier_of_classes(brier: Array) -> Array:
    return brier


@alternative("accuracy")
def _accuracy_of_classes(right: Array) -> Array:
    return right


@alternative("ece_top_label")
def _top_label_ece_of_classes(right: Array, confidence: Array) -> float:
    return binned_gap(probability_bins(confidence), right - confidence)


@metric("Classwise ECE", "lower", (CALIBRATION, 3), decimals=4)
def ece_classwise(classwise_gap: Array) -> float:
    """Gap between each class's probability and its rate, averaged over the classes."""
    return classwise_gap.mean()


@metric("Interval score", "lower")
def interval_score(y: Array, low: Array, high: Array, level: float) -> Array:
    """Width of the interval, plus a penalty for each miss that grows with its distance."""
    return high - low + 2 / (1 - level) * (np.maximum(low - y, 0) + np.maximum(y - high, 0))


@metric("WIS", "lower", (PREDICTIONS, 3))
def wis(wis: Array) -> Array:
    """Weighted interval score: twice the pinball loss, averaged over the quantiles."""
    return wis


@alternative("anees")
def _anees_of_outputs(mahalanobis: Array) -> Array:
    return mahalanobis


@metric("Energy", "lower", (PREDICTIONS, 3))
def energy(energy: Array) -> Array:
    """Energy score of all outputs together, in their own units."""
    return energy


@metric("Fair energy", "lower")
def energy_fair(energy_fair: Array) -> Array:
    """Energy score without the bias that few draws give it."""
    return energy_fair


@metric("Variogram", "lower", (PREDICTIONS, 4), name="variogram")
def variogram_score(variogram: Array) -> Array:
    """Variogram score of order 0.5, which is sensitive to the correlations between outputs."""
    return variogram
