"""Judge one fit's draws against the reference.

Each draw becomes a normal score, by its rank among the reference's draws. How far those scores are
from standard normal gives both the verdict and the fit's `true_ess`. A *prefix* is the first part
of every chain: what the fit would have been, had it stopped there.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from harness.base.records import Record
from harness.base.wording import listed_quoted
from harness.core.model import LOG_DENSITY
from harness.core.posterior import Posterior
from harness.scoring.accuracy.picture import Picture, worst_pair, worst_parameters
from harness.scoring.accuracy.reference import Reference
from harness.scoring.accuracy.verdicts import verdict_on
from harness.stats.posteriors.faults import FaultFinder
from harness.stats.posteriors.true_ess import ScoreErrors

_PREFIXES = 7  # of each chain: the whole, a half, a quarter and so on
_FEWEST_IN_A_PREFIX = 50  # draws over all chains. The calibration does not hold for fewer


@dataclass(frozen=True)
class Cost(Record):
    """What a fit took, as far as it is known. `warmup` counts the evaluations before any draw."""

    evaluations: float | None = None
    warmup: float | None = None
    seconds: float | None = None


@dataclass(frozen=True, eq=False)
class FitAccuracy(Record):
    """How right one fit is. One that could not be judged has only a `reason`.

    metrics: `true_ess` and what follows from it, and `squared_bias`.
    compared, not_compared: the reference's names that the draws have, and those that they lack.
    errors: of ever longer prefixes of the chains. The last are those of the whole fit.
    prefix_costs: the evaluations that each prefix took. Empty where the fit has no count.
    is_thinned: whether only some of its draws were kept, so that it may be worth more.
    """

    reason: str
    verdict: str = ""
    metrics: dict[str, float] = field(default_factory=dict)
    compared: list[str] = field(default_factory=list)
    not_compared: list[str] = field(default_factory=list)
    errors: list[ScoreErrors] = field(default_factory=list)
    prefix_costs: list[float] = field(default_factory=list)
    cost: Cost = field(default_factory=Cost)
    picture: Picture | None = None
    is_thinned: bool = False


def judge(
    posterior: Posterior, reference: Reference, cost: Cost, *, has_warned: bool, tolerance: float
) -> FitAccuracy:
    """The verdict, the metrics and the picture of one fit, by the names that both sides have.

    Args:
        has_warned: whether the method itself said that it had not converged.
        tolerance: how far the mean of a quantity's scores may lie from 0 in an accurate fit.
    """
    drawn = set(posterior.names)
    compared = [name for name in reference.names if name in drawn]
    not_compared = [name for name in reference.names if name not in drawn]
    if not set(compared) - {LOG_DENSITY}:
        return FitAccuracy(
            f"Not judged: the draws have {listed_quoted(posterior.names)}, and the reference has "
            f"{listed_quoted(reference.names)}. Give them the same names."
        )
    posterior = posterior.select(compared)
    reference = reference.select(compared)

    flat_scores = reference.scale.scores(posterior.values)
    scores = flat_scores.reshape(len(compared), posterior.chains or 1, -1)
    lengths = _prefix_lengths(posterior, cost)
    errors = [ScoreErrors.of(scores[..., :length]) for length in lengths]
    whole = errors[-1]

    finder = FaultFinder(
        scores,
        whole,
        reference_sizes=reference.effective_sizes,
        largest_score=reference.scale.largest_score,
        tolerance=tolerance,
    )
    verdict = verdict_on(finder, compared, posterior.values, has_warned=has_warned)

    largest_error = float(whole.largest_squares.max())
    least_error = reference.typical_error / reference.ceiling  # that the reference can show
    true_ess = reference.typical_error / max(largest_error, least_error)

    worst = verdict.quantity
    if worst is None:
        worst = worst_parameters(compared, whole.largest_squares)[0]
    pair = worst_pair(whole.largest_squares, flat_scores, reference)

    remarks = [verdict.reason, *_limits(posterior, not_compared)]
    return FitAccuracy(
        reason=" ".join(filter(None, remarks)),
        verdict=verdict.word,
        metrics=_metrics(true_ess, cost, _squared_bias(posterior, reference)),
        compared=compared,
        not_compared=not_compared,
        errors=errors,
        prefix_costs=_prefix_costs(lengths, cost),
        cost=cost,
        picture=Picture.of(posterior, reference.sample, scores, worst, pair),
        is_thinned=posterior.thinned_from is not None,
    )


def _prefix_lengths(posterior: Posterior, cost: Cost) -> list[int]:
    """The draws a chain of each prefix to judge, rising to the whole.

    Only the whole has a known cost, unless these are chains with a known warm-up.
    """
    chains = posterior.chains or 1
    whole = len(posterior) // chains
    if not posterior.chains or cost.warmup is None or cost.evaluations is None:
        return [whole]
    if not 0 <= cost.warmup < cost.evaluations:
        return [whole]

    shorter = [whole // 2**halvings for halvings in range(_PREFIXES - 1, 0, -1)]
    long_enough = [length for length in shorter if length * chains >= _FEWEST_IN_A_PREFIX]
    return [*long_enough, whole]


def _prefix_costs(lengths: list[int], cost: Cost) -> list[float]:
    """The evaluations that each prefix took. After the warm-up, all draws count the same."""
    if not cost.evaluations:
        return []
    if len(lengths) == 1 or cost.warmup is None:
        return [cost.evaluations]
    cost_a_draw = (cost.evaluations - cost.warmup) / lengths[-1]
    return [cost.warmup + cost_a_draw * length for length in lengths]


def _squared_bias(posterior: Posterior, reference: Reference) -> float:
    """The largest (E[θ²] − the true one)² / Var[θ²] of a parameter. NaN if a draw is."""
    is_parameter = np.array([name != LOG_DENSITY for name in posterior.names])
    is_counted = is_parameter & (reference.square_variances > 0)  # that of a sign is 0
    if not is_counted.any():
        return math.nan
    with np.errstate(over="ignore", invalid="ignore"):
        biases = np.mean(posterior.values**2, axis=0) - reference.square_means
        return float(np.max(biases[is_counted] ** 2 / reference.square_variances[is_counted]))


def _metrics(true_ess: float, cost: Cost, squared_bias: float) -> dict[str, float]:
    """The fit's metrics by name. Those for its cost exist only where that is known."""
    metrics = {"true_ess": true_ess}
    if cost.evaluations:
        metrics["true_ess_per_1000_gradients"] = 1000 * true_ess / cost.evaluations
    if cost.seconds:
        metrics["true_ess_per_second"] = true_ess / cost.seconds
    if not math.isnan(squared_bias):
        metrics["squared_bias"] = squared_bias
    return metrics


def _limits(posterior: Posterior, not_compared: list[str]) -> list[str]:
    """Sentences on what the verdict does not cover."""
    limits = []
    if not_compared:
        limits.append(f"Not compared, as the draws lack them: {listed_quoted(not_compared)}.")
    if posterior.thinned_from:
        limits.append(f"Judged by {len(posterior):,} of its {posterior.thinned_from:,} draws.")
    return limits
