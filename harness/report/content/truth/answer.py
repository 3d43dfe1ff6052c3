"""What a sampler's author asks: is it right, does it say when it is not, and what does it cost?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.base.wording import factor, listing
from harness.plugins.built_in import BUILT_IN
from harness.report.content.common.scores import TaskScores
from harness.report.content.common.task_numbers import PER_GRADIENTS, PER_SECOND
from harness.report.content.truth.cells import leader, value_words
from harness.report.content.truth.tables import ranked_methods
from harness.scoring.accuracy.pooled import Estimate
from harness.scoring.accuracy.verdicts import ACCURATE, FLAGGED, SILENT, UNDECIDED, VERDICTS

_YARDSTICK = "nuts"
_MOST_OWN_METHODS = 3  # each takes a few sentences; past that the tables say it better
_MOST_TASKS = 4  # named in one list
_MOST_NAMED = 6  # with more posteriors, a sentence on all methods only counts them
_VERDICT_WORDS = {
    ACCURATE: "accurate",
    UNDECIDED: "undecided",
    FLAGGED: "off with a warning",
    SILENT: "off WITHOUT a warning",
}


class _Cost(NamedTuple):
    name: str
    more: str
    less: str
    least: str
    unit: str


_COSTS = {
    PER_GRADIENTS: _Cost(
        "gradients", "more gradients", "fewer gradients", "Fewest gradients", "1,000 gradients"
    ),
    PER_SECOND: _Cost("time", "more time", "less time", "Least time", "second"),
}


@dataclass(frozen=True)
class _Places:
    """The tasks, in words, by what an effective draw costs a method beside the yardstick."""

    dearer: list[str] = field(default_factory=list)
    cheaper: list[str] = field(default_factory=list)
    unclear: list[str] = field(default_factory=list)


def truth_answer(tasks: Sequence[TaskScores]) -> list[str]:
    """`tasks` are those with a stored truth."""
    if not any(fits.verdict for scores in tasks for fits in scores.fits.values()):
        return []
    methods = ranked_methods(tasks)
    names = {record.label: record.name for record in tasks[0].manifest.methods}
    own = [method for method in methods if names.get(method) not in BUILT_IN["method"]]
    if len(own) > _MOST_OWN_METHODS:
        own = []
    lines = [_silent(tasks, methods), *(_about_own_method(tasks, method) for method in own)]
    others = [method for method in methods if method not in own]
    if others and len(tasks) > 1:
        lines.append(_accurate(tasks, methods))
    elif others:
        lines.append(_accurate_on_one(tasks[0], others, has_own=bool(own)))
    lines.append(_cheapest(tasks))
    return [line for line in lines if line]


def verdicts_in_words(scores: TaskScores) -> list[str]:
    """Of one posterior: who has which verdict, the gravest first."""
    clauses = []
    for verdict in reversed(VERDICTS):
        methods = [method for method, fits in scores.fits.items() if fits.verdict == verdict]
        if methods:
            clauses.append(f"{_are(methods)} {_VERDICT_WORDS[verdict]}")
    return [f"{'; '.join(clauses)}."] if clauses else []


def _are(methods: list[str]) -> str:
    return f"{listing(methods, len(methods))} {'is' if len(methods) == 1 else 'are'}"


def _with_verdict(tasks: Sequence[TaskScores], method: str, verdict: str) -> list[str]:
    """The tasks on which that is its verdict over the repeats."""
    return [s.short_label for s in tasks if method in s.fits and s.fits[method].verdict == verdict]


def _grouped(tasks_by_method: dict[str, list[str]], total: int) -> str:
    """As in 'a and b on ridge; c on ridge and funnel'. Among many tasks, 'a on 5 of the 12'."""
    by_place: dict[str, list[str]] = {}
    for method, labels in tasks_by_method.items():
        if total > _MOST_NAMED and len(labels) > 1:
            by_place.setdefault(f"{len(labels)} of the {total}", []).append(method)
        elif labels:
            by_place.setdefault(listing(labels, _MOST_NAMED), []).append(method)
    return "; ".join(f"{listing(who, len(who))} on {place}" for place, who in by_place.items())


def _silent(tasks: Sequence[TaskScores], methods: list[str]) -> str:
    who = _grouped({method: _with_verdict(tasks, method, SILENT) for method in methods}, len(tasks))
    if not who:
        return "No method was off the true posterior without a warning."
    return f"SILENT failures, off the true posterior with no warning in at least one repeat: {who}."


def _accurate(tasks: Sequence[TaskScores], methods: list[str]) -> str:
    counts = {method: len(_with_verdict(tasks, method, ACCURATE)) for method in methods}
    most = max(counts.values())
    where = "both posteriors" if len(tasks) == 2 else f"all {len(tasks)} posteriors"
    if not most:
        return "No method is shown to be accurate on any posterior."
    best = [method for method in methods if counts[method] == most]
    if most == len(tasks):
        return f"{_are(best)} accurate on {where}."
    return f"No method is shown to be accurate on {where}; {_are(best)} on {most} of them."


def _accurate_on_one(scores: TaskScores, methods: list[str], *, has_own: bool) -> str:
    """`has_own`: whether further methods have had sentences of their own."""
    accurate = [method for method in methods if scores.fits[method].verdict == ACCURATE]
    if accurate:
        return f"{_are(accurate)} accurate on {scores.short_label}."
    which = "other method" if has_own else "method"
    return f"No {which} is shown to be accurate on {scores.short_label}."


def _cheapest(tasks: Sequence[TaskScores]) -> str:
    """Nothing where no posterior has two accurate methods to choose between."""
    if not any(len(_accurate_methods(scores)) > 1 for scores in tasks):
        return ""
    parts: list[str] = []
    for metric, cost in _COSTS.items():
        led: dict[str, list[str]] = {}
        for scores in tasks:
            if best := leader(scores, metric):
                led.setdefault(best, []).append(scores.short_label + _figure(tasks, metric, best))
        if led:
            among = "" if parts else " for an effective draw, among the accurate methods"
            parts.append(f"{cost.least}{among}: {_grouped(led, len(tasks))}.")
    return " ".join(parts)


def _accurate_methods(scores: TaskScores) -> list[str]:
    return [method for method, fits in scores.fits.items() if fits.verdict == ACCURATE]


def _figure(tasks: Sequence[TaskScores], metric: str, method: str) -> str:
    """There is room for it only with a single posterior."""
    estimate = tasks[0].pooled(metric, method)
    if len(tasks) > 1 or estimate is None:
        return ""
    return f" (a true ESS of {value_words(estimate)} per {_COSTS[metric].unit})"


def _about_own_method(tasks: Sequence[TaskScores], method: str) -> str:
    """Of a plugin, or of draws from a file: its verdicts, and its cost beside that of `nuts`."""
    clauses = []
    for verdict in VERDICTS:
        if labels := _with_verdict(tasks, method, verdict):
            clauses.append(f"{_VERDICT_WORDS[verdict]} on {listing(labels, _MOST_TASKS)}")
    sentences = [f"{method} is {'; '.join(clauses)}."] if clauses else []
    decided = []
    unclear: dict[str, list[str]] = {}  # by the tasks in words: the kinds of cost
    for metric, cost in _COSTS.items():
        places = _against_yardstick(tasks, method, metric)
        for words, where in ((cost.more, places.dearer), (cost.less, places.cheaper)):
            if where:
                decided.append(f"{words} on {listing(where, _MOST_TASKS)}")
        if places.unclear:
            unclear.setdefault(listing(places.unclear, _MOST_TASKS), []).append(cost.name)
    if decided:
        sentences.append(
            f"For an effective draw, against {_YARDSTICK}, it takes {'; '.join(decided)}."
        )
    if unclear:
        which = ", nor ".join(f"in {' or '.join(kinds)} on {on}" for on, kinds in unclear.items())
        sentences.append(f"These repeats do not tell its cost from that of {_YARDSTICK} {which}.")
    return " ".join(sentences)


def _against_yardstick(tasks: Sequence[TaskScores], method: str, metric: str) -> _Places:
    """On the posteriors where neither is off, and both have that cost."""
    places = _Places()
    for scores in tasks:
        own = scores.pooled(metric, method)
        other = scores.pooled(metric, _YARDSTICK)
        if own is None or other is None:
            continue
        if _is_above(own, other):
            places.cheaper.append(f"{scores.short_label} ({_times(own, other)})")
        elif _is_above(other, own):
            places.dearer.append(f"{scores.short_label} ({_times(other, own)})")
        else:
            places.unclear.append(scores.short_label)
    return places


def _is_above(first: Estimate, second: Estimate) -> bool:
    """Whether its whole interval is. A figure at the truth's ceiling has no upper end."""
    if second.is_lower_bound or math.isnan(first.low + second.high):
        return False
    return first.low > second.high


def _times(higher: Estimate, lower: Estimate) -> str:
    times = f"{factor(higher.value / lower.value)} times"
    return f"at least {times}" if higher.is_lower_bound else times
