"""Do intervals cover as they claim, whether they are narrow or wide, low or high?

A panel sorts one method's test points by something that it predicts, such as the interval's width,
and shows the coverage in bins of equal count. It should be level, and stay within the grey bars of
chance. The figure is for predictions that are intervals and nothing more.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from harness.base.wording import exact_percent
from harness.predictives.parts.views import LevelView
from harness.report.figures.common.layout import Drawing, Frame, separate_panels
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import GUIDE_LINE
from harness.report.figures.trust.chance import (
    BIN_DOTS,
    CHANCE_BAR,
    Bins,
    chance_caveat,
    chance_legend,
    in_bins,
)
from harness.stats.rate_intervals import chance_range

_MOST_PANELS = 12
_CONSTANT_WITHIN = 1e-9  # of their size: values that differ by less give no axis
_LOG_BEYOND = 30  # the ratio of the largest value to the smallest


class _Curve(NamedTuple):
    """One method's coverage in bins along the quantity that `x_label` names."""

    method: str
    x_label: str
    bins: Bins


def draw(data: MapData) -> Iterator[Drawing]:
    """The figure, where some method predicts intervals that vary."""
    curves = list(_curves(data))[:_MOST_PANELS]
    if not curves:
        return
    level = data.manifest.settings.level
    error_rate = data.manifest.settings.error_rate
    bands = []
    for curve in curves:
        counts = curve.bins.counts
        bands.append(chance_range(counts, np.full(len(counts), level), error_rate))

    shares = [curve.bins.means for curve in curves] + [band.ravel() for band in bands]
    y = Scale.around("coverage", np.concatenate(shares), margin=0.06)
    frames = []
    for curve in curves:
        x = Scale.around(curve.x_label, curve.bins.centres, margin=0.05, log_beyond=_LOG_BEYOND)
        frames.append(Frame(data.label(curve.method), x, y))
    figure, panels = separate_panels(frames, legend=chance_legend(data))

    for axes, curve, (low, high) in zip(panels, curves, bands, strict=True):
        axes.axhline(level, **GUIDE_LINE)
        axes.vlines(curve.bins.centres, low, high, **CHANCE_BAR)
        axes.plot(curve.bins.centres, curve.bins.means, color=data.colour(curve.method), **BIN_DOTS)

    caption = (
        f"The share of targets inside the {exact_percent(level)} intervals, in bins of equal "
        "count. It should be the same for narrow and wide ones, and for low and high ones. "
        + chance_caveat(data)
    )
    yield Drawing("coverage", "Coverage along the prediction", data.caption(caption), figure)


def _curves(data: MapData) -> Iterator[_Curve]:
    """A curve for each method with intervals, along each of its quantities that varies."""
    for method, summary in data.summaries.items():
        view = summary.views[0]
        if not isinstance(view, LevelView) or view.is_quantile:
            continue
        for label, name in summary.axes.items():
            is_known = np.isfinite(summary.points[name])
            along = summary.points[name][is_known]
            if np.ptp(along) > _CONSTANT_WITHIN * np.abs(along).max():
                yield _Curve(method, label, in_bins(along, summary.points["inside"][is_known]))
