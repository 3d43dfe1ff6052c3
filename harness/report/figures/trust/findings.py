"""Where did the scan find a fault, and what does it look like?

A panel is one finding, on the axes that define its place, which is outlined. Each test point is
coloured by its error: strong colours in the box mean too much confidence, one colour a bias, and
pale ones too little confidence. The error of an event is 0 or 1, so along a single axis it is drawn
as a line of means over bins, which should be near 0.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from harness.base.arrays import Array
from harness.base.wording import listing
from harness.predictives.parts.views import ScoreView, View
from harness.report.figures.common.layout import Drawing, Frame, separate_panels
from harness.report.figures.common.map_data import MapData, sample
from harness.report.figures.common.scales import Scale, Shading
from harness.report.figures.common.style import GUIDE_LINE, INK
from harness.report.figures.trust.chance import BIN_DOTS, in_bins
from harness.results.trust.map_rows import place_of
from harness.trust.places import (
    ROW_NUMBER,
    Box,
    Label,
    MarkedPlace,
    Period,
    Place,
    SingleRows,
    Trend,
)

_MOST_POINTS = 2000
_FEWEST_IN_BOX = 150  # points of the place, that are drawn besides
_CROWDED = 600  # from so many points on, the dots are small
_ROWS_A_BIN = 150
_MOST_BINS = 8  # inside the place, and again outside it

# As shares of an axis.
_MARGIN = 0.06
_LEAST_BOX_WIDTH = 0.02  # so that the points in a narrow place can be seen
_BOX_INSET = 0.012  # keeps an open side clear of the frame


class _Side(NamedTuple):
    """One axis of a panel: its name, the values along it, and the range that the place takes."""

    name: str
    values: Array
    low: float = -np.inf
    high: float = np.inf


@dataclass(frozen=True)
class _Panel:
    """One finding, projected onto two axes.

    view: the view in which the fault was found.
    errors: those of the points that are drawn. None where the panel is a line of binned means.
    """

    title: str
    view: View
    across: _Side
    up: _Side
    errors: Array | None
    is_across_dates: bool

    def frame(self) -> Frame:
        x = Scale.around(self.across.name, self.across.values, margin=_MARGIN)
        if self.is_across_dates:
            x = x.as_dates()
        heights = self.up.values
        if self.errors is None:  # a line is read against 0
            heights = np.append(heights, 0)
        return Frame(self.title, x, Scale.around(self.up.name, heights, margin=_MARGIN))

    def draw(self, axes: Axes, shading: Shading) -> None:
        if self.errors is None:
            axes.axhline(0, **GUIDE_LINE)
            axes.plot(self.across.values, self.up.values, color=INK, **BIN_DOTS)
        else:
            # Views differ in their units, so each one's largest error takes the strongest colour.
            shades = self.errors / self.view.largest_residual * shading.scale.high
            axes.scatter(
                self.across.values,
                self.up.values,
                s=14 if len(self.errors) < _CROWDED else 6,
                c=shades,
                lw=0,
                rasterized=True,
                **shading.options,
            )
        left, right = _visible_range(self.across, axes.get_xlim())
        bottom, top = _visible_range(self.up, axes.get_ylim())
        outline = Rectangle((left, bottom), right - left, top - bottom, fill=False, ec=INK, lw=1.3)
        axes.add_artist(outline)


def draw(data: MapData) -> Iterator[Drawing]:
    """The figure of one model's findings or, with several methods, of each one's gravest."""
    is_comparison = len(data.methods) > 1
    if is_comparison and len(data.task.features) <= 2:
        return  # the trust maps already show the whole input space
    panels = list(_panels(data, is_comparison))
    if not panels:
        return

    shading = _shading([panel.view for panel in panels])
    has_points = any(panel.errors is not None for panel in panels)
    frames = [panel.frame() for panel in panels]
    figure, all_axes = separate_panels(frames, shading=shading if has_points else None)
    for axes, panel in zip(all_axes, panels, strict=True):
        panel.draw(axes, shading)

    caption = (
        "Each method's gravest finding, outlined." if is_comparison else "Each finding, outlined."
    )
    if has_points:
        caption += (
            " Strong colours in a box mean too much confidence, one colour a bias, and pale ones "
            "too little confidence."
        )
        if len(data.y) > _MOST_POINTS:
            caption += " A sample of the test points is drawn, with more of them in a small box."
    if any(panel.errors is None for panel in panels):
        caption += " A line shows the mean over bins of test points, which should be near 0."
    yield Drawing("scan", "What the scan found", data.caption(caption), figure)


def _panels(data: MapData, is_comparison: bool) -> Iterator[_Panel]:
    """A panel for each finding that can be drawn; in a comparison, only for each method's first."""
    for method in data.methods_with_points:
        findings = data.shown.findings(method)
        if is_comparison:
            findings = findings[:1]
        for finding in findings:
            place = place_of(finding)
            if _can_be_drawn(data, method, place):
                prefix = data.label(method) if is_comparison else finding["rank"]
                title = f"{prefix}: {finding['description']}"
                view = data.summaries[method].views[finding["view"]]
                yield _panel(data, method, place, view, title)


