"""Figures of empty, labelled panels, for the other modules to draw into. Sizes are in inches.

Matplotlib's constrained layout places everything, but never resizes the figure. So the sizes here
are estimates that give the panels roughly the shape that is asked for.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from harness.report.figures.common.scales import Scale, Shading
from harness.report.figures.common.style import Style, Styles
from harness.report.figures.common.text import LINE_HEIGHT, height_of, width_of, wrapped

_PAGE_WIDTH = 9.0
_GAP = 0.15  # between panels, and around the keys
_USUAL_Y_LABELS_WIDTH = 0.5

_WIDEST_SQUARE_PANEL = 3.2  # a flatter panel may be wider
_FLAT_ASPECT = 0.8  # height over width: below it, a row holds one panel fewer
_SEPARATE_PANEL_SIZES = {1: (5.85, 3.3), 2: (3.85, 2.8), 3: (2.35, 1.9)}  # by the panels in a row

_ROW_PADDING = 0.12
_WIDEST_ROW_NAME = 2.4
_NARROWEST_GRID = 3.6
_WIDEST_GRID = _PAGE_WIDTH - 2.6  # the rest is for the rows' names
_WIDEST_GRID_ROW_NAME = 5
_WIDEST_COLUMN_NAME = 2.2
_COLUMN_NAME_PADDING = 0.05

_MOST_TITLE_LINES = 6
_LONGEST_COLOUR_BAR = 5
_WIDEST_LEGEND_LABEL = 3.6
_LEGEND_KEY_WIDTH = 0.53  # the line or patch before a label, with the space around it
_LEGEND_LINE_SPACING = 1.2

Title = str | list[str]  # of a panel. Each part of a list begins a new line


@dataclass(frozen=True)
class Drawing:
    """A Matplotlib figure with its words. `name` tells it from the other figures of its task."""

    name: str
    title: str
    caption: str
    figure: Figure


class Frame(NamedTuple):
    """A panel before anything is drawn in it: its title and its two scales."""

    title: str
    x: Scale
    y: Scale


def shared_panels(
    titles: Sequence[Title],
    x: Scale,
    y: Scale,
    *,
    aspect: float = 1.0,
    legend: Styles | None = None,
    shading: Shading | None = None,
) -> tuple[Figure, list[Axes]]:
    """Panels on the same scales, `aspect` times as tall as wide, with ticks on the outer ones."""
    most_in_a_row = 4 if aspect < _FLAT_ASPECT else 5
    n_rows = math.ceil(len(titles) / most_in_a_row)
    n_columns = math.ceil(len(titles) / n_rows)
    room = (_PAGE_WIDTH - _USUAL_Y_LABELS_WIDTH) / n_columns
    width = min(room - _GAP, _WIDEST_SQUARE_PANEL / min(aspect, 1) ** 2)
    height = width * aspect
    figure, panels = _titled_panels(titles, n_columns, width, height)

    for index, axes in enumerate(panels):
        axes.sharex(panels[0])
        axes.sharey(panels[0])
        # Ticks take most of a panel's drawing time, even those without labels.
        is_lowest = index + n_columns >= len(panels)
        is_leftmost = index % n_columns == 0
        axes.xaxis.set_visible(is_lowest)
        axes.yaxis.set_visible(is_leftmost)
        axes.set(xlabel=wrapped(x.label, width), ylabel=wrapped(y.label, height))

    room_below = x.apply(panels[0].xaxis, width)
    room_left = y.apply(panels[0].yaxis, height)
    if len(panels) % n_columns:  # above an unfilled last row, a second row of panels has x labels
        room_below *= 2
    _enlarge(figure, room_left, room_below)
    _add_keys(figure, legend, shading)
    return figure, panels


def separate_panels(
    frames: Sequence[tuple[str, Scale, Scale]],
    *,
    legend: Styles | None = None,
    shading: Shading | None = None,
) -> tuple[Figure, list[Axes]]:
    """Panels that each have a title, an x scale and a y scale of their own, as a `Frame` holds."""
    n_columns = 2 if len(frames) == 4 else min(len(frames), 3)
    n_rows = math.ceil(len(frames) / n_columns)
    width, height = _SEPARATE_PANEL_SIZES[n_columns]
    titles = [title for title, _, _ in frames]
    figure, panels = _titled_panels(titles, n_columns, width, height)

    room_below = 0.0
    room_left = 0.0
    for axes, (_, x, y) in zip(panels, frames, strict=True):
        room_below = max(room_below, x.apply(axes.xaxis, width))
        room_left = max(room_left, y.apply(axes.yaxis, height))
    _enlarge(figure, room_left * n_columns, room_below * n_rows)
    _add_keys(figure, legend, shading)
    return figure, panels


def labelled_rows(rows: Sequence[str], x: Scale, legend: Styles) -> tuple[Figure, Axes]:
    """One wide panel, in which row i spans i to i + 1 downwards."""
    names = [wrapped(name, _WIDEST_ROW_NAME, most_lines=2) for name in rows]
    figure, axes = _named_rows(names)
    room_below = x.apply(axes.xaxis, _PAGE_WIDTH - figure.get_figwidth())
    figure.set_size_inches(_PAGE_WIDTH, figure.get_figheight() + room_below)
    _add_keys(figure, legend, shading=None)
    return figure, axes


def labelled_grid(
    rows: Sequence[str],
    columns: Sequence[str],
    *,
    cell_width: float,
    legend: Styles | None = None,
    shading: Shading | None = None,
) -> tuple[Figure, Axes]:
    """A table of cells: cell (i, j) spans j to j + 1 across and i to i + 1 down.

    `cell_width` is a wish, which gives way where the table would be too narrow or too wide.
    """
    width = float(np.clip(cell_width * len(columns), _NARROWEST_GRID, _WIDEST_GRID))
    name_width = min(_PAGE_WIDTH - width, _WIDEST_GRID_ROW_NAME)
    figure, axes = _named_rows([wrapped(name, name_width, most_lines=8) for name in rows])
    room_above = _name_columns(axes, columns, cell_width=width / len(columns))
    _enlarge(figure, width, room_above)
    _add_keys(figure, legend, shading)
    return figure, axes


def _titled_panels(
    titles: Sequence[Title], n_columns: int, width: float, height: float
) -> tuple[Figure, list[Axes]]:
    """A figure with room for panels of this size and their titles, but not for their labels."""
    texts = [_wrapped_title(title, width) for title in titles]
    rows = [texts[start : start + n_columns] for start in range(0, len(texts), n_columns)]
    figure_width = n_columns * (width + _GAP)
    figure_height = sum(height_of(row) + height + _GAP for row in rows)

    figure = Figure((figure_width, figure_height), layout="constrained")
    grid = figure.add_gridspec(len(rows), n_columns)
    panels = [figure.add_subplot(grid[index], title=text) for index, text in enumerate(texts)]
    return figure, panels


def _wrapped_title(title: Title, width: float) -> str:
    parts = [title] if isinstance(title, str) else title
    return "\n".join(wrapped(part, width, _MOST_TITLE_LINES) for part in parts)


def _named_rows(names: list[str]) -> tuple[Figure, Axes]:
    """One panel with a name beside each row.

    The figure is only as wide as the names, so the caller must add the panel's width.
    """
    width = width_of(names) + _GAP
    height = (height_of(names) + _ROW_PADDING) * len(names) + _GAP
    figure = Figure((width, height), layout="constrained")
    axes = figure.add_subplot(ylim=(len(names), 0))
    axes.set_yticks(np.arange(len(names)) + 0.5, names)
    axes.tick_params("y", length=0, labelsize="medium")
    return figure, axes


def _name_columns(axes: Axes, columns: Sequence[str], cell_width: float) -> float:
    """Write the names above a grid, upright if they are too wide. Returns the height they take."""
    most_lines = max(1, int(cell_width / LINE_HEIGHT))
    names = [wrapped(name, _WIDEST_COLUMN_NAME, most_lines) for name in columns]
    is_level = width_of(names) + _COLUMN_NAME_PADDING < cell_width

    axes.xaxis.tick_top()
    middles = np.arange(len(names)) + 0.5
    axes.set_xticks(middles, names, rotation=0 if is_level else 90, multialignment="left")
    axes.tick_params("x", length=0, labelsize="medium")
    axes.set_xlim(0, len(names))
    return height_of(names) if is_level else width_of(names)


def _add_keys(figure: Figure, legend: Styles | None, shading: Shading | None) -> None:
    """Add a colour bar and a legend below the panels, and make the figure taller for them."""
    if shading:
        _add_colour_bar(figure, shading)
    if legend:
        _add_legend(figure, legend)


def _add_colour_bar(figure: Figure, shading: Shading) -> None:
    width, height = figure.get_size_inches()
    bar = figure.colorbar(
        ScalarMappable(**shading.options),
        ax=figure.axes,
        location="bottom",
        shrink=min(0.9, _LONGEST_COLOUR_BAR / width),
        aspect=36,
        pad=0.1 / height,  # a tenth of an inch
    )
    room_for_labels = shading.scale.apply(bar.ax.xaxis, length=min(width - 1, 4.5))
    _enlarge(figure, 0, room_for_labels + 2 * _GAP)


def _add_legend(figure: Figure, legend: Styles) -> None:
    """Add a legend in the fewest rows that fit the figure's width."""
    width = figure.get_figwidth()
    label_width = min(width - 1, _WIDEST_LEGEND_LABEL)
    labels = [wrapped(label, label_width, most_lines=4) for label in legend]
    for n_rows in range(1, len(labels) + 1):
        columns = np.array_split(labels, math.ceil(len(labels) / n_rows))
        needed_width = sum(width_of(column) + _LEGEND_KEY_WIDTH for column in columns)
        if needed_width < width - _GAP:
            break

    keys = [_legend_key(style) for style in legend.values()]
    figure.legend(keys, labels, loc="outside lower center", ncols=len(columns))
    tallest_column = height_of("\n".join(column) for column in columns)
    _enlarge(figure, 0, _LEGEND_LINE_SPACING * tallest_column + _GAP)


def _legend_key(style: Style) -> Artist:
    """A patch for a style with an `edgecolor`, and a line or a marker for any other."""
    if "edgecolor" in style:
        return Patch(**style)
    return Line2D([], [], **style)


def _enlarge(figure: Figure, width: float, height: float) -> None:
    figure.set_size_inches(figure.get_figwidth() + width, figure.get_figheight() + height)
