"""`mams` and `mile`, on posteriors whose answers are known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from blackjax.mcmc import integrators

import harness
from harness import InputError, Model, Problem, Repeat, Unsupported
from methods import mams, mile
from methods._shared.sampling.microcanonical import MCLACHLAN, after_steps
from tasks import banana, funnel, two_modes

BOTH = pytest.mark.parametrize("method", [mams, mile])


def test_a_step_in_stages_is_blackjaxs_whole_step():
    def log_density(position):
        return -jnp.sum(position**4)

    def both_ways(position, direction):
        start = integrators.new_integrator_state(log_density, position, direction)
        end, kinetic_change = integrators.isokinetic_mclachlan(log_density)(start, 0.7)
        whole = (end, kinetic_change - end.logdensity + start.logdensity)
        return whole, after_steps(log_density, MCLACHLAN, start, 0.7, 1)

    with jax.enable_x64(True):
        whole, in_stages = jax.jit(both_ways)(np.array([0.3, -1, 0.8]), np.array([0.6, 0, 0.8]))
    assert np.hstack(jax.tree.leaves(in_stages)) == pytest.approx(np.hstack(jax.tree.leaves(whole)))


@pytest.mark.parametrize("method", [pytest.param(mams, marks=pytest.mark.slow), mile])
def test_a_thin_posterior_far_from_the_origin_is_found(method):
    """An intercept and a slope on years, whose correlation is −0.99999."""
    years = np.column_stack([np.ones(30), np.arange(1990, 2020)])
    root = np.linalg.cholesky(years.T @ years)  # of the precision
    mean = np.array([-60.0, 0.03])

    def log_density(theta):
        return -jnp.sum(((theta - mean) @ root) ** 2) / 2

    fit = method.fit(Problem(model=Model.from_log_density(log_density, 2)))
    whitened = (fit.weights - mean) @ root
    assert fit.converged
    assert whitened.mean(axis=0) == pytest.approx(0, abs=0.1)
    assert np.cov(whitened.T) == pytest.approx(np.eye(2), abs=0.15)


@pytest.mark.slow
@BOTH
def test_the_arms_of_a_banana_are_reached(method):
    fit = method.fit(Problem(model=banana.make(Repeat()).model))
    x1, x2 = fit.weights.T
    assert fit.diagnostics["rhat"] < 1.05
    assert np.mean(np.abs(x1) > 19.6) == pytest.approx(0.05, abs=0.03)
    assert np.std(x2 - 0.03 * (x1**2 - 100)) == pytest.approx(1, abs=0.08)


@pytest.mark.slow
@BOTH
def test_both_of_two_modes_get_chains_and_the_fit_is_marked(method):
    fit = method.fit(Problem(model=two_modes.make(Repeat()).model))
    assert np.mean(fit.weights[:, 0] > 0) == 0.5
    assert not fit.converged


@pytest.mark.slow
@BOTH
def test_a_single_chain_is_told_of_the_mode_that_it_misses(method):
    fit = method.fit(Problem(model=two_modes.make(Repeat()).model), chains=1)
    assert not fit.converged
    assert "another mode" in fit.note


@pytest.mark.slow
@BOTH
@pytest.mark.parametrize("seed", range(3))
def test_in_a_funnel_the_neck_is_reached_or_the_fit_is_marked(method, seed):
    fit = method.fit(Problem(model=funnel.make(Repeat()).model, seed=seed))
    in_lowest_tail = np.mean(fit.weights[:, 0] < -1.96 * 3)
    assert in_lowest_tail > 0.005 or not fit.converged


def with_a_cliff(theta):
    """A standard normal that is e²⁰ times lower beyond 1.5. No gradient tells of that."""
    return -jnp.sum(theta**2) / 2 - 20 * (theta[0] > 1.5)


@pytest.mark.slow
@pytest.mark.parametrize(("method", "words"), [(mams, "paths failed"), (mile, "energy error")])
def test_energy_errors_mark_a_fit_whose_chains_agree(method, words):
    fit = method.fit(Problem(model=Model.from_log_density(with_a_cliff, 2)))
    assert not fit.converged
    assert words in fit.note


@pytest.mark.slow
def test_the_metropolis_test_leaves_no_bias_where_the_steps_are_long():
    def student(theta):
        return -5.5 * jnp.log1p(theta**2 / 10).sum()

    problem = Problem(model=Model.from_log_density(student, 20))
    fit = mams.fit(problem, draws=4000, target_accept=0.6)
    assert np.mean(fit.weights**2) == pytest.approx(10 / 8, rel=0.02)


@pytest.mark.slow
def test_the_bias_of_mile_does_not_add_up_over_many_parameters():
    size = 400
    normal = Model.from_log_density(lambda theta: -jnp.sum(theta**2) / 2, size)
    squared_radii = np.sum(mile.fit(Problem(model=normal)).weights ** 2, axis=1)  # χ²
    assert squared_radii.mean() == pytest.approx(size, abs=0.18 * np.sqrt(2 * size))


@pytest.mark.slow
def test_mams_keeps_as_many_draws_as_were_asked_for():
    fit = mams.fit(Problem(model=banana.make(Repeat()).model), draws=17, warmup=1, chains=3)
    assert fit.weights.shape == (3 * 17, 2)


def test_mams_is_not_for_a_large_network():
    problem = Problem(x=np.eye(8), y=np.arange(8), model=Model(inputs=8, hidden=(50,)))
    with pytest.raises(Unsupported, match=r"this one has 502.*Use mile"):
        harness.fit("mams", problem)


@pytest.mark.parametrize("option", ["draws=2", "warmup=0", "chains=0", "target_accept=1"])
def test_mams_names_an_option_that_is_out_of_range(option):
    problem = Problem(x=[0.0, 1.0], y=[0.0, 1.0], model=Model(inputs=1))
    name, _ = option.split("=")
    with pytest.raises(InputError, match=name):
        harness.fit(f"mams[{option}]", problem)
