"""How a trust map marks the scan's findings: an outline around a box, and dots for any other."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke

from harness.base.arrays import Array
from harness.report.figures.common.map_data import sample
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import INK, Style, Styles
from harness.report.figures.trust.method_map import MethodMap

_MOST_DOTS = 60
_INSET = 0.012  # of an axis: it keeps an open side clear of the frame
_OUTLINE: Style = {"fill": False, "edgecolor": INK, "linewidth": 1.5}
BOX_KEY: Styles = {"scan: its gravest box": _OUTLINE}
_HALO = withStroke(linewidth=2.8, foreground="white")  # sets the outline off from a dark fill
_DOTS: Style = {"linestyle": "", "marker": "o", "markersize": 2.4, "color": INK, "mew": 0}


def legend_of(maps: Sequence[MethodMap]) -> Styles:
    """The keys to the marks that these maps get."""
    legend: Styles = {}
    if any(method_map.box for method_map in maps):
        legend |= BOX_KEY
    if any(len(method_map.found_rows) for method_map in maps):
        legend["scan: points in other findings"] = _DOTS
    return legend


def box_range(method_map: MethodMap, feature: str, scale: Scale) -> Array:
    """The two ends of the map's box along one input, kept a little inside the `scale`."""
    ends = [-np.inf, np.inf]
    for side in method_map.box:
        if side.feature == feature:
            ends = [side.low, side.high]
    inset = _INSET * (scale.high - scale.low)
    return np.clip(ends, scale.low + inset, scale.high - inset)


def outline(axes: Axes, across: Array, up: Array) -> None:
    """Outline the box that has these two ends along each axis."""
    left, right = across
    bottom, top = up
    box = Rectangle((left, bottom), right - left, top - bottom, zorder=3, **_OUTLINE)
    box.set_path_effects([_HALO])
    axes.add_artist(box)


def dotted_inputs(method_map: MethodMap) -> Array:
    """The inputs of the test points that get a dot, shape (dots, features)."""
    return method_map.data.x[sample(method_map.found_rows, _MOST_DOTS)]


def draw_dots(axes: Axes, across: Array, up: Array) -> None:
    axes.plot(across, up, **_DOTS)
