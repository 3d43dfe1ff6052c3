"""A trust map's faults and places in plain words."""

from collections.abc import Sequence
from dataclasses import replace

from harness.base.feature import Feature, describe_side, spell_date
from harness.base.wording import (
    amount,
    counted,
    exact,
    exact_percent,
    factor,
    listed,
    listing,
    percent,
    percents,
)
from harness.predictives.parts.views import ScoreView
from harness.trust.faults import (
    Bias,
    Fault,
    FewRows,
    RuledOut,
    WrongConfidence,
    WrongCorrelation,
    WrongRate,
    WrongShape,
    WrongShare,
    WrongSpread,
)
from harness.trust.held_out import HeldOut
from harness.trust.places import Box, Everywhere, Label, Period, Place, SingleRows, Trend
from harness.trust.trust_map import Finding, Judgement, TrustMap

_SHAPES = {
    "heavy tails": "the errors have heavier tails than predicted",
    "light tails": "the errors have another shape than predicted, with lighter tails",
    "skewed up": "the errors have another shape than predicted, with a long upper tail",
    "skewed down": "the errors have another shape than predicted, with a long lower tail",
}
_MOST_NAMED = 4


def reason(judgement: Judgement, points_needed: int, level: float) -> str:
    if judgement.overlaps:
        return f"right on average, but part of it lies in the scan's finding {judgement.overlaps}"
    if judgement.faults:
        has_shape = any(isinstance(fault, WrongShape) for fault in judgement.faults)
        faults = with_coverage(judgement, level) if has_shape else _faults(judgement)
        return "off, but within the tolerance: " * judgement.is_within + faults
    if judgement.is_within:
        return ""
    if judgement.n_effective >= points_needed:
        return "shown neither to be off nor to be within the tolerance"
    points = f"only {counted(judgement.n, 'point')}"
    if judgement.n_effective < 0.9 * judgement.n:
        points = (
            f"its {judgement.n:,} points count as {judgement.n_effective:,.0f} independent ones"
        )
    return f"{points}; trust takes about {points_needed:,}"


def whole_reason(trust: TrustMap, level: float) -> str:
    whole = trust.whole
    is_decided_locally = whole.verdict != "trusted" and whole.is_within
    if not (is_decided_locally or (whole.verdict == "rejected" and not whole.faults)):
        return reason(whole, trust.points_needed, level)
    places = []
    if rejected := trust.count("rejected"):
        places.append(f"{rejected:,} of {counted(len(trust.regions), 'region')}")
    doubtful = [each.place for each in trust.findings if not each.judgement.is_within]
    rows = [len(place.rows) for place in doubtful if isinstance(place, SingleRows)]
    if len(doubtful) > len(rows):
        places.append(f"{counted(len(doubtful) - len(rows), 'place')} that the scan found")
    places += [counted(count, "single row") for count in rows]
    return "within the tolerance on average, but " * whole.is_within + f"off in {listing(places)}"


def description(
    finding: Finding, features: Sequence[Feature], level: float, held_out: HeldOut | None = None
) -> str:
    """`held_out` tells where in a file single rows were."""
    place, judgement = finding.place, finding.judgement
    where = _place(place, {feature.name: feature for feature in features}, held_out)
    if isinstance(place, SingleRows):
        first = _faults(replace(judgement, faults=judgement.faults[:1]))
        what = first if len(place.rows) == 1 else "each is too far off to be chance"
        return f"{where}: {what}; check {'its' if len(place.rows) == 1 else 'their'} data"
    return (
        f"{where}: {with_coverage(judgement, level)}"
        + ", within the tolerance" * judgement.is_within
    )


def _place(place: Place, features: dict[str, Feature], held_out: HeldOut | None) -> str:
    match place:
        case Box(sides):
            named = ((features.get(side.feature, Feature(side.feature)), side) for side in sides)
            return " and ".join(describe_side(feature, *side.spoken) for feature, side in named)
        case Trend(weights):
            ends = [_end(features[name], weight > 0) for name, weight in weights.items()]
            more = len(ends) - _MOST_NAMED
            ends[_MOST_NAMED:] = (
                [counted(more, "further input")] if more > 1 else ends[_MOST_NAMED:]
            )
            return f"a trend towards {listing(ends)}"
        case SingleRows(rows) if held_out:
            return _rows(rows, held_out)
        case Label(names=names, labels=labels) if labels:
            pairs = zip(names, labels, strict=True)
            return " and ".join(f"{name} is {label}" for name, label in pairs)
        case Label(first_row=row) if held_out:
            return f"the group of {_rows([row], held_out)}"
        case Period():
            return _period(place)
        case Everywhere(is_rest):
            return "all other points" if is_rest else "all points"
    raise TypeError(f"There are no words for {place}.")


