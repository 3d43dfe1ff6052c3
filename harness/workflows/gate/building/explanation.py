"""What a new gate says of itself: its verdicts, and its regions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harness.base.arrays import Array, evenly_spaced
from harness.base.settings import Settings
from harness.base.wording import counted, exact_percent, listing, percent
from harness.predictives.parts.summary import Summary
from harness.predictives.parts.views import EventView, LevelView, ScoreView, View
from harness.results.storage.schema import GateRecord, GateRegion
from harness.results.trust.left_out import LeftOut
from harness.results.trust.reasons import description, reason, with_coverage
from harness.trust import faults
from harness.trust.evidence.events import allowed_gap
from harness.trust.evidence.tolerance import Tolerance
from harness.trust.gate.building.builder import FEWEST_TO_LEARN, FEWEST_UNITS, BuiltGate
from harness.trust.gate.building.drivers import drivers
from harness.trust.gate.building.repair_judging import JudgedRepair
from harness.trust.gate.learned_gate import LearnedGate
from harness.trust.gate.reasons import VERDICTS, Reason, deciding_rows, verdicts_of
from harness.trust.trust_map import Finding, Judgement
from harness.workflows.gate.answering.answers import has_opposite_fault
from harness.workflows.gate.building.faulty_labels import (
    faulty_label_lines,
    reasons_of_faulty_labels,
)
from harness.workflows.gate.contents import PlaceWords

_MOST_PLACES = 4  # that the notes name
_MOST_DRIVERS = 5  # likewise
_NOTABLY_UNSURE = 0.2  # the share of rows with an unsure repair from which the notes say so
_MOST_COUNTED = 20_000  # rows, for the shares of the verdicts


class _Rates(NamedTuple):
    """How often an event was claimed and observed, and the range that the tolerance allows."""

    claimed: float
    observed: float
    low: float
    high: float


def explain(
    built: BuiltGate, left_out: LeftOut, settings: Settings
) -> tuple[GateRecord, list[PlaceWords]]:
    """The gate's account of itself before repair, and the words for each of its places.

    `left_out` holds the labels and periods that are off.
    """
    gate = built.gate
    judged = built.judged
    regions = [
        _region(judgement, judged.summary, rows, built.points_needed, settings)
        for judgement, rows in zip(built.regions, built.members, strict=True)
    ]
    shares = _shares_before_repair(built, regions, left_out)
    driver_shares = drivers(gate, judged)
    places = _places(built.findings, gate, judged.summary, settings.level)

    lines = [f"Under the gate, {_tally(shares)}.", _basis(built)]
    if driver_shares:
        named = [f"{name} ({percent(share)})" for name, share in driver_shares.items()]
        lines.append(f"The fault follows {listing(named, _MOST_DRIVERS)}.")
    rejections = faulty_label_lines(left_out)
    rejections += [f"Before repair, it also rejects {place.reason}." for place in places]
    lines += _first_few(rejections)

    measured = _what_is_measured(judged.summary, settings.level)
    record = GateRecord(
        lines=lines, shares=shares, drivers=driver_shares, measured=measured, regions=regions
    )
    return record, places


def explain_repair(
    judged: JudgedRepair,
    gate: LearnedGate,
    left_out: LeftOut,
    record: GateRecord,
    settings: Settings,
) -> tuple[GateRecord, list[PlaceWords]]:
    """The `record` with what is trusted after repair, and the places that are not."""
    regions = [
        _region(judgement, judged.rows.summary, rows, judged.points_needed, settings)
        for judgement, rows in zip(judged.regions, judged.members, strict=True)
    ]
    of_labels = reasons_of_faulty_labels(left_out, judged.applying[Reason.FAULTY_LABEL])
    shares = _shares(verdicts_of({**judged.applying, **of_labels}))
    places = _places(judged.findings, gate, judged.rows.summary, settings.level)
    lines = [
        f"Before repair, {_tally(record.shares)}.",
        f"After repair, as predict serves them, {_tally(shares)}.",
        *_on_unsure_rows(judged),
        *record.lines[1:],  # the first had the shares before repair
        *_first_few([f"After repair, it also rejects {place.reason}." for place in places]),
    ]
    further = {"lines": lines, "repaired_shares": shares, "repaired_regions": regions}
    return record.model_copy(update=further), places


def _shares_before_repair(
    built: BuiltGate, regions: Sequence[GateRegion], left_out: LeftOut
) -> dict[str, float]:
    """The share of each verdict that `lookup` would give the judged rows."""
    rows = built.judged.take(evenly_spaced(len(built.judged.y), _MOST_COUNTED))
    values = built.gate.values(rows.x, rows.predictive)
    decided = built.gate.decide(values, rows.predictive)
    further_reasons = {
        Reason.OPPOSITE_FAULT: has_opposite_fault(decided, regions),
        **reasons_of_faulty_labels(left_out, rows.is_denied),
    }
    return _shares(verdicts_of(decided.applying | further_reasons))


def _on_unsure_rows(judged: JudgedRepair) -> list[str]:
    """A line if many rows lose trust only because the gate is unsure of their repair."""
    unsure = deciding_rows(judged.applying).get(Reason.UNSURE_REPAIR, ())
    share = len(unsure) / len(judged.applying[Reason.UNSURE_REPAIR])
    if share < _NOTABLY_UNSURE:
        return []
    return [
        f"In {percent(share)} of the rows the repair is right on average, but too roughly learned "
        "to be trusted row by row. That may take many times the held-out rows. The verdicts of "
        "lookup, on the model's own predictions, hold without it."
    ]


def _shares(verdicts: Array) -> dict[str, float]:
    return {name: float(np.mean(verdicts == code)) for code, name in enumerate(VERDICTS)}


def _tally(shares: dict[str, float]) -> str:
    """The shares of the verdicts, in words."""
    parts = [f"{percent(shares['trusted'])} of the rows are trusted"]
    parts += [f"{percent(shares[name])} {name}" for name in VERDICTS[1:] if shares[name]]
    return listing(parts)


def _places(
    findings: Sequence[Finding], gate: LearnedGate, summary: Summary, level: float
) -> list[PlaceWords]:
    """What a lookup is to say of the rows in each finding's place."""
    return [
        PlaceWords(
            direction=_direction(finding.judgement, level),
            reason=description(finding, gate.columns.features, level),
            bias=_finite_number(finding.judgement, "bias"),
            sd_ratio=_finite_number(finding.judgement, "sd_ratio"),
            output=_measured_output(finding.judgement, summary),
        )
        for finding in findings
    ]


