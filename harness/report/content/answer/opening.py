"""The few sentences that the report of a run opens with, computed from the results."""

import math
import statistics
from collections import Counter
from collections.abc import Callable

import numpy as np

from harness.base.wording import amount, counted, exact_percent, listing, percent
from harness.report.content.common.basis import why_untested
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.leaders import (
    methods_by_task,
    standings_in_words,
    who_are,
    with_caveats,
)
from harness.report.content.comparison.learning import learning_answer
from harness.report.content.comparison.overview import (
    UNSTATED,
    contested_tasks,
    contests,
    format_ratio,
    mean_ratios,
)
from harness.report.content.inference.doubt import doubt_answer
from harness.report.content.inference.nearness import inference_answer
from harness.report.content.shift.answer import shift_answer
from harness.report.content.truth.answer import truth_answer
from harness.report.content.truth.tables import judged
from harness.results.storage.schema import TRUTH, Manifest
from harness.results.trust.map_rows import Row
from harness.scoring.comparisons.standings import Standing
from harness.scoring.metrics.registry import TIE_MARGIN

INTERRUPTED = (
    "This run was interrupted, so fits or figures are missing. "
    "The same command carries on from here."
)
_MANY_UNDECIDED = 0.25  # of the scores behind a best: from there on, more repeats are worth a word


def run_answer(tasks: list[TaskScores]) -> list[str]:
    """The sentences, topic by topic. A topic that does not apply to the run has none."""
    lines = [] if tasks[0].manifest.complete else [INTERRUPTED]
    if not any(scores.competitors for scores in tasks):
        return [*lines, "No fit succeeded, so there is nothing to compare.", *problems(tasks)]
    without_truth = [scores for scores in tasks if not scores.task.truth]
    lines += [
        *truth_answer(judged(tasks)),
        *learning_answer(tasks),
        *shift_answer(tasks),
        *_leaders(tasks),
        *_without_test_rows(without_truth),
        *_decided(tasks),
        *inference_answer(without_truth),
        *doubt_answer(without_truth),
        *trust_answer(tasks),
    ]
    lines += problems(tasks)
    if any(scores.task.n_test for scores in tasks):
        lines += variants_warning(tasks[0].manifest)
    return lines


def undecided_notes(scores: TaskScores) -> list[str]:
    """A note on how often each undecided method beat the best, and on what would decide it."""
    standings = scores.standings(scores.headline)
    undecided = {
        method: standing
        for method, standing in standings.items()
        if standing.outcome == "undecided"
    }
    tallies = [
        f"{method} {standing.won}"
        for method, standing in undecided.items()
        if standing.is_tested and standing.won is not None
    ]
    if not tallies:
        return []
    repeats = scores.sampling
    count = len(repeats.indices) if repeats.differ_by_seed_alone else repeats.distinct
    lead = f"Repeats, of {count}, in which an undecided method beat the best"
    advice = _to_decide(list(undecided.values()))
    return [f"{lead}: {', '.join(tallies)}. {advice}"]


def problems(tasks: list[TaskScores]) -> list[str]:
    """Sentences on the fits that failed, did not converge, underfit or collapsed."""

    def where(test: Callable[[TaskScores, str], object]) -> str:
        by_task = {
            scores.task.label: [method for method in scores.methods if test(scores, method)]
            for scores in tasks
        }
        return methods_by_task(by_task)

    failed = sum(len(fits.failed) for scores in tasks for fits in scores.fits.values())
    unsure = sum(len(_unconverged(scores, method)) for scores in tasks for method in scores.methods)
    found = {
        f"{counted(failed, 'fit')} failed": where(
            lambda scores, method: scores.fits[method].failed
        ),
        f"{counted(unsure, 'fit')} did not converge": where(_unconverged),
        "Underfits its training rows badly": where(
            lambda scores, method: method in scores.underfitting
        ),
        "Collapses in some repeat": where(lambda scores, method: scores.collapses[method]),
    }
    return [f"{what}: {who}." for what, who in found.items() if who]


def _unconverged(scores: TaskScores, method: str) -> list[Row]:
    """The fits that did not converge, unless the task is judged by a stored truth alone.

    There the verdict says more, and tells whether the method warned.
    """
    return [] if scores.is_judged_by_truth_alone else scores.fits[method].not_converged


