"""Where each method stands on one metric: best, tied with the best, worse, or undecided."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtr, stdtrit
from scipy.stats import false_discovery_control

from harness.base.arrays import Array
from harness.base.settings import Settings
from harness.results.row_scores import RowScores
from harness.scoring.paired import paired
from harness.scoring.registry import Metric
from harness.stats.shown_dependence import shown_ties

Place = Literal["best", "tied", "undecided", "worse"]

# A t-test needs the spread of the differences, and two repeats hardly estimate it.
MIN_REPEATS = 3
_ROUNDING = 1e-4  # of the margin: methods that compute the same thing in two ways are equal
_LEAST_LOGGED = 1e-9
# A distance up to this multiple of its expected noise is taken for noise. That leaves room for
# the chance in the distance, and in the estimate of its noise.
_NOISE_FACTOR = 2
_LEAST_REAL_PART = 0.1  # of a distance that is beyond the noise, in its luckiest repeat
_ROUND_REPEATS = np.array([5, 10, 15, 20, 30, 50, 100, 200, 500, 1000])


@dataclass(frozen=True)
class Standing:
    """`p_value` is that of being worse than some other method, corrected; NaN without a test.

    won: the repeats in which it beat the best.
    needed: about how many repeats would decide it, if the estimates hold. Infinite if none would.
    """

    place: Place
    p_value: float = math.nan
    won: int | None = None
    needed: float = math.nan

    @property
    def is_tested(self) -> bool:
        return not math.isnan(self.p_value)


def mean_and_error(values: Array) -> tuple[float, float]:
    """The mean and its standard error. NaN stands for a repeat without a value."""
    values = values[~np.isnan(values)]
    with np.errstate(invalid="ignore", over="ignore"):
        mean = float(values.mean()) if len(values) else np.nan
        if len(values) < 2 or not np.isfinite(mean):
            return mean, np.nan
        return mean, float(values.std(ddof=1) / np.sqrt(len(values)))


def losses_of(values: Array, metric: Metric, level: float) -> Array:
    """Lower is better. Errors on both sides of an ideal must not cancel over the repeats."""
    with np.errstate(divide="ignore"):
        if metric.goal == "one":
            return np.abs(np.log(values))
    if metric.goal == "level":
        side = np.sign(np.nansum(values - level, axis=1, keepdims=True))
        return (values - level) * side if metric.is_coarse else np.abs(values - level)
    scaled = np.log(np.maximum(values, _LEAST_LOGGED)) if metric.scale == "log" else values
    return -scaled if metric.goal == "higher" else scaled


class _Pairs:
    """For each pair of rows, the first one's loss minus the second's, on the repeats of both.

    `overlap` is n_test / n_train where training sets overlap (Nadeau and Bengio, 2003), else 0.
    """

    def __init__(self, first: Array, second: Array, overlap: float) -> None:
        differences = first[:, None] - second[None]
        self._overlap = overlap
        self.n, self.won = (~np.isnan(differences)).sum(axis=-1), (differences < 0).sum(axis=-1)
        with np.errstate(all="ignore"):
            self.gap = np.nansum(differences, axis=-1) / self.n
            self.sd = np.sqrt(
                np.nansum((differences - self.gap[..., None]) ** 2, -1) / (self.n - 1)
            )
        self.is_tested = (self.n >= MIN_REPEATS) & ~np.eye(len(first), dtype=bool)

    def error(self, repeats: Array) -> Array:
        return np.maximum(self.sd, 1e-300) * np.sqrt(1 / np.maximum(repeats, 1) + self._overlap)

    def p_above(self, excess: Array) -> Array:
        """One-sided, that a mean of the differences is above 0. NaN for a pair without a test."""
        with np.errstate(all="ignore"):
            return np.where(self.is_tested, stdtr(self.n - 1, -excess / self.error(self.n)), np.nan)


def is_within_noise(distances: Array, noise: float) -> bool:
    """Whether draws alone can explain one method's distances, where they give about `noise`."""
    return noise > 0 and mean_and_error(distances)[0] <= _NOISE_FACTOR * noise


def compare(
    values: Array,
    metric: Metric,
    *,
    level: float,
    overlap: float,
    error_rate: float,
    noise: Array | None = None,
) -> list[Standing]:
    """One standing for each row of `values`, which is (methods, repeats) with NaN for a gap.

    `noise` holds, for a distance, what each method's would be by the chance of draws alone.
    """
    noise = np.zeros(len(values)) if noise is None else noise
    losses = losses_of(values, metric, level)
    is_finite = np.asarray(~np.isinf(losses).any(axis=1))
    if not is_finite.any():
        return [Standing("undecided")] * len(values)
    # A method is worse only if it still is with its noise taken off.
    real_parts = np.maximum(values - noise[:, None], _LEAST_REAL_PART * values)
    real_losses = losses_of(real_parts, metric, level) if noise.any() else losses
    finite = iter(
        _compare_finite(losses[is_finite], real_losses[is_finite], metric, overlap, error_rate)
    )
    standings = [next(finite) if each else Standing("worse") for each in is_finite]
    return _without_noise(standings, list(map(is_within_noise, values, noise)))


