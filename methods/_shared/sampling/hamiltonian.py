"""Run chains of one of NumPyro's Hamiltonian kernels: what `nuts` and `hmc` share.

The two differ only in how long their paths are, which each states as a `PathRule`. During the
warm-up each chain adapts:

- the step size, until the mean probability of acceptance is `target_accept`;
- the inverse of the mass matrix, to the draws' covariance or its diagonal, which makes the
  posterior about equally wide in all directions.

`numpyro_chain.py` runs one chain, and `mass_matrix.py` has the one departure from NumPyro.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from harness import Fit, Model, Problem
from harness.base.arrays import Array
from harness.core.cost import after_warmup, spend
from harness.core.search.starts import dispersed_starts
from harness.core.search.survey import survey_of_program

from ..options import require_draws_and_target, require_positive
from .divergences import Transitions, diagnosed_fit
from .numpyro_chain import PathRule, Sampler, run_chain
from .traps import run_untrapped

# The warm-up's last window has 200 draws, which are too few for a much larger covariance. A network
# gains less from one, since its inputs are standardised.
_MOST_DENSE_PARAMETERS = 30
_MOST_DENSE_OF_A_NETWORK = 20


class _Defaults(NamedTuple):
    draws: int
    target_accept: float


_USUAL_DEFAULTS = _Defaults(draws=500, target_accept=0.8)
# Shorter steps, so that a divergence means trouble and not chance, and more draws to meet one.
_FUNNEL_DEFAULTS = _Defaults(draws=1000, target_accept=0.95)


def hamiltonian_fit(
    problem: Problem,
    rule: PathRule,
    *,
    draws: int | None,
    warmup: int,
    chains: int,
    target_accept: float | None,
) -> Fit:
    """Run the chains one after the other, and diagnose them. The options are those of `nuts`."""
    model = problem.model
    defaults = _FUNNEL_DEFAULTS if model.may_have_funnel else _USUAL_DEFAULTS
    if draws is None:
        draws = defaults.draws
    if target_accept is None:
        target_accept = defaults.target_accept
    require_positive(warmup=warmup, chains=chains)
    require_draws_and_target(draws, target_accept)

    density, data = problem.density()
    sampler = Sampler(density, rule, warmup, draws, target_accept, _suits_dense_mass(model))
    rng = np.random.default_rng(problem.seed)
    starts = _starts(problem, chains, rng)

    def new_chain() -> Transitions:
        return run_chain(sampler, model, next(starts), data, rng)

    (check_rng,) = rng.spawn(1)  # so that looking for traps changes no chain's draws
    survey = survey_of_program(problem)
    untrapped = run_untrapped(survey, new_chain, check_rng, count=chains, draws=draws)
    transitions = jax.tree.map(lambda *of_each: np.stack(of_each), *untrapped.chains)
    with after_warmup():
        spend(transitions.leapfrogs.sum())

    fit = diagnosed_fit(problem, transitions, rule.cure(transitions.leapfrogs))
    note = f"{untrapped.note} {fit.note}".strip()
    fit = replace(fit, converged=fit.converged and not untrapped.has_failed, note=note)
    return survey.checked(fit)


def _starts(problem: Problem, chains: int, rng: np.random.Generator) -> Iterator[Array]:
    """The points that a plugin gets, and then further ones for chains that are started afresh."""
    yield from problem.initial_points(chains)
    while True:
        yield from dispersed_starts(problem, 1, rng)


def _suits_dense_mass(model: Model) -> bool:
    """Among mirrored modes the correlations change from place to place, so no one matrix fits."""
    most = _MOST_DENSE_PARAMETERS if model.has_own_units else _MOST_DENSE_OF_A_NETWORK
    return model.n_parameters <= most and not model.has_mirrored_modes
