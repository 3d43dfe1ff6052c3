"""Each method's draws over the truth's, where they are furthest apart."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from harness.base.arrays import Array
from harness.report.content.common.scores import TaskScores
from harness.report.content.truth.cells import verdict_words
from harness.report.content.truth.tables import ranked_methods
from harness.report.figures.common.layout import Drawing, separate_panels, shared_panels
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import GREY, INK, PALE, Style, Styles, method_style
from harness.scoring.accuracy.picture import Picture

_BINS = 36
_TAIL = 0.01  # of the draws at each end may lie outside a panel, so heavy tails do not fill it
_LARGEST = 1e100  # that an axis reaches; the span of draws that ran away could overflow
_DOT: Style = {"ls": "", "marker": "o", "ms": 2.0, "mew": 0}
_TRUE_DOTS = "#aab1b9"
_WHICH_FIT = "Of each method, a typical fit among those with its gravest verdict."


@dataclass(frozen=True)
class _Shown:
    title: str
    colour: str
    picture: Picture


def draw(scores: TaskScores) -> Iterator[Drawing]:
    shown = []
    for method in ranked_methods([scores]):
        if accuracy := scores.accuracy(method):
            title = f"{method}: {verdict_words(scores, method)}"
            colour = method_style(scores.manifest, method)["color"]
            shown.append(_Shown(title, colour, accuracy.picture))
    if not shown:
        return
    yield _worst_quantity(shown)
    if with_pairs := [each for each in shown if each.picture.pair]:
        yield _worst_pair(with_pairs)
    yield _ranks(shown)


def _worst_quantity(shown: list[_Shown]) -> Drawing:
    unmarked = Scale("", 0, 1, marks={})
    scales = [(each.title, _scale(each.picture, each.picture.worst), unmarked) for each in shown]
    legend: Styles = {
        "the truth": {"facecolor": PALE, "edgecolor": PALE},
        "the method": {"color": GREY},
    }
    figure, panels = separate_panels(scales, legend=legend)
    for axes, each, (_, x, _) in zip(panels, shown, scales, strict=True):
        edges = np.linspace(*x.limits, _BINS + 1)
        true = _shares(each.picture.reference_draws[each.picture.worst], edges)
        own = _shares(each.picture.draws[each.picture.worst], edges)
        axes.stairs(true, edges, fill=True, color=PALE)
        axes.stairs(own, edges, color=each.colour, linewidth=1.3)
        axes.set_ylim(0, 1.08 * max(true.max(), own.max()))
    caption = f"Histograms of the quantity on which each method's error is largest. {_WHICH_FIT}"
    return Drawing("worst-quantity", "The worst quantity", caption, figure)


def _worst_pair(shown: list[_Shown]) -> Drawing:
    scales = []
    for each in shown:
        across, up = each.picture.pair
        scales.append((each.title, _scale(each.picture, across), _scale(each.picture, up)))
    legend = {"grey: the truth's draws": _DOT | {"color": _TRUE_DOTS, "ms": 5}}
    figure, panels = separate_panels(scales, legend=legend)
    for axes, each in zip(panels, shown, strict=True):
        true = [each.picture.reference_draws[name] for name in each.picture.pair]
        own = [each.picture.draws[name] for name in each.picture.pair]
        axes.plot(*true, color=_TRUE_DOTS, **_DOT)
        axes.plot(*own, color=each.colour, alpha=0.5, **_DOT)
    caption = (
        "Each method's draws over the truth's, for the pair of parameters on which they differ "
        f"most. Grey that stays uncovered is posterior that the method misses. {_WHICH_FIT}"
    )
    return Drawing("worst-pair", "The worst pair", caption, figure)


def _ranks(shown: list[_Shown]) -> Drawing:
    titles = [f"{each.title}, {each.picture.worst}" for each in shown]
    across = Scale("rank in the truth", 0, 1, marks={0: "0", 0.5: "0.5", 1: "1"})
    legend: Styles = {"right draws": {"color": INK, "linewidth": 0.7}}
    figure, panels = shared_panels(titles, across, Scale("chains", 0, 1, marks={}), legend=legend)
    for axes, each in zip(panels, shown, strict=True):
        counts = each.picture.ranks
        chains, bins = counts.shape
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        even = 1 / bins
        height = 0.9 / chains / max(shares.max(), 2 * even)  # of a share of 1; rows keep a gap
        edges = np.linspace(0, 1, bins + 1)
        for chain, row in enumerate(shares):
            base = chain / chains
            axes.stairs(base + height * row, edges, baseline=base, fill=True, color=each.colour)
            axes.axhline(base + height * even, color=INK, linewidth=0.7)
    caption = (
        "Where the draws of each method's worst quantity rank among the truth's: a row of bars for "
        "each of the first chains, or one for independent draws. Right draws are level with the "
        "line. A hump is too narrow, a U too wide and a slope shifted; rows that differ have not "
        f"mixed. {_WHICH_FIT}"
    )
    return Drawing("ranks", "Rank plots", caption, figure)


def _scale(picture: Picture, name: str) -> Scale:
    ends = []
    for draws in (picture.reference_draws[name], picture.draws[name]):
        finite = np.clip(draws[np.isfinite(draws)].astype(float), -_LARGEST, _LARGEST)
        if len(finite):
            ends += list(np.quantile(finite, [_TAIL, 1 - _TAIL]))
    return Scale.around(name, np.array(ends), margin=0.12)


def _shares(draws: Array, edges: Array) -> Array:
    counts, _ = np.histogram(draws[np.isfinite(draws)], edges)
    return counts / len(draws)
