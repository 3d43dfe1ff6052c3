"""For two classes: how many targets does a method detect, for how many false alarms?

A ROC curve is the probability of detection against the false-alarm rate, so higher is better. Where
the test points are an image's pixels, two further figures map the scene: each method's probability
of a target beside the true abundance, and how unsure it is of that probability.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from harness.base.arrays import Array
from harness.report.figures.common.layout import Drawing, Frame, separate_panels, shared_panels
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.scales import Scale, Shading
from harness.report.figures.common.style import CRISP_IMAGE, GUIDE_LINE, method_style
from harness.scoring.metrics.detection import high_confidence

_FALSE_ALARM = 0.05  # the rate at which the tables give the probability of detection
_CURVE_POINTS = 600  # tied scores give straight pieces, which a logarithmic axis bends
_MOST_PIXELS = 25_000_000
_ASPECTS = (0.6, 1.5)  # the flattest and the tallest panel of a scene

# Whatever the curves are, the axes reach down to these.
_RARE_FALSE_ALARM = 0.01
_HIGH_DETECTION = 0.9


def draw(data: MapData) -> Iterator[Drawing]:
    """The figures, for a task with two classes."""
    if not data.arrays("test", "p"):
        return
    extras = data.dataset.group("extras")
    is_scene = {"abundance", "row", "column"} <= set(extras)
    has_both_classes = np.ptp(data.y) > 0
    if has_both_classes:
        yield _roc(data, is_scene)
    if is_scene:
        yield from _scene_maps(data, extras)


def _roc(data: MapData, is_scene: bool) -> Drawing:
    """ROC curves on all test points and, beside them, on those that each method is sure of."""
    points = {method: archive.group("test") for method, archive in data.predictions.items()}
    everything = np.ones(len(data.y), dtype=bool)
    masks_by_title = {"full test set": dict.fromkeys(points, everything)}
    confident = {
        method: high_confidence(arrays["p_low"], arrays["p_high"])
        for method, arrays in points.items()
        if "p_low" in arrays
    }
    if confident:
        masks_by_title["high-confidence set"] = confident

    # Good classifiers differ at rare false alarms, which a linear axis squeezes into the corner.
    rarest = min(0.5 / np.sum(data.y == 0), _RARE_FALSE_ALARM)
    rates = np.geomspace(rarest, 1, _CURVE_POINTS)
    curves: dict[str, dict[str, Array]] = {title: {} for title in masks_by_title}
    for title, masks in masks_by_title.items():
        for method, kept in masks.items():
            labels = data.y[kept]
            if 0 < labels.sum() < len(labels):
                curves[title][method] = _detection_at(rates, labels, points[method]["p"][kept])

    lowest = min(curve[0] for by_method in curves.values() for curve in by_method.values())
    y_ends = np.array([min(lowest, _HIGH_DETECTION), 1])
    x = Scale("false-alarm rate", rarest, 1, is_log=True)
    y = Scale.around("probability of detection", y_ends, margin=0.03)
    styles = {method: method_style(data.manifest, method, marker="") for method in points}
    legend = {data.label(method): style for method, style in styles.items()}
    figure, panels = separate_panels([Frame(title, x, y) for title in curves], legend=legend)

    for axes, by_method in zip(panels, curves.values(), strict=True):
        if is_scene:
            axes.axvline(_FALSE_ALARM, **GUIDE_LINE)
        for method, curve in by_method.items():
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


def _detection_at(false_alarm_rates: Array, labels: Array, p: Array) -> Array:
    """The probability of detection at each of the false-alarm rates."""
    from sklearn.metrics import roc_curve  # slow to import

    false_alarms, detections, _ = roc_curve(labels, p)
    return np.interp(false_alarm_rates, false_alarms, detections)


@dataclass(frozen=True)
class _Scene:
    """An image of this `shape`, in which test point i is the pixel (rows[i], columns[i])."""

    shape: tuple[int, int]
    rows: Array
    columns: Array
    x: Scale
    y: Scale

    @classmethod
    def of(cls, extras: dict[str, Array]) -> "_Scene | None":
        """The smallest image that holds the test points. None if it would be too large."""
        rows = np.rint(extras["row"] - extras["row"].min())
        columns = np.rint(extras["column"] - extras["column"].min())
        n_pixels = (rows.max() + 1) * (columns.max() + 1)
        if np.isnan(n_pixels) or n_pixels > _MOST_PIXELS:
            return None
        height = int(rows.max()) + 1
        width = int(columns.max()) + 1
        left = extras["column"].min() - 0.5
        top = extras["row"].min() - 0.5
        return cls(
            shape=(height, width),
            rows=rows.astype(int),
            columns=columns.astype(int),
            x=Scale("column", left, left + width),
            y=Scale("row", top + height, top),
        )

    def maps(self, titles: list[str], layers: list[Array], shading: Shading) -> Figure:
        """A panel for each of the `layers`, which hold one value a test point."""
        height, width = self.shape
        aspect = float(np.clip(height / width, *_ASPECTS))
        figure, panels = shared_panels(titles, self.x, self.y, aspect=aspect, shading=shading)
        extent = (*self.x.limits, *self.y.limits)
        for axes, values in zip(panels, layers, strict=True):
            image = np.full(self.shape, np.nan)
            image[self.rows, self.columns] = values
            axes.imshow(shading.paint(image), extent=extent, **CRISP_IMAGE)
        return figure


def _scene_maps(data: MapData, extras: dict[str, Array]) -> Iterator[Drawing]:
    """Maps of each method's probability of a target and, where it has one, of that one's sd."""
    scene = _Scene.of(extras)
    if scene is None:
        return

    chances = data.arrays("test", "p")
    figure = scene.maps(
        titles=["true abundance", *map(data.label, chances)],
        layers=[extras["abundance"], *chances.values()],
        shading=Shading(Scale("abundance, or probability of a target", 0, 1), "viridis"),
    )
    caption = (
        "The share of each pixel that the target fills, then each method's probability that the "
        "pixel holds a target. White pixels are not test points."
    )
    yield Drawing("scene", "Abundance and predicted probability", data.caption(caption), figure)

    if sds := data.arrays("test", "p_sd"):
        scale = Scale.around("posterior sd of p", np.concatenate([[0], *sds.values()]))
        figure = scene.maps(
            titles=[data.label(method) for method in sds],
            layers=list(sds.values()),
            shading=Shading(scale, "magma"),
        )
        caption = "How unsure each method is of a pixel's probability; brighter is less sure."
        yield Drawing("scene-uncertainty", "Uncertainty", data.caption(caption), figure)
