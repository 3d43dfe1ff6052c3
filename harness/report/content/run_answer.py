"""The few sentences that the report of a run opens with, computed from the results."""

import math
import statistics
from collections import Counter
from collections.abc import Callable
from typing import Any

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
from harness.report.content.comparison.overview import UNSTATED, contests, format_ratio, mean_ratios
from harness.report.content.inference.doubt import doubt_answer
from harness.report.content.inference.nearness import inference_answer
from harness.report.content.shift.answer import shift_answer
from harness.report.content.truth.answer import truth_answer
from harness.report.content.truth.tables import judged
from harness.results.storage.schema import TRUTH, Manifest
from harness.scoring.comparisons.standings import Standing
from harness.scoring.metrics.registry import TIE_MARGIN

INTERRUPTED = (
    "This run was interrupted, so fits or figures are missing. "
    "The same command carries on from here."
)
_MANY_UNDECIDED = 0.25  # of the scores behind a best: from there on, more repeats are worth a word


def run_answer(tasks: list[TaskScores]) -> list[str]:
    lines = [INTERRUPTED] * (not tasks[0].manifest.complete)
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
    standings = scores.standings(scores.headline)
    undecided = {m: each for m, each in standings.items() if each.outcome == "undecided"}
    tallies = [
        f"{m} {each.won}"
        for m, each in undecided.items()
        if each.is_tested and each.won is not None
    ]
    if not tallies:
        return []
    repeats = scores.sampling
    count = len(repeats.indices) if repeats.differ_by_seed_alone else repeats.distinct
    lead = f"Repeats, of {count}, in which an undecided method beat the best"
    advice = _to_decide(list(undecided.values()))
    return [f"{lead}: {', '.join(tallies)}. {advice}"]


def problems(tasks: list[TaskScores]) -> list[str]:
    def where(test: Callable[[TaskScores, str], object]) -> str:
        return methods_by_task({s.task.label: [m for m in s.methods if test(s, m)] for s in tasks})

    fits = [each for scores in tasks for each in scores.fits.values()]
    failed = sum(len(each.failed) for each in fits)
    unsure = sum(len(_unconverged(scores, m)) for scores in tasks for m in scores.methods)
    found = {
        f"{counted(failed, 'fit')} failed": where(lambda s, m: s.fits[m].failed),
        f"{counted(unsure, 'fit')} did not converge": where(_unconverged),
        "Underfits its training rows badly": where(lambda s, m: m in s.underfitting),
        "Collapses in some repeat": where(lambda s, m: s.collapses[m]),
    }
    return [f"{what}: {who}." for what, who in found.items() if who]


def _unconverged(scores: TaskScores, method: str) -> list[dict[str, Any]]:
    """Against a stored truth the verdict says more, and tells whether the method warned."""
    return [] if scores.is_judged_by_truth_alone else scores.fits[method].not_converged


def variants_warning(manifest: Manifest) -> list[str]:
    names = {each.method_label or each.label: each.name for each in manifest.methods}
    counts = Counter(names.values())
    if not (several := [name for name, count in counts.items() if count > 1]):
        return []
    return [
        f"Warning: to pick among the variants of {listing(several)} by these scores uses the test "
        "rows, and flatters the one picked. With tune(...), the training rows pick."
    ]


def trust_answer(tasks: list[TaskScores]) -> list[str]:
    """As shares of the regions, on the tasks where these are large enough to earn trust."""
    shares: dict[str, dict[str, float]] = {}
    for scores in tasks:
        own = {m: v for m in scores.competitors if not math.isnan(v := scores.trusted(m))}
        shares |= {scores.task.label: own} if own else {}
    if not shares:
        has_maps = any(scores.task.n_test for scores in tasks)
        off = methods_by_task(
            {s.task.label: [m for m in s.competitors if s.rejected(m)[0]] for s in tasks}
        )
        line = "No task has the test points that it takes to show a region trusted."
        return [line + f" Regions are rejected for {off}." * bool(off)] * has_maps
    each = list(shares.values())
    means = _mean_shares(each)
    over = f"Over {len(each)} tasks" if len(each) > 1 else f"On {next(iter(shares))}"
    lines = [f"{over}, the share of trusted regions is {_span(means)}."] if means else []
    widest = max(shares, key=lambda task: np.ptp(list(shares[task].values())))
    if len(each) > 1 and len(set(map(_rounded, shares[widest].values()))) > 1:
        lines.append(f"It differs most on {widest}: {_span(shares[widest])}.")
    perfect = {s.task.label: s.trusted(TRUTH) for s in tasks if TRUTH in s.methods}
    known = [task for task in shares if not math.isnan(perfect.get(task, math.nan))]
    if known:
        share = _rounded(float(np.mean([perfect[task] for task in known])))
        on_those = _mean_shares([shares[task] for task in known])
        if len(known) == len(shares):
            lines.append(f"The truth gets {share}.")
        elif on_those:
            where = listing(known, 3)
            lines.append(f"On {where} the truth is known, and gets {share}.")
            lines.append(f"The methods' share there is {_span(on_those)}.")
    return [" ".join(lines)] if lines else []


