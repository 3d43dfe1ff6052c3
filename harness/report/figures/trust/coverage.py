"""The coverage of intervals along what they themselves predict, such as their width."""

from collections.abc import Iterator

import numpy as np

from harness.base.arrays import Array
from harness.base.wording import exact_percent
from harness.predictives.parts.views import LevelView
from harness.report.figures.common.layout import Drawing, separate_panels
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import GUIDE_LINE, PALE
from harness.report.figures.trust.calibration import chance_key
from harness.scoring.metrics.bins import equal_count_bins
from harness.stats.rate_intervals import chance_range

_MOST_PANELS = 12


def draw(data: MapData) -> Iterator[Drawing]:
    curves, level = [], data.manifest.settings.level
    for method, summary in data.summaries.items():
        view = summary.views[0]
        if not isinstance(view, LevelView) or view.is_quantile:
            continue
        for label, name in summary.axes.items():
            along = summary.points[name]
            known = np.isfinite(along)
            if np.ptp(along[known]) > 1e-9 * np.abs(along[known]).max():
                curves.append(
                    (method, label, *in_bins(along[known], summary.points["inside"][known]))
                )
    if not curves:
        return
    curves, error_rate = curves[:_MOST_PANELS], data.manifest.settings.error_rate
    bands = [chance_range(n, np.full(len(n), level), error_rate) for *_, n in curves]
    shares = np.concatenate([curve[3] for curve in curves] + [band.ravel() for band in bands])
    y, (legend, more) = Scale.around("coverage", shares, margin=0.06), chance_key(data)
    scales = [
        (data.label(method), Scale.around(label, centres, margin=0.05, log_beyond=30), y)
        for method, label, centres, *_ in curves
    ]
    figure, panels = separate_panels(scales, legend=legend)
    for axes, (method, _, centres, covered, _), band in zip(panels, curves, bands, strict=True):
        axes.axhline(level, **GUIDE_LINE)
        axes.vlines(centres, *band, color=PALE, lw=5, zorder=1)
        axes.plot(centres, covered, color=data.colour(method), marker="o", markersize=3.5)
    caption = (
        f"The share of targets inside the {exact_percent(level)} intervals, in bins of equal "
        f"count. It should be the same for narrow and wide ones, and for low and high ones.{more}"
    )
    yield Drawing("coverage", "Coverage along the prediction", data.caption(caption), figure)


def in_bins(along: Array, values: Array, count: int = 10) -> tuple[Array, Array, Array]:
    """The median position, the mean value and the count, in bins of about equal count."""
    _, bins, n = np.unique(equal_count_bins(along, count), return_inverse=True, return_counts=True)
    centres = np.array([np.median(along[bins == index]) for index in range(len(n))])
    return centres, np.bincount(bins, values) / n, n
