"""Which regions has a gate learned, and how far is each from what the model claims?

A row is one region. The tick is the rate that the model claims, such as the coverage of its
intervals, and the grey bar is the range that the tolerance allows. The marker is the measured rate
with its 95% interval, and shows the region's verdict.
"""

import numpy as np

from harness.base.wording import amount, factor
from harness.report.figures.common.layout import Drawing, labelled_rows
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import GREY, INK, PALE, VERDICT_STYLES, Style, Styles
from harness.report.figures.common.text import LINE_HEIGHT
from harness.results.storage.schema import GateRecord, GateRegion
from harness.stats.rate_intervals import jeffreys_interval

_MOST_REGIONS = 32
_ERROR_RATE = 0.05  # of the intervals around the measured rates
_BAR_HEIGHT = 0.8  # of a row
_MARKERS = {"trusted": "o", "inconclusive": "s", "rejected": "X"}
_CLAIMED: Style = {"marker": "|", "markersize": 10, "linestyle": "", "color": GREY}


def titled_gate_drawing(gate: GateRecord) -> Drawing:
    """The figure with its title inside, for where no report is around it to give one."""
    drawing = gate_drawing(gate)
    figure = drawing.figure
    figure.suptitle(drawing.title)
    figure.set_figheight(figure.get_figheight() + 2 * LINE_HEIGHT)
    return drawing


def gate_drawing(gate: GateRecord) -> Drawing:
    """The figure of a gate's regions, as they are before any repair."""
    numbers = _shown_regions(gate)
    regions = [gate.regions[number] for number in numbers]
    n_effective = np.array([region.n_effective for region in regions], dtype=float)
    observed = np.array([region.observed for region in regions])
    claimed = [region.claimed for region in regions]
    tolerated = np.array([region.tolerated for region in regions])  # (regions, 2)
    low, high = jeffreys_interval(n_effective, observed, error_rate=_ERROR_RATE)

    verdicts = {region.verdict for region in regions}
    legend: Styles = {verdict: _marker(verdict) for verdict in _MARKERS if verdict in verdicts}
    legend["claimed"] = _CLAIMED
    legend["range that the tolerance allows"] = {"facecolor": PALE, "edgecolor": PALE}
    rates = np.concatenate([low, high, tolerated.ravel()])
    x = Scale.around(f"measured {gate.measured}", rates, margin=0.04)
    figure, axes = labelled_rows([_row_name(gate, number) for number in numbers], x, legend)

    middles = np.arange(len(regions)) + 0.5
    widths = np.ptp(tolerated, axis=1)
    axes.barh(middles, widths, height=_BAR_HEIGHT, left=tolerated[:, 0], color=PALE)
    axes.vlines(claimed, middles - _BAR_HEIGHT / 2, middles + _BAR_HEIGHT / 2, color=GREY)
    axes.hlines(middles, low, high, color=INK, linewidth=1)
    for middle, region in zip(middles, regions, strict=True):
        axes.plot(region.observed, middle, **legend[region.verdict])

    title = "The gate's regions, before repair" if gate.repaired_regions else "The gate's regions"
    caption = (
        "Each region gathers rows whose learned faults are alike. Lines are 95% intervals. A "
        "verdict rests on more than this one rate, and a row of a trusted region can still be "
        "denied trust for its own estimate."
    )
    return Drawing("gate", title, caption, figure)


def _shown_regions(gate: GateRecord) -> list[int]:
    """The regions' numbers, from the furthest below its claim up. Of many, only both extremes."""
    excess = [region.observed - region.claimed for region in gate.regions]
    numbers = sorted(range(len(excess)), key=lambda number: excess[number])
    if len(numbers) <= _MOST_REGIONS:
        return numbers
    half = _MOST_REGIONS // 2
    return numbers[:half] + numbers[-half:]


def _marker(verdict: str) -> Style:
    return {
        "marker": _MARKERS[verdict],
        "markersize": 7,
        "linestyle": "",
        "markerfacecolor": VERDICT_STYLES[verdict]["facecolor"],
        "markeredgecolor": INK,
        "markeredgewidth": 0.6,
    }


def _row_name(gate: GateRecord, number: int) -> str:
    """A region's number, share of the rows and fault: "3: 25% of rows, 2 times too narrow"."""
    region = gate.regions[number]
    share = region.n / sum(other.n for other in gate.regions)
    parts = [f"{number}: {share:.0%} of rows", region.output, _fault(region)]
    return ", ".join(part for part in parts if part)


def _fault(region: GateRegion) -> str:
    """The direction of a region's fault, with its size where that is known and agrees."""
    if region.direction in ("too high", "too low") and region.bias:
        return f"{amount(abs(region.bias))} {region.direction}"
    if region.sd_ratio:
        direction_of_sd = "too narrow" if region.sd_ratio > 1 else "too wide"
        if region.direction == direction_of_sd:
            times = max(region.sd_ratio, 1 / region.sd_ratio)
            return f"{factor(times)} times {region.direction}"
    return region.direction
