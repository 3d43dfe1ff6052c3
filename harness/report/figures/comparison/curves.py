"""Learning curves, and where the rules of active learning bought their labels."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from harness.report.content.common.basis import error_is_over
from harness.report.content.common.blocks import OWN_MODEL
from harness.report.content.common.legend import flag_meanings
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.learning import baselines, records_of
from harness.report.content.comparison.score_tables import method_cell
from harness.report.figures.common.layout import Drawing, separate_panels, shared_panels
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import GUIDE_LINE, Styles, method_style
from harness.scoring.metrics.curves import RUNNING
from harness.scoring.metrics.registry import describe_metric

_MOST_PANELS = 12

# By title: the label of the y axis, the ideal value if any, and by line the repeats' curves.
Panels = dict[str, tuple[str, float | None, dict[str, pd.DataFrame]]]


def draw(data: MapData) -> Iterator[Drawing]:
    scores = data.scores
    if scores.curves.empty:
        return
    if "update_seconds" in scores.metrics:
        yield _online(scores)
    else:
        yield _active(scores)
        yield from _purchases(data.one_fit)


def _online(scores: TaskScores) -> Drawing:
    score = "nll" if (scores.curves["metric"] == "nll").any() else scores.main_score
    heading, level = describe_metric(score).heading, scores.manifest.settings.level
    wanted = {
        f"Running {heading}": (RUNNING + score, heading, None),
        f"{heading} of each batch": (score, heading, None),
        "Running coverage": (RUNNING + "coverage", "coverage", level),
        "Cost of learning a batch": ("update_seconds", "seconds", None),
    }
    names = {method: method_cell(scores, method).flagged for method in scores.competitors}
    panels: Panels = {
        title: (
            label,
            ideal,
            {name: scores.curve(metric, method) for method, name in names.items()},
        )
        for title, (metric, label, ideal) in wanted.items()
    }
    styles = {name: method_style(scores.manifest, m, marker="") for m, name in names.items()}
    flags = "".join(method_cell(scores, method).flags for method in names)
    caption = ["Each batch is predicted before it is learned.", _bands(scores)]
    return _drawing(scores, panels, "rows seen", styles, [*caption, *flag_meanings(flags)])


def _active(scores: TaskScores) -> Drawing:
    """Lines are named by rule, so that a rule has one colour in every method's panels."""
    heading, pairs = describe_metric(scores.main_score).heading, baselines(scores)
    panels: Panels = {}
    styles: Styles = {}
    flags = ""
    for row, record in records_of(scores).items():
        method, curve = record.method_label, scores.curve(scores.main_score, row)
        if curve.empty:
            continue
        rule = row.removeprefix(f"{method}/")
        if scores.has_own_model(row):
            method += f" {OWN_MODEL}"
            flags = OWN_MODEL
        styles.setdefault(rule, method_style(scores.manifest, row, marker="", linestyle="solid"))
        panels.setdefault(method, (heading, None, {}))[2][rule] = curve
        if row in pairs:
            random = scores.curve(scores.main_score, pairs[row])
            paired = panels.setdefault(f"{method}, against random", ("ratio", 1.0, {}))
            paired[2][rule] = (
                (1 + (curve - random) / random.mean()).dropna(how="all").dropna(axis=1)
            )
    caption = [f"{heading} on the test rows; lower is better.", _bands(scores)]
    caption += ["The ratios' are paired.", *flag_meanings(flags)]
    return _drawing(scores, panels, "labels", styles, caption)


def _bands(scores: TaskScores) -> str:
    over = error_is_over(scores.sampling)
    return f"Lines are means, and bands their standard errors over {over}."


def _drawing(
    scores: TaskScores, panels: Panels, across: str, styles: Styles, caption: list[str]
) -> Drawing:
    drawn = {}
    for title, (label, ideal, curves) in list(panels.items())[:_MOST_PANELS]:
        lines = {name: _line(scores, curve) for name, curve in curves.items() if not curve.empty}
        if lines:
            drawn[title] = (label, ideal, lines)
    if len(panels) > _MOST_PANELS:
        caption = [*caption, f"Shown: the first {_MOST_PANELS} of {len(panels)} panels."]
    scales = [
        (title, Scale.around(across, np.hstack([*lines.values()])[0]), _up(label, ideal, lines))
        for title, (label, ideal, lines) in drawn.items()
    ]
    figure, all_axes = separate_panels(scales, legend=styles)
    for axes, (_, ideal, lines) in zip(all_axes, drawn.values(), strict=True):
        for name, (x, mean, error) in lines.items():
            axes.fill_between(
                x, mean - error, mean + error, color=styles[name]["color"], alpha=0.2, lw=0
            )
            axes.plot(x, mean, **styles[name])
        if ideal:
            axes.axhline(ideal, zorder=1, **GUIDE_LINE)
    return Drawing("learning-curves", "Learning curves", " ".join(caption), figure)


def _line(scores: TaskScores, curve: pd.DataFrame) -> np.ndarray:
    """The sizes, the means and their standard errors."""
    by_size = curve.reindex(scores.repeats).to_numpy(float).T
    errors = np.nan_to_num([scores.sampling.standard_error(values) for values in by_size])
    return np.array([curve.columns, curve.mean(), errors], dtype=float)


def _up(label: str, ideal: float | None, lines: Mapping[str, np.ndarray]) -> Scale:
    """One method's wild NLL runs off the axis, rather than flattening the others."""
    _, mean, error = np.hstack([*lines.values()])
    values = np.concatenate([np.maximum(mean - error, mean - abs(mean) / 2), mean + error])
    if label == "NLL":
        values = np.minimum(values, np.median(mean) + 1.5)
    log_beyond = np.inf if ideal else 8
    return Scale.around(
        label, np.append(values, ideal or np.nan), margin=0.05, log_beyond=log_beyond
    )


def _purchases(data: MapData) -> Iterator[Drawing]:
    bought = data.arrays("bought", "x")
    if len(data.task.features) != 2 or not bought:
        return
    reach = np.vstack([data.x, *bought.values()]).T
    x, y = (Scale.around(n, v, margin=0.03) for n, v in zip(data.task.features, reach, strict=True))
    figure, panels = shared_panels(list(map(data.label, bought)), x, y)
    for axes, (method, rows) in zip(panels, bought.items(), strict=True):
        axes.plot(*rows.T, "o", color=data.colour(method), markersize=2.5, markeredgewidth=0)
    caption = data.caption("The rows whose labels each rule had in the end.")
    yield Drawing("bought", "Where labels were bought", caption, figure)
