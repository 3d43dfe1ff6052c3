"""With several outputs: do their errors move together as the model predicts?

A row is one pair of outputs. The hollow dot is the predicted correlation of their errors, and the
full one the observed. A long line between them makes sums or differences of outputs too certain.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from harness.base.wording import listing
from harness.predictives.parts.views import PairView
from harness.report.figures.common.layout import Drawing, labelled_rows
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import GREY, INK, Style

_MOST_PAIRS = 15
_LARGEST_SCORE = 6  # normal scores are clipped to this size
_PREDICTED: Style = {"ls": "", "marker": "o", "ms": 7, "mfc": "white", "mec": GREY}
_OBSERVED: Style = {"ls": "", "marker": "o", "ms": 4.5, "color": INK}


class _Correlation(NamedTuple):
    """The correlation of two outputs' errors: the mean predicted one, and the observed."""

    predicted: float
    observed: float

    @property
    def gap(self) -> float:
        return abs(self.predicted - self.observed)


def draw(data: MapData) -> Iterator[Drawing]:
    """The figure, for predictions of several outputs."""
    pairs = _correlations(data)
    if not pairs:
        return
    names = sorted(pairs, key=lambda name: -pairs[name].gap)[:_MOST_PAIRS]
    predicted = [pairs[name].predicted for name in names]
    observed = [pairs[name].observed for name in names]

    legend = {"predicted": _PREDICTED, "observed": _OBSERVED}
    figure, axes = labelled_rows(names, Scale("correlation of the errors", -1, 1), legend)
    rows = np.arange(len(names)) + 0.5
    axes.hlines(rows, predicted, observed, color=GREY, zorder=1)
    axes.plot(predicted, rows, **_PREDICTED)
    axes.plot(observed, rows, **_OBSERVED)

    caption = (
        "The correlation of two outputs' standardised errors, beside the mean predicted one; the "
        "largest gaps first. A missed correlation makes sums or differences of outputs too certain."
    )
    yield Drawing("correlations", "Correlations between outputs", data.caption(caption), figure)


def _correlations(data: MapData) -> dict[str, _Correlation]:
    """By the name of its row: each method's pairs of outputs, where the errors of both vary."""
    pairs = {}
    for method, summary in data.summaries.items():
        prefix = f"{data.label(method)}: " if len(data.methods) > 1 else ""
        for view in summary.views:
            if not isinstance(view, PairView):
                continue
            scores = [
                np.clip(summary.points[f"z:{output}"], -_LARGEST_SCORE, _LARGEST_SCORE)
                for output in view.outputs
            ]
            if all(np.ptp(z) for z in scores):
                pairs[prefix + listing(view.names)] = _Correlation(
                    predicted=summary.points[view.correlation].mean(),
                    observed=np.corrcoef(scores)[0, 1],
                )
    return pairs
