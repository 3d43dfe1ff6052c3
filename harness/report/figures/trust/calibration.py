"""Calibration curves, with the band that chance allows a calibrated model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from harness.base.arrays import Array
from harness.base.wording import exact_percent
from harness.predictives.bernoulli import CLASS_ONE
from harness.predictives.parts.views import EventView, LevelView, Points, ScoreView
from harness.report.figures.common.layout import Drawing, shared_panels
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import GUIDE_LINE, PALE, Styles
from harness.stats.rate_intervals import chance_range

_QUANTILES = np.linspace(0, 1, 51)
_BINS = 10
_RARE = 0.1  # below this rate, bins of equal width would put nearly all points into one
_FEWEST_EVENTS = 5  # in a bin of a rare event, predicted or seen
_MOST_PANELS = 20
_SHARES = {0: "0", 0.5: "0.5", 1.0: "1"}


@dataclass(frozen=True)
class _Panel:
    title: str
    colour: str
    views: list[Any]
    points: Points


def draw(data: MapData) -> Iterator[Drawing]:
    """One panel a method and output; for a single model, one for each class too."""
    quantiles, events, classes = [], [], []
    for method, summary in data.summaries.items():
        label, colour, points = data.label(method), data.colour(method), summary.points
        if levels := [v for v in summary.views if isinstance(v, LevelView) and v.is_quantile]:
            quantiles.append(_Panel(label, colour, levels, points))
        for view in summary.views:
            if isinstance(view, ScoreView) and not view.is_aside:
                title = ": ".join(filter(None, [label * (len(data.methods) > 1), view.subject]))
                quantiles.append(_Panel(title or label, colour, [view], points))
            elif isinstance(view, EventView) and not view.is_aside:
                events.append(_Panel(label, colour, [view], points))
            elif isinstance(view, EventView) and len(data.methods) == 1:
                title = ": ".join(filter(None, [view.subject, view.event]))
                classes.append(_Panel(title, colour, [view], points))
    if quantiles:
        yield _quantile_figure(data, quantiles[: max(_MOST_PANELS, len(data.methods))])
    if events:
        yield _rate_figure(data, events, events[0].views[0].event, ("calibration", "Calibration"))
    if classes:
        names = "calibration-by-event", "Calibration of each outcome"
        yield _rate_figure(data, classes[:_MOST_PANELS], "the outcome", names)


def chance_key(data: MapData) -> tuple[Styles, str]:
    """The legend of the grey range, and the caption's words on it."""
    chance = f"{exact_percent(1 - data.manifest.settings.error_rate)} range of chance"
    caption = " The grey range holds for each point alone, so a small excursion is no verdict."
    if data.task.n_groups or data.task.is_series:
        caption += " It is that of independent rows; chance reaches further for these."
    return {"calibrated": GUIDE_LINE, chance: {"facecolor": PALE, "edgecolor": PALE}}, caption


def _quantile_figure(data: MapData, panels: list[_Panel]) -> Drawing:
    x, y = (Scale(n, -0.03, 1.03, marks=_SHARES) for n in ("predicted quantile", "share below it"))
    caption = (
        "The share of test targets below each predicted quantile. Flatter than the diagonal in the "
        "middle means intervals too narrow, steeper too wide, and a bow to one side a bias."
    )
    drawing, drawn = _diagonals(data, panels, x, y, ("calibration", "Calibration", caption))
    band = chance_range(len(data.y), _QUANTILES, data.manifest.settings.error_rate)
    for axes, panel in zip(drawn, panels, strict=True):
        axes.fill_between(_QUANTILES, *band, color=PALE, lw=0)
        points, views = panel.points, panel.views
        if isinstance(views[0], ScoreView):
            below = np.searchsorted(np.sort(points[views[0].z]), ndtri(_QUANTILES)) / len(data.y)
            axes.plot(_QUANTILES, below, color=panel.colour, linewidth=1.6)
        else:  # targets that equal a quantile count in its favour, as in the verdicts
            shares = sorted(
                (v.level, np.clip(v.level, points[v.strictly].mean(), points[v.happened].mean()))
                for v in views
            )
            axes.plot(*np.transpose(shares), color=panel.colour, marker="o", markersize=3.5)
    return drawing


def _rate_figure(
    data: MapData, panels: list[_Panel], event: str, names: tuple[str, str]
) -> Drawing:
    pairs = [(p.points[p.views[0].chance], p.points[p.views[0].happened] * 1.0) for p in panels]
    rate = max(happened.mean() for _, happened in pairs)
    if rate > 1 - _RARE and event == CLASS_ONE.event:
        event, rate, pairs = "class 0", 1 - rate, [(1 - p, 1 - y) for p, y in pairs]
    labels, floor = ("predicted p", f"rate of {event}"), 0.0
    if panels[0].views[0].is_top_label:
        labels, event = ("confidence", "share of right top labels"), "right top labels"
    x, y = (Scale(name, -0.03, 1.03, marks=_SHARES) for name in labels)
    edges = np.linspace(0, 1, _BINS + 1)
    caption = (
        f"The rate of {event} in bins of the predicted probability. Flatter than the diagonal "
        "means overconfident; a tall grey bar means a bin with few points."
    )
    if rate < _RARE:
        floor = 10.0 ** np.floor(np.log10(max(rate, 1 / len(data.y)) / 30))
        x, y = (Scale(name, floor / 1.5, 1.2, is_log=True) for name in labels)
        edges = np.geomspace(floor, 1, round(-3 * np.log10(floor)) + 1)
        caption += f" The axes are logarithmic, and anything below {floor:g} is drawn there."
    drawing, drawn = _diagonals(data, panels, x, y, (*names, caption))
    for axes, panel, (p, happened) in zip(drawn, panels, pairs, strict=True):
        bins = np.digitize(p, edges[1:-1])
        bins = _joined(bins, p, happened) if floor else bins
        _, bins, n = np.unique(bins, return_inverse=True, return_counts=True)
        predicted, observed = (np.bincount(bins, values) / n for values in (p, happened))
        band = chance_range(n, predicted, data.manifest.settings.error_rate)
        predicted, observed, band = (np.maximum(v, floor) for v in (predicted, observed, band))
        axes.vlines(predicted, *band, color=PALE, lw=5, zorder=1)
        axes.plot(predicted, observed, color=panel.colour, marker="o", markersize=3.5)
    return drawing


def _joined(bins: Array, p: Array, happened: Array) -> Array:
    """Neighbouring bins are joined until each has enough events to show a rate."""
    joined, current, held = [], 0, np.zeros(2)
    for events in zip(np.bincount(bins, p), np.bincount(bins, happened), strict=True):
        joined.append(current)
        held += events
        if held.max() >= _FEWEST_EVENTS:
            current, held = current + 1, np.zeros(2)
    return np.minimum(joined, max(current - 1, 0))[bins]


def _diagonals(
    data: MapData, panels: list[_Panel], x: Scale, y: Scale, words: tuple[str, str, str]
) -> tuple[Drawing, list[Axes]]:
    (name, title, caption), (legend, more) = words, chance_key(data)
    figure, drawn = shared_panels([p.title for p in panels], x, y, aspect=0.9, legend=legend)
    for axes in drawn:
        axes.plot(x.limits, x.limits, **GUIDE_LINE)
    return Drawing(name, title, data.caption(caption + more), figure), drawn
