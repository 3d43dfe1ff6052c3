"""In what way does a method miss the true posterior?

Three figures have a panel for each method, and show it where it is furthest from the truth:

- The worst quantity: the method's histogram as a line, over the truth's in grey.
- The worst pair: its draws over the truth's. Grey that stays uncovered is posterior that it misses.
- Rank plots: where its draws rank among the truth's, chain by chain. Level bars are right. A hump
  is too narrow, a U too wide and a slope shifted; chains that differ have not mixed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.axes import Axes

from harness.base.arrays import Array
from harness.report.content.common.scores import TaskScores
from harness.report.content.truth.cells import verdict_words
from harness.report.content.truth.tables import ranked_methods
from harness.report.figures.common.layout import Drawing, Frame, separate_panels, shared_panels
from harness.report.figures.common.names import Names
from harness.report.figures.common.scales import Scale
from harness.report.figures.common.style import GREY, INK, PALE, Style, Styles, method_style
from harness.scoring.accuracy.picture import Picture
from harness.scoring.accuracy.verdicts import ACCURATE

_BINS = 36
_TAIL = 0.01  # of the draws at each end may lie outside a panel, so heavy tails do not fill it
_LARGEST = 1e100  # that an axis reaches; the span of draws that ran away could overflow
_DOT: Style = {"ls": "", "marker": "o", "ms": 2.0, "mew": 0}
_TRUE_DOT_COLOUR = "#aab1b9"
_EVEN_LINE: Style = {"color": INK, "linewidth": 0.7}
_ROW_FILL = 0.9  # of a chain's row, that its bars may take; the rest is a gap
_WHICH_FIT = "Of each method, a typical fit among those with its gravest verdict."


@dataclass(frozen=True)
class _Fit:
    """The one fit of a method that is pictured, with the title and the colour of its panels."""

    title: str
    colour: str
    picture: Picture
    is_accurate: bool


def draw(scores: TaskScores, names: Names) -> Iterator[Drawing]:
    """The three figures, for a task with a stored truth. One parameter alone gives no pair."""
    if fits := _pictured_fits(scores, names):
        yield _worst_quantity(fits)
        yield from _worst_pair(fits)
        yield _ranks(fits)


def draw_briefly(scores: TaskScores, names: Names) -> Iterator[Drawing]:
    """The figure that shows most: the worst pair, if there is a pair.

    Accurate draws all look like the truth's, so the best method stands for them.
    """
    all_fits = _pictured_fits(scores, names)
    if not all_fits:
        return
    best, *others = all_fits
    fits = [best, *(fit for fit in others if not fit.is_accurate)]
    drawing = next(_worst_pair(fits), None) or _worst_quantity(fits)
    if len(fits) < len(all_fits):
        caption = f"{drawing.caption} Of the accurate methods, only the best is shown."
        drawing = replace(drawing, caption=caption)
    yield drawing


def _pictured_fits(scores: TaskScores, names: Names) -> list[_Fit]:
    """One fit of each method that was judged, the best method first."""
    fits = []
    for method in ranked_methods([scores]):
        if accuracy := scores.accuracy(method):
            title = f"{names.of(method)}: {verdict_words(scores, method)}"
            colour = method_style(scores.manifest, method)["color"]
            is_accurate = scores.fits[method].verdict == ACCURATE
            fits.append(_Fit(title, colour, accuracy.picture, is_accurate))
    return fits


def _worst_quantity(fits: list[_Fit]) -> Drawing:
    unmarked = Scale("", 0, 1, marks={})
    frames = [Frame(fit.title, _scale(fit.picture, fit.picture.worst), unmarked) for fit in fits]
    legend: Styles = {
        "the truth": {"facecolor": PALE, "edgecolor": PALE},
        "the method": {"color": GREY},
    }
    figure, panels = separate_panels(frames, legend=legend)

    for axes, fit, frame in zip(panels, fits, frames, strict=True):
        picture = fit.picture
        edges = np.linspace(frame.x.low, frame.x.high, _BINS + 1)
        true_shares = _shares(picture.reference_draws[picture.worst], edges)
        method_shares = _shares(picture.draws[picture.worst], edges)
        axes.stairs(true_shares, edges, fill=True, color=PALE)
        axes.stairs(method_shares, edges, color=fit.colour, linewidth=1.3)
        axes.set_ylim(0, 1.08 * max(true_shares.max(), method_shares.max()))

    caption = f"Histograms of the quantity on which each method's error is largest. {_WHICH_FIT}"
    return Drawing("worst-quantity", "The worst quantity", caption, figure)


def _worst_pair(fits: list[_Fit]) -> Iterator[Drawing]:
    fits = [fit for fit in fits if fit.picture.pair]
    if not fits:
        return
    frames = []
    for fit in fits:
        across, up = fit.picture.pair
        frames.append(Frame(fit.title, _scale(fit.picture, across), _scale(fit.picture, up)))
    legend = {"grey: the truth's draws": _DOT | {"color": _TRUE_DOT_COLOUR, "ms": 5}}
    figure, panels = separate_panels(frames, legend=legend)

    for axes, fit in zip(panels, fits, strict=True):
        across, up = fit.picture.pair
        true_draws = fit.picture.reference_draws
        method_draws = fit.picture.draws
        axes.plot(true_draws[across], true_draws[up], color=_TRUE_DOT_COLOUR, **_DOT)
        axes.plot(method_draws[across], method_draws[up], color=fit.colour, alpha=0.5, **_DOT)

    caption = (
        "Each method's draws over the truth's, for the pair of parameters on which they differ "
        f"most. Grey that stays uncovered is posterior that the method misses. {_WHICH_FIT}"
    )
    yield Drawing("worst-pair", "The worst pair", caption, figure)


def _ranks(fits: list[_Fit]) -> Drawing:
    titles = [f"{fit.title}, {fit.picture.worst}" for fit in fits]
    x = Scale("rank in the truth", 0, 1, marks={0: "0", 0.5: "0.5", 1: "1"})
    y = Scale("chains", 0, 1, marks={})
    figure, panels = shared_panels(titles, x, y, legend={"right draws": _EVEN_LINE})
    for axes, fit in zip(panels, fits, strict=True):
        _draw_rank_rows(axes, fit.picture.ranks, fit.colour)

    caption = (
        "Where the draws of each method's worst quantity rank among the truth's: a row of bars for "
        "each of the first chains, or one for independent draws. Right draws are level with the "
        "line. A hump is too narrow, a U too wide and a slope shifted; rows that differ have not "
        f"mixed. {_WHICH_FIT}"
    )
    return Drawing("ranks", "Rank plots", caption, figure)


def _draw_rank_rows(axes: Axes, counts: Array, colour: str) -> None:
    """Stack one histogram a chain in the unit square. `counts` has shape (chains, bins)."""
    n_chains, n_bins = counts.shape
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    even_share = 1 / n_bins
    unit_height = _ROW_FILL / n_chains / max(shares.max(), 2 * even_share)  # of a share of 1
    edges = np.linspace(0, 1, n_bins + 1)
    for chain, row in enumerate(shares):
        base = chain / n_chains
        axes.stairs(base + unit_height * row, edges, baseline=base, fill=True, color=colour)
        axes.axhline(base + unit_height * even_share, **_EVEN_LINE)


def _scale(picture: Picture, name: str) -> Scale:
    """An axis for one quantity, which spans the bulk of the truth's draws and of the method's."""
    return quantity_scale(name, [picture.reference_draws[name], picture.draws[name]])


def quantity_scale(name: str, samples: list[Array]) -> Scale:
    """An axis that spans the bulk of each sample of draws."""
    ends = []
    for draws in samples:
        finite = np.clip(draws[np.isfinite(draws)].astype(float), -_LARGEST, _LARGEST)
        if len(finite):
            ends += list(np.quantile(finite, [_TAIL, 1 - _TAIL]))
    return Scale.around(name, np.array(ends), margin=0.12)


def _shares(draws: Array, edges: Array) -> Array:
    """The share of all draws that falls in each bin."""
    counts, _ = np.histogram(draws[np.isfinite(draws)], edges)
    return counts / len(draws)
