"""A user's network is recognised by its density, and is then treated as the built-in one is."""

import jax.numpy as jnp
import numpy as np
import numpyro
import pytest
from numpyro import distributions as dist

import harness
from harness import Fit, Model, Problem, Task
from harness.core.chains import with_chain_diagnostics
from harness.core.posterior import Posterior
from harness.core.programs import hidden_units
from harness.core.programs.layout import split, total_size
from harness.core.search.survey import survey_modes
from tests.core._pyro_networks import Net

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 3))
Y = np.sin(X[:, 0]) + 0.1 * RNG.normal(size=40)

DEEP = {"a": (3, 3), "b": (3, 3), "c": (3,), "bias": (3,)}  # all layers are as wide as x
SLOPES = {"a": (3,), "b": (3,)}
PROGRAMS = {
    "a network": (DEEP, lambda a, b, c, bias: np.tanh(np.tanh(X @ a + bias) @ b) @ c, True),
    "a hierarchy": (SLOPES, lambda a, b: X @ (a * np.exp(b)), False),
    "unused sites": (SLOPES | {"c": (3,)}, lambda a, b, c: X @ c, False),
    "units told apart": (SLOPES, lambda a, b: np.tanh(X[:, :1] * a + [1, 2, 3]) @ b, False),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_only_units_that_can_change_places_are_found(name):
    shapes, mean_of, expected = PROGRAMS[name]

    def log_joint(theta):
        return -np.sum((Y - mean_of(**split(theta, shapes))) ** 2) - theta @ theta

    theta = np.random.default_rng(1).uniform(-1, 1, total_size(shapes))
    assert hidden_units.has_exchangeable_units(log_joint, theta, shapes) is expected


@pytest.mark.parametrize("power", [1, -2], ids=["sd", "precision"])
def test_the_noise_starts_below_the_errors_however_it_is_stated(power):
    def log_likelihood(points):
        sd = np.exp(points[:, 0] / power)
        return -np.log(sd) - (20 / sd) ** 2 / 2

    start = hidden_units.first_noise(log_likelihood, np.zeros(1), 0, np.random.default_rng(0))
    assert 2 < np.exp(start / power) < 16


@pytest.fixture(scope="module")
def problem():
    return Problem(x=X, y=Y, model=Model.from_pyro(Net(3, (4,))))


def test_a_module_has_the_traits_of_a_network(problem):
    model = problem.model
    assert (model.has_mirrored_modes, model.may_have_funnel) == (True, False)
    assert list(model.noise_columns) == [model.n_parameters - 1]
    assert not survey_modes(problem).modes


def test_chains_in_mirrored_modes_agree_unless_their_predictions_differ(problem):
    model = problem.model
    rng = np.random.default_rng(0)
    chains = rng.normal(size=model.n_parameters) + 0.01 * rng.normal(size=(2, 200, 22))
    values = model.constrain(chains)
    for site, axis in [("layers.0.weight", 1), ("layers.0.bias", 1), ("layers.3.weight", 2)]:
        values[site][1] = np.flip(values[site][1], axis)
    mirrored = with_chain_diagnostics(Fit.from_draws(model, values), problem)
    assert mirrored.converged
    assert Posterior.of(mirrored, model) is None

    values["layers.3.bias"][1] += 0.2
    apart = with_chain_diagnostics(Fit.from_draws(model, values), problem)
    assert not apart.converged
    assert "in the predictions" in apart.note


def test_without_test_rows_its_weights_are_compared_with_a_note(problem):
    task = Task(x_train=X, y_train=Y, model=problem.model)
    assert not task.model.bound_to(X[:30], Y[:30]).has_mirrored_modes
    assert "distances between them say little" in task.note


def test_methods_that_need_more_than_its_density_are_not_applicable(problem):
    for method, words in [("swag", "minibatches"), ("laplace", "hidden")]:
        with pytest.raises(harness.Unsupported, match=words):
            harness.fit(method, problem)


def in_numpyro(x, y=None):
    scale = numpyro.sample("scale", dist.HalfNormal(1))
    first = numpyro.sample("first", dist.Normal(0, scale).expand([3, 5]))
    second = numpyro.sample("second", dist.Normal().expand([5]))
    precision = numpyro.sample("precision", dist.Gamma(3, 1))
    numpyro.sample("y", dist.Normal(jnp.tanh(x @ first) @ second, precision**-0.5), obs=y)


@pytest.mark.slow
def test_a_numpyro_network_with_a_prior_on_its_priors_is_judged_by_its_predictions():
    problem = Problem(x=X, y=Y, model=Model.from_numpyro(in_numpyro))
    assert (problem.model.has_mirrored_modes, problem.model.may_have_funnel) == (True, True)
    fit = harness.fit("mfvi[steps=3000]", problem)
    assert "Pareto" not in fit.note
    assert np.std(fit.predict(X).means.mean(axis=1) - Y) < 0.5 * Y.std()
    assert harness.fit("nuts", problem).diagnostics["rhat"] < 1.05
