"""What one task's numbers say of its methods: their trust, their faults and their standings."""

from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from harness.base.arrays import Array
from harness.report.content.common.task_numbers import POOLED, SQUARED_BIAS, TRUE_ESS, TaskNumbers
from harness.results.comparisons.contests import Contest, Contests
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import TRUTH, TaskRecord
from harness.scoring.comparisons.draw_noise import DrawNoise
from harness.scoring.comparisons.standings import Standing
from harness.scoring.faults import (
    collapses_in_nll,
    collapses_in_score,
    is_underfit,
    ratio_of_means,
    repeats_disagree,
)
from harness.scoring.metrics.parameters import MEAN, SD
from harness.scoring.metrics.registry import Metric, describe_metric
from harness.scoring.metrics.scores import MAIN_SCORES
from harness.scoring.yardsticks import noise_from_floors

_SOME_TRUST = 0.5  # once any method has this share trusted, the regions are not too small for it


class TaskScores(TaskNumbers):
    """One task's numbers with the judgements on them. Most of the report is made from these.

    It picks who enters a contest, and tests nothing itself.

    has_pooled_map: whether the folds' test points were also mapped together.
    too_small_for_trust: the methods whose regions, in single fits, have too few points for trust.
    by_row: where evaluations were merged, each one's scores row by row.
    """

    def __init__(self, folder: RunFolder, task: TaskRecord) -> None:
        super().__init__(folder, task)
        self.has_pooled_map = not _map_rows(folder, "maps", task, "pooled").empty
        self.too_small_for_trust = _too_small_for_trust(folder, task, "fit")
        self._pooled_too_small = _too_small_for_trust(folder, task, "pooled")
        self._pooled_shares = _pooled_trusted_shares(folder, task)

        fitted = {method: self.fits[method].done_repeats for method in self.competitors}
        self._contests = Contests(
            folder, task, self.sampling, fitted, reference=self.exact_reference_row
        )
        self.by_row = self._contests.by_row
        self._set_contests = {
            name: Contests(folder, task, sampling, fitted)
            for name, sampling in self._set_sampling.items()
        }
        self._decided: dict[str, Contest] = {}
        self._disputed: dict[str, str] = {}

    def trusted(self, method: str) -> float:
        """The share of a method's regions that are trusted, in the pooled map if there is one.

        NaN where the regions are too small, so that a low share would say nothing of the method.
        """
        if self.has_pooled_map:
            shares = self._pooled_shares
            too_small = self._pooled_too_small
        else:
            shares = {row: self.mean("trusted_share", row) for row in self.methods}
            too_small = self.too_small_for_trust
        if method in too_small and not any(share >= _SOME_TRUST for share in shares.values()):
            return np.nan
        return shares.get(method, np.nan)

    def rejected(self, method: str) -> tuple[int, int]:
        """How many of its regions are rejected, of how many: in the maps that `trusted` takes."""
        kind = "pooled" if self.has_pooled_map else "fit"
        regions = _map_rows(self._folder, "regions", self.task, kind)
        verdicts = regions["verdict"][regions["method"] == method]
        return int((verdicts == "rejected").sum()), len(verdicts)

    def verdicts_on(self, shifted_set: str) -> dict[str, dict[int, str]]:
        """By method and repeat: the verdict on all rows of a set. "" is the ordinary one."""
        if shifted_set:
            rows = self._folder.table("shifted")
            rows = rows[(rows["task"] == self.task.label) & (rows["set"] == shifted_set)]
        else:
            rows = _map_rows(self._folder, "maps", self.task, "fit")
        rows = rows[rows["verdict"] != ""]
        return {
            method: dict(zip(of_method["repeat"], of_method["verdict"], strict=True))
            for method, of_method in rows.groupby("method")
        }

    def unconverged_reference(self, metric: str) -> bool:
        """Whether the metric is a distance to a reference that did not converge."""
        row = self.reference_row(metric)
        if row is None or row not in self.fits:
            return False
        return bool(self.fits[row].not_converged or self.disputed_parameter(row))

    def disputed_parameter(self, method: str) -> str:
        """A parameter on which a method's fits of the same data disagree, or else "".

        They do so when each finds another mode, for example.
        """
        if method not in self._disputed:
            names = self.parameter_names if self.sampling.differ_by_seed_alone else []
            disputed = (name for name in names if self._is_disputed(name, method))
            self._disputed[method] = next(disputed, "")
        return self._disputed[method]

    def _is_disputed(self, name: str, method: str) -> bool:
        means = self.values(f"{MEAN}[{name}]", method)
        sds = self.values(f"{SD}[{name}]", method)
        return repeats_disagree(means, sds)

    @cached_property
    def underfitting(self) -> set[str]:
        """The methods whose errors or intervals at their own training rows are far too large.

        The yardstick is the truth or, where that is unknown, least squares. Other methods play no
        part.
        """
        errors = self.by_repeat("train_error")
        widths = self.by_repeat("train_width")
        if TRUTH in self.methods:
            least_errors = errors.get(TRUTH)
        else:
            by_repeat = dict(enumerate(self.task.plain_errors))
            least_errors = np.array([by_repeat.get(repeat, np.nan) for repeat in self.repeats])

        found = set()
        for method in self.competitors:
            error_ratio = ratio_of_means(errors.get(method), least_errors)
            width_ratio = ratio_of_means(widths.get(method), widths.get(TRUTH))
            if is_underfit(error_ratio, width_ratio):
                found.add(method)
        return found

    @cached_property
    def collapses(self) -> dict[str, list[int]]:
        """By method: the repeats in which it does far worse than usual, against the others."""
        found: dict[str, set[int]] = {method: set() for method in self.methods}
        checks = [(self.headline, collapses_in_score), ("nll", collapses_in_nll)]
        for metric, collapses_in in checks:
            if metric in POOLED:  # the verdicts count the repeats that went wrong
                continue
            by_method = dict(self.by_repeat(metric))
            by_method.pop(TRUTH, None)
            for method, values in by_method.items():
                if not self.is_within_noise(metric, method):
                    others = [by_method[other] for other in by_method if other != method]
                    has_collapsed = collapses_in(values, others)
                    found[method].update(compress(self.repeats, has_collapsed))
        return {method: sorted(repeats) for method, repeats in found.items()}

    def contest(self, metric: str) -> Contest:
        """The ranking of the methods on a metric. It is made once, and then kept."""
        if metric not in self._decided:
            self._decided[metric] = self._hold_contest(metric)
        return self._decided[metric]

    def standings(self, metric: str) -> dict[str, Standing]:
        """Each method's standing on a metric, against the method that `tested_against` names.

        Empty where there is no contest: no better direction, or a single competitor.
        """
        return self.contest(metric).standings

    def tested_against(self, metric: str) -> str:
        """The method that the standings refer to: the reference, or else the best. Or ""."""
        return self.contest(metric).against

    def leaders(self, metric: str) -> list[str]:
        """The methods that share the best mean, whatever the tests show."""
        return self.contest(metric).leaders

    def is_tested(self, metric: str) -> bool:
        return any_tested(self.contest(metric))

    def _hold_contest(self, metric: str) -> Contest:
        """Decide whether the metric has a contest and who enters it, and rank those."""
        about = describe_metric(metric)
        if about.shifted_set and about.derived:  # only its source is known row by row
            source, _ = about.derived
            return self.contest(source)
        if about.goal == "none" or not about.is_contest or self.unconverged_reference(metric):
            return Contest({})
        if self.is_of_one_parameter(metric):
            return Contest({})  # its noise is unknown; the largest error over all competes

        by_repeat = self.by_repeat(metric)
        values = {method: by_repeat[method] for method in self.competitors if method in by_repeat}
        if metric == TRUE_ESS:
            # One fit's figure is mostly the noise of its draws, so the pooled ones name the best.
            return self._worse_among_off(replace(about, reference=TRUTH), values)
        if metric in (*POOLED, SQUARED_BIAS):
            return Contest({})
        if not about.reference:
            return self._rank(about, values)

        # Right means do not make a right posterior, so a method that is off never leads here.
        not_off = {method: values[method] for method in values if not self.fits[method].is_off}
        right = self._rank(about, not_off)
        off = self._worse_among_off(about, values)
        unit = off.unit if off.standings else right.unit
        return Contest(right.standings | off.standings, unit)

    def _worse_among_off(self, metric: Metric, values: dict[str, Array]) -> Contest:
        """Of the methods that are off the true posterior, those that the test shows to be worse."""
        if not any(self.fits[method].is_off for method in values):
            return Contest({})
        among_all = self._rank(metric, values)
        worse = {
            method: standing
            for method, standing in among_all.standings.items()
            if self.fits[method].is_off and standing.outcome == "worse"
        }
        return replace(among_all, standings=worse)

    def _rank(self, metric: Metric, values: dict[str, Array]) -> Contest:
        """Rank the methods that `values` holds, by the tests that suit the metric's rows."""
        if len(values) < 2:
            return Contest({})
        contests = self._set_contests.get(metric.shifted_set, self._contests)
        return contests.rank(metric, values, self._noise_among(metric, list(values)))

    def _noise_among(self, metric: Metric, methods: list[str]) -> DrawNoise | None:
        """What the chance of draws adds to each method's distance. None for any other metric."""
        by_method = np.array([self.noise(metric.name, method) for method in methods])
        if not by_method.any():
            return None
        floors = self.values(metric.floor, self.reference_row(metric.name) or "")
        has_same_draws = self.sampling.differ_by_seed_alone and len(set(floors)) == 1
        if not has_same_draws:
            return DrawNoise(by_method)
        return DrawNoise(by_method, repeated=noise_from_floors(metric, floors[:1].tolist()))


