"""The evaluations that a method reports, against the calls that its model really gets."""

from dataclasses import dataclass, field
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import harness
from harness import Model, Noise, Problem
from harness.core.cost import counting
from harness.core.networks.density import NetworkDensity
from harness.core.networks.network import Network
from harness.core.programs.log_density import BareDensity
from methods import sghmc

ROWS = 640  # a multiple of 8, so that none is padding, and over twice as many as any minibatch has


@dataclass
class Calls:
    """Each point at which the density ran, with the share of the rows that it read."""

    points: list = field(default_factory=list)
    shares: list = field(default_factory=list)

    def __reduce__(self):
        return "CALLS"  # a program's function is copied, and must still count here

    def add(self, share, theta):
        for point in np.reshape(theta, (-1, theta.shape[-1])):
            self.points.append(np.array(point))
            self.shares.append(share)

    def clear(self):
        self.points.clear()
        self.shares.clear()

    def total(self):
        jax.effects_barrier()
        return sum(self.shares)


CALLS = Calls()


@pytest.fixture
def calls():
    CALLS.clear()
    return CALLS


def counted(theta, share=1.0):
    """`theta` itself. A debug callback is an effect, so XLA neither drops nor merges it."""
    jax.debug.callback(partial(CALLS.add, share), theta)
    return _counting_second_derivatives(theta)


@jax.custom_vjp
def _counting_second_derivatives(theta):
    return theta


@jax.custom_jvp
def _counting_changes(gradient):
    return gradient


@_counting_changes.defjvp
def _count_change(gradients, changes):
    """It runs once for each direction in which the gradient is differentiated."""
    jax.debug.callback(partial(CALLS.add, 1.0), *changes)
    return *gradients, *changes


_counting_second_derivatives.defvjp(
    lambda theta: (theta, None), lambda _, gradient: (_counting_changes(gradient),)
)


def bent(theta):
    theta = counted(theta)
    return -(theta[0] ** 2) / 2 - 2 * (theta[1] - jnp.tanh(theta[0]) - 1) ** 2


def without_a_mode(theta):
    """Its top is flat to second order, and so has no normal to start from."""
    return -jnp.sum(jnp.maximum(jnp.abs(counted(theta)) - 1, 0) ** 2)


def partly_outside(theta):
    """Most random starts fail."""
    theta = counted(theta)
    return jnp.sum(20 * jnp.log(theta) - 10 * theta)


def loaded(function, size):
    """The checks at loading run the density too, but belong to no fit."""
    problem = Problem(model=BareDensity(function=function, size=size))
    jax.effects_barrier()
    CALLS.clear()
    return problem


@pytest.fixture(scope="module")
def problem():
    return loaded(bent, size=2)


SAMPLERS = [
    "nuts[chains={},warmup=60,draws=60,max_depth=4]",
    "fisher-nuts[chains={},warmup=60,draws=60,max_depth=4]",
    "hmc[chains={},warmup=60,draws=60,leapfrogs=3]",
    "metropolis[chains={},steps=200]",
    "mams[chains={},warmup=50,draws=60]",
    "mile[chains={},warmup=1000,steps=250]",
    "sghmc[chains={},steps=500]",
]
OTHERS = ["mfvi[steps=20]", "fullrank-vi[steps=20,particles=3]"]
PARTICLES = ["smc[particles=12,islands=2,moves=1]", "pathfinder[paths=2]"]


def quick_or_slow(method):
    is_quick = method.startswith(("nuts", "metropolis"))
    return pytest.param(method, marks=() if is_quick else pytest.mark.slow)


@pytest.mark.parametrize("method", [quick_or_slow(m) for m in [*SAMPLERS, *OTHERS, "laplace"]])
def test_the_count_on_a_program_is_that_of_its_calls(problem, calls, method):
    fit = harness.fit(method.format(2), problem)
    assert fit.evaluations == calls.total()
    assert ("warmup_evaluations" in fit.diagnostics) == (method in SAMPLERS)


@pytest.mark.slow
@pytest.mark.parametrize("function", [without_a_mode, partly_outside])
@pytest.mark.parametrize("method", [*SAMPLERS, *OTHERS, "mfvi[particles=1]"])
def test_failed_searches_and_tries_are_counted(calls, function, method):
    problem = loaded(function, size=2)
    assert harness.fit(method.format(2), problem).evaluations == calls.total()


