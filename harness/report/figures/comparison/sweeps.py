"""A metric against an option of the tasks, such as `n_train`, or of the methods."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from harness.base.arrays import Array
from harness.report.content.common.legend import flag_meanings
from harness.report.content.common.scores import TaskScores
from harness.report.content.common.task_numbers import POOLED
from harness.report.content.comparison.score_tables import method_flags
from harness.report.content.comparison.variants import ignores_the_model
from harness.report.figures.common.layout import Drawing, separate_panels
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import DASHED, GREY, GUIDE_LINE, Style, method_style
from harness.results.storage.schema import MethodRecord, Sweep, TaskRecord
from harness.scoring.metrics.registry import describe_metric

_PUBLISHED: Style = {"linestyle": "", "markerfacecolor": "none", "markersize": 9}
_MOST_PANELS = 24


@dataclass(frozen=True)
class _Point:
    value: Any
    scores: TaskScores
    method: str


# By the title of a panel, then by the name of a line.
_Panels = dict[str, dict[str, list[_Point]]]


def draw(tasks: list[TaskScores], metric: str | None = None) -> Iterator[Drawing]:
    """A study's sweeps, or else one for each option that varies. `metric` replaces theirs."""
    manifest = tasks[0].manifest
    records: list[Any] = [*manifest.tasks, *manifest.methods]
    options = dict.fromkeys(name for record in records for name in record.options)
    options.pop("shift", None)  # its values are different questions, which no line should join
    sweeps = {f"sweep-{option}": Sweep(option=option, metric="") for option in options}
    if manifest.study and manifest.study.sweeps:
        numbered = enumerate(manifest.study.sweeps, start=1)
        sweeps = {f"sweep-{n}-{each.metric}-{each.option}": each for n, each in numbered}
    for name, sweep in sweeps.items():
        sweep = sweep.model_copy(update={"metric": metric or sweep.metric})
        having = [s for s in tasks if s.by_repeat(sweep.metric or s.headline)]
        if panels := _over_tasks(having, sweep.option) or _over_methods(having, sweep.option):
            yield _drawing(name.replace("_", "-"), panels, sweep)


def mean_field_coverage(rho: Array, level: float) -> Array:
    """Of a coefficient's mean-field interval, where two inputs have correlation `rho`."""
    return 2 * ndtr(ndtri((1 + level) / 2) * np.sqrt(np.maximum(1 - rho**2, 0))) - 1


def _over_tasks(tasks: list[TaskScores], option: str) -> _Panels:
    panels: _Panels = {}
    # Posteriors that are picked by a name lie along no axis, and have a table of their own.
    tasks = [s for s in tasks if s.task.n_test or not isinstance(s.task.options.get(option), str)]
    families = _families([scores.task for scores in tasks], option)
    for scores in (each for each in tasks if each.task.label in families):
        value = scores.task.n_train if option == "n_train" else scores.task.options[option]
        title = families[scores.task.label]
        lines = panels.setdefault(title, {})
        family = [each for each in tasks if families.get(each.task.label) == title]
        for method in scores.methods:
            if not ignores_the_model(family, method):  # a flat line would read as robustness
                lines.setdefault(method, []).append(_Point(value, scores, method))
    return {title: lines for title, lines in panels.items() if lines}


def _over_methods(tasks: list[TaskScores], option: str) -> _Panels:
    panels: _Panels = {}
    for scores in tasks:
        records = [each for each in scores.manifest.methods if each.label in scores.competitors]
        records = [e for e in records if not str(e.options.get(option)).startswith("tune(")]
        families = _families(records, option)
        for record in (each for each in records if each.label in families):
            line = panels.setdefault(scores.task.label, {}).setdefault(families[record.label], [])
            line.append(_Point(record.options[option], scores, record.label))
    return panels


def _families(records: Sequence[TaskRecord | MethodRecord], option: str) -> dict[str, str]:
    """For each label among whose namesakes the option varies: the name of its family.

    That is its own name, with other options where these set apart equal values of this one.
    """
    families = {}
    for record in records:
        kin = [e.options for e in records if e.name == record.name and option in e.options]
        values = {str(options[option]) for options in kin}
        others = [
            f"{name}={value}"
            for name, value in record.options.items()
            if len(values) < len(kin) and name != option and any(e.get(name) != value for e in kin)
        ]
        if option in record.options and len(values) > 1:
            families[record.label] = ", ".join([record.label.partition("[")[0], *others])
    return families


