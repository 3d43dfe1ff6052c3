"""Choose the further repeats that promise to decide the most standings for their work."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from harness.workflows.run.further.budget import Budget
from harness.workflows.run.further.open_task import OpenTask

_LEAST_CHANCE = 0.2  # a look that is less likely to decide a standing is not worth its fits


class Offer(NamedTuple):
    """Some methods of one task, to be looked at again together, since they share the reference.

    worth: the standings that they are expected to decide, over the work that it takes.
    """

    task: OpenTask
    methods: list[str]
    worth: float


def best_offer(tasks: Iterable[OpenTask], budget: Budget) -> Offer | None:
    """The offer of most worth among those that the budget affords, if there is any."""
    offers: list[Offer] = []
    for task in sorted(tasks, key=lambda task: task.label):
        open_methods = task.open_methods()
        for look in task.shares:
            behind = [method for method in open_methods if task.repeats[method] < look]
            offers += _offers(task, behind, look, budget)
    return max(offers, key=lambda offer: offer.worth, default=None)


def _offers(task: OpenTask, methods: list[str], look: int, budget: Budget) -> Iterator[Offer]:
    """The offers that aim at one look: the most promising method, the two most, and so on."""
    chances = {method: task.chance_at(look, method) for method in methods}

    def promise(method: str) -> float:
        fits = look - task.repeats[method]
        return chances[method] / task.prices[method].times(fits).work

    chosen: list[str] = []
    for method in sorted(methods, key=promise, reverse=True):
        prices = task.prices_up_to(look, [*chosen, method])
        if chances[method] < _LEAST_CHANCE or not budget.affords(prices):
            continue
        chosen = [*chosen, method]
        decided = math.fsum(chances[each] for each in chosen)
        yield Offer(task, chosen, worth=decided / math.fsum(price.work for price in prices))
