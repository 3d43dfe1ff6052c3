"""How a trust map fills a region: by its verdict or, if that is `rejected`, by its direction.

Each fill has a hatching of its own, so that none rests on its hue. The graver a fault is for those
who rely on the intervals, the darker: too narrow is darkest, and too wide is nearly white.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from harness.base.arrays import Array
from harness.report.figures.common.style import VERDICT_STYLES, Style, Styles
from harness.report.figures.trust import directions

_TOO_SURE: Style = {"facecolor": "#a31621", "edgecolor": "#f6d5d5", "hatch": "xxx"}
_TOO_UNSURE: Style = {"facecolor": "#fdf0b8", "edgecolor": "#b89b2e", "hatch": "--"}
_TOO_HIGH: Style = {"facecolor": "#ee8f3c", "edgecolor": "#6b2c00", "hatch": "////"}
_TOO_LOW: Style = {"facecolor": "#9a6fb5", "edgecolor": "#f1e8f7", "hatch": "\\\\\\\\"}
_OTHERWISE: Style = {"facecolor": "#b08d72", "edgecolor": "#3f2a1a", "hatch": "+++"}

# In the order of a legend.
_STYLES: Styles = {
    "trusted": VERDICT_STYLES["trusted"],
    "inconclusive": {"facecolor": "#eceef0", "edgecolor": "#eceef0"},
    directions.TOO_WIDE: _TOO_UNSURE,
    directions.UNDERCONFIDENT: _TOO_UNSURE,
    directions.TOO_HIGH: _TOO_HIGH,
    directions.RATE_TOO_HIGH: _TOO_HIGH,
    directions.TOO_LOW: _TOO_LOW,
    directions.RATE_TOO_LOW: _TOO_LOW,
    directions.CLASS_RATE: _TOO_HIGH,
    directions.OTHER: _OTHERWISE,
    "rejected": _OTHERWISE,  # where no points are stored to tell the direction
    directions.TOO_NARROW: _TOO_SURE,
    directions.OVERCONFIDENT: _TOO_SURE,
}
_ALWAYS_IN_LEGEND = ("trusted", "inconclusive")
_WHITENING = 0.62  # the share of white in the fill of a slight fault
_SLIGHT_KEY = "paler: only slightly"


class Fill(NamedTuple):
    """What a region is filled by: a verdict or a direction, and whether the fault is slight."""

    name: str
    is_slight: bool = False

    @property
    def style(self) -> Style:
        style = _STYLES[self.name]
        if not self.is_slight or style is _TOO_UNSURE:  # that one is mild already
            return style
        colour = np.array(to_rgb(style["facecolor"]))
        pale = colour + _WHITENING * (1 - colour)
        return style | {"facecolor": to_hex(tuple(pale)), "edgecolor": style["facecolor"]}

    @property
    def gravity(self) -> tuple[int, bool]:
        """A key that sorts fills from trusted to the gravest fault."""
        return list(_STYLES).index(self.name), not self.is_slight


def legend_of(fills: Iterable[Fill]) -> Styles:
    """The keys to these fills."""
    present = set(fills)
    names = {fill.name for fill in present}.union(_ALWAYS_IN_LEGEND)
    legend = {name: style for name, style in _STYLES.items() if name in names}
    paler = [fill for fill in present if fill.style is not _STYLES[fill.name]]
    if paler:
        legend[_SLIGHT_KEY] = max(paler, key=lambda fill: fill.gravity).style
    return legend


def corners_of(low: Array, high: Array) -> Array:
    """All corners of boxes, shape (boxes, 4, 2), from two opposite ones, each (boxes, 2)."""
    takes_high = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], dtype=bool)
    return np.where(takes_high, high[:, None], low[:, None]).astype(float)


def paint(axes: Axes, corners: Array, styles: list[Style], outline: str = "white") -> None:
    """Fill each box in its style, and outline them all.

    The boxes of one style are one path, since hatching thousands one by one takes seconds.
    """
    boxes_by_style: dict[tuple[tuple[str, str], ...], list[int]] = {}
    for box, style in enumerate(styles):
        boxes_by_style.setdefault(tuple(style.items()), []).append(box)
    for items, boxes in boxes_by_style.items():
        _add_boxes(axes, corners[boxes], dict(items) | {"linewidth": 0})
    edges = {"fill": False, "edgecolor": outline, "linewidth": edge_width(corners)}
    _add_boxes(axes, corners, edges)


def _add_boxes(axes: Axes, corners: Array, style: Style) -> None:
    axes.add_artist(PathPatch(Path.make_compound_path_from_polys(corners), **style))


def edge_width(corners: Array) -> float:
    """The width of the boxes' outlines, in points. The more boxes, the thinner."""
    return min(0.8, 5 / len(corners) ** 0.5)
