"""Rank methods on gaps or tails for which the repeats took the inputs in turn.

The question is which method is best on average over these gaps, on a log scale. They are no sample
of gaps: a table has just these. So how much the gaps differ is no error, and only two things are:

- The fits' seeds and folds. A gap may have only one repeat, so each repeat is set against its
  neighbour in the order of how hard the gaps are. That can only overstate this error. No method has
  a say in the order: it is that of the error of least squares.
- The rows in the gaps. Gaps share rows, so this error is not taken to average out over them.
"""

from collections.abc import Mapping

import numpy as np

from harness.base.arrays import Array
from harness.results.comparisons.entrants import Entrants
from harness.results.shifted import stored_set, stored_set_terms
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import ShiftedRecord, TaskRecord, points_file
from harness.scoring.comparisons.draw_noise import DrawNoise
from harness.scoring.comparisons.fixed_rows import errors_from_rows, row_influences
from harness.scoring.comparisons.log_scale import LogScale
from harness.scoring.comparisons.standings import Standing, rank_over_repeats
from harness.stats.estimates import Estimate


class GapContests:
    """Those on one shifted set of a task. Values come one for each of the `repeats`."""

    def __init__(
        self, folder: RunFolder, task: TaskRecord, name: str, repeats: list[int], entrants: Entrants
    ) -> None:
        self._entrants = entrants
        self._folder = folder
        self._task = task
        self._name = name
        by_repeat = task.shifted_by_repeat(name)
        self._records = [by_repeat[repeat] for repeat in repeats if repeat in by_repeat]
        has_every_repeat = len(self._records) == len(repeats)
        self.applies = has_every_repeat and len({each.input for each in self._records}) > 1
        self._terms: dict[tuple[int, str], dict[str, Array]] = {}

    def rank(
        self, scale: LogScale, values: Mapping[str, Array], noise: DrawNoise | None
    ) -> list[Standing] | None:
        """One standing a method. None for a score whose error from the rows is unknown."""
        by_method = np.array(list(values.values()))
        row_errors = None
        if not scale.metric.reference:  # a distance is a fact about the rows at hand
            row_errors = self._errors_from_rows(scale, list(values), by_method)
            if row_errors is None:
                return None
        return rank_over_repeats(
            scale.logged(by_method[:, _easiest_first(self._records)]),
            scale.logged_metric,
            self._folder.manifest.settings,
            noise=noise,
            row_errors=row_errors,
            neighbours_are_alike=True,
        )

    def _errors_from_rows(
        self, scale: LogScale, methods: list[str], values: Array
    ) -> Estimate | None:
        """The mean of each repeat's, over those that all methods have."""
        metric = scale.metric
        level = self._folder.manifest.settings.level
        errors = []
        for record, own_values in zip(self._records, values.T, strict=True):
            if np.isnan(own_values).any():
                continue
            terms = [self._terms_of(record.repeat, method).get(metric.name) for method in methods]
            known = [row_influences(each, metric, level) for each in terms if each is not None]
            if len(known) < len(methods):
                return None
            logged = np.array(known) * scale.slopes(own_values)[:, None]
            rows = stored_set(self._folder, self._task.label, record.repeat, self._name)
            errors.append(errors_from_rows(list(logged), rows.dependence))
        if not errors:
            return None
        error = np.mean([each.error for each in errors], axis=0)
        degrees = np.min([each.degrees for each in errors], axis=0)
        return Estimate(np.zeros_like(error), error, degrees)

    def _terms_of(self, repeat: int, entered_as: str) -> dict[str, Array]:
        """Empty in a folder that was passed on without its points."""
        task, method = self._entrants(entered_as)
        if not (self._folder.path / points_file(task.label, repeat, method)).is_file():
            return {}
        if (repeat, entered_as) not in self._terms:
            terms = stored_set_terms(self._folder, task, repeat, method, self._name)
            self._terms[repeat, entered_as] = terms
        return self._terms[repeat, entered_as]


def _easiest_first(records: list[ShiftedRecord]) -> Array:
    """Their positions, with the repeats of one input side by side.

    Classes and several outputs have no error of least squares, and go by the size of the shift.
    """
    hardness = np.array([each.plain_error or each.size for each in records])
    _, inputs = np.unique([each.input for each in records], return_inverse=True)
    of_input = np.bincount(inputs, hardness) / np.bincount(inputs)
    return np.lexsort([inputs, of_input[inputs]])
