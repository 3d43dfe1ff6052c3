"""Which bets each form of prediction allows, and what new rows pay them.

The bets depend on the gate alone, and a row's payoff on that row alone. A summary's views would not
do: they are chosen by the rows at hand, and break ties at random.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, pairwise

import numpy as np
from scipy.special import ndtr

from harness.base.arrays import SINGLE_PRECISION, Array, row_blocks
from harness.base.wording import exact_percent, quoted
from harness.predictives import (
    Bernoulli,
    Categorical,
    Distribution,
    Interval,
    MultivariateNormal,
    Predictive,
    Quantiles,
    Reshaped,
    ReshapedOutputs,
    Samples,
)
from harness.predictives.parts.atoms import LEAST_MASS
from harness.predictives.parts.outputs import correlation_of
from harness.predictives.parts.repairs import TargetValues
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import ScoreView
from harness.trust.monitor.bets import (
    TOO_HIGH,
    TOO_LOW,
    TOO_NARROW,
    TOO_WIDE,
    Bet,
    Payout,
    Scores,
    event_payouts,
    rate_payout,
    score_payouts,
    tolerated_crowding,
    tolerated_shares,
)

_WATCHED_LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])  # the quantiles nearest to these get bets
_MOST_OUTPUTS_FOR_ALL_PAIRS = 8  # of more, only neighbours are paired
_SIDE_BET = 0.25  # the weight of a bet on a pair, or on the value 0
_RARER_RATE_OF_ZEROS = 0.05  # stands in for the event's overall rate; see `event_payouts`
_NEGLIGIBLE_MASS = 0.02  # on the target's bounds, for a bet on a pair
_TINY = 1e-300  # keeps a division finite

# A draw ties with a target that differs only by rounding: by this share of the target's size, where
# that size counts as at most so many times the range of the draws.
_LARGEST_SIZE = 1e3


@dataclass(frozen=True, kw_only=True)
class Subjects:
    """What the gate knows of the target.

    targets: one an output.
    outputs: their names, if there are several.
    crowding: from `crowding_by_output`, or empty.
    class_rates: by position, the classes that the gate judges alone, each with the rate of its
        less frequent outcome.
    error_rate_of_top_label: the same for the event that the likeliest class is the true one.
    """

    tolerance: float
    targets: Sequence[TargetValues]
    outputs: Sequence[str]
    crowding: Sequence[float]
    class_rates: dict[int, float]
    error_rate_of_top_label: float


def crowding_by_output(summary: Summary, tolerance: float) -> list[float]:
    """Each output's `tolerated_crowding` in the evaluated rows; empty without normal scores."""
    views = [view for view in summary.views if isinstance(view, ScoreView) and not view.is_aside]
    return [tolerated_crowding(summary.points[view.z], tolerance) for view in views]


def payouts_of(predictive: Predictive, y: Array, subjects: Subjects) -> list[Payout]:
    """What these rows pay each bet that their form of prediction allows.

    `y` holds numbers, or the positions of classes. Some of several outputs may be NaN.
    """
    if isinstance(predictive, Bernoulli | Categorical):
        return _of_classes(predictive, y, subjects)
    if isinstance(predictive, Interval):
        tail = (1 - predictive.level) / 2
        return _of_interval(predictive.low, predictive.high, (tail, 1 - tail), y, subjects)
    if isinstance(predictive, Quantiles):
        return _of_quantiles(predictive, y, subjects)
    return _of_distributions(predictive, y.reshape(len(y), -1), subjects)


def _of_classes(predictive: Bernoulli | Categorical, y: Array, subjects: Subjects) -> list[Payout]:
    """The bets on the top label's confidence, and on each class that the gate judges alone."""
    p = predictive.probabilities(slice(None))
    payouts = event_payouts(
        Bet("confidence", direction="", subject="the confidence"),
        happened=p.argmax(axis=1) == y,
        chance=p.max(axis=1),
        rarer_rate=subjects.error_rate_of_top_label,
        tolerance=subjects.tolerance,
    )
    for position, rate in subjects.class_rates.items():
        name = quoted(predictive.classes[position]) if isinstance(predictive, Categorical) else "1"
        bet = Bet("event", direction="", subject=f"the probability of class {name}")
        payouts += event_payouts(bet, y == position, p[:, position], rate, subjects.tolerance)
    return payouts


