"""What one task's numbers say of its methods: their trust, their faults and their standings."""

from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np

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


class TaskScores(TaskNumbers):
    """The numbers with the judgements on them. It picks who enters a contest, and tests nothing."""

    def __init__(self, folder: RunFolder, task: TaskRecord) -> None:
        super().__init__(folder, task)
        maps = folder.table("maps")
        self.has_pooled_map = bool(((maps["task"] == task.label) & (maps["map"] == "pooled")).any())
        self.too_small_for_trust = _too_small_for_trust(folder, task)
        self._pooled_trust = _pooled_trust(folder, task)

        fitted = {m: [row["repeat"] for row in self.fits[m].done] for m in self.competitors}
        self._contests = Contests(folder, task, self.sampling, fitted)
        self.by_row = self._contests.by_row
        self._set_contests = {
            name: Contests(folder, task, sampling, fitted)
            for name, sampling in self._set_sampling.items()
        }
        self._decided: dict[str, Contest] = {}
        self._disputed: dict[str, str] = {}

    def trusted(self, method: str) -> float:
        """The share of its regions, in the pooled map if there is one.

        NaN where the regions are too small, so that a low share would say nothing of the method.
        """
        shares, too_small = self._pooled_trust
        if not self.has_pooled_map:
            shares = {row: self.estimate("trusted_share", row)[0] for row in self.methods}
            too_small = self.too_small_for_trust
        says_nothing = method in too_small and not any(share >= 0.5 for share in shares.values())
        return np.nan if says_nothing else shares.get(method, np.nan)

    def rejected(self, method: str) -> tuple[int, int]:
        """How many of its regions are rejected, of how many: in the maps that `trusted` takes."""
        regions = self._folder.table("regions")
        kind = "pooled" if self.has_pooled_map else "fit"
        is_own = (regions["task"] == self.task.label) & (regions["method"] == method)
        verdicts = regions["verdict"][is_own & (regions["map"] == kind)]
        return int((verdicts == "rejected").sum()), len(verdicts)

    def verdicts_on(self, shifted_set: str) -> dict[str, dict[int, str]]:
        """By method and repeat: the verdict on all rows of a set. "" is the ordinary one."""
        rows = self._folder.table("shifted" if shifted_set else "maps")
        is_of_set = rows["set"] == shifted_set if shifted_set else rows["map"] == "fit"
        rows = rows[is_of_set & (rows["task"] == self.task.label) & (rows["verdict"] != "")]
        return {
            method: dict(zip(own["repeat"], own["verdict"], strict=True))
            for method, own in rows.groupby("method")
        }

    def unconverged_reference(self, metric: str) -> bool:
        """Whether the metric is a distance to a reference that did not converge."""
        row = self.reference_row(metric)
        if row is None or row not in self.fits:
            return False
        return bool(self.fits[row].not_converged or self.disputed_parameter(row))

    def disputed_parameter(self, method: str) -> str:
        """One on which its fits of the same data disagree, as when each finds another mode."""
        if method not in self._disputed:
            names = self.parameter_names if self.sampling.differ_by_seed_alone else []
            disputed = (name for name in names if self._is_disputed(name, method))
            self._disputed[method] = next(disputed, "")
        return self._disputed[method]

    def _is_disputed(self, name: str, method: str) -> bool:
        means = self.values(f"{MEAN}[{name}]", method)
        return repeats_disagree(means, self.values(f"{SD}[{name}]", method))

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
        for metric, find in ((self.headline, collapses_in_score), ("nll", collapses_in_nll)):
            if metric in POOLED:  # the verdicts count the repeats that went wrong
                continue
            rows = {row: v for row, v in self.by_repeat(metric).items() if row != TRUTH}
            for method, own in rows.items():
                if not self.is_within_noise(metric, method):
                    others = [values for row, values in rows.items() if row != method]
                    found[method].update(compress(self.repeats, find(own, others)))
        return {method: sorted(repeats) for method, repeats in found.items()}

    def contest(self, metric: str) -> Contest:
        if metric not in self._decided:
            self._decided[metric] = self._hold_contest(metric)
        return self._decided[metric]

    def standings(self, metric: str) -> dict[str, Standing]:
        """Empty where there is no contest: no better direction, or a single competitor."""
        return self.contest(metric).standings

    def is_tested(self, metric: str) -> bool:
        return any(standing.is_tested for standing in self.standings(metric).values())

    def _hold_contest(self, metric: str) -> Contest:
        about = describe_metric(metric)
        if about.shifted_set and about.derived:  # only its source is known row by row
            source, _ = about.derived
            return self.contest(source)
        by_repeat = self.by_repeat(metric)
        values = {method: by_repeat[method] for method in self.competitors if method in by_repeat}
        if about.goal == "none" or not about.is_contest or self.unconverged_reference(metric):
            return Contest({})
        if self.is_of_one_parameter(metric):
            return Contest({})  # its noise is unknown; the largest error over all competes
        if metric == TRUE_ESS:
            # One fit's figure is mostly the noise of its draws, so the pooled ones name the best.
            return self._worse_among_off(replace(about, reference=TRUTH), values)
        if metric in (*POOLED, SQUARED_BIAS):
            return Contest({})
        if not about.reference:
            return self._rank(about, values)
        # Right means do not make a right posterior, so a method that is off never leads here.
        right = self._rank(about, {m: own for m, own in values.items() if not self.fits[m].is_off})
        off = self._worse_among_off(about, values)
        return Contest(right.standings | off.standings, (off if off.standings else right).unit)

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
        if len(values) < 2:
            return Contest({})
        contests = self._set_contests.get(metric.shifted_set, self._contests)
        return contests.rank(metric, values, self._noise_among(metric, list(values)))

    def _noise_among(self, metric: Metric, methods: list[str]) -> DrawNoise | None:
        by_method = np.array([self.noise(metric.name, method) for method in methods])
        if not by_method.any():
            return None
        floors = self.values(metric.floor, self.reference_row(metric.name) or "")
        has_same_draws = self.sampling.differ_by_seed_alone and len(set(floors)) == 1
        if not has_same_draws:
            return DrawNoise(by_method)
        return DrawNoise(by_method, repeated=noise_from_floors(metric, floors[:1].tolist()))


