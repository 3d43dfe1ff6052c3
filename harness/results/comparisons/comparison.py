"""Compare a new model with an old one on the same rows.

This is what `compare` and `evaluate --baseline` report. Each score that both have is tested, row
against row. A metric's *terms* are its values in each row, shape (rows,).
"""

import math
from collections.abc import Collection

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.feature import describe_side
from harness.base.wording import amount, counted, exact_percent, listing
from harness.results.comparisons.row_scores import RowScores, TermsOfBoth
from harness.results.storage.schema import ComparisonRecord, Difference
from harness.scoring.comparisons.paired import Paired, paired, paired_in_sets
from harness.scoring.comparisons.where_better import places_that_differ
from harness.scoring.metrics.registry import TIE_MARGIN, describe_metric
from harness.scoring.metrics.scores import MAIN_SCORES
from harness.stats.corrections import adjusted_for_false_discoveries
from harness.stats.dependence import Dependence
from harness.stats.shown_dependence import ShownDependence, find_dependence
from harness.tabular.features.groups_and_time import tie_note

_INTERVALS_ALONE = "The verdict is about the intervals alone, since they share no other score."
_LAST_RESORT = "rmse"  # for a folder of format 1, which kept few scores by row
# A missed id costs a false winner, and one that means nothing costs only a little power.
_ERROR_RATE_OF_TIES = 0.05
_INFINITE = float(np.finfo(float).max / 2)  # stands for infinity, which JSON lacks
_UNBOUNDED = 1e100  # an end of an interval beyond this is that infinity, in other units
_SAME_TARGET = 1e-5  # two targets may differ by this share of their size, and of the targets' sd
_PAIRED_BY = {"groups": "group", "time": "stretch of time"}


def compare_rows(old: RowScores, new: RowScores) -> ComparisonRecord:
    """Test each score that both have. The main one decides, and is tested in places too."""
    _require_same_rows(old, new)
    shared = old.shared_with(new)
    main = main_score(shared)
    if main is None:
        raise InputError(
            "The two models share no score. Evaluate both at the same --level, and give quantiles "
            "at the same levels."
        )

    before, after = shared[main]
    is_finite = np.isfinite([before, after]).all()
    ties = _ties(old, new, differences=after - before if is_finite else None)
    main_first = dict.fromkeys((main, *shared))
    overall = [
        _overall(name, shared[name], ties.dependence, new.level, new.error_rate)
        for name in main_first
    ]

    if is_finite:
        places = _places(main, shared[main], old, new, ties.dependence)
        reason = _reason(overall[0], new.error_rate)
    else:
        places = []
        reason = _reason_of_infinite(main, shared[main])
    return ComparisonRecord(
        verdict=overall[0].verdict,
        reason=reason,
        metrics=overall,
        places=sorted(places, key=lambda place: place.difference),
        notes=_notes(main, len(before), ties),
    )


def _notes(main: str, n_rows: int, ties: ShownDependence) -> list[str]:
    """Sentences on how the rows were paired, and on what the verdict does not cover."""
    units = [_PAIRED_BY[name] for name in ties.dependence.arrays()] or ["row"]
    notes = [f"The {counted(n_rows, 'row')} are paired by {listing(units)}."]
    for marker in ties.found:
        notes.append(tie_note(marker, "differences", "they are paired as one"))
    if main == "interval_score":
        notes.append(_INTERVALS_ALONE)
    return notes


def _overall(
    name: str, terms: TermsOfBoth, dependence: Dependence, level: float, rate: float
) -> Difference:
    """The difference in one metric over all rows, where a row's loss may be infinite."""
    metric = describe_metric(name)
    before, after = terms
    if np.isfinite([before, after]).all():
        return _difference(paired(metric, before, after, dependence, level), rate)

    old = min(float(metric.finish(before.mean())), _INFINITE)
    new = min(float(metric.finish(after.mean())), _INFINITE)
    if old != new:  # no finite loss makes up for an infinite one
        verdict = "worse" if new > old else "better"
        p_value = 0.0
    else:  # both are infinite, so what counts is how often
        was_infinite = np.isinf(before).astype(float)
        is_infinite = np.isinf(after).astype(float)
        test = paired(metric, was_infinite, is_infinite, dependence, level)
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
    main: str, terms: TermsOfBoth, old: RowScores, new: RowScores, dependence: Dependence
) -> list[Difference]:
    """The parts of the input space in which the difference in the main score is not the same."""
    mapped = _with_best_inputs(old, new)
    if mapped.has_draws and not mapped.has_inputs:
        return []
    before, after = terms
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
        places.append(_difference(test.corrected(p_value), rate, place=" and ".join(sides)))
    return places


