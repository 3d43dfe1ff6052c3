"""What happens to a method's scores and uncertainty away from its training data?

The first figure has a panel a metric and a line a method, from the ordinary rows on the left to the
most shifted on the right. An honest method's coverage stays level, and its epistemic uncertainty
keeps pace with its error. Where the repeats held out the gaps of different inputs, a second figure
has a row for each gap, with every method's score in it.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from harness.base.arrays import Array
from harness.base.set_names import on_set, split_set
from harness.base.wording import amount
from harness.report.content.common.legend import flag_meanings
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.cells import method_cell, metric_column
from harness.report.content.shift.gaps import sets_in_turn
from harness.report.content.shift.sets import Gap, deciding_score, records_of, sets_by_axis
from harness.report.figures.common.layout import Drawing, Frame, labelled_rows, separate_panels
from harness.report.figures.common.map_data import MapData
from harness.report.figures.common.names import Names
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import GUIDE_LINE, PALE, Styles, method_style
from harness.results.shifted import stored_points, stored_set, stored_set_terms
from harness.results.storage.folder import RunFolder
from harness.scoring.metrics.registry import describe_metric

_PARTS = ("epistemic", "aleatoric")  # of the uncertainty
_SHARES = ("coverage", "accuracy")  # the metrics that lie between 0 and 1
_MOST_SIZES = 8  # with more different ones, the rows are put into steps of equal count
_STEPS = 5
_ORDINARY_STEP = -1  # the unshifted rows stand left of step 0
_STEP_MARGIN = 0.4
_MARGIN = 0.05
_LOG_BEYOND = 10  # the ratio of the largest value to the smallest
_ASINH_BEYOND = 20  # nats from the least to the most
_CONSTANT_WITHIN = 0.01  # of its mean: a noise that varies less over a fit's rows is one number
_ROUND_NUMBERS = [digit * 10.0**power for power in range(13) for digit in (1, 3)]
_ASINH_TICKS = sorted([0.0, *_ROUND_NUMBERS, *(-number for number in _ROUND_NUMBERS)])


class _Axis(NamedTuple):
    """A scale, and whether values are placed on it by their asinh."""

    scale: Scale
    is_asinh: bool = False

    def position(self, values: Array) -> Array:
        return np.arcsinh(values) if self.is_asinh else values


def draw(data: MapData) -> Iterator[Drawing]:
    """One figure for the sets along each axis, and one for the gaps that took turns."""
    scores = data.scores
    for index, (axis, names) in enumerate(sets_by_axis(scores).items()):
        figure_name = f"shift-{index + 1}" if index else "shift"
        yield from _against_size(data, figure_name, axis, names)
    for name, gaps in sets_in_turn(scores):
        yield _each_gap(scores, data.names, name, gaps)


def _against_size(
    data: MapData, figure_name: str, axis: str, set_names: list[str]
) -> Iterator[Drawing]:
    """The figure of the sets whose shift is measured along one `axis`, such as an angle."""
    scores = data.scores
    by_fit = list(_shifted_rows(data.shown.folder, scores, set_names))
    if not by_fit:
        return
    rows = pd.concat(by_fit, ignore_index=True)
    metrics = _metrics_that_tell(scores, rows)
    if not metrics:
        return
    rows["step"] = _steps(rows["size"])
    methods = list(rows["method"].unique())
    means = {metric: _means_by_step(scores, rows, metric) for metric in metrics}

    x = _step_scale(axis, rows)
    y_axes = {metric: _axis(scores, metric, means[metric].to_numpy()) for metric in metrics}
    frames = [Frame(describe_metric(metric).heading, x, y_axes[metric].scale) for metric in metrics]
    figure, panels = separate_panels(frames, legend=_legend(scores, data.names, methods))

    for axes, metric in zip(panels, metrics, strict=True):
        for method in methods:
            line = means[metric][method].dropna()
            heights = y_axes[metric].position(line.to_numpy())
            axes.plot(line.index, heights, **method_style(scores.manifest, method))
        if metric == "coverage":
            axes.axhline(scores.manifest.settings.level, zorder=1, **GUIDE_LINE)

    caption = _size_caption(scores, metrics, methods)
    yield Drawing(figure_name, "Against the size of the shift", caption, figure)


def _step_scale(label: str, rows: pd.DataFrame) -> Scale:
    """An axis of evenly spaced steps, each marked with the mean size of its rows' shift."""
    sizes = rows.groupby("step")["size"].mean()
    marks: dict[float, str] = {_ORDINARY_STEP: "none"}
    for step, size in sizes.items():
        marks[step] = _size_text(size)
    low = _ORDINARY_STEP - _STEP_MARGIN
    high = sizes.index.max() + _STEP_MARGIN
    return Scale(label, low, high, marks=marks)


