"""One method's accuracy on one task, pooled over the repeats. Tables and figures show this."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from harness.base.arrays import Array
from harness.core.names import positions_of
from harness.scoring.accuracy.one_fit import FitAccuracy
from harness.scoring.accuracy.picture import Picture
from harness.scoring.accuracy.reference import Reference
from harness.scoring.accuracy.verdicts import VERDICTS
from harness.stats.posteriors.true_ess import Calibration, TrueEss, true_ess

# Against N draws, n right ones read 1/(1/n + 1/N). From this share of N on, that is a fifth low.
_NEAR_CEILING = 0.2


@dataclass(frozen=True)
class Estimate:
    """A positive figure with its 90% interval, whose ends are NaN for one fit of one chain.

    is_lower_bound: whether the fits may be worth much more than could be measured.
    """

    value: float
    low: float
    high: float
    is_lower_bound: bool = False

    def times(self, factor: float) -> Self:
        return replace(
            self, value=self.value * factor, low=self.low * factor, high=self.high * factor
        )


@dataclass(frozen=True, eq=False)
class Accuracy:
    """What a run folder keeps of a method's posteriors on a task.

    true_ess: what one fit is worth.
    ceiling: the most that the reference can show.
    evaluations, seconds: the means of a fit, where every fit has one.
    fits: how many were pooled. Repeats with the same draws count once.
    compared, not_compared: the reference's names that all fits have, and its others.
    curve: `true_ess`, `low` and `high` of prefixes of the chains, by their rising `evaluations`.
    repeat, picture: a typical fit among those with the gravest verdict, and its draws.
    """

    true_ess: Estimate
    ceiling: float
    evaluations: float | None
    seconds: float | None
    fits: int
    compared: list[str]
    not_compared: list[str]
    curve: dict[str, Array]
    repeat: int
    picture: Picture

    @property
    def per_1000_gradients(self) -> Estimate | None:
        return self.true_ess.times(1000 / self.evaluations) if self.evaluations else None

    @property
    def per_second(self) -> Estimate | None:
        return self.true_ess.times(1 / self.seconds) if self.seconds else None


def pool(by_repeat: Mapping[int, FitAccuracy], reference: Reference) -> Accuracy | None:
    """Pool the fits that were judged. None if there are none, or they share no quantity.

    `reference` is that of one of the repeats.
    """
    judged = {repeat: fit for repeat, fit in by_repeat.items() if fit.verdict}
    fits = _distinct(judged.values())
    shared = set(reference.names).intersection(*(fit.compared for fit in fits))
    if not (fits and shared):
        return None
    compared = [name for name in reference.names if name in shared]
    not_compared = [name for name in reference.names if name not in shared]
    reference = reference.select(compared)

    worths = _worths_of_prefixes(fits, compared, reference)
    whole = worths[-1]
    is_lower_bound = whole.value >= _NEAR_CEILING * reference.ceiling
    is_lower_bound |= any(fit.is_thinned for fit in fits)

    repeat = _pictured_repeat(judged)
    picture = judged[repeat].picture
    assert picture is not None
    return Accuracy(
        true_ess=Estimate(whole.value, whole.low, whole.high, is_lower_bound),
        ceiling=reference.ceiling,
        evaluations=_mean_if_known([fit.cost.evaluations for fit in judged.values()]),
        seconds=_mean_if_known([fit.cost.seconds for fit in judged.values()]),
        fits=len(fits),
        compared=compared,
        not_compared=not_compared,
        curve=_curve(fits, worths),
        repeat=repeat,
        picture=picture,
    )


def _distinct(fits: Iterable[FitAccuracy]) -> list[FitAccuracy]:
    """The fits, with only one of those that have the same draws, as their errors show."""
    by_errors = {fit.errors[-1].signed.tobytes(): fit for fit in fits}
    return list(by_errors.values())


def _worths_of_prefixes(
    fits: Sequence[FitAccuracy], names: Sequence[str], reference: Reference
) -> list[TrueEss]:
    """The pooled `true_ess`, up to the ceiling, of each prefix that all fits have, rising."""
    calibration = Calibration(reference.own_scores(np.arange(len(names))))
    positions = [np.array(positions_of(names, fit.compared)) for fit in fits]
    shared_prefixes = min(len(fit.errors) for fit in fits)

    worths = []
    for prefix in range(-shared_prefixes, 0):  # counted from the whole, which every fit has
        errors = [fit.errors[prefix].take(kept) for fit, kept in zip(fits, positions, strict=True)]
        worth = true_ess(errors, calibration)
        capped = np.minimum([worth.value, worth.low, worth.high], reference.ceiling)
        worths.append(TrueEss(*capped.tolist()))
    return worths


def _curve(fits: Sequence[FitAccuracy], worths: Sequence[TrueEss]) -> dict[str, Array]:
    """The columns of `Accuracy.curve`. They are empty unless every fit's cost is known."""
    costs = np.empty(0)
    if all(fit.prefix_costs for fit in fits):
        costs = np.mean([fit.prefix_costs[-len(worths) :] for fit in fits], axis=0)
    shown = worths if len(costs) else []
    return {
        "evaluations": costs,
        "true_ess": np.array([worth.value for worth in shown]),
        "low": np.array([worth.low for worth in shown]),
        "high": np.array([worth.high for worth in shown]),
    }


def _pictured_repeat(fits: Mapping[int, FitAccuracy]) -> int:
    """The repeat with the median `true_ess`, among those with the gravest verdict."""
    gravest = max((fit.verdict for fit in fits.values()), key=VERDICTS.index)
    repeats = [repeat for repeat, fit in fits.items() if fit.verdict == gravest]
    repeats.sort(key=lambda repeat: fits[repeat].metrics["true_ess"])
    return repeats[(len(repeats) - 1) // 2]


def _mean_if_known(values: Sequence[float | None]) -> float | None:
    """The mean, or None if any value is unknown."""
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if len(known) == len(values) else None