def any_tested(contest: Contest) -> bool:
    """Whether a contest rests on a test, and not on the order of the means alone."""
    return any(standing.is_tested for standing in contest.standings.values())


def score_tasks(folder: RunFolder) -> list[TaskScores]:
    """The scores of each of a run's tasks, in the run's order."""
    return [TaskScores(folder, task) for task in folder.manifest.tasks]


def headline_names(tasks: list[TaskScores]) -> str:
    """The headings of the tasks' main scores, as in "CRPS or Brier"."""
    used = dict.fromkeys(scores.headline for scores in tasks)
    usual = [name for name in MAIN_SCORES if name in used]
    names = dict.fromkeys([*usual, *used])
    return " or ".join(describe_metric(name).heading for name in names)


def _map_rows(folder: RunFolder, table: str, task: TaskRecord, kind: str) -> pd.DataFrame:
    """A table's rows on the task's maps of one kind: "fit" for single fits, or "pooled"."""
    rows = folder.table(table)
    return rows[(rows["task"] == task.label) & (rows["map"] == kind)]


def _too_small_for_trust(folder: RunFolder, task: TaskRecord, kind: str) -> set[str]:
    """The methods none of whose regions, in any map of a kind, has the points that trust takes."""
    maps = _map_rows(folder, "maps", task, kind)
    if "points_needed" not in maps:
        return set()
    needed = maps.groupby("method")["points_needed"].min()

    regions = _map_rows(folder, "regions", task, kind)
    points = regions.get("n_effective", regions["n"]).fillna(regions["n"].astype(float))
    largest = points.groupby(regions["method"]).max()
    return {method for method, n_points in largest.items() if n_points < needed.get(method, 0)}


def _pooled_trusted_shares(folder: RunFolder, task: TaskRecord) -> dict[str, float]:
    """By method, the share of the pooled map's regions that are trusted."""
    regions = folder.map_rows("regions", task.label, method=None, repeat=None)
    is_trusted = regions["verdict"] == "trusted"
    return is_trusted.groupby(regions["method"]).mean().to_dict()
