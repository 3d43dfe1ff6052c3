"""Where in the input space can each method's uncertainty be trusted?

A trust map colours the regions, which all methods share, by their verdicts: blue is shown to be
calibrated, orange is shown to be off, and grey is not decided. With one input each method is a
strip, and with two a plane. With more, the worst regions are the rows of a table.

A second figure shows the same regions under the rule of Walker et al., for comparison.
"""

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
_NEARLY_ALL = 0.85  # of the test points' range: a wider range of training data is not outlined
_STRIP_GAP = 0.1  # of a row, above its strip
_STRIP_HEIGHT = 0.8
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
    """The trust map, in the form that suits the number of inputs."""
    verdicts = _by_method(data, "verdict", str)
    first = verdicts[data.methods[0]]
    if len(data.task.features) <= 2:
        figure = _painted(data, verdicts, VERDICT_STYLES)
        yield Drawing("trust-map", "Trust maps", data.caption(_HOW_TO_READ), figure)
    elif len(verdicts) > 1 or len(first) <= _MOST_LISTED:
        yield _listed_regions(data, verdicts)
    else:
        yield profiles.draw(data, first)


def draw_papers_rule(data: MapData) -> Iterator[Drawing]:
    """The same regions as Walker et al. would draw them: by the ANEES or, for labels, the ECE."""
    if len(data.task.features) > 2:
        return
    rejected = _by_method(data, "anees_rejected", float)
    if not np.isnan(list(rejected.values())).all():
        yield _anees_rule(data, rejected)
    elif len(data.task.features) == 2 and data.arrays("test", "p"):
        yield _calibration_errors(data)


def _anees_rule(data: MapData, rejected: dict[str, Array]) -> Drawing:
    """A map of the regions for which `rejected` holds a 1."""
    labels = {
        method: np.where(flags == 1, "rejected", "not rejected")
        for method, flags in rejected.items()
    }
    figure = _painted(data, labels, _RULE_STYLES)
    caption = (
        "The same regions under the rule of Walker et al.: ANEES outside its chi-square bounds "
        f"at α = {data.manifest.settings.alpha:g}. It makes no correction for the number of "
        "regions and knows no tolerance, so it can reject a trusted region; and a region that "
        "it does not reject may merely lack data."
    )
    title = "Regions rejected by the ANEES rule"
    return Drawing("anees-rule", title, data.caption(caption), figure)


def _by_method(data: MapData, column: str, dtype: type) -> dict[str, Array]:
    """One column of regions.csv for each method, with one value a region."""
    return {
        method: data.shown.regions(method)[column].to_numpy(dtype=dtype, na_value=np.nan)
        for method in data.methods
    }


def _painted(data: MapData, labels: dict[str, Array], styles: Styles) -> Figure:
    """Maps over one or two inputs. `labels` names, by method, the style of each region."""
    if len(data.task.features) == 1:
        return _strips(data, labels, styles)
    return _planes(data, labels, styles)


def _planes(data: MapData, labels: dict[str, Array], styles: Styles) -> Figure:
    """Maps over two inputs, with a panel a method."""
    corners = _corners(*data.shown.boxes)
    training = _training_range(data)
    legend = dict(styles)
    if training:
        legend["range of the training data"] = _TRAINING_RANGE
    titles = [data.label(method) for method in labels]
    figure, panels = shared_panels(titles, data.input_scale(0), data.input_scale(1), legend=legend)

    for axes, values in zip(panels, labels.values(), strict=True):
        _paint(axes, corners, values, styles)
        if training:
            axes.add_artist(Rectangle(*training, **_TRAINING_RANGE))
    return figure


def _training_range(data: MapData) -> tuple[tuple[float, float], float, float] | None:
    """The corner, width and height of the training points' box, if test points reach far beyond."""
    x = data.dataset.group("train").get("x")
    if x is None or np.isnan(x).any():
        return None
    size = np.ptp(x, axis=0)
    if (size > _NEARLY_ALL * np.ptp(data.x, axis=0)).all():
        return None
    left, bottom = x.min(axis=0)
    width, height = size
    return (left, bottom), width, height


