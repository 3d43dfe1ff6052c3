"""The evaluator's verdict on each quantity, from the normal scores of its ranks.

A quantity takes the place of a trust map's region, so the error rate holds over all of them. One
rule is stricter: what is shown to be off is rejected, even within the tolerance. A sampler should
be exact, and a lost Jacobian may move the mean by less than a fifth of an sd.
"""

from collections.abc import Sequence

import numpy as np

from harness.base.settings import Settings
from harness.base.wording import amount, factor
from harness.predictives.parts.summary import summary_of_scores
from harness.stats.dependence import Dependence
from harness.stats.row_sets import RowSets
from harness.trust.evidence.all_views import AllViews
from harness.trust.faults import Bias, Fault, FewRows, WrongShape, WrongSpread
from harness.trust.trust_map import Judgement, judge_sets
from harness.workflows.check.calibration.job import Ranked
from harness.workflows.check.result import CheckResult

_LARGEST_MEASURED_BIAS = 1.5  # in sds; beyond it the truth often lies past all the draws


def verdicts(names: Sequence[str], fits: Sequence[Ranked]) -> list[CheckResult]:
    """The verdict on each of the quantities that have these `names`."""
    settings = Settings()
    scores = np.array([fit.scores for fit in fits]).T  # (quantities, fits)

    # Each score is one point, and the points of one quantity are one set.
    draws = np.tile([fit.draws for fit in fits], len(names))
    points = {"y": scores.ravel(), "z": scores.ravel(), "draws": draws}
    summary = summary_of_scores(points, settings.level, None)
    point_numbers = np.arange(scores.size).reshape(scores.shape)
    sets = RowSets(list(point_numbers))

    evidence = AllViews(summary, Dependence(), settings).weigh(sets)
    judgements = judge_sets(evidence, sets.sizes, settings.error_rate, list(range(len(names))))
    return [
        _in_words(name, judgement, settings.level)
        for name, judgement in zip(names, judgements, strict=True)
    ]


def _in_words(name: str, judgement: Judgement, level: float) -> CheckResult:
    """One quantity's line of the output."""
    coverage = f"{level:.0%} intervals hold the truth in {judgement.numbers['coverage']:.0%}."
    if judgement.faults:
        faults = " and ".join(map(_fault_in_words, judgement.faults))
        small = ", which is within the tolerance" if judgement.is_within else ""
        return CheckResult(name, "rejected", f"The draws {faults}{small}. {coverage}")
    if judgement.is_within:
        return CheckResult(name, "trusted", coverage)
    return CheckResult(name, "inconclusive", f"{coverage} No fault is shown, and none ruled out.")


def _fault_in_words(fault: Fault) -> str:
    """A fault of the scores as one of the draws, in words that follow "The draws".

    A high score means that the truth lies above the draws, so each direction is reversed.
    """
    match fault:
        case Bias(mean_z=mean_z):
            way = "low" if mean_z > 0 else "high"
            if abs(mean_z) > _LARGEST_MEASURED_BIAS:
                return f"are far too {way}"
            return f"are {amount(abs(mean_z))} sd too {way}"
        case WrongSpread(ratio=ratio, is_capped=is_capped):
            way = "narrow" if ratio > 1 else "wide"
            size = "far" if is_capped else f"{factor(max(ratio, 1 / ratio))} times"
            return f"are {size} too {way}"
        case WrongShape(shape="heavy tails"):
            return "have too light tails"
        case WrongShape(shape="light tails"):
            return "have too heavy tails"
        case WrongShape(shape="skewed up"):
            return "have too short an upper tail"
        case WrongShape(shape="skewed down"):
            return "have too short a lower tail"
        case FewRows(count=count):
            return f"miss the truth by far in {count:,} of the fits"
    raise TypeError(f"Normal scores cannot show {fault}.")
