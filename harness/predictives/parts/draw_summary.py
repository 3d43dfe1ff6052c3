"""The summary of draws of one output, in which y is judged by its rank among them."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from harness.base.arrays import Array, evenly_spaced, row_blocks
from harness.base.errors import InputError
from harness.predictives.parts.atoms import atom_points, with_atoms
from harness.predictives.parts.distances import CompactQuantiles
from harness.predictives.parts.draw_mistakes import doubts_about
from harness.predictives.parts.draws import at_position, crps_of_draws, sorted_draws
from harness.predictives.parts.jitter import rank_jitter
from harness.predictives.parts.summary import Summary, summary_of_scores
from harness.predictives.parts.views import Points, blank_points

# Ties and mistakes are looked for in so many of the values, and in no fewer rows than this.
_VALUES_INSPECTED = 100_000
_FEWEST_ROWS_INSPECTED = 50
_MANY_TIES = 0.01  # if a larger share of sorted draws equal the next one, atoms are looked for

# A y is tied with a draw that lies within a few roundings in single precision of it, unless that
# is more than this share of the draws' range.
_RELATIVE_ROUNDING = 4 * np.finfo(np.float32).eps.item()
_WIDEST_TIE = 1e-3

# Pooled moments are rounded to this share of their sd over the rows, plus that of the mean sd.
_STEP_IN_OWN_SDS = 1e-5
_STEP_IN_PREDICTED_SDS = 1e-9
_CLEARLY_VARYING = 5  # times the Monte Carlo variance of the draws' mean


def summary_of_draws(
    values: Array, y: Array, level: float, seed: int, for_distances: bool
) -> Summary:
    """The summary of `values` of shape (points, draws). The rest is as for `summarise`."""
    count = values.shape[1]
    has_ties = _has_many_ties(_some_rows(values))
    jitter = rank_jitter(len(y), seed)
    rounding = rounding_of(y)
    # A further draw falls below the k-th of m with probability k / (m + 1).
    tail = (1 - level) / 2
    low_position = tail * (count + 1) - 1
    high_position = (1 - tail) * (count + 1) - 1

    points = blank_points(len(y))
    atoms = blank_points(len(y))
    compact = CompactQuantiles.blank(len(y)) if for_distances else None
    for rows in row_blocks(*values.shape):
        draws = sorted_draws(values[rows])
        target = tied_despite_rounding(y[rows], draws, rounding[rows])
        below = (draws < target[:, None]).sum(axis=1)
        tied = (draws == target[:, None]).sum(axis=1)
        has_spread = draws[:, 0] < draws[:, -1]  # rounding may give equal draws an sd above 0

        points["mean"][rows] = draws.mean(axis=1)
        points["sd"][rows] = draws.std(axis=1, ddof=1) * has_spread
        points["low"][rows] = at_position(draws, low_position)
        points["high"][rows] = at_position(draws, high_position)
        points["z"][rows] = ndtri((below + jitter[rows] * (tied + 1)) / (count + 1))
        points["crps"][rows] = crps_of_draws(draws, y[rows], fair=True)
        if compact is not None:
            compact.fill(rows, draws)
        if has_ties:
            for name, array in atom_points(draws, target, jitter[rows]).items():
                atoms[name][rows] = array
    if not points["sd"].any():
        raise InputError(
            "In every row all draws are equal, so their sd is 0. Draws must describe y, "
            "observation noise included."
        )

    points["draws"] = np.full(len(y), count)
    axes, axis_points = _axes(y, points["mean"], points["sd"], count)
    summary = summary_of_scores(points | axis_points, level, compact)
    notes = doubts_about(_some_rows(values), points=len(values))
    summary = replace(summary, axes=axes, notes=notes)
    return with_atoms(summary, atoms) if has_ties else summary


def rounding_of(y: Array) -> Array:
    """How far single precision may have moved each y, by its own size and that of all targets."""
    return _RELATIVE_ROUNDING * (np.abs(y) + np.abs(y).mean() + y.std())


def tied_despite_rounding(y: Array, draws: Array, rounding: Array) -> Array:
    """y, moved onto the nearest of its sorted draws where only `rounding` can have parted them."""
    rows = np.arange(len(y))
    after = np.minimum((draws < y[:, None]).sum(axis=1), draws.shape[1] - 1)
    lower = draws[rows, np.maximum(after - 1, 0)]
    upper = draws[rows, after]
    nearest = np.where(y - lower < upper - y, lower, upper)

    spread = draws[:, -1] - draws[:, 0]
    reach = np.where(spread > 0, np.minimum(rounding, _WIDEST_TIE * spread), rounding)
    return np.where(np.abs(nearest - y) <= reach, nearest, y)


def pooled_moments(y: Array, mean: Array, sd: Array, count: int) -> tuple[Array, Array]:
    """The `mean` and `sd` of `count` draws, with y counted as one more.

    The rank of y is independent of these. Otherwise draws that happen to lie close together would
    make it look extreme.
    """
    pull = (y - mean) / (count + 1)
    pooled_mean = mean + pull
    pooled_sd = np.sqrt(sd**2 * (1 - 1 / count) + pull**2 * (count + 1))

    # Rows of counts share values, and rounding errors would tell which of them was y.
    def coarse(values: Array) -> Array:
        step = _STEP_IN_OWN_SDS * values.std() + _STEP_IN_PREDICTED_SDS * sd.mean()
        return np.rint(values / step) * step

    return coarse(pooled_mean), coarse(pooled_sd)


def _axes(y: Array, mean: Array, sd: Array, count: int) -> tuple[dict[str, str], Points]:
    """A summary's `axes`, and the arrays that they name.

    They are the pooled mean and sd, where these vary between rows by clearly more than chance.
    """
    pooled_mean, pooled_sd = pooled_moments(y, mean, sd, count)
    monte_carlo_variance = np.mean(sd**2) / count
    axes = {}
    points = {}
    for name, values, pooled in (("mean", mean, pooled_mean), ("sd", sd, pooled_sd)):
        if values.var() > _CLEARLY_VARYING * monte_carlo_variance:
            axes[f"predicted {name}"] = f"pooled_{name}"
            points[f"pooled_{name}"] = pooled
    return axes, points


def _some_rows(values: Array) -> Array:
    """Evenly spaced rows, few enough to inspect quickly."""
    most = max(_FEWEST_ROWS_INSPECTED, _VALUES_INSPECTED // values.shape[1])
    return values[evenly_spaced(len(values), most)].astype(float)


def _has_many_ties(draws: Array) -> bool:
    steps = np.diff(np.sort(draws, axis=1), axis=1)
    return bool(np.mean(steps == 0) > _MANY_TIES)
