"""Quality against time, and prediction error against inference error."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from harness.base.arrays import Array
from harness.report.content.common.legend import flag_meanings
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.score_tables import method_cell
from harness.report.figures.common.layout import Drawing, separate_panels
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import GREY, Style, method_style
from harness.results.storage.schema import TRUTH, Manifest
from harness.scoring.metrics.registry import describe_metric

# By method: a mean and its standard error.
Estimates = dict[str, Array]


def draw(data: MapData) -> Iterator[Drawing]:
    scores = data.scores
    metric = scores.headline
    heading, quality = describe_metric(metric).heading, estimates(scores, metric)
    times = {m: time for m, time in estimates(scores, "seconds").items() if m in quality}
    if len(times) < 2:
        return
    # Each plot has a yardstick, drawn as a level line since it has no place along the x axis.
    plots = [("Quality against time", "seconds a fit", times, TRUTH)]
    caption = (
        f"Mean {heading} with its standard error; lower and further left is better. Times leave "
        "out compilation and start-up. A grey line joins the variants of one method."
    )
    exact = scores.task.reference_rows.get(scores.exact_reference or "")
    distances = estimates(scores, scores.distance_metric)
    distances = {method: distances[method] for method in times if method in distances}
    if exact and distances:
        title = "Prediction error against inference error"
        plots.append((title, f"1-Wasserstein distance to {exact}", distances, exact))
        caption += (
            f" On the right, a method near {exact} infers the model well; if it still predicts "
            "badly, the model is at fault. Methods with their own model are left out there."
        )

    manifest = scores.manifest
    cells = [method_cell(scores, method) for method in times]
    lines = {
        method: method_style(manifest, method, marker="", linestyle="dotted")
        for *_, method in plots
        if method in quality
    }
    legend = {cell.flagged: method_style(manifest, cell.text, linestyle="") for cell in cells}
    legend |= {f"{heading} of {method}": style for method, style in lines.items()}
    y = scale_of(heading, quality)
    scales = [(title, scale_of(name, across), y) for title, name, across, _ in plots]
    figure, panels = separate_panels(scales, legend=legend)
    for axes, (_, _, across, yardstick) in zip(panels, plots, strict=True):
        if yardstick in lines:
            axes.axhline(quality[yardstick][0], **lines[yardstick])
        mark_methods(axes, manifest, across, quality)
    caption = " ".join([caption, *flag_meanings("".join(cell.flags for cell in cells))])
    yield Drawing("trade-offs", "What quality costs", caption, figure)


def mark_methods(axes: Axes, manifest: Manifest, across: Estimates, up: Estimates) -> None:
    for name in dict.fromkeys(record.name for record in manifest.methods):
        variants = [e.label for e in manifest.methods if e.name == name and e.label in across]
        if len(variants) > 1:
            points = sorted((across[label][0], up[label][0]) for label in variants)
            axes.plot(*np.transpose(points), color=GREY, linewidth=0.9, zorder=2)
    for method, estimate in across.items():
        _cross(axes, estimate, up[method], method_style(manifest, method))


def estimates(scores: TaskScores, metric: str) -> Estimates:
    pairs = {method: scores.estimate(metric, method) for method in scores.methods}
    return {m: np.nan_to_num(pair) for m, pair in pairs.items() if np.isfinite(pair[0])}


def scale_of(label: str, estimates: Estimates) -> Scale:
    """A bar that nears 0 may run off the axis, which can then still be logarithmic."""
    mean, error = np.array(list(estimates.values())).T
    reach = np.concatenate([np.maximum(mean - error, mean / 2), mean + error])
    return Scale.around(label, reach, margin=0.07, log_beyond=8)


def _cross(axes: Axes, across: Array, up: Array, style: Style) -> None:
    (x, dx), (y, dy) = across, up
    bars = [x - dx, x + dx, np.nan, x, x], [y, y, np.nan, y - dy, y + dy]
    axes.plot(*bars, color=style["color"], linewidth=0.8)
    axes.plot(x, y, **style, markersize=7, markeredgecolor="white", markeredgewidth=0.5, zorder=3)