def _of_interval(
    low: Array, high: Array, levels: tuple[float, float], y: Array, subjects: Subjects
) -> list[Payout]:
    """The bets that an interval misses too often, and too seldom.

    `levels` are those of its two ends. A target on an end counts in the prediction's favour.
    """
    least, most = tolerated_shares(*levels, subjects.tolerance)
    subject = f"the {exact_percent(levels[1] - levels[0])} interval"
    sides = np.column_stack([y < low, y > high])
    is_missed = sides.sum(axis=1)
    is_inside = (low < y) & (y < high)
    return [
        rate_payout(Bet("interval", TOO_NARROW, subject), is_missed, 1 - least, sides),
        rate_payout(Bet("interval", TOO_WIDE, subject), 1.0 * is_inside, most, sides),
    ]


def _of_quantiles(predictive: Quantiles, y: Array, subjects: Subjects) -> list[Payout]:
    """The bets on up to five of the levels, and on the interval between the outer two of those."""
    distances = np.abs(predictive.levels[:, None] - _WATCHED_LEVELS)
    chosen = np.unique(distances.argmin(axis=0))
    levels = predictive.levels[chosen].tolist()
    quantiles = predictive.values[:, chosen].T

    payouts = []
    if levels[0] < 0.5 < levels[-1]:
        payouts += _of_interval(quantiles[0], quantiles[-1], (levels[0], levels[-1]), y, subjects)
    for level, quantile in zip(levels, quantiles, strict=True):
        least, most = tolerated_shares(0, level, subjects.tolerance)
        subject = f"the {exact_percent(level)} quantile"
        measures = np.column_stack([y < quantile, np.full(len(y), level)])
        too_high = Bet("quantile", TOO_HIGH, subject)
        too_low = Bet("quantile", TOO_LOW, subject)
        payouts.append(rate_payout(too_high, 1.0 * (y < quantile), most, measures))
        payouts.append(rate_payout(too_low, 1.0 * (y > quantile), 1 - least, measures))
    return payouts


def _of_distributions(predictive: Predictive, y: Array, subjects: Subjects) -> list[Payout]:
    """The bets on each output's normal scores, and then on pairs. `y` is (rows, outputs)."""
    is_present = ~np.isnan(y)
    y = np.where(is_present, y, 0.0)  # any number will do, since no bet is placed on it
    payouts = []
    scores = []
    for index, marginal in enumerate(predictive.marginals()):
        name = subjects.outputs[index] if subjects.outputs else ""
        target = subjects.targets[index]
        scores.append(_scores(marginal, y[:, index], target))

        # Repairing the shape makes the scores normal, so they no longer crowd near 0.
        keeps_shape = bool(subjects.crowding) and not isinstance(marginal, Reshaped)
        crowding = subjects.crowding[index] if keeps_shape else 0.0
        directions = (TOO_LOW, TOO_HIGH, TOO_NARROW, TOO_WIDE)
        bets = [Bet("score", direction, name) for direction in directions]
        of_output = score_payouts(bets, scores[index], subjects.tolerance, crowding)
        if target.is_never_negative or target.low == 0:
            of_output += _of_zeros(marginal, y[:, index], name, subjects.tolerance)
        payouts += [payout.only_in(is_present[:, index]) for payout in of_output]
    return payouts + _of_pairs(predictive, y, is_present, scores, subjects)


def _scores(marginal: Predictive, y: Array, target: TargetValues) -> Scores:
    """The normal scores of one output's targets, with no random choice in them."""
    if isinstance(marginal, Samples):
        return _rank_among(marginal.values, y)
    z = marginal.scores(y, target, seed=0)
    if not _has_atoms(marginal):
        return Scores(z)
    lower, upper = marginal.score_range(y, z)  # in place of the random scores
    return Scores.of_steps(ndtr(lower), ndtr(upper))


def _has_atoms(marginal: Predictive) -> bool:
    """Whether single values can have a probability: counts, or the bounds of a repaired shape."""
    is_discrete = isinstance(marginal, Distribution) and marginal.univariate.is_discrete
    return is_discrete or isinstance(marginal, Reshaped)


def _mass_at(marginal: Predictive, value: float) -> Array:
    """P(Y = value). Where that is 0, both ends of the range are the score that was passed in."""
    lower, upper = marginal.score_range(np.full(len(marginal), value), np.zeros(len(marginal)))
    return ndtr(upper) - ndtr(lower)


def _rank_among(draws: Array, y: Array) -> Scores:
    """The scores of the targets' ranks among their `draws`, shape (rows, draws).

    Under calibration, y is as likely to take any one place among the draws as any other.
    """
    rounding = SINGLE_PRECISION * np.minimum(np.abs(y), _LARGEST_SIZE * np.ptp(draws, axis=1))
    below = np.sum(draws < (y - rounding)[:, None], axis=1)
    at_most = np.sum(draws <= (y + rounding)[:, None], axis=1)
    places = draws.shape[1] + 1
    return Scores.of_steps(below / places, (at_most + 1) / places)