def variants_warning(manifest: Manifest) -> list[str]:
    """A warning where a method ran with several options, among which a reader may pick."""
    names = {record.method_label or record.label: record.name for record in manifest.methods}
    several = [name for name, count in Counter(names.values()).items() if count > 1]
    if not several:
        return []
    return [
        f"Warning: to pick among the variants of {listing(several)} by these scores uses the test "
        "rows, and flatters the one picked. With tune(...), the training rows pick."
    ]


def trust_answer(tasks: list[TaskScores]) -> list[str]:
    """A line on the shares of trusted regions, on the tasks where these are large enough."""
    shares: dict[str, dict[str, float]] = {}
    for scores in tasks:
        for method in scores.competitors:
            share = scores.trusted(method)
            if not math.isnan(share):
                shares.setdefault(scores.task.label, {})[method] = share
    if not shares:
        return _too_few_points(tasks)

    means = _mean_shares(list(shares.values()))
    over = f"Over {len(shares)} tasks" if len(shares) > 1 else f"On {next(iter(shares))}"
    lines = [f"{over}, the share of trusted regions is {_span(means)}."] if means else []
    widest = max(shares, key=lambda task: np.ptp(list(shares[task].values())))
    if len(shares) > 1 and len(set(map(_rounded, shares[widest].values()))) > 1:
        lines.append(f"It differs most on {widest}: {_span(shares[widest])}.")

    perfect = {
        scores.task.label: scores.trusted(TRUTH) for scores in tasks if TRUTH in scores.methods
    }
    known = [task for task in shares if not math.isnan(perfect.get(task, math.nan))]
    if known:
        of_truth = _rounded(float(np.mean([perfect[task] for task in known])))
        on_those = _mean_shares([shares[task] for task in known])
        if len(known) == len(shares):
            lines.append(f"The truth gets {of_truth}.")
        elif on_those:
            where = listing(known, 3)
            lines.append(f"On {where} the truth is known, and gets {of_truth}.")
            lines.append(f"The methods' share there is {_span(on_those)}.")
    return [" ".join(lines)] if lines else []


def _too_few_points(tasks: list[TaskScores]) -> list[str]:
    """A line on maps whose regions are too small to earn trust, though some may be rejected."""
    if not any(scores.task.n_test for scores in tasks):
        return []
    line = "No task has the test points that it takes to show a region trusted."
    with_rejections = {
        scores.task.label: [method for method in scores.competitors if scores.rejected(method)[0]]
        for scores in tasks
    }
    if who := methods_by_task(with_rejections):
        line += f" Regions are rejected for {who}."
    return [line]


def _mean_shares(by_task: list[dict[str, float]]) -> dict[str, float]:
    """The mean share of each method that has one on each of the tasks."""
    whole = [method for method in by_task[0] if all(method in shares for shares in by_task)]
    return {method: float(np.mean([shares[method] for shares in by_task])) for method in whole}


def _rounded(share: float) -> str:
    return percent(round(share, 2))


def _span(shares: dict[str, float]) -> str:
    """The highest and the lowest of the methods' shares, in words."""
    low, high = (pick(shares, key=shares.__getitem__) for pick in (min, max))
    if _rounded(shares[low]) == _rounded(shares[high]):
        return f"{_rounded(shares[high])} for {high if len(shares) == 1 else 'every method'}"
    return f"from {_rounded(shares[high])} ({high}) down to {_rounded(shares[low])} ({low})"


def _leaders(tasks: list[TaskScores]) -> list[str]:
    """For each kind of model, a line on who predicts best."""
    lines = []
    for kind, group in contests(tasks).items():
        if len(group) == 1:
            (scores,) = group
            standings = standings_in_words(scores, scores.headline, most=3)
            lines += [f"On {scores.task.label}, {line}" for line in standings]
        elif means := mean_ratios(group):
            lines.append(_leaders_across(kind, group, means))
    return lines


def _leaders_across(kind: str, group: list[TaskScores], means: dict[str, float]) -> str:
    """Who has the least mean ratio over several tasks, and who is next and last."""
    least = min(means.values())
    near = [method for method, mean in means.items() if mean <= least * (1 + TIE_MARGIN)]
    unsure = {method for scores in group for method in near if scores.fits[method].not_converged}
    names = [f"{method} (not converged)" if method in unsure else method for method in near]
    which = "" if kind == UNSTATED else f" with {kind}"
    verb = "scores" if len(near) == 1 else "score"
    line = (
        f"Over the {len(group)} tasks{which}, {listing(names)} {verb} nearest to each task's best "
        f"({format_ratio(least)} times it)"
    )

    rest = [f"{method} ({format_ratio(means[method])})" for method in means if method not in near]
    if rest:
        line += f"; next is {rest[0]}"
    if len(rest) > 1:
        line += f", and last {rest[-1]}"
    line += "."

    ran = dict.fromkeys(method for scores in group for method in scores.competitors)
    if lacking := [method for method in ran if method not in means]:
        line += f" Left out, for want of a result on each: {listing(lacking)}."
    return line