def score_tasks(folder: RunFolder) -> list[TaskScores]:
    return [TaskScores(folder, task) for task in folder.manifest.tasks]


def headline_names(tasks: list[TaskScores]) -> str:
    used = dict.fromkeys(scores.headline for scores in tasks)
    names = dict.fromkeys([*(name for name in MAIN_SCORES if name in used), *used])
    return " or ".join(describe_metric(name).heading for name in names)


def _too_small_for_trust(folder: RunFolder, task: TaskRecord, kind: str = "fit") -> set[str]:
    """The methods none of whose regions, in any such map, has the points that trust takes."""
    maps, regions = (
        rows[(rows["task"] == task.label) & (rows["map"] == kind)]
        for rows in map(folder.table, ("maps", "regions"))
    )
    if "points_needed" not in maps:
        return set()
    points = regions.get("n_effective", regions["n"]).fillna(regions["n"].astype(float))
    largest = points.groupby(regions["method"]).max()
    needed = maps.groupby("method")["points_needed"].min()
    return {method for method, n in largest.items() if n < needed.get(method, 0)}


def _pooled_trust(folder: RunFolder, task: TaskRecord) -> tuple[dict[str, float], set[str]]:
    """By method, the trusted share of the pooled map; and those for which it is too small."""
    regions = folder.map_rows("regions", task.label, None, None)
    shares = (regions["verdict"] == "trusted").groupby(regions["method"]).mean()
    return shares.to_dict(), _too_small_for_trust(folder, task, "pooled")
