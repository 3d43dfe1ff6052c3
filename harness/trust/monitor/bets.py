"""The bets against a prediction, and what each row pays them.

The promise is "within the tolerance", and not "perfect". So each bet is priced at the largest mean
that its statistic has within the tolerance.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np
from scipy.special import ndtr, ndtri

from harness.base.arrays import Array
from harness.base.records import Record
from harness.trust.evidence.events import allowed_gap

TOO_LOW = "too low"
TOO_HIGH = "too high"
TOO_NARROW = "too narrow"
TOO_WIDE = "too wide"
OUTSIDE = "outside"

_LARGEST_SCORE = 6.0  # normal scores are clipped to this
# The edges of 4,000 cells of the normal scores, and the probability below each.
_GRID = np.linspace(-_LARGEST_SCORE, _LARGEST_SCORE, 4001)
_GRID_SHARES = np.r_[0.0, ndtr(_GRID[1:-1]), 1.0]
_GRID_MIDDLES = (_GRID[1:] + _GRID[:-1]) / 2
_NARROWEST_STEP = 1e-7  # of a CDF; a narrower one is taken as a single score
_WILDEST_ERROR = 3.0  # larger ones are clipped; in widths of the errors' central 90%
# A rare event at fair odds would make even the smallest stake a bet on a many times higher rate.
_LEAST_PRICE = 0.25

# The statistic of the normal score z on which each direction bets. Each lies in [0, 1], and grows
# with its fault. z is above 0 where the prediction was too low.
_STATISTICS: dict[str, Callable[[Array], Array]] = {
    TOO_LOW: lambda z: (2 + np.clip(z, -2, 2)) / 4,
    TOO_HIGH: lambda z: (2 - np.clip(z, -2, 2)) / 4,
    TOO_NARROW: lambda z: np.minimum(z * z, 9) / 9,
    TOO_WIDE: lambda z: 1 - np.minimum(np.abs(z), 2) / 2,
}

Kind = Literal["score", "pair", "event", "confidence", "interval", "quantile", "outside", "range"]


@dataclass(frozen=True)
class Bet(Record):
    """A bet that the prediction is off in one `direction`.

    kind: what it is placed on, which also says what its two measures are:
        score, pair: the normal score and its square.
        event, confidence, quantile: whether it happened, and its claimed probability.
        interval: whether the target lay below it, and above it.
        outside: whether the row was, for each cause.
        range: whether the target lay beyond its range, for each output.
    subject: the output, class or level that it is about. Empty where there is only one.
    weight: its share of the starting wealth, relative to the other bets.
    outputs: those that a pair is made of.
    """

    kind: Kind
    direction: str
    subject: str = ""
    weight: float = 1.0
    outputs: list[str] | None = None


@dataclass(frozen=True)
class Payout:
    """What some rows pay one bet.

    payoff: (rows,), at least -1.
    measures: (rows, any), whose means say in a finding how large the fault is.
    is_placed: (rows,), False where the row has no part in the bet.
    """

    bet: Bet
    payoff: Array
    measures: Array
    is_placed: Array

    def only_in(self, is_kept: Array) -> "Payout":
        """The same, without the rows that this mask leaves out."""
        return replace(self, is_placed=self.is_placed & is_kept)


class Scores:
    """The normal score of each target, which is standard normal for a calibrated prediction.

    A count, or a rank among draws, has no single score: it covers a step of the CDF. A statistic is
    then averaged over that step. A random place in it would only add noise, and would make the
    result depend on how the rows were batched.
    """

    def __init__(self, z: Array) -> None:
        self.z = z
        self._is_step = np.zeros(len(z), dtype=bool)
        self._below = np.empty(0)
        self._at_most = np.empty(0)

    @classmethod
    def of_steps(cls, below: Array, at_most: Array) -> "Scores":
        """Scores from the predicted probabilities `below` each target, and of `at_most` it."""
        middle = ndtri(np.clip((below + at_most) / 2, 0, 1))
        scores = cls(np.clip(middle, -_LARGEST_SCORE, _LARGEST_SCORE))
        scores._is_step = at_most - below > _NARROWEST_STEP
        scores._below = below[scores._is_step]
        scores._at_most = at_most[scores._is_step]
        return scores

    def mean_of(self, statistic: Callable[[Array], Array]) -> Array:
        """For each row, the statistic of its score, or the statistic's mean over its step."""
        values = statistic(np.clip(self.z, -_LARGEST_SCORE, _LARGEST_SCORE))
        if self._is_step.any():
            # The integral of statistic(Φ⁻¹(u)), from u = 0 up to each edge of the grid.
            by_cell = statistic(_GRID_MIDDLES) * np.diff(_GRID_SHARES)
            integral = np.r_[0.0, np.cumsum(by_cell)]
            start = np.interp(self._below, _GRID_SHARES, integral)
            end = np.interp(self._at_most, _GRID_SHARES, integral)
            values[self._is_step] = (end - start) / (self._at_most - self._below)
        return values


