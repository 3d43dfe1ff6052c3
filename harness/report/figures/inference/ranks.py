"""The rank plot of simulation-based calibration: a histogram for each quantity."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtr
from scipy.stats import binom

from harness.base.arrays import Array
from harness.report.figures.common.layout import shared_panels
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import GREY, INK, VERDICT_STYLES, Style

_FITS_A_BIN = 20
_FEWEST_BINS = 5
_MOST_BINS = 20
_BAND_LEVEL = 0.99
_BAND: Style = {"facecolor": (0, 0, 0, 0.08), "edgecolor": GREY, "linestyle": "dashed"}
_HIGHEST_SHOWN = 4.0  # times the even share, so that one tall bar does not flatten all panels
_ROOM_FOR_A_NUMBER = 1.15


def rank_plot(names: Sequence[str], verdicts: Sequence[str], scores: Array) -> Figure:
    """Call it within `house_style()`. `scores` are the ranks' normal scores, (quantities, fits)."""
    fits = scores.shape[1]
    bins = int(np.clip(fits // _FITS_A_BIN, _FEWEST_BINS, _MOST_BINS))
    edges = np.linspace(0, 1, bins + 1)
    counts = np.array([np.histogram(ndtr(each), edges)[0] for each in scores])
    low, high = binom.interval(_BAND_LEVEL, fits, 1 / bins)
    tallest = max(high, min(counts.max(), _HIGHEST_SHOWN * fits / bins))

    legend = {verdict: style for verdict, style in VERDICT_STYLES.items() if verdict in verdicts}
    legend[f"{_BAND_LEVEL:.0%} of a right method's bars end here"] = _BAND
    figure, panels = shared_panels(
        names,
        Scale("rank of the truth", 0, 1),
        Scale(f"fits, of {fits:,}", 0, _ROOM_FOR_A_NUMBER * tallest),
        aspect=0.75,
        legend=legend,
    )
    for axes, verdict, heights in zip(panels, verdicts, counts, strict=True):
        axes.stairs(np.minimum(heights, tallest), edges, fill=True, **VERDICT_STYLES[verdict])
        axes.axhspan(low, high, **_BAND)
        for place in np.flatnonzero(heights > tallest):  # a bar that is cut short gets its number
            is_left = edges[place] < 0.5
            side = "left" if is_left else "right"
            end = edges[place] if is_left else edges[place + 1]
            axes.text(end, tallest, f" {heights[place]:,} ", ha=side, va="bottom", color=INK)
    return figure
