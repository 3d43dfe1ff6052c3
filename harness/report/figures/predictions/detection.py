"""ROC curves and, where the test points are an image's pixels, maps of the scene."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from harness.base.arrays import Array
from harness.report.figures.common.layout import Drawing, separate_panels, shared_panels
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.scales import Scale, Shading
from harness.report.figures.common.style import CRISP_IMAGE, GUIDE_LINE, method_style
from harness.scoring.metrics.detection import high_confidence

_FALSE_ALARM = 0.05
_MOST_PIXELS = 25_000_000


def draw(data: MapData) -> Iterator[Drawing]:
    if not data.arrays("test", "p"):
        return
    extras = data.dataset.group("extras")
    is_scene = {"abundance", "row", "column"} <= set(extras)
    if np.ptp(data.y) > 0:
        yield _roc(data, is_scene)
    if is_scene:
        yield from _scene(data, extras)


def _roc(data: MapData, is_scene: bool) -> Drawing:
    points = {method: archive.group("test") for method, archive in data.predictions.items()}
    everything = np.ones(len(data.y), dtype=bool)
    sets = {"full test set": dict.fromkeys(points, everything)}
    confident = {
        method: high_confidence(each["p_low"], each["p_high"])
        for method, each in points.items()
        if "p_low" in each
    }
    if confident:
        sets["high-confidence set"] = confident
    from sklearn.metrics import roc_curve  # slow to import

    # Good classifiers differ at rare false alarms, which a linear axis squeezes into the corner.
    rarest = min(0.5 / np.sum(data.y == 0), 0.01)
    x = Scale("false-alarm rate", rarest, 1, is_log=True)
    rates = np.geomspace(rarest, 1, 600)  # tied scores give straight pieces, which this axis bends
    curves = {
        title: {
            method: np.interp(rates, *roc_curve(data.y[kept], points[method]["p"][kept])[:2])
            for method, kept in masks.items()
            if 0 < data.y[kept].sum() < kept.sum()
        }
        for title, masks in sets.items()
    }
    lowest = min(curve[0] for each in curves.values() for curve in each.values())
    y = Scale.around("probability of detection", np.array([min(lowest, 0.9), 1]), margin=0.03)
    styles = {method: method_style(data.manifest, method, marker="") for method in points}
    legend = {data.label(method): style for method, style in styles.items()}
    figure, panels = separate_panels([(title, x, y) for title in curves], legend=legend)
    for axes, each in zip(panels, curves.values(), strict=True):
        if is_scene:
            axes.axvline(_FALSE_ALARM, **GUIDE_LINE)
        for method, curve in each.items():
            axes.plot(rates, curve, **styles[method])
    caption = "Detections against false alarms as the threshold on p falls; higher is better."
    if confident:
        caption += (
            " A method's high-confidence set holds the points whose 80% credible interval for p "
            "lies below 0.2 or above 0.8, so each curve there is over other points."
        )
    if is_scene:
        caption += " The upright line is the tables' 5% false-alarm rate."
    return Drawing("roc", "ROC curves", data.caption(caption), figure)


def _scene(data: MapData, extras: dict[str, Array]) -> Iterator[Drawing]:
    rows, columns = (np.rint(extras[name] - extras[name].min()) for name in ("row", "column"))
    if not (rows.max() + 1) * (columns.max() + 1) <= _MOST_PIXELS:
        return
    shape = int(rows.max()) + 1, int(columns.max()) + 1
    left, top = extras["column"].min() - 0.5, extras["row"].min() - 0.5
    x, y = Scale("column", left, left + shape[1]), Scale("row", top + shape[0], top)

    def maps(titles: list[str], layers: list[Array], shading: Shading) -> Figure:
        aspect = float(np.clip(shape[0] / shape[1], 0.6, 1.5))
        figure, panels = shared_panels(titles, x, y, aspect=aspect, shading=shading)
        for axes, values in zip(panels, layers, strict=True):
            image = np.full(shape, np.nan)
            image[rows.astype(int), columns.astype(int)] = values
            axes.imshow(shading.paint(image), extent=(*x.limits, *y.limits), **CRISP_IMAGE)
        return figure

    chances, doubts = data.arrays("test", "p"), data.arrays("test", "p_sd")
    figure = maps(
        ["true abundance", *map(data.label, chances)],
        [extras["abundance"], *chances.values()],
        Shading(Scale("abundance, or probability of a target", 0, 1), "viridis"),
    )
    caption = (
        "The share of each pixel that the target fills, then each method's probability that the "
        "pixel holds a target. White pixels are not test points."
    )
    yield Drawing("scene", "Abundance and predicted probability", data.caption(caption), figure)
    if doubts:
        scale = Scale.around("posterior sd of p", np.concatenate([[0], *doubts.values()]))
        figure = maps(list(map(data.label, doubts)), list(doubts.values()), Shading(scale, "magma"))
        caption = "How unsure each method is of a pixel's probability; brighter is less sure."
        yield Drawing("scene-uncertainty", "Uncertainty", data.caption(caption), figure)
