"""Do things happen as often as a method predicts?

For a number, the curve is the share of targets below each predicted quantile. For an event, it is
the event's rate in bins of the predicted probability. A calibrated model follows the diagonal,
within the grey range of chance, and a flatter curve is overconfident.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from harness.base.arrays import Array
from harness.predictives.bernoulli import CLASS_ONE
from harness.predictives.parts.views import EventView, LevelView, Points, ScoreView
from harness.report.figures.common.layout import Drawing, shared_panels
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import GUIDE_LINE, PALE
from harness.report.figures.trust.chance import BIN_DOTS, CHANCE_BAR, chance_caveat, chance_legend
from harness.stats.rate_intervals import chance_range

_QUANTILES = np.linspace(0, 1, 51)
_BINS = 10
_MOST_PANELS = 20

_RARE = 0.1  # below this rate, bins of equal width would put nearly all points into one
_FEWEST_EVENTS = 5  # in a bin of a rare event, predicted or seen
_BINS_A_DECADE = 3
_BELOW_THE_RATE = 30  # logarithmic axes reach down to at least this factor under the event's rate

_Shown = TypeVar("_Shown")


@dataclass(frozen=True)
class _Panel(Generic[_Shown]):
    """One panel. `shown` is the view or views that it draws, which point into `points`."""

    title: str
    colour: str
    shown: _Shown
    points: Points


_QuantilePanel = _Panel[ScoreView | list[LevelView]]  # a whole distribution, or a few quantiles
_EventPanel = _Panel[EventView]


class _Forecast(NamedTuple):
    """For each point: the predicted probability of an event, and 1 if it happened or else 0."""

    p: Array
    happened: Array


def draw(data: MapData) -> Iterator[Drawing]:
    """Figures with one panel a method and output; for a single model, one for each class too."""
    is_single = len(data.methods) == 1
    quantiles: list[_QuantilePanel] = []
    events: list[_EventPanel] = []
    classes: list[_EventPanel] = []
    for method, summary in data.summaries.items():
        label = data.label(method)
        colour = data.colour(method)
        points = summary.points
        levels = [
            view for view in summary.views if isinstance(view, LevelView) and view.is_quantile
        ]
        if levels:
            quantiles.append(_Panel(label, colour, levels, points))
        for view in summary.views:
            if isinstance(view, ScoreView) and not view.is_aside:
                title = view.subject if is_single else _title(label, view.subject)
                quantiles.append(_Panel(title or label, colour, view, points))
            elif isinstance(view, EventView) and not view.is_aside:
                events.append(_Panel(label, colour, view, points))
            elif isinstance(view, EventView) and is_single:
                classes.append(_Panel(_title(view.subject, view.event), colour, view, points))

    if quantiles:
        most = max(_MOST_PANELS, len(data.methods))
        yield _quantile_figure(data, quantiles[:most])
    if events:
        event = events[0].shown.event
        yield _rate_figure(data, events, event=event, name="calibration", title="Calibration")
    if classes:
        yield _rate_figure(
            data,
            classes[:_MOST_PANELS],
            event="the outcome",
            name="calibration-by-event",
            title="Calibration of each outcome",
        )


def _title(*parts: str) -> str:
    return ": ".join(part for part in parts if part)


def _quantile_figure(data: MapData, panels: list[_QuantilePanel]) -> Drawing:
    """The share of targets below each predicted quantile."""
    x = Scale.of_shares("predicted quantile")
    y = Scale.of_shares("share below it")
    figure, all_axes = _with_diagonals(data, [panel.title for panel in panels], x, y)

    low, high = chance_range(len(data.y), _QUANTILES, data.manifest.settings.error_rate)
    for axes, panel in zip(all_axes, panels, strict=True):
        axes.fill_between(_QUANTILES, low, high, color=PALE, lw=0)
        if isinstance(panel.shown, ScoreView):
            scores = np.sort(panel.points[panel.shown.z])
            below = np.searchsorted(scores, ndtri(_QUANTILES)) / len(data.y)
            axes.plot(_QUANTILES, below, color=panel.colour, linewidth=1.6)
        else:
            views = sorted(panel.shown, key=lambda view: view.level)
            levels = [view.level for view in views]
            shares = [_share_below(view, panel.points) for view in views]
            axes.plot(levels, shares, color=panel.colour, **BIN_DOTS)

    caption = (
        "The share of test targets below each predicted quantile. Flatter than the diagonal in the "
        "middle means intervals too narrow, steeper too wide, and a bow to one side a bias. "
        + chance_caveat(data)
    )
    return Drawing("calibration", "Calibration", data.caption(caption), figure)


def _share_below(view: LevelView, points: Points) -> float:
    """The share of targets below a quantile. Ties count in its favour, as in the verdicts."""
    strictly_below = points[view.strictly].mean()
    below_or_equal = points[view.happened].mean()
    return np.clip(view.level, strictly_below, below_or_equal)


def _rate_figure(
    data: MapData, panels: list[_EventPanel], *, event: str, name: str, title: str
) -> Drawing:
    """The rate of an event in bins of its predicted probability; on log axes, if it is rare."""
    forecasts = [
        _Forecast(panel.points[panel.shown.chance], panel.points[panel.shown.happened] * 1.0)
        for panel in panels
    ]
    rate = max(forecast.happened.mean() for forecast in forecasts)
    if rate > 1 - _RARE and event == CLASS_ONE.event:  # show the rare class instead
        event = "class 0"
        rate = 1 - rate
        forecasts = [_Forecast(1 - p, 1 - happened) for p, happened in forecasts]

    if panels[0].shown.is_top_label:
        event = "right top labels"
        x_label = "confidence"
        y_label = "share of right top labels"
    else:
        x_label = "predicted p"
        y_label = f"rate of {event}"
    caption = [
        f"The rate of {event} in bins of the predicted probability. Flatter than the diagonal "
        "means overconfident; a tall grey bar means a bin with few points."
    ]

    is_rare = rate < _RARE
    if is_rare:
        rarest = max(rate, 1 / len(data.y)) / _BELOW_THE_RATE
        floor = 10.0 ** np.floor(np.log10(rarest))
        edges = np.geomspace(floor, 1, round(-_BINS_A_DECADE * np.log10(floor)) + 1)
        x, y = (Scale(label, floor / 1.5, 1.2, is_log=True) for label in (x_label, y_label))
        caption.append(f"The axes are logarithmic, and anything below {floor:g} is drawn there.")
    else:
        floor = 0.0
        edges = np.linspace(0, 1, _BINS + 1)
        x, y = (Scale.of_shares(label) for label in (x_label, y_label))
    figure, all_axes = _with_diagonals(data, [panel.title for panel in panels], x, y)

    for axes, panel, forecast in zip(all_axes, panels, forecasts, strict=True):
        bins = np.digitize(forecast.p, edges[1:-1])
        if is_rare:
            bins = _joined(bins, forecast)
        _, bins, counts = np.unique(bins, return_inverse=True, return_counts=True)
        predicted = np.bincount(bins, forecast.p) / counts
        observed = np.bincount(bins, forecast.happened) / counts
        low, high = chance_range(counts, predicted, data.manifest.settings.error_rate)

        predicted, observed, low, high = np.maximum([predicted, observed, low, high], floor)
        axes.vlines(predicted, low, high, **CHANCE_BAR)
        axes.plot(predicted, observed, color=panel.colour, **BIN_DOTS)

    caption.append(chance_caveat(data))
    return Drawing(name, title, data.caption(" ".join(caption)), figure)


def _joined(bins: Array, forecast: _Forecast) -> Array:
    """Each point's bin, after neighbours are joined until each has the events to show a rate."""
    predicted_events = np.bincount(bins, forecast.p)
    seen_events = np.bincount(bins, forecast.happened)
    joined = []  # for each old bin, the new one
    n_full = 0
    held = np.zeros(2)  # the events, predicted and seen, in the bin that is being filled
    for events in zip(predicted_events, seen_events, strict=True):
        joined.append(n_full)
        held += events
        if held.max() >= _FEWEST_EVENTS:
            n_full += 1
            held = np.zeros(2)
    last_full = max(n_full - 1, 0)  # it takes what is left over
    return np.minimum(joined, last_full)[bins]


def _with_diagonals(
    data: MapData, titles: Sequence[str], x: Scale, y: Scale
) -> tuple[Figure, list[Axes]]:
    """Panels that hold only the diagonal of a calibrated model."""
    figure, panels = shared_panels(titles, x, y, aspect=0.9, legend=chance_legend(data))
    for axes in panels:
        axes.plot(x.limits, x.limits, **GUIDE_LINE)
    return figure, panels
