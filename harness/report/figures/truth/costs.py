"""What does an accurate answer cost, in gradients and in seconds?

A panel is one posterior. Each method's true ESS, the number of independent draws that its fit is
worth, stands against its cost, so higher and further left is better. Against gradients, a line
follows the first draws of each chain: an unbiased sampler keeps rising, and a biased one levels
off. A hollow marker is off the posterior. The dashed line is the most that the truth resolves.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.axes import Axes

from harness.base.arrays import Array
from harness.base.wording import listing
from harness.report.content.common.scores import TaskScores
from harness.report.content.common.task_numbers import in_run_order
from harness.report.figures.common.layout import Drawing, Frame, separate_panels
from harness.report.figures.common.names import Names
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


def draw(tasks: list[TaskScores], names: Names) -> Iterator[Drawing]:
    """Two figures of the tasks with a stored truth, one for each kind of cost."""
    yield from _drawing(
        tasks,
        names,
        _over_gradients,
        name="true-ess",
        cost="gradients",
        caption="A line follows the first draws of each chain, warm-up paid for: an unbiased "
        "sampler keeps rising, and a biased one levels off.",
    )
    yield from _drawing(
        tasks,
        names,
        _over_seconds,
        name="true-ess-by-time",
        cost="seconds",
        caption="Times are of one fit, without compilation.",
    )


def _over_gradients(accuracy: Accuracy) -> _Path | None:
    """The path through prefixes of the chains. None if the method counts no gradients."""
    curve = accuracy.curve
    if not len(curve["evaluations"]) or not curve["evaluations"][0] > 0:
        return None
    return _Path(curve["evaluations"], curve["true_ess"], curve["low"], curve["high"])


def _over_seconds(accuracy: Accuracy) -> _Path | None:
    """A path of one point, since only the whole fit is timed. None if it has no time."""
    if not accuracy.seconds:
        return None
    whole = accuracy.true_ess
    return _Path(
        cost=np.array([accuracy.seconds]),
        true_ess=np.array([whole.value]),
        low=np.array([whole.low]),
        high=np.array([whole.high]),
    )


def _drawing(
    tasks: list[TaskScores],
    names: Names,
    path_of: Callable[[Accuracy], _Path | None],
    *,
    name: str,
    cost: str,
    caption: str,
) -> Iterator[Drawing]:
    """The figure for one kind of cost, unless no method reports it."""
    paths, lacking = _paths(tasks, path_of)
    shown = list(paths)[:_MOST_PANELS]
    if not shown:
        return

    manifest = shown[0].manifest
    methods = in_run_order(manifest, {method for scores in shown for method in paths[scores]})
    legend: Styles = {names.of(method): method_style(manifest, method) for method in methods}
    legend["hollow: off the posterior"] = {"color": GREY, "marker": "o", "ls": ""} | _HOLLOW
    legend["the most that the truth resolves"] = DASHED
    frames = [_frame(names.short(scores), cost, scores, paths[scores]) for scores in shown]
    figure, panels = separate_panels(frames, legend=legend)

    for axes, scores in zip(panels, shown, strict=True):
        axes.axhline(_ceiling(scores), **DASHED)
        for method, path in paths[scores].items():
            _draw_path(
                axes, path, method_style(manifest, method), is_off=scores.fits[method].is_off
            )

    sentences = [
        "Higher and further left is better. The marker is the whole fit, with its 90% interval.",
        caption,
        f"A true ESS under {_LEAST_SHOWN} is drawn at {_LEAST_SHOWN}.",
    ]
    if lacking:
        left_out = listing([names.of(method) for method in lacking])
        sentences.append(f"Left out where they report no {cost}: {left_out}.")
    if len(paths) > len(shown):
        sentences.append(f"Shown: the first {len(shown)} of {len(paths)} posteriors.")
    yield Drawing(name, f"True ESS against {cost}", " ".join(sentences), figure)


def _paths(
    tasks: list[TaskScores], path_of: Callable[[Accuracy], _Path | None]
) -> tuple[dict[TaskScores, dict[str, _Path]], list[str]]:
    """The paths by task and method, and the methods that lack this cost on some task."""
    paths: dict[TaskScores, dict[str, _Path]] = {}
    lacking = []
    for scores in tasks:
        for method in scores.competitors:
            accuracy = scores.accuracy(method)
            if accuracy is None:
                continue
            if path := path_of(accuracy):
                paths.setdefault(scores, {})[method] = path
            elif method not in lacking:
                lacking.append(method)
    return paths, lacking


def _ceiling(scores: TaskScores) -> float:
    """The largest true ESS that the task's stored truth can show."""
    accuracies = [scores.accuracy(method) for method in scores.competitors]
    return max(accuracy.ceiling for accuracy in accuracies if accuracy)


def _frame(title: str, cost: str, scores: TaskScores, paths: dict[str, _Path]) -> Frame:
    costs = np.concatenate([path.cost for path in paths.values()])
    heights = np.concatenate([path.true_ess for path in paths.values()])
    heights = np.maximum(np.append(heights, _ceiling(scores)), _LEAST_SHOWN)
    return Frame(title, _log_scale(cost, costs), _log_scale("true ESS", heights))


def _log_scale(label: str, values: Array) -> Scale:
    """A logarithmic scale around the values, marked at the powers of ten where it has enough."""
    widening = np.sqrt(max(_LEAST_SPAN * values.min() / values.max(), 1))
    ends = np.array([values.min() / widening, values.max() * widening])
    scale = Scale.around(label, ends, margin=0.07, log_beyond=1)

    lowest_power = math.ceil(math.log10(scale.low))
    highest_power = math.floor(math.log10(scale.high))
    powers = range(lowest_power, highest_power + 1)
    if len(powers) < _FEWEST_POWERS:
        return scale
    return replace(scale, marks={10.0**power: _power_label(power) for power in powers})


def _power_label(power: int) -> str:
    """A power of ten in few letters, so that each has room for its tick: 100, 1k, 10M."""
    thousands = min(max(power // 3, 0), len(_PREFIXES) - 1)
    return f"{10.0 ** (power - 3 * thousands):g}{_PREFIXES[thousands]}"


def _draw_path(axes: Axes, path: _Path, style: Style, *, is_off: bool) -> None:
    """Draw a method's line, with a marker and an interval at its end."""
    true_ess, low, high = np.maximum([path.true_ess, path.low, path.high], _LEAST_SHOWN)
    line_style: Style = style | {"marker": ""}
    axes.plot(path.cost, true_ess, **line_style)

    whole_cost = path.cost[-1]
    axes.plot([whole_cost, whole_cost], [low[-1], high[-1]], color=style["color"], linewidth=0.8)
    marker_style = style | _HOLLOW if is_off else style
    axes.plot(whole_cost, true_ess[-1], **marker_style, markersize=7, zorder=3)
