"""How fast does each method learn, as rows stream in or as a rule buys their labels?

A learning curve is a score against the number of training rows: a line is the mean over the
repeats, and its band the standard error. Under active learning, a further panel divides each rule's
score by that of buying at random, so below 1 the rule pays. With two inputs, a second figure shows
where each rule bought its labels.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from harness.base.arrays import Array
from harness.report.content.common.basis import error_is_over
from harness.report.content.common.blocks import OWN_MODEL
from harness.report.content.common.legend import flag_meanings
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.cells import method_cell
from harness.report.content.comparison.learning import baselines, records_of
from harness.report.figures.common.layout import Drawing, Frame, separate_panels, shared_panels
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.names import Names
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import GUIDE_LINE, Styles, method_style
from harness.scoring.metrics.curves import RUNNING
from harness.scoring.metrics.registry import describe_metric

_MOST_PANELS = 12
_LOG_BEYOND = 8  # the ratio of the largest value to the smallest
_NLL_REACH = 1.5  # nats above the median, where the axis ends


class _Line(NamedTuple):
    """A curve's mean over the repeats and its standard error, at each number of training rows."""

    sizes: Array
    mean: Array
    error: Array


@dataclass(frozen=True)
class _Panel:
    """What one panel shows: its lines by name, and the `ideal` value, which gets a level line."""

    y_label: str
    ideal: float | None = None
    lines: dict[str, _Line] = field(default_factory=dict)

    def add(self, name: str, curve: pd.DataFrame, scores: TaskScores) -> None:
        """Add the line of a curve of repeats × training rows, unless that is empty."""
        if curve.empty:
            return
        by_size = curve.reindex(scores.repeats).to_numpy(float).T
        errors = [scores.sampling.standard_error(values) for values in by_size]
        self.lines[name] = _Line(
            sizes=curve.columns.to_numpy(float),
            mean=curve.mean().to_numpy(float),
            error=np.nan_to_num(errors),
        )

    def x_scale(self, label: str) -> Scale:
        return Scale.around(label, np.concatenate([line.sizes for line in self.lines.values()]))

    def y_scale(self) -> Scale:
        """An axis around the bands. One method's wild NLL runs off it, and flattens no other."""
        mean = np.concatenate([line.mean for line in self.lines.values()])
        error = np.concatenate([line.error for line in self.lines.values()])
        lows = np.maximum(mean - error, mean - abs(mean) / 2)
        heights = np.concatenate([lows, mean + error])
        if self.y_label == "NLL":
            heights = np.minimum(heights, np.median(mean) + _NLL_REACH)
        if self.ideal:
            return Scale.around(self.y_label, np.append(heights, self.ideal), margin=0.05)
        return Scale.around(self.y_label, heights, margin=0.05, log_beyond=_LOG_BEYOND)


def draw(data: MapData) -> Iterator[Drawing]:
    """The figures of a task that ran under a protocol."""
    scores = data.scores
    if scores.curves.empty:
        return
    if "update_seconds" in scores.metrics:
        yield _online(scores, data.names)
    else:
        yield _active(scores, data.names)
        yield from _purchases(data.one_fit)


def _online(scores: TaskScores, names: Names) -> Drawing:
    """The curves of online learning: a panel a metric, and a line a method."""
    cells = [method_cell(scores, method) for method in scores.competitors]

    def panel_of(metric: str, y_label: str, ideal: float | None = None) -> _Panel:
        panel = _Panel(y_label, ideal)
        for cell in cells:
            panel.add(names.flagged(cell), scores.curve(metric, cell.text), scores)
        return panel

    has_nll = (scores.curves["metric"] == "nll").any()
    score = "nll" if has_nll else scores.main_score
    heading = describe_metric(score).heading
    level = scores.manifest.settings.level
    panels = {
        f"Running {heading}": panel_of(RUNNING + score, heading),
        f"{heading} of each batch": panel_of(score, heading),
        "Running coverage": panel_of(RUNNING + "coverage", "coverage", ideal=level),
        "Cost of learning a batch": panel_of("update_seconds", "seconds"),
    }

    styles = {
        names.flagged(cell): method_style(scores.manifest, cell.text, marker="") for cell in cells
    }
    caption = [
        "Each batch is predicted before it is learned.",
        _bands_meaning(scores),
        *flag_meanings("".join(cell.flags for cell in cells)),
    ]
    return _drawing(panels, "rows seen", styles, caption)


