"""What the figures of calibration share: bins of points, and the grey range that chance allows."""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.base.wording import exact_percent
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.style import GUIDE_LINE, PALE, Style, Styles
from harness.scoring.metrics.bins import equal_count_bins

CHANCE_BAR: Style = {"color": PALE, "linewidth": 5, "zorder": 1}
BIN_DOTS: Style = {"marker": "o", "markersize": 3.5}


class Bins(NamedTuple):
    """For each bin of points: their median position, their mean value and their number."""

    centres: Array
    means: Array
    counts: Array


def in_bins(along: Array, values: Array, n_bins: int = 10) -> Bins:
    """Average `values` in bins of about equal count, by their positions `along` an axis."""
    labels = equal_count_bins(along, n_bins)
    _, bins, counts = np.unique(labels, return_inverse=True, return_counts=True)
    centres = np.array([np.median(along[bins == index]) for index in range(len(counts))])
    return Bins(centres, np.bincount(bins, values) / counts, counts)


def chance_legend(data: MapData) -> Styles:
    """The keys to the line of a calibrated model, and to the grey range around it."""
    share = exact_percent(1 - data.manifest.settings.error_rate)
    return {
        "calibrated": GUIDE_LINE,
        f"{share} range of chance": {"facecolor": PALE, "edgecolor": PALE},
    }


def chance_caveat(data: MapData) -> str:
    """What a caption says of the grey range."""
    caveat = "The grey range holds for each point alone, so a small excursion is no verdict."
    if data.task.n_groups or data.task.is_series:
        caveat += " It is that of independent rows; chance reaches further for these."
    return caveat
