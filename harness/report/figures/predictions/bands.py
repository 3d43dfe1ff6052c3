"""For a task with one input: what does each method predict along it, and how surely?

A panel has one method's prediction as a line and its interval as a band, over the training and the
test points. The band should widen away from the training points, and hold its share of the points
everywhere. For labels, the line is the probability of class 1.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.base.wording import exact_percent
from harness.report.figures.common.layout import Drawing, shared_panels
from harness.report.figures.common.map_data import MapData, sample
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import DASHED, GREY, INK, Style, Styles
from harness.results.storage.schema import TRUTH

_MOST_POINTS = 1000
_MEDIANS = ("median", "predicted median")  # the arrays that stand in where there is no mean
_WIDEST_BRIDGED_GAP = 0.1  # of the input's range
_FEWEST_STEPS = 3 / _WIDEST_BRIDGED_GAP  # with no more, the points are sparse and no gap is left
_DOT: Style = {"linestyle": "", "marker": "o", "markersize": 2.2, "markeredgewidth": 0}
_DOTS: Styles = {"train": _DOT | {"color": INK}, "test": _DOT | {"color": "#a2a9b1"}}
_DOT_LABELS = {"train": "training point", "test": "test point"}


class _ArrayNames(NamedTuple):
    """The stored arrays from which a band is drawn."""

    middle: str
    low: str
    high: str


class _Band(NamedTuple):
    """A prediction and the ends of its interval, along the sorted input. NaN breaks the lines."""

    x: Array
    middle: Array
    low: Array
    high: Array


def draw(data: MapData) -> Iterator[Drawing]:
    """The figure, where there is one input and some method has intervals or probabilities."""
    if len(data.task.features) != 1 or not (data.arrays("test", "low") or data.arrays("test", "p")):
        return
    data = data.one_fit
    if data.arrays("test", "low"):
        share = exact_percent(data.manifest.settings.level)
        names = _ArrayNames("mean", "low", "high")
        interval = f"{share} interval"
        promise = f", and hold {share} of the points everywhere"
    else:
        names = _ArrayNames("p", "p_low", "p_high")
        interval = "80% interval for p"
        promise = ""

    rows = _shown_rows(data)
    drawable = {*data.arrays("test", names.middle), *data.arrays("test", names.low)}
    methods = [method for method in data.methods if method in drawable]
    bands = {method: _band(data, method, rows, names) for method in methods}
    truth = bands.pop(TRUTH, None)
    if not bands:
        return

    inputs = {group: data.dataset.group(group)["x"][kept, 0] for group, kept in rows.items()}
    targets = {group: data.dataset.group(group)["y"][kept] for group, kept in rows.items()}
    x = Scale.around(data.task.features[0], np.concatenate(list(inputs.values())), margin=0.02)
    y = _target_scale(data.task.target, np.concatenate(list(targets.values())), bands)
    legend: Styles = {
        "prediction": {"color": GREY},
        interval: {"facecolor": GREY, "edgecolor": "none", "alpha": 0.3},
    }
    if truth is not None:
        legend["truth"] = DASHED
    for group in rows:
        legend[_DOT_LABELS[group]] = _DOTS[group]
    titles = [data.label(method) for method in bands]
    figure, panels = shared_panels(titles, x, y, aspect=0.75, legend=legend)

    for axes, (method, band) in zip(panels, bands.items(), strict=True):
        low, high = np.clip([band.low, band.high], *y.limits)  # they may be infinite
        axes.fill_between(band.x, low, high, color=data.colour(method), alpha=0.3, linewidth=0)
        for group in rows:
            axes.plot(inputs[group], targets[group], **_DOTS[group])
        if truth is not None:
            axes.plot(truth.x, truth.middle, **DASHED)
        axes.plot(band.x, band.middle, color=data.colour(method))

    caption = f"The band should widen away from the training points{promise}."
    yield Drawing("bands", "Predictions", data.caption(caption), figure)


def _shown_rows(data: MapData) -> dict[str, Array]:
    """By group, "train" or "test": a sample of the rows whose input is known."""
    rows = {}
    for group in _DOTS:
        if arrays := data.dataset.group(group):
            known = np.flatnonzero(~np.isnan(arrays["x"][:, 0]))
            rows[group] = sample(known, _MOST_POINTS)
    return rows


def _target_scale(label: str, targets: Array, bands: dict[str, _Band]) -> Scale:
    """An axis around the targets and the bands, on which one wild band flattens no other."""
    heights = [targets]
    for band in bands.values():
        heights += [band.middle, band.low, band.high]
    reach = np.ptp(targets) or np.inf
    within_reach = np.clip(np.concatenate(heights), targets.min() - reach, targets.max() + reach)
    return Scale.around(label, within_reach, margin=0.04)


def _band(data: MapData, method: str, rows: dict[str, Array], names: _ArrayNames) -> _Band:
    """One method's band through the `rows` of all groups, broken across wide gaps."""
    parts = []
    for group, kept in rows.items():
        if arrays := data.predictions[method].group(group):
            inputs = data.dataset.group(group)["x"][:, 0]
            middle = _middle(arrays, names.middle)
            low = arrays.get(names.low, middle)
            high = arrays.get(names.high, middle)
            parts.append([inputs[kept], middle[kept], low[kept], high[kept]])
    curves = np.hstack(parts)  # (4, points), in the order of a band's fields
    curves = curves[:, np.argsort(curves[0])]

    steps = np.diff(curves[0])
    is_dense = np.count_nonzero(steps) > _FEWEST_STEPS
    gaps = np.flatnonzero(is_dense & (steps > _WIDEST_BRIDGED_GAP * steps.sum()))
    return _Band(*np.insert(curves, gaps + 1, np.nan, axis=1))


def _middle(arrays: dict[str, Array], preferred: str) -> Array:
    """The `preferred` array, or else the median. It is NaN for an interval, which has neither."""
    for name in (preferred, *_MEDIANS):
        if name in arrays:
            return arrays[name]
    n_points = len(next(iter(arrays.values())))
    return np.full(n_points, np.nan)
