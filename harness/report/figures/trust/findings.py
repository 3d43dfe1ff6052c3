"""The scan's findings, each on the axes that define it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from harness.base.arrays import Array
from harness.base.wording import listing
from harness.predictives.parts.views import ScoreView, View
from harness.report.figures.common.layout import Drawing, separate_panels
from harness.report.figures.common.map_data import MapData, sample
from harness.report.figures.common.scales import Scale, Shading
from harness.report.figures.common.style import GUIDE_LINE, INK
from harness.report.figures.trust.coverage import in_bins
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

_MOST_POINTS, _FEWEST_IN_BOX = 2000, 150
_LEAST_BOX_WIDTH = 0.02  # of the axis, so that the points in a narrow place can be seen


@dataclass(frozen=True)
class _Projection:
    """The name and values of two axes, and the place's range on each. No `errors` means a line."""

    across: tuple[str, Array]
    up: tuple[str, Array]
    box: list[tuple[float, float]]
    errors: Array | None = None
    is_across_dates: bool = False


def draw(data: MapData) -> Iterator[Drawing]:
    is_comparison = len(data.methods) > 1
    if is_comparison and len(data.task.features) <= 2:
        return  # the trust maps already show the whole input space
    found = [
        (method, finding)
        for method in data.methods
        for finding in data.shown.findings(method)[: 1 if is_comparison else None]
        if _has_axis(data, method, place_of(finding))
    ]
    if not found:
        return
    views = [data.summaries[method].views[finding["view"]] for method, finding in found]
    name, reach = views[0].residual_name, views[0].largest_residual
    if any(view.residual_name != name for view in views):
        name = "error, on each panel's own scale"
    elif isinstance(views[0], ScoreView):
        name += " (above 0: predicts too low)"
    shading = Shading(Scale(name, -reach, reach), "coolwarm")
    projections = [
        _project(data, method, place_of(finding), view)
        for (method, finding), view in zip(found, views, strict=True)
    ]
    scales = [
        (
            f"{data.label(method) if is_comparison else finding['rank']}: {finding['description']}",
            _scale_across(each),
            Scale.around(each.up[0], np.r_[each.up[1], [0] * (each.errors is None)], margin=0.06),
        )
        for (method, finding), each in zip(found, projections, strict=True)
    ]
    has_points = any(each.errors is not None for each in projections)
    figure, panels = separate_panels(scales, shading=shading if has_points else None)
    for axes, view, each in zip(panels, views, projections, strict=True):
        if each.errors is None:
            axes.axhline(0, **GUIDE_LINE)
            axes.plot(each.across[1], each.up[1], color=INK, marker="o", markersize=3.5)
        else:
            size, colours = 14 if len(each.errors) < 600 else 6, each.errors / view.largest_residual
            options = {"lw": 0, "rasterized": True, **shading.options}
            axes.scatter(each.across[1], each.up[1], size, colours * reach, **options)
        _outline(axes, each.box)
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
    if any(each.errors is None for each in projections):
        caption += " A line shows the mean over bins of test points, which should be near 0."
    yield Drawing("scan", "What the scan found", data.caption(caption), figure)


def _has_axis(data: MapData, method: str, place: Place) -> bool:
    """A merged folder may lack the column that a label or a period was found in."""
    return not isinstance(place, MarkedPlace) or place.key in data.columns(method)


def _scale_across(projection: _Projection) -> Scale:
    scale = Scale.around(*projection.across, margin=0.06)
    return scale.as_dates() if projection.is_across_dates else scale


def _project(data: MapData, method: str, place: Place, view: View) -> _Projection:
    """The error fills a spare axis. An event's is 0 or 1, so it is shown as a mean over bins."""
    columns, summary = data.columns(method), data.summaries[method]
    errors, is_inside = view.residual(summary.points), place.contains(columns)
    inside, error = np.flatnonzero(is_inside), (view.residual_name, errors, -np.inf, np.inf)
    match place:
        case Box():
            sides = [(s.feature, columns[s.feature], s.low, s.high) for s in place.sides]
        case Trend():
            sides = [("position along the trend", place.position(columns), place.cut, np.inf)]
        case Period():
            sides = [(listing(place.names) or "time", columns[place.key], *place.ends)]
        case Label():
            codes = columns[place.key]
            reach = max(0.5, _LEAST_BOX_WIDTH / 2 * np.ptp(codes))
            name = f"{listing(place.names) or 'group'} (numbered)"
            sides = [(name, codes, place.code - reach, place.code + reach)]
        case SingleRows():
            margin = 0.01 * len(errors)
            sides = [("row", columns[ROW_NUMBER], inside.min() - margin, inside.max() + margin)]
        case _:
            varying = [label for label in summary.axes if np.ptp(columns[label]) > 0]
            label = [*varying, data.task.features[0]][0]
            sides = [(label, columns[label], -np.inf, np.inf)]
    across, up = [*sides, error][:2]
    box, known = [across[2:], up[2:]], np.isfinite(across[1])
    has_dates = isinstance(place, Period) and place.is_date
    if up is error and not isinstance(view, ScoreView) and not isinstance(place, SingleRows):
        # The place has bins of its own, so that a narrow one is not averaged away.
        parts = [rows for rows in (known & is_inside, known & ~is_inside) if rows.any()]
        bins = [in_bins(across[1][r], errors[r], _bin_count(r.sum())) for r in parts]
        centres, means, _ = np.hstack(bins)[:, np.argsort(np.hstack(bins)[0])]
        return _Projection((across[0], centres), (up[0], means), box, is_across_dates=has_dates)
    rows = np.union1d(sample(np.arange(len(errors)), _MOST_POINTS), sample(inside, _FEWEST_IN_BOX))
    rows = rows[np.argsort(np.abs(errors[rows]))]  # the largest errors on top
    drawn = (across[0], across[1][rows]), (up[0], up[1][rows])
    return _Projection(*drawn, box, errors[rows], is_across_dates=has_dates)


def _bin_count(rows: int) -> int:
    return int(np.clip(rows // 150, 1, 8))


def _outline(axes: Axes, box: list[tuple[float, float]]) -> None:
    ends = []
    for side, (low, high) in zip(box, (axes.get_xlim(), axes.get_ylim()), strict=True):
        inset = 0.012 * (high - low)  # keeps an open side clear of the frame
        ends.append(np.clip(side, low + inset, high - inset))
    (left, right), (bottom, top) = ends
    axes.add_artist(
        Rectangle((left, bottom), right - left, top - bottom, fill=False, ec=INK, lw=1.3)
    )
