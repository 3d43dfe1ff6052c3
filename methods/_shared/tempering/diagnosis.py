"""What the islands of `smc` can tell of their own failure.

- They are independent, so their draws and their estimates of the evidence must agree.
- Relatives lie side by side among an island's draws, so the ESS of a chain measures its diversity.
- Moves keep the posterior as it is. If they change the mean log density, tempering has not arrived.
  That shows what all islands miss alike, such as the neck of a funnel.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from harness import Fit, Problem
from harness.base.arrays import Array
from harness.core.chains import with_chain_diagnostics
from harness.core.fit import with_warning

from ..sampling.divergences import FUNNEL_CURE, LEAST_BFMI
from .reference import Reference

_LARGEST_EVIDENCE_ERROR = 0.5  # its standard error, in nats
_LARGEST_DRIFT = 4.0  # in standard errors, which are a little small since particles are related
_LEAST_ACCEPTANCE = 0.5
# One is enough to mark a chain. Particles come to the far tails by their weights, and diverge
# there without harm: up to 2% do in a banana.
_MOST_DIVERGED_SHARE = 0.05

_UNEVEN_MODES = "The islands seem to lie in different modes."
_CURE = "Raise moves or particles."


class Island(NamedTuple):
    """What one cloud found. The first four have shapes that begin (particles, draws of each)."""

    theta: Array
    log_p: Array
    acceptance: Array  # of the path to each draw
    diverged: Array
    log_p_on_arrival: Array  # of each particle, as β reached 1
    log_evidence: float
    stages: int


def pooled_draws(islands: list[Island]) -> Array:
    """Shape (draws, parameters)."""
    return np.concatenate([np.concatenate(island.theta) for island in islands])


def diagnosed_fit(problem: Problem, reference: Reference, islands: list[Island]) -> Fit:
    """The fit, with an island for a chain. If any check fails it is marked, and names a cure."""
    log_evidences = np.array([island.log_evidence for island in islands])
    evidence_error = log_evidences.std(ddof=1) / np.sqrt(len(islands))
    acceptance = min(island.acceptance.mean() for island in islands)
    divergences = sum(island.diverged.sum() for island in islands)
    diagnostics = {
        "log_evidence": logsumexp(log_evidences) - np.log(len(islands)),
        "log_evidence_error": evidence_error,
        "stages": max(island.stages for island in islands),
        "acceptance": acceptance,
        "divergences": divergences,
    }
    draws = pooled_draws(islands)

    faults = []
    if not evidence_error <= _LARGEST_EVIDENCE_ERROR:
        faults.append(f"The islands' log evidences differ by {np.ptp(log_evidences):,.1f}.")
    if not reference.covers(draws):
        faults.append("The posterior lies beyond the distribution from which tempering began.")
    if acceptance < _LEAST_ACCEPTANCE:
        faults.append(f"An island accepted only {acceptance:.0%} of its last moves.")
    signs = _signs_of_a_missed_region(problem, reference, islands, divergences / len(draws))
    if signs:
        faults.append(f"The particles may miss part of the posterior: {', and '.join(signs)}.")
    if signs and problem.model.may_have_funnel:
        faults.append(FUNNEL_CURE)

    by_island = draws.reshape(len(islands), -1, draws.shape[1])
    fit = Fit.from_draws(problem.model, by_island, diagnostics=diagnostics)
    fit = with_chain_diagnostics(fit, problem, cure="", cure_for_modes=_UNEVEN_MODES)
    fit = with_warning(fit, " ".join(faults))
    return fit if fit.converged else with_warning(fit, _CURE)


def _signs_of_a_missed_region(
    problem: Problem, reference: Reference, islands: list[Island], diverged_share: float
) -> list[str]:
    signs = []
    changes = np.concatenate(
        [island.log_p.mean(axis=1) - island.log_p_on_arrival for island in islands]
    )
    if abs(changes.mean()) > _LARGEST_DRIFT * changes.std() / np.sqrt(len(changes)):
        signs.append("their log density still drifts")
    if diverged_share > _MOST_DIVERGED_SHARE:
        signs.append(f"{diverged_share:.0%} of their last paths diverged")
    # Modes of different heights would spread the log density as a funnel does.
    if problem.model.may_have_funnel and len(reference.centres) == 1:
        bfmi = _bfmi(problem.model.n_parameters, np.array([island.log_p for island in islands]))
        if bfmi < LEAST_BFMI:
            signs.append(f"the E-BFMI is {bfmi:.2f}")
    return signs


def _bfmi(n_parameters: int, log_p: Array) -> float:
    """E-BFMI = mean (Eₙ − Eₙ₋₁)² / var E, as for a chain, but in closed form.

    The energy E changes only by a fresh momentum, whose kinetic energy has the variance d / 2.
    """
    kinetic_variance = n_parameters / 2
    return float(2 * kinetic_variance / (log_p.var() + kinetic_variance))