def _without_noise(standings: list[Standing], is_noise: list[bool]) -> list[Standing]:
    """Noise takes no standing, and no method is tied with a lead that is noise."""
    pairs = list(zip(standings, is_noise, strict=True))
    has_best = any(standing.place == "best" and not noisy for standing, noisy in pairs)
    kept = []
    for standing, noisy in pairs:
        if noisy:
            kept.append(Standing("undecided"))
        elif standing.place == "tied" and not has_best:
            kept.append(Standing("undecided", standing.p_value))
        else:
            kept.append(standing)
    return kept


def _compare_finite(
    losses: Array, real_losses: Array, metric: Metric, overlap: float, rate: float
) -> list[Standing]:
    pairs = _Pairs(losses, losses, overlap)
    rivals = max(len(losses) - 1, 1)
    # A method that lacks repeats may lack the hard ones, so it is neither the best nor tied.
    lacking = np.isnan(losses).sum(axis=1)
    is_whole = lacking == lacking.min()
    best, *challengers = np.flatnonzero(is_whole)
    for challenger in challengers:
        best = challenger if pairs.gap[challenger, best] < 0 else best
    margin = metric.margin(abs(float(np.nanmean(losses[best]))))
    is_equal = np.abs(pairs.gap) <= _ROUNDING * margin

    # Any rival can show a method to be worse, since the best may be too erratic to do so itself.
    real = _Pairs(real_losses, losses, overlap)
    least = np.fmin.reduce(real.p_above(np.where(is_equal, 0, real.gap)), axis=1)
    p_worse = _corrected(np.minimum(least * rivals, 1))
    within = np.where(is_equal & pairs.is_tested, 0, pairs.p_above(margin - pairs.gap))
    p_tied = _corrected(within[:, best])

    def place(row: int) -> Place:
        if is_whole[row] and is_equal[row, best]:
            return "best"
        if is_whole[row] and p_tied[row] <= rate:
            return "tied"
        return "worse" if p_worse[row] <= rate else "undecided"

    def needed(row: int) -> float:
        """The repeats at which the gap to the best, as it stands, would pass one of the tests."""
        gap, repeats = pairs.gap[row, best], _ROUND_REPEATS[pairs.n[row, best] < _ROUND_REPEATS]
        for count in repeats.tolist() if pairs.n[row, best] > 1 else ():
            reach = (
                stdtrit(count - 1, [1 - rate / rivals, 1 - rate]) * pairs.error(count)[row, best]
            )
            if gap > reach[0] or margin - gap > reach[1]:
                return count
        return math.inf

    return [
        Standing(
            place(row),
            float(p),
            int(pairs.won[row, best]),
            needed(row) if place(row) == "undecided" else math.nan,
        )
        for row, p in enumerate(p_worse)
    ]


def _corrected(p: Array) -> Array:
    """By Benjamini and Hochberg, across the methods that have a test."""
    corrected, is_tested = p.copy(), ~np.isnan(p)
    corrected[is_tested] = false_discovery_control(p[is_tested]) if is_tested.any() else []
    return corrected


def compare_by_row(
    values: list[Array], metric: Metric, rows: RowScores, settings: Settings
) -> list[Standing]:
    """Of models on the same `rows`, from each row's term of the metric. Each meets the best."""
    losses = losses_of(np.mean(values, axis=1)[:, None], metric, settings.level)[:, 0]
    best = int(losses.argmin())
    if np.isinf(values[best]).any():
        return [Standing("undecided")] * len(values)
    places: dict[str, Place] = {"worse": "worse", "tied": "tied"}
    standings = []
    for loss, own in zip(losses, values, strict=True):
        if np.isinf(own).any():
            standings.append(Standing("worse"))
            continue
        # As in `compare`, the differences may show an id or a date to tie the rows.
        ties = shown_ties(rows.dependence, rows.markers, [own - values[best]], settings.error_rate)
        (test,) = paired(metric, values[best], own, ties.dependence, settings.level)
        p_value = min(test.p_value * (len(values) - 1), 1.0)  # any other might have been the best
        place = places.get(test.verdict(settings.error_rate, p_value), "undecided")
        standings.append(Standing("best" if loss == losses[best] else place, p_value))
    return standings
