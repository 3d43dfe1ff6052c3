"""Where each method stands against the reference on one score: better, tied, undecided or worse.

That is one paired test a method, by the rule of `stats/comparison.py`. The reference is named
before any score is known, so nothing has to be paid for choosing it, as it has for the best.

Each of the three claims is tested one-sidedly, at a third of the error rate. A method that fails
now and then has skewed log ratios, and a t-test of a few of those errs up to three times as often
as it states.
"""

import math
from dataclasses import replace

import numpy as np

from harness.base.arrays import Array
from harness.base.settings import Settings
from harness.scoring.comparisons.looks import Looks
from harness.scoring.comparisons.losses import losses_of, thresholds_of
from harness.scoring.comparisons.pairs import Pairs
from harness.scoring.comparisons.standings import (
    Standing,
    best_by_mean,
    have_most_repeats,
    repeats_needed,
)
from harness.scoring.metrics.registry import Metric
from harness.stats.comparison import Evidence, Thresholds, weigh
from harness.stats.corrections import adjusted_for_false_discoveries
from harness.stats.estimates import Estimate

CLAIM_SHARE = 1 / 3  # of the error rate, for each of better, tied and worse
_HARDLY_DIFFERENT = 0.5  # of the margin: see `_may_differ`


def can_be_reference(values: Array, method: int, metric: Metric, level: float) -> bool:
    """Whether the others can be tested against it: it lacks no repeats, and is never infinite."""
    is_ever_infinite = np.isinf(losses_of(values, metric, level)[method]).any()
    return bool(have_most_repeats(values)[method] and not is_ever_infinite)


def rank_against_reference(
    values: Array,
    reference: int,
    metric: Metric,
    settings: Settings,
    *,
    overlap: float = 0.0,
    row_errors: Estimate | None = None,
    looks: Looks | None = None,
) -> list[Standing]:
    """One standing for each method, against the one in the row `reference`.

    That one must pass `can_be_reference`. `looks` holds any further repeats, and the other
    arguments are as in `rank_over_repeats`.
    """
    all_values = values if looks is None else np.hstack([values, looks.further])
    losses = losses_of(all_values, metric, settings.level)
    is_ever_infinite = np.asarray(np.isinf(losses).any(axis=1))
    losses = np.where(np.isinf(losses), np.nan, losses)
    first = values.shape[1]
    thresholds = thresholds_of(metric, losses[reference, :first])

    def pairs_at(repeats: int) -> Pairs:
        so_far = losses[:, :repeats]
        return Pairs.of(so_far, so_far, overlap=overlap, row_errors=row_errors)

    first_pairs = pairs_at(first)
    evidence = _at_first_look(first_pairs, reference, thresholds, looks)
    last_pairs = [first_pairs] * len(values)  # by method, those of its last look
    for repeats, share in _later_looks(looks, first, losses.shape[1]):
        pairs = pairs_at(repeats)
        has_look = pairs.count[:, reference] == repeats
        later = weigh(pairs.excess()[:, reference], thresholds)
        evidence = _strongest(evidence, _at_share(later, np.where(has_look, share, np.nan)))
        for method in np.flatnonzero(has_look).tolist():
            last_pairs[method] = pairs

    evidence = _corrected(
        evidence,
        is_tested=first_pairs.is_tested[:, reference] & ~is_ever_infinite,
        may_differ=_may_differ(first_pairs.excess()[:, reference], thresholds),
        is_whole=have_most_repeats(values),
    )
    outcomes = evidence.verdicts(settings.error_rate).tolist()

    rate_of_claim = CLAIM_SHARE * settings.error_rate
    needed_at = {
        pairs: repeats_needed(pairs, reference, thresholds, rate_of_claim, tails=1)
        for pairs in set(last_pairs)
    }
    leads = _share_best_mean(values, metric, settings.level, thresholds)
    standings = []
    for method, pairs in enumerate(last_pairs):
        if method == reference:
            standing = Standing("reference")
        elif is_ever_infinite[method]:  # no finite loss makes up for an infinite one
            standing = Standing("worse")
        else:
            standing = Standing(
                outcomes[method],
                p_value=float(evidence.p_differs[method]),
                won=int(pairs.won[method, reference]),
                needed=needed_at[pairs][method] if outcomes[method] == "undecided" else math.nan,
                repeats=int(pairs.count[method, reference]),
                excess=float(pairs.mean[method, reference]),
            )
        standings.append(replace(standing, has_best_mean=bool(leads[method])))
    return standings