def _can_be_drawn(data: MapData, method: str, place: Place) -> bool:
    """Whether the place's column is stored. A merged folder may lack a label's or a period's."""
    return not isinstance(place, MarkedPlace) or place.key in data.columns(method)


def _shading(views: list[View]) -> Shading:
    """One colour scale for the errors of all panels, in the units of the first."""
    first = views[0]
    label = first.residual_name
    if any(view.residual_name != label for view in views):
        label = "error, on each panel's own scale"
    elif isinstance(first, ScoreView):
        label += " (above 0: predicts too low)"
    return Shading(Scale(label, -first.largest_residual, first.largest_residual), "coolwarm")


def _panel(data: MapData, method: str, place: Place, view: View, title: str) -> _Panel:
    """Project the test points onto the place's first two sides. The error fills a spare axis."""
    columns = data.columns(method)
    errors = view.residual(data.summaries[method].points)
    is_inside = place.contains(columns)
    sides = _sides(data, method, place, columns)
    across = sides[0]
    up = sides[1] if len(sides) > 1 else _Side(view.residual_name, errors)

    is_line = len(sides) == 1 and not (isinstance(view, ScoreView) or isinstance(place, SingleRows))
    if is_line:
        x, y = _binned_errors(across.values, errors, is_inside)
        drawn_errors = None
    else:
        rows = _drawn_rows(errors, is_inside)
        x = across.values[rows]
        y = up.values[rows]
        drawn_errors = errors[rows]
    return _Panel(
        title=title,
        view=view,
        across=across._replace(values=x),
        up=up._replace(values=y),
        errors=drawn_errors,
        is_across_dates=isinstance(place, Period) and place.is_date,
    )


def _sides(data: MapData, method: str, place: Place, columns: dict[str, Array]) -> list[_Side]:
    """The axes that define a place, each with all test points along it."""
    match place:
        case Box():
            return [
                _Side(side.feature, columns[side.feature], side.low, side.high)
                for side in place.sides
            ]
        case Trend():
            return [_Side("position along the trend", place.position(columns), low=place.cut)]
        case Period():
            return [_Side(listing(place.names) or "time", columns[place.key], *place.ends)]
        case Label():
            codes = columns[place.key]
            reach = max(0.5, _LEAST_BOX_WIDTH / 2 * np.ptp(codes))
            name = f"{listing(place.names) or 'group'} (numbered)"
            return [_Side(name, codes, place.code - reach, place.code + reach)]
        case SingleRows():
            rows = columns[ROW_NUMBER]
            inside = np.flatnonzero(place.contains(columns))
            reach = _LEAST_BOX_WIDTH / 2 * len(rows)
            return [_Side("row", rows, inside.min() - reach, inside.max() + reach)]
        case _:  # everywhere, which any axis shows; something that is predicted comes first
            predicted = data.summaries[method].axes
            varying = [label for label in predicted if np.ptp(columns[label]) > 0]
            label = varying[0] if varying else data.task.features[0]
            return [_Side(label, columns[label])]


def _binned_errors(along: Array, errors: Array, is_inside: Array) -> tuple[Array, Array]:
    """The centres of bins along an axis, from left to right, and the mean error in each.

    The place has bins of its own, so that a narrow one is not averaged away.
    """
    is_known = np.isfinite(along)
    parts = []
    for rows in (is_known & is_inside, is_known & ~is_inside):
        if rows.any():
            n_bins = int(np.clip(rows.sum() // _ROWS_A_BIN, 1, _MOST_BINS))
            parts.append(in_bins(along[rows], errors[rows], n_bins))
    centres = np.concatenate([bins.centres for bins in parts])
    means = np.concatenate([bins.means for bins in parts])
    order = np.argsort(centres)
    return centres[order], means[order]


def _drawn_rows(errors: Array, is_inside: Array) -> Array:
    """A sample of all rows and one of the place's, with the largest errors last, and so on top."""
    of_all = sample(np.arange(len(errors)), _MOST_POINTS)
    of_place = sample(np.flatnonzero(is_inside), _FEWEST_IN_BOX)
    rows = np.union1d(of_all, of_place)
    return rows[np.argsort(np.abs(errors[rows]))]


def _visible_range(side: _Side, limits: tuple[float, float]) -> Array:
    """The place's two ends on an axis with these limits, kept a little inside them."""
    low, high = limits
    inset = _BOX_INSET * (high - low)
    return np.clip([side.low, side.high], low + inset, high - inset)
