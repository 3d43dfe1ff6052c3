"""The little of a fit's draws that its figures need: its worst quantity and its worst pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from harness.base.arrays import Array, evenly_spaced
from harness.base.records import Record
from harness.core.model import LOG_DENSITY
from harness.core.posterior import Posterior
from harness.scoring.accuracy.reference import Reference

RANK_BINS = 20

_MOST_DRAWS = 1000  # that are kept of a pictured quantity
_MOST_CHAINS = 8  # whose ranks are counted
_MOST_PAIRED = 50  # the worst parameters, among which the pair is sought
_UNSEEN_ROUNDING = 1e-3  # of the draws' sd


@dataclass(frozen=True, eq=False)
class Picture(Record):
    """A fit's draws beside the reference's.

    worst: the quantity that the verdict names, or else the parameter with the largest error.
    pair: two parameters. Empty where there is only one.
    draws, reference_draws: of these three, by name. The rows of each are joint draws.
    ranks: counts of the worst quantity's ranks among the reference's draws, shape (chains, bins).
        They are level where the draws are right.
    """

    worst: str
    pair: list[str]
    draws: dict[str, Array]
    reference_draws: dict[str, Array]
    ranks: Array

    @classmethod
    def of(
        cls, posterior: Posterior, reference: Posterior, scores: Array, worst: int, pair: list[int]
    ) -> Self:
        """Picture the quantities at the positions `worst` and `pair`.

        Both posteriors have the same names. `scores` has shape (quantities, chains, draws).
        """
        shown = list(dict.fromkeys([worst, *pair]))
        shares_below = ndtr(scores[worst, :_MOST_CHAINS])
        ranks = [np.histogram(chain, RANK_BINS, range=(0, 1))[0] for chain in shares_below]
        return cls(
            worst=posterior.names[worst],
            pair=[posterior.names[quantity] for quantity in pair],
            draws=_few_draws(posterior, shown),
            reference_draws=_few_draws(reference, shown),
            ranks=np.array(ranks),
        )


def worst_parameters(names: Sequence[str], errors: Array) -> list[int]:
    """The positions of the parameters among the quantities, by falling error."""
    order = np.argsort(-errors, kind="stable")
    return [int(quantity) for quantity in order if names[quantity] != LOG_DENSITY]


def worst_pair(errors: Array, scores: Array, reference: Reference) -> list[int]:
    """The two parameters whose squared errors, with that of their dependence, sum to the most.

    They are given by position. `errors` has shape (quantities,), and `scores` (quantities, draws).
    """
    candidates = np.array(worst_parameters(reference.names, errors)[:_MOST_PAIRED])
    count = len(candidates)
    if count < 2:
        return []

    true_correlations = _correlations(reference.own_scores(candidates))
    differences = _correlations(scores[candidates]) - true_correlations
    # A pair has four correlations, of each one's score or its square. The worst of them counts.
    totals = (differences**2).reshape(2, count, 2, count).max(axis=(0, 2))
    totals += errors[candidates, None] + errors[None, candidates]
    np.fill_diagonal(totals, -np.inf)

    pair = np.unravel_index(np.argmax(totals), totals.shape)
    return sorted(int(candidates[index]) for index in pair)


def _correlations(scores: Array) -> Array:
    """The correlations among the scores and their squares, which show a funnel and a banana.

    The shape is (2 × quantities, 2 × quantities), with the squares last. A constant's are 0.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(np.corrcoef(np.concatenate([scores, scores**2])))


def _few_draws(posterior: Posterior, quantities: Sequence[int]) -> dict[str, Array]:
    """Evenly spaced joint draws of the quantities at these positions, by name."""
    rows = evenly_spaced(len(posterior), _MOST_DRAWS)
    return {posterior.names[i]: _compact(posterior.values[rows, i]) for i in quantities}


def _compact(draws: Array) -> Array:
    """The draws in single precision, unless a figure could show the rounding."""
    with np.errstate(over="ignore", invalid="ignore"):
        single = draws.astype(np.float32)
        is_close = np.abs(single - draws).max() <= _UNSEEN_ROUNDING * draws.std()
    return single if is_close else draws
