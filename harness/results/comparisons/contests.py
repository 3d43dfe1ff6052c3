"""Rank a task's methods on one metric, by the unit that chance acts on there.

    the task has                  the metric is             the unit is
    repeats on different data     any                       the repeat
    merged evaluations            a mean over the rows      the row
    the same data in all repeats  a distance                the fits' seed
    the same data in all repeats  a mean over the rows      the seed and the test row
    gaps of the inputs in turn    a mean, or a distance     see `gap_contest.py`
    shifted sets that differ      any on such a set         the set, on a log scale
    one shifted set in all        as for the same data      as for the same data

Anything else has a best, but no test. A distance to a reference is a fact about the data at hand,
so only the draws of the two fits make it uncertain. A score stands for rows to come as well.

A score on the ordinary rows is tested against the reference, if the task has one. All else is
tested against the best. The reference has no distance to itself, and on a shifted set the model is
on trial too, so that its exact answer is no standard there.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from harness.base.arrays import Array
from harness.results.comparisons.entrants import Entrant, Entrants
from harness.results.comparisons.further import stored_looks
from harness.results.comparisons.gap_contest import GapContests
from harness.results.comparisons.repeats import Repeats
from harness.results.comparisons.row_scores import RowScores, stored_terms
from harness.results.shifted import stored_set, stored_set_terms
from harness.results.storage.data_file import DataFile
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import TaskRecord
from harness.scoring.comparisons.against_reference import can_be_reference, rank_against_reference
from harness.scoring.comparisons.draw_noise import DrawNoise
from harness.scoring.comparisons.fixed_rows import errors_from_rows, row_influences
from harness.scoring.comparisons.log_scale import LogScale
from harness.scoring.comparisons.standings import Standing, rank_by_row, rank_over_repeats
from harness.scoring.metrics.registry import Metric, describe_metric
from harness.stats.dependence import Dependence
from harness.stats.estimates import Estimate

Unit = Literal["repeats", "rows", "seeds", "seeds and rows", "shifted sets", "gaps"]


@dataclass(frozen=True)
class Contest:
    """The standings by method, and what their tests are over.

    reference: the method that the others were tested against. Empty if that was the best.
    has_looks: whether open standings could have further repeats, and so share the error rate.
    """

    standings: dict[str, Standing]
    unit: Unit = "repeats"
    reference: str = ""
    has_looks: bool = False

    @property
    def leaders(self) -> list[str]:
        """The methods that share the best mean."""
        return [method for method, standing in self.standings.items() if standing.has_best_mean]

    @property
    def against(self) -> str:
        """The method that the others were tested against: the reference, or else the best."""
        return self.reference or next(iter(self.leaders), "")


class Contests:
    """The contests of one task, on its ordinary rows or on the shifted set of its `repeats`.

    fitted: for each method that competes, the repeats in which it has a result.
    entrants: where variants of the task compete and not its methods, whose fits each name has.
    reference: the method that infers the task's model, and that scores are tested against.
    by_row: of merged evaluations, each model's scores row by row. Empty for a run.
    """

    def __init__(
        self,
        folder: RunFolder,
        task: TaskRecord,
        repeats: Repeats,
        fitted: Mapping[str, list[int]],
        entrants: Entrants | None = None,
        reference: str | None = None,
    ) -> None:
        self._reference = reference
        self._entrants = entrants or partial(Entrant, task)
        self._folder = folder
        self._settings = folder.manifest.settings
        self._task = task
        self._repeats = repeats
        self._fitted = fitted
        self._gaps = GapContests(folder, task, repeats.shifted_set, repeats.indices, self._entrants)

        self.by_row: dict[str, RowScores] = {}
        has_test_rows_alone = task.n_test > 0 and not task.n_train
        is_merged = has_test_rows_alone and len(repeats.indices) == 1 and len(fitted) > 1
        if is_merged:
            self.by_row = {method: RowScores.stored(folder, task, method) for method in fitted}

    def rank(self, metric: Metric, values: Mapping[str, Array], noise: DrawNoise | None) -> Contest:
        """The standings on one metric, by the test that the module's table gives for the task.

        `values` holds each method's values by repeat, and `noise` is that of a distance.
        """
        contest = None
        if self.by_row:
            contest = self._by_row(metric, list(values))
        elif self._gaps.applies:
            standings = self._gaps.rank(self._log_scale(metric), values, noise)
            if standings is not None:
                contest = Contest(dict(zip(values, standings, strict=True)), "gaps")
        elif self._repeats.differ_by_seed_alone:
            contest = self._by_seed(metric, values, noise)
        return contest or self._by_repeat(metric, values, noise)

    def _by_repeat(
        self, metric: Metric, values: Mapping[str, Array], noise: DrawNoise | None
    ) -> Contest:
        """The contest over repeats, of which those with the same data count as one."""
        by_data = np.array([self._repeats.by_data(of_method) for of_method in values.values()])
        unit: Unit = "repeats"
        if metric.shifted_set:
            unit = "shifted sets"
            scale = self._log_scale(metric)
            by_data = scale.logged(by_data)
            metric = scale.logged_metric
        contest = self._tested(
            metric, list(values), by_data, overlap=self._repeats.overlap, noise=noise
        )
        standings = contest.standings
        if self._task.is_series and self._task.shares_rows:  # it has no further folds to offer
            standings = {name: replace(each, needed=np.inf) for name, each in standings.items()}
        return replace(contest, standings=standings, unit=unit)

    def _tested(
        self,
        metric: Metric,
        methods: list[str],
        values: Array,
        *,
        overlap: float,
        noise: DrawNoise | None,
        row_errors: Estimate | None = None,
    ) -> Contest:
        """The contest on `values`, (methods, repeats), against the reference or else the best."""
        settings = self._settings
        if self._reference in methods and not metric.reference:
            reference = methods.index(self._reference)
            if can_be_reference(values, reference, metric, settings.level):
                looks = stored_looks(self._folder, self._task, metric.name, methods)
                standings = rank_against_reference(
                    values,
                    reference,
                    metric,
                    settings,
                    overlap=overlap,
                    row_errors=row_errors,
                    looks=looks,
                )
                by_method = dict(zip(methods, standings, strict=True))
                return Contest(by_method, reference=self._reference, has_looks=looks is not None)

        standings = rank_over_repeats(
            values, metric, settings, overlap=overlap, noise=noise, row_errors=row_errors
        )
        return Contest(dict(zip(methods, standings, strict=True)))

    def _log_scale(self, metric: Metric) -> LogScale:
        """The metric's log scale. Its usual NLL is the lowest median on the ordinary rows."""
        rows = self._folder.table("metrics")
        rows = rows[rows["metric"] == "nll"]
        all_medians = rows.groupby(["task", "method"])["value"].median()

        medians = []
        for entered_as in self._fitted:
            task, method = self._entrants(entered_as)
            median = all_medians.get((task.label, method), np.nan)
            if np.isfinite(median):
                medians.append(median)
        return LogScale(metric, usual_nll=min(medians, default=0.0))

    def _by_row(self, metric: Metric, methods: list[str]) -> Contest | None:
        """The contest of merged evaluations, over their rows.

        None unless the metric is a mean over the rows, and means the same for all.
        """
        first = self.by_row[methods[0]]
        terms = []
        for method in methods:
            shared = first.shared_with(self.by_row[method])
            if metric.name not in shared:
                return None
            _, of_method = shared[metric.name]
            terms.append(of_method)
        standings = rank_by_row(terms, metric, self._settings, first.dependence, first.markers)
        return Contest(dict(zip(methods, standings, strict=True)), "rows")

    def _by_seed(
        self, metric: Metric, values: Mapping[str, Array], noise: DrawNoise | None
    ) -> Contest | None:
        """The contest over repeats with the same data, which differ by the fits' seeds.

        None for a score whose error from the test rows is unknown.
        """
        unit: Unit = "seeds"
        row_errors = None
        if not metric.reference:
            unit = "seeds and rows"
            row_errors = self._errors_from_rows(metric, list(values))
            if row_errors is None:
                return None

        by_seed = np.array(list(values.values()))
        # Repeats with one shifted set may still be folds, which share training rows.
        overlap = 0.0 if self._task.has_fixed_data else self._repeats.overlap
        contest = self._tested(
            metric, list(values), by_seed, overlap=overlap, noise=noise, row_errors=row_errors
        )
        return replace(contest, unit=unit)

    def _errors_from_rows(self, metric: Metric, methods: list[str]) -> Estimate | None:
        """What the choice of test rows adds to each pair's error. None if a method lacks terms."""
        by_method = self._influences.get(metric.name, {})
        if not all(method in by_method for method in methods):
            return None
        influences = [by_method[method] for method in methods]
        return errors_from_rows(influences, self._dependence())

    def _dependence(self) -> Dependence:
        """The groups and times of the test rows, which all repeats share."""
        label = self._task.label
        first = self._repeats.indices[0]
        if self._repeats.shifted_set:
            return stored_set(self._folder, label, first, self._repeats.shifted_set).dependence
        return DataFile.read(self._folder, label, first).dependence

    def _terms(self, repeat: int, entered_as: str) -> dict[str, Array]:
        """By metric, each test row's term in one competitor's fit."""
        task, method = self._entrants(entered_as)
        name = self._repeats.shifted_set
        if name:
            return stored_set_terms(self._folder, task, repeat, method, name)
        return stored_terms(self._folder, task, repeat, method)

    @cached_property
    def _influences(self) -> dict[str, dict[str, Array]]:
        """By metric and method: what each test row adds to its loss, averaged over the seeds."""
        if not self._has_points():
            return {}
        level = self._settings.level
        averaged: dict[str, dict[str, Array]] = defaultdict(dict)
        for method, repeats in self._fitted.items():
            by_metric = defaultdict(list)
            for repeat in repeats:
                for name, terms in self._terms(repeat, method).items():
                    by_metric[name].append(row_influences(terms, describe_metric(name), level))
            for name, influences in by_metric.items():
                averaged[name][method] = np.mean(influences, axis=0)
        return averaged

    def _has_points(self) -> bool:
        """Whether the folder holds the files of all fits, and of their data.

        A task may have no test rows, and a folder may be passed on without its points.
        """
        has_points = self._folder.has_points
        for entered_as, repeats in self._fitted.items():
            task, method = self._entrants(entered_as)
            if not all(has_points(task.label, repeat, method) for repeat in repeats):
                return False
        return all(has_points(self._task.label, repeat) for repeat in self._repeats.indices)