def _rows(rows: list[int], held_out: HeldOut) -> str:
    """By their numbers in the user's table."""
    numbers = rows if held_out.lines is None else held_out.lines[rows].tolist()
    noun = (held_out.line_word or "row") + ("s" if len(rows) > 1 else "")
    words = f"{noun} {listed(numbers)}"
    return words if held_out.line_word else f"{words} (counting from 0)"


def _period(period: Period) -> str:
    before, up_to_end = period.shares
    if period.first is None:
        share = f"the first {percent(up_to_end)} of the rows"
    elif period.last is None:
        share = f"the latest {percent(1 - before)} of the rows"
    else:
        share = f"the rows from {percent(before)} to {percent(up_to_end)} of the way in time"
    if not period.names:
        return share
    (name,) = period.names
    spell = spell_date if period.is_date else exact
    first, last = period.ends
    if period.first is None:
        return f"{name} up to {spell(last)} ({share})"
    if period.last is None:
        return f"{name} from {spell(first)} on ({share})"
    if first == last:
        return f"{name} is {spell(first)}"
    return f"{name} {spell(first)} to {spell(last)}"


def _end(feature: Feature, is_high: bool) -> str:
    if feature.level is not None:
        return f"{feature.column} {'being' if is_high else 'not being'} {feature.level}"
    return f"{'high' if is_high else 'low'} {feature.column}"


def with_coverage(judgement: Judgement, level: float) -> str:
    """The coverage leads, unless it would seem to contradict the fault."""
    faults, coverage = _faults(judgement), judgement.numbers.get("coverage")
    if coverage is None or not isinstance(judgement.view, ScoreView) or judgement.view.is_aside:
        return faults
    spreads = [fault for fault in judgement.faults if isinstance(fault, WrongSpread)]
    if any((spread.ratio > 1) != (coverage < level) for spread in spreads):
        return faults
    if coverage > level - 0.01 and all(isinstance(fault, Bias) for fault in judgement.faults):
        return faults
    faults = _faults(judgement, with_subject=False)
    covered = percent(coverage) if coverage == level else percents(coverage, level)[0]
    return f"{_subject(judgement)}{exact_percent(level)} intervals cover {covered} ({faults})"


def _subject(judgement: Judgement) -> str:
    speaks_for_itself = any(isinstance(fault, WrongCorrelation) for fault in judgement.faults)
    subject = judgement.view.subject if judgement.view and not speaks_for_itself else ""
    return subject and f"{subject}: "


def _faults(judgement: Judgement, with_subject: bool = True) -> str:
    return _subject(judgement) * with_subject + "; ".join(map(_fault, judgement.faults))


def _fault(fault: Fault) -> str:
    match fault:
        case Bias(error, mean_z):
            # Points with large sds can turn the mean error the other way.
            size = amount(abs(error)) if error * mean_z < 0 else f"{amount(abs(mean_z))} sd"
            return f"predicts {size} too {'low' if mean_z > 0 else 'high'}"
        case WrongSpread(ratio, is_capped):
            times, way = (ratio, "narrow") if ratio > 1 else (1 / max(ratio, 1e-300), "wide")
            size = "far" if times > 1e6 else f"{'at least ' * is_capped}{factor(times)} times"
            return f"intervals {size} too {way}"
        case WrongShape(shape):
            return _SHAPES[shape]
        case FewRows(count):
            return f"driven by {counted(count, 'row')}"
        case RuledOut(count):
            return f"what it gave probability 0 happened in {counted(count, 'row')}"
        case WrongShare(level, observed, is_quantile):
            claimed, share = exact_percent(level), percents(observed, level)[0]
            if is_quantile:
                way = "low" if observed < level else "high"
                return f"the {claimed} quantile is too {way}: {share} of the targets lie below it"
            way = "narrow" if observed < level else "wide"
            return f"{claimed} intervals cover {share} (too {way})"
        case WrongCorrelation(outputs, predicted, observed):
            way = "more" if observed > predicted else "less"
            numbers = f"correlation {observed:z.2f}, predicted {predicted:z.2f}"
            return (
                f"the errors of {listing(outputs)} move together {way} than predicted ({numbers})"
            )
        case WrongRate(event, predicted, observed, is_among_classes):
            claimed, seen = percents(predicted, observed)
            if is_among_classes:
                return f"{event} is predicted at {claimed}, but its rate is {seen}"
            return f"predicts {event} at {claimed}, but its rate is {seen}"
        case WrongConfidence(is_overconfident, sure, right, event):
            way = f"{'over' if is_overconfident else 'under'}confident" + f" about {event}" * bool(
                event
            )
            if is_overconfident != (sure > right):
                return f"{way} where it is surest"
            return "{}: {} sure, but {} right".format(way, *percents(sure, right))
