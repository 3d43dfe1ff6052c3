"""Along which inputs can one model be trusted, where its regions are too many to list?

A panel is one input. At each of its values, the colours stack the shares of the test points that
lie in rejected, inconclusive and trusted regions. The inputs on which these change most come first.
"""

from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.report.figures.common.layout import Drawing, Frame, separate_panels
from harness.report.figures.common.map_data import MapData, sample
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import VERDICT_STYLES

_MOST_INPUTS = 6
_MOST_POINTS = 100_000
_MOST_BINS = 24
_POINTS_A_BIN = 40
_STACKED = list(reversed(VERDICT_STYLES))  # rejected lies on the axis, where it is easiest read


class _Profile(NamedTuple):
    """The edges of bins along an input, and the verdicts' shares, shape (bins, verdicts)."""

    edges: Array
    shares: Array

    @property
    def variation(self) -> float:
        """How much the shares change from bin to bin."""
        return self.shares.var(axis=0).sum()


def draw(data: MapData, verdicts: Array) -> Drawing:
    """The figure of one model, whose `verdicts` hold one a region."""
    rows = sample(np.arange(len(data.y)), _MOST_POINTS)
    regions = data.dataset.groups["test"]["region"][rows]
    has_verdict = (verdicts[:, None] == _STACKED)[regions]  # (points, verdicts)

    low, high = data.shown.boxes
    cut_features = np.flatnonzero(np.ptp(low, axis=0) + np.ptp(high, axis=0)).tolist()
    profiles = {feature: _profile(data.x[rows, feature], has_verdict) for feature in cut_features}
    features = sorted(profiles, key=lambda feature: -profiles[feature].variation)[:_MOST_INPUTS]

    y = Scale("share of test points", 0, 1)
    frames = [Frame("", data.input_scale(feature), y) for feature in features]
    figure, panels = separate_panels(frames, legend=VERDICT_STYLES)
    for axes, feature in zip(panels, features, strict=True):
        edges, shares = profiles[feature]
        tops = shares.cumsum(axis=1)
        for verdict, share, top in zip(_STACKED, shares.T, tops.T, strict=True):
            style = VERDICT_STYLES[verdict]
            axes.stairs(top, edges, baseline=top - share, fill=True, lw=0, **style)

    caption = (
        "The share of test points in regions of each verdict, along the inputs on which it "
        "changes most. Trusted regions are shown to be calibrated, and rejected ones to be off. "
        "A region is wide, so a fault may be narrower than it looks here."
    )
    return Drawing("trust-map", "Verdicts along each input", data.caption(caption), figure)


def _profile(values: Array, has_verdict: Array) -> _Profile:
    """The verdicts' shares along one input's `values`, in bins of about equal count."""
    is_known = ~np.isnan(values)
    values = values[is_known]
    has_verdict = has_verdict[is_known]

    n_bins = int(np.clip(len(values) // _POINTS_A_BIN, 2, _MOST_BINS))
    levels = (np.arange(n_bins) + 0.5) / n_bins
    centres = np.unique(np.quantile(values, levels, method="nearest"))
    if len(centres) < 2:  # a rare category, or the like
        centres = np.unique([values.min(), values.max()])
    cuts = (centres[1:] + centres[:-1]) / 2
    edges = np.concatenate([[values.min()], cuts, [values.max()]])

    bins = np.searchsorted(cuts, values)
    counts = np.column_stack(
        [np.bincount(bins, weights=column, minlength=len(centres)) for column in has_verdict.T]
    )
    return _Profile(edges, counts / counts.sum(axis=1, keepdims=True))
