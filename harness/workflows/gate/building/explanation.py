"""What a new gate says of itself: its verdicts, and its regions."""

import math
from collections.abc import Sequence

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

_MOST_PLACES = 4
_NOTABLY_UNSURE = 0.2
_MOST_COUNTED = 20_000


def explain(
    made: BuiltGate, left_out: LeftOut, settings: Settings
) -> tuple[GateRecord, list[PlaceWords]]:
    """`left_out` holds the labels and periods that are off."""
    gate = made.gate
    judged = made.judged
    regions = [
        _region(judgement, judged.summary, rows, made.points_needed, settings)
        for judgement, rows in zip(made.regions, made.members, strict=True)
    ]
    some = judged.take(evenly_spaced(len(judged.y), _MOST_COUNTED))
    decided = gate.decide(gate.values(some.x, some.predictive), some.predictive)
    further_reasons = {
        Reason.OPPOSITE_FAULT: has_opposite_fault(decided, regions),
        **reasons_of_faulty_labels(left_out, some.is_denied),
    }
    shares = _shares(verdicts_of(decided.applying | further_reasons))
    carriers = drivers(gate, judged)
    places = _places(made.findings, gate, judged.summary, settings.level)

    lines = [f"Under the gate, {_tally(shares)}.", _basis(made)]
    if carriers:
        named = [f"{name} ({percent(share)})" for name, share in carriers.items()]
        lines.append(f"The fault follows {listing(named, 5)}.")
    rejections = faulty_label_lines(left_out)
    rejections += [f"A last check rejects {place.reason}." for place in places]
    lines += _first_few(rejections)
    measured = _measured(judged.summary, settings.level)
    record = GateRecord(
        lines=lines, shares=shares, drivers=carriers, measured=measured, regions=regions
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
        *record.lines[1:],
        *_first_few([f"After repair, a last check rejects {place.reason}." for place in places]),
    ]
    further = {"lines": lines, "repaired_shares": shares, "repaired_regions": regions}
    return record.model_copy(update=further), places


def _on_unsure_rows(judged: JudgedRepair) -> list[str]:
    unsure = deciding_rows(judged.applying).get(Reason.UNSURE_REPAIR, ())
    share = len(unsure) / len(judged.applying[Reason.UNSURE_REPAIR])
    if share < _NOTABLY_UNSURE:
        return []
    return [
        f"In {percent(share)} of the rows the repair is right on average, but too roughly learned "
        "to be trusted row by row. That takes more held-out rows, or a better model."
    ]


def _shares(verdicts: Array) -> dict[str, float]:
    return {name: float(np.mean(verdicts == code)) for code, name in enumerate(VERDICTS)}


def _tally(shares: dict[str, float]) -> str:
    parts = [f"{percent(shares['trusted'])} of the rows are trusted"]
    parts += [f"{percent(shares[name])} {name}" for name in VERDICTS[1:] if shares[name]]
    return listing(parts)


def _places(
    findings: Sequence[Finding], gate: LearnedGate, summary: Summary, level: float
) -> list[PlaceWords]:
    return [
        PlaceWords(
            _direction(each.judgement, level),
            description(each, gate.columns.features, level),
            *_estimates(each.judgement),
            _measured_output(each.judgement, summary),
        )
        for each in findings
    ]


def _first_few(rejections: list[str]) -> list[str]:
    further = len(rejections) - _MOST_PLACES
    if further <= 0:
        return rejections
    return [*rejections[:_MOST_PLACES], f"It rejects {counted(further, 'further place')}."]


def _basis(made: BuiltGate) -> str:
    rows = counted(len(made.judged.y), "row")
    if made.learning_rows:
        regions = counted(len(made.regions), "region")
        learned = counted(made.learning_rows, "row")
        others = len(made.judged.y)
        return f"It learned {regions} from {learned}, and judged them on {others:,} others."
    if not made.could_learn:
        units = "groups" if made.judged.dependence.groups is not None else "steps of time"
        needed = f"{FEWEST_TO_LEARN} rows"
        if made.judged.dependence:
            needed += f" in {FEWEST_UNITS} {units}"
        return (
            "There are too few rows to learn where faults or empty space lie: that takes "
            f"{needed}. It judges its {rows} as one region."
        )
    if made.gate.second_opinion:
        return (
            f"Only all {rows} together hint at a local fault. That can deny trust, but to confirm "
            "and repair it takes more rows."
        )
    return f"Its learner found no local fault, so it judges its {rows} as one region."


