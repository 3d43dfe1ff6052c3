"""The wealth of every bet in every cell, and the stretch of rows in which it was won.

A row multiplies a bet's wealth by 1 + stake × payoff. Each bet is played at four stakes. So that a
long quiet past does not blunt it, it also gets fresh money before every round, from a budget that
sums to 1. With money w(j) before round j, and the factor F(j) of that round, the wealth after
round k is Σ_j w(j) F(j) ... F(k). Its largest term says since when.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.base.arrays import Array
from harness.base.records import Record

STAKES = np.array([0.1, 0.25, 0.5, 0.9])
_ROUNDS_TO_SPEND_HALF = 100


def log_fresh_money(round_numbers: Array) -> Array:
    """The log of the money w(k) that a bet gets before each of these rounds.

    Round k, from 0, gets c / ((k + c)(k + c + 1)), so that half is spent after c rounds. With c = 1
    half would go to the very first round, where a change is no likelier than later.
    """
    shifted = round_numbers + float(_ROUNDS_TO_SPEND_HALF)
    return np.log(_ROUNDS_TO_SPEND_HALF / (shifted * (shifted + 1)))


@dataclass(frozen=True, kw_only=True)
class Settled:
    """Some complete rounds. The first axis runs over them.

    numbers: counted from 0.
    starts, ends: how many rows the stream had before each, and after it.
    log_factors: (rounds, cells, bets, stakes): the log of each round's factor F.
    measures: (rounds, cells, bets, any): the rows that took part, then the sums of their measures.
    """

    numbers: Array
    starts: Array
    ends: Array
    log_factors: Array
    measures: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Peaks(Record):
    """The most that each bet ever had, (cells, bets), and the rows that won it.

    measures: as in `Settled`, summed from the row count `since` up to `until`.
    """

    log_wealth: Array
    since: Array
    until: Array
    measures: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Wealth(Record):
    """What each bet has now. Arrays have shape (cells, bets, stakes), for a budget of 1 in each.

    log_total: the wealth.
    log_largest: its largest term, which is that of the round whose fresh money has grown most.
    since, measures: the row count at which that round began, and the sums from then on.
    """

    log_total: Array
    log_largest: Array
    since: Array
    measures: Array
    peaks: Peaks

    @classmethod
    def empty(cls, cells: int, bets: int, measures: int) -> Self:
        """The wealth before the first round, for so many cells, bets and measures."""
        shape = (cells, bets, len(STAKES))
        peaks = Peaks(
            log_wealth=np.full((cells, bets), -np.inf),
            since=np.zeros((cells, bets), dtype=np.int64),
            until=np.zeros((cells, bets), dtype=np.int64),
            measures=np.zeros((cells, bets, measures)),
        )
        return cls(
            log_total=np.full(shape, -np.inf),
            log_largest=np.full(shape, -np.inf),
            since=np.zeros(shape, dtype=np.int64),
            measures=np.zeros((*shape, measures)),
            peaks=peaks,
        )

    def after(self, rounds: Settled) -> tuple["Wealth", Array]:
        """The new wealth, and its log after each of the rounds, as a mean over the stakes.

        The second has shape (rounds, cells, bets).
        """
        # Money is discounted to the time before these rounds, so that running sums give the rest.
        log_growth = np.cumsum(rounds.log_factors, axis=0)
        log_growth_before = log_growth - rounds.log_factors
        log_fresh = log_fresh_money(rounds.numbers)[:, None, None, None] - log_growth_before

        # Entry 0 is the money that was there already, and entry j + 1 is that of round j.
        log_sums = np.logaddexp.accumulate(np.concatenate([self.log_total[None], log_fresh]))
        log_total = log_sums[1:] + log_growth
        log_mixed = _log_mean_exp(log_total)
        stretches = _Stretches(self, rounds, np.concatenate([self.log_largest[None], log_fresh]))

        cell, bet, stake = np.ix_(*(np.arange(size) for size in self.since.shape))
        last_round = np.full(self.since.shape, len(rounds.numbers) - 1)
        since, measures = stretches.up_to(last_round, cell, bet, stake)
        updated = Wealth(
            log_total=log_total[-1],
            log_largest=stretches.log_largest[-1] + log_growth[-1],
            since=since,
            measures=measures,
            peaks=self._raised_peaks(log_total, log_mixed, stretches, rounds.ends),
        )
        return updated, log_mixed

    def _raised_peaks(
        self, log_total: Array, log_mixed: Array, stretches: "_Stretches", ends: Array
    ) -> Peaks:
        """The peaks, each replaced where its bet had more after one of the new rounds."""
        best_round = log_mixed.argmax(axis=0)
        cell, bet = np.indices(best_round.shape)
        best_stake = log_total[best_round, cell, bet].argmax(axis=-1)
        since, measures = stretches.up_to(best_round, cell, bet, best_stake)

        old = self.peaks
        highest = log_mixed[best_round, cell, bet]
        is_higher = highest > old.log_wealth
        return Peaks(
            log_wealth=np.where(is_higher, highest, old.log_wealth),
            since=np.where(is_higher, since, old.since),
            until=np.where(is_higher, ends[best_round], old.until),
            measures=np.where(is_higher[..., None], measures, old.measures),
        )


class _Stretches:
    """After each of some rounds: the stretch that began with the money that has grown most.

    `log_entries` holds discounted money along its first axis: the largest term from `before`, and
    then each round's fresh money.
    """

    def __init__(self, before: Wealth, rounds: Settled, log_entries: Array) -> None:
        self._before = before
        self._starts = rounds.starts
        self.log_largest = np.maximum.accumulate(log_entries)
        entry = np.arange(len(log_entries))[:, None, None, None]
        is_largest_so_far = log_entries == self.log_largest
        self._best_entry = np.maximum.accumulate(np.where(is_largest_so_far, entry, 0))

        nothing = np.zeros_like(rounds.measures[:1])
        self._sums_before = np.concatenate([nothing, np.cumsum(rounds.measures, axis=0)])

    def up_to(self, last: Array, cell: Array, bet: Array, stake: Array) -> tuple[Array, Array]:
        """Where the stretches that end with the rounds `last` begin, and their measures."""
        entry = self._best_entry[last + 1, cell, bet, stake]
        is_older = entry == 0  # the stretch began before these rounds
        first = np.maximum(entry - 1, 0)
        since = np.where(is_older, self._before.since[cell, bet, stake], self._starts[first])
        measures = self._sums_before[last + 1, cell, bet] - self._sums_before[first, cell, bet]
        measures += is_older[..., None] * self._before.measures[cell, bet, stake]
        return since, measures


def _log_mean_exp(log_values: Array) -> Array:
    """log mean exp over the last axis.

    SciPy's `logsumexp` takes several times as long on so short an axis.
    """
    parts = np.moveaxis(log_values, -1, 0).copy()
    largest = parts.max(axis=0)
    return largest + np.log(np.exp(parts - largest).mean(axis=0))
