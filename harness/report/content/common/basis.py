"""What a task's standard errors are over, and which test its marks rest on, in words."""

from dataclasses import replace

from harness.base.wording import exact_percent
from harness.report.content.common.blocks import Basis
from harness.report.content.common.scores import TaskScores, any_tested
from harness.results.comparisons.contests import Contest, Unit
from harness.results.comparisons.repeats import Repeats
from harness.scoring.comparisons.losses import is_positive_score, margin_in_words
from harness.scoring.metrics.registry import describe_metric
from harness.stats.estimates import MIN_REPEATS


def basis_of(scores: TaskScores, metric: str, *, contest: bool = True) -> Basis:
    """What a caption must say of the metric's errors and, in a `contest`, of its marks."""
    if not (contest and scores.standings(metric)):
        return _basis_of_errors(scores, metric)
    return basis_of_contest(scores, metric, scores.contest(metric))


def basis_of_contest(scores: TaskScores, metric: str, contest: Contest) -> Basis:
    """What a caption must say of a contest on the task's rows, among its methods or variants."""
    basis = _basis_of_errors(scores, metric)
    if not any_tested(contest):
        return replace(basis, no_test=why_untested(scores, metric))
    about = describe_metric(metric)
    test = _test_in_words(scores, metric, contest.unit)
    if contest.unit == "rows":  # as in `compare`
        return replace(basis, test=test, margin=about.margin_in_words())
    ladder = scores.task.ladder if contest.has_looks else None
    return replace(
        basis,
        test=test,
        margin=margin_in_words(about),
        reference=contest.reference,
        by_log_ratios=is_positive_score(about),
        looks=tuple(sorted(ladder.shares)) if ladder else (),
    )


def _basis_of_errors(scores: TaskScores, metric: str) -> Basis:
    """The basis of a cell that has a standard error and no mark."""
    task = scores.task
    if not scores.has_errors_over_rows:
        error = error_is_over(scores.sampling_of(metric))
    elif task.n_groups is not None or task.is_series:
        error = "the rows, allowing for their dependence"
    else:
        error = "the rows"
    about = describe_metric(metric)
    shifted_heading = about.heading if about.shifted_set else ""
    return Basis(task=task.label, error=error, shifted_heading=shifted_heading)


def error_is_over(repeats: Repeats) -> str:
    """The words that complete "standard error over ..."."""
    if repeats.shifted_set and repeats.distinct == 1:
        return "the repeats, which all have the same shifted rows"
    if repeats.shifted_set:
        return "the repeats with different shifted rows"
    if repeats.distinct == 1:
        return "the fits' seeds, since all repeats have the same data"
    if repeats.widening(repeats.distinct) > 1:
        return "the repeats, allowing for the test rows that they share"
    return "the repeats with different data" if repeats.have_copies else "the repeats"


def why_untested(scores: TaskScores, metric: str = "") -> str:
    """The words that complete "the lead may be chance: ..."."""
    repeats = scores.sampling_of(metric)
    if scores.by_row:
        return "it is no mean over the rows"
    if repeats.differ_by_seed_alone and len(repeats.indices) >= MIN_REPEATS:
        return "all repeats have the same data, and the score is not known row by row"
    if repeats.have_copies and not repeats.differ_by_seed_alone:
        return f"a test takes {MIN_REPEATS} repeats on different data"
    return f"a test takes {MIN_REPEATS} repeats"


def _test_in_words(scores: TaskScores, metric: str, unit: Unit) -> str:
    """The name of the test whose independent observations are the `unit`, with its error rate."""
    rate = exact_percent(scores.manifest.settings.error_rate)
    if unit == "rows":
        return f"paired by row or by group, at {rate}"
    if unit == "gaps":
        test = "paired t-tests on a log scale, for the inputs that these repeats held out"
    elif unit == "shifted sets":
        test = "paired t-tests over the different shifted sets, on a log scale"
    elif unit == "seeds and rows" and describe_metric(metric).shifted_set:
        test = "paired t-tests over the repeats and the shifted rows"
    elif unit == "seeds":
        test = "paired t-tests over the fits' seeds, for these data alone"
    elif unit == "seeds and rows":
        test = "paired t-tests over the fits' seeds and the test rows"
    elif scores.sampling.overlap:
        test = "paired t-tests corrected for shared training rows"
    else:
        test = "paired t-tests"
    return f"{test}, {rate} false discoveries"
