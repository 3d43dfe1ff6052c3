"""What we use of other libraries beyond their documented interface.

A library may change these without notice, and a density would then be wrong without a word. Each
test fails when its library does.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pyro
import pyro.distributions as dist
import pytest
import torch
from scipy import stats

from harness import Model, Problem
from harness.core.batches import _factorises_matrices
from harness.core.programs import indices
from harness.core.programs.formula import separated
from harness.core.programs.numpyro import tracing
from harness.core.programs.pyro import function, sites

DATA = np.array([0.5, -1.0, 2.0])
IS_COUNTED = [True, False, True]


def test_a_callers_pyro_plate_does_not_reach_the_model():
    """`_DIM_ALLOCATOR._stack` holds the dimensions that plates have taken."""

    def model(y):
        mean = pyro.sample("mean", dist.Normal(0.0, 1.0))
        with pyro.plate("rows", len(y)):
            pyro.sample("y", dist.Normal(mean, 1.0), obs=y)

    problem = Problem(model=Model.from_pyro(model, {"y": DATA}))
    expected = stats.norm.logpdf(0.3) + stats.norm.logpdf(DATA, 0.3).sum()
    with pyro.plate("particles", 1):
        assert problem.log_joint(np.array([0.3])) == pytest.approx(expected)
        with pyro.plate("after", 2):
            value = pyro.sample("value", dist.Normal(0.0, 1.0))
    assert value.shape == (2, 1)  # the caller's own dimension was still taken


def test_pyro_marks_a_deterministic_site():
    def model():
        pyro.deterministic("derived", torch.ones(()))

    site = pyro.poutine.trace(model).get_trace().nodes["derived"]
    assert sites.is_derived(site) and not sites.is_data(site)


def test_the_mask_of_a_pyro_distribution_is_found():
    def model():
        masked = dist.Exponential(torch.ones(3)).mask(torch.tensor(IS_COUNTED))
        pyro.sample("y", masked, obs=torch.tensor(DATA))

    site = pyro.poutine.trace(model).get_trace().nodes["y"]
    assert sites.weights_of_terms(site).tolist() == [1, 0, 1]
    assert function._lies_in_support(site)  # the negative value is masked


def test_the_mask_of_a_numpyro_distribution_is_found():
    def model():
        masked = numpyro.distributions.Normal(np.zeros(3)).mask(np.array(IS_COUNTED))
        numpyro.sample("y", masked, obs=DATA)

    assert tracing.counted_elements(tracing.first_run(model)["y"]).tolist() == IS_COUNTED


def test_jax_tells_which_index_was_out_of_bounds_and_in_what_operation():
    beyond = np.array([5])
    of_reading = indices._first_fault(lambda theta: jnp.asarray(theta)[beyond], size=3)
    of_writing = indices._first_fault(lambda theta: jnp.asarray(theta).at[beyond].set(1), size=3)
    assert indices._is_of_writing(of_writing) and not indices._is_of_writing(of_reading)
    words = indices._in_words(str(of_reading), {"effect": (3,)})
    assert words == "takes index 5 of an array shaped like 'effect', whose size is 3"


@pytest.mark.parametrize(
    "factorise", [jnp.linalg.cholesky, jnp.linalg.inv, jnp.linalg.eigh, jnp.linalg.svd]
)
def test_jax_lists_factorisations_under_the_names_that_are_looked_for(factorise):
    matrices = np.ones((2, 3, 3), np.float32)
    assert _factorises_matrices(factorise, matrices)
    assert not _factorises_matrices(jnp.exp, matrices)


def test_the_compilers_input_shows_sizes_library_calls_and_callbacks():
    def formula_of(log_density, size):
        formula, _ = separated(log_density, size)
        return formula

    def calling_python(theta):
        result = jax.ShapeDtypeStruct((), np.float32)
        one = jax.pure_callback(lambda _: np.float32(1), result, jax.lax.stop_gradient(theta))
        return one * theta.sum()

    assert formula_of(jnp.sum, 3).fits_one_kernel
    assert not formula_of(jnp.sum, 100_000).fits_one_kernel
    assert not formula_of(lambda theta: jnp.sort(theta)[0], 3).fits_one_kernel
    assert formula_of(jnp.sum, 3) == formula_of(jnp.sum, 3)
    assert formula_of(calling_python, 3) != formula_of(calling_python, 3)
