"""Methods that turn out to be the same computation."""

import numpy as np

from harness.base.arrays import Array
from harness.base.wording import listing
from harness.report.content.answer.groups import groups_of
from harness.report.content.answer.tally import Tally
from harness.report.content.common.scores import TaskScores
from harness.results.storage.schema import TRUTH

_ROUNDING = 1e-6  # relative; results that differ by less come from the same computation

_Results = dict[tuple[TaskScores, str], Array]  # by task and metric: one number a repeat


def identical_methods(tasks: list[TaskScores], tallies: list[Tally]) -> list[str]:
    """A sentence on the methods whose results are the same: on all tasks, or on a kind of model."""
    tried = [scores for scores in tasks if scores.competitors]
    everywhere = _identical_sets(tried, tallies)
    sentences = [f"{listing(names, len(names))} give identical results." for names in everywhere]
    for group in groups_of([scores for scores in tried if scores.task.n_test]):
        for names in _identical_sets(group.tasks, tallies):
            if names not in everywhere:
                who = listing(names, len(names))
                sentences.append(f"On {group.name}, {who} give identical results.")
    return [" ".join(sentences)] if sentences else []


def _identical_sets(tasks: list[TaskScores], tallies: list[Tally]) -> list[list[str]]:
    """The sets of methods that have results on the same of these tasks, and equal ones."""
    sets: list[tuple[_Results, list[str]]] = []
    for tally in tallies:
        results = _results(tally, tasks)
        for first, names in sets:
            if _are_equal(results, first):
                names.append(tally.method)
                break
        else:
            if results:
                sets.append((results, [tally.method]))
    return [names for _, names in sets if len(names) > 1]


def _results(tally: Tally, tasks: list[TaskScores]) -> _Results:
    """Numbers that two different fits would not share."""
    results = {}
    for scores in tasks:
        if scores.task.n_test:
            metrics = [scores.headline, "nll"]
        elif scores.task.truth:
            metrics = [f"parameter_distance_{TRUTH}"]
        else:
            metrics = [scores.headline]
        for metric in metrics:
            values = scores.values(metric, tally.method)
            if len(values):
                results[scores, metric] = values
    return results


def _are_equal(first: _Results, second: _Results) -> bool:
    return first.keys() == second.keys() and all(
        values.shape == second[key].shape and np.allclose(values, second[key], _ROUNDING, atol=0)
        for key, values in first.items()
    )
