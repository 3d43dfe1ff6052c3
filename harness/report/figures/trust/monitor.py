"""Has the world changed since the gate was made, and if so, where and since when?

Each line is the evidence against the gate's promise in one place, as the rows come in. One that
reaches the dashed line raises the alarm, and a dotted upright line is the estimated start of that
change. The places with a finding are coloured.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.report.figures.common.layout import Drawing, Frame, separate_panels
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import DASHED, GREY, INK, PALE, Styles
from harness.trust.monitor.ledger import Ledger
from harness.trust.monitor.watch import Watch

_FOUND_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7")
_OUTSIDE = "share of rows that are outside"
_BEYOND = "share of targets beyond their range"
_OTHERS = "other places"
_START = "estimated start"
_TICKS = (-12, -6, -3, 0, 3, 6, 12, 30, 100, 300, 1000, 10_000, 100_000)  # as powers of 10
_LOWEST = -12  # the power of 10 at which any less evidence is drawn
_HEADROOM = 0.3  # above the highest line
_STRAIGHT_UP_TO = 4.0  # powers of 10; beyond them the scale is drawn together


class _Curves(NamedTuple):
    """Some row counts, and each cell's height there, shape (counts, cells)."""

    rows: Array
    heights: Array


def monitor_drawing(
    watch: Watch, cells: Sequence[str], changes: Mapping[str, int], error_rate: float
) -> Drawing:
    """The figure of a monitor's evidence over time.

    cells: the names of the places in which the errors are watched. The first is always drawn.
    changes: for each place with a finding, the row count at which it began.
    """
    named: Styles = {cells[0]: {"color": INK, "linewidth": 1.2}}
    found = [name for name in changes if name in cells]
    for name, colour in zip(found, _FOUND_COLOURS, strict=False):
        named[name] = {"color": colour, "linewidth": 1.6}
    legend = _legend(watch, named, has_others=len(cells) > len(named), has_changes=bool(changes))

    n_rows = watch.tally.rows
    errors = _curves(watch.errors, n_rows, len(cells))
    inputs = _curves(watch.inputs, n_rows, 1)
    targets = _curves(watch.targets, n_rows, 1)
    alarm = float(_height(-math.log10(error_rate)))
    highest = [curves.heights.max(initial=0) for curves in (errors, inputs, targets)]
    frame = Frame("", Scale("rows given", 0, n_rows), _evidence_scale(max(alarm, *highest)))
    figure, (axes,) = separate_panels([frame], legend=legend)

    for label, curves in ((_OTHERS, errors), (_OUTSIDE, inputs), (_BEYOND, targets)):
        if label in legend:
            axes.plot(curves.rows, curves.heights, **legend[label])
    for name, style in named.items():
        axes.plot(errors.rows, errors.heights[:, cells.index(name)], **style)
    axes.axhline(alarm, **DASHED)
    for since in set(changes.values()):
        axes.axvline(since, **legend[_START])

    caption = "Each line is the most that a bet in one place has won, from a wealth of 1 in all."
    return Drawing("monitor", "The evidence over time", caption, figure)


def _legend(watch: Watch, named: Styles, *, has_others: bool, has_changes: bool) -> Styles:
    """The styles of the lines that there are. `named` has those of the places with a label."""
    legend: Styles = {}
    if watch.errors:
        legend.update(named)
        if has_others:
            legend[_OTHERS] = {"color": PALE, "linewidth": 0.8}
    legend[_OUTSIDE] = {"color": "#56b4e9", "linewidth": 1.2}
    if watch.targets:
        legend[_BEYOND] = {"color": "#e69f00", "linewidth": 1.2}
    legend["alarm"] = DASHED
    if has_changes:
        legend[_START] = {"color": GREY, "linestyle": "dotted"}
    return legend


def _evidence_scale(highest: float) -> Scale:
    """The y axis up to a little above the `highest` height, marked with powers of 10."""
    top = highest + _HEADROOM
    marks = {}
    for power in _TICKS:
        height = float(_height(power))
        if height <= top:
            marks[height] = f"1e{power}" if power else "1"
    return Scale("evidence against the gate's promise", min(marks), top, marks=marks)


def _curves(ledger: Ledger | None, n_rows: int, n_cells: int) -> _Curves:
    """The history of one ledger's evidence. It is empty where there is no such ledger."""
    if ledger is None:
        return _Curves(np.zeros(0), np.zeros((0, n_cells)))
    ends, log_evidence = ledger.history.curves()
    return _Curves(np.minimum(ends, n_rows), _height(log_evidence / math.log(10)))


def _height(power: Array | float) -> Array:
    """The height of evidence of 10 to this power. 1e1000 must not flatten the rise to the alarm."""
    return np.arcsinh(np.maximum(power, _LOWEST) / _STRAIGHT_UP_TO)
