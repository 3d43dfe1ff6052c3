"""Score the real repair on rows that had no part in it, and say whether it is worth making."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from harness.base.arrays import Array, join_columns
from harness.predictives.parts.summary import Summary
from harness.scoring.metrics.scores import MAIN_SCORES
from harness.scoring.pipeline import scores_by_row
from harness.stats.dependence import Dependence, standard_error
from harness.trust.gate.building.builder import BuiltGate

COVERAGE = "coverage"
TAIL_MISSES = "tail_misses"
TAIL_LEVEL = 0.99
# In standard errors.
_SHOWN = 1.64  # one-sided, at 5%
_BEYOND_DOUBT = 3.0
_NOTABLE_RISE = 0.01  # of a score; `compare` calls a smaller difference a tie
_INFINITE = 1e30  # stands in, so that the side with more infinite scores loses

ScoresByRow = dict[str, Array]


@dataclass(frozen=True)
class RepairTrial:
    """Each held-out row's scores before and after the repair.

    scores: the proper scores that judge it, the leading one first. The rows may also have a
        `COVERAGE`, and `TAIL_MISSES`, which are those of the interval at `TAIL_LEVEL`.
    repairs_shown_shape: whether held-out rows show a fault of shape, which it repairs.
    """

    before: ScoresByRow
    after: ScoresByRow
    scores: list[str]
    dependence: Dependence
    repairs_shown_shape: bool

    @property
    def rows(self) -> int:
        return len(self.before[self.scores[0]])

    def means(self, name: str) -> tuple[float, float]:
        """The mean of a score before the repair, and after it."""
        return float(self.before[name].mean()), float(self.after[name].mean())

    def worsened(self) -> str | None:
        """The name of what the repair makes worse, if anything."""
        leading, *others = self.scores
        if leading != "nll" and self.repairs_shown_shape:
            # The other scores hardly see the tails, and would leave the choice to chance.
            return leading if self._rises_notably(leading) else None
        rise, error = self._rise(leading)
        if rise > 0:
            return leading
        # A few wild errors decide the NLL, and may just be missing from these rows. The many
        # milder ones still show a repair that cuts the tails short.
        if rise > -_BEYOND_DOUBT * error and self._cuts_tails_short():
            return TAIL_MISSES
        return next(filter(self._rises_notably, others), None)

    def _rises_notably(self, name: str) -> bool:
        """Whether the score is shown to rise, and by more than a tie."""
        rise, error = self._rise(name)
        before, _ = self.means(name)
        return rise > _SHOWN * error and rise > _NOTABLE_RISE * before

    def _cuts_tails_short(self) -> bool:
        """Whether the wide interval is shown to miss more often, and more often than it may."""
        if TAIL_MISSES not in self.after:
            return False
        rise, error = self._rise(TAIL_MISSES)
        misses = self.after[TAIL_MISSES]
        least = misses.mean() - _SHOWN * standard_error(misses, self.dependence)
        return bool(rise > _SHOWN * error and least > 1 - TAIL_LEVEL)

    def _rise(self, name: str) -> tuple[float, float]:
        """By how much the repair raises the mean score, and the standard error of that."""
        losses = np.minimum(self.after[name], _INFINITE) - np.minimum(self.before[name], _INFINITE)
        return float(losses.mean()), standard_error(losses, self.dependence)


def try_repair(built: BuiltGate, level: float, seed: int) -> RepairTrial:
    """Score the rows of the gate's `held_out_repairs`, before and after those repairs."""
    folds = built.held_out_repairs
    before_by_fold = []
    after_by_fold = []
    has_atoms = False
    for number, fold in enumerate(folds):
        rows = built.judged.take(fold.rows)
        before_by_fold.append(_scores(rows.summary, level))
        repaired = fold.repaired.summarise(rows.y, level, seed + number, names=built.gate.outputs)
        after_by_fold.append(_scores(repaired, level))
        has_atoms |= ("is_on_bound" in repaired.points) != ("is_on_bound" in rows.summary.points)

    before = join_columns(before_by_fold)
    after = join_columns(after_by_fold)
    tried_rows = np.concatenate([fold.rows for fold in folds])
    return RepairTrial(
        before=before,
        after=after,
        scores=_judging_scores(before, after, has_atoms=has_atoms),
        dependence=built.judged.dependence.take(tried_rows),
        repairs_shown_shape=built.gate.correction.shows_fault_of_shape,
    )


def _judging_scores(before: ScoresByRow, after: ScoresByRow, *, has_atoms: bool) -> list[str]:
    """The NLL, where it can be compared, and then the first main score that both sides have.

    `has_atoms` says that a target on a bound has a probability on one side, and a density on the
    other. Those cannot be compared.
    """
    main = [name for name in MAIN_SCORES if name in before and name in after][:1]
    if has_atoms or "nll" not in before or "nll" not in after:
        return main
    is_infinite_either_way = np.isinf(before["nll"]) & np.isinf(after["nll"])
    return main if is_infinite_either_way.any() else ["nll", *main]


def _scores(summary: Summary, level: float) -> ScoresByRow:
    """Each row's scores. The coverage and the misses of several outputs are averaged over them."""
    scores = scores_by_row(summary, level)
    outputs = [summary.points]
    if summary.outputs:
        outputs = [summary.of_output(index) for index in range(len(summary.outputs))]
    if "inside" in outputs[0]:
        scores[COVERAGE] = np.mean([points["inside"] for points in outputs], axis=0)
    if "nll" in scores and "z" in outputs[0]:
        reach = ndtri((1 + TAIL_LEVEL) / 2)
        scores[TAIL_MISSES] = np.mean([np.abs(points["z"]) > reach for points in outputs], axis=0)
    return scores
