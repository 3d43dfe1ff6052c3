"""Compare a new model with an old one on the same rows."""

import math
from collections.abc import Collection

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.feature import describe_side
from harness.base.wording import amount, counted, exact_percent, listing
from harness.results.comparisons.row_scores import RowScores
from harness.results.storage.schema import ComparisonRecord, Difference
from harness.scoring.comparisons.paired import Paired, paired, paired_in_sets
from harness.scoring.comparisons.where_better import places_that_differ
from harness.scoring.metrics.registry import TIE_MARGIN, describe_metric
from harness.scoring.metrics.scores import MAIN_SCORES
from harness.stats.corrections import adjusted_for_false_discoveries
from harness.stats.dependence import Dependence
from harness.stats.shown_dependence import Ties, shown_ties
from harness.tabular.features.groups_and_time import tie_note

_INTERVALS_ALONE = "The verdict is about the intervals alone, since they share no other score."
_LAST_RESORT = "rmse"  # for a folder of format 1, which kept few scores by row
# A missed id costs a false winner, and one that means nothing costs only a little power.
_ERROR_RATE_OF_TIES = 0.05
_INFINITE = float(np.finfo(float).max / 2)  # stands for infinity, which JSON lacks


def compare_rows(old: RowScores, new: RowScores) -> ComparisonRecord:
    """Test each score that both have. The main one decides, and is tested in places too."""
    _require_same_rows(old, new)
    shared = old.shared_with(new)
    rate = new.error_rate
    main = main_score(shared)
    if main is None:
        raise InputError(
            "The two models share no score. Evaluate both at the same --level, and give quantiles "
            "at the same levels."
        )
    before, after = shared[main]
    is_finite = np.isfinite([before, after]).all()
    ties = _ties(old, new, [after - before] if is_finite else [])
    overall = [
        _overall(name, *shared[name], ties.dependence, new.level, rate)
        for name in dict.fromkeys((main, *shared))
    ]
    places = _places(main, before, after, old, new, ties.dependence) if is_finite else []

    units = {"groups": "group", "time": "stretch of time"}
    pairing = listing([units[name] for name in ties.dependence.arrays()] or ["row"])
    notes = [f"The {counted(len(before), 'row')} are paired by {pairing}."]
    notes += [tie_note(marker, "differences", "they are paired as one") for marker in ties.found]
    if main == "interval_score":
        notes.append(_INTERVALS_ALONE)
    return ComparisonRecord(
        verdict=overall[0].verdict,
        reason=_reason(overall[0], rate) if is_finite else _reason_of_infinite(main, before, after),
        metrics=overall,
        places=sorted(places, key=lambda place: place.difference),
        notes=notes,
    )


def _overall(
    name: str, before: Array, after: Array, dependence: Dependence, level: float, rate: float
) -> Difference:
    metric = describe_metric(name)
    if np.isfinite([before, after]).all():
        return _difference(paired(metric, before, after, dependence, level), rate)
    old, new = (min(float(metric.finish(terms.mean())), _INFINITE) for terms in (before, after))
    if old != new:  # no finite loss makes up for an infinite one
        verdict = "worse" if new > old else "better"
        p_value = 0.0
    else:  # both are infinite, so what counts is how often
        test = paired(metric, np.isinf(before) * 1.0, np.isinf(after) * 1.0, dependence, level)
        verdict = test.verdict(rate)
        if verdict == "tied":  # which says nothing of their finite rows
            verdict = "undecided"
        p_value = test.p_value
    return Difference(
        metric=name,
        n=len(before),
        old=old,
        new=new,
        difference=float(np.sign(new - old)) * _INFINITE,
        low=-_INFINITE,
        high=_INFINITE,
        p_value=p_value,
        verdict=verdict,
    )


def _places(
    main: str, before: Array, after: Array, old: RowScores, new: RowScores, dependence: Dependence
) -> list[Difference]:
    """The parts of the input space in which the difference in the main score is not the same."""
    mapped = _with_best_inputs(old, new)
    if mapped.has_draws and not mapped.has_inputs:
        return []
    rate = new.error_rate
    found = places_that_differ(mapped.x, mapped.features, after - before, dependence, rate)
    if not found:
        return []
    members = [rows for _, rows in found]
    tests = paired_in_sets(describe_metric(main), before, after, dependence, new.level, members)
    corrected = adjusted_for_false_discoveries(np.array([test.p_value for test in tests]))
    features = {feature.name: feature for feature in mapped.features}
    places = []
    for (box, _), test, p_value in zip(found, tests, corrected, strict=True):
        sides = (describe_side(features[side.feature], side.low, side.high) for side in box.sides)
        places.append(_difference(test.corrected(p_value), rate, " and ".join(sides)))
    return places