def _main_views(summary: Summary) -> list[View]:
    """One, or one for each output."""
    return [view for view in summary.views if not view.is_aside]


def _measured(summary: Summary, level: float) -> str:
    match _main_views(summary)[0]:
        case EventView(is_top_label=is_top_label):
            return "accuracy" if is_top_label else "rate of class 1"
        case LevelView(is_quantile=True, level=own):
            return f"share below the {exact_percent(own)} quantile"
    return f"coverage of {exact_percent(level)} intervals"


def _region(
    judgement: Judgement, summary: Summary, rows: Array, points_needed: int, settings: Settings
) -> GateRegion:
    output = _measured_output(judgement, summary)
    views = [summary.views[judgement.measured_view]] if output else _main_views(summary)
    rates = [_rates(view, summary, rows, settings) for view in views]
    claimed, observed, low, high = max(rates, key=lambda each: abs(each[0] - each[1]))
    words = reason(judgement, points_needed, settings.level)
    is_rejected = judgement.verdict == "rejected"
    bias, sd_ratio = _estimates(judgement)
    return GateRegion(
        n=judgement.n,
        n_effective=judgement.n_effective,
        verdict=judgement.verdict,
        direction=_direction(judgement, settings.level) if is_rejected else "",
        reason=with_coverage(judgement, settings.level) if is_rejected else words,
        claimed=claimed,
        observed=observed,
        tolerated=(low, high),
        bias=bias,
        sd_ratio=sd_ratio,
        output=output,
    )


def _measured_output(judgement: Judgement, summary: Summary) -> str:
    """The name of the output that the judgement's numbers are about; empty if there is only one."""
    subject = summary.views[judgement.measured_view].subject
    # A view's subject begins with its output's name, and so may another name.
    return max(filter(subject.startswith, summary.outputs), key=len, default="")


def _rates(view: View, summary: Summary, rows: Array, settings: Settings) -> list[float]:
    """The claimed and the observed rate, and the least and the most that the tolerance allows."""
    points = summary.points
    limits = Tolerance(settings.tolerance)
    if isinstance(view, EventView):
        chance = points[view.chance][rows]
        overall = points[view.happened].mean()
        rarer = max(np.minimum(chance, 1 - chance).mean(), min(overall, 1 - overall))
        claimed = chance.mean()
        gap = allowed_gap(settings.tolerance, np.array(rarer))
        rates = [claimed, points[view.happened][rows].mean(), claimed - gap, claimed + gap]
        return np.clip(rates, 0, 1).tolist()
    if isinstance(view, LevelView):
        band = (limits.quantile if view.is_quantile else limits.coverage)(view.level)
        ends = (
            points[name][rows].mean() for name in (view.strictly or view.happened, view.happened)
        )
        return [view.level, float(np.clip(view.level, *ends)), band.low, band.high]
    assert isinstance(view, ScoreView)
    band = limits.coverage(settings.level)
    return [settings.level, float(points[view.inside][rows].mean()), band.low, band.high]


def _estimates(judgement: Judgement) -> tuple[float | None, float | None]:
    def known(name: str) -> float | None:
        number = judgement.numbers.get(name, math.nan)
        return number if math.isfinite(number) else None

    return known("bias"), known("sd_ratio")


def _direction(judgement: Judgement, level: float) -> str:
    """Empty where the rows err in different directions."""
    match judgement.faults:
        case [*_, faults.WrongSpread(ratio)] if ratio > 1:
            return "too narrow"
        case [faults.Bias(mean_z=excess), *_]:
            return "too low" if excess > 0 else "too high"
        case [faults.WrongSpread(ratio), *_]:
            return "too narrow" if ratio > 1 else "too wide"
        case [faults.WrongRate(predicted=claimed, observed=seen), *_]:
            return "too high" if claimed > seen else "too low"
        case [faults.WrongShare(claimed, seen), faults.WrongShare(other, other_seen)] if (
            claimed > seen
        ) != (other > other_seen):
            return "too narrow" if (claimed > seen) == (claimed > other) else "too wide"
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
