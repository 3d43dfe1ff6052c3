"""How does a metric change with an option, such as `n_train`, of the tasks or of the methods?

The option runs along the x axis. If it is the tasks', a panel is a family of tasks that differ in
it, and a line is a method. If it is the methods', a panel is a task, and a line is a family of
methods. Points are means with their standard errors. A study may add published figures, as hollow
markers, and a curve from theory.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtr, ndtri

from harness.base.arrays import Array
from harness.report.content.common.legend import flag_meanings
from harness.report.content.common.scores import TaskScores
from harness.report.content.common.task_numbers import POOLED
from harness.report.content.comparison.cells import method_flags
from harness.report.content.comparison.variants import ignores_the_model
from harness.report.figures.common.layout import Drawing, Frame, separate_panels
from harness.report.figures.common.names import LABELS, Names
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import (
    DASHED,
    GREY,
    GUIDE_LINE,
    Style,
    Styles,
    method_style,
)
from harness.results.storage.schema import Manifest, MethodRecord, Sweep, TaskRecord
from harness.scoring.metrics.registry import describe_metric

_PUBLISHED: Style = {"linestyle": "", "markerfacecolor": "none", "markersize": 9}
_MOST_PANELS = 24
_CURVE_POINTS = 200
_MARGIN = 0.06

# An axis is logarithmic where its largest value is more than so many times its smallest.
_OPTION_LOG_BEYOND = 8
_METRIC_LOG_BEYOND = 20


@dataclass(frozen=True)
class _Point:
    """One method on one task, and the value that the option has there."""

    value: object
    scores: TaskScores
    method: str


_Points = dict[str, list[_Point]]  # of one panel, by the name of their line


class _Line(NamedTuple):
    """A line's points from left to right, each with the two ends of its bar."""

    x: Array
    value: Array
    low: Array
    high: Array


class _PublishedPoint(NamedTuple):
    """A published figure, and the name of the line beside which it stands."""

    line: str
    x: float
    value: float


def draw(
    tasks: list[TaskScores], names: Names = LABELS, metric: str | None = None
) -> Iterator[Drawing]:
    """A study's sweeps, or else one for each option that varies. `metric` replaces theirs."""
    for name, sweep in _sweeps(tasks[0].manifest).items():
        sweep = sweep.model_copy(update={"metric": metric or sweep.metric})
        measured = [scores for scores in tasks if scores.by_repeat(sweep.metric or scores.headline)]
        by_title = _over_tasks(measured, sweep.option) or _over_methods(measured, sweep.option)
        if by_title:
            yield _drawing(name.replace("_", "-"), by_title, sweep, names)


def mean_field_coverage(rho: Array, level: float) -> Array:
    """The coverage of a coefficient's mean-field interval, where two inputs have correlation ρ.

    Its sd is √(1 − ρ²) times the right one, so it covers 2 Φ(z √(1 − ρ²)) − 1, with z the normal
    quantile of a central interval at `level`.
    """
    z = ndtri((1 + level) / 2)
    sd_ratio = np.sqrt(np.maximum(1 - rho**2, 0))
    return 2 * ndtr(z * sd_ratio) - 1


def _sweeps(manifest: Manifest) -> dict[str, Sweep]:
    """The sweeps to try, by the name of their figure. No metric means each task's main score."""
    if manifest.study and manifest.study.sweeps:
        return {
            f"sweep-{number}-{sweep.metric}-{sweep.option}": sweep
            for number, sweep in enumerate(manifest.study.sweeps, start=1)
        }
    records: list[TaskRecord | MethodRecord] = [*manifest.tasks, *manifest.methods]
    options = dict.fromkeys(option for record in records for option in record.options)
    options.pop("shift", None)  # its values are different questions, which no line should join
    return {f"sweep-{option}": Sweep(option=option, metric="") for option in options}


def _over_tasks(tasks: list[TaskScores], option: str) -> dict[str, _Points]:
    """By title, a panel for each family of tasks in which the option varies."""
    tasks = [scores for scores in tasks if not _is_named_posterior(scores.task, option)]
    family_of = _families([scores.task for scores in tasks], option)
    families: dict[str, list[TaskScores]] = {}
    for scores in tasks:
        if scores.task.label in family_of:
            families.setdefault(family_of[scores.task.label], []).append(scores)

    by_title = {}
    for title, family in families.items():
        points: _Points = {}
        for scores in family:
            value = scores.task.n_train if option == "n_train" else scores.task.options[option]
            for method in scores.methods:
                if not ignores_the_model(family, method):  # a flat line would read as robustness
                    points.setdefault(method, []).append(_Point(value, scores, method))
        if points:
            by_title[title] = points
    return by_title


