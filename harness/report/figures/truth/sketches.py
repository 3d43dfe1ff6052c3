"""Small pictures of true posteriors, which head the columns of a grid."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from harness.base.arrays import Array
from harness.report.content.common.scores import TaskScores
from harness.report.content.truth.tables import ranked_methods
from harness.report.figures.common.style import INK, Style
from harness.report.figures.truth.draws import quantity_scale
from harness.scoring.accuracy.picture import Picture

_HEIGHT = 0.85  # inches
_WIDTH = 0.62  # of a column
_GAP = 0.08  # of its height, below a sketch
_DOT: Style = {"ls": "", "marker": "o", "ms": 1.5, "mew": 0, "color": INK, "alpha": 0.45}
_BINS = 30
_STRONG_CORRELATION = 0.5


def telling_picture(scores: TaskScores) -> Picture | None:
    """Of the methods' pictures, one whose pair of quantities shows what is hard about the task.

    That is a strongly correlated pair, or else the one on which the last method misses most.
    """
    accuracies = map(scores.accuracy, ranked_methods([scores]))
    pictures = [accuracy.picture for accuracy in accuracies if accuracy]
    if not pictures:
        return None
    most_correlated = max(pictures, key=_correlation)
    return most_correlated if _correlation(most_correlated) > _STRONG_CORRELATION else pictures[-1]


def _correlation(picture: Picture) -> float:
    """The size of the true correlation of its pair. 0 if it has no pair, or a constant in it."""
    if not picture.pair:
        return 0.0
    with np.errstate(all="ignore"):
        correlations = np.corrcoef([picture.reference_draws[name] for name in picture.pair])
    return float(np.nan_to_num(abs(correlations[0, 1])))


def add_sketches(figure: Figure, axes: Axes, pictures: list[Picture | None]) -> None:
    """Make room between the columns' names and the grid, and sketch each posterior there."""
    n_rows, _ = axes.get_ylim()
    rows_an_inch = n_rows / (axes.get_position().height * figure.get_figheight())
    height = _HEIGHT * rows_an_inch
    axes.set_ylim(n_rows, -height)
    figure.set_figheight(figure.get_figheight() + _HEIGHT)

    for column, picture in enumerate(pictures):
        if picture:
            across, up = _sketch(picture)
            x = column + 0.5 + _WIDTH * (across - 0.5)
            axes.plot(x, -height * (_GAP + (1 - _GAP) * up), scalex=False, scaley=False, **_DOT)


def _sketch(picture: Picture) -> Array:
    """The truth's draws of two quantities, within the unit square. Shape (2, draws).

    A single quantity is piled up, as in a histogram.
    """
    shares = []
    for name in picture.pair or [picture.worst]:
        scale = quantity_scale(name, [picture.reference_draws[name]])
        shares.append((picture.reference_draws[name] - scale.low) / (scale.high - scale.low))
    is_inside = np.all([(share >= 0) & (share <= 1) for share in shares], axis=0)
    shares = [share[is_inside] for share in shares]
    if len(shares) == 1:
        bins = np.sort((shares[0] * _BINS).astype(int))
        heights = 1 + np.arange(len(bins)) - np.searchsorted(bins, bins)
        shares = [(bins + 0.5) / _BINS, heights / heights.max(initial=1)]
    return np.array(shares)
