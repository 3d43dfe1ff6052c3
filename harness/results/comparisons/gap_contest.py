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
from harness.results.storage.schema import ShiftedRecord, TaskRecord
from harness.scoring.comparisons.draw_noise import DrawNoise
from harness.scoring.comparisons.fixed_rows import errors_from_rows, row_influences
from harness.scoring.comparisons.log_scale import LogScale
from harness.scoring.comparisons.standings import Standing, rank_over_repeats
from harness.stats.estimates import Estimate


class GapContests:
    """The contests on one shifted set of a task. Values come one for each of the `repeats`.

    applies: whether every repeat has the set with this `name`, and they hold out several inputs.
    """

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
        held_inputs = {record.input for record in self._records}
        self.applies = has_every_repeat and len(held_inputs) > 1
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
        """What the rows in the gaps add to each pair's error, on the log scale.

        It is the mean of each repeat's, over those that all methods have. `values` has shape
        (methods, repeats).
        """
        metric = scale.metric
        level = self._folder.manifest.settings.level
        errors = []
        for record, scores in zip(self._records, values.T, strict=True):
            if np.isnan(scores).any():
                continue
            influences = []
            for method in methods:
                terms = self._terms_of(record.repeat, method).get(metric.name)
                if terms is None:
                    return None
                influences.append(row_influences(terms, scale.logged_metric, level))
            logged = np.array(influences) * scale.slopes(scores)[:, None]
            rows = stored_set(self._folder, self._task.label, record.repeat, self._name)
            errors.append(errors_from_rows(list(logged), rows.dependence))
        if not errors:
            return None

        error = np.mean([of_repeat.error for of_repeat in errors], axis=0)
        degrees = np.min([of_repeat.degrees for of_repeat in errors], axis=0)
        return Estimate(np.zeros_like(error), error, degrees)

    def _terms_of(self, repeat: int, entered_as: str) -> dict[str, Array]:
        """By metric, each row's term in one competitor's fit, read only once.

        Empty in a folder that was passed on without its points.
        """
        task, method = self._entrants(entered_as)
        if not self._folder.has_points(task.label, repeat, method):
            return {}
        if (repeat, entered_as) not in self._terms:
            terms = stored_set_terms(self._folder, task, repeat, method, self._name)
            self._terms[repeat, entered_as] = terms
        return self._terms[repeat, entered_as]


def _easiest_first(records: list[ShiftedRecord]) -> Array:
    """The positions of the repeats, by how hard their input's gaps are on average.

    The repeats of one input lie side by side.

    Classes and several outputs have no error of least squares, and go by the size of the shift.
    """
    hardness = np.array([record.plain_error or record.size for record in records])
    _, inputs = np.unique([record.input for record in records], return_inverse=True)
    hardness_of_input = np.bincount(inputs, weights=hardness) / np.bincount(inputs)
    return np.lexsort([inputs, hardness_of_input[inputs]])