def score_payouts(
    bets: list[Bet], scores: Scores, tolerance: float, crowding: float = 0.0
) -> list[Payout]:
    """What the scores pay each of the bets.

    A bet pays s / m − 1, where m is the largest mean of its statistic s within the tolerance.
    `crowding` is from `tolerated_crowding`, for errors that are not normal.
    """
    measures = np.column_stack([scores.mean_of(np.copy), scores.mean_of(np.square)])  # z and z²
    payouts = []
    for bet in bets:
        price = largest_mean(bet.direction, tolerance)
        if bet.direction == TOO_WIDE:
            price = max(price, crowding)
        payoff = scores.mean_of(_STATISTICS[bet.direction]) / price - 1
        payouts.append(Payout(bet, payoff, measures, is_placed=~np.isnan(payoff)))
    return payouts


@cache
def largest_mean(direction: str, tolerance: float) -> float:
    """The largest mean of a direction's statistic, over the normal errors within the tolerance."""
    values = _STATISTICS[direction](_GRID_MIDDLES)
    edges = np.r_[-np.inf, _GRID[1:-1], np.inf]
    means = [values @ _shares_between(edges, bias, sd) for bias, sd in _extremes(tolerance)]
    return float(max(means))


def tolerated_crowding(z: Array, tolerance: float) -> float:
    """The mean of the statistic for `too wide`, for errors of this shape with the least sd allowed.

    Errors with heavy tails crowd near 0. A gate that trusts them knows that, so it is no change.
    """
    low, centre, high = np.quantile(z, [0.05, 0.5, 0.95])
    reach = _WILDEST_ERROR * (high - low)
    errors = np.clip(z - centre, -reach, reach)
    scores = errors / (errors.std() or 1.0) / (1 + tolerance)
    return float(_STATISTICS[TOO_WIDE](scores).mean())


def tolerated_shares(low: float, high: float, tolerance: float) -> tuple[float, float]:
    """The least and the largest share of targets between the quantiles at these two levels."""
    ends = ndtri(np.array([low, high]))
    shares = [_shares_between(ends, bias, sd)[0] for bias, sd in _extremes(tolerance)]
    return float(min(shares)), float(max(shares))


def _shares_between(edges: Array, bias: float, sd: float) -> Array:
    """The probability that N(bias, sd²) gives to the range between each two neighbouring edges."""
    return np.diff(ndtr((edges - bias) / sd))


def _extremes(tolerance: float) -> list[tuple[float, float]]:
    """The pairs of a bias and an sd of the scores at which a statistic can be largest."""
    sds = (1 / (1 + tolerance), 1 + tolerance)
    return [(bias, sd) for bias in (-tolerance, 0.0, tolerance) for sd in sds]


def rate_payout(bet: Bet, happened: Array, most: Array | float, measures: Array) -> Payout:
    """What rows pay a bet that something happens with a higher probability than `most`.

    The payoff is `happened` / most − 1, scaled down where `most` is small.
    """
    payoff = (happened - most) / np.maximum(most, _LEAST_PRICE)
    return Payout(bet, payoff, measures, is_placed=np.ones(len(happened), dtype=bool))


def event_payouts(
    bet: Bet, happened: Array, chance: Array, rarer_rate: float, tolerance: float
) -> list[Payout]:
    """What rows pay `bet` in both directions, on an event that was predicted with `chance`.

    `rarer_rate` is that of its less frequent outcome over all rows. As in the gate's verdicts, it
    keeps the allowed gap from vanishing where the model is sure.
    """
    rate = np.maximum(np.minimum(chance, 1 - chance), rarer_rate)
    gap = allowed_gap(tolerance, rate)
    most_for_event = np.minimum(chance + gap, 1)
    most_for_opposite = np.minimum(1 - chance + gap, 1)
    measures = np.column_stack([happened, chance])
    return [
        rate_payout(replace(bet, direction=TOO_LOW), 1.0 * happened, most_for_event, measures),
        rate_payout(replace(bet, direction=TOO_HIGH), 1.0 - happened, most_for_opposite, measures),
    ]