def main_score(shared: Collection[str]) -> str | None:
    """The score that decides between two models which share these. None if none can."""
    return next((name for name in (*MAIN_SCORES, _LAST_RESORT) if name in shared), None)


def as_number(stored: float) -> float:
    """A number of a `Difference`, with its infinity back."""
    return math.copysign(math.inf, stored) if abs(stored) >= _INFINITE / 2 else stored


def _with_best_inputs(old: RowScores, new: RowScores) -> RowScores:
    """The model in whose inputs places are sought: the new one, unless the old one's are better.

    Real inputs are best. A score of draws is biased in places that those same draws define, so
    these come last.
    """
    return max((new, old), key=lambda model: (model.has_inputs, not model.has_draws))


def _require_same_rows(old: RowScores, new: RowScores) -> None:
    """Raise unless both models were evaluated on the same targets, in the same order."""
    old_y = old.summary.points["y"]
    new_y = new.summary.points["y"]
    cure = "Evaluate both models on the same rows, in the same order."
    if old.kind != new.kind or old_y.shape[1:] != new_y.shape[1:]:
        raise InputError(
            f"The two models predict different kinds of target ({old.kind}; {new.kind}), or "
            "different numbers of outputs. Give both predictions in the same way."
        )
    if len(old_y) != len(new_y):
        raise InputError(
            f"The old model has {len(old_y):,} rows and the new one {len(new_y):,}. {cure}"
        )

    is_close = np.isclose(old_y, new_y, rtol=_SAME_TARGET, atol=_SAME_TARGET * old_y.std())
    is_same_row = is_close.reshape(len(new_y), -1).all(axis=1)
    if is_same_row.all():
        return
    # Classes are stored by their position, and two models may list them in different orders.
    if new.kind == "several classes" and _match_one_to_one(old_y, new_y):
        return
    row = int(is_same_row.argmin())
    raise InputError(f"The two targets differ in row {row} (counting from 0). {cure}")


def _match_one_to_one(first: Array, second: Array) -> bool:
    """Whether two columns of labels are the same but for the labels' numbers."""
    n_pairs = len(np.unique(np.column_stack([first, second]), axis=0))
    return len(np.unique(first)) == len(np.unique(second)) == n_pairs


def _ties(old: RowScores, new: RowScores, differences: Array | None) -> ShownDependence:
    """How the rows depend on each other, for a test of the two models.

    What ties either evaluation's rows holds for both. The `differences` may show more.
    """
    known = Dependence.from_arrays(old.dependence.arrays() | new.dependence.arrays())
    if differences is None:
        return ShownDependence(known)
    markers = {marker.key: marker for marker in (*old.markers, *new.markers)}
    return find_dependence(known, list(markers.values()), [differences], _ERROR_RATE_OF_TIES)


def _difference(test: Paired, rate: float, place: str = "") -> Difference:
    """A test as the record that `run.json` stores, with its interval at the error `rate`."""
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


def _reason_of_infinite(main: str, terms: TermsOfBoth) -> str:
    """The reason for the verdict, where the main score is infinite in some rows."""
    before, after = terms
    old_rows = counted(int(np.isinf(before).sum()), "row")
    new_rows = counted(int(np.isinf(after).sum()), "row")
    name = describe_metric(main).heading
    return f"its {name} is infinite in {new_rows}, and the old one's in {old_rows}"


def _reason(main: Difference, rate: float) -> str:
    """The reason for the verdict: the change in the main score, with its interval."""
    name = describe_metric(main.metric).heading
    if main.verdict == "tied":
        return f"its {name} is shown to be within {exact_percent(TIE_MARGIN)} of the old one's"

    # The change is a percentage of the old score, unless that is 0.
    unit = "%"
    scale = 100 / main.old if main.old else math.nan
    if not math.isfinite(scale):
        unit = ""
        scale = 1

    # The word says the direction, and the numbers count along it.
    is_higher = main.difference > 0
    direction = "higher" if is_higher else "lower"
    if not is_higher:
        scale = -scale
    change = f"its {name} is {amount(scale * main.difference)}{unit} {direction}"

    low, high = sorted([scale * main.low, scale * main.high])
    if max(abs(low), abs(high)) > _UNBOUNDED:
        return f"{change}, but there are too few independent rows for a test"
    interval = f"{amount(low)}{unit} to {amount(high)}{unit}"
    return f"{change} ({exact_percent(1 - rate)} interval: {interval})"
