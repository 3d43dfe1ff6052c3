"""Tasks that one sentence can speak of together."""

from typing import NamedTuple

from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.overview import UNSTATED, by_model
from harness.report.content.standing_words import tasks_in_words

_MOST_NAMED = 2
_LONGEST_NAME = 50  # characters


class Group(NamedTuple):
    """Tasks with one kind of model. `name` follows an "on", as "the 6 tasks with networks" does."""

    name: str
    tasks: list[TaskScores]


def groups_of(tasks: list[TaskScores]) -> list[Group]:
    """The tasks by their kind of model: what suits a single neuron need not suit a network."""
    by_kind = by_model(tasks)
    groups = []
    for kind, group in by_kind.items():
        name = tasks_in_words(group)
        is_short = len(group) <= _MOST_NAMED and len(name) <= _LONGEST_NAME
        if len(group) > 1 and not is_short:
            name = f"the {len(group)} tasks"
            if kind != UNSTATED and len(by_kind) > 1:
                name += f" with {kind}"
            elif len(by_kind) > 1:
                name += " with other models"
        groups.append(Group(name, group))
    return groups
