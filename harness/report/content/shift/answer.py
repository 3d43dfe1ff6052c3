"""Which method to trust away from the data, in a sentence or two."""

from collections import Counter
from typing import NamedTuple

from harness.base.wording import counted, listing
from harness.report.content.common.scores import TaskScores
from harness.report.content.comparison.leaders import methods_by_task
from harness.report.content.shift.sets import deciding_metric, sets_by_axis
from harness.report.content.standing_words import are, lead_in_words, others_in_words, with_outcome
from harness.scoring.metrics.ranking import SHIFT_AUROC
from harness.scoring.metrics.registry import describe_metric

_MOST_NAMED = 3


class _Trial(NamedTuple):
    """One shifted set of one task, and the metric that decides there."""

    scores: TaskScores
    name: str
    metric: str

    @property
    def label(self) -> str:
        """The task's label, with the set's name if the task has several."""
        task = self.scores.task
        return task.label if len(task.shifted_sets) == 1 else f"{self.name} of {task.label}"

    @property
    def has_targets(self) -> bool:
        return describe_metric(self.metric).plain_name != SHIFT_AUROC

    @property
    def leaders(self) -> list[str]:
        return self.scores.leaders(self.metric)

    @property
    def worse(self) -> list[str]:
        return with_outcome(self.scores, self.metric, "worse")


def shift_answer(tasks: list[TaskScores]) -> list[str]:
    """A line on the sets with right answers, and one on those without.

    Each says who leads. The first also says whose calibration holds.
    """
    trials = [trial for scores in tasks for trial in _furthest(scores)]
    scored = [trial for trial in trials if trial.has_targets]
    unscored = [trial for trial in trials if not trial.has_targets]
    by_topic = {
        "Away from the data": " ".join([*_leaders(scored), *_trust(scored)]),
        "Noticing rows that have no right answer": " ".join(_leaders(unscored)),
    }
    return [f"{topic}: {_uncapitalised(text)}" for topic, text in by_topic.items() if text]


def task_shift_answer(scores: TaskScores) -> list[str]:
    """The standings on the task's furthest sets, for its own section."""
    return [line for trial in _furthest(scores) for line in _standings(trial)]


def _uncapitalised(text: str) -> str:
    return text[0].lower() + text[1:]


def _furthest(scores: TaskScores) -> list[_Trial]:
    """The task's furthest sets. Along one axis, such as an angle, the furthest speaks for all.

    A set without right answers cannot speak for one that has them, nor the reverse.
    """
    trials: list[_Trial] = []
    for names in sets_by_axis(scores).values():
        along = [_Trial(scores, name, deciding_metric(scores, name)) for name in names]
        last_of_its_kind = {trial.has_targets: trial for trial in along}
        trials += last_of_its_kind.values()
    return trials


def _standings(trial: _Trial) -> list[str]:
    """The standings on one set, in words, with who had only a total uncertainty to go by."""
    if not trial.leaders:
        return []
    sentences = [
        f"{lead_in_words(trial.scores, trial.metric)}.",
        others_in_words(trial.scores, trial.metric),
    ]
    methods = trial.scores.competitors
    by_total = [method for method in methods if trial.scores.is_by_total(trial.metric, method)]
    if by_total:
        sentences.append(f"For {listing(by_total, _MOST_NAMED)} it is by the total uncertainty.")
    return [" ".join(filter(None, sentences))]


def _leaders(trials: list[_Trial]) -> list[str]:
    """Sentences on who leads: all standings on a single set, or the best and worse on several."""
    contested = [trial for trial in trials if trial.leaders]
    if not contested:
        return []
    if len(contested) == 1:
        (trial,) = contested
        return [f"On {trial.label}, {line}" for line in _standings(trial)]

    metrics = [describe_metric(trial.metric).plain_name for trial in contested]
    headings = " or ".join(dict.fromkeys(describe_metric(metric).heading for metric in metrics))
    best = methods_by_task({trial.label: trial.leaders for trial in contested})
    worse = methods_by_task({trial.label: trial.worse for trial in contested})
    rest = f"Shown to be worse: {worse}." if worse else "No method is shown to be worse."
    return [f"The best {headings} is that of {best}.", rest]


def _trust(trials: list[_Trial]) -> list[str]:
    """A sentence on whose calibration holds best, since the best score may be badly calibrated.

    Only methods with a verdict for every fit are named.
    """
    verdicts: dict[str, Counter[str]] = {}
    for trial in trials:
        by_method = trial.scores.verdicts_on(trial.name)
        for method in trial.scores.competitors:
            verdicts.setdefault(method, Counter()).update(by_method.get(method, {}).values())
    n_fits = max((counts.total() for counts in verdicts.values()), default=0)
    if not n_fits:
        return []
    complete = {method: counts for method, counts in verdicts.items() if counts.total() == n_fits}

    def faults(method: str) -> tuple[int, int]:
        return complete[method]["rejected"], complete[method]["inconclusive"]

    least = min(map(faults, complete))
    names = [method for method in complete if faults(method) == least]
    who = listing(names, _MOST_NAMED)
    counts = complete[names[0]]

    if counts["trusted"] == n_fits:
        return [f"The calibration of {who} is trusted there in every fit."]
    if counts["inconclusive"] == n_fits:
        return [f"The calibration of {who} is neither rejected nor shown to be trusted there."]
    tally = (
        f"in {counts['rejected']} of {counted(n_fits, 'fit')}, and trusted in {counts['trusted']}"
    )
    if len(names) == len(complete):
        return [f"The calibration of {who} is rejected there {tally}."]
    fewest = f"{are(names, _MOST_NAMED)} rejected least: {tally}"
    return [f"No method's calibration is trusted there in every fit; {fewest}."]
