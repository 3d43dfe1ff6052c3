"""One model's verdicts along each input, where its regions are too many to list."""

import numpy as np

from harness.base.arrays import Array
from harness.report.figures.common.layout import Drawing, separate_panels
from harness.report.figures.common.map_data import MapData, sample
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import VERDICT_STYLES

_MOST_INPUTS = 6
_MOST_POINTS = 100_000
_MOST_BINS, _POINTS_A_BIN = 24, 40


def draw(data: MapData, verdicts: Array) -> Drawing:
    """`verdicts` holds one a region."""
    rows = sample(np.arange(len(data.y)), _MOST_POINTS)
    kinds = list(reversed(VERDICT_STYLES))  # rejected lies on the axis, where it is easiest read
    indicators = (verdicts[:, None] == kinds)[data.dataset.groups["test"]["region"][rows]]
    low, high = data.shown.boxes
    cut = np.flatnonzero(np.ptp(low, axis=0) + np.ptp(high, axis=0))
    profiles = {int(feature): _profile(data.x[rows, feature], indicators) for feature in cut}
    telling = sorted(profiles, key=lambda feature: -profiles[feature][1].var(axis=0).sum())
    telling = telling[:_MOST_INPUTS]

    share = Scale("share of test points", 0, 1)
    scales = [("", data.input_scale(feature), share) for feature in telling]
    figure, panels = separate_panels(scales, legend=VERDICT_STYLES)
    for axes, feature in zip(panels, telling, strict=True):
        edges, shares = profiles[feature]
        for kind, own, top in zip(kinds, shares.T, shares.cumsum(axis=1).T, strict=True):
            axes.stairs(top, edges, baseline=top - own, fill=True, lw=0, **VERDICT_STYLES[kind])
    caption = (
        "The share of test points in regions of each verdict, along the inputs on which it "
        "changes most. Trusted regions are shown to be calibrated, and rejected ones to be off. "
        "A region is wide, so a fault may be narrower than it looks here."
    )
    return Drawing("trust-map", "Verdicts along each input", data.caption(caption), figure)


def _profile(values: Array, indicators: Array) -> tuple[Array, Array]:
    """Edges of bins with about equal counts, and each verdict's share in each bin."""
    known = ~np.isnan(values)
    values, indicators = values[known], indicators[known]
    bins = int(np.clip(len(values) // _POINTS_A_BIN, 2, _MOST_BINS))
    centres = np.unique(np.quantile(values, (np.arange(bins) + 0.5) / bins, method="nearest"))
    if len(centres) < 2:  # a rare category, or the like
        centres = np.unique([values.min(), values.max()])
    cuts = (centres[1:] + centres[:-1]) / 2
    index = np.searchsorted(cuts, values)
    counts = np.column_stack([np.bincount(index, each, len(centres)) for each in indicators.T])
    edges = np.concatenate([[values.min()], cuts, [values.max()]])
    return edges, counts / counts.sum(axis=1, keepdims=True)
