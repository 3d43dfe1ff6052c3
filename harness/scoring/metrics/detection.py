"""The high-confidence set, and detection by a target's abundance in a pixel, as in Ries (2020)."""

import math

import numpy as np

from harness.base.arrays import Array
from harness.predictives.parts.views import top_label
from harness.scoring.metrics.registry import declare, metric

_ABUNDANCES = {"low": "A<0.25", "mid": "0.25≤A<0.75", "high": "A≥0.75"}
DETECTION = tuple(f"detection_{band}" for band in _ABUNDANCES)
CONFIDENT_DETECTION = tuple(f"confident_{name}" for name in DETECTION)
CONFIDENT = ("confident_share", "confident_accuracy")


def high_confidence(p_low: Array, p_high: Array) -> Array:
    """Where p's 80% credible interval lies below 0.2 or above 0.8."""
    return (p_high < 0.2) | (p_low > 0.8)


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
    return top_label(y[kept], p[kept])[0] if kept.any() else math.nan


def detection_rate(
    y: Array, score: Array, false_alarm: float = 0.05, among: Array | None = None
) -> float:
    """The share of positives above the lowest threshold that keeps to `false_alarm`.

    All negatives set the threshold; the mask `among` selects the positives that count. A score
    equal to the threshold is not detected. NaN without negatives or without selected positives.
    """
    negatives = np.sort(score[y == 0])
    positives = score[y == 1 if among is None else (y == 1) & np.asarray(among, bool)]
    if not len(negatives) or not len(positives):
        return math.nan
    allowed = math.floor(false_alarm * len(negatives) + 1e-9)
    threshold = negatives[-1 - allowed] if allowed < len(negatives) else -np.inf
    return float(np.mean(positives > threshold))


def _declare_detection(band: int, name: str, heading: str) -> None:
    """Each set of pixels gets its own threshold, from its own background."""

    def in_all(y: Array, p: Array, abundance: Array) -> float:
        return detection_rate(y, p, among=np.digitize(abundance, [0.25, 0.75]) == band)

    def in_confident(y: Array, p: Array, abundance: Array, p_low: Array, p_high: Array) -> float:
        kept = high_confidence(p_low, p_high)
        return in_all(y[kept], p[kept], abundance[kept])

    meaning = f"probability of detection at a 5% false-alarm rate for abundance {heading}, in the"
    about = heading, "higher", f"{meaning} full test set"
    declare(name, *about, decimals=3, formula=in_all, reserves="detection_*")
    about = f"Confident, {heading}", "higher", f"{meaning} high-confidence set"
    declare(f"confident_{name}", *about, decimals=3, formula=in_confident, is_contest=False)


for _band, _heading in enumerate(_ABUNDANCES.values()):
    _declare_detection(_band, DETECTION[_band], _heading)
