"""What `mfvi` and `fullrank-vi` are made of. `test_samplers.py` sets them beside NUTS."""

import jax.numpy as jnp
import numpy as np
import numpyro
import pytest
import torch
from numpyro import distributions
from pyro.infer import Trace_ELBO
from scipy.stats import multivariate_normal

from harness import Model, Noise, Problem, Unsupported
from methods import fullrank_vi, mfvi
from methods._shared.variational import slopes
from methods._shared.variational.descent import has_levelled_off
from methods._shared.variational.elbo import NegativeElbo
from methods._shared.variational.frame import Frame
from methods._shared.variational.gradients import differentiate
from tests.methods._problems import kl, simulate, wave, weight_moments


def regression(x, y=None):
    weights = numpyro.sample("weights", distributions.Normal(0, 2).expand([x.shape[1]]))
    numpyro.sample("y", distributions.Normal(x @ weights, 0.5), obs=y)


def test_full_rank_finds_the_correlated_normal_posterior_of_a_program():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20, 3)) @ [[1, 0.9, 2], [0, 0.4, 2], [0, 0, 4]]
    y = x @ [1, -1, 0.5] + 0.5 * rng.normal(size=20)
    covariance = np.linalg.inv(x.T @ x / 0.5**2 + np.eye(3) / 2**2)
    exact = covariance @ x.T @ y / 0.5**2, covariance
    evidence = multivariate_normal(cov=2**2 * x @ x.T + 0.5**2 * np.eye(20)).logpdf(y)
    uncorrelated = exact[0], np.diag(np.diag(covariance))
    assert kl(exact, uncorrelated) > 0.5  # no guide without slopes comes nearer

    fit = fullrank_vi.fit(Problem(x=x, y=y, model=Model.from_numpyro(regression)))
    assert fit.converged
    assert kl(exact, weight_moments(fit)) < 0.02
    assert fit.diagnostics["elbo"] == pytest.approx(evidence, abs=0.1)  # the bound is tight


RIDGE_MEAN = np.array([-60.0, 0.02])
RIDGE_SDS = np.array([30.0, 0.01])
RIDGE_CORRELATION = -0.99999  # as of a line's intercept and slope, where x is the year


def ridge(theta):
    first, second = (theta - RIDGE_MEAN) / RIDGE_SDS
    across = (second - RIDGE_CORRELATION * first) ** 2 / (1 - RIDGE_CORRELATION**2)
    return -jnp.sum(first**2 + across) / 2


RIDGE = Problem(model=Model.from_log_density(ridge, 2))


def test_full_rank_finds_a_very_narrow_ridge():
    fit = fullrank_vi.fit(RIDGE)
    assert fit.converged
    assert (fit.weights.mean(axis=0) - RIDGE_MEAN) / RIDGE_SDS == pytest.approx(0, abs=0.06)
    assert fit.weights.std(axis=0) == pytest.approx(RIDGE_SDS, rel=0.04)
    correlation = np.corrcoef(fit.weights.T)[0, 1]
    assert 1 - correlation**2 == pytest.approx(1 - RIDGE_CORRELATION**2, rel=0.1)


def test_mean_field_reaches_its_optimum_on_that_ridge_and_warns():
    fit = mfvi.fit(RIDGE)
    assert (fit.weights.mean(axis=0) - RIDGE_MEAN) / RIDGE_SDS == pytest.approx(0, abs=0.06)
    conditional_sds = RIDGE_SDS * np.sqrt(1 - RIDGE_CORRELATION**2)
    assert fit.weights.std(axis=0) == pytest.approx(conditional_sds, rel=0.08)
    assert not fit.converged
    assert fit.note.startswith("Pareto k")


def test_the_gradient_that_sticks_the_landing_is_0_at_the_posterior():
    def gradient_at_the_posterior(sticks_the_landing):
        elbo = NegativeElbo(
            fullrank_vi.guide, 2, particles=4, sticks_the_landing=sticks_the_landing
        )
        parameters = torch.zeros(8, dtype=torch.float64, requires_grad=True)
        loss = elbo(lambda theta: -theta.square().sum(-1) / 2, parameters)
        return torch.autograd.grad(loss, parameters)[0].abs().max()

    assert gradient_at_the_posterior(True) < 1e-12
    assert gradient_at_the_posterior(False) > 0.01


