"""Where in the input space can each method's uncertainty be trusted, and how is it off elsewhere?

A trust map fills the regions, which all methods share: blue is shown to be calibrated, grey is not
decided, and a hatching says which way a rejected one is off. It also gives the verdict on the whole
space and marks the scan's findings, since a fault may hide within the regions. With one input each
method is a strip, and with two a plane. With more, the worst regions are the rows of a table.
"""

from collections.abc import Iterator

import numpy as np

from harness.base.arrays import Array
from harness.base.wording import counted
from harness.report.content.trust.regions import describe_region, worst_first
from harness.report.figures.common.layout import Drawing, Title, labelled_grid
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.style import INK, Style, Styles
from harness.report.figures.trust import fills, profiles, scan_marks
from harness.report.figures.trust.method_map import MethodMap
from harness.report.figures.trust.region_panels import STRIP, planes, strips
from harness.results.storage.schema import TRUTH

_MOST_LISTED = 12
_MOST_UNSHARED = 6  # methods. With more, those whose maps are the same share a panel
_NAMES_A_PART = 6  # of a title. A part is cut short if it is too long, and no name must be lost
_LONGEST_SHARING_NAME = 20  # characters
_NOTHING_FOUND: Style = {"facecolor": "white", "edgecolor": "white"}
_HOW_TO_READ = (
    "Trusted regions are shown to be calibrated within the tolerance. Hatched ones are rejected, "
    "and the legend says which way they are off most; where that is only slightly, the estimate "
    "lies within the tolerance. In the rest the test points do not decide. Overall is the "
    "verdict on the whole space, which a finding of the scan can reject on its own. Calibrated "
    "intervals can still be wide."
)


def draw(data: MapData) -> Iterator[Drawing]:
    """The trust map, in the form that suits the number of inputs."""
    maps = [MethodMap(data, method) for method in data.methods]
    if len(data.task.features) == 1:
        yield _strips(data, maps)
    elif len(data.task.features) == 2:
        yield _planes(data, maps)
    elif len(maps) == 1 and len(maps[0].fills) > _MOST_LISTED and data.methods_with_points:
        yield profiles.draw(maps[0])
    else:
        yield _listed_regions(data, maps)


def _legend(maps: list[MethodMap]) -> Styles:
    """The keys to the regions' fills, and to the marks of the scan."""
    all_fills = (fill for method_map in maps for fill in method_map.fills)
    return fills.legend_of(all_fills) | scan_marks.legend_of(maps)


def _styles(maps: list[MethodMap]) -> list[list[Style]]:
    return [[fill.style for fill in method_map.fills] for method_map in maps]


def _planes(data: MapData, maps: list[MethodMap]) -> Drawing:
    """Maps over two inputs, with a panel a method, or one for several that have the same map."""
    groups = _same_maps(maps)
    drawn = [group[0] for group in groups]
    titles = [_title(group) for group in groups]
    figure, panels = planes(data, titles, _styles(drawn), _legend(drawn), outline="white")

    scales = {name: data.input_scale(index) for index, name in enumerate(data.task.features)}
    for axes, method_map in zip(panels, drawn, strict=True):
        if method_map.box:
            ranges = [scan_marks.box_range(method_map, *of_input) for of_input in scales.items()]
            scan_marks.outline(axes, *ranges)
        if len(method_map.found_rows):
            scan_marks.draw_dots(axes, *scan_marks.dotted_inputs(method_map).T)

    caption = _HOW_TO_READ
    if len(groups) < len(maps):
        caption += " Methods with the same map share a panel, which has the first one's findings."
    return Drawing("trust-map", "Trust maps", data.caption(caption), figure)


def _same_maps(maps: list[MethodMap]) -> list[list[MethodMap]]:
    """The maps in groups that share a panel. The truth has its own, and so has a long name."""
    groups: dict[object, list[MethodMap]] = {}
    for method_map in maps:
        method = method_map.method
        is_long = len(method_map.data.label(method)) > _LONGEST_SHARING_NAME
        stands_alone = len(maps) <= _MOST_UNSHARED or method == TRUTH or is_long
        groups.setdefault(method if stands_alone else method_map.appearance, []).append(method_map)
    return list(groups.values())


