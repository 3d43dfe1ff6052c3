"""The notes on a task's further repeats: which standings rest on how many, and what they show."""

import math

from harness.base.wording import counted, listing
from harness.report.content.common.scores import TaskScores
from harness.scoring.metrics.registry import describe_metric


def further_notes(scores: TaskScores) -> list[str]:
    """A note on the standings that had another look, and one on further fits that went wrong."""
    return [*_looked_again(scores), *_faults(scores)]


def _looked_again(scores: TaskScores) -> list[str]:
    first = len(scores.repeats)
    entries = []
    for method, standing in scores.standings(scores.headline).items():
        if standing.repeats and standing.repeats > first:
            ratio = math.exp(standing.excess)  # a main score's loss is its log
            entries.append(f"{method} {standing.repeats} ({ratio:.2f}, {standing.outcome})")
    if not entries:
        return []
    heading = describe_metric(scores.headline).heading
    reference = scores.tested_against(scores.headline)
    return [
        f"Repeats behind the standings that were open after {first}, each with the geometric mean "
        f"of its {heading} over that of {reference}: {', '.join(entries)}. All other standings, "
        f"and all means in the tables, rest on the first {first}."
    ]


def _faults(scores: TaskScores) -> list[str]:
    rows = scores.further
    by_fault = {
        "had no score, which ended the looks": rows[rows["value"].isna()],
        "did not converge": rows[rows["converged"].eq(False).fillna(False)],
    }
    return [
        f"{counted(len(fits), 'further fit')} {fault}: {listing(list(fits['method'].unique()))}. "
        "See further.csv."
        for fault, fits in by_fault.items()
        if len(fits)
    ]