def _at_first_look(
    pairs: Pairs, reference: int, thresholds: Thresholds, looks: Looks | None
) -> Evidence:
    """The evidence from the repeats that all methods have, at that look's share of the rate."""
    evidence = weigh(pairs.excess()[:, reference], thresholds)
    if looks is None:
        return _at_share(evidence, np.ones(len(pairs.mean)))
    first_share = looks.shares[min(looks.shares)]
    return _at_share(evidence, np.where(looks.may_look_again, first_share, 1.0))


def _later_looks(looks: Looks | None, first: int, most: int) -> list[tuple[int, float]]:
    """The looks after `first` repeats and up to `most`, each with its share."""
    shares = looks.shares if looks else {}
    return [(repeats, shares[repeats]) for repeats in sorted(shares) if first < repeats <= most]


def _at_share(evidence: Evidence, shares: Array) -> Evidence:
    """The p-values of a look that has these shares of the error rate. NaN stands for no look."""
    of_claim = CLAIM_SHARE * shares
    one_sided = evidence.p_differs / 2
    return Evidence(
        is_worse=evidence.is_worse,
        p_differs=np.minimum(one_sided / of_claim, 1.0),
        p_negligible=np.minimum(evidence.p_negligible / of_claim, 1.0),
        p_tied=np.minimum(evidence.p_tied / of_claim, 1.0),
    )


def _strongest(earlier: Evidence, later: Evidence) -> Evidence:
    """For each claim, the look that speaks most for it."""
    return Evidence(
        is_worse=np.where(later.p_differs < earlier.p_differs, later.is_worse, earlier.is_worse),
        p_differs=np.fmin(earlier.p_differs, later.p_differs),
        p_negligible=np.fmin(earlier.p_negligible, later.p_negligible),
        p_tied=np.fmin(earlier.p_tied, later.p_tied),
    )


def _may_differ(excess: Estimate, thresholds: Thresholds) -> Array:
    """A mask of the methods that are worth a test for a difference.

    Most samplers score as the reference does in every repeat. To test them too would only raise
    the correction for the others. So a method is left out if its differences have a small

        root mean square = √(mean² + degrees × error²)

    Where normal differences have the mean 0, this is independent of their t. So choosing by it
    leaves the error rate as it is (independent filtering; Bourgon, Gentleman and Huber, 2010).
    """
    mean_square = excess.mean**2 + excess.degrees * excess.error**2
    return mean_square > (_HARDLY_DIFFERENT * thresholds.margin) ** 2


def _corrected(
    evidence: Evidence, *, is_tested: Array, may_differ: Array, is_whole: Array
) -> Evidence:
    """The p-values, corrected across the methods. The masks say which claims are made of which."""

    def adjusted(p: Array, is_claimed: Array) -> Array:
        among_claims = adjusted_for_false_discoveries(np.where(is_tested & is_claimed, p, np.nan))
        return np.where(is_tested & ~is_claimed, 1.0, among_claims)

    p_differs = np.where(is_whole | evidence.is_worse, evidence.p_differs, 1.0)
    return Evidence(
        is_worse=evidence.is_worse,
        p_differs=adjusted(p_differs, may_differ),
        p_negligible=adjusted(evidence.p_negligible, is_whole),
        p_tied=adjusted(evidence.p_tied, is_whole),
    )


def _share_best_mean(values: Array, metric: Metric, level: float, thresholds: Thresholds) -> Array:
    """A mask of the method with the best mean, and of those that equal it but for rounding."""
    losses = losses_of(values, metric, level)
    finite = np.flatnonzero(~np.isinf(losses).any(axis=1))
    best = best_by_mean(values[finite], metric, level)
    pairs = Pairs.of(losses[finite], losses[finite], overlap=0.0, row_errors=None)

    leads = np.zeros(len(values), dtype=bool)
    is_equal = np.abs(pairs.mean[:, best]) <= thresholds.rounding
    leads[finite] = is_equal & have_most_repeats(values[finite])
    return leads
