"""nuts, hmc, metropolis and sghmc on posteriors that are thin, slow to explore, or split."""

import numpy as np
import pytest

import harness
from harness import Model, Problem
from harness.core.search.survey import Survey
from methods._shared.sampling.lengthening import run_until_mixed

THIN_SD = 1e-4


@pytest.fixture(scope="module")
def needle():
    """Two unit normals whose difference has the sd `THIN_SD`."""

    def log_density(theta):
        return -(theta[0] ** 2 + ((theta[1] - theta[0]) / THIN_SD) ** 2) / 2

    return Problem(model=Model.from_log_density(log_density, 2))


@pytest.fixture(scope="module")
def two_modes():
    return harness.problem("two-modes[dimensions=2,gap=40]")


@pytest.mark.parametrize(
    "method", ["metropolis", "nuts", pytest.param("hmc", marks=pytest.mark.slow)]
)
def test_a_thin_direction_costs_few_steps_once_it_is_learned(needle, method):
    fit = harness.fit(method, needle)
    assert fit.converged
    assert fit.weights.std(axis=0) == pytest.approx(1, rel=0.1)
    assert np.diff(fit.weights).std() == pytest.approx(THIN_SD, rel=0.1)
    after_warmup = fit.evaluations - fit.diagnostics["warmup_evaluations"]
    assert after_warmup / fit.diagnostics["ess"] < 30


@pytest.mark.parametrize("method", ["metropolis", "sghmc"])
def test_chains_start_in_both_modes_and_say_that_they_cannot_weigh_them(two_modes, method):
    fit = harness.fit(method, two_modes)
    assert np.mean(fit.weights[:, 0] < 0) == 0.5
    assert not fit.converged
    assert "theta[0]" in fit.note and "Use smc" in fit.note


@pytest.mark.parametrize(
    "method", ["metropolis", "sghmc", pytest.param("nuts", marks=pytest.mark.slow)]
)
def test_one_chain_is_told_of_the_mode_that_it_missed(two_modes, method):
    fit = harness.fit(f"{method}[chains=1]", two_modes)
    assert not fit.converged
    assert "another mode" in fit.note


def test_sghmc_does_not_take_the_neck_of_a_funnel_for_a_mode():
    fit = harness.fit("sghmc[steps=5000]", harness.problem("funnel"))
    assert abs(fit.weights[:, 0].mean()) < 3  # the sd of v, whose density peaks at −40


@pytest.mark.parametrize(("draws_a_move", "stretches"), [(1, 1), (10, 4), (500, 8)])
def test_chains_are_doubled_until_they_have_mixed(needle, draws_a_move, stretches):
    rng = np.random.default_rng(0)
    made = []

    def run_stretch():
        moves = rng.normal(size=(4, 500 // draws_a_move, 2))
        made.append(np.repeat(moves, draws_a_move, axis=1))
        return made[-1]

    kept = run_until_mixed(run_stretch, Survey(needle))
    assert len(made) == stretches
    assert kept.shape == (4, 500, 2)
    assert np.array_equal(kept[:, -1], made[-1][:, -1])