def _strips(data: MapData, labels: dict[str, Array], styles: Styles) -> Figure:
    """Maps over one input, with a row a method."""
    names = [data.label(method) for method in labels]
    figure, axes = labelled_rows(names, data.input_scale(0), styles)

    left, right = data.shown.boxes
    corners = []
    for row in range(len(names)):
        top = np.full_like(left, row + _STRIP_GAP)
        bottom = top + _STRIP_HEIGHT
        corners.append(_corners(np.hstack([left, top]), np.hstack([right, bottom])))
    _paint(axes, np.concatenate(corners), np.concatenate(list(labels.values())), styles)
    return figure


def _listed_regions(data: MapData, verdicts: dict[str, Array]) -> Drawing:
    """A grid of the worst regions and the methods.

    Boxes in many inputs cannot be drawn, so each is a row that names its sides.
    """
    ranked = _most_rejected_first(data, verdicts)
    regions = ranked[:_MOST_LISTED]
    rows = [describe_region(data.shown, region) for region in regions]
    columns = [data.label(method) for method in data.methods]
    figure, axes = labelled_grid(rows, columns, cell_width=0.32, legend=VERDICT_STYLES)

    cells = np.array(list(np.ndindex(len(columns), len(rows))))  # column by column
    labels = np.concatenate([values[regions] for values in verdicts.values()])
    _paint(axes, _corners(cells, cells + 1), labels, VERDICT_STYLES)

    which = counted(len(ranked), "region")
    if len(regions) < len(ranked):
        which = f"{len(regions)} worst of {which}"
    caption = f"The {which}, one a row, the most often rejected first. {_HOW_TO_READ}"
    return Drawing("trust-map", "Trust maps", data.caption(caption), figure)


def _most_rejected_first(data: MapData, verdicts: dict[str, Array]) -> Array:
    """The regions, by how many methods are rejected in each; then by the first one's fault."""
    rivals = [method for method in data.methods if method != TRUTH]
    rejections = np.sum([verdicts[method] == "rejected" for method in rivals], axis=0)
    by_fault = worst_first(data.shown.regions(rivals[0]))["region"].to_numpy(dtype=int)
    return by_fault[np.argsort(-rejections[by_fault], kind="stable")]


def _calibration_errors(data: MapData) -> Drawing:
    """Maps over two inputs, in which each region is shaded by its calibration error."""
    errors = _by_method(data, "ece", float)
    scale = Scale.around("ECE in the region", np.concatenate([[0], *errors.values()]))
    shading = Shading(scale, "Oranges")
    titles = [data.label(method) for method in errors]
    x = data.input_scale(0)
    y = data.input_scale(1)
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
    """All corners of boxes, shape (boxes, 4, 2), from two opposite ones, each (boxes, 2)."""
    takes_high = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], dtype=bool)
    return np.where(takes_high, high[:, None], low[:, None]).astype(float)


def _paint(axes: Axes, corners: Array, labels: Array, styles: Styles) -> None:
    """Fill each box in the style of its label, and outline them all.

    The boxes of one label are one path, since hatching thousands one by one takes seconds.
    """
    for label, style in styles.items():
        if (labels == label).any():
            path = Path.make_compound_path_from_polys(corners[labels == label])
            axes.add_artist(PathPatch(path, linewidth=0, **style))

    outlines = Path.make_compound_path_from_polys(corners)
    colour = "white" if styles is VERDICT_STYLES else GREY
    axes.add_artist(PathPatch(outlines, fill=False, edgecolor=colour, lw=_edge_width(corners)))


def _edge_width(corners: Array) -> float:
    """The width of the boxes' outlines, in points. The more boxes, the thinner."""
    return min(0.8, 5 / len(corners) ** 0.5)
