"""Let a normal approximation q test itself against the posterior p (Yao et al. 2018).

Its draws are weighted by p / q, which takes one evaluation each. The fit is marked in two cases:

- The weights have a heavy tail, Pareto k̂ > 0.7. Then p has mass where q hardly goes.
- The weights move the draws. The weighted draws stand for p, so the draws are judged against them
  as they would be against the truth: by the mean, the sd and the tails of every named value, and of
  the log density. A q that is shifted by half an sd has a fine k̂.

Draws of q say little about tails that q lacks. So for the second test each is also stretched away
from the mean, and all are weighted as draws of the mixture of q and the wider normal. Where these
weights have no heavy tail and move nothing, they have shown that a high k̂ is harmless.

Neither test sees a mode that q misses altogether. That is left to `harness.core.search.survey`.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from harness import Fit, Problem
from harness.base.arrays import Array
from harness.base.seeds import derive_seed
from harness.base.wording import amount, factor, quoted
from harness.core.cost import spend
from harness.core.fit import with_warning
from harness.core.model import LOG_DENSITY
from harness.core.posterior import scalar_columns
from harness.stats.posteriors.faults import Fault, FaultFinder
from harness.stats.posteriors.importance import PARETO_K, ImportanceWeights, smoothed_weights
from harness.stats.posteriors.rank_scale import RankScale
from harness.stats.posteriors.true_ess import ScoreErrors

from .log_densities import log_densities

CHECKED_DRAWS = 4000  # with these, chance moves a weighted mean by about 0.01 sds
FEW_DRAWS = 200  # enough to tell a k̂ of 3 from one of 0.5

_TOLERANCE = 0.25  # in sds, for a mean. An sd may be off by a factor of 1.25


class NormalDraws(NamedTuple):
    """Independent draws of q. A parameter that q holds fixed equals its mean in all of them."""

    mean: Array  # (parameters,)
    theta: Array  # (draws, parameters)
    squared_distances: Array  # from the mean, in q's sds; log q is −½ of these, and a constant

    @classmethod
    def of(cls, mean: Array, root: Array, count: int, seed: int) -> Self:
        """From the normal whose covariance is `root @ root.T`."""
        normals = np.random.default_rng(seed).standard_normal((count, root.shape[1]))
        return cls(mean, mean + normals @ root.T, np.sum(normals**2, axis=1))


def with_importance_check(fit: Fit, problem: Problem, draws: NormalDraws, cure: str) -> Fit:
    """The fit with the diagnostic `pareto_k`, and marked if q is found to be off.

    A model with mirrored modes gets the diagnostic alone.

    Args:
        draws: best `CHECKED_DRAWS` of them.
        cure: the sentence that ends a warning.
    """
    log_q = -draws.squared_distances / 2
    if problem.model.has_mirrored_modes:
        return with_pareto_k_alone(fit, problem, draws.theta, log_q)

    names, values = _quantities(problem, draws.theta)
    log_p = values[:, -1]
    importance = smoothed_weights(log_p - log_q)
    fit = with_pareto_k(fit, importance)
    undefined = np.isnan(log_p).sum()
    if undefined:
        fault = f"The model has no density at {undefined:,} of {len(values):,} draws."
        return with_warning(fit, f"{fault} {cure}")

    stand_in = _with_stretched_draws(problem, draws, values)
    fault = _fault_in_words(names, values, stand_in, problem.seed)
    if fault or stand_in.importance.has_heavy_tail:
        fault = heavy_tail_in_words(importance) or fault
    if fault:
        return with_warning(fit, f"{fault} {cure}")
    if importance.has_heavy_tail:
        remark = f"Pareto k is {importance.pareto_k:.2f}, but wider draws show no real error."
        return replace(fit, note=f"{fit.note} {remark}".strip())
    return fit


def with_pareto_k_alone(fit: Fit, problem: Problem, theta: Array, log_q: Array) -> Fit:
    """k̂ from a few of the draws `theta`, which marks nothing.

    With hidden layers no q comes near the posterior of the weights, however well it predicts.
    """
    log_ratios = log_densities(problem, theta[:FEW_DRAWS]) - log_q[:FEW_DRAWS]
    return with_pareto_k(fit, smoothed_weights(log_ratios))


def with_pareto_k(fit: Fit, importance: ImportanceWeights) -> Fit:
    return replace(fit, diagnostics={**fit.diagnostics, PARETO_K: importance.pareto_k})


def heavy_tail_in_words(importance: ImportanceWeights) -> str:
    """A sentence, or "" if the weights can be relied on."""
    if not importance.has_heavy_tail:
        return ""
    return f"Pareto k is {importance.pareto_k:.2f}: the draws miss a part of the posterior."


class _StandIn(NamedTuple):
    """Weighted draws that stand for the posterior."""

    values: Array  # (draws, quantities)
    importance: ImportanceWeights


def _with_stretched_draws(problem: Problem, draws: NormalDraws, values: Array) -> _StandIn:
    """The draws of q, whose quantities are `values`, and as many that lie further out.

    In d dimensions, the log of a draw's distance has an sd of 1 / √(2d). It is raised by two.
    """
    dimensions = max(int(np.count_nonzero(np.ptp(draws.theta, axis=0))), 1)
    stretch = np.exp(2 / np.sqrt(2 * dimensions))
    _, further = _quantities(problem, draws.mean + stretch * (draws.theta - draws.mean))
    both = np.concatenate([values, further])

    squares = np.concatenate([draws.squared_distances, stretch**2 * draws.squared_distances])
    log_q = -squares / 2
    log_wider = log_q / stretch**2 - dimensions * np.log(stretch)
    log_p = both[:, -1]
    return _StandIn(both, smoothed_weights(log_p - np.logaddexp(log_q, log_wider)))


def _quantities(problem: Problem, theta: Array) -> tuple[list[str], Array]:
    """The named scalars and, last, the log density: their names, and one column each."""
    with np.errstate(all="ignore"):  # a draw far out may overflow
        named = problem.model.compared_values(theta)
        if LOG_DENSITY in named:
            spend(len(theta))
        else:
            named = problem.model.constrain(theta) | {LOG_DENSITY: log_densities(problem, theta)}
    return scalar_columns(named, len(theta))


def _fault_in_words(names: list[str], values: Array, stand_in: _StandIn, seed: int) -> str:
    """The gravest fault of the draws' `values`, or "" if they have none."""
    rng = np.random.default_rng(derive_seed(seed, "importance check"))
    resampled = stand_in.importance.resampled(len(stand_in.values), rng)
    scale = RankScale.of(stand_in.values[resampled])
    scores = scale.scores(values)[:, None, :]  # as one chain
    sizes = np.full(len(names), stand_in.importance.effective_size)
    finder = FaultFinder(scores, ScoreErrors.of(scores), sizes, scale.largest_score, _TOLERANCE)
    faults = finder.faults()
    if not faults:
        return ""
    # A user can act on a parameter, so the log density is named only where no parameter is off.
    fault = min(faults, key=lambda each: names[each.quantity] == LOG_DENSITY)
    name = names[fault.quantity]
    called = f"the {name}" if name == LOG_DENSITY else quoted(name)
    return f"By importance sampling, the draws of {called} {_what_is_wrong(fault)}."


def _what_is_wrong(fault: Fault) -> str:
    if fault.kind == "mean":
        side = "high" if fault.size > 0 else "low"
        return f"are too {side} by about {amount(abs(fault.size))} sds"
    if fault.kind == "sd":
        width = "wide" if fault.size > 1 else "narrow"
        return f"are too {width} by a factor of about {factor(max(fault.size, 1 / fault.size))}"
    if fault.kind == "outliers":
        return "stray too far"
    return f"miss the {fault.kind}"
