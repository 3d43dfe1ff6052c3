"""Who leads on a metric, and which methods something holds for, in words."""

from harness.base.wording import listing
from harness.report.content.common.basis import why_untested
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.cells import metric_cells
from harness.scoring.metrics.registry import describe_metric


def standings_in_words(scores: TaskScores, metric: str, most: int = 6) -> list[str]:
    """A sentence on who leads and where the others stand, or none without a contest.

    Each of its lists of methods is cut short after `most`.
    """
    contest = scores.contest(metric)
    best = contest.leaders
    if not best:
        return []

    who = listing([with_caveats(scores, method) for method in best], most)
    verb = "has" if len(best) == 1 else "share"
    cell = metric_cells(scores, metric)[best[0]]
    lead = f"{who} {verb} the best {describe_metric(metric).heading} ({cell.plain})"
    if len(best) == len(contest.standings):
        return [f"{lead}."]
    if not scores.is_tested(metric):
        return [f"{lead}, which may be chance: {why_untested(scores, metric)}."]

    clauses = []
    for outcome in ("better", "tied", "undecided", "worse"):
        methods = [name for name, each in contest.standings.items() if each.outcome == outcome]
        if methods:
            clauses.append(who_are(methods, outcome, most))
    if contest.reference:
        reference = with_caveats(scores, contest.reference)
        return [f"{lead}. Against {reference}, {'; '.join(clauses)}."]
    return [f"{'; '.join([lead, *clauses])}."]


def who_are(methods: list[str], outcome: str, most: int = 6) -> str:
    """A clause such as "a is tied" or "a and b are worse"."""
    verb = "is" if len(methods) == 1 else "are"
    return f"{listing(methods, most)} {verb} {outcome}"


def methods_by_task(methods: dict[str, list[str]]) -> str:
    """Each task's methods in words, as in "a and b on hinge and softplus; c on quartic"."""
    tasks_by_who: dict[str, list[str]] = {}
    for task, names in methods.items():
        if names:
            tasks_by_who.setdefault(listing(names, most=5), []).append(task)
    return "; ".join(f"{who} on {listing(tasks, most=4)}" for who, tasks in tasks_by_who.items())


def with_caveats(scores: TaskScores, method: str) -> str:
    """A method's name, followed in brackets by what a reader of its score should know."""
    fits = scores.fits[method]
    caveats = []
    if fits.not_converged:
        caveats.append("not converged")
    if scores.has_own_model(method):
        caveats.append("its own model")
    if scores.is_partial(method):
        caveats.append(f"{len(fits.done)} of {len(scores.repeats)} repeats")
    return f"{method} ({', '.join(caveats)})" if caveats else method
