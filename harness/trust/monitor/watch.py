"""All that a monitor has learned from its stream, and how a batch of rows adds to it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from harness.base.arrays import Array
from harness.base.records import Record
from harness.predictives.parts.bounds import Bounds
from harness.trust.monitor.bets import OUTSIDE, TOO_NARROW, Bet, Payout, rate_payout
from harness.trust.monitor.cells import Cells
from harness.trust.monitor.groups import RecentGroups
from harness.trust.monitor.ledger import Ledger
from harness.trust.monitor.rounds import ROUND
from harness.trust.monitor.tally import Fate, LatestRows, Tally
from harness.trust.monitor.ties import RowTies

INSIDE = -1  # the cause of a row that is not outside
_LEAST_INDEPENDENT_ROWS = 10  # with fewer, hardly any error is large enough for an alarm

# For the bet on the rows that are outside.
_OUTSIDE_SHARE = 0.1  # of the starting wealth
# Inputs often move slowly although the errors do not, so rows lie outside in runs.
_ROWS_AN_OUTSIDE_BET = 25
_IN_EMPTY_SPACE = 0.012  # the share of ordinary rows that a gate finds there
_OUTSIDE_MARGIN = 2.5  # the odds of being outside may be this many times those to expect
_LEAST_OUTSIDE_LIMIT = 0.05  # and this share of the rows may always be
_TINY = 1e-9  # keeps those odds finite

# For the bet on the targets that lie beyond their range.
_UNSEEN_ROWS = 5  # where so many are to be expected, under 1% of evaluations see none
_LEAST_RANGE_LIMIT = 0.01  # this share of the targets may always lie there


@dataclass(frozen=True, kw_only=True)
class Promise:
    """What a gate gives its monitor to watch.

    cells: the sets of rows in which the bets on the errors are placed.
    ties: how the evaluated rows depended on each other.
    causes: the names of whatever can put a row outside. The last is the target.
    columns: how many columns have a range that a row can leave.
    ranges: by the name of each output, the values that it can take. Empty if none has a bound.
    """

    cells: Cells
    ties: RowTies
    causes: Sequence[str]
    columns: int
    ranges: Mapping[str, Bounds]

    @property
    def cause_of_target(self) -> int:
        return len(self.causes) - 1

    @property
    def most_outside(self) -> float:
        """The share of rows that may be outside while the inputs are as they were.

        A new row lies beyond one column's range with probability 2 / (evaluated rows + 1).
        """
        beyond_a_range = -math.expm1(-2 * self.columns / (self.ties.independent_rows + 1))
        expected = _IN_EMPTY_SPACE + beyond_a_range
        odds = _OUTSIDE_MARGIN * expected / (1 - beyond_a_range + _TINY)
        return max(odds / (1 + odds), _LEAST_OUTSIDE_LIMIT)

    @property
    def most_beyond_range(self) -> float:
        """The share of targets that may lie beyond the range, though no evaluated one did."""
        unseen = -math.expm1(-_UNSEEN_ROWS / (self.ties.independent_rows + 1))
        return max(unseen, _LEAST_RANGE_LIMIT)

    def beyond_range(self, y: Array) -> Array:
        """A mask, (rows, outputs), of the targets that the gate takes to be impossible."""
        by_output = y.reshape(len(y), -1)
        if not self.ranges:
            return np.zeros(by_output.shape, dtype=bool)
        pairs = zip(self.ranges.values(), by_output.T, strict=True)
        return np.column_stack([bounds.excludes(values) for bounds, values in pairs])


@dataclass(frozen=True, kw_only=True)
class JudgedRows:
    """What the gate says of a batch. The first axis of each array runs over the rows.

    values: the gate's columns.
    region: which of the gate's regions holds the row.
    cause: why it is outside, as a position in the promise's `causes`; or `INSIDE`.
    reason: the same in words, or ''.
    is_rejected: whether that is the gate's verdict.
    is_too_wide: whether the gate says that its fault is the harmless one.
    """

    values: Array
    region: Array
    cause: Array
    reason: Array
    is_rejected: Array
    is_too_wide: Array

    @classmethod
    def all_outside(cls, values: Array, cause: Array, reason: Array) -> "JudgedRows":
        """A batch in which the gate could judge no row."""
        nowhere = np.zeros(len(cause), dtype=bool)
        return cls(
            values=values,
            region=np.zeros(len(cause), dtype=int),
            cause=cause,
            reason=reason,
            is_rejected=nowhere,
            is_too_wide=nowhere,
        )

    def with_outside(self, rows: Array, cause: int, reason: str) -> "JudgedRows":
        """The batch with the rows of this mask outside too. Those that were keep their cause."""
        is_new = rows & (self.cause == INSIDE)
        return replace(
            self,
            cause=np.where(is_new, cause, self.cause),
            reason=np.where(is_new, reason, self.reason),
        )

    @property
    def is_refused(self) -> Array:
        """Whether a user who heeds the gate does without the row's prediction, for its fault."""
        return self.is_rejected & ~self.is_too_wide


