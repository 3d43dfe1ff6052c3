"""What keeps a fit on a long table small. `benchmarks/many_rows.py` measures it."""

import numpy as np
import pytest

from harness import Model, Noise, NormalMixture
from harness.core.scaling import Scaling
from methods import mfvi
from tests.methods._problems import simulate


@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_restoring_in_place_gives_the_same_numbers_and_spares_the_callers_array(precision):
    given = np.arange(6, dtype=precision).reshape(2, 3)
    scaling = Scaling(y_shift=1e9, y_scale=0.5)
    restored = scaling.restore(NormalMixture(given, 2.0), in_place=True)
    assert restored.means.tolist() == (1e9 + 0.5 * np.arange(6).reshape(2, 3)).tolist()
    assert restored.sd.item() == 1
    assert not restored.means.flags.writeable
    assert given.ravel().tolist() == list(range(6))


@pytest.mark.slow
def test_mfvi_finds_the_exact_posterior_from_blocks_of_rows():
    problem = simulate(Model(inputs=3, bias=False, noise=Noise.known(0.5)), rows=20_000)
    covariance = np.linalg.inv(problem.x.T @ problem.x / 0.5**2 + np.eye(3))
    mean = covariance @ problem.x.T @ problem.y / 0.5**2
    sd = np.sqrt(covariance.diagonal())

    fit = mfvi.fit(problem)
    assert fit.converged
    assert (fit.weights.mean(axis=0) - mean) / sd == pytest.approx(0, abs=0.1)
    assert fit.weights.std(axis=0) == pytest.approx(sd, rel=0.06)
