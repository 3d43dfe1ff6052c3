"""Notice that neighbouring rows of a stream pay alike.

A gate knows the dependence of the rows that it was made from. But those are often a shuffled
sample, and show none, while the stream comes in the order of time.

A change of the world also makes neighbours alike, and must not be excused. So dependence counts
only once it is shown in many rounds, by two signs to which no single round can add much.
The result is the *inflation*: how many rows count as one.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from harness.base.arrays import Array
from harness.base.records import Record
from harness.trust.monitor.rounds import ROUND, Rounds

MARGIN = 2.0  # see `with_margin`
_SHOWN_AT = 3.0  # standard errors
_LARGEST_JUMP = 5.0  # caps what one round adds to that sign
_SD_OF_JUMPS = 1.5  # between independent rounds, whose jumps have a mean of about 1
_WARY_ROUNDS = 5  # so few cannot show dependence, so they are taken to have some
_LARGEST_INFLATION = 500.0
_TINY = 1e-12  # a variance that counts as none


def with_margin(inflation: Array | float) -> Array | float:
    """An estimated inflation with its excess counted twice, as it is often a quarter too low."""
    return 1 + MARGIN * (inflation - 1)


class _Means(NamedTuple):
    """Five numbers that describe a round, or their means over all complete rounds.

    mean, square_of_mean, mean_square: of its payoffs.
    square_step: the mean squared step from one of its payoffs to the next.
    square_jump: the squared step from the last round's mean to its own.
    """

    mean: Array
    square_of_mean: Array
    mean_square: Array
    square_step: Array
    square_jump: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class SerialDependence(Record):
    """Running sums over the payoffs. The last axis of each array runs over the bets.

    open_sums: of the payoffs, their squares and their squared steps, in the round that is open.
    totals: the sums behind `_Means`.
    signs: the sums of the two signs of dependence.
    last_payoff: that of the latest row.
    last_mean, last_variance: of the payoffs in the last complete round.
    inflation: how many rows counted as one after the last complete round.
    """

    open_sums: Array
    totals: Array
    signs: Array
    last_payoff: Array
    last_mean: Array
    last_variance: Array
    inflation: Array

    @classmethod
    def empty(cls, bets: int) -> Self:
        return cls(
            open_sums=np.zeros((3, bets)),
            totals=np.zeros((len(_Means._fields), bets)),
            signs=np.zeros((2, bets)),
            last_payoff=np.zeros(bets),
            last_mean=np.zeros(bets),
            last_variance=np.zeros(bets),
            inflation=np.ones(bets),
        )

    def after(self, payoffs: Array, rounds: Rounds) -> tuple["SerialDependence", Array]:
        """The new sums, and the inflation before and after each complete round, (rounds + 1, bets).

        `payoffs` has shape (rows, bets).
        """
        # (rounds + 1, 3, bets), of which the last round stays open.
        sums = self._sums_by_round(payoffs, rounds)
        sum_of_payoffs, sum_of_squares, sum_of_square_steps = sums[:-1].swapaxes(0, 1)
        count = rounds.numbers[:, None] + 1  # of the complete rounds so far

        # Arrays that begin with a value from before this batch are one longer than the others.
        round_means = np.vstack([self.last_mean, sum_of_payoffs / ROUND])
        by_round = _Means(
            mean=round_means[1:],
            square_of_mean=round_means[1:] ** 2,
            mean_square=sum_of_squares / ROUND,
            square_step=sum_of_square_steps / (ROUND - 1),
            square_jump=np.where(count > 1, np.diff(round_means, axis=0) ** 2, 0.0),
        )
        scatter = by_round.mean_square - by_round.square_of_mean
        variances = np.vstack([self.last_variance, scatter * ROUND / (ROUND - 1)])
        totals = _running_sums(self.totals, np.stack(by_round, axis=1))
        signs = _running_sums(self.signs, _signs(by_round, variances))

        so_far = _Means._make(totals[1:].swapaxes(0, 1) / count)
        is_shown = _is_dependence_shown(signs[1:], count)
        estimate = np.where(is_shown, with_margin(_inflation(so_far, count)), 1.0)
        least = np.maximum(_WARY_ROUNDS / count, 1)
        inflation = np.vstack([self.inflation, np.clip(estimate, least, _LARGEST_INFLATION)])

        updated = SerialDependence(
            open_sums=sums[-1],
            totals=totals[-1],
            signs=signs[-1],
            last_payoff=payoffs[-1],
            last_mean=round_means[-1],
            last_variance=variances[-1],
            inflation=inflation[-1],
        )
        return updated, inflation

    def has_settled(self, rows: int) -> bool:
        """Whether, after so many rows, an inflation above 1 is a dependence that was seen."""
        return rows >= _WARY_ROUNDS * ROUND

    def _sums_by_round(self, payoffs: Array, rounds: Rounds) -> Array:
        """Each round's sums of the payoffs, of their squares and of their squared steps."""
        steps = rounds.split(np.diff(payoffs, axis=0, prepend=self.last_payoff[None]))
        steps[:, 0] = 0  # this one would reach into the round before
        payoffs = rounds.split(payoffs)
        sums = np.stack([payoffs, payoffs**2, steps**2], axis=1).sum(axis=2)
        sums[0] += self.open_sums
        return sums


