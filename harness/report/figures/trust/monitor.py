"""A monitor's evidence over time."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from harness.base.arrays import Array
from harness.report.figures.common.layout import Drawing, separate_panels
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import DASHED, GREY, INK, PALE, Styles
from harness.trust.monitor.ledger import Ledger
from harness.trust.monitor.watch import Watch

_FOUND_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7")
_OUTSIDE = "share of rows that are outside"
_BEYOND = "share of targets beyond their range"
_OTHERS = "other places"
_TICKS = (-12, -6, -3, 0, 3, 6, 12, 30, 100, 300, 1000, 10_000, 100_000)  # as powers of 10
_LOWEST = -12
_STRAIGHT_UP_TO = 4.0  # powers of 10; beyond them the scale is drawn together


def monitor_drawing(
    watch: Watch, cells: Sequence[str], changes: Mapping[str, int], error_rate: float
) -> Drawing:
    """`changes` has, for each place with a finding, the row count at which it began."""
    found = sorted((name for name in cells if name in changes), key=list(changes).index)
    named: Styles = {cells[0]: {"color": INK, "linewidth": 1.2}}
    for name, colour in zip(found, _FOUND_COLOURS, strict=False):
        named[name] = {"color": colour, "linewidth": 1.6}
    legend: Styles = dict(named) if watch.errors else {}
    if watch.errors and len(cells) > len(named):
        legend[_OTHERS] = {"color": PALE, "linewidth": 0.8}
    legend[_OUTSIDE] = {"color": "#56b4e9", "linewidth": 1.2}
    if watch.targets:
        legend[_BEYOND] = {"color": "#e69f00", "linewidth": 1.2}
    legend["alarm"] = DASHED
    if changes:
        legend["estimated start"] = {"color": GREY, "linestyle": "dotted"}

    rows = watch.tally.rows
    errors_at, errors = _curves(watch.errors, rows, len(cells))
    inputs_at, inputs = _curves(watch.inputs, rows, 1)
    targets_at, targets = _curves(watch.targets, rows, 1)
    alarm = float(_height(-math.log10(error_rate)))
    top = max(alarm, errors.max(initial=0), inputs.max(initial=0), targets.max(initial=0))
    marks = {float(_height(power)): f"1e{power}" if power else "1" for power in _TICKS}
    marks = {height: label for height, label in marks.items() if height <= top + 0.3}
    across = Scale("rows given", 0, rows)
    up = Scale("evidence against the gate's promise", min(marks), top + 0.3, marks=marks)
    figure, (axes,) = separate_panels([("", across, up)], legend=legend)

    if _OTHERS in legend:
        axes.plot(errors_at, errors, **legend[_OTHERS])
    axes.plot(inputs_at, inputs, **legend[_OUTSIDE])
    if _BEYOND in legend:
        axes.plot(targets_at, targets, **legend[_BEYOND])
    for name, style in named.items():
        axes.plot(errors_at, errors[:, cells.index(name)], **style)
    axes.axhline(alarm, **DASHED)
    for since in set(changes.values()):
        axes.axvline(since, **legend["estimated start"])
    caption = "Each line is the most that a bet in one place has won, from a wealth of 1 in all."
    return Drawing("monitor", "The evidence over time", caption, figure)


def _curves(ledger: Ledger | None, rows: int, cells: int) -> tuple[Array, Array]:
    """Some row counts, and each cell's height there."""
    if ledger is None:
        return np.zeros(0), np.zeros((0, cells))
    ends, log_evidence = ledger.history.curves()
    return np.minimum(ends, rows), _height(log_evidence / math.log(10))


def _height(power: Array | float) -> Array:
    """Evidence of 1e1000 must not flatten the rise to the alarm."""
    return np.arcsinh(np.maximum(power, _LOWEST) / _STRAIGHT_UP_TO)
