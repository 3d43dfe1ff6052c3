"""A chain that runs in legs, against NumPyro's own loop and its own estimate of the mass."""

import jax
import numpy as np
import pytest
from numpyro.infer import NUTS
from numpyro.infer.hmc_util import build_adaptation_schedule

from harness import Model, Noise, Problem
from methods import nuts
from methods._shared.compilation.keys import draw_seed, quick_key
from methods._shared.sampling import numpyro_chain
from methods._shared.sampling.mass_matrix import floored_mass, unit_mass


@pytest.mark.parametrize("is_dense", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_the_draws_are_those_of_numpyro_with_its_own_adaptation(is_dense, monkeypatch):
    """The windows are short, since adaptation soon blows a difference in rounding up."""
    windows = [(0, 4), (5, 12), (13, 22), (23, 29)]
    window = type(build_adaptation_schedule(1)[0])
    schedule = [window(*edges) for edges in windows]
    monkeypatch.setattr("numpyro.infer.hmc_util.build_adaptation_schedule", lambda _: schedule)
    monkeypatch.setattr(numpyro_chain, "build_adaptation_schedule", lambda _: schedule)

    x = np.linspace(0, 2, 8)[:, None]
    problem = Problem(x=x, y=x[:, 0], model=Model(inputs=1, noise=Noise.known(0.77)))
    density, data = problem.density()
    start = np.array([0.3, -0.2])
    sampler = numpyro_chain.Sampler(density, nuts._UntilUTurn(10), 30, 20, 0.8, is_dense)
    ours = numpyro_chain.run_chain(sampler, problem.model, start, data, np.random.default_rng(1))

    kernel = NUTS(potential_fn=lambda theta: -density.log_density(theta, data), dense_mass=is_dense)

    def step(state, _):
        state = kernel.sample(state, (), {})
        return state, (state.z, state.num_steps)

    def numpyros(seed):
        first = kernel.init(quick_key(seed), 30, start)._replace(rng_key=quick_key(seed))
        return jax.lax.scan(step, first, length=50)[1]

    with jax.enable_x64(True):
        theta, leapfrogs = jax.device_get(jax.jit(numpyros)(draw_seed(np.random.default_rng(1))))
    assert ours.theta == pytest.approx(theta[30:], abs=1e-5)
    assert ours.leapfrogs.tolist() == leapfrogs[30:].tolist()


@pytest.mark.parametrize("is_dense", [True, False])
def test_a_window_without_a_move_keeps_the_mass(is_dense):
    previous = unit_mass(2, is_dense)
    assert floored_mass(np.full((25, 2), 0.1), np.ones(25), np.zeros(25), previous) is previous


def test_the_floor_keeps_a_direction_without_draws_open():
    on_a_line = np.outer([-1.0, 0.0, 1.0], [1.0, 0.0])
    mass = floored_mass(on_a_line, np.full(3, 0.2), np.ones(3), unit_mass(2, is_dense=True))
    assert mass.inverse == pytest.approx(np.diag([1.01, 0.01]))
    assert mass.root @ mass.root.T == pytest.approx(np.linalg.inv(mass.inverse))