def _running_sums(start: Array, by_round: Array) -> Array:
    """`start`, and then the sum after each round."""
    return np.cumsum(np.concatenate([start[None], by_round]), axis=0)


def _signs(by_round: _Means, variances: Array) -> Array:
    """Each round's two signs, (rounds, 2, bets): the correlation of its neighbours, and its jump.

    The first is 1 − mean squared step / (2 variance), after von Neumann. The second is in units of
    what independent rows would give, and sees a long memory that lies under noise. `variances` are
    those within the round before the first, and within each of them.
    """
    variance = variances[1:]
    correlation = 1 - by_round.square_step / (2 * np.maximum(variance, _TINY))
    usual_jump = (variances[:-1] + variance) / ROUND
    jump = by_round.square_jump / np.maximum(usual_jump, _TINY)
    signs = [np.where(variance > _TINY, correlation, 0.0), np.minimum(jump, _LARGEST_JUMP)]
    return np.stack(signs, axis=1)


def _is_dependence_shown(sums_of_signs: Array, count: Array) -> Array:
    """Whether either sign's mean over `count` rounds is clearly above that of independent rows."""
    correlation, jump = sums_of_signs.swapaxes(0, 1) / count
    are_neighbours_alike = correlation > _SHOWN_AT / np.sqrt(ROUND * count)
    do_rounds_jump = jump > 1 + _SHOWN_AT * _SD_OF_JUMPS / np.sqrt(count)
    return are_neighbours_alike | do_rounds_jump


def _inflation(so_far: _Means, count: Array) -> Array:
    """How much more a long sum of payoffs varies than over independent rows.

    For an AR(1) series that is (1 + ρ) / (1 − ρ) = 4 variance / mean squared step − 1. It is
    applied to the rows, and to the rounds' means, and the larger result counts.
    """
    variance = np.maximum(so_far.mean_square - so_far.mean**2, _TINY)
    by_rows = 4 * variance / np.maximum(so_far.square_step, _TINY) - 1

    variance_of_means = so_far.square_of_mean - so_far.mean**2
    inflation_of_means = 4 * variance_of_means / np.maximum(so_far.square_jump, _TINY) - 1
    # Over independent rows, a round's mean would have the variance `variance` / ROUND.
    unbiased = variance_of_means * count / np.maximum(count - 1, 1)
    by_rounds = np.maximum(inflation_of_means, 1) * ROUND * unbiased / variance
    return np.maximum(by_rows, by_rounds)
