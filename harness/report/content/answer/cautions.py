"""What went wrong in a run, and what its standings cannot show."""

import math
import statistics
from collections import Counter
from collections.abc import Callable

from harness.base.wording import counted, listing
from harness.report.content.answer.tally import GROSS_RATIO, Tally
from harness.report.content.common.scores import TaskScores
from harness.report.content.standing_words import who_and_where
from harness.scoring.comparisons.standings import Standing

_MANY_UNDECIDED = 0.25  # of the standings: from there on, more repeats are worth a word
_MOST_REPEATS = 50  # that are worth advising


def failed_fits(tallies: list[Tally]) -> list[str]:
    """A sentence on how many fits failed, crashed or timed out, and whose they are."""
    count = sum(len(scores.fits[each.method].failed) for each in tallies for scores in each.tried)
    who = _where(tallies, lambda scores, method: scores.fits[method].failed)
    return [f"{counted(count, 'fit')} failed: {who}."] if count else []


def faults(tallies: list[Tally]) -> list[str]:
    """Sentences on gross failures, and on fits that did not converge, underfit or collapsed."""
    gross = {
        tally.method: [scores for scores, ratio in tally.ratios.items() if ratio >= GROSS_RATIO]
        for tally in tallies
    }
    found = {
        f"At least {GROSS_RATIO} times the best method's error": who_and_where(gross),
        "Did not always converge": _where(tallies, _did_not_converge),
        "Underfits its training rows badly": _where(
            tallies, lambda scores, method: method in scores.underfitting
        ),
        "Collapses in some repeat": _where(
            tallies, lambda scores, method: scores.collapses[method]
        ),
    }
    return [f"{what}: {who}." for what, who in found.items() if who]


def _where(tallies: list[Tally], test: Callable[[TaskScores, str], object]) -> str:
    return who_and_where(
        {
            tally.method: [scores for scores in tally.tried if test(scores, tally.method)]
            for tally in tallies
        }
    )


def _did_not_converge(scores: TaskScores, method: str) -> bool:
    """Against a stored truth alone the verdict says more, and tells whether the method warned."""
    return bool(scores.fits[method].not_converged) and not scores.is_judged_by_truth_alone


def limits(tasks: list[TaskScores]) -> list[str]:
    """What the standings leave open, and what they support no claim about."""
    scored = [scores for scores in tasks if scores.task.n_test]
    if not scored:
        return []
    return [*_undecided(scored), *_same_data(scored), *_picking_variants(scored[0])]


def _undecided(tasks: list[TaskScores]) -> list[str]:
    tested = [
        standing
        for scores in tasks
        if scores.is_tested(scores.headline)
        for standing in scores.standings(scores.headline).values()
        if standing.outcome not in ("best", "reference")
    ]
    undecided = [standing for standing in tested if standing.outcome == "undecided"]
    if len(undecided) <= _MANY_UNDECIDED * len(tested):
        return []
    verb = "is" if len(undecided) == 1 else "are"
    count = f"{len(undecided)} of {counted(len(tested), 'standing')} {verb} undecided."
    return [f"{count} {_to_decide(undecided)}"]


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


def _picking_variants(scores: TaskScores) -> list[str]:
    """A warning where a method ran with several options, among which a reader may pick."""
    records = scores.manifest.methods
    names = {record.method_label or record.label: record.name for record in records}
    several = [name for name, count in Counter(names.values()).items() if count > 1]
    if not several:
        return []
    return [
        f"Picking a variant of {listing(several)} by these scores uses the test rows, and flatters "
        "it. With tune(...), the training rows pick."
    ]


def undecided_notes(scores: TaskScores) -> list[str]:
    """For a task's section: how often each undecided method won, and what would decide it."""
    standings = scores.standings(scores.headline)
    undecided = {
        method: standing
        for method, standing in standings.items()
        if standing.outcome == "undecided"
    }
    repeats = scores.sampling
    count = len(repeats.indices) if repeats.differ_by_seed_alone else repeats.distinct
    wins = []
    for method, standing in undecided.items():
        if standing.is_tested and standing.won is not None:
            has_further = (standing.repeats or 0) > count
            out_of = f" of {standing.repeats}" if has_further else ""
            wins.append(f"{method} {standing.won}{out_of}")
    if not wins:
        return []
    rival = scores.contest(scores.headline).reference or "the best"
    lead = f"Repeats, of {count}, in which an undecided method beat {rival}"
    return [f"{lead}: {', '.join(wins)}. {_to_decide(list(undecided.values()))}"]


def _to_decide(undecided: list[Standing]) -> str:
    """A sentence on how many repeats it would take to decide half of these standings."""
    needs = [math.inf if math.isnan(standing.needed) else standing.needed for standing in undecided]
    needed = statistics.median_low(needs)
    if needed <= _MOST_REPEATS:
        half = "it" if len(needs) == 1 else "half of them"
        return f"About {needed} repeats in all would decide {half}."
    most = "it" if len(needs) == 1 else "most of them"
    if math.isinf(needed):
        return f"It takes more data to decide {most}, not more repeats."
    return f"Even {_MOST_REPEATS} repeats would not decide {most}."
