"""One task's main standings, as they move with each further repeat."""

from collections.abc import Mapping

import numpy as np

from harness.base.arrays import Array
from harness.base.settings import Settings
from harness.report.content.common.task_numbers import TaskNumbers
from harness.results.storage.schema import LadderRecord
from harness.scoring.comparisons.against_reference import (
    CLAIM_SHARE,
    can_be_reference,
    rank_against_reference,
)
from harness.scoring.comparisons.looks import LADDER, SHORT_LADDER, Looks, chance_to_decide
from harness.scoring.comparisons.losses import losses_of, thresholds_of
from harness.scoring.metrics.registry import describe_metric
from harness.stats.estimates import Estimate
from harness.workflows.run.further.budget import Budget, Price, has_known_cost
from harness.workflows.run.tasks.sources import TaskSource

FIRST_LOOK = min(LADDER)


def can_look_again(numbers: TaskNumbers, source: TaskSource, settings: Settings) -> bool:
    """Whether further repeats could tell more of the task's main standings.

    That takes a reference, and other rows or another split in each repeat. A table of unknown cost
    is left out: it may be large, and another shuffle could double the run's time for a small gain.
    """
    task = numbers.task
    if not task.n_test or numbers.sampling.have_copies:
        return False
    if task.shares_rows and not has_known_cost(source):
        return False
    is_under_protocol = not numbers.curves.empty
    if is_under_protocol or len(numbers.repeats) != FIRST_LOOK:
        return False
    values = _main_scores(numbers)
    if numbers.exact_reference_row not in values:
        return False
    reference = list(values).index(numbers.exact_reference_row)
    metric = describe_metric(numbers.main_score)
    return can_be_reference(np.array(list(values.values())), reference, metric, settings.level)


class OpenTask:
    """The main scores so far of a task that `can_look_again`.

    prices: of one further fit, for each method that the run can fit again.
    shares: its ladder of looks. On a task of unknown cost, one method or the making of its data may
        take all the time. It has the short ladder, so that this time at most doubles. So has a
        table, whose second shuffle doubles the degrees of freedom, and whose third adds little.
    entitled: the methods of which the `budget` affords a second look. That does not depend on
        their scores. Any other keeps the whole error rate for its one look.
    repeats: by method, how many it has been fitted in.
    """

    def __init__(
        self, numbers: TaskNumbers, prices: Mapping[str, Price], budget: Budget, settings: Settings
    ) -> None:
        assert numbers.exact_reference_row
        self.label = numbers.task.label
        self.reference = numbers.exact_reference_row
        self.metric = describe_metric(numbers.main_score)
        self.prices = prices
        is_cost_unknown = bool(prices[self.reference].account.task)
        self.shares = SHORT_LADDER if is_cost_unknown or numbers.task.shares_rows else LADDER
        self._overlap = numbers.sampling.overlap
        self._settings = settings

        first = _main_scores(numbers)
        self._methods = sorted(first)
        self._values = np.full((len(first), max(self.shares)), np.nan)
        self._values[:, :FIRST_LOOK] = [first[method] for method in self._methods]
        self.repeats = dict.fromkeys(self._methods, FIRST_LOOK)

        self.entitled = [
            method
            for method in self._methods
            if method in prices
            and method != self.reference
            and self._is_whole(method)
            and budget.affords(self.prices_up_to(self.next_look(method), [method]))
        ]

    @property
    def ladder(self) -> LadderRecord:
        return LadderRecord(metric=self.metric.name, shares=self.shares, methods=self.entitled)

    def next_look(self, method: str) -> int:
        """The number of repeats at the method's next look."""
        return min(look for look in self.shares if look > self.repeats[method])

    def prices_up_to(self, look: int, methods: list[str]) -> list[Price]:
        """What it takes to bring these methods, and the reference, to so many repeats."""
        return [
            self.prices[method].times(max(look - self.repeats[method], 0))
            for method in (self.reference, *methods)
        ]

    def add(self, method: str, repeat: int, value: float) -> None:
        """Enter a further fit's score, or NaN if it has none."""
        self._values[self._methods.index(method), repeat] = value
        self.repeats[method] = max(self.repeats[method], repeat + 1)

    def open_methods(self) -> list[str]:
        """The entitled methods that are undecided. One failed fit ends a method's further looks."""
        if not self._is_whole(self.reference):
            return []
        is_entitled = np.isin(self._methods, self.entitled)
        standings = rank_against_reference(
            self._values[:, :FIRST_LOOK],
            self._methods.index(self.reference),
            self.metric,
            self._settings,
            overlap=self._overlap,
            looks=Looks(self.shares, is_entitled, self._values[:, FIRST_LOOK:]),
        )
        outcomes = dict(zip(self._methods, (each.outcome for each in standings), strict=True))
        undecided = [method for method in self.entitled if outcomes[method] == "undecided"]
        return [method for method in undecided if self._is_whole(method)]

    def chance_at(self, look: int, method: str) -> float:
        """About how likely a later look is to decide the method's standing."""
        count = self.repeats[method]
        both = np.array([self._scores(method), self._scores(self.reference)[:count]])
        own, of_reference = losses_of(both, self.metric, self._settings.level)
        differences = own - of_reference
        excess = Estimate.over_repeats(
            differences.mean(), differences.std(ddof=1), np.array(count), self._overlap
        )
        margin = thresholds_of(self.metric, of_reference).margin
        error_rate = CLAIM_SHARE * self.shares[look] * self._settings.error_rate
        return float(chance_to_decide(excess, look, margin, error_rate, overlap=self._overlap))

    def _scores(self, method: str) -> Array:
        return self._values[self._methods.index(method), : self.repeats[method]]

    def _is_whole(self, method: str) -> bool:
        return bool(np.isfinite(self._scores(method)).all())


def _main_scores(numbers: TaskNumbers) -> dict[str, Array]:
    """The first repeats' main scores, of the methods that enter the contest."""
    by_repeat = numbers.by_repeat(numbers.main_score)
    return {method: by_repeat[method] for method in numbers.competitors if method in by_repeat}
