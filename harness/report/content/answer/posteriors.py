"""The report's opening sentences on posteriors with a stored truth.

They answer what a sampler's author asks: is it right, does it say when it is not, and what does it
cost?
"""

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

_YARDSTICK = "nuts"  # the method that a user's own is set against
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
    """The words for one kind of cost."""

    name: str
    more: str
    less: str
    least: str
    unit: str


_COSTS = {
    PER_GRADIENTS: _Cost(
        name="gradients",
        more="more gradients",
        less="fewer gradients",
        least="Fewest gradients",
        unit="1,000 gradients",
    ),
    PER_SECOND: _Cost(
        name="time", more="more time", less="less time", least="Least time", unit="second"
    ),
}


@dataclass(frozen=True)
class _CostComparison:
    """The tasks, in words, by what an effective draw costs a method beside the yardstick."""

    dearer: list[str] = field(default_factory=list)
    cheaper: list[str] = field(default_factory=list)
    unclear: list[str] = field(default_factory=list)


def truth_answer(tasks: Sequence[TaskScores]) -> list[str]:
    """Sentences on the silent failures, the user's own methods, the accurate and the cheapest.

    `tasks` are those with a stored truth.
    """
    if not any(fits.verdict for scores in tasks for fits in scores.fits.values()):
        return []
    methods = ranked_methods(tasks)
    names = {record.label: record.name for record in tasks[0].manifest.methods}
    own_methods = [method for method in methods if names.get(method) not in BUILT_IN["method"]]
    if len(own_methods) > _MOST_OWN_METHODS:
        own_methods = []
    others = [method for method in methods if method not in own_methods]

    lines = [_silent_failures(tasks, methods)]
    lines += [_about_own_method(tasks, method) for method in own_methods]
    if others and len(tasks) > 1:
        lines.append(_accurate(tasks, methods))
    elif others:
        lines.append(_accurate_on_one(tasks[0], others, has_own=bool(own_methods)))
    lines.append(_cheapest(tasks))
    return [line for line in lines if line]


def verdicts_in_words(scores: TaskScores) -> list[str]:
    """A sentence on who has which verdict on one posterior, the gravest first."""
    clauses = []
    for verdict in reversed(VERDICTS):
        if methods := _methods_with(scores, verdict):
            clauses.append(f"{_are(methods)} {_VERDICT_WORDS[verdict]}")
    return [f"{'; '.join(clauses)}."] if clauses else []


def _are(methods: list[str]) -> str:
    """The start of a clause, "a is" or "a and b are", which names all of the methods."""
    verb = "is" if len(methods) == 1 else "are"
    return f"{listing(methods, len(methods))} {verb}"


def _methods_with(scores: TaskScores, verdict: str) -> list[str]:
    return [method for method, fits in scores.fits.items() if fits.verdict == verdict]


def _tasks_with(tasks: Sequence[TaskScores], method: str, verdict: str) -> list[str]:
    """The labels of the tasks on which that is the method's verdict over the repeats."""
    return [scores.short_label for scores in tasks if method in _methods_with(scores, verdict)]


def _grouped(tasks_by_method: dict[str, list[str]], total: int) -> str:
    """Each method's tasks in words, as in "a and b on ridge; c on ridge and funnel".

    Where the `total` of tasks is large they are only counted: "a on 5 of the 12".
    """
    by_tasks: dict[str, list[str]] = {}
    for method, labels in tasks_by_method.items():
        if total > _MOST_NAMED and len(labels) > 1:
            by_tasks.setdefault(f"{len(labels)} of the {total}", []).append(method)
        elif labels:
            by_tasks.setdefault(listing(labels, _MOST_NAMED), []).append(method)
    return "; ".join(f"{listing(who, len(who))} on {where}" for where, who in by_tasks.items())


def _silent_failures(tasks: Sequence[TaskScores], methods: list[str]) -> str:
    """A sentence on who was off without a warning, and where."""
    tasks_by_method = {method: _tasks_with(tasks, method, SILENT) for method in methods}
    who = _grouped(tasks_by_method, total=len(tasks))
    if not who:
        return "No method was off the true posterior without a warning."
    return f"SILENT failures, off the true posterior with no warning in at least one repeat: {who}."


def _accurate(tasks: Sequence[TaskScores], methods: list[str]) -> str:
    """A sentence on the methods that are accurate on the most posteriors."""
    counts = {method: len(_tasks_with(tasks, method, ACCURATE)) for method in methods}
    most = max(counts.values())
    where = "both posteriors" if len(tasks) == 2 else f"all {len(tasks)} posteriors"
    if not most:
        return "No method is shown to be accurate on any posterior."
    best = [method for method in methods if counts[method] == most]
    if most == len(tasks):
        return f"{_are(best)} accurate on {where}."
    return f"No method is shown to be accurate on {where}; {_are(best)} on {most} of them."


