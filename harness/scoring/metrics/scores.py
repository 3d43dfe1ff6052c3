"""Scores of predictions against their targets. `docs/metrics.md` defines each.

The first paragraph of a docstring is what reports say of the metric. A function's parameters name
the arrays of a `Summary` that it needs, each with one value a point. Where it returns such an
array, the metric is its mean. Some only pass an array on, since each form of prediction computes
that score in its own way. In the formulas, X and X' are independent draws of the prediction.
"""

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

# The titles of the report's tables. A metric's column is one of them, and a position in it.
PREDICTIONS = "Predictions"
CALIBRATION = "Calibration"
UNCERTAINTY = "Uncertainty: its order and its parts"

# The proper scores that decide between models, the first that applies. Draws lack an NLL.
MAIN_SCORES = ("crps", "brier", "energy_fair", "energy", "wis", "interval_score")


@metric("RMSE", "lower", (PREDICTIONS, 0), finish=np.sqrt)
def rmse(y: Array, mean: Array) -> Array:
    """Root mean squared error of the predictive mean."""
    return (y - mean) ** 2


@metric("NLL", "lower", (PREDICTIONS, 2), scale="nats")
def nll(nll: Array) -> Array:
    """Negative log predictive density of a test point.

    −log p(y), in nats.
    """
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
    """Continuous ranked probability score, in the target's units.

    E|X − y| − E|X − X'| / 2
    """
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
    """Mean of squared error / variance; above 1 is overconfident.

    The average normalised estimation error squared: the mean of (y − mean)² / sd².
    """
    return ((y - mean) / np.where(sd > 0, sd, np.nan)) ** 2  # draws that are all equal have none


@metric("Epistemic", "none", (UNCERTAINTY, 1))
def epistemic(epistemic: Array) -> Array:
    """What more data could remove: the variance of y's mean; for classes, mutual information.

    With θ drawn from the posterior and H the entropy: Var E[y | θ], or H(E p) − E H(p).
    """
    return epistemic


@metric("Aleatoric", "none", (UNCERTAINTY, 2))
def aleatoric(aleatoric: Array) -> Array:
    """What more data would leave: the variance of the noise; for classes, expected entropy.

    With θ drawn from the posterior and H the entropy: E Var[y | θ], or E H(p).
    """
    return aleatoric


@metric("UCE", "lower")
def uce(y: Array, mean: Array, sd: Array) -> float:
    """Gap between variance and squared error, in bins of variance.

    The uncertainty calibration error (Laves et al. 2020): |mean squared error − mean variance| in
    bins of equal width, averaged with their sizes as weights.
    """
    bins = equal_width_bins(without_rounding(sd) ** 2)
    return binned_gap(bins, (y - mean) ** 2 - sd**2)


@metric("ENCE", "lower")
def ence(y: Array, mean: Array, sd: Array) -> float:
    """Relative gap between sd and RMSE, in bins of variance.

    The expected normalised calibration error (Levi et al. 2022): |RMSE / √(mean variance) − 1| in
    bins of equal count, averaged with their sizes as weights.
    """
    bins = equal_count_bins(without_rounding(sd))
    sizes = np.bincount(bins)
    is_filled = sizes > 0  # equal sds leave some bins empty
    sizes = sizes[is_filled]
    variances = np.bincount(bins, weights=sd**2)[is_filled]
    if not variances.all():
        return math.nan

    squared_errors = np.bincount(bins, weights=(y - mean) ** 2)[is_filled]
    ratios = np.sqrt(squared_errors / variances)
    return sizes @ np.abs(ratios - 1) / len(y)


@metric("QCE", "lower", decimals=3)
def qce(inside: Array, sd: Array, level: float) -> float:
    """Gap between nominal and observed coverage.

    The quantile calibration error (after Küppers et al. 2023): |coverage − level| in bins of equal
    width on the sd, averaged with their sizes as weights.
    """
    bins = equal_width_bins(without_rounding(sd))
    return binned_gap(bins, inside - level)


@metric("Brier", "lower", (PREDICTIONS, 3))
def brier(y: Array, p: Array) -> Array:
    """Mean squared error of p."""
    return (y - p) ** 2


@metric("Accuracy", "higher", (PREDICTIONS, 0), decimals=3)
def accuracy(y: Array, p: Array) -> Array:
    """Share of test points classified correctly."""
    right, _ = top_label(y, p)
    return right


@metric("ECE", "lower", (PREDICTIONS, 5), decimals=3)
def ece(y: Array, p: Array) -> float:
    """Gap between p and the rate of class 1.

    The expected calibration error: |mean y − mean p| in bins of width 0.1 on p, averaged with their
    sizes as weights.
    """
    return binned_gap(probability_bins(p), y - p)


@metric("Top-label ECE", "lower", (CALIBRATION, 3), decimals=3)
def ece_top_label(y: Array, p: Array) -> float:
    """Gap between confidence and accuracy.

    As `ece`, for the event that the likeliest class is the true one.
    """
    right, confidence = top_label(y, p)
    return binned_gap(probability_bins(confidence), right - confidence)


@metric("AUC", "higher", (PREDICTIONS, 1), decimals=3)
def auc(y: Array, p: Array) -> float:
    """Area under the ROC curve.

    The chance that a point of class 1 has a higher p than one of class 0, ties counting half.
    """
    if np.ptp(y) == 0:
        return math.nan
    of_ones = p[y == 1]
    of_zeros = p[y == 0]
    pairs_in_order = mannwhitneyu(of_ones, of_zeros, method="asymptotic").statistic
    return pairs_in_order / len(of_ones) / len(of_zeros)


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
    """Width of the interval, plus a penalty for each miss that grows with its distance.

    width + 2 / (1 − level) × the distance from y to the interval (Gneiting and Raftery 2007)
    """
    missed_by = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    return high - low + 2 / (1 - level) * missed_by


@metric("WIS", "lower", (PREDICTIONS, 3))
def wis(wis: Array) -> Array:
    """Weighted interval score: twice the pinball loss, averaged over the quantiles.

    The pinball loss of the quantile q at level τ is (y − q) (τ − [y < q]). With a median and
    symmetric levels, this is the score of Bracher et al. (2021).
    """
    return wis


@alternative("anees")
def _anees_of_outputs(mahalanobis: Array) -> Array:
    return mahalanobis


@metric("Energy", "lower", (PREDICTIONS, 3))
def energy(energy: Array) -> Array:
    """Energy score of all outputs together, in their own units.

    E‖X − y‖ − E‖X − X'‖ / 2
    """
    return energy


@metric("Fair energy", "lower")
def energy_fair(energy_fair: Array) -> Array:
    """Energy score without the bias that few draws give it.

    Its second term leaves out the pairs of a draw with itself.
    """
    return energy_fair


@metric("Variogram", "lower", (PREDICTIONS, 4), name="variogram")
def variogram_score(variogram: Array) -> Array:
    """Variogram score of order 0.5, which is sensitive to the correlations between outputs.

    Σ (|yᵢ − yⱼ|^½ − E|Xᵢ − Xⱼ|^½)² over ordered pairs of outputs (Scheuerer and Hamill 2015)
    """
    return variogram
