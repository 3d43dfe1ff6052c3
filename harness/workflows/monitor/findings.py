"""Turn the bets that have won into findings: where, which way, and since when."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array
from harness.base.wording import amount, percent, percents, printable
from harness.trust.monitor.bets import TOO_HIGH, TOO_LOW, TOO_NARROW, Bet
from harness.trust.monitor.ledger import Ledger
from harness.trust.monitor.watch import Promise, Watch

_LARGEST_EVIDENCE = 1e300  # keeps it a finite float
_ONE_SIDED = 0.9  # with this share of its misses on one side, an interval is in the wrong place


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One way in which the stream has broken the gate's promise.

    Attributes:
        where: `all rows`, one end of a column, or one of the gate's regions. For rows that are
            outside, the column that put most of them there, or the target that left its range.
        direction: `too narrow`, `too wide`, `too high`, `too low` or `outside`.
        since: the estimate of how many rows the monitor had been given before the change.
        evidence: the most that a bet on it has won, from the monitor's starting wealth of 1. The
            alarm is raised at 1 / `error_rate`.
        until: the row count at which the evidence was largest.
        subject: the output, class or quantile that it is about; empty where there is only one.
        measured: what was seen between `since` and `until`, in words.
    """

    where: str
    direction: str
    since: int
    evidence: float
    until: int
    subject: str
    measured: str

    def __str__(self) -> str:
        fault = f"{self.subject} is {self.direction}" if self.subject else self.direction
        return printable(
            f"{self.where}: {fault} since about row {self.since:,}. Up to row {self.until:,}, "
            f"{self.measured} (evidence {self.evidence:.2g})."
        )


class _Win(NamedTuple):
    """A bet whose evidence has reached the alarm, in the cell where it was strongest."""

    log_evidence: float
    bet: Bet
    finding: Finding


def findings_of(watch: Watch, promise: Promise, error_rate: float) -> list[Finding]:
    """The findings so far, the strongest first.

    Cells overlap, so each fault is named in its strongest cell alone.
    """
    wins = []
    for ledger in (watch.errors, watch.inputs, watch.targets):
        if ledger is not None:
            wins += _wins(ledger, promise, error_rate)
    wins.sort(key=lambda win: -win.log_evidence)

    faulty_outputs = {win.bet.subject for win in wins if win.bet.kind == "score"}
    strongest: dict[tuple[str, str], Finding] = {}
    for _, bet, finding in wins:
        # A fault of one output shows in its sums too, and says nothing of their correlation.
        if faulty_outputs.isdisjoint(bet.outputs or ()):
            strongest.setdefault((finding.subject, finding.direction), finding)
    return list(strongest.values())


def _wins(ledger: Ledger, promise: Promise, error_rate: float) -> list[_Win]:
    """The ledger's bets whose evidence has ever reached 1 / `error_rate`."""
    by_cell_and_bet = ledger.wealth.peaks.log_wealth + ledger.log_shares
    wins = []
    for index, bet in enumerate(ledger.bets):
        cell = int(by_cell_and_bet[:, index].argmax())
        log_evidence = float(by_cell_and_bet[cell, index])
        if log_evidence >= -math.log(error_rate):
            finding = _finding(ledger, cell, index, log_evidence, promise)
            wins.append(_Win(log_evidence, bet, finding))
    return wins


def _finding(
    ledger: Ledger, cell: int, index: int, log_evidence: float, promise: Promise
) -> Finding:
    """The finding of the bet with this `index` in one cell, from the rows that won its peak."""
    bet = ledger.bets[index]
    peaks = ledger.wealth.peaks
    sums = peaks.measures[cell, index]
    means = sums[1:] / sums[0]  # the first counts the rows; `Bet` says what the others are
    finding = Finding(
        where=promise.cells.names[cell],
        direction=bet.direction,
        since=int(peaks.since[cell, index]),
        evidence=math.exp(min(log_evidence, math.log(_LARGEST_EVIDENCE))),
        until=int(peaks.until[cell, index]),
        subject=bet.subject,
        measured="",
    )

    if bet.kind == "outside":
        return _of_rows_outside(finding, means, promise)
    if bet.kind == "range":
        return _of_targets_beyond(finding, means, promise)
    if bet.kind in ("score", "pair"):
        return _of_scores(finding, *means.tolist())
    if bet.kind == "interval":
        return _of_interval(finding, *means.tolist())
    seen, claimed = percents(*np.clip(means, 0, 1).tolist())
    words = {
        "event": f"it was predicted at {claimed} and happened in {seen}",
        "confidence": f"the model was {claimed} sure and right in {seen}",
        "quantile": f"{seen} of the targets lay below it",
    }
    return replace(finding, measured=words[bet.kind])


def _of_scores(finding: Finding, mean: float, mean_square: float) -> Finding:
    """Complete a finding from the mean and the mean square of the normal scores."""
    variance = max(mean_square - mean**2, 0)
    direction = finding.direction
    # A large bias makes the errors large too, and wins that bet first.
    if direction == TOO_NARROW and mean**2 > variance - 1:
        direction = TOO_LOW if mean > 0 else TOO_HIGH
    side = "above" if mean > 0 else "below"
    measured = (
        f"the targets lay {abs(mean):.2f} sds {side} the prediction, with "
        f"{amount(math.sqrt(variance))} times its spread"
    )
    return replace(finding, direction=direction, measured=measured)


def _of_interval(finding: Finding, below: float, above: float) -> Finding:
    """Complete a finding from the shares of targets below the interval, and above it."""
    direction = finding.direction
    if direction == TOO_NARROW and max(below, above) >= _ONE_SIDED * (below + above):
        direction = TOO_LOW if above > below else TOO_HIGH
    measured = f"{percent(below)} of the targets lay below it and {percent(above)} above"
    return replace(finding, direction=direction, measured=measured)


def _of_rows_outside(finding: Finding, by_cause: Array, promise: Promise) -> Finding:
    """Complete a finding from the share of rows that each cause put outside."""
    share = percent(min(float(by_cause.sum()), 1.0))
    measured = f"{share} of the rows were outside, where {percent(promise.most_outside)} may be"
    cause = int(by_cause.argmax())
    if cause == promise.cause_of_target:
        measured += ", most for a target that is no number or class of the gate's"
    return replace(finding, where=promise.causes[cause], measured=measured)


def _of_targets_beyond(finding: Finding, by_output: Array, promise: Promise) -> Finding:
    """Complete a finding from the share of each output's targets that left its range."""
    name, bounds = list(promise.ranges.items())[int(by_output.argmax())]
    measured = (
        f"{percent(float(by_output.max()))} of the targets were not {bounds}, where "
        f"{percent(promise.most_beyond_range)} may leave that range"
    )
    return replace(finding, where=name, measured=measured)
