"""What a monitor says of itself: its headline, the cure and its notes."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.base.wording import amount, counted, listing, printable
from harness.trust.monitor.bets import OUTSIDE
from harness.trust.monitor.rounds import ROUND
from harness.trust.monitor.tally import Fate
from harness.trust.monitor.watch import Promise, Watch
from harness.workflows.monitor.findings import Finding

_MOST_FINDINGS = 6
_NOTABLE_INFLATION = 1.5  # rows that count as one
_NEAR_THE_START = 0.05  # of the rows up to a finding's peak
_NOTABLE_SHARE = 0.025  # outside for one reason; up to 2% of ordinary rows are outside


class _Blindness(NamedTuple):
    """Why a monitor is blind, and what to do. Each ends a sentence."""

    cause: str
    cure: str


# By what became of most rows.
_BLINDNESS = {
    Fate.KNOWN_FAULTS: _Blindness(
        cause="the gate rejects most of them, and so promises nothing of them",
        cure=(
            "do not rely on these predictions. The gate's lookup says why it rejects them. Mend "
            "the model, or make a new gate from the latest rows alone, and give it a new monitor."
        ),
    ),
    Fate.OUTSIDE: _Blindness(
        cause="most of them are outside",
        cure=(
            "correct what puts them outside. If they are right as they are, make a new gate from "
            "such rows, and give it a new monitor."
        ),
    ),
    Fate.BEYOND_RANGE: _Blindness(
        cause="most of those targets lie beyond the gate's range",
        cure=(
            "correct the targets, or make the gate again with a wider target_range "
            "(--target-range)."
        ),
    ),
    Fate.LATE_IN_GROUP: _Blindness(
        cause="most of them belong to groups that have placed their bet",
        cure=(
            "give it rows of new groups. Where the same groups keep coming, make the gate with "
            "smaller ones, such as each group's rows of one day, or with time."
        ),
    ),
}


def monitor_lines(watch: Watch, promise: Promise, findings: Sequence[Finding]) -> list[str]:
    """The alarm, the findings, the cure, and which rows all that rests on."""
    lines = [_headline(watch, findings), *map(str, findings[:_MOST_FINDINGS])]
    if len(findings) > _MOST_FINDINGS:
        lines.append(f"{counted(len(findings) - _MOST_FINDINGS, 'further finding')} not shown.")
    if findings or watch.is_blind:
        lines.append(cure(watch, findings))
    if watch.tally.rows:
        lines.append(_basis(watch))
    lines += notes(watch, promise)
    if watch.errors and watch.errors.inflation >= _NOTABLE_INFLATION:
        lines.append(
            f"The rows are dependent, so about {amount(watch.errors.inflation)} count as one."
        )
    return lines


def notes(watch: Watch, promise: Promise) -> list[str]:
    """What is wrong with the data, whether or not it has raised an alarm yet."""
    lines = []
    reason, count = watch.latest.commonest_reason
    latest = len(watch.latest.reasons)
    if count > _NOTABLE_SHARE * latest:
        lines.append(
            f"The commonest reason for being outside, in {count:,} of the last "
            f"{counted(latest, 'row')}: {reason}."
        )
    if watch.broken_ranges:
        ranges = [f"{name} to be {promise.ranges[name]}" for name in watch.broken_ranges]
        lines.append(
            f"The gate takes {listing(ranges)}, but that fails in "
            f"{counted(watch.tally.beyond_range, 'row')}. If such a value stands for a missing "
            "target, leave its cell empty. If it can occur, make the gate again with a wider "
            "target_range (--target-range)."
        )
    return [printable(line) for line in lines]


def cure(watch: Watch, findings: Sequence[Finding]) -> str:
    """What to do about the findings, or else about being blind; empty without either."""
    if findings:
        return _cure_of_findings(findings)
    if watch.latest.are_unwatched:
        return f"Cure: {_BLINDNESS[watch.latest.commonest_fate].cure}"
    if watch.is_blind:
        return (
            "Cure: until it has had that many, check these predictions with evaluate. A gate from "
            "rows whose errors drift less, or from smaller groups, needs fewer."
        )
    return ""


def _cure_of_findings(findings: Sequence[Finding]) -> str:
    """What to do after an alarm, which depends on whether only the inputs have changed."""
    strongest = findings[0]  # which dates the change best
    new_gate_advice = (
        f"the rows from {strongest.since:,} on, make a new gate from them, and give it a new "
        "monitor."
    )
    if strongest.since <= _NEAR_THE_START * strongest.until:
        new_gate_advice += (
            " It shows from the first rows on, so the gate may have missed it, or left it open."
        )
    if all(finding.direction == OUTSIDE for finding in findings):
        return (
            "Cure: check whether a unit, a label or a source of the data has changed. If the new "
            f"rows are right, get their targets, evaluate {new_gate_advice}"
        )
    return (
        "Cure: stop relying on the gate's verdicts and repair there. Unless the data are at "
        f"fault, evaluate the model, or a retrained one, on {new_gate_advice}"
    )


def _headline(watch: Watch, findings: Sequence[Finding]) -> str:
    """The first line: an alarm, blindness, or no alarm."""
    rows = counted(watch.tally.rows, "row")
    if findings:
        return f"Alarm after {rows}: the stream is not what the gate promised."
    latest = watch.latest
    if latest.are_unwatched:
        cause = _BLINDNESS[latest.commonest_fate].cause
        return (
            f"Blind after {rows}: it could watch {latest.watched:,} of the last "
            f"{len(latest.fates):,} that had a target, since {cause}."
        )
    if watch.is_blind:
        return (
            f"Blind after {rows}: the gate's rows were so dependent that an alarm takes about "
            f"{watch.rows_needed:,} watched rows, however large the errors are."
        )
    if watch.tally.rows and watch.tally.watched < ROUND:
        return (
            f"No alarm after {rows}, but no prediction has been tested: that takes {ROUND} watched "
            "rows."
        )
    return f"No alarm after {rows}."


def _basis(watch: Watch) -> str:
    """The line that says how many rows were watched, and why the others were not."""
    tally = watch.tally
    reasons = {
        "outside": tally.outside,
        "without a target": tally.without_target,
        "with a target beyond its range": tally.beyond_range,
        "that the gate rejects": tally.known_faults,
        "whose group had placed its bet": tally.late_in_group,
    }
    left_out = [f"{count:,} {reason}" for reason, count in reasons.items() if count]
    line = f"It has watched the predictions of {counted(tally.watched, 'row')}"
    return f"{line}, and left out {listing(left_out)}." if left_out else f"{line}."