def _is_named_posterior(task: TaskRecord, option: str) -> bool:
    """Whether the option picks a posterior by name. Those lie along no axis, and have a table."""
    return not task.n_test and isinstance(task.options.get(option), str)


def _over_methods(tasks: list[TaskScores], option: str) -> dict[str, _Points]:
    """By title, a panel for each task on which the option varies in some family of methods."""
    by_title: dict[str, _Points] = {}
    for scores in tasks:
        competitors = set(scores.competitors)
        records = [
            record
            for record in scores.manifest.methods
            if record.label in competitors and not _is_tuned(record, option)
        ]
        family_of = _families(records, option)
        for record in records:
            if record.label in family_of:
                points = by_title.setdefault(scores.task.label, {})
                line = points.setdefault(family_of[record.label], [])
                line.append(_Point(record.options[option], scores, record.label))
    return by_title


def _is_tuned(method: MethodRecord, option: str) -> bool:
    return str(method.options.get(option)).startswith("tune(")


def _families(records: Sequence[TaskRecord | MethodRecord], option: str) -> dict[str, str]:
    """By label, the family of each record among whose namesakes the option varies.

    A family is called by its members' name. Where namesakes share a value of this option, the
    other options in which they differ are added, and so split them into several families.
    """
    with_option = [record for record in records if option in record.options]
    families = {}
    for record in with_option:
        namesakes = [other for other in with_option if other.name == record.name]
        values = {str(other.options[option]) for other in namesakes}
        if len(values) < 2:
            continue
        parts = [record.label.partition("[")[0]]
        if len(values) < len(namesakes):
            for name, value in record.options.items():
                if name != option and any(other.options.get(name) != value for other in namesakes):
                    parts.append(f"{name}={value}")
        families[record.label] = ", ".join(parts)
    return families


class _Panel:
    """The numbers of one panel, and its scales.

    lines: by name, those with a finite value.
    ideal: the metric's value for a calibrated model, if it has one.
    curve: the x and y of the curve from theory, if the sweep asks for it.
    """

    def __init__(self, points: _Points, sweep: Sweep) -> None:
        all_points = [point for line in points.values() for point in line]
        first_task = all_points[0].scores
        self._manifest = first_task.manifest
        self._metric = sweep.metric or first_task.headline
        self.about = describe_metric(self._metric)
        values = [point.value for point in all_points]
        self.x, self._positions = _option_scale(sweep.option, values)

        self.lines: dict[str, _Line] = {}
        self.published: list[_PublishedPoint] = []
        for name, line_points in points.items():
            if line := self._line(line_points):
                self.lines[name] = line
                self.published += self._published_beside(name, line_points)

        level = self._manifest.settings.level
        self.ideal = {"level": level, "one": 1.0}.get(self.about.goal)
        self.curve: tuple[Array, Array] | None = None
        if sweep.curve:
            positions = self._positions.values()
            rho = np.linspace(min(positions), max(positions), _CURVE_POINTS)
            self.curve = (rho, mean_field_coverage(rho, level))

    def y_scale(self) -> Scale:
        """An axis around all that is drawn."""
        heights = [point.value for point in self.published]
        for line in self.lines.values():
            heights += [*line.value, *line.low, *line.high]
        if self.curve:
            _, coverage = self.curve
            heights.extend(coverage)
        if self.ideal:
            heights.append(self.ideal)
        log_beyond = _METRIC_LOG_BEYOND if self.ideal is None else np.inf
        label = self.about.heading
        return Scale.around(label, np.array(heights), margin=_MARGIN, log_beyond=log_beyond)

    def draw(self, axes: Axes, styles: Styles) -> None:
        for name, line in self.lines.items():
            axes.vlines(line.x, line.low, line.high, color=styles[name]["color"], linewidth=0.9)
            axes.plot(line.x, line.value, **styles[name])
        for point in self.published:
            hollow = styles[point.line] | _PUBLISHED
            axes.plot(point.x, point.value, **hollow)
        if self.curve:
            axes.plot(*self.curve, **DASHED)
        if self.ideal:
            axes.axhline(self.ideal, zorder=1, **GUIDE_LINE)

    def _position(self, point: _Point) -> float:
        return self._positions[str(point.value)]

    def _line(self, points: list[_Point]) -> _Line | None:
        """The line through the points that have a finite value, if any has."""
        rows = []
        for point in points:
            estimate = point.scores.shown(self._metric, point.method)
            if np.isfinite(estimate.value):
                rows.append((self._position(point), estimate.value, estimate.low, estimate.high))
        return _Line(*np.transpose(sorted(rows))) if rows else None

    def _published_beside(self, line: str, points: list[_Point]) -> list[_PublishedPoint]:
        """The study's published figures for the same task, method and metric as a point has."""
        study = self._manifest.study
        if not study:
            return []
        positions = {
            (point.scores.task.label, point.method): self._position(point) for point in points
        }
        return [
            _PublishedPoint(line, positions[entry.task, entry.method], entry.value)
            for entry in study.published
            if entry.metric == self._metric and (entry.task, entry.method) in positions
        ]


