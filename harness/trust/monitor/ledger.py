"""Some bets, each placed in each of some cells, and all that is known of them so far.

A ledger sums the rows' payouts by round and by cell. When a round is complete, it allows for
dependent rows, and settles the round with its `Wealth`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from harness.base.arrays import Array
from harness.base.records import Record
from harness.trust.monitor.bets import Bet, Payout
from harness.trust.monitor.history import History
from harness.trust.monitor.rounds import ROUND, Rounds
from harness.trust.monitor.serial import MARGIN, SerialDependence
from harness.trust.monitor.wealth import STAKES, Settled, Wealth

_VALUES_AT_ONCE = 60_000  # of the wealth over rounds, so that the work stays in the CPU's cache
_FEWEST_ROUNDS_AT_ONCE = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class Ledger(Record):
    """The running sums and the wealth of some bets. It holds no row.

    cell_shares: each cell's part of the monitor's starting wealth.
    least_inflation: how many rows count as one, by what the gate knows of groups and time.
    rows: how many have taken part.
    open_start: the stream's row count at which the open round began.
    open_log_factors, open_measures: that round's sums so far; see `Settled`.
    """

    bets: list[Bet]
    cell_shares: Array
    least_inflation: float
    rows: int
    open_start: int
    open_log_factors: Array
    open_measures: Array
    serial: SerialDependence
    wealth: Wealth
    history: History

    @classmethod
    def empty(cls, like: Sequence[Payout], cell_shares: Array, least_inflation: float) -> Self:
        """A ledger without rows, for the bets of the payouts that it is to be `like`."""
        cells = len(cell_shares)
        measures = 1 + like[0].measures.shape[1]  # the first counts the rows
        return cls(
            bets=[payout.bet for payout in like],
            cell_shares=cell_shares,
            least_inflation=least_inflation,
            rows=0,
            open_start=0,
            open_log_factors=np.zeros((cells, len(like), len(STAKES))),
            open_measures=np.zeros((cells, len(like), measures)),
            serial=SerialDependence.empty(len(like)),
            wealth=Wealth.empty(cells, len(like), measures),
            history=History.empty(cells),
        )

    @property
    def log_shares(self) -> Array:
        """Each bet's log share of the starting wealth, (cells, bets).

        A bet's evidence is its wealth times its share.
        """
        weights = np.array([bet.weight for bet in self.bets])
        return np.log(np.outer(self.cell_shares, weights / weights.sum()))

    @property
    def inflation(self) -> float:
        """How many rows count as one now, for the bet in which they are most alike."""
        if not self.serial.has_settled(self.rows):
            return self.least_inflation
        return float(self._rows_as_one(self.serial.inflation).max())

    def after(self, positions: Array, membership: Array, payouts: Sequence[Payout]) -> "Ledger":
        """The ledger after further rows, which lie at these `positions` of the stream.

        `membership`, (rows, cells), says which cells hold them.
        """
        ledger = self
        rounds_at_once = max(_VALUES_AT_ONCE // self.open_log_factors.size, _FEWEST_ROUNDS_AT_ONCE)
        step = ROUND * rounds_at_once
        for start in range(0, len(positions), step):
            rows = slice(start, start + step)
            payoffs, measures = _stacked(payouts, rows)
            ledger = ledger._after_block(positions[rows], membership[rows], payoffs, measures)
        return ledger

    def _after_block(
        self, positions: Array, membership: Array, payoffs: Array, measures: Array
    ) -> "Ledger":
        """The ledger after a block of rows, whose `payoffs` and `measures` are from `_stacked`."""
        # Of the arrays by round, all but the last entry are complete, and the last stays open.
        rounds = Rounds(before=self.rows, new=len(positions))
        members = rounds.split(membership).swapaxes(1, 2)  # (rounds, cells, rows of a round)

        def sums_by_cell(values: Array, open_sums: Array) -> Array:
            """Sum (rows, bets, any) to (rounds, cells, bets, any), on top of the open round's."""
            sums = members @ rounds.split(values.reshape(len(values), -1))
            sums = sums.reshape(-1, *open_sums.shape)
            sums[0] += open_sums
            return sums

        log_factors = sums_by_cell(np.log1p(payoffs[:, :, None] * STAKES), self.open_log_factors)
        measure_sums = sums_by_cell(measures, self.open_measures)
        serial, inflation = self.serial.after(payoffs, rounds)
        positions_by_round = rounds.split(positions).astype(np.int64)
        if rounds.offset:
            positions_by_round[0, 0] = self.open_start

        ledger = replace(
            self,
            rows=self.rows + len(positions),
            open_start=int(positions_by_round[-1, 0]),
            open_log_factors=log_factors[-1],
            open_measures=measure_sums[-1],
            serial=serial,
        )
        if not len(rounds.numbers):
            return ledger

        settled = Settled(
            numbers=rounds.numbers,
            starts=positions_by_round[:-1, 0],
            ends=positions_by_round[:-1, -1] + 1,
            log_factors=self._tempered(log_factors[:-1], inflation),
            measures=measure_sums[:-1],
        )
        wealth, log_wealth = self.wealth.after(settled)
        best_log_evidence = (log_wealth + self.log_shares).max(axis=2)  # of each cell's bets
        history = self.history.after(settled.ends, best_log_evidence)
        return replace(ledger, wealth=wealth, history=history)

    def _tempered(self, log_factors: Array, inflation: Array) -> Array:
        """The rounds' log factors, weakened for dependent rows.

        Where m rows count as one, each factor is raised to the power 1/m. By Hölder's inequality, m
        such factors together are a fair bet however alike their rows are.

        `inflation` is (rounds + 1, bets): as seen before the first round, and after each. A round's
        own rows have a say in its m only where that lowers the wealth, so that estimating m cannot
        make a bet on independent rows unfair.
        """
        m = self._rows_as_one(inflation)[:, None, :, None]
        return np.minimum(log_factors / m[:-1], log_factors / m[1:])

    def _rows_as_one(self, seen: Array) -> Array:
        """How many rows count as one: the larger of the gate's number and that `seen` since.

        Both measure the same dependence and both have a margin, so where the gate knows of some,
        the stream's margin is taken off.
        """
        return np.maximum(seen / min(self.least_inflation, MARGIN), self.least_inflation)


def _stacked(payouts: Sequence[Payout], rows: slice) -> tuple[Array, Array]:
    """All bets' payoffs in these rows, (rows, bets), and their measures, (rows, bets, any).

    The measures begin with a 1, which counts the row. All are 0 where a row has no part in a bet.
    """
    is_placed = np.stack([payout.is_placed[rows] for payout in payouts], axis=1)
    payoffs = np.stack([payout.payoff[rows] for payout in payouts], axis=1)
    measures = np.stack([payout.measures[rows] for payout in payouts], axis=1)
    counted = np.concatenate([np.ones((*is_placed.shape, 1)), measures], axis=2)
    return np.where(is_placed, payoffs, 0.0), np.where(is_placed[:, :, None], counted, 0.0)
