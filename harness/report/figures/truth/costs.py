"""The true ESS against what it cost, in gradients and in seconds."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.axes import Axes

from harness.base.arrays import Array
from harness.base.wording import listing
from harness.report.content.common.scores import TaskScores
from harness.report.content.common.task_numbers import in_run_order
from harness.report.figures.common.layout import Drawing, separate_panels
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import DASHED, GREY, Style, Styles, method_style
from harness.scoring.accuracy.pooled import Accuracy

_MOST_PANELS = 18
_LEAST_SHOWN = 0.1  # a true ESS below this says no more than "far off"
_HOLLOW: Style = {"markerfacecolor": "white"}
_LEAST_SPAN = 10  # an axis covers at least this factor
_FEWEST_POWERS = 3  # of ten on an axis; with fewer, it needs ticks between them
_PREFIXES = ("", "k", "M", "G")


@dataclass(frozen=True)
class _Path:
    """A method's true ESS at rising costs, with its interval. The last point is the whole fit."""

    cost: Array
    true_ess: Array
    low: Array
    high: Array


def draw(tasks: list[TaskScores]) -> Iterator[Drawing]:
    yield from _drawing(
        tasks,
        _over_gradients,
        name="true-ess",
        cost="gradients",
        caption="A line follows the first draws of each chain, warm-up paid for: an unbiased "
        "sampler keeps rising, and a biased one levels off.",
    )
    yield from _drawing(
        tasks,
        _over_seconds,
        name="true-ess-by-time",
        cost="seconds",
        caption="Times are of one fit, without compilation.",
    )


def _over_gradients(accuracy: Accuracy) -> _Path | None:
    curve = accuracy.curve
    if not len(curve["evaluations"]) or not curve["evaluations"][0] > 0:
        return None
    return _Path(curve["evaluations"], curve["true_ess"], curve["low"], curve["high"])


def _over_seconds(accuracy: Accuracy) -> _Path | None:
    if not accuracy.seconds:
        return None
    whole = accuracy.true_ess
    return _Path(*np.array([[accuracy.seconds], [whole.value], [whole.low], [whole.high]]))


def _drawing(
    tasks: list[TaskScores],
    path_of: Callable[[Accuracy], _Path | None],
    *,
    name: str,
    cost: str,
    caption: str,
) -> Iterator[Drawing]:
    paths: dict[TaskScores, dict[str, _Path]] = {}
    lacking: dict[str, None] = {}
    for scores in tasks:
        for method in scores.competitors:
            accuracy = scores.accuracy(method)
            if accuracy and (path := path_of(accuracy)):
                paths.setdefault(scores, {})[method] = path
            elif accuracy:
                lacking[method] = None
    shown = list(paths)[:_MOST_PANELS]
    if not shown:
        return
    manifest = shown[0].manifest
    methods = in_run_order(manifest, {method for scores in shown for method in paths[scores]})
    legend: Styles = {method: method_style(manifest, method) for method in methods}
    legend["hollow: off the posterior"] = {"color": GREY, "marker": "o", "ls": ""} | _HOLLOW
    legend["the most that the truth resolves"] = DASHED
    scales = [(scores.short_label, *_scales(cost, scores, paths[scores])) for scores in shown]
    figure, panels = separate_panels(scales, legend=legend)
    for axes, scores in zip(panels, shown, strict=True):
        axes.axhline(_ceiling(scores), **DASHED)
        for method, path in paths[scores].items():
            _draw_path(axes, path, legend[method], is_off=scores.fits[method].is_off)
    sentences = [
        "Higher and further left is better. The marker is the whole fit, with its 90% interval.",
        caption,
        f"A true ESS under {_LEAST_SHOWN} is drawn at {_LEAST_SHOWN}.",
    ]
    if lacking:
        sentences.append(f"Left out where they report no {cost}: {listing(list(lacking))}.")
    if len(paths) > len(shown):
        sentences.append(f"Shown: the first {len(shown)} of {len(paths)} posteriors.")
    yield Drawing(name, f"True ESS against {cost}", " ".join(sentences), figure)


def _ceiling(scores: TaskScores) -> float:
    accuracies = filter(None, map(scores.accuracy, scores.competitors))
    return max(accuracy.ceiling for accuracy in accuracies)


def _scales(cost: str, scores: TaskScores, paths: dict[str, _Path]) -> tuple[Scale, Scale]:
    costs = np.concatenate([path.cost for path in paths.values()])
    heights = np.concatenate([[_ceiling(scores)], *(path.true_ess for path in paths.values())])
    return _log_scale(cost, costs), _log_scale("true ESS", np.maximum(heights, _LEAST_SHOWN))


def _log_scale(label: str, values: Array) -> Scale:
    widening = np.sqrt(max(_LEAST_SPAN * values.min() / values.max(), 1))
    ends = np.array([values.min() / widening, values.max() * widening])
    scale = Scale.around(label, ends, margin=0.07, log_beyond=1)
    powers = range(math.ceil(math.log10(scale.low)), math.floor(math.log10(scale.high)) + 1)
    if len(powers) < _FEWEST_POWERS:
        return scale
    return replace(scale, marks={10.0**power: _short(power) for power in powers})


def _short(power: int) -> str:
    """A power of ten in few letters, so that each has room for its tick: 100, 1k, 10M."""
    thousands = min(max(power // 3, 0), len(_PREFIXES) - 1)
    return f"{10.0 ** (power - 3 * thousands):g}{_PREFIXES[thousands]}"


def _draw_path(axes: Axes, path: _Path, style: Style, *, is_off: bool) -> None:
    true_ess, low, high = np.maximum([path.true_ess, path.low, path.high], _LEAST_SHOWN)
    end = path.cost[-1]
    line: Style = style | {"marker": ""}
    axes.plot(path.cost, true_ess, **line)
    axes.plot([end, end], [low[-1], high[-1]], color=style["color"], linewidth=0.8)
    marker = style | (_HOLLOW if is_off else {})
    axes.plot(end, true_ess[-1], **marker, markersize=7, zorder=3)