def _drawing(name: str, all_panels: _Panels, sweep: Sweep) -> Drawing:
    panels = dict(list(all_panels.items())[:_MOST_PANELS])
    lines = {label: line for by_label in panels.values() for label, line in by_label.items()}
    tasks = list(
        {
            p.scores.task.label: p.scores
            for by in panels.values()
            for line in by.values()
            for p in line
        }.values()
    )
    manifest = tasks[0].manifest
    drawn = [_Panel(by_label, sweep) for by_label in panels.values()]
    shown = [label for label in lines if any(label in panel.lines for panel in drawn)]
    flags = {
        label: "".join(dict.fromkeys("".join(method_flags(tasks, p.method) for p in lines[label])))
        for label in shown
    }
    styles = {label: method_style(manifest, lines[label][0].method) for label in shown}
    legend = {f"{label} {flags[label]}".strip(): styles[label] for label in shown}
    if any(panel.published for panel in drawn):
        legend["hollow: published"] = _PUBLISHED | {"marker": "o", "color": GREY}
    legend |= {"mean-field, in theory": DASHED} if sweep.curve else {}
    legend |= {"calibrated": GUIDE_LINE} if drawn[0].ideal else {}
    scales = [(title, panel.x, panel.y) for title, panel in zip(panels, drawn, strict=True)]
    figure, all_axes = separate_panels(scales, legend=legend)
    for axes, panel in zip(all_axes, drawn, strict=True):
        for label, (x, mean, low, high) in panel.lines.items():
            axes.vlines(x, low, high, color=styles[label]["color"], linewidth=0.9)
            axes.plot(x, mean, **styles[label])
        for label, place, value in panel.published:
            axes.plot(place, value, **styles[label] | _PUBLISHED)
        if sweep.curve:
            axes.plot(*panel.curve, **DASHED)
        if panel.ideal:
            axes.axhline(panel.ideal, zorder=1, **GUIDE_LINE)
    metrics = {panel.about.heading: panel.about.meaning for panel in drawn}
    parts = [f"{heading}: {meaning}." for heading, meaning in metrics.items() if meaning]
    if any(panel.about.name not in POOLED for panel in drawn):
        parts.append("Points are means over the repeats, and bars their standard errors.")
    if any(panel.about.name in POOLED for panel in drawn):
        parts.append("A true ESS is of all repeats pooled, and its bar a 90% interval.")
    if len(all_panels) > len(panels):
        parts.append(f"Shown: the first {len(panels)} of {len(all_panels)} panels.")
    if sweep.curve:
        parts.append(
            "The dashed curve is 2 Φ(z √(1 − ρ²)) − 1, with z the interval's normal quantile."
        )
    caption = " ".join([*parts, *flag_meanings("".join(flags.values()))])
    return Drawing(name, f"{' or '.join(metrics)} against {sweep.option}", caption, figure)


class _Panel:
    """`lines` holds, by label, the places along x, the values, and their bars' two ends."""

    def __init__(self, by_label: dict[str, list[_Point]], sweep: Sweep) -> None:
        points = [point for line in by_label.values() for point in line]
        manifest, metric = points[0].scores.manifest, sweep.metric or points[0].scores.headline
        self.about, level = describe_metric(metric), manifest.settings.level
        self.x, places = _option_scale(sweep.option, [point.value for point in points])
        self.lines: dict[str, Array] = {}
        self.published: list[tuple[str, float, float]] = []
        for label, line in by_label.items():
            shown = [(places[str(p.value)], p.scores.shown(metric, p.method)) for p in line]
            rows = [(place, each.value, each.low, each.high) for place, each in shown]
            if known := sorted(row for row in rows if np.isfinite(row[1])):
                self.lines[label] = np.transpose(known)
                at = {(p.scores.task.label, p.method, metric): places[str(p.value)] for p in line}
                entries = manifest.study.published if manifest.study else []
                self.published += [
                    (label, at[key], e.value)
                    for e in entries
                    if (key := (e.task, e.method, e.metric)) in at
                ]
        self.ideal = {"level": level, "one": 1.0}.get(self.about.goal)
        along = np.linspace(min(places.values()), max(places.values()), 200 * bool(sweep.curve))
        self.curve = along, mean_field_coverage(along, level)
        heights = [values for line in self.lines.values() for values in line[1:]]
        heights += [self.curve[1], [value for *_, value in self.published], [self.ideal or np.nan]]
        log_beyond = 20 if self.ideal is None else np.inf
        self.y = Scale.around(
            self.about.heading, np.concatenate(heights), margin=0.06, log_beyond=log_beyond
        )


def _option_scale(option: str, values: list[Any]) -> tuple[Scale, dict[str, float]]:
    """The axis, and by each value's text its place there. What is no number is spaced evenly."""
    if all(isinstance(value, int | float) and not isinstance(value, bool) for value in values):
        scale = Scale.around(option, np.array(values), margin=0.06, log_beyond=8)
        marks = {float(value): f"{value:g}" for value in sorted(values)}
        is_marked = scale.is_log or all(isinstance(value, int) for value in values)
        return replace(scale, marks=marks if is_marked else None), {
            str(v): float(v) for v in values
        }
    names = list(dict.fromkeys(map(str, values)))
    scale = Scale(option, -0.5, len(names) - 0.5, marks=dict(enumerate(names)))
    return scale, {name: float(place) for place, name in enumerate(names)}
