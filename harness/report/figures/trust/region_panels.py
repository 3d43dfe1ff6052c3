"""The regions of a task with one or two inputs, painted: a strip or a plane for each method."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from harness.report.figures.common.layout import Title, labelled_rows, shared_panels
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.style import INK, Style, Styles
from harness.report.figures.trust.fills import corners_of, paint

STRIP = np.array([0.1, 0.9])  # the part of its row that a strip takes

_NEARLY_ALL = 0.85  # of the test points' range: a wider range of training data is not outlined
_TRAINING_RANGE: Style = {"fill": False, "edgecolor": INK, "linestyle": "dashed", "linewidth": 1}


def planes(
    data: MapData, titles: Sequence[Title], styles: list[list[Style]], legend: Styles, outline: str
) -> tuple[Figure, list[Axes]]:
    """Maps over two inputs. `styles` holds, for each panel, the style of each region."""
    corners = corners_of(*data.shown.boxes)
    training = _training_range(data)
    if training:
        legend = legend | {"range of the training data": _TRAINING_RANGE}
    figure, panels = shared_panels(titles, data.input_scale(0), data.input_scale(1), legend=legend)

    for axes, of_panel in zip(panels, styles, strict=True):
        paint(axes, corners, of_panel, outline)
        if training:
            axes.add_artist(Rectangle(*training, **_TRAINING_RANGE))
    return figure, panels


def strips(
    data: MapData, names: Sequence[str], styles: list[list[Style]], legend: Styles, outline: str
) -> tuple[Figure, Axes]:
    """Maps over one input. `styles` holds, for each row, the style of each region."""
    figure, axes = labelled_rows(names, data.input_scale(0), legend)
    left, right = data.shown.boxes
    corners = []
    for row in range(len(names)):
        top, bottom = (np.full_like(left, row + edge) for edge in STRIP)
        corners.append(corners_of(np.hstack([left, top]), np.hstack([right, bottom])))
    paint(axes, np.concatenate(corners), [style for of_row in styles for style in of_row], outline)
    return figure, axes


def _training_range(data: MapData) -> tuple[tuple[float, float], float, float] | None:
    """The corner, width and height of the training points' box, if test points reach far beyond."""
    if not data.methods_with_points:
        return None
    x = data.dataset.group("train").get("x")
    if x is None or np.isnan(x).any():
        return None
    size = np.ptp(x, axis=0)
    if (size > _NEARLY_ALL * np.ptp(data.x, axis=0)).all():
        return None
    left, bottom = x.min(axis=0)
    width, height = size
    return (left, bottom), width, height
