"""What does a good score cost, and is a bad one the fault of the inference or of the model?

Each method is a cross. The left panel has its score against its time, so lower and further left is
better. The right one has its score against its distance to the reference. A method that is near the
reference infers the model well; if it still predicts badly, the model is at fault.
"""

from collections.abc import Iterator
from typing import NamedTuple

from harness.report.content.common.legend import flag_meanings
from harness.report.content.comparison.cells import method_cell
from harness.report.figures.common.layout import Drawing, Frame, separate_panels
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.style import method_style
from harness.report.figures.comparison.crosses import (
    Bars,
    bars_of,
    draw_crosses,
    scale_of,
    time_bars,
)
from harness.results.storage.schema import TRUTH
from harness.scoring.metrics.registry import describe_metric


class _Panel(NamedTuple):
    """What the score is set against in one panel.

    yardstick: the row whose score is a level line, since it has no position along the x axis.
    """

    title: str
    x_label: str
    across: Bars
    yardstick: str


def draw(data: MapData) -> Iterator[Drawing]:
    """The figure, where at least two methods have a score and a time."""
    scores = data.scores
    manifest = scores.manifest
    heading = describe_metric(scores.headline).heading
    quality = bars_of(scores, scores.headline)
    times = time_bars(scores, among=quality)
    if len(times) < 2:
        return

    panels = [_Panel("Quality against time", "seconds a fit", times, yardstick=TRUTH)]
    caption = [
        f"Mean {heading} with its standard error; lower and further left is better. Times leave "
        "out compilation and start-up. A grey line joins the variants of one method."
    ]
    reference = scores.exact_reference_row
    distances = bars_of(scores, scores.distance_metric)
    distances = {method: distances[method] for method in times if method in distances}
    if reference and distances:
        title = "Prediction error against inference error"
        x_label = f"1-Wasserstein distance to {data.names.of(reference)}"
        panels.append(_Panel(title, x_label, distances, yardstick=reference))
        caption.append(
            f"On the right, a method near {data.names.of(reference)} infers the model well; if it "
            "still predicts badly, the model is at fault. Methods with their own model are left "
            "out there."
        )

    cells = [method_cell(scores, method) for method in times]
    caption += flag_meanings("".join(cell.flags for cell in cells))
    legend = {
        data.names.flagged(cell): method_style(manifest, cell.text, linestyle="") for cell in cells
    }
    level_lines = {
        panel.yardstick: method_style(manifest, panel.yardstick, marker="", linestyle="dotted")
        for panel in panels
        if panel.yardstick in quality
    }
    for yardstick, style in level_lines.items():
        legend[f"{heading} of {data.names.of(yardstick)}"] = style

    y = scale_of(heading, quality)
    frames = [Frame(panel.title, scale_of(panel.x_label, panel.across), y) for panel in panels]
    figure, all_axes = separate_panels(frames, legend=legend)
    for axes, panel in zip(all_axes, panels, strict=True):
        if panel.yardstick in level_lines:
            axes.axhline(quality[panel.yardstick].mean, **level_lines[panel.yardstick])
        draw_crosses(axes, manifest, panel.across, quality)
    yield Drawing("trade-offs", "What quality costs", " ".join(caption), figure)