def _first_few(rejections: list[str]) -> list[str]:
    """The first few lines, and one that counts the others."""
    further = len(rejections) - _MOST_PLACES
    if further <= 0:
        return rejections
    return [*rejections[:_MOST_PLACES], f"It rejects {counted(further, 'further place')}."]


def _basis(built: BuiltGate) -> str:
    """The line on what the gate learned from how many rows, or on why it has only one region."""
    rows = counted(len(built.judged.y), "row")
    if built.learning_rows:
        regions = counted(len(built.regions), "region")
        learned = counted(built.learning_rows, "row")
        others = len(built.judged.y)
        return f"It learned {regions} from {learned}, and judged them on {others:,} others."
    if not built.could_learn:
        units = "groups" if built.judged.dependence.groups is not None else "steps of time"
        needed = f"{FEWEST_TO_LEARN} rows"
        if built.judged.dependence:
            needed += f" in {FEWEST_UNITS} {units}"
        return (
            "There are too few rows to learn where faults or empty space lie: that takes "
            f"{needed}. It judges its {rows} as one region."
        )
    if built.gate.second_opinion:
        return (
            f"Only all {rows} together hint at a local fault. That can deny trust, but to confirm "
            "and repair it takes more rows."
        )
    return f"Its learner found no local fault, so it judges its {rows} as one region."


def _main_views(summary: Summary) -> list[View]:
    """The views that a region's numbers come from: one, or one for each output in turn."""
    return [view for view in summary.views if not view.is_aside]


def _what_is_measured(summary: Summary, level: float) -> str:
    """The name of the rate that each region states as claimed and observed."""
    view = _main_views(summary)[0]
    if isinstance(view, EventView):
        return "accuracy" if view.is_top_label else "rate of class 1"
    if isinstance(view, LevelView) and view.is_quantile:
        return f"share below the {exact_percent(view.level)} quantile"
    return f"coverage of {exact_percent(level)} intervals"


