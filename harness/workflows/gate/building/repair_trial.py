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
_SHOWN = 1.64
_BEYOND_DOUBT = 3.0
_NOTABLE_RISE = 0.01  # of a score; `compare` calls a smaller difference a tie
_INFINITE = 1e30  # stands in, so that the side with more infinite scores loses

ScoresByRow = dict[str, Array]


@dataclass(frozen=True)
class RepairTrial:
    """Each held-out row's scores before and after the repair.

    scores: the proper scores that judge it, the leading one first. The rows may also have a
        `COVERAGE`, and `TAIL_MISSES`, which are those of the interval at `TAIL_LEVEL`.
    mends_shown_shape: whether held-out rows show a fault of shape, which the repair mends.
    """

    before: ScoresByRow
    after: ScoresByRow
    scores: list[str]
    dependence: Dependence
    mends_shown_shape: bool

    @property
    def rows(self) -> int:
        return len(self.before[self.scores[0]])

    def means(self, name: str) -> tuple[float, float]:
        return float(self.before[name].mean()), float(self.after[name].mean())

    def worsened(self) -> str | None:
        """What the repair makes worse, if anything."""
        leading, *others = self.scores
        if leading != "nll" and self.mends_shown_shape:
            # The other scores hardly see the tails, and would leave the choice to chance.
            return leading if self._rises_notably(leading) else None
        loss, error = self._loss(leading)
        if loss > 0:
            return leading
        # A few wild errors decide the NLL, and may just be missing from these rows. The many
        # milder ones still show a repair that cuts the tails short.
        if loss > -_BEYOND_DOUBT * error and self._cuts_tails_short():
            return TAIL_MISSES
        return next(filter(self._rises_notably, others), None)

    def _rises_notably(self, name: str) -> bool:
        loss, error = self._loss(name)
        return loss > _SHOWN * error and loss > _NOTABLE_RISE * self.means(name)[0]

    def _cuts_tails_short(self) -> bool:
        """Whether the wide interval is shown to miss more often, and more often than it may."""
        if TAIL_MISSES not in self.after:
            return False
        rise, error = self._loss(TAIL_MISSES)
        misses = self.after[TAIL_MISSES]
        least = misses.mean() - _SHOWN * standard_error(misses, self.dependence)
        return bool(rise > _SHOWN * error and least > 1 - TAIL_LEVEL)

    def _loss(self, name: str) -> tuple[float, float]:
        """By how much the repair raises the mean score, and the standard error of that."""
        losses = np.minimum(self.after[name], _INFINITE) - np.minimum(self.before[name], _INFINITE)
        return float(losses.mean()), standard_error(losses, self.dependence)


def try_repair(made: BuiltGate, level: float, seed: int) -> RepairTrial:
    """For a gate that has `held_out_repairs`."""
    parts = made.held_out_repairs
    before = []
    after = []
    has_atoms = False
    for number, part in enumerate(parts):
        rows = made.judged.take(part.rows)
        before.append(_scores(rows.summary, level))
        repaired = part.repaired.summarise(rows.y, level, seed + number, names=made.gate.outputs)
        after.append(_scores(repaired, level))
        has_atoms |= ("is_on_bound" in repaired.points) != ("is_on_bound" in rows.summary.points)
    old = join_columns(before)
    new = join_columns(after)
    shared = [name for name in ("nll", *MAIN_SCORES) if name in old and name in new]
    # A target on a bound now has a probability, which cannot be compared with its former density.
    # And an NLL that is infinite either way says nothing.
    if "nll" in shared and (has_atoms or (np.isinf(old["nll"]) & np.isinf(new["nll"])).any()):
        shared.remove("nll")
    return RepairTrial(
        before=old,
        after=new,
        scores=shared[:2] if shared[0] == "nll" else shared[:1],
        dependence=made.judged.dependence.take(np.concatenate([part.rows for part in parts])),
        mends_shown_shape=made.gate.correction.shows_fault_of_shape,
    )


def _scores(summary: Summary, level: float) -> ScoresByRow:
    """The coverage and the misses of several outputs are averaged over them."""
    scores = scores_by_row(summary, level)
    outputs = [summary.of_output(i) for i in range(len(summary.outputs))] or [summary.points]
    if "inside" in outputs[0]:
        scores[COVERAGE] = np.mean([points["inside"] for points in outputs], axis=0)
    if "nll" in scores and "z" in outputs[0]:
        reach = ndtri((1 + TAIL_LEVEL) / 2)
        scores[TAIL_MISSES] = np.mean([np.abs(points["z"]) > reach for points in outputs], axis=0)
    return scores