def main_score(shared: Collection[str]) -> str | None:
    return next((name for name in (*MAIN_SCORES, _LAST_RESORT) if name in shared), None)


def as_number(stored: float) -> float:
    """A number of a `Difference`, with its infinity back."""
    return math.copysign(math.inf, stored) if abs(stored) >= _INFINITE / 2 else stored


def _with_best_inputs(old: RowScores, new: RowScores) -> RowScores:
    """A score of draws is biased in places that those same draws define, so these come last."""
    return max((new, old), key=lambda each: (each.has_inputs, not each.has_draws))


def _require_same_rows(old: RowScores, new: RowScores) -> None:
    before, after = old.summary.points["y"], new.summary.points["y"]
    cure = "Evaluate both models on the same rows, in the same order."
    if old.kind != new.kind or before.shape[1:] != after.shape[1:]:
        raise InputError(
            f"The two models predict different kinds of target ({old.kind}; {new.kind}), or "
            "different numbers of outputs. Give both predictions in the same way."
        )
    if len(before) != len(after):
        raise InputError(
            f"The old model has {len(before):,} rows and the new one {len(after):,}. {cure}"
        )
    is_same = np.isclose(before, after, rtol=1e-5, atol=1e-5 * before.std()).reshape(len(after), -1)
    # Classes are stored by their position, and two models may list them in different orders.
    counts = (
        {len(np.unique(each, axis=0)) for each in (before, after, np.c_[before, after])}
        if new.kind == "several classes"
        else set()
    )
    if not is_same.all() and len(counts) != 1:
        row = int(is_same.all(axis=1).argmin())
        raise InputError(f"The two targets differ in row {row} (counting from 0). {cure}")


def _ties(old: RowScores, new: RowScores, differences: list[Array]) -> Ties:
    """What ties either evaluation's rows holds for both. The differences may show more."""
    known = Dependence(**old.dependence.arrays() | new.dependence.arrays())
    if not differences:
        return Ties(known)
    markers = {marker.key: marker for marker in (*old.markers, *new.markers)}
    return shown_ties(known, list(markers.values()), differences, _ERROR_RATE_OF_TIES)


def _difference(test: Paired, rate: float, place: str = "") -> Difference:
    gap = float(test.difference.mean)
    reach = min(float(test.difference.reach(rate)), _INFINITE)
    return Difference(
        metric=test.metric.name,
        place=place,
        n=test.n,
        old=test.old,
        new=test.new,
        difference=gap,
        low=gap - reach,
        high=gap + reach,
        p_value=test.p_value,
        verdict=test.verdict(rate),
    )


def _reason_of_infinite(main: str, before: Array, after: Array) -> str:
    old_rows, new_rows = (counted(int(np.isinf(terms).sum()), "row") for terms in (before, after))
    name = describe_metric(main).heading
    return f"its {name} is infinite in {new_rows}, and the old one's in {old_rows}"


def _reason(main: Difference, rate: float) -> str:
    name, scale = describe_metric(main.metric).heading, 100 / (main.old or np.nan)
    if main.verdict == "tied":
        return f"its {name} is shown to be within {exact_percent(TIE_MARGIN)} of the old one's"
    way = 1 if main.difference > 0 else -1
    unit, scale = ("%", scale) if np.isfinite(scale) else ("", 1)
    size, *ends = (way * scale * v for v in (main.difference, main.low, main.high))
    change = f"its {name} is {amount(size)}{unit} {'higher' if way > 0 else 'lower'}"
    if max(map(abs, ends)) > 1e100:
        return f"{change}, but there are too few independent rows for a test"
    low, high = (f"{amount(end)}{unit}" for end in sorted(ends))
    return f"{change} ({exact_percent(1 - rate)} interval: {low} to {high})"
