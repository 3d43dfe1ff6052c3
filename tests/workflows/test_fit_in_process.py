"""`harness.fit` gives what a run gives, whatever ran before it, and leaves the caller alone."""

import random
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pyro
import pytest
import torch
from numpyro.distributions import Normal

import harness
from harness import Model, Problem

STEPS_ON = """
level = pyro.param("level", torch.zeros(()))
level.data += 1 + torch.rand(()) + np.random.rand() + random.random()
problem.y[:] = 0
CALLS.append(1)
level.data *= len(CALLS)
return Fit(predict=lambda x: Normal(np.full(len(x), mean + pyro.param("level").item()), 1))
"""


def test_each_fit_has_generators_and_parameters_of_its_own(plugin):
    method = plugin("steps_on", STEPS_ON, top="import pyro, random, torch\nCALLS = []")
    problem = harness.problem("collinear")
    with pyro.get_param_store().scope():
        pyro.param("level", torch.tensor(100.0))
        before = random.getstate(), np.random.get_state()[1].copy(), torch.get_rng_state()
        fits = [harness.fit(method, problem) for _ in range(3)]
        other = harness.fit(method, harness.problem("collinear", seed=1))
        means = [each.predict(problem.x[:1]).mean[0] for each in (*fits, other)]
        assert pyro.param("level").item() == 100
    assert means[0] == means[1] == means[2] != means[3]
    assert 1 < means[0] - problem.y.mean() < 4
    assert random.getstate() == before[0]
    assert np.array_equal(np.random.get_state()[1], before[1])
    assert torch.equal(torch.get_rng_state(), before[2])


CENTRES = np.array([0.1, 0.2, 0.3])


def shifted(x, y=None, sd=1.0):
    level = numpyro.sample("level", Normal(0, 1))
    numpyro.sample("y", Normal(CENTRES - level, sd), obs=y)


@pytest.mark.parametrize("order", ["DSD", "SDS"])
def test_a_programs_density_works_in_either_precision_in_any_order(order):
    y = np.array([0.7, 1.1, -0.3])
    program = numpyro.handlers.scale(partial(shifted, sd=1.0)) if order == "SDS" else shifted
    problem = Problem(x=np.zeros(3), y=y, model=Model.from_numpyro(program))
    theta = np.array([0.4])
    errors = y - CENTRES + theta
    density = -0.5 * (theta @ theta + errors @ errors) - 2 * np.log(2 * np.pi)
    compiled = []  # JAX remembers an array for as long as a function that used it lives
    for precision in order:
        if precision == "D":
            assert problem.log_joint(theta) == pytest.approx(density, rel=1e-13)
        else:
            compiled.append(jax.jit(jax.grad(lambda point: problem.log_joint(point, jnp))))
            assert compiled[-1](theta) == pytest.approx(-theta - errors.sum(), rel=1e-5)
