"""Does a method's uncertainty point to its errors?

The rows are ordered from the surest to the least sure, and the curve is the mean loss, or risk, of
the share that is kept. Below the dashed line of a random order, dropping unsure rows helps; above
it, the uncertainty misleads. The grey curve is the best order, which knows each row's error.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.predictives.parts.views import Points
from harness.report.figures.common.layout import Drawing, shared_panels
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import DASHED, GREY, Style
from harness.scoring.metrics.ranking import RiskCoverage

_LEAST_SHARE = 0.02  # the mean of fewer rows is mostly noise, and would set the scale
_MOST_STEPS = 200
_MOST_PANELS = 20
_LOG_BEYOND = 10  # of the methods' losses: on a linear scale the better ones would lie flat


_BEST: Style = {"color": GREY, "linewidth": 1}


class _Curve(NamedTuple):
    """One method's risks, and the least that any order gives, at each share that is drawn."""

    title: str
    colour: str
    risks: Array
    best: Array

    @property
    def random(self) -> float:
        """The risk of a random order, in which every share of the rows has the mean loss of all."""
        return self.risks[-1]


def draw(data: MapData) -> Iterator[Drawing]:
    """The figure, with one panel a method and output."""
    n_rows = len(data.y)
    kept = np.linspace(math.ceil(_LEAST_SHARE * n_rows), n_rows, _MOST_STEPS)
    kept = np.unique(kept.round().astype(int))
    curves = list(_curves(data, kept))
    if not curves or len(kept) < 2:
        return

    x = Scale.of_shares("share of rows kept")
    y = _risk_scale(data, curves)
    legend = {"random order": DASHED, "best possible order": _BEST}
    titles = [curve.title for curve in curves]
    figure, panels = shared_panels(titles, x, y, aspect=0.9, legend=legend)
    for axes, curve in zip(panels, curves, strict=True):
        axes.plot(kept / n_rows, curve.best, **_BEST)
        axes.plot(kept / n_rows, curve.risks, color=curve.colour, linewidth=1.8)
        axes.plot([0, 1], [curve.random, curve.random], **DASHED)
    yield Drawing("risk-coverage", "Risk against coverage", data.caption(_caption(data)), figure)


def _curves(data: MapData, kept: Array) -> Iterator[_Curve]:
    """The curves of those with finite losses. `kept` holds the numbers of rows at their points."""
    for method, summary in data.summaries.items():
        label = data.label(method)
        by_title: dict[str, Points] = {label: summary.points}
        if summary.outputs:
            prefix = f"{label}: " if len(data.methods) > 1 else ""
            by_title = {
                prefix + output: summary.of_output(index)
                for index, output in enumerate(_shown_outputs(data))
            }
        for title, points in by_title.items():
            rows = RiskCoverage.of(points)
            if rows is None or not np.isfinite(rows.losses).all():
                continue
            # Several outputs share one scale, so their own units are taken out.
            unit = 1.0
            if summary.outputs:
                unit = points["y"].var() or 1.0
            risks = rows.risks()[kept - 1] / unit
            best_risks = rows.best_risks()[kept - 1] / unit
            yield _Curve(title, data.colour(method), risks, best_risks)


def _shown_outputs(data: MapData) -> list[str]:
    """The first outputs, as many as leave room for a panel of every method."""
    return data.task.outputs[: max(_MOST_PANELS // len(data.methods), 1)]


def _has_labels(data: MapData) -> bool:
    return "class" in data.task.kind


def _risk_scale(data: MapData, curves: list[_Curve]) -> Scale:
    """The y axis of all panels: from 0, or logarithmic where the methods' losses differ much."""
    label = "mean squared error"
    if data.task.outputs:
        label = "MSE / variance of y"
    if _has_labels(data):
        label = "share of wrong labels"

    risks = np.concatenate([curve.risks for curve in curves])
    overall = [curve.random for curve in curves]
    if risks.min() > 0 and max(overall) > _LOG_BEYOND * min(overall):
        return Scale(label, risks.min() / 3, risks.max() * 1.5, is_log=True)
    top = risks.max() or 1.0
    return Scale(label, -0.03 * top, 1.08 * top)


def _caption(data: MapData) -> str:
    surest = "the most confident" if _has_labels(data) else "those with the narrowest predictions"
    caption = (
        f"The mean loss of the rows that are kept, {surest} first. Below the dashed line, the "
        "uncertainty points to the errors; on it, it orders nothing, as a constant one does; above "
        "it, it misleads. The best order knows each row's error, so noise keeps even a perfect "
        "model from it. AURC is the area under the coloured curve."
    )
    if len(_shown_outputs(data)) < len(data.task.outputs):
        caption += f" Outputs: the first {len(_shown_outputs(data))} of {len(data.task.outputs)}."
    return caption
