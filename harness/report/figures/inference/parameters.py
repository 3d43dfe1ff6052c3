"""Do the methods agree about each named parameter?

A panel is one parameter, and a bar in it one method's posterior mean ± one sd. The grey band is the
first method's, which is the reference where there is one. A bar off the band's centre is shifted,
and one shorter than the band is too sure.
"""

from collections.abc import Iterator

import numpy as np

from harness.base.arrays import Array
from harness.report.content.common.legend import flag_meanings
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.cells import method_cell
from harness.report.content.comparison.parameters import shown_parameters, with_posteriors
from harness.report.figures.common.layout import Drawing, Frame, separate_panels
from harness.report.figures.common.names import Names
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import PALE, method_style
from harness.scoring.metrics.parameters import MEAN, SD

_MOST_PANELS = 6


def draw(scores: TaskScores, names: Names) -> Iterator[Drawing]:
    """The figure, for a task with named parameters and no stored truth."""
    if scores.task.truth:  # the figures of the worst quantity and pair show more
        return
    methods = with_posteriors(scores)
    if not methods:
        return
    parameters = shown_parameters(scores)[:_MOST_PANELS]
    means = [_in_first_repeat(scores, f"{MEAN}[{name}]", methods) for name in parameters]
    sds = [_in_first_repeat(scores, f"{SD}[{name}]", methods) for name in parameters]

    x = Scale("", -0.7, len(methods) - 0.3, marks={})
    frames = []
    for name, mean, sd in zip(parameters, means, sds, strict=True):
        bar_ends = np.concatenate([mean - sd, mean + sd])
        frames.append(Frame(name, x, Scale.around("", bar_ends, margin=0.06)))
    cells = [method_cell(scores, method) for method in methods]
    legend = {
        names.flagged(cell): method_style(scores.manifest, cell.text, linestyle="")
        for cell in cells
    }
    figure, panels = separate_panels(frames, legend=legend)

    for axes, mean, sd in zip(panels, means, sds, strict=True):
        axes.axhspan(mean[0] - sd[0], mean[0] + sd[0], color=PALE, linewidth=0)
        for position, style in enumerate(legend.values()):
            axes.errorbar(position, mean[position], sd[position], **style)

    caption = [
        f"Posterior mean ± one sd, in repeat {scores.repeats[0]}.",
        f"The band is {names.of(methods[0])}'s.",
        *flag_meanings("".join(cell.flags for cell in cells)),
    ]
    yield Drawing("parameters", "Posteriors by parameter", " ".join(caption), figure)


def _in_first_repeat(scores: TaskScores, metric: str, methods: list[str]) -> Array:
    """The metric in the first repeat, shape (methods,); NaN for a method that lacks it."""
    by_method = scores.by_repeat(metric)
    return np.array([by_method[method][0] if method in by_method else np.nan for method in methods])
