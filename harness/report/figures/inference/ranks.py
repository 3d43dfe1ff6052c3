"""Does a method find the posterior of data that were simulated from the prior?

This is the rank plot of simulation-based calibration. A panel is one quantity, and its histogram
shows where the true value ranked among each fit's draws. A right method's bars are level, and end
in the grey band. A U means posteriors too narrow, a hump too wide, and a slope a bias.
"""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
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
_ROOM_FOR_A_NUMBER = 1.15  # the y axis over the tallest bar


def rank_plot(names: Sequence[str], verdicts: Sequence[str], scores: Array) -> Figure:
    """One histogram a quantity, coloured by its verdict. Call it within `house_style()`.

    `scores` are the normal scores of the ranks, shape (quantities, fits).
    """
    n_fits = scores.shape[1]
    n_bins = int(np.clip(n_fits // _FITS_A_BIN, _FEWEST_BINS, _MOST_BINS))
    edges = np.linspace(0, 1, n_bins + 1)
    counts = np.array([np.histogram(ranks, edges)[0] for ranks in ndtr(scores)])
    low, high = binom.interval(_BAND_LEVEL, n_fits, 1 / n_bins)
    tallest = max(high, min(counts.max(), _HIGHEST_SHOWN * n_fits / n_bins))

    legend = {verdict: style for verdict, style in VERDICT_STYLES.items() if verdict in verdicts}
    legend[f"{_BAND_LEVEL:.0%} of a right method's bars end here"] = _BAND
    x = Scale("rank of the truth", 0, 1)
    y = Scale(f"fits, of {n_fits:,}", 0, _ROOM_FOR_A_NUMBER * tallest)
    figure, panels = shared_panels(names, x, y, aspect=0.75, legend=legend)

    for axes, verdict, heights in zip(panels, verdicts, counts, strict=True):
        axes.stairs(np.minimum(heights, tallest), edges, fill=True, **VERDICT_STYLES[verdict])
        axes.axhspan(low, high, **_BAND)
        _number_cut_bars(axes, edges, heights, tallest)
    return figure


def _number_cut_bars(axes: Axes, edges: Array, heights: Array, tallest: float) -> None:
    """Write its count above each bar that is cut short, running towards the panel's middle."""
    for bar in np.flatnonzero(heights > tallest):
        is_left = edges[bar] < 0.5
        side = "left" if is_left else "right"
        end = edges[bar] if is_left else edges[bar + 1]
        axes.text(end, tallest, f" {heights[bar]:,} ", ha=side, va="bottom", color=INK)
