"""An approximation's test of itself, on posteriors whose distance from it is known."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

from harness import Fit, Model, Noise, Problem
from methods import laplace, swag
from methods._shared.importance_check import CHECKED_DRAWS, NormalDraws, with_importance_check
from methods._shared.log_densities import log_densities
from tests.methods._problems import LABELS, simulate, wave

CURE = "Try another."
STANDARD = Problem(model=Model.from_log_density(lambda theta: -jnp.sum(theta**2) / 2, 2))


def checked(problem, mean=(0, 0), sds=(1, 1)):
    draws = NormalDraws.of(np.array(mean, float), np.diag(sds), CHECKED_DRAWS, seed=0)
    return with_importance_check(Fit.from_draws(problem.model, draws.theta), problem, draws, CURE)


@pytest.mark.parametrize("q", [{}, {"mean": (0.18, 0)}, {"sds": (0.9, 1.1)}])
def test_a_normal_within_the_tolerance_passes(q):
    fit = checked(STANDARD, **q)
    assert fit.converged
    assert fit.note == ""


@pytest.mark.parametrize(
    ("q", "words"),
    [
        ({"mean": (0, 0.4)}, "'theta[1]' are too high by about 0.4"),
        ({"sds": (1.5, 1)}, "'theta[0]' are too wide by a factor of about 1.5"),
        ({"sds": (1 / 1.4, 1)}, "'theta[0]' are too narrow by a factor of about 1.4"),
    ],
)
def test_an_error_that_pareto_k_passes_is_measured(q, words):
    fit = checked(STANDARD, **q)
    assert fit.diagnostics["pareto_k"] < 0.7
    assert not fit.converged
    assert words in fit.note
    assert fit.note.endswith(CURE)


def test_log_densities_in_blocks_leave_out_no_row_and_no_draw():
    problem = simulate(Model(inputs=2, bias=False, noise=Noise.known(0.5)), rows=1300)
    theta = np.random.default_rng(0).normal(size=(70, 2))
    of_rows = norm(theta @ problem.x.T, 0.5).logpdf(problem.y)
    expected = norm.logpdf(theta).sum(axis=1) + of_rows.sum(axis=1)
    assert log_densities(problem, theta) == pytest.approx(expected)


def test_a_far_too_narrow_normal_has_a_high_pareto_k():
    fit = checked(STANDARD, sds=(0.1, 0.1))  # the ratios' tail has the shape 1 − 0.1²
    assert not fit.converged
    assert fit.note.startswith(f"Pareto k is {fit.diagnostics['pareto_k']:.2f}")


def test_draws_where_the_model_has_no_density_are_marked():
    walled = Model.from_log_density(lambda theta: jnp.sum(jnp.log(2 - theta) - theta**2 / 2), 2)
    fit = checked(Problem(model=walled))
    assert not fit.converged
    assert "has no density at" in fit.note


def test_laplace_misses_the_skew_of_a_log_scale_and_says_so():
    """The log of a Gamma(1, 1) has its mode 0.45 sds above its mean."""
    skewed = Model.from_log_density(lambda theta: theta[0] - jnp.exp(theta[0]), 1)
    fit = laplace.fit(Problem(model=skewed))
    assert not fit.converged
    assert "fullrank-vi" in fit.note


def test_a_network_without_hidden_layers_is_checked_as_a_program_is():
    assert laplace.fit(simulate(LABELS, rows=500)).converged
    separable = simulate(replace(LABELS, prior_sd=30.0), rows=8)
    separable = replace(separable, y=separable.x.sum(axis=1) > 0)
    assert not laplace.fit(separable).converged


def test_a_network_is_checked_at_the_noise_that_laplace_settled_on():
    model = Model(inputs=2, output="leaky-relu", leak=0.99, noise=Noise.half_normal(1))
    fit = laplace.fit(simulate(model))  # nearly linear, so the normal is nearly exact
    assert "pareto_k" in fit.diagnostics
    assert fit.converged


def test_with_hidden_layers_a_high_pareto_k_marks_nothing():
    fit = laplace.fit(wave(rows=40, hidden=(8,)))
    assert fit.diagnostics["pareto_k"] > 0.7
    assert fit.converged


def test_swags_distances_are_those_of_its_normal():
    rng = np.random.default_rng(0)
    iterates = rng.normal(size=(5, 7)) * np.arange(1, 8)
    draws = swag._draw_from_normal(iterates, rank=5, count=20, rng=rng)
    normal = multivariate_normal(
        iterates.mean(axis=0), (np.diag(iterates.var(axis=0)) + np.cov(iterates.T)) / 2
    )
    expected = 2 * (normal.logpdf(draws.mean) - normal.logpdf(draws.theta))
    assert draws.squared_distances == pytest.approx(expected)
