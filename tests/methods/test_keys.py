"""The random keys of compiled loops, against a published stream and the laws of chance."""

import jax
import numpy as np
import pytest
from scipy import stats

from methods._shared.compilation.keys import quick_key, seed_of


def test_the_numbers_are_those_of_splitmix64():
    def numbers(seed):
        return jax.random.bits(quick_key(seed), (3,), np.uint64)

    with jax.enable_x64(True):
        found = jax.jit(numbers)(np.uint64(1234567))
    assert found.tolist() == [6457827717110365317, 3203168211198807973, 9817491932198370423]


def test_keys_that_are_split_again_and_again_give_independent_uniforms():
    """As a sampler does: one key goes on, and the others are used up."""

    def step(key, _):
        key, first, second = jax.random.split(key, 3)
        third = jax.random.fold_in(second, 1)
        key = quick_key(seed_of(key))
        return key, [jax.random.uniform(each, (2,)) for each in (first, third)]

    with jax.enable_x64(True):
        _, drawn = jax.jit(lambda seed: jax.lax.scan(step, quick_key(seed), length=50_000))(7)
    uniforms = np.hstack(drawn)
    with_next = np.hstack([uniforms[:-1], uniforms[1:]])
    assert len(np.unique(uniforms)) == uniforms.size
    assert stats.kstest(uniforms.ravel(), "uniform").pvalue > 0.001
    assert np.corrcoef(with_next.T) == pytest.approx(np.eye(8), abs=0.02)


def test_single_precision_is_refused():
    with jax.enable_x64(False), pytest.raises(RuntimeError, match="enable_x64"):
        quick_key(0)