def _title(group: list[MethodMap]) -> Title:
    """The names of the methods that share a panel, above their verdict on the whole space."""
    names = [method_map.data.label(method_map.method) for method_map in group]
    starts = range(0, len(names), _NAMES_A_PART)
    parts = [", ".join(names[start : start + _NAMES_A_PART]) for start in starts]
    continued = [f"{part}," for part in parts[:-1]]
    return [*continued, parts[-1], f"overall: {group[0].whole_verdict}"]


def _strips(data: MapData, maps: list[MethodMap]) -> Drawing:
    """Maps over one input, with a row a method."""
    names = [data.label(method_map.method) for method_map in maps]
    verdicts = [f"overall: {method_map.whole_verdict}" for method_map in maps]
    figure, axes = strips(data, names, _styles(maps), _legend(maps), outline="white")
    beside = axes.secondary_yaxis("right")
    beside.set_yticks(np.arange(len(maps)) + 0.5, verdicts)
    beside.tick_params(length=0)

    (feature,) = data.task.features
    for row, method_map in enumerate(maps):
        if method_map.box:
            ends = scan_marks.box_range(method_map, feature, data.input_scale(0))
            scan_marks.outline(axes, ends, row + STRIP)
        if len(method_map.found_rows):
            (inputs,) = scan_marks.dotted_inputs(method_map).T
            scan_marks.draw_dots(axes, inputs, np.full(len(inputs), row + STRIP.mean()))
    return Drawing("trust-map", "Trust maps", data.caption(_HOW_TO_READ), figure)


def _listed_regions(data: MapData, maps: list[MethodMap]) -> Drawing:
    """A grid of the worst regions and the methods, below the whole space and the scan's finding.

    Boxes in many inputs cannot be drawn, so each is a row that names its sides.
    """
    ranked = _most_rejected_first(data, maps)
    regions = ranked[:_MOST_LISTED]
    summing_up = ["overall", "the scan's gravest finding"]
    rows = summing_up + [_region_name(data, region) for region in regions]
    columns = [data.label(method_map.method) for method_map in maps]

    cells = []  # column by column
    for method_map in maps:
        cells += [method_map.whole_fill, method_map.finding_fill]
        cells += [method_map.fills[region] for region in regions]
    legend = fills.legend_of(fill for fill in cells if fill)
    figure, axes = labelled_grid(rows, columns, cell_width=0.32, legend=legend)

    corners = np.array(list(np.ndindex(len(columns), len(rows))))
    styles = [fill.style if fill else _NOTHING_FOUND for fill in cells]
    fills.paint(axes, fills.corners_of(corners, corners + 1), styles)
    axes.axhline(len(summing_up), color=INK, linewidth=1)

    which = counted(len(ranked), "region")
    if len(regions) < len(ranked):
        which = f"{len(regions)} worst of {which}"
    caption = (
        "A rejected whole space is filled as its gravest part, and a white cell means that the "
        f"scan found no fault. Below the line: the {which}, the most often rejected first. "
        + _HOW_TO_READ
    )
    return Drawing("trust-map", "Trust maps", data.caption(caption), figure)


def _region_name(data: MapData, region: int) -> str:
    """A region by its sides or, where the file that names the inputs is missing, by its number."""
    return describe_region(data.shown, region) if data.methods_with_points else f"region {region}"


def _most_rejected_first(data: MapData, maps: list[MethodMap]) -> Array:
    """The regions, by how many methods are rejected in each; then by the first one's fault."""
    rivals = [method_map for method_map in maps if method_map.method != TRUTH]
    rejections = np.sum([rival.verdicts == "rejected" for rival in rivals], axis=0)
    by_fault = worst_first(data.shown.regions(rivals[0].method))["region"].to_numpy(dtype=int)
    return by_fault[np.argsort(-rejections[by_fault], kind="stable")]
