"""A task's shifted sets as the report takes them: which score decides, and each gap by itself."""

import math
from dataclasses import dataclass

import numpy as np

from harness.base.set_names import on_set
from harness.report.content.common.scores import TaskScores
from harness.results.storage.schema import ShiftedRecord
from harness.scoring.metrics.ranking import SHIFT_AUROC
from harness.stats.estimates import mean_and_error


def deciding_score(scores: TaskScores) -> str:
    """The score that ranks methods on shifted sets: the NLL if all have one, else the main score.

    Away from the data every method errs, and the question is whether it knows. The NLL grows
    without bound as a wrong prediction grows sure, whereas the CRPS stops at the error.
    """
    have_nll = scores.by_repeat("nll")
    return "nll" if all(method in have_nll for method in scores.competitors) else scores.main_score


def records_of(scores: TaskScores, name: str) -> list[ShiftedRecord]:
    """The records of one shifted set, in the repeats that were run."""
    by_repeat = scores.task.shifted_by_repeat(name)
    return [by_repeat[repeat] for repeat in scores.repeats if repeat in by_repeat]


def deciding_metric(scores: TaskScores, name: str) -> str:
    """The metric that ranks the methods on one set.

    Without right answers, all that can be asked is whether a method is unsure there.
    """
    has_targets = any(record.has_targets for record in records_of(scores, name))
    return on_set(deciding_score(scores) if has_targets else SHIFT_AUROC, name)


def sets_by_axis(scores: TaskScores) -> dict[str, list[str]]:
    """By what the size of their shift measures: the sets, from the nearest to the furthest."""
    sizes: dict[str, dict[str, float]] = {}
    for name in scores.task.shifted_sets:
        records = records_of(scores, name)
        if records:
            of_axis = sizes.setdefault(records[0].size_name, {})
            of_axis[name] = abs(float(np.mean([record.size for record in records])))
    return {axis: sorted(of_axis, key=of_axis.__getitem__) for axis, of_axis in sizes.items()}


@dataclass(frozen=True)
class Gap:
    """The gap or the tail of one input, with its record in each repeat that held it out."""

    input: str
    records: list[ShiftedRecord]

    @property
    def repeats(self) -> list[int]:
        return [record.repeat for record in self.records]

    @property
    def span(self) -> str:
        """The range of the input that was held out, in words."""
        low = min(record.low for record in self.records if record.low is not None)
        high = max(record.high for record in self.records if record.high is not None)
        if low == high:
            return f"{low:g}"
        decimals = 2 - math.floor(math.log10(high - low))  # to a hundredth of its width
        return f"{round(low, decimals):.12g} to {round(high, decimals):.12g}"

    @property
    def n_rows(self) -> int:
        """How many rows were held out, on average over its repeats."""
        return round(np.mean([record.n for record in self.records]))

    def mean(self, scores: TaskScores, metric: str, method: str) -> float:
        """A metric's mean over the gap's repeats. NaN if the method has none of them."""
        values = scores.by_repeat(metric).get(method)
        if values is None:
            return np.nan
        mean, _ = mean_and_error(values[np.isin(scores.repeats, self.repeats)])
        return mean


def gaps_of(scores: TaskScores, name: str) -> list[Gap]:
    """A set's gaps, in the order of their turns. Empty for a set that is no gap or tail."""
    by_input: dict[str, list[ShiftedRecord]] = {}
    for record in records_of(scores, name):
        if record.input:
            by_input.setdefault(record.input, []).append(record)
    return [Gap(held_out, records) for held_out, records in by_input.items()]