def with_two_modes(theta):
    """`smc` jumps between them."""
    (position,) = counted(theta)
    return jnp.logaddexp(-2 * (position - 3) ** 2, -2 * (position + 3) ** 2)


@pytest.mark.slow
@pytest.mark.parametrize(("function", "size"), [(partly_outside, 2), (with_two_modes, 1)])
@pytest.mark.parametrize("method", PARTICLES)
def test_particles_and_paths_are_counted(calls, function, size, method):
    problem = loaded(function, size)
    assert harness.fit(method, problem).evaluations == calls.total()


def with_a_trap(theta):
    """A chain that starts below 0 stays in a mode without mass."""
    (position,) = counted(theta)
    return jnp.logaddexp(-200 * (position - 3) ** 2, -200 * (position + 3) ** 2 - 100)


@pytest.mark.slow
def test_chains_that_were_started_afresh_are_counted(calls):
    problem = loaded(with_a_trap, size=1)
    fit = harness.fit(SAMPLERS[0].format(8), problem)
    assert "afresh" in fit.note
    assert fit.evaluations == calls.total()


@pytest.mark.parametrize("near_mode", [False, True])
def test_the_search_for_initial_points_is_counted(problem, calls, near_mode):
    with counting() as tally:
        problem.initial_points(3, near_mode)
    assert tally.total == calls.total() > 0


@pytest.mark.slow
@pytest.mark.parametrize("method", SAMPLERS)
def test_the_warm_up_ends_where_the_first_kept_draw_is_evaluated(problem, calls, method):
    fit = harness.fit(method.format(1), problem)
    jax.effects_barrier()
    gaps = np.abs(np.array(calls.points) - fit.weights[0]).max(axis=1)
    first_draw = np.flatnonzero(gaps < 1e-6)[0]  # a callback may get it in single precision
    longest_path = 15  # of `nuts` here; and so many proposals in a row are hardly ever refused
    warmup = fit.diagnostics["warmup_evaluations"]
    assert first_draw == pytest.approx(warmup, abs=longest_path)
    assert fit.evaluations - warmup > 5 * longest_path


class CountedNetwork(Network):
    runs_in_torch = False  # a recording would replay the steps without calling it

    def log_likelihood(self, theta, x, y, xp=np):
        if xp.__name__ == "jax.numpy":
            theta = counted(theta, len(x) / ROWS)
        else:
            CALLS.add(len(x) / ROWS, np.array(theta.tolist()))
        return super().log_likelihood(theta, x, y, xp)


@pytest.mark.slow
@pytest.mark.parametrize("hidden", [(), (2,)])
@pytest.mark.parametrize(
    "method",
    [*SAMPLERS, "sghmc[chains={},steps=500,batch=1000]", "swag[steps=200]", *OTHERS, *PARTICLES],
)
def test_the_count_on_a_network_is_that_of_its_rows(monkeypatch, calls, method, hidden):
    monkeypatch.setattr(NetworkDensity, "fits_one_kernel", lambda *_: False)  # it has no callbacks
    if method in OTHERS:  # their start runs the network without the density

        def forward(network, theta, x, xp=np):
            calls.add(len(x) / ROWS, theta)
            return network.predictor.forward(theta, x, xp)

        monkeypatch.setattr(CountedNetwork, "forward", forward)
    fit = harness.fit(method.format(2), network_problem(hidden))
    assert fit.evaluations == pytest.approx(calls.total(), rel=1e-9)


@pytest.mark.slow
def test_an_anchor_that_follows_the_chain_is_counted(monkeypatch, calls):
    monkeypatch.setattr(NetworkDensity, "fits_one_kernel", lambda *_: False)
    monkeypatch.setattr(sghmc, "refine_mode", lambda *arguments: None)
    fit = sghmc.fit(network_problem(), chains=1, steps=500, batch=32)
    assert fit.evaluations == pytest.approx(calls.total(), rel=1e-9)


def network_problem(hidden=()):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, 2))
    y = x.sum(axis=1) + rng.normal(size=ROWS)
    return Problem(x=x, y=y, model=CountedNetwork(inputs=2, hidden=hidden))


@pytest.mark.parametrize("method", ["linear", "gibbs[draws=10]", "perceptron"])
def test_a_method_that_never_evaluates_the_density_has_no_count(method):
    model = Model(inputs=1, noise=Noise.known(1))
    assert harness.fit(method, Problem(x=[0.0, 1.0], y=[0, 1], model=model)).evaluations is None
