"""Pathfinder, against normal posteriors and SciPy's BFGS."""

import jax.numpy as jnp
import numpy as np
import pytest
from blackjax.optimizers.lbfgs import lbfgs_recover_alpha
from scipy import stats
from scipy.optimize import LbfgsInvHessProduct

import harness
from harness import InputError, Model, Problem
from harness.core.search.mode import Waypoint
from methods import pathfinder
from tests.methods import _conjugate
from tests.methods._problems import predictive_moments, wave


def covariance_of(normal):
    root = normal.at(np.eye(len(normal.mean))) - normal.mean
    return root.T @ root


@pytest.mark.parametrize("step_size", [1.0, 1e-9])
def test_conjugate_steps_give_a_normal_posterior_exactly_from_far_away(step_size):
    """So the mean steps towards the mode, which in blackjax's own routine it does not."""
    rng = np.random.default_rng(0)
    root = rng.normal(size=(3, 3)) + 2 * np.eye(3)
    covariance = root @ root.T
    mean = step_size * np.array([5.0, -2.0, 1.0])
    points = np.cumsum(step_size * np.vstack([np.ones(3), root.T]), axis=0)
    path = [Waypoint(theta, np.linalg.solve(covariance, mean - theta)) for theta in points]

    *_, last = pathfinder._normals_along(path, history=30)
    assert last.mean == pytest.approx(mean, rel=1e-6, abs=0)
    assert covariance_of(last) == pytest.approx(covariance)


def test_a_low_rank_normal_has_the_covariance_of_bfgs_and_its_density():
    rng = np.random.default_rng(0)
    steps = rng.normal(size=(2, 7))
    changes = steps * np.arange(1, 8)
    normal = pathfinder._normal_at(Waypoint(np.ones(7), np.zeros(7)), np.ones(7), steps, changes)
    assert covariance_of(normal) == pytest.approx(LbfgsInvHessProduct(steps, changes).todense())

    normal = normal._replace(scales=np.arange(1.0, 8.0))
    theta = rng.normal(size=(5, 7))
    exact = stats.multivariate_normal(normal.mean, covariance_of(normal)).logpdf(theta)
    assert normal.log_density(normal.squared_distances(theta)) == pytest.approx(exact)


def test_the_diagonal_is_that_of_blackjax():
    diagonal = np.array([0.5, 1.0, 3.0])
    step = np.array([1.0, -0.5, 0.25])
    change = np.array([0.25, -1.0, 1.0])  # so the curvature is 1
    expected, _ = lbfgs_recover_alpha(*map(jnp.asarray, (diagonal, step, change)))
    found = pathfinder._next_diagonal(diagonal, step, change)
    assert found == pytest.approx(np.asarray(expected), rel=1e-5)


def test_resampling_finds_a_skewed_and_correlated_posterior():
    fit = harness.fit("pathfinder", Problem(model=_conjugate.make(0).model))
    exact = _conjugate.exact_theta(np.random.default_rng(0), 20_000)["theta"]
    whitening = np.linalg.inv(np.linalg.cholesky(np.cov(exact.T)))
    whitened = whitening @ (fit.weights - exact.mean(axis=0)).T
    assert fit.converged
    assert whitened.mean(axis=1) == pytest.approx(0, abs=0.08)
    assert np.sqrt(np.linalg.eigvalsh(np.cov(whitened))) == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize(("first_half", "agree"), [([-1, 1, 1, 1], True), ([1, 1, 1, 1], False)])
def test_a_modes_weight_does_not_depend_on_its_count_of_paths(monkeypatch, first_half, agree):
    starts = np.array([*first_half, -1, 1, 1, 1.0])[:, None] * np.ones(3)
    monkeypatch.setattr(Problem, "initial_points", lambda problem, count: starts)
    fit = pathfinder.fit(harness.problem("two-modes[dimensions=3]"), paths=8)
    assert np.mean(fit.weights[:, 0] < 0) == pytest.approx(0.3, abs=0.04)
    assert fit.converged == agree
    assert ("half of the paths" in fit.note) != agree


@pytest.mark.slow
@pytest.mark.parametrize("task", ["funnel", "banana", "eight-schools"])
def test_a_posterior_that_is_far_from_normal_is_marked(task):
    fit = harness.fit("pathfinder", harness.problem(task))
    assert not fit.converged
    assert "such as nuts" in fit.note


@pytest.mark.slow
def test_draws_without_a_density_get_no_weight():
    model = Model.from_log_density(lambda theta: (8 * jnp.log(theta) - 4 * theta).sum(), 2)
    fit = harness.fit("pathfinder", Problem(model=model))
    assert fit.weights.min() > 0
    assert fit.weights.mean(axis=0) == pytest.approx(9 / 4, rel=0.05)


@pytest.mark.slow
def test_with_hidden_layers_k_marks_nothing():
    problem = wave(hidden=(10,))
    fit = harness.fit("pathfinder", problem)
    mean, _ = predictive_moments(fit.predict(problem.x))
    assert fit.converged
    assert fit.diagnostics["pareto_k"] > 0.7
    assert np.sqrt(np.mean((mean - np.sin(2 * problem.x[:, 0])) ** 2)) < 0.2


def test_one_path_is_refused_where_paths_check_each_other():
    with pytest.raises(InputError, match="at least 2 paths"):
        harness.fit("pathfinder[paths=1]", wave(hidden=()))
