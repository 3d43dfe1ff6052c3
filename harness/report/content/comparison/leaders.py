"""Who leads on a metric, and which methods something holds for, in words."""

from harness.base.wording import listing
from harness.report.content.common.basis import why_untested
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.score_tables import metric_cells
from harness.scoring.metrics.registry import describe_metric


def standings_in_words(scores: TaskScores, metric: str, most: int = 6) -> list[str]:
    """Who leads, and where the others stand. Empty without a contest."""
    by_outcome: dict[str, list[str]] = {}
    for method, standing in scores.standings(metric).items():
        by_outcome.setdefault(standing.outcome, []).append(method)
    if "best" not in by_outcome:
        return []
    best = by_outcome.pop("best")
    who = listing([with_caveats(scores, method) for method in best], most)
    verb = "has" if len(best) == 1 else "share"
    cell = metric_cells(scores, metric)[best[0]]
    lead = f"{who} {verb} the best {describe_metric(metric).heading} ({cell.plain})"
    if not by_outcome:
        return [f"{lead}."]
    if not scores.is_tested(metric):
        return [f"{lead}, which may be chance: {why_untested(scores, metric)}."]
    others = [
        who_are(by_outcome[outcome], outcome, most)
        for outcome in ("tied", "undecided", "worse")
        if outcome in by_outcome
    ]
    return [f"{'; '.join([lead, *others])}."]


def who_are(methods: list[str], outcome: str, most: int = 6) -> str:
    verb = "is" if len(methods) == 1 else "are"
    return f"{listing(methods, most)} {verb} {outcome}"


def methods_by_task(methods: dict[str, list[str]]) -> str:
    tasks: dict[str, list[str]] = {}
    for task, named in methods.items():
        if named:
            tasks.setdefault(listing(named, 5), []).append(task)
    return "; ".join(f"{who} on {listing(where, 4)}" for who, where in tasks.items())


def with_caveats(scores: TaskScores, method: str) -> str:
    fits = scores.fits[method]
    caveats = ["not converged"] * bool(fits.not_converged)
    if scores.has_own_model(method):
        caveats.append("its own model")
    if scores.is_partial(method):
        caveats.append(f"{len(fits.done)} of {len(scores.repeats)} repeats")
    return f"{method} ({', '.join(caveats)})" if caveats else method
