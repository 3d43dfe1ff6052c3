"""Where each of several methods stands against the best on one metric: tied, undecided or worse.

The rule is that of `stats/comparison.py`. Over repeats, the least difference that counts is the
metric's whole margin: among many methods, one that is steadily but slightly behind is tied.
`against_reference.py` has the tests for a run with a reference.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from harness.base.arrays import Array
from harness.base.settings import Settings
from harness.scoring.comparisons.draw_noise import DrawNoise, is_within_noise
from harness.scoring.comparisons.losses import is_positive_score, losses_of, thresholds_of
from harness.scoring.comparisons.paired import paired
from harness.scoring.comparisons.pairs import Pairs
from harness.scoring.metrics.registry import Metric
from harness.stats.comparison import Evidence, Thresholds, p_worse, weigh
from harness.stats.corrections import adjusted_for_false_discoveries
from harness.stats.dependence import Dependence
from harness.stats.estimates import Estimate
from harness.stats.markers import Marker
from harness.stats.shown_dependence import find_dependence

# Against a reference, its own outcome is "reference" and none is "best". Without one, the methods
# are tested against the best, and none is "reference" or "better".
Outcome = Literal["reference", "best", "better", "tied", "undecided", "worse"]

# The numbers of repeats that may be advised, for a standing that is undecided.
_ROUND_REPEATS = np.array([5, 10, 15, 20, 30, 50, 100, 200, 500, 1000])


@dataclass(frozen=True)
class Standing:
    """One method's standing.

    outcome: how it stands to the method that it was tested against.
    p_value: of the claim that it differs from the reference or, without one, that it is worse than
        some other method. It is corrected, and NaN without a test.
    won: the repeats in which it beat the method that it was tested against.
    needed: about how many repeats would decide it, if the estimates hold. Infinite if none would.
    has_best_mean: whether it leads by its mean, whatever the tests show.
    repeats: how many it rests on. None where the test is not over repeats.
    excess: its mean loss over those repeats, minus that of the method that it was tested against.
    """

    outcome: Outcome
    p_value: float = math.nan
    won: int | None = None
    needed: float = math.nan
    has_best_mean: bool = False
    repeats: int | None = None
    excess: float = math.nan

    @property
    def is_tested(self) -> bool:
        return not math.isnan(self.p_value)


def rank_over_repeats(
    values: Array,
    metric: Metric,
    settings: Settings,
    *,
    overlap: float = 0.0,
    noise: DrawNoise | None = None,
    row_errors: Estimate | None = None,
    neighbours_are_alike: bool = False,
) -> list[Standing]:
    """One standing for each method, from tests that are paired by repeat.

    values: (methods, repeats), with NaN for a gap.
    overlap: n_test / n_train, where the repeats share training rows.
    noise: of a distance. A method is then worse only if it still is without the noise.
    row_errors: where all repeats have the same test rows, what `errors_from_rows` gives.
    neighbours_are_alike: the repeats differ by design, and stand in an order in which that changes
        slowly. Chance is then judged by how neighbours differ.
    """
    losses = losses_of(values, metric, settings.level)
    finite = np.flatnonzero(~np.isinf(losses).any(axis=1))
    if not len(finite):
        return [Standing("undecided")] * len(values)

    if row_errors is not None:
        row_errors = row_errors[np.ix_(finite, finite)]
    pair_up = partial(
        Pairs.of, overlap=overlap, row_errors=row_errors, neighbours_are_alike=neighbours_are_alike
    )
    pairs = pair_up(losses[finite], losses[finite])
    cautious_pairs = pairs
    if noise is not None:
        own = losses_of(noise.at_best(values, metric), metric, settings.level)
        rivals = losses_of(noise.at_worst(values, metric), metric, settings.level)
        cautious_pairs = pair_up(own[finite], rivals[finite])

    standings = [Standing("worse")] * len(values)  # no finite loss makes up for an infinite one
    ranked = _rank_finite(values[finite], pairs, cautious_pairs, metric, settings)
    for method, standing in zip(finite, ranked, strict=True):
        standings[method] = standing
    if noise is None:
        return standings
    is_noise = list(map(is_within_noise, values, noise.by_method))
    return _without_noise(standings, is_noise)


def _rank_finite(
    values: Array, pairs: Pairs, cautious_pairs: Pairs, metric: Metric, settings: Settings
) -> list[Standing]:
    """The standings of methods whose `values`, (methods, repeats), have no infinite loss.

    In `cautious_pairs`, the noise is taken to have been against the first method of each pair. They
    decide who is worse, and `pairs` decide all else.
    """
    error_rate = settings.error_rate
    losses = losses_of(values, metric, settings.level)
    is_whole = have_most_repeats(losses)
    best = best_by_mean(values, metric, settings.level)
    thresholds = thresholds_of(metric, losses[best])
    is_equal = np.abs(pairs.mean[:, best]) <= thresholds.rounding

    against_best = weigh(pairs.excess()[:, best], thresholds)

    def p_of_closeness(p: Array) -> Array:
        """The p-values, corrected across the methods. Those that share the lead count as close."""
        p = np.where(is_equal, 0.0, p)
        adjusted = adjusted_for_false_discoveries(np.where(pairs.is_tested[:, best], p, np.nan))
        return np.where(is_whole, adjusted, np.nan)

    evidence = Evidence(
        is_worse=np.ones(len(losses), dtype=bool),  # none can be better than the best
        p_differs=adjusted_for_false_discoveries(_p_worse_than_any(cautious_pairs, thresholds)),
        p_negligible=p_of_closeness(against_best.p_negligible),
        p_tied=p_of_closeness(against_best.p_tied),
    )
    outcomes = np.where(is_whole & is_equal, "best", evidence.verdicts(error_rate))
    needed = repeats_needed(pairs, best, thresholds, error_rate, tails=_count_rivals(pairs))

    standings = []
    for method, outcome in enumerate(outcomes.tolist()):
        standing = Standing(
            outcome,
            p_value=float(evidence.p_differs[method]),
            won=int(pairs.won[method, best]),
            needed=needed[method] if outcome == "undecided" else math.nan,
            has_best_mean=outcome == "best",
            repeats=int(pairs.count[method, best]),
            excess=float(pairs.mean[method, best]),
        )
        standings.append(standing)
    return standings


def have_most_repeats(values: Array) -> Array:
    """A mask of the methods that lack no more repeats than any other does.

    One that lacks more may lack the hard ones, so it is neither the best, better nor tied.
    """
    lacking = np.isnan(values).sum(axis=1)
    return lacking == lacking.min()


def best_by_mean(values: Array, metric: Metric, level: float) -> int:
    """The method with the best mean. Each challenges the best so far, on the repeats of both.

    A positive score is tested by its logs, but leads by the plain mean that tables show.
    """
    losses = values if is_positive_score(metric) else losses_of(values, metric, level)
    pairs = Pairs.of(losses, losses, overlap=0.0, row_errors=None)
    best, *challengers = np.flatnonzero(have_most_repeats(values)).tolist()
    for challenger in challengers:
        if pairs.mean[challenger, best] < 0:
            best = challenger
    return best


def _p_worse_than_any(pairs: Pairs, thresholds: Thresholds) -> Array:
    """For each method: its least one-sided p-value against any rival, times the number of rivals.

    Any rival may show a method to be worse, since the best may be too erratic to do so itself.
    """
    p = p_worse(weigh(pairs.excess(), thresholds))
    least = np.fmin.reduce(np.where(pairs.is_tested, p, np.nan), axis=1)
    return np.minimum(least * _count_rivals(pairs), 1.0)


def repeats_needed(
    pairs: Pairs, rival: int, thresholds: Thresholds, error_rate: float, *, tails: int
) -> list[float]:
    """For each method: the first round number of repeats that would decide it against a rival.

    `tails` is the number of one-sided tests of a difference that share the error rate.
    """
    evidence = weigh(pairs.excess_after(_ROUND_REPEATS, rival), thresholds)
    evidence = replace(evidence, p_differs=evidence.p_differs / 2 * tails)
    is_decided = evidence.verdicts(error_rate) != "undecided"

    needed = []
    for method, count in enumerate(pairs.count[:, rival]):
        has_spread = count > 1
        enough = _ROUND_REPEATS[is_decided[:, method] & (count < _ROUND_REPEATS)].tolist()
        needed.append(min(enough) if enough and has_spread else math.inf)
    return needed


def _count_rivals(pairs: Pairs) -> int:
    return max(len(pairs.mean) - 1, 1)


def _without_noise(standings: list[Standing], is_noise: list[bool]) -> list[Standing]:
    """The standings, with `undecided` for the methods whose distance is within the noise.

    Noise takes no standing, and no method is tied with a lead that is noise.
    """
    both = list(zip(standings, is_noise, strict=True))
    has_best = any(standing.outcome == "best" and not noisy for standing, noisy in both)
    kept = []
    for standing, noisy in both:
        if noisy:
            kept.append(Standing("undecided"))
        elif standing.outcome == "tied" and not has_best:
            kept.append(Standing("undecided", standing.p_value))
        else:
            kept.append(standing)
    return kept


def rank_by_row(
    terms: Sequence[Array],
    metric: Metric,
    settings: Settings,
    dependence: Dependence,
    markers: Sequence[Marker],
) -> list[Standing]:
    """One standing for each model, from its term of the metric in each of the same rows.

    Each meets the best as two evaluations do in `compare`. Any other might have been the best, so
    the p-value is multiplied by their number.
    """
    means = np.mean(terms, axis=1, keepdims=True)
    losses = losses_of(means, metric, settings.level).ravel()
    best = terms[int(losses.argmin())]
    if np.isinf(best).any():
        return [Standing("undecided")] * len(terms)

    outcomes: dict[str, Outcome] = {"worse": "worse", "tied": "tied"}
    standings = []
    for loss, rival in zip(losses, terms, strict=True):
        if np.isinf(rival).any():
            standings.append(Standing("worse"))
            continue
        # The differences may show that an id or a date ties the rows together.
        ties = find_dependence(dependence, markers, [rival - best], settings.error_rate)
        test = paired(metric, best, rival, ties.dependence, settings.level)
        test = test.corrected(min(test.p_value * (len(terms) - 1), 1.0))
        outcome = outcomes.get(test.verdict(settings.error_rate), "undecided")
        if loss == losses.min():
            outcome = "best"
        standings.append(Standing(outcome, test.p_value, has_best_mean=outcome == "best"))
    return standings
