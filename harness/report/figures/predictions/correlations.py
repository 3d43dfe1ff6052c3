"""How the errors of several outputs move together, beside what was predicted."""

from collections.abc import Iterator

import numpy as np

from harness.base.wording import listing
from harness.predictives.parts.views import PairView
from harness.report.figures.common.layout import Drawing, labelled_rows
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import GREY, INK, Style

_MOST_PAIRS = 15
_PREDICTED: Style = {"ls": "", "marker": "o", "ms": 7, "mfc": "white", "mec": GREY}
_OBSERVED: Style = {"ls": "", "marker": "o", "ms": 4.5, "color": INK}


def draw(data: MapData) -> Iterator[Drawing]:
    pairs = {}
    for method, summary in data.summaries.items():
        for view in summary.views:
            if isinstance(view, PairView):
                scores = [np.clip(summary.points[f"z:{i}"], -6, 6) for i in view.outputs]
                if all(map(np.ptp, scores)):
                    name = f"{data.label(method)}: " * (len(data.methods) > 1) + listing(view.names)
                    pairs[name] = summary.points[view.correlation].mean(), np.corrcoef(scores)[0, 1]
    if not pairs:
        return
    shown = sorted(pairs, key=lambda name: -np.ptp(pairs[name]))[:_MOST_PAIRS]
    predicted, observed = np.transpose([pairs[name] for name in shown])
    legend = {"predicted": _PREDICTED, "observed": _OBSERVED}
    figure, axes = labelled_rows(shown, Scale("correlation of the errors", -1, 1), legend)
    rows = np.arange(len(shown)) + 0.5
    axes.hlines(rows, predicted, observed, color=GREY, zorder=1)
    axes.plot(predicted, rows, **_PREDICTED)
    axes.plot(observed, rows, **_OBSERVED)
    caption = (
        "The correlation of two outputs' standardised errors, beside the mean predicted one; the "
        "largest gaps first. A missed correlation makes sums or differences of outputs too certain."
    )
    yield Drawing("correlations", "Correlations between outputs", data.caption(caption), figure)
