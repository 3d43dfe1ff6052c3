"""A gate's learned regions, with what was measured in each."""

import numpy as np

from harness.base.wording import amount, factor
from harness.report.figures.common.layout import Drawing, labelled_rows
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import GREY, INK, PALE, VERDICT_STYLES, Styles
from harness.report.figures.common.text import LINE_HEIGHT
from harness.results.storage.schema import GateRecord, GateRegion
from harness.stats.rate_intervals import jeffreys_interval

_MOST_REGIONS = 32
_MARKERS = {"trusted": "o", "inconclusive": "s", "rejected": "X"}


def titled_gate_drawing(gate: GateRecord) -> Drawing:
    """For a figure that stands alone, with no report around it to give its title."""
    drawing = gate_drawing(gate)
    figure = drawing.figure
    figure.suptitle(drawing.title)
    figure.set_figheight(figure.get_figheight() + 2 * LINE_HEIGHT)
    return drawing


def gate_drawing(gate: GateRecord) -> Drawing:
    order = sorted(enumerate(gate.regions), key=lambda each: each[1].observed - each[1].claimed)
    if len(order) > _MOST_REGIONS:
        order = order[: _MOST_REGIONS // 2] + order[-_MOST_REGIONS // 2 :]
    regions, total = [region for _, region in order], sum(each.n for each in gate.regions)
    n, observed = np.array([(each.n_effective, each.observed) for each in regions]).T
    low, high = jeffreys_interval(n, observed, error_rate=0.05)
    tolerated = np.array([region.tolerated for region in regions])
    marks: Styles = {
        verdict: {
            "marker": marker,
            "markersize": 7,
            "linestyle": "",
            "markerfacecolor": VERDICT_STYLES[verdict]["facecolor"],
            "markeredgecolor": INK,
            "markeredgewidth": 0.6,
        }
        for verdict, marker in _MARKERS.items()
        if any(region.verdict == verdict for region in regions)
    }
    legend: Styles = marks | {
        "claimed": {"marker": "|", "markersize": 10, "linestyle": "", "color": GREY},
        "range that the tolerance allows": {"facecolor": PALE, "edgecolor": PALE},
    }
    labels = [
        f"{number}: {each.n / total:.0%} of rows{_output(each)}{_fault(each)}"
        for number, each in order
    ]
    scale = Scale.around(
        f"measured {gate.measured}", np.r_[low, high, tolerated.ravel()], margin=0.04
    )
    figure, axes = labelled_rows(labels, scale, legend)
    title = "The gate's regions, before repair" if gate.repaired_regions else "The gate's regions"
    middle = np.arange(len(regions)) + 0.5
    axes.barh(middle, np.ptp(tolerated, axis=1), 0.8, tolerated[:, 0], color=PALE)
    axes.vlines([region.claimed for region in regions], middle - 0.4, middle + 0.4, color=GREY)
    axes.hlines(middle, low, high, color=INK, linewidth=1)
    for position, region in zip(middle, regions, strict=True):
        axes.plot(region.observed, position, **marks[region.verdict])
    caption = (
        "Each region gathers rows whose learned faults are alike. Lines are 95% intervals. A "
        "verdict rests on more than this one rate, and a row of a trusted region can still be "
        "denied trust for its own estimate."
    )
    return Drawing("gate", title, caption, figure)


def _output(region: GateRegion) -> str:
    return f", {region.output}" if region.output else ""


def _fault(region: GateRegion) -> str:
    if region.direction in ("too high", "too low") and region.bias:
        return f", {amount(abs(region.bias))} {region.direction}"
    if region.sd_ratio and region.direction == (
        "too narrow" if region.sd_ratio > 1 else "too wide"
    ):
        return f", {factor(max(region.sd_ratio, 1 / region.sd_ratio))} times {region.direction}"
    return region.direction and f", {region.direction}"
