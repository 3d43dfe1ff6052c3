"""The posterior of each named parameter, method by method."""

from collections.abc import Iterator

import numpy as np

from harness.report.content.common.legend import flag_meanings
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.parameters import shown_parameters, with_posteriors
from harness.report.content.comparison.score_tables import method_cell
from harness.report.figures.common.layout import Drawing, separate_panels
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import PALE, method_style
from harness.scoring.metrics.parameters import MEAN, SD

_MOST_PANELS = 6


def draw(scores: TaskScores) -> Iterator[Drawing]:
    if scores.task.truth:  # the figures of the worst quantity and pair show more
        return
    if not (methods := with_posteriors(scores)):
        return
    names = shown_parameters(scores)[:_MOST_PANELS]
    moments = np.array(
        [
            [[_first(scores, f"{k}[{name}]", m) for m in methods] for k in (MEAN, SD)]
            for name in names
        ]
    )
    across = Scale("", -0.7, len(methods) - 0.3, marks={})
    scales = [
        (name, across, Scale.around("", np.r_[mean - sd, mean + sd], margin=0.06))
        for name, (mean, sd) in zip(names, moments, strict=True)
    ]
    cells = [method_cell(scores, method) for method in methods]
    styles = {
        cell.flagged: method_style(scores.manifest, cell.text, linestyle="") for cell in cells
    }
    figure, panels = separate_panels(scales, legend=styles)
    for axes, (mean, sd) in zip(panels, moments, strict=True):
        axes.axhspan(mean[0] - sd[0], mean[0] + sd[0], color=PALE, linewidth=0)
        for place, style in enumerate(styles.values()):
            axes.errorbar(place, mean[place], sd[place], **style)
    caption = f"Posterior mean ± one sd, in repeat {scores.repeats[0]}. The band is {methods[0]}'s."
    caption = " ".join([caption, *flag_meanings("".join(cell.flags for cell in cells))])
    yield Drawing("parameters", "Posteriors by parameter", caption, figure)


def _first(scores: TaskScores, metric: str, method: str) -> float:
    return scores.by_repeat(metric).get(method, [np.nan])[0]
