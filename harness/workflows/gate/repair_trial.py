"""Score the real repair on rows that had no part in it, and say whether it is worth making."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.base.arrays import Array, join_columns
from harness.predictives import Predictive
from harness.scoring.pipeline import scores_by_row
from harness.scoring.scores import MAIN_SCORES
from harness.stats.dependence import Dependence, standard_error
from harness.trust.gate.making import Making

COVERAGE = "coverage"
TAIL_SCORE = "tail_score"
TAIL_LEVEL = 0.99
# In standard errors.
_SHOWN = 1.64
_BEYOND_DOUBT = 3.0
_NOTABLE_LOSS = 0.01  # of a score
_INFINITE = 1e30  # stands in, so that the side with more infinite scores loses

ScoresByRow = dict[str, Array]


@dataclass(frozen=True)
class RepairTrial:
    """Each held-out row's scores before and after the repair.

    scores: the proper scores that judge it, the leading one first. The rows may also have a
        `COVERAGE`, and a `TAIL_SCORE`, which is the interval score at `TAIL_LEVEL`.
    """

    before: ScoresByRow
    after: ScoresByRow
    scores: list[str]
    dependence: Dependence

    @property
    def rows(self) -> int:
        return len(self.before[self.scores[0]])

    def means(self, name: str) -> tuple[float, float]:
        return float(self.before[name].mean()), float(self.after[name].mean())

    def worsened(self) -> str | None:
        """The score by which the repair does harm, if there is one."""
        leading, *others = self.scores
        loss, error = self._loss(leading)
        if loss > 0:
            return leading
        # A few wild errors decide the NLL, and may just be missing from these rows. The tail score
        # grows only in proportion to an error, so it shows a repair that cuts the tails short.
        if TAIL_SCORE in self.before and loss > -_BEYOND_DOUBT * error:
            tail_loss, tail_error = self._loss(TAIL_SCORE)
            if tail_loss > _SHOWN * tail_error:
                return TAIL_SCORE
        for name in others:
            loss, error = self._loss(name)
            if loss > min(_SHOWN * error, _NOTABLE_LOSS * self.before[name].mean()):
                return name
        return None

    def _loss(self, name: str) -> tuple[float, float]:
        """By how much the repair raises the mean score, and the standard error of that."""
        losses = np.minimum(self.after[name], _INFINITE) - np.minimum(self.before[name], _INFINITE)
        return float(losses.mean()), standard_error(losses, self.dependence)


def try_repair(made: Making, level: float, seed: int) -> RepairTrial:
    """For a gate that has `held_out_repairs`."""
    parts = made.held_out_repairs
    units = [target.unit for target in made.gate.correction.target]

    def scored(predictive: Predictive, y: Array, seed: int) -> ScoresByRow:
        return _scores(predictive, y, level, seed, units)

    before, after = [], []
    for number, part in enumerate(parts):
        rows = made.judged.take(part.rows)
        before.append(scored(rows.predictive, rows.y, seed + number))
        after.append(scored(part.repaired, rows.y, seed + number))
    shared = [name for name in ("nll", *MAIN_SCORES) if name in before[0] and name in after[0]]
    return RepairTrial(
        before=join_columns(before),
        after=join_columns(after),
        scores=shared[:2] if shared[0] == "nll" else shared[:1],
        dependence=made.judged.dependence.take(np.concatenate([part.rows for part in parts])),
    )


def _scores(
    predictive: Predictive, y: Array, level: float, seed: int, units: Sequence[float]
) -> ScoresByRow:
    """`units` are the outputs' spreads."""
    scores = scores_by_row(predictive.summarise(y, level, seed), level)
    if coverages := _of_each_output(scores, COVERAGE):
        scores[COVERAGE] = np.mean(coverages, axis=0)
    if coverages and "nll" in scores:  # a whole distribution, whose tails the repair moves too
        in_tails = scores_by_row(predictive.summarise(y, TAIL_LEVEL, seed), TAIL_LEVEL)
        each = np.array(_of_each_output(in_tails, "interval_score"))
        weights = 1 / np.array(units)
        scores[TAIL_SCORE] = np.average(each, axis=0, weights=weights)
    return scores


def _of_each_output(scores: ScoresByRow, metric: str) -> list[Array]:
    by_output = [values for name, values in scores.items() if name.startswith(f"{metric}[")]
    if by_output or metric not in scores:
        return by_output
    return [scores[metric]]
