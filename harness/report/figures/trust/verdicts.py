"""Trust maps: every method's verdicts on the regions that they share."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path

from harness.base.arrays import Array
from harness.base.wording import counted
from harness.report.content.trust.regions import describe_region, worst_first
from harness.report.figures.common.layout import (
    Drawing,
    labelled_grid,
    labelled_rows,
    shared_panels,
)
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.scales import Scale, Shading
from harness.report.figures.common.style import GREY, INK, VERDICT_STYLES, Style, Styles
from harness.report.figures.trust import profiles
from harness.results.storage.schema import TRUTH

_MOST_LISTED = 12
_RULE_STYLES: Styles = {
    "not rejected": {"facecolor": "white", "edgecolor": GREY},
    "rejected": VERDICT_STYLES["rejected"],
}
_TRAINING_RANGE: Style = {"fill": False, "edgecolor": INK, "linestyle": "dashed", "linewidth": 1}
_HOW_TO_READ = (
    "Trusted regions are shown to be calibrated within the tolerance, and rejected ones to be off; "
    "in the rest the test points do not decide. Calibrated intervals can still be wide."
)


def draw(data: MapData) -> Iterator[Drawing]:
    verdicts = _by_method(data, "verdict")
    if len(data.task.features) > 2:
        first = verdicts[data.methods[0]]
        is_listed = len(verdicts) > 1 or len(first) <= _MOST_LISTED
        yield _listed_regions(data, verdicts) if is_listed else profiles.draw(data, first)
        return
    painted = _strips if len(data.task.features) == 1 else _planes
    figure = painted(data, verdicts, VERDICT_STYLES)
    yield Drawing("trust-map", "Trust maps", data.caption(_HOW_TO_READ), figure)


def draw_papers_rule(data: MapData) -> Iterator[Drawing]:
    """The same regions as Walker et al. would draw them."""
    if len(data.task.features) > 2:
        return
    painted = _strips if len(data.task.features) == 1 else _planes
    rejected = _by_method(data, "anees_rejected")
    if not np.isnan(list(rejected.values())).all():
        labels = {m: np.where(flags == 1, *reversed(_RULE_STYLES)) for m, flags in rejected.items()}
        caption = (
            "The same regions under the rule of Walker et al.: ANEES outside its chi-square bounds "
            f"at α = {data.manifest.settings.alpha:g}. It makes no correction for the number of "
            "regions and knows no tolerance, so it can reject a trusted region; and a region that "
            "it does not reject may merely lack data."
        )
        figure = painted(data, labels, _RULE_STYLES)
        title = "Regions rejected by the ANEES rule"
        yield Drawing("anees-rule", title, data.caption(caption), figure)
    elif len(data.task.features) == 2 and data.arrays("test", "p"):
        yield _calibration_errors(data)


def _by_method(data: MapData, column: str) -> dict[str, Array]:
    kind = str if column == "verdict" else float
    return {
        method: data.shown.regions(method)[column].to_numpy(dtype=kind, na_value=np.nan)
        for method in data.methods
    }


def _planes(data: MapData, labels: dict[str, Array], styles: Styles) -> Figure:
    corners = _corners(*data.shown.boxes)
    training = _training_range(data)
    legend = styles | {"range of the training data": _TRAINING_RANGE} if training else styles
    titles = [data.label(method) for method in labels]
    figure, panels = shared_panels(titles, data.input_scale(0), data.input_scale(1), legend=legend)
    for axes, values in zip(panels, labels.values(), strict=True):
        _paint(axes, corners, values, styles)
        if training:
            axes.add_artist(Rectangle(*training, **_TRAINING_RANGE))
    return figure


def _training_range(data: MapData) -> tuple[tuple[float, float], float, float] | None:
    """Only where the test points reach well beyond it."""
    x = data.dataset.group("train").get("x")
    if x is None or np.isnan(x).any():
        return None
    size = np.ptp(x, axis=0)
    if (size > 0.85 * np.ptp(data.x, axis=0)).all():
        return None
    return (x[:, 0].min(), x[:, 1].min()), size[0], size[1]


def _strips(data: MapData, labels: dict[str, Array], styles: Styles) -> Figure:
    low, high = data.shown.boxes
    names = [data.label(method) for method in labels]
    figure, axes = labelled_rows(names, data.input_scale(0), styles)
    corners = []
    for row in range(len(names)):
        top = np.full_like(low, row + 0.1)
        corners.append(_corners(np.hstack([low, top]), np.hstack([high, top + 0.8])))
    _paint(axes, np.concatenate(corners), np.concatenate(list(labels.values())), styles)
    return figure


def _listed_regions(data: MapData, verdicts: dict[str, Array]) -> Drawing:
    """Boxes in many inputs cannot be drawn, so each is a row that names its sides."""
    rivals = [method for method in data.methods if method != TRUTH]
    rejections = sum(verdicts[method] == "rejected" for method in rivals)
    by_fault = worst_first(data.shown.regions(rivals[0]))["region"].to_numpy(dtype=int)
    regions = by_fault[np.argsort(-np.asarray(rejections)[by_fault], kind="stable")][:_MOST_LISTED]
    names = [describe_region(data.shown, region) for region in regions]
    titles = [data.label(method) for method in data.methods]
    figure, axes = labelled_grid(names, titles, cell_width=0.32, legend=VERDICT_STYLES)
    cells = np.indices((len(titles), len(regions))).reshape(2, -1).T
    labels = np.concatenate([values[regions] for values in verdicts.values()])
    _paint(axes, _corners(cells, cells + 1), labels, VERDICT_STYLES)
    total = counted(len(by_fault), "region")
    which = f"{len(regions)} worst of {total}" if len(regions) < len(by_fault) else total
    caption = f"The {which}, one a row, the most often rejected first. {_HOW_TO_READ}"
    return Drawing("trust-map", "Trust maps", data.caption(caption), figure)


def _calibration_errors(data: MapData) -> Drawing:
    errors = _by_method(data, "ece")
    scale = Scale.around("ECE in the region", np.concatenate([[0], *errors.values()]))
    shading = Shading(scale, "Oranges")
    titles = [data.label(method) for method in errors]
    x, y = data.input_scale(0), data.input_scale(1)
    figure, panels = shared_panels(titles, x, y, shading=shading)
    corners = _corners(*data.shown.boxes)
    edges: Style = {"edgecolors": GREY, "linewidths": _edge_width(corners)}
    for axes, values in zip(panels, errors.values(), strict=True):
        boxes = PolyCollection(list(corners), array=values, **edges, **shading.options)
        axes.add_collection(boxes, autolim=False)
    caption = (
        "The gap between the mean predicted probability and the rate of class 1 in each region; "
        "darker is worse. Chance alone gives a perfect model about 0.06 with 30 points a region."
    )
    return Drawing("region-ece", "Calibration error by region", data.caption(caption), figure)


def _corners(low: Array, high: Array) -> Array:
    """(boxes, 4, 2) from opposite corners, each (boxes, 2)."""
    takes_high = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], dtype=bool)
    return np.where(takes_high, high[:, None], low[:, None]).astype(float)


def _paint(axes: Axes, corners: Array, labels: Array, styles: Styles) -> None:
    """One path a label: hatching thousands of boxes one by one takes seconds."""
    for label, style in styles.items():
        if (labels == label).any():
            path = Path.make_compound_path_from_polys(corners[labels == label])
            axes.add_artist(PathPatch(path, linewidth=0, **style))
    outlines = Path.make_compound_path_from_polys(corners)
    colour = "white" if styles is VERDICT_STYLES else GREY
    axes.add_artist(PathPatch(outlines, fill=False, edgecolor=colour, lw=_edge_width(corners)))


def _edge_width(corners: Array) -> float:
    return min(0.8, 5 / len(corners) ** 0.5)
