"""Methods as crosses in a plane: a mean with its standard error along each of two metrics."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from harness.report.content.common.scores import TaskScores
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import GREY, Style, method_style
from harness.results.storage.schema import Manifest

_LOG_BEYOND = 8  # the ratio of the largest value to the smallest


class Bar(NamedTuple):
    """One arm of a cross: a mean over the repeats, and its standard error or else 0."""

    mean: float
    error: float


Bars = dict[str, Bar]  # by method


def bars_of(scores: TaskScores, metric: str) -> Bars:
    """The bars of the methods whose mean of the metric is finite."""
    bars = {}
    for method in scores.methods:
        mean, error = scores.estimate(metric, method)
        if np.isfinite(mean):
            bars[method] = Bar(mean, np.nan_to_num(error))
    return bars


def time_bars(scores: TaskScores, among: Bars) -> Bars:
    """The seconds of a fit, for the methods that also have a bar in `among`."""
    return {method: bar for method, bar in bars_of(scores, "seconds").items() if method in among}


def scale_of(label: str, bars: Bars) -> Scale:
    """An axis around the bars. One that nears 0 may run off it, so it can still be logarithmic."""
    mean, error = np.array(list(bars.values())).T
    lows = np.maximum(mean - error, mean / 2)
    ends = np.concatenate([lows, mean + error])
    return Scale.around(label, ends, margin=0.07, log_beyond=_LOG_BEYOND)


def draw_crosses(axes: Axes, manifest: Manifest, across: Bars, up: Bars) -> None:
    """Draw a cross for each method in `across`, and a grey line through one method's variants."""
    variants: dict[str, list[str]] = {}
    for record in manifest.methods:
        variants.setdefault(record.name, []).append(record.label)
    for labels in variants.values():
        centres = [(across[label].mean, up[label].mean) for label in labels if label in across]
        if len(centres) > 1:
            axes.plot(*np.transpose(sorted(centres)), color=GREY, linewidth=0.9, zorder=2)

    for method in across:
        _draw_cross(axes, across[method], up[method], method_style(manifest, method))


def _draw_cross(axes: Axes, across: Bar, up: Bar, style: Style) -> None:
    x, dx = across
    y, dy = up
    # Both arms are one line, which the NaN breaks in two.
    arms_x = [x - dx, x + dx, np.nan, x, x]
    arms_y = [y, y, np.nan, y - dy, y + dy]
    axes.plot(arms_x, arms_y, color=style["color"], linewidth=0.8)
    axes.plot(x, y, **style, markersize=7, markeredgecolor="white", markeredgewidth=0.5, zorder=3)