def _active(scores: TaskScores, names: Names) -> Drawing:
    """The curves of active learning: for each method its scores, and their ratios to random's.

    Lines are named by rule, so that a rule has one colour in every method's panels.
    """
    heading = describe_metric(scores.main_score).heading
    random_rows = baselines(scores)
    panels: dict[str, _Panel] = {}
    styles: Styles = {}
    flags = ""
    for row, record in records_of(scores).items():
        curve = scores.curve(scores.main_score, row)
        if curve.empty:
            continue
        title = names.of(record.method_label)
        if scores.has_own_model(row):
            title += f" {OWN_MODEL}"
            flags = OWN_MODEL
        rule = names.by_label.get(row, row.removeprefix(f"{record.method_label}/"))
        styles.setdefault(rule, method_style(scores.manifest, row, marker="", linestyle="solid"))

        panels.setdefault(title, _Panel(heading)).add(rule, curve, scores)
        if row in random_rows:
            random = scores.curve(scores.main_score, random_rows[row])
            paired = panels.setdefault(f"{title}, against random", _Panel("ratio", ideal=1.0))
            paired.add(rule, _paired_ratio(curve, random), scores)

    caption = [
        f"{heading} on the test rows; lower is better.",
        _bands_meaning(scores),
        "The ratios' are paired.",
        *flag_meanings(flags),
    ]
    return _drawing(panels, "labels", styles, caption)


def _paired_ratio(curve: pd.DataFrame, random: pd.DataFrame) -> pd.DataFrame:
    """A curve whose mean is the ratio of the two means, and whose spread is of their difference.

    It has only the repeats and the sizes that both have.
    """
    ratio = 1 + (curve - random) / random.mean()
    return ratio.dropna(how="all").dropna(axis=1)


def _bands_meaning(scores: TaskScores) -> str:
    over = error_is_over(scores.sampling)
    return f"Lines are means, and bands their standard errors over {over}."


def _drawing(
    panels: dict[str, _Panel], x_label: str, styles: Styles, caption: list[str]
) -> Drawing:
    """The figure of those among the first `panels`, by title, that have a line."""
    first_titles = list(panels)[:_MOST_PANELS]
    shown = {title: panels[title] for title in first_titles if panels[title].lines}
    if len(panels) > _MOST_PANELS:
        caption = [*caption, f"Shown: the first {_MOST_PANELS} of {len(panels)} panels."]

    frames = [
        Frame(title, panel.x_scale(x_label), panel.y_scale()) for title, panel in shown.items()
    ]
    figure, all_axes = separate_panels(frames, legend=styles)
    for axes, panel in zip(all_axes, shown.values(), strict=True):
        for name, (sizes, mean, error) in panel.lines.items():
            colour = styles[name]["color"]
            axes.fill_between(sizes, mean - error, mean + error, color=colour, alpha=0.2, lw=0)
            axes.plot(sizes, mean, **styles[name])
        if panel.ideal:
            axes.axhline(panel.ideal, zorder=1, **GUIDE_LINE)
    return Drawing("learning-curves", "Learning curves", " ".join(caption), figure)


def _purchases(data: MapData) -> Iterator[Drawing]:
    """For a task with two inputs: a panel a rule, with a dot for each label that it had."""
    bought = data.arrays("bought", "x")
    if len(data.task.features) != 2 or not bought:
        return
    inputs = np.vstack([data.x, *bought.values()])
    x = Scale.around(data.task.features[0], inputs[:, 0], margin=0.03)
    y = Scale.around(data.task.features[1], inputs[:, 1], margin=0.03)
    figure, panels = shared_panels([data.label(method) for method in bought], x, y)
    for axes, (method, rows) in zip(panels, bought.items(), strict=True):
        axes.plot(*rows.T, "o", color=data.colour(method), markersize=2.5, markeredgewidth=0)
    caption = data.caption("The rows whose labels each rule had in the end.")
    yield Drawing("bought", "Where labels were bought", caption, figure)