def _without_test_rows(tasks: list[TaskScores]) -> list[str]:
    """Who is nearest to the reference's posterior, and who is shown to be worse."""
    lines = []
    for scores in tasks:
        if scores.task.n_test or not scores.competitors:
            continue
        metric = scores.headline
        label = scores.task.label
        exact = scores.reference_row(metric)
        distances = {method: scores.mean(metric, method) for method in scores.by_repeat(metric)}
        if not (exact and distances):
            if len(scores.competitors) > 1:
                lines.append(
                    f"{label} has no test rows: to compare there, add nuts or a --reference."
                )
            continue
        ranked = sorted(distances, key=distances.__getitem__)
        named = {
            method: f"{with_caveats(scores, method)} ({amount(distances[method])})"
            for method in ranked
        }
        in_noise = [method for method in ranked if scores.is_within_noise(metric, method)]
        beyond = [method for method in ranked if method not in in_noise]
        posterior = f"the posterior of {with_caveats(scores, exact)}"
        if in_noise:
            who = listing([named[method] for method in in_noise])
            lead = f"the noise of the draws can explain the distance from {posterior} for {who}"
        else:
            lead = f"{named[beyond.pop(0)]} is nearest to {posterior}"
        standings = scores.standings(metric)
        worse = [
            named[method]
            for method in beyond
            if method in standings and standings[method].outcome == "worse"
        ]
        if worse:
            lead += f"; {who_are(worse, 'worse')}"
            if scores.sampling.differ_by_seed_alone:
                lead += " on these data"
        elif beyond:
            lead += f"; {named[beyond[-1]]} is furthest"
        lines.append(f"On {label}, {lead}.")
    return lines


def _decided(tasks: list[TaskScores]) -> list[str]:
    """How much the repeats have decided, over all tasks."""
    entered = contested_tasks(tasks)
    standings = [
        standing for scores in entered for standing in scores.standings(scores.headline).values()
    ]
    others = [standing for standing in standings if standing.outcome != "best"]
    lines = _same_data([scores for scores in tasks if scores.task.n_test])
    if not any(standing.is_tested for standing in others):
        if len(entered) > 1:  # a single task's own sentence says so
            lines.append(f"Any of these leads may be chance: {why_untested(entered[0])}.")
        return lines
    sentences = []
    if len(entered) > 1:
        counts = Counter(standing.outcome for standing in others)
        sentences.append(
            f"Of the {counted(len(others), 'score')} behind a task's best, {counts['worse']} are "
            f"shown to be worse, {counts['tied']} are tied within {exact_percent(TIE_MARGIN)}, and "
            f"{counts['undecided']} are undecided."
        )
    undecided = [standing for standing in others if standing.outcome == "undecided"]
    if len(undecided) > _MANY_UNDECIDED * len(others):
        sentences.append(_to_decide(undecided))
    if sentences:
        lines.append(" ".join(sentences))
    return lines


def _same_data(tasks: list[TaskScores]) -> list[str]:
    """What the standings cannot show, where repeats have the same data."""
    lines = []
    fixed = [scores.task.label for scores in tasks if scores.sampling.differ_by_seed_alone]
    if fixed:
        lines.append(
            f"On {listing(fixed)}, all repeats have the same data, so the standings support no "
            "claim about other training rows."
        )
    for scores in tasks:
        if scores.sampling.have_copies and not scores.sampling.differ_by_seed_alone:
            lines.append(
                f"{scores.task.label} has the same data in several repeats, which count as one: "
                "they support no claim about other data."
            )
    return lines


def _to_decide(undecided: list[Standing]) -> str:
    """A sentence on how many repeats it would take to decide half of these standings."""
    needs = [math.inf if math.isnan(standing.needed) else standing.needed for standing in undecided]
    needed = statistics.median_low(needs)
    if math.isinf(needed):
        return "More repeats would leave most of the undecided so: that takes more data."
    which = "it" if len(needs) == 1 else "half of the undecided"
    return f"About {needed:,} repeats would decide {which}."
