"""Gather one repeat's scores on its shifted sets, for the run folder."""

from collections.abc import Mapping

from harness.base.arrays import Array
from harness.base.set_names import on_set
from harness.core.task import Task
from harness.execution.fits.fit_scoring import RepeatRegions, ScoredFit, ScoredSet
from harness.predictives.parts.views import Points
from harness.results.shifted import data_arrays, shifted_record
from harness.results.storage.schema import ShiftedRecord, shifted_group
from harness.results.trust.map_rows import Row, map_rows
from harness.scoring.metrics.registry import FLOOR, compute_metrics
from harness.scoring.yardsticks import ONE_TARGET, noise_of_distances, plain_error

_NO_VERDICT = "the set has no right answers to test against"


class ShiftedSets:
    """The shifted sets of one repeat of a task. `records` are their entries in `run.json`."""

    def __init__(self, task: Task, repeat: int, regions: RepeatRegions, level: float) -> None:
        self._sets = task.shifted
        self._sizes = {name: rows.size_from(task.x_train) for name, rows in task.shifted.items()}
        self.records = [
            shifted_record(name, repeat, rows, self._sizes[name], _plain_error(task, name))
            for name, rows in task.shifted.items()
        ]
        self._regions = regions.shifted
        self._level = level

    def data_groups(self) -> dict[str, dict[str, Array]]:
        """Each set's rows, by the name of its group in the per-point files."""
        return {
            shifted_group(name): data_arrays(rows, self._sizes[name])
            for name, rows in self._sets.items()
        }

    def verdict_rows(self, fit: ScoredFit) -> list[Row]:
        """A fit's rows of `shifted.csv`, without the columns that name the fit."""
        rows = []
        for record in self.records:
            if record.name in fit.shifted:
                about = {"set": record.name, "input": record.input, "size": record.size}
                rows.append(about | self._verdict(record, fit.shifted[record.name]))
        return rows

    def _verdict(self, record: ShiftedRecord, scored: ScoredSet) -> Row:
        """The verdict on a set as a whole, with its statistics."""
        if scored.score is None:
            return {"n": record.n, "verdict": "", "reason": _NO_VERDICT}
        held_out = self._regions[record.name].all
        assert held_out is not None
        (whole,) = map_rows(scored.score, held_out, self._level)["maps"]
        del whole["advice"]  # it is about the flags and the rows of the ordinary map
        return whole


def _plain_error(task: Task, name: str) -> float | None:
    """The error of least squares on a shifted set, to judge underfitting by, if it has one."""
    if task.kind not in ONE_TARGET or task.shifted[name].y is None:
        return None
    return plain_error(task.tested_on(name))


def point_groups(fit: ScoredFit) -> dict[str, Points]:
    """A fit's predictions on each set, by the name of its group in the per-point files."""
    return {
        shifted_group(name): scored.score.summary.points if scored.score else scored.points
        for name, scored in fit.shifted.items()
    }


def shifted_metrics(fit: ScoredFit, references: Mapping[str, ScoredFit]) -> dict[str, float]:
    """A fit's metrics on its shifted sets, by names such as `nll@gap`.

    `references` are those that it is compared with, and itself if it is one.
    """
    metrics: dict[str, float] = {}
    for name, scored in fit.shifted.items():
        of_set = dict(scored.metrics)
        for reference_name, reference in references.items():
            if name in reference.shifted:
                of_set.update(_against(scored, reference.shifted[name], reference_name))
        for metric, value in of_set.items():
            metrics[on_set(metric, name)] = value
    return metrics


def _against(scored: ScoredSet, reference: ScoredSet, name: str) -> dict[str, float]:
    """The distance to a reference's predictions, and its noise. A reference gets its floor."""
    if scored is reference:
        return {key.format(name) + FLOOR: floor for key, floor in scored.floors.items()}
    if scored.score is None or reference.score is None:
        return {}
    distance = scored.score.summary.distance(reference.score.summary)
    noise = noise_of_distances(scored.floors, reference.floors, name)
    return compute_metrics({"distance": distance}, name) | noise
