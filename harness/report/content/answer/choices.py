"""The sentences on other choices than the method: a task's model, and the rule that buys labels."""

from harness.base.wording import listing
from harness.report.content.common.scores import TaskScores, any_tested
from harness.report.content.comparison.learning import gains
from harness.report.content.comparison.variants import Variants
from harness.report.content.standing_words import are, they

_MOST_LINES = 4  # on the models of one task
_MOST_MODELS = 3  # named in one list


def model_advice(variants: Variants) -> list[str]:
    """Which of a task's models is best, with its equals. Methods that agree share a sentence."""
    methods_by_verdict: dict[str, list[str]] = {}
    for method in variants.methods:
        if verdict := _best_model(variants, method):
            methods_by_verdict.setdefault(verdict, []).append(method)
    commonest = sorted(methods_by_verdict, key=lambda verdict: -len(methods_by_verdict[verdict]))
    lines = [
        f"With {listing(methods_by_verdict[verdict])}, the best model of {variants.title} {verdict}"
        for verdict in commonest[:_MOST_LINES]
    ]
    if len(commonest) > _MOST_LINES:
        lines[-1] += " The report has the other methods."
    return lines


def _best_model(variants: Variants, method: str) -> str:
    """The words that follow "the best model". Empty where none has a finite score."""
    contest = variants.contest(variants.metrics[0], method)
    if not contest.leaders:
        return ""
    best = contest.leaders[0]
    if not any_tested(contest):
        return f"is '{best}', which may be chance."
    equals = [
        f"'{name}'"
        for name, standing in contest.standings.items()
        if name != best and standing.outcome != "worse"
    ]
    if not equals:
        return f"is '{best}', and every other is worse."
    if len(equals) > 1 and len(equals) == len(contest.standings) - 1:
        return f"is '{best}', but no other is shown to be worse."
    return f"is '{best}', but {are(equals, _MOST_MODELS)} not shown to be worse."


def rule_advice(tasks: list[TaskScores]) -> list[str]:
    """For each task of active learning, a line on which rules beat buying labels at random."""
    lines = []
    for scores in tasks:
        by_row = gains(scores)
        better = [row for row, gain in by_row.items() if gain.change.verdict == "better"]
        worse = [row for row, gain in by_row.items() if gain.change.verdict == "worse"]
        if not by_row:
            continue
        label = scores.task.label
        if better:
            sentences = [f"On {label}, {they(better, 'beats', 'beat')} buying labels at random."]
            best = min(better, key=lambda row: by_row[row].change.share)
            labels = by_row[best].labels
            gain = f"scores {-by_row[best].change.share:.0%} better"
            if labels.count < labels.budget:
                gain += f", and needs {1 - labels.count / labels.budget:.0%} fewer labels"
            sentences.append(f"{best if len(better) > 1 else 'It'} {gain}.")
        else:
            sentences = [f"On {label}, no rule is shown to beat buying labels at random."]
        if worse:
            sentences.append(f"{are(worse)} worse than that.")
        lines.append(" ".join(sentences))
    return lines
