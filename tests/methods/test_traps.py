"""Which chains are started afresh: those in a mode of no mass, and no others."""

import itertools

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm

import harness
from harness import Model, Problem
from harness.core.search.survey import survey_modes
from methods._shared.sampling.divergences import Transitions
from methods._shared.sampling.traps import run_untrapped

DRAWS = 200
SIZE = 4


class TwoModes:
    """Normals around −0.5 and 0.5 in every parameter, and made-up chains that stay in one."""

    def __init__(self, low_log_mass, high_sd=0.02):
        self.rng = np.random.default_rng(0)
        self.sds = {-0.5: 0.02, 0.5: high_sd}
        sds = np.array([*self.sds.values()])

        def log_density(theta):
            each = norm.logpdf(theta[:, None], np.array([-0.5, 0.5]), sds).sum(axis=0)
            return jnp.logaddexp(*(each + np.array([low_log_mass, 0])))

        self.problem = Problem(model=Model.from_log_density(log_density, SIZE))

    def chain(self, centre):
        theta = self.rng.normal(centre, self.sds[centre], (DRAWS, SIZE))
        energy = self.rng.chisquare(SIZE, DRAWS) / 2 - self.problem.log_joint(theta)
        return Transitions(theta, np.zeros(DRAWS, bool), np.ones(DRAWS), energy)

    def run(self, first_tries, fresh):
        chains = itertools.chain(first_tries, itertools.repeat(fresh))
        count = len(first_tries)
        survey = survey_modes(self.problem)
        return run_untrapped(survey, chains.__next__, self.rng, count=count, draws=DRAWS)

    def restart(self, centres, fresh_centre):
        result = self.run([self.chain(centre) for centre in centres], self.chain(fresh_centre))
        return result, [round(chain.theta.mean(), 1) for chain in result.chains]


@pytest.mark.parametrize("centres", [[0.5, -0.5], [-0.5, -0.5]], ids=["one", "all"])
def test_chains_in_a_mode_of_no_mass_are_replaced(centres):
    result, ends = TwoModes(low_log_mass=-40).restart(centres, fresh_centre=0.5)
    assert ends == [0.5, 0.5]
    assert result.note.startswith(f"{centres.count(-0.5)} chain") and not result.has_failed


def test_a_chain_that_escapes_only_after_its_warm_up_is_replaced():
    modes = TwoModes(low_log_mass=-40)
    pairs = zip(modes.chain(-0.5), modes.chain(0.5), strict=True)
    late = Transitions(*(np.concatenate([before[:30], after[30:]]) for before, after in pairs))
    fresh = modes.chain(0.5)
    assert modes.run([late], fresh).chains[0] is fresh


def test_a_trap_that_no_start_escapes_fails_the_fit():
    result, ends = TwoModes(low_log_mass=-40).restart([-0.5, -0.5], fresh_centre=-0.5)
    assert ends == [-0.5, -0.5]
    assert result.has_failed and "After 6 fresh starts, 2 chains" in result.note


@pytest.mark.parametrize(
    "modes",
    [{"low_log_mass": -5}, {"low_log_mass": 0, "high_sd": 1e-7}],
    ids=["light", "heavy, though 49 lower"],
)
def test_a_mode_that_matters_keeps_its_chain(modes):
    result, ends = TwoModes(**modes).restart([0.5, -0.5], fresh_centre=0.5)
    assert ends == [0.5, -0.5] and not result.note


@pytest.mark.slow
def test_nuts_leaves_no_chain_in_a_trap():
    problem = TwoModes(low_log_mass=-40).problem
    fit = harness.fit("nuts[chains=12,draws=200]", problem)
    assert fit.converged and "afresh" in fit.note
    assert fit.weights.min() > 0