def _accurate_on_one(scores: TaskScores, methods: list[str], *, has_own: bool) -> str:
    """A sentence on which of the methods are accurate on the run's only posterior.

    has_own: whether further methods have had sentences of their own.
    """
    accurate = [method for method in methods if scores.fits[method].verdict == ACCURATE]
    if accurate:
        return f"{_are(accurate)} accurate on {scores.short_label}."
    which = "other method" if has_own else "method"
    return f"No {which} is shown to be accurate on {scores.short_label}."


def _cheapest(tasks: Sequence[TaskScores]) -> str:
    """Sentences on whose effective draws cost least, where accurate methods compete; else ""."""
    if not any(len(_methods_with(scores, ACCURATE)) > 1 for scores in tasks):
        return ""
    sentences: list[str] = []
    for metric, cost in _COSTS.items():
        tasks_by_leader: dict[str, list[str]] = {}
        for scores in tasks:
            if best := leader(scores, metric):
                where = scores.short_label
                if len(tasks) == 1:  # only then is there room for the figure
                    where += _speed_in_brackets(scores, metric, best)
                tasks_by_leader.setdefault(best, []).append(where)
        if tasks_by_leader:
            among = "" if sentences else " for an effective draw, among the accurate methods"
            sentences.append(f"{cost.least}{among}: {_grouped(tasks_by_leader, len(tasks))}.")
    return " ".join(sentences)


def _speed_in_brackets(scores: TaskScores, metric: str, method: str) -> str:
    estimate = scores.pooled(metric, method)
    if estimate is None:
        return ""
    return f" (a true ESS of {value_words(estimate)} per {_COSTS[metric].unit})"


def _about_own_method(tasks: Sequence[TaskScores], method: str) -> str:
    """Sentences on a plugin, or on draws from a file: its verdicts, and then its cost."""
    clauses = []
    for verdict in VERDICTS:
        if labels := _tasks_with(tasks, method, verdict):
            clauses.append(f"{_VERDICT_WORDS[verdict]} on {listing(labels, _MOST_TASKS)}")
    sentences = [f"{method} is {'; '.join(clauses)}."] if clauses else []
    return " ".join([*sentences, *_cost_sentences(tasks, method)])


def _cost_sentences(tasks: Sequence[TaskScores], method: str) -> list[str]:
    """Where a method is shown to cost more or less than the yardstick, and where neither."""
    decided = []
    unclear: dict[str, list[str]] = {}  # by the tasks in words: the kinds of cost
    for metric, cost in _COSTS.items():
        compared = _against_yardstick(tasks, method, metric)
        if compared.dearer:
            decided.append(f"{cost.more} on {listing(compared.dearer, _MOST_TASKS)}")
        if compared.cheaper:
            decided.append(f"{cost.less} on {listing(compared.cheaper, _MOST_TASKS)}")
        if compared.unclear:
            unclear.setdefault(listing(compared.unclear, _MOST_TASKS), []).append(cost.name)

    sentences = []
    if decided:
        sentences.append(
            f"For an effective draw, against {_YARDSTICK}, it takes {'; '.join(decided)}."
        )
    if unclear:
        clauses = [f"in {' or '.join(kinds)} on {where}" for where, kinds in unclear.items()]
        which = ", nor ".join(clauses)
        sentences.append(f"These repeats do not tell its cost from that of {_YARDSTICK} {which}.")
    return sentences


def _against_yardstick(tasks: Sequence[TaskScores], method: str, metric: str) -> _CostComparison:
    """Compare one kind of cost, on the posteriors where both have it and neither is off."""
    compared = _CostComparison()
    for scores in tasks:
        speed = scores.pooled(metric, method)
        yardstick = scores.pooled(metric, _YARDSTICK)
        if speed is None or yardstick is None:
            continue
        if _is_above(speed, yardstick):
            compared.cheaper.append(f"{scores.short_label} ({_times(speed, yardstick)})")
        elif _is_above(yardstick, speed):
            compared.dearer.append(f"{scores.short_label} ({_times(yardstick, speed)})")
        else:
            compared.unclear.append(scores.short_label)
    return compared


def _is_above(first: Estimate, second: Estimate) -> bool:
    """Whether the first's whole interval lies above the second's.

    A figure at the truth's ceiling has no upper end.
    """
    if second.is_lower_bound or math.isnan(first.low + second.high):
        return False
    return first.low > second.high


def _times(higher: Estimate, lower: Estimate) -> str:
    """The ratio of two figures in words, as in "at least 3 times"."""
    times = f"{factor(higher.value / lower.value)} times"
    return f"at least {times}" if higher.is_lower_bound else times