def _option_scale(option: str, values: list[object]) -> tuple[Scale, dict[str, float]]:
    """The x axis, and by each value's text its position. What is no number is spaced evenly."""
    numbers = [
        value for value in values if isinstance(value, int | float) and not isinstance(value, bool)
    ]
    if len(numbers) < len(values):
        names = list(dict.fromkeys(str(value) for value in values))
        scale = Scale(option, -0.5, len(names) - 0.5, marks=dict(enumerate(names)))
        return scale, {name: float(index) for index, name in enumerate(names)}

    scale = Scale.around(option, np.array(numbers), margin=_MARGIN, log_beyond=_OPTION_LOG_BEYOND)
    if scale.is_log or all(isinstance(number, int) for number in numbers):
        scale = replace(scale, marks={float(number): f"{number:g}" for number in sorted(numbers)})
    return scale, {str(number): float(number) for number in numbers}


def _drawing(name: str, by_title: dict[str, _Points], sweep: Sweep, names: Names) -> Drawing:
    """The figure of one sweep, with the first of its panels."""
    titles = list(by_title)[:_MOST_PANELS]
    panels = [_Panel(by_title[title], sweep) for title in titles]

    # A line has one style in all panels, which its points in the last of them decide.
    points_of_line: _Points = {}
    tasks: set[TaskScores] = set()
    for title in titles:
        for line, points in by_title[title].items():
            points_of_line[line] = points
            tasks.update(point.scores for point in points)

    styles: Styles = {}
    legend: Styles = {}
    all_flags = ""
    for line, points in points_of_line.items():
        if any(line in panel.lines for panel in panels):
            flags = _line_flags(list(tasks), points)
            styles[line] = method_style(points[0].scores.manifest, points[0].method)
            legend[f"{names.of(line)} {flags}".strip()] = styles[line]
            all_flags += flags
    if any(panel.published for panel in panels):
        legend["hollow: published"] = _PUBLISHED | {"marker": "o", "color": GREY}
    if sweep.curve:
        legend["mean-field, in theory"] = DASHED
    if panels[0].ideal:
        legend["calibrated"] = GUIDE_LINE

    frames = [
        Frame(names.of(title), panel.x, panel.y_scale())
        for title, panel in zip(titles, panels, strict=True)
    ]
    figure, all_axes = separate_panels(frames, legend=legend)
    for axes, panel in zip(all_axes, panels, strict=True):
        panel.draw(axes, styles)

    headings = dict.fromkeys(panel.about.heading for panel in panels)
    caption = _caption(panels, sweep, n_possible=len(by_title), flags=all_flags)
    return Drawing(name, f"{' or '.join(headings)} against {sweep.option}", caption, figure)


def _line_flags(tasks: list[TaskScores], points: list[_Point]) -> str:
    """The footnote signs of all methods along a line, each once."""
    flags = "".join(method_flags(tasks, point.method) for point in points)
    return "".join(dict.fromkeys(flags))


def _caption(panels: list[_Panel], sweep: Sweep, *, n_possible: int, flags: str) -> str:
    """What the metrics and the marks mean. `n_possible` counts the panels, shown or not."""
    meanings = {panel.about.heading: panel.about.meaning for panel in panels}
    sentences = [f"{heading}: {meaning}." for heading, meaning in meanings.items() if meaning]
    if any(panel.about.name not in POOLED for panel in panels):
        sentences.append("Points are means over the repeats, and bars their standard errors.")
    if any(panel.about.name in POOLED for panel in panels):
        sentences.append("A true ESS is of all repeats pooled, and its bar a 90% interval.")
    if n_possible > len(panels):
        sentences.append(f"Shown: the first {len(panels)} of {n_possible} panels.")
    if sweep.curve:
        sentences.append(
            "The dashed curve is 2 Φ(z √(1 − ρ²)) − 1, with z the interval's normal quantile."
        )
    return " ".join([*sentences, *flag_meanings(flags)])