def test_a_fit_that_a_slow_rate_has_frozen_is_marked():
    fit = mfvi.fit(wave(rows=40, hidden=(3,)), steps=400, learning_rate=1e-4)
    assert not fit.converged
    assert "had not levelled off" in fit.note


def test_full_rank_declines_a_large_network():
    with pytest.raises(Unsupported, match="1,000 parameters"):
        fullrank_vi.fit(wave(hidden=(400,)))


@pytest.mark.parametrize(("method", "n_parameters"), [(mfvi, 6), (fullrank_vi, 15)])
def test_the_replayed_step_equals_pyros_trace_elbo(method, n_parameters):
    problem = simulate(Model(inputs=2, bias=False, prior_mean=(0.2, -0.1)))
    elbo = NegativeElbo(method.guide, size=3, particles=4)
    parameters = torch.linspace(-1, 1, n_parameters, dtype=torch.float64).requires_grad_()
    replayed = differentiate(elbo, problem, n_parameters, elbo.particles)
    torch.manual_seed(0)
    loss, gradient = replayed(parameters.detach().numpy())

    torch.manual_seed(0)
    expected = Trace_ELBO(4, max_plate_nesting=0, vectorize_particles=True).differentiable_loss(
        lambda: elbo.pyro_model(lambda theta: problem.log_joint(theta, torch)),
        lambda: elbo.pyro_guide(parameters),
    )
    # The exact entropy puts 3, their mean, in the place of the squares of the guide's draws.
    torch.manual_seed(0)
    squares = torch.randn(4, 3, dtype=torch.float64).square().sum(1).mean()
    assert loss == pytest.approx((expected + (squares - 3) / 2).item())
    assert gradient == pytest.approx(torch.autograd.grad(expected, parameters)[0].numpy())


@pytest.mark.parametrize("is_framed", [False, True])
@pytest.mark.parametrize("kind", ["program", "network in blocks"])
def test_a_step_around_the_log_joint_equals_plain_pyro(kind, is_framed, monkeypatch):
    problem = RIDGE
    if kind != "program":
        monkeypatch.setattr(slopes, "_UNITS_A_BLOCK", 1)
        monkeypatch.setattr(slopes, "_FEWEST_BLOCK_ROWS", 10)
        problem = simulate(Model(inputs=1, bias=False, prior_mean=0.4), rows=24)
    frame = Frame(np.array([0.3, -0.2]), np.array([[1.0, 0.5], [0.0, 2.0]]))
    elbo = NegativeElbo(fullrank_vi.guide, size=2, particles=3, sticks_the_landing=is_framed)
    parameters = torch.linspace(-1, 1, 8, dtype=torch.float64).requires_grad_()
    step = differentiate(elbo, problem, 8, elbo.particles, frame if is_framed else None)
    torch.manual_seed(0)
    found = [step(parameters.detach().numpy()) for _ in range(2)]

    def log_joint(u):
        theta = Frame(*map(torch.tensor, frame)).to_theta(u) if is_framed else u
        return problem.log_joint(theta, torch)

    torch.manual_seed(0)
    for loss, gradient in found:
        expected = elbo(log_joint, parameters)
        assert loss == pytest.approx(expected.item())
        assert gradient == pytest.approx(torch.autograd.grad(expected, parameters)[0].numpy())


def test_a_fit_is_judged_by_its_progress_at_the_final_rate():
    """A loss that only falls with the rate has converged; one that still falls after it has not."""
    jitter = np.random.default_rng(0).normal(0, 0.5, 32)
    assert has_levelled_off(0.5 + jitter, steps=40_000, learning_rate=0.1, size=400)
    assert not has_levelled_off(3.5 + jitter, steps=1000, learning_rate=0.1, size=400)
    assert not has_levelled_off(0.5 + jitter, steps=40_000, learning_rate=0.0005, size=400)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_fit_that_diverges_names_the_cure():
    problem = simulate(Model(inputs=2, noise=Noise.known(0.1)))
    with pytest.raises(FloatingPointError, match="lower `learning_rate`"):
        mfvi.fit(problem, steps=20, learning_rate=1e4)
