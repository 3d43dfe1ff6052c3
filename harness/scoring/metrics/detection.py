"""The high-confidence set, and detection by a target's abundance in a pixel, as in Ries (2020).

A pixel's abundance is the share of it that the target fills. Detection is scored in three bands of
it, once in all test pixels and once in those about which the method is confident.
"""

import math

import numpy as np

from harness.base.arrays import Array
from harness.predictives.parts.views import top_label
from harness.scoring.metrics.registry import declare, metric

_FALSE_ALARM_RATE = 0.05
_ROUNDING = 1e-9  # keeps a whole number of false alarms from being rounded down
_SURELY_ABSENT = 0.2  # a confident pixel's p lies below this, or above the next
_SURELY_PRESENT = 0.8
_ABUNDANCE_EDGES = (0.25, 0.75)
_ABUNDANCES = {"low": "A<0.25", "mid": "0.25≤A<0.75", "high": "A≥0.75"}
DETECTION = tuple(f"detection_{band}" for band in _ABUNDANCES)
CONFIDENT_DETECTION = tuple(f"confident_{name}" for name in DETECTION)
CONFIDENT = ("confident_share", "confident_accuracy")


def high_confidence(p_low: Array, p_high: Array) -> Array:
    """A mask of the points where p's 80% credible interval lies below 0.2 or above 0.8."""
    return (p_high < _SURELY_ABSENT) | (p_low > _SURELY_PRESENT)


@metric("Confident share", "none", decimals=3, reserves="confident_*")
def confident_share(p_low: Array, p_high: Array) -> Array:
    """Share of test points in the high-confidence set, where the 80% credible interval for p lies
    below 0.2 or above 0.8.
    """
    return high_confidence(p_low, p_high)


@metric("Confident accuracy", "higher", decimals=3, is_contest=False)
def confident_accuracy(y: Array, p: Array, p_low: Array, p_high: Array) -> Array | float:
    """Accuracy within the high-confidence set; each method keeps other points."""
    kept = high_confidence(p_low, p_high)
    if not kept.any():
        return math.nan
    right, _ = top_label(y[kept], p[kept])
    return right


def detection_rate(
    y: Array, score: Array, false_alarm: float = _FALSE_ALARM_RATE, among: Array | None = None
) -> float:
    """The share of positives above the lowest threshold that keeps to `false_alarm`.

    All negatives set the threshold; the mask `among` selects the positives that count. A score
    equal to the threshold is not detected. NaN without negatives or without selected positives.
    """
    is_counted = y == 1
    if among is not None:
        is_counted = is_counted & np.asarray(among, bool)
    positives = score[is_counted]
    negatives = np.sort(score[y == 0])
    if not len(negatives) or not len(positives):
        return math.nan

    allowed = math.floor(false_alarm * len(negatives) + _ROUNDING)
    threshold = negatives[-1 - allowed] if allowed < len(negatives) else -np.inf
    return float(np.mean(positives > threshold))


def _declare_detection(band: int, heading: str) -> None:
    """Declare the two detection rates of one band of abundance, counted from 0.

    Each set of pixels gets its own threshold, from its own background.
    """

    def in_all(y: Array, p: Array, abundance: Array) -> float:
        is_in_band = np.digitize(abundance, _ABUNDANCE_EDGES) == band
        return detection_rate(y, p, among=is_in_band)

    def in_confident(y: Array, p: Array, abundance: Array, p_low: Array, p_high: Array) -> float:
        kept = high_confidence(p_low, p_high)
        return in_all(y[kept], p[kept], abundance[kept])

    meaning = f"probability of detection at a 5% false-alarm rate for abundance {heading}"
    declare(
        DETECTION[band],
        heading,
        "higher",
        f"{meaning}, in the full test set",
        decimals=3,
        formula=in_all,
        reserves="detection_*",
    )
    declare(
        CONFIDENT_DETECTION[band],
        f"Confident, {heading}",
        "higher",
        f"{meaning}, in the high-confidence set",
        decimals=3,
        formula=in_confident,
        is_contest=False,
    )


for _band, _heading in enumerate(_ABUNDANCES.values()):
    _declare_detection(_band, _heading)
