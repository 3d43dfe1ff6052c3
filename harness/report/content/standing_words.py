"""Standings in plain sentences, and the bits of grammar that the answer is made of."""

from collections.abc import Mapping, Sequence

from harness.base.wording import counted, listing
from harness.report.content.common.basis import why_untested
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.cells import metric_cells
from harness.scoring.metrics.registry import describe_metric

MOST_NAMED = 5  # methods, in a list that is no recommendation
_MOST_TASKS = 3  # with more, they are only counted


def they(names: Sequence[str], singular: str, plural: str, most: int = MOST_NAMED) -> str:
    """The names with the verb that agrees with them, as in "a is" or "a and b are"."""
    return f"{listing(names, most)} {singular if len(names) == 1 else plural}"


def are(names: Sequence[str], most: int = MOST_NAMED) -> str:
    return they(names, "is", "are", most)


def either(names: Sequence[str]) -> str:
    """'a, b or c'. A choice names all that it is among."""
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last


def joined(clauses: Sequence[str]) -> str:
    """'a, and b', for clauses that may hold an "and" of their own."""
    *others, last = clauses
    return f"{', '.join(others)}, and {last}" if others else last


def tasks_in_words(tasks: Sequence[TaskScores], noun: str = "task") -> str:
    """'a and b', or '5 tasks' where they are many."""
    if len(tasks) > _MOST_TASKS:
        return counted(len(tasks), noun)
    return listing([scores.short_label for scores in tasks])


def who_and_where(tasks_by_method: Mapping[str, Sequence[TaskScores]]) -> str:
    """As in "a and b on 4 tasks; c on hinge", with the most tasks first. Empty without any."""
    by_place: dict[str, list[str]] = {}
    for method in sorted(tasks_by_method, key=lambda method: -len(tasks_by_method[method])):
        if tasks := tasks_by_method[method]:
            by_place.setdefault(tasks_in_words(tasks), []).append(method)
    return "; ".join(f"{listing(who, MOST_NAMED)} on {where}" for where, who in by_place.items())


def with_outcome(scores: TaskScores, metric: str, outcome: str) -> list[str]:
    """The methods whose standing on the metric is this one, such as "tied" or "worse"."""
    standings = scores.standings(metric)
    return [method for method, standing in standings.items() if standing.outcome == outcome]


def lead_in_words(scores: TaskScores, metric: str) -> str:
    """A clause such as "a has the best CRPS, 0.59 ± 0.01". The metric must have a leader."""
    leaders = scores.leaders(metric)
    value = metric_cells(scores, metric)[leaders[0]].plain
    lead = f"{they(leaders, 'has', 'share')} the best {describe_metric(metric).heading}, {value}"
    if any(scores.fits[method].not_converged for method in leaders):
        lead += ", without always converging"
    return lead


def others_in_words(scores: TaskScores, metric: str) -> str:
    """A sentence on how the others stand to the reference or the best. Empty if none is left."""
    if len(scores.standings(metric)) == len(scores.leaders(metric)):
        return ""
    if not scores.is_tested(metric):
        return f"That may be chance: {why_untested(scores, metric)}."
    clauses = []
    for outcome in ("better", "tied", "undecided", "worse"):
        if methods := with_outcome(scores, metric, outcome):
            clauses.append(f"{are(methods)} {outcome}")
    if not clauses:
        return ""
    reference = scores.contest(metric).reference
    return f"Against {reference}, {joined(clauses)}." if reference else f"{joined(clauses)}."