def _mean_shares(by_task: list[dict[str, float]]) -> dict[str, float]:
    """Of the methods that have a share on each of the tasks."""
    whole = [method for method in by_task[0] if all(method in shares for shares in by_task)]
    return {method: float(np.mean([shares[method] for shares in by_task])) for method in whole}


def _rounded(share: float) -> str:
    return percent(round(share, 2))


def _span(shares: dict[str, float]) -> str:
    low, high = (pick(shares, key=shares.__getitem__) for pick in (min, max))
    if _rounded(shares[low]) == _rounded(shares[high]):
        return f"{_rounded(shares[high])} for {high if len(shares) == 1 else 'every method'}"
    return f"from {_rounded(shares[high])} ({high}) down to {_rounded(shares[low])} ({low})"


def _leaders(tasks: list[TaskScores]) -> list[str]:
    lines = []
    for name, group in contests(tasks).items():
        if len(group) == 1:
            (scores,) = group
            standings = standings_in_words(scores, scores.headline, most=3)
            lines += [f"On {scores.task.label}, {line}" for line in standings]
        elif means := mean_ratios(group):
            least, which = min(means.values()), f" with {name}" * (name != UNSTATED)
            near = [method for method, mean in means.items() if mean <= least * (1 + TIE_MARGIN)]
            unsure = {m for s in group for m in near if s.fits[m].not_converged}
            names = [method + " (not converged)" * (method in unsure) for method in near]
            who = f"{listing(names)} score{'s' * (len(near) == 1)}"
            rest = [f"{m} ({format_ratio(v)})" for m, v in means.items() if m not in near]
            ends = [f"next is {each}" for each in rest[:1]] + [
                f"last {each}" for each in rest[1:][-1:]
            ]
            ran = dict.fromkeys(method for scores in group for method in scores.competitors)
            lacking = [method for method in ran if method not in means]
            lines.append(
                f"Over the {len(group)} tasks{which}, {who} nearest to each task's best "
                f"({format_ratio(least)} times it){'; ' * bool(ends)}{', and '.join(ends)}."
                + f" Left out, for want of a result on each: {listing(lacking)}."
                * bool(lacking)
            )
    return lines


def _without_test_rows(tasks: list[TaskScores]) -> list[str]:
    """Who is nearest to the reference's posterior, and who is shown to be worse."""
    lines = []
    for scores in (each for each in tasks if not each.task.n_test and each.competitors):
        metric, label = scores.headline, scores.task.label
        exact, values = scores.reference_row(metric), scores.by_repeat(metric)
        distances = {method: scores.estimate(metric, method)[0] for method in values}
        if not (exact and distances):
            if len(scores.competitors) > 1:
                lines.append(
                    f"{label} has no test rows: to compare there, add nuts or a --reference."
                )
            continue
        ranked = sorted(distances, key=distances.__getitem__)
        named = {m: f"{with_caveats(scores, m)} ({amount(distances[m])})" for m in ranked}
        in_noise = [method for method in ranked if scores.is_within_noise(metric, method)]
        beyond = [method for method in ranked if method not in in_noise]
        posterior = f"the posterior of {with_caveats(scores, exact)}"
        if in_noise:
            who = listing([named[method] for method in in_noise])
            lead = f"the noise of the draws can explain the distance from {posterior} for {who}"
        else:
            lead = f"{named[beyond.pop(0)]} is nearest to {posterior}"
        standings = scores.standings(metric)
        worse = [named[m] for m in beyond if m in standings and standings[m].outcome == "worse"]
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
    entered = [scores for group in contests(tasks).values() for scores in group]
    standings = [each for s in entered for each in s.standings(s.headline).values()]
    others = [each for each in standings if each.outcome != "best"]
    lines = _same_data([scores for scores in tasks if scores.task.n_test])
    if not any(each.is_tested for each in others):
        if len(entered) > 1:  # a single task's own sentence says so
            lines.append(f"Any of these leads may be chance: {why_untested(entered[0])}.")
        return lines
    sentences = []
    if len(entered) > 1:
        counts = Counter(each.outcome for each in others)
        sentences.append(
            f"Of the {counted(len(others), 'score')} behind a task's best, {counts['worse']} are "
            f"shown to be worse, {counts['tied']} are tied within {exact_percent(TIE_MARGIN)}, and "
            f"{counts['undecided']} are undecided."
        )
    undecided = [each for each in others if each.outcome == "undecided"]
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
    needs = [math.inf if math.isnan(each.needed) else each.needed for each in undecided]
    needed = statistics.median_low(needs)
    if math.isinf(needed):
        return "More repeats would leave most of the undecided so: that takes more data."
    which = "it" if len(needs) == 1 else "half of the undecided"
    return f"About {needed:,} repeats would decide {which}."
