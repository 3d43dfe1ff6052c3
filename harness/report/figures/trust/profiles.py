"""Along which inputs can one model be trusted, where its regions are too many to list?

A panel is one input. At each of its values, the colours stack the shares of the test points that
lie in regions that are off in each way, inconclusive and trusted. The inputs of the scan's gravest
box come first, with its range outlined, and then those on which the shares change most.
"""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.report.figures.common.layout import Drawing, Frame, separate_panels
from harness.report.figures.common.map_data import sample
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.text import LINE_HEIGHT
from harness.report.figures.trust import fills, scan_marks
from harness.report.figures.trust.method_map import MethodMap

_MOST_INPUTS = 6
_MOST_POINTS = 100_000
_MOST_BINS = 24
_POINTS_A_BIN = 40
_OUTLINED_SHARES = np.array([0.012, 0.988])  # a little inside the frame


class _Profile(NamedTuple):
    """The edges of bins along an input, and the fills' shares, shape (bins, fills)."""

    edges: Array
    shares: Array

    @property
    def variation(self) -> float:
        """How much the shares change from bin to bin."""
        return self.shares.var(axis=0).sum()


def draw(method_map: MethodMap) -> Drawing:
    """The figure of one model."""
    data = method_map.data
    rows = sample(np.arange(len(data.y)), _MOST_POINTS)
    # The gravest fault lies on the axis, where it is easiest read.
    stacked = sorted(set(method_map.fills), key=lambda fill: fill.gravity, reverse=True)
    layers = np.array([stacked.index(fill) for fill in method_map.fills])
    has_fill = layers[data.regions[rows], None] == np.arange(len(stacked))  # (points, fills)

    low, high = data.shown.boxes
    cut_features = np.flatnonzero(np.ptp(low, axis=0) + np.ptp(high, axis=0)).tolist()
    of_box = [data.task.features.index(side.feature) for side in method_map.box]
    profiles = {
        feature: _profile(data.x[rows, feature], has_fill) for feature in of_box + cut_features
    }
    by_variation = sorted(profiles, key=lambda feature: -profiles[feature].variation)
    features = list(dict.fromkeys(of_box + by_variation))[:_MOST_INPUTS]

    y = Scale("share of test points", 0, 1)
    frames = [Frame("", data.input_scale(feature), y) for feature in features]
    legend = fills.legend_of(stacked)
    if of_box:
        legend |= scan_marks.BOX_KEY
    figure, panels = separate_panels(frames, legend=legend)
    figure.suptitle(_whole_space(method_map), fontsize="medium")
    figure.set_figheight(figure.get_figheight() + 1.5 * LINE_HEIGHT)

    for axes, feature, frame in zip(panels, features, frames, strict=True):
        edges, shares = profiles[feature]
        tops = shares.cumsum(axis=1)
        for fill, share, top in zip(stacked, shares.T, tops.T, strict=True):
            axes.stairs(top, edges, baseline=top - share, fill=True, lw=0, **fill.style)
        if feature in of_box:
            ends = scan_marks.box_range(method_map, data.task.features[feature], frame.x)
            scan_marks.outline(axes, ends, _OUTLINED_SHARES)

    caption = (
        "The share of test points in regions of each verdict, along the inputs on which it "
        "changes most. Trusted regions are shown to be calibrated, and hatched ones to be off, in "
        "the way that the legend names. A region is wide, so a fault may be narrower than it looks "
        "here."
    )
    return Drawing("trust-map", "Verdicts along each input", data.caption(caption), figure)


def _whole_space(method_map: MethodMap) -> str:
    """The verdict on the whole space, and what the scan found."""
    verdict = f"overall: {method_map.whole_verdict}"
    if not method_map.finding_fill:
        return verdict
    return f"{verdict}; the scan's gravest finding: {method_map.finding_fill.name}"


def _profile(values: Array, has_fill: Array) -> _Profile:
    """The fills' shares along one input's `values`, in bins of about equal count."""
    is_known = ~np.isnan(values)
    values = values[is_known]
    has_fill = has_fill[is_known]

    n_bins = int(np.clip(len(values) // _POINTS_A_BIN, 2, _MOST_BINS))
    levels = (np.arange(n_bins) + 0.5) / n_bins
    centres = np.unique(np.quantile(values, levels, method="nearest"))
    if len(centres) < 2:  # a rare category, or the like
        centres = np.unique([values.min(), values.max()])
    cuts = (centres[1:] + centres[:-1]) / 2
    edges = np.concatenate([[values.min()], cuts, [values.max()]])

    bins = np.searchsorted(cuts, values)
    counts = np.column_stack(
        [np.bincount(bins, weights=column, minlength=len(centres)) for column in has_fill.T]
    )
    return _Profile(edges, counts / counts.sum(axis=1, keepdims=True))
