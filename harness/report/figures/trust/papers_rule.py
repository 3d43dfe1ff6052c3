"""The regions of a trust map as Walker et al. would draw them, for comparison.

They reject a region by its ANEES and, for labels, shade it by its calibration error.
"""

from collections.abc import Iterator

import numpy as np
from matplotlib.collections import PolyCollection

from harness.base.arrays import Array
from harness.report.figures.common.layout import Drawing, shared_panels
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.scales import Scale, Shading
from harness.report.figures.common.style import GREY, VERDICT_STYLES, Style, Styles
from harness.report.figures.trust.fills import corners_of, edge_width
from harness.report.figures.trust.region_panels import planes, strips

_NOT_REJECTED: Style = {"facecolor": "white", "edgecolor": GREY}
_REJECTED = VERDICT_STYLES["rejected"]
_LEGEND: Styles = {"not rejected": _NOT_REJECTED, "rejected": _REJECTED}


def draw(data: MapData) -> Iterator[Drawing]:
    """The figure, where there are at most two inputs."""
    if len(data.task.features) > 2:
        return
    rejected = _by_method(data, "anees_rejected")
    if not np.isnan(list(rejected.values())).all():
        yield _anees_rule(data, rejected)
    elif len(data.task.features) == 2 and data.arrays("test", "p"):
        yield _calibration_errors(data)


def _anees_rule(data: MapData, rejected: dict[str, Array]) -> Drawing:
    """A map of the regions for which `rejected` holds a 1."""
    styles = [
        [_REJECTED if flag == 1 else _NOT_REJECTED for flag in flags] for flags in rejected.values()
    ]
    painted = strips if len(data.task.features) == 1 else planes
    figure, _ = painted(data, list(map(data.label, rejected)), styles, _LEGEND, outline=GREY)
    caption = (
        "The same regions under the rule of Walker et al.: ANEES outside its chi-square bounds "
        f"at α = {data.manifest.settings.alpha:g}. It makes no correction for the number of "
        "regions and knows no tolerance, so it can reject a trusted region; and a region that "
        "it does not reject may merely lack data."
    )
    title = "Regions rejected by the ANEES rule"
    return Drawing("anees-rule", title, data.caption(caption), figure)


def _calibration_errors(data: MapData) -> Drawing:
    """Maps over two inputs, in which each region is shaded by its calibration error."""
    errors = _by_method(data, "ece")
    scale = Scale.around("ECE in the region", np.concatenate([[0], *errors.values()]))
    shading = Shading(scale, "Oranges")
    titles = [data.label(method) for method in errors]
    x = data.input_scale(0)
    y = data.input_scale(1)
    figure, panels = shared_panels(titles, x, y, shading=shading)

    corners = corners_of(*data.shown.boxes)
    edges: Style = {"edgecolors": GREY, "linewidths": edge_width(corners)}
    for axes, values in zip(panels, errors.values(), strict=True):
        boxes = PolyCollection(list(corners), array=values, **edges, **shading.options)
        axes.add_collection(boxes, autolim=False)

    caption = (
        "The gap between the mean predicted probability and the rate of class 1 in each region; "
        "darker is worse. Chance alone gives a perfect model about 0.06 with 30 points a region."
    )
    return Drawing("region-ece", "Calibration error by region", data.caption(caption), figure)


def _by_method(data: MapData, column: str) -> dict[str, Array]:
    """One column of regions.csv for each method, with one value a region."""
    return {
        method: data.shown.regions(method)[column].to_numpy(dtype=float, na_value=np.nan)
        for method in data.methods
    }