def _of_zeros(marginal: Predictive, y: Array, output: str, tolerance: float) -> list[Payout]:
    """The bets on the probability of 0, in the rows where that is large.

    Where most counts are 0, their scores hardly move with the rate. So 0 is an event too.
    """
    is_zero = y == 0
    if isinstance(marginal, Samples):
        # With y counted as one more draw, the chance is exact however few draws there are.
        zeros = np.sum(marginal.values == 0, axis=1) + is_zero
        chance = zeros / (marginal.values.shape[1] + 1)
    elif _has_atoms(marginal):
        chance = _mass_at(marginal, 0.0)
    else:
        return []
    subject = f"the probability that {output or 'the target'} is 0"
    bet = Bet("event", direction="", subject=subject, weight=_SIDE_BET)
    payouts = event_payouts(bet, is_zero, chance, _RARER_RATE_OF_ZEROS, tolerance)
    return [payout.only_in(chance >= LEAST_MASS) for payout in payouts]


def _of_pairs(
    predictive: Predictive,
    y: Array,
    is_present: Array,
    scores: Sequence[Scores],
    subjects: Subjects,
) -> list[Payout]:
    """The bets that the sum, or the difference, of two outputs is predicted too narrowly.

    A correlation that is too low makes the sum too narrow, and one too high the difference.
    """
    outputs = range(len(scores))
    are_few = len(outputs) <= _MOST_OUTPUTS_FOR_ALL_PAIRS
    pairs = list(combinations(outputs, 2) if are_few else pairwise(outputs))
    if not pairs:
        return []
    score_of_sum: Callable[[int, int, int], Scores]
    if isinstance(predictive, Samples):
        score_of_sum = partial(_rank_of_sum, predictive.values, y)
    else:
        score_of_sum = _NormalSums(predictive, scores, subjects.targets).score

    payouts = []
    for first, second in pairs:
        names = [subjects.outputs[first], subjects.outputs[second]]
        has_both = is_present[:, first] & is_present[:, second]
        for sign, word in ((1, "sum"), (-1, "difference")):
            subject = f"the {word} of {names[0]} and {names[1]}"
            bet = Bet("pair", TOO_NARROW, subject, weight=_SIDE_BET, outputs=names)
            (payout,) = score_payouts([bet], score_of_sum(first, second, sign), subjects.tolerance)
            payouts.append(payout.only_in(has_both))
    return payouts


class _NormalSums:
    """The scores of sums and differences, for outputs whose normal scores are jointly normal."""

    def __init__(
        self, predictive: Predictive, scores: Sequence[Scores], targets: Sequence[TargetValues]
    ) -> None:
        self._z = [of_output.z for of_output in scores]
        if isinstance(predictive, MultivariateNormal):
            self._correlation = correlation_of(predictive.cov)
            return
        assert isinstance(predictive, ReshapedOutputs)
        self._correlation = predictive.correlation
        # A target on a bound has no single score. Rows where that is likely are left out, and by
        # their prediction alone, since a choice by the target would bias the rest.
        for index, (marginal, target) in enumerate(zip(predictive.outputs, targets, strict=True)):
            bounds = [bound for bound in (target.low, target.high) if bound is not None]
            on_bounds = sum(_mass_at(marginal, bound) for bound in bounds)
            self._z[index] = np.where(on_bounds > _NEGLIGIBLE_MASS, np.nan, self._z[index])

    def score(self, first: int, second: int, sign: int) -> Scores:
        """(z₁ ± z₂) / √(2 (1 ± ρ)), which is standard normal if the correlation ρ is right."""
        variance = 2 * (1 + sign * self._correlation[:, first, second])
        return Scores((self._z[first] + sign * self._z[second]) / np.sqrt(variance))


def _rank_of_sum(draws: Array, y: Array, first: int, second: int, sign: int) -> Scores:
    """The scores of the sum or the difference of two standardised outputs, among their draws'.

    `draws` is (rows, outputs, draws). y is standardised as one more draw, so its rank stays exact.
    """
    sums = np.empty((len(y), draws.shape[2] + 1))
    pair = [first, second]
    for rows in row_blocks(*sums.shape):
        pooled = np.concatenate([y[rows, pair, None], draws[rows, pair]], axis=2)
        pooled -= pooled.mean(axis=2, keepdims=True)
        pooled /= np.maximum(pooled.std(axis=2, keepdims=True), _TINY)
        sums[rows] = pooled[:, 0] + sign * pooled[:, 1]
    return _rank_among(sums[:, 1:], sums[:, 0])
