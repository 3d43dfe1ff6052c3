"""Predictions along a single input."""

from collections.abc import Iterator, Sequence

import numpy as np

from harness.base.arrays import Array
from harness.base.wording import exact_percent
from harness.report.figures.common.layout import Drawing, shared_panels
from harness.report.figures.common.map_data import MapData, sample
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import DASHED, GREY, INK, Style, Styles
from harness.results.storage.schema import TRUTH

_MOST_POINTS = 1000
_MEDIANS = ("median", "predicted median")
_WIDEST_BRIDGED_GAP = 0.1  # of the input's range
_DOT: Style = {"linestyle": "", "marker": "o", "markersize": 2.2, "markeredgewidth": 0}
_DOTS: Styles = {"train": _DOT | {"color": INK}, "test": _DOT | {"color": "#a2a9b1"}}
_DOT_LABELS = {"train": "training point", "test": "test point"}


def draw(data: MapData) -> Iterator[Drawing]:
    if len(data.task.features) != 1 or not (data.arrays("test", "low") or data.arrays("test", "p")):
        return
    data = data.one_fit
    groups = {name: data.dataset.group(name) for name in _DOTS if data.dataset.group(name)}
    rows = {
        name: sample(np.flatnonzero(~np.isnan(group["x"][:, 0])), _MOST_POINTS)
        for name, group in groups.items()
    }
    dots = {name: (groups[name]["x"][at, 0], groups[name]["y"][at]) for name, at in rows.items()}
    names, interval, promise = ("p", "p_low", "p_high"), "80% interval for p", ""
    if data.arrays("test", "low"):
        share = exact_percent(data.manifest.settings.level)
        names, interval = ("mean", "low", "high"), f"{share} interval"
        promise = f", and hold {share} of the points everywhere"
    drawable = {**data.arrays("test", names[0]), **data.arrays("test", names[1])}
    curves = {m: _curves(data, m, rows, names) for m in data.methods if m in drawable}
    truth = curves.pop(TRUTH, None)
    if not curves:
        return

    inputs, targets = (np.concatenate(values) for values in zip(*dots.values(), strict=True))
    reach = np.ptp(targets) or np.inf  # one wild band must not flatten all others
    heights = np.concatenate([targets, *(curve[1:].ravel() for curve in curves.values())])
    heights = np.clip(heights, targets.min() - reach, targets.max() + reach)
    x = Scale.around(data.task.features[0], inputs, margin=0.02)
    y = Scale.around(data.task.target, heights, margin=0.04)

    legend: Styles = {
        "prediction": {"color": GREY},
        interval: {"facecolor": GREY, "edgecolor": "none", "alpha": 0.3},
        **({} if truth is None else {"truth": DASHED}),
        **{_DOT_LABELS[name]: _DOTS[name] for name in dots},
    }
    figure, panels = shared_panels(list(map(data.label, curves)), x, y, aspect=0.75, legend=legend)
    for axes, (method, (along, middle, low, high)) in zip(panels, curves.items(), strict=True):
        ends = np.clip([low, high], *y.limits)  # they may be infinite
        axes.fill_between(along, *ends, color=data.colour(method), alpha=0.3, linewidth=0)
        for name, points in dots.items():
            axes.plot(*points, **_DOTS[name])
        if truth is not None:
            axes.plot(*truth[:2], **DASHED)
        axes.plot(along, middle, color=data.colour(method))
    caption = f"The band should widen away from the training points{promise}."
    yield Drawing("bands", "Predictions", data.caption(caption), figure)


def _curves(data: MapData, method: str, rows: dict[str, Array], names: Sequence[str]) -> Array:
    """The input, the prediction and the band's ends, in order, with NaN across wide gaps."""
    parts = []
    for group, kept in rows.items():
        if arrays := data.predictions[method].group(group):
            no_middle = np.full(len(next(iter(arrays.values()))), np.nan)  # as of an interval
            middle = next((arrays[n] for n in (names[0], *_MEDIANS) if n in arrays), no_middle)
            columns = [middle, *(arrays.get(name, middle) for name in names[1:])]
            inputs = data.dataset.group(group)["x"][:, 0]
            parts.append([values[kept] for values in (inputs, *columns)])
    curves = np.hstack(parts)
    curves = curves[:, np.argsort(curves[0])]
    steps = np.diff(curves[0])
    is_dense = np.count_nonzero(steps) > 3 / _WIDEST_BRIDGED_GAP
    gaps = np.flatnonzero(is_dense & (steps > _WIDEST_BRIDGED_GAP * steps.sum()))
    return np.insert(curves, gaps + 1, np.nan, axis=1)