def _region(
    judgement: Judgement, summary: Summary, rows: Array, points_needed: int, settings: Settings
) -> GateRegion:
    """The record of the region that holds these `rows`."""
    output = _measured_output(judgement, summary)
    views = [summary.views[judgement.measured_view]] if output else _main_views(summary)
    rates_by_view = [_rates(view, summary, rows, settings) for view in views]
    worst = max(rates_by_view, key=lambda rates: abs(rates.claimed - rates.observed))

    if judgement.verdict == "rejected":
        direction = _direction(judgement, settings.level)
        words = with_coverage(judgement, settings.level)
    else:
        direction = ""
        words = reason(judgement, points_needed, settings.level)
    return GateRegion(
        n=judgement.n,
        n_effective=judgement.n_effective,
        verdict=judgement.verdict,
        direction=direction,
        reason=words,
        claimed=worst.claimed,
        observed=worst.observed,
        tolerated=(worst.low, worst.high),
        bias=_finite_number(judgement, "bias"),
        sd_ratio=_finite_number(judgement, "sd_ratio"),
        output=output,
    )


def _measured_output(judgement: Judgement, summary: Summary) -> str:
    """The name of the output that the judgement's numbers are about; empty if there is only one."""
    if not summary.outputs:
        return ""
    measured = summary.views[judgement.measured_view]
    return summary.outputs[_main_views(summary).index(measured)]


def _rates(view: View, summary: Summary, rows: Array, settings: Settings) -> _Rates:
    """The rates of the view's event in these `rows`. That of a normal score is its coverage."""
    points = summary.points
    if isinstance(view, EventView):
        return _rates_of_event(points[view.chance], points[view.happened], rows, settings.tolerance)

    tolerance = Tolerance(settings.tolerance)
    if isinstance(view, LevelView):
        band = (
            tolerance.quantile(view.level) if view.is_quantile else tolerance.coverage(view.level)
        )
        # A target on the boundary may count either way, so the claim gets the benefit of it.
        least = points[view.strictly or view.happened][rows].mean()
        most = points[view.happened][rows].mean()
        return _Rates(view.level, float(np.clip(view.level, least, most)), band.low, band.high)

    assert isinstance(view, ScoreView)
    band = tolerance.coverage(settings.level)
    return _Rates(settings.level, float(points[view.inside][rows].mean()), band.low, band.high)


def _rates_of_event(chances: Array, happened: Array, rows: Array, tolerance: float) -> _Rates:
    """The rates, in these `rows`, of an event that has a probability of its own in each."""
    chance = chances[rows]
    overall = happened.mean()
    rarer = max(np.minimum(chance, 1 - chance).mean(), min(overall, 1 - overall))
    gap = allowed_gap(tolerance, np.array(rarer))
    claimed = chance.mean()
    rates = [claimed, happened[rows].mean(), claimed - gap, claimed + gap]
    return _Rates(*np.clip(rates, 0, 1).tolist())


def _finite_number(judgement: Judgement, name: str) -> float | None:
    number = judgement.numbers.get(name, math.nan)
    return number if math.isfinite(number) else None


def _direction(judgement: Judgement, level: float) -> str:
    """The one of `DIRECTIONS` that sums up the faults. Empty where the rows err in several."""
    match judgement.faults:
        case [*_, faults.WrongSpread(ratio)] if ratio > 1:
            return "too narrow"
        case [faults.Bias(mean_z=excess), *_]:
            return "too low" if excess > 0 else "too high"
        case [faults.WrongSpread(ratio), *_]:
            return "too narrow" if ratio > 1 else "too wide"
        case [faults.WrongRate(predicted=claimed, observed=seen), *_]:
            return "too high" if claimed > seen else "too low"
        case [faults.WrongShare() as one, faults.WrongShare() as other] if _are_opposed(one, other):
            upper = one if one.level > other.level else other
            return "too narrow" if upper.level > upper.observed else "too wide"
        case [faults.WrongShare(claimed, seen, is_quantile=True), *_]:
            return "too low" if claimed > seen else "too high"
        case [faults.WrongShare(claimed, seen)]:
            return "too narrow" if claimed > seen else "too wide"
        case [faults.WrongConfidence(is_over), *_] if "confidence" in judgement.numbers:
            return "too high" if is_over else "too low"
        case [faults.WrongCorrelation()] | [*_, faults.FewRows()] if (
            "sd_ratio" in judgement.numbers
        ):
            return "too narrow"  # for some combination of the outputs, or in the tails
        case [faults.WrongShape(), *_]:
            return "too narrow" if judgement.numbers.get("coverage", 0) < level else "too wide"
    return ""


def _are_opposed(one: faults.WrongShare, other: faults.WrongShare) -> bool:
    """Whether one quantile is too low and the other too high, as for a wrong spread."""
    return (one.level > one.observed) != (other.level > other.observed)