@dataclass(frozen=True, eq=False, kw_only=True)
class Watch(Record):
    """A monitor's counts and bets. Each ledger is None until a row has taken part in it.

    tally, latest: what became of all rows, and of the latest ones.
    groups: how many rows each recent group has had.
    errors: the bets on the predictions.
    inputs: the bet on the share of rows that are outside.
    targets: the bet on the share of targets that lie beyond their range.
    broken_ranges: the outputs that have had such a target.
    """

    tally: Tally = field(default_factory=Tally)
    latest: LatestRows = field(default_factory=LatestRows)
    errors: Ledger | None = None
    inputs: Ledger | None = None
    targets: Ledger | None = None
    broken_ranges: list[str] = field(default_factory=list)
    groups: RecentGroups = field(default_factory=RecentGroups.empty)

    @property
    def rows_needed(self) -> int:
        """How many rows must be watched before the lack of an alarm says anything."""
        rows_as_one = self.errors.least_inflation if self.errors else 1.0
        return max(math.ceil(_LEAST_INDEPENDENT_ROWS * rows_as_one), ROUND)

    @property
    def is_blind(self) -> bool:
        """Whether it has had enough targets for a test, and yet could make none."""
        are_too_dependent = ROUND <= self.tally.watched < self.rows_needed
        return self.latest.are_unwatched or are_too_dependent

    def chosen_rows(
        self,
        promise: Promise,
        judged: JudgedRows,
        y: Array,
        has_target: Array,
        group_keys: Array | None,
    ) -> tuple["Watch", Array]:
        """The first step for a batch: count its rows, and bet on those unlike the evaluated ones.

        Also returns the rows that take part in the bets on the errors, for `with_errors`.
        """
        is_outside = judged.cause != INSIDE
        is_beyond = promise.beyond_range(y)
        fates = np.select(
            [is_outside, ~has_target, is_beyond.any(axis=1), judged.is_refused],
            [Fate.OUTSIDE, Fate.WITHOUT_TARGET, Fate.BEYOND_RANGE, Fate.KNOWN_FAULTS],
            default=Fate.WATCHED,
        )

        groups = self.groups
        if group_keys is not None:
            promised = np.flatnonzero(fates == Fate.WATCHED)
            groups, earlier = groups.after(group_keys[promised])
            is_late = earlier >= promise.ties.rows_a_group
            fates[promised[is_late]] = Fate.LATE_IN_GROUP

        with_target = np.flatnonzero(has_target & ~is_outside)
        watch = replace(
            self._with_ranges(promise, with_target, is_beyond[with_target]),
            tally=self.tally.plus(fates),
            latest=self.latest.after(fates, has_target, judged.reason),
            inputs=self._inputs_after(promise, judged.cause),
            groups=groups,
        )
        return watch, np.flatnonzero(fates == Fate.WATCHED)

    def with_errors(
        self, promise: Promise, judged: JudgedRows, rows: Array, payouts: Sequence[Payout]
    ) -> "Watch":
        """The second step: bet on the errors, with the `payouts` of the `rows` that were chosen."""
        # Of a row that is too wide, the gate promises only that it is not too narrow.
        is_sound = ~judged.is_too_wide[rows]
        payouts = [
            payout if payout.bet.direction == TOO_NARROW else payout.only_in(is_sound)
            for payout in payouts
        ]
        shares = (1 - _OUTSIDE_SHARE) * promise.cells.shares
        errors = self.errors or Ledger.empty(payouts, shares, promise.ties.rows_a_bet)
        membership = promise.cells.membership(judged.values[rows], judged.region[rows])
        positions = self.tally.rows - len(judged.cause) + rows  # the tally has counted this batch
        return replace(self, errors=errors.after(positions, membership, payouts))

    def _inputs_after(self, promise: Promise, cause: Array) -> Ledger:
        """The ledger of the bet on being outside, after a batch whose rows have these causes."""
        is_outside = (cause != INSIDE).astype(float)
        by_cause = cause[:, None] == np.arange(len(promise.causes))
        payouts = [rate_payout(Bet("outside", OUTSIDE), is_outside, promise.most_outside, by_cause)]

        rows_a_bet = max(_ROWS_AN_OUTSIDE_BET, promise.ties.usual_group, promise.ties.rows_a_bet)
        inputs = self.inputs or Ledger.empty(payouts, _share_of_outside_bet(promise), rows_a_bet)
        positions = self.tally.rows + np.arange(len(cause))
        in_one_cell = np.ones((len(cause), 1), dtype=bool)
        return inputs.after(positions, in_one_cell, payouts)

    def _with_ranges(self, promise: Promise, rows: Array, is_beyond: Array) -> "Watch":
        """The watch after the bet that the targets of these `rows` of a batch leave their range.

        It is a bet of its own, since a few impossible targets would vanish among the ordinary rows
        that are outside.
        """
        if not promise.ranges or not len(rows):
            return self
        bet = Bet("range", OUTSIDE, "the target")
        happened = np.asarray(is_beyond.any(axis=1), dtype=float)
        payouts = [rate_payout(bet, happened, promise.most_beyond_range, is_beyond)]

        rows_a_bet = max(promise.ties.usual_group, promise.ties.rows_a_bet)
        targets = self.targets or Ledger.empty(payouts, _share_of_outside_bet(promise), rows_a_bet)
        in_one_cell = np.ones((len(rows), 1), dtype=bool)
        targets = targets.after(self.tally.rows + rows, in_one_cell, payouts)

        was_broken = np.isin(list(promise.ranges), self.broken_ranges)
        broken = list(compress(promise.ranges, was_broken | is_beyond.any(axis=0)))
        return replace(self, targets=targets, broken_ranges=broken)


def _share_of_outside_bet(promise: Promise) -> Array:
    """The starting wealth of the bet on being outside, as the share of a ledger's only cell.

    Where the target has a range, the bet on that takes half.
    """
    return np.array([_OUTSIDE_SHARE / 2 if promise.ranges else _OUTSIDE_SHARE])