def _means_by_step(scores: TaskScores, rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    """The metric as steps × methods. The first step is the ordinary rows, as tables give them."""
    means = rows.groupby(["step", "method"])[metric].mean().unstack()
    means = means.map(describe_metric(metric).finish)
    for method in means.columns:
        means.loc[_ORDINARY_STEP, method], _ = scores.estimate(metric, method)
    return means.sort_index()


def _shifted_rows(
    folder: RunFolder, scores: TaskScores, set_names: list[str]
) -> Iterator[pd.DataFrame]:
    """A table for each fit and set: the size of each row's shift, and its terms of the metrics."""
    for name in set_names:
        for record in records_of(scores, name):
            repeat = record.repeat
            if not folder.has_points(scores.task.label, repeat):
                continue
            size = stored_set(folder, scores.task.label, repeat, name).size
            for method, fits in scores.fits.items():
                is_stored = folder.has_points(scores.task.label, repeat, method)
                if repeat not in fits.done_repeats or not is_stored:
                    continue
                if terms := _terms_on_set(folder, scores, repeat, method, name):
                    yield pd.DataFrame(terms).assign(size=size, method=method, repeat=repeat)


def _terms_on_set(
    folder: RunFolder, scores: TaskScores, repeat: int, method: str, name: str
) -> dict[str, Array]:
    """Each row's term of each metric, by the metric's plain name, for one fit on one set.

    A set without right answers has only the two parts of the uncertainty.
    """
    terms = stored_set_terms(folder, scores.task, repeat, method, name)
    if terms:
        return {split_set(metric).metric: values for metric, values in terms.items()}
    points = stored_points(folder, scores.task.label, repeat, method, name)
    return {part: points[part] for part in _PARTS if part in points}


def _metrics_that_tell(scores: TaskScores, rows: pd.DataFrame) -> list[str]:
    """The metrics that get a panel.

    A noise that is the same for all rows of each fit says nothing of the shift, and gets none.
    """
    wanted = [deciding_score(scores), *_SHARES, "rmse", *_PARTS]
    known = rows.dropna(axis="columns", how="all")
    metrics = [metric for metric in wanted if metric in known]
    if "aleatoric" in metrics:
        by_fit = known.groupby(["method", "repeat"])["aleatoric"]
        varies = by_fit.std() > _CONSTANT_WITHIN * by_fit.mean()
        if not varies.any():
            metrics.remove("aleatoric")
    return metrics


def _steps(sizes: pd.Series) -> Array:
    """Each row's step, counting from 0. Rows whose sizes read the same share theirs."""
    if sizes.nunique() > _MOST_SIZES:
        edges = np.quantile(sizes, np.arange(1, _STEPS) / _STEPS)
        levels = np.searchsorted(edges, sizes)
    else:
        levels = sizes.map(_size_text).to_numpy(float)
    _, steps = np.unique(levels, return_inverse=True)
    return steps


def _size_text(size: float) -> str:
    """A size in two digits, though a stated one, such as an angle of 105, keeps all of its own."""
    return f"{size:g}" if size == round(size) else amount(size)


def _axis(scores: TaskScores, metric: str, values: Array) -> _Axis:
    """The axis for a metric's values: logarithmic where they differ tenfold.

    An NLL may be negative, so over a wide range it takes asinh instead.
    """
    label = metric_column(metric, scores.manifest).title
    if metric in _SHARES:
        return _Axis(Scale.around(label, np.array([0, 1]), margin=_MARGIN))
    if metric in _PARTS:
        label = "nats" if "class" in scores.task.kind else "variance"
    if describe_metric(metric).scale != "nats":
        return _Axis(Scale.around(label, values, margin=_MARGIN, log_beyond=_LOG_BEYOND))

    linear = Scale.around(label, values, margin=_MARGIN)
    if linear.high - linear.low < _ASINH_BEYOND:
        return _Axis(linear)

    scale = Scale.around(label, np.arcsinh(values), margin=_MARGIN)
    marks = {}
    for tick in _ASINH_TICKS:
        position = float(np.arcsinh(tick))
        if scale.low <= position <= scale.high:
            marks[position] = f"{tick:g}"
    return _Axis(replace(scale, marks=marks), is_asinh=True)


def _legend(scores: TaskScores, names: Names, methods: list[str], **changes: str) -> Styles:
    return {
        names.flagged(method_cell(scores, method)): method_style(scores.manifest, method, **changes)
        for method in methods
    }


def _flags_meaning(scores: TaskScores, methods: list[str]) -> list[str]:
    return flag_meanings("".join(method_cell(scores, method).flags for method in methods))


def _size_caption(scores: TaskScores, metrics: list[str], methods: list[str]) -> str:
    sentences = [
        "Means over the rows of all repeats, in steps of growing shift, each labelled with its "
        "mean size; none is the ordinary rows."
    ]
    if "epistemic" in metrics:
        sentences.append("An honest method's epistemic part keeps pace with its error.")
    if any(sets_in_turn(scores)):
        sentences.append("The steps mix different inputs, so the lines need not be smooth.")
    return " ".join([*sentences, *_flags_meaning(scores, methods)])


def _each_gap(scores: TaskScores, names: Names, name: str, gaps: list[Gap]) -> Drawing:
    """The figure of the deciding score, with one row a gap below one for the ordinary rows."""
    score = deciding_score(scores)
    methods = scores.competitors
    values = {}
    for method in methods:
        ordinary, _ = scores.estimate(score, method)
        in_gaps = [gap.mean(scores, on_set(score, name), method) for gap in gaps]
        values[method] = np.array([ordinary, *in_gaps])

    x = _axis(scores, score, np.concatenate(list(values.values())))
    labels = ["ordinary rows", *(gap.input for gap in gaps)]
    figure, axes = labelled_rows(labels, x.scale, _legend(scores, names, methods, linestyle=""))
    axes.hlines(np.arange(1, len(labels)), *x.scale.limits, color=PALE, linewidth=0.6)
    axes.axhline(1, **GUIDE_LINE)

    heights = np.linspace(0.1, 0.9, len(methods) + 2)[1:-1]  # so that equal scores all show
    for method, height in zip(methods, heights, strict=True):
        style = method_style(scores.manifest, method, linestyle="")
        axes.plot(x.position(values[method]), np.arange(len(labels)) + height, **style)

    heading = describe_metric(score).heading
    caption = f"The {heading} on the ordinary rows of all repeats, and in the {name} of each input."
    caption = " ".join([caption, *_flags_meaning(scores, methods)])
    return Drawing(f"each-{name}", f"{heading} in each {name}", caption, figure)
