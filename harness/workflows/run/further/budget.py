"""How much work the further repeats may take: a fifth of what the run has done.

Work is estimated, and never timed. Its unit is one evaluation of a small model's density. Such an
estimate holds only for built-in methods on the default tasks, both without options. Any other
method or task may be slower by an unknown factor. So each has an *account* of its own, and earns
further fits only by its own: whatever the factor, it is on both sides.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from harness.plugins.built_in import is_built_in
from harness.workflows.run.planning.plan import DEFAULT_TASKS
from harness.workflows.run.planning.protocols import MethodRow
from harness.workflows.run.tasks.sources import TaskSource

SHARE = 0.2  # of the work of the run's first repeats

_FIT = 60_000  # beside its evaluations: to set a fit up, and to predict and score the test rows
_MAPS_AND_FIGURES = 100_000  # of a fit, which one in a further repeat does without
_START_UP = 5_000_000  # of a run: its imports, and the loading of compiled code


class Account(NamedTuple):
    """The fits whose work can be set against each other. "" stands for all of known cost."""

    method: str = ""
    task: str = ""


class Price(NamedTuple):
    """The work of some fits, and the account that pays for it."""

    account: Account
    work: float

    def times(self, count: int) -> "Price":
        return Price(self.account, count * self.work)


def has_known_cost(task: TaskSource) -> bool:
    """Whether it is one of the default tasks, without options."""
    return task.is_built_in and task.label in DEFAULT_TASKS.split(",")


def price_of_fit(method: MethodRow, task: TaskSource, evaluations: float) -> Price:
    """The price of one further fit. `evaluations` is the mean of its first ones, or else NaN."""
    is_usual_method = is_built_in(method.plugin) and not method.options
    account = Account(
        method="" if is_usual_method else method.label,
        task="" if has_known_cost(task) else task.label,
    )
    return Price(account, _FIT + (0 if math.isnan(evaluations) else evaluations))


class Budget:
    """What is left in each account. `done` has a price for each fit of the run's first repeats."""

    def __init__(self, done: Iterable[Price]) -> None:
        earned = [Price(Account(), _START_UP)]
        for price in done:
            earned.append(price)
            if not price.account.method:  # beside a slow method's fit, this counts for nothing
                earned.append(Price(price.account, _MAPS_AND_FIGURES))
        self._left = {account: SHARE * work for account, work in _totals(earned).items()}

    def affords(self, prices: Iterable[Price]) -> bool:
        return all(work <= self._left[account] for account, work in _totals(prices).items())

    def pay(self, prices: Iterable[Price]) -> None:
        for account, work in _totals(prices).items():
            self._left[account] -= work


def _totals(prices: Iterable[Price]) -> dict[Account, float]:
    """The work by account. The sums are exact, so the order of the methods cannot change them."""
    by_account = defaultdict(list)
    for price in prices:
        by_account[price.account].append(price.work)
    return {account: math.fsum(works) for account, works in by_account.items()}
