from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from harness import Bernoulli, NormalMixture
from harness.core.posterior import Posterior
from harness.execution.fits.fitting import FitFacts, Fitted

UNITS = [(0.0, 1.0), (1e9, 1.0), (0.0, 1e-30)]  # offsets and scales


def stored(**fields):
    """A fit as the cache gives it back, and the bytes that it takes there."""
    content = Fitted(FitFacts(), **fields).to_bytes()
    return Fitted.from_bytes(content), len(content)


def normals(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize(("offset", "scale"), UNITS)
def test_a_mixture_of_many_draws_takes_two_bytes_each_and_keeps_its_scores(offset, scale):
    means = offset + scale * normals(500, 200)
    fitted, size = stored(test=NormalMixture(means, scale))
    assert size < 2.2 * means.size

    y = np.full(500, offset + 2 * scale)
    exact = -np.log(stats.norm.pdf(y[:, None], means, scale).mean(axis=1))
    assert fitted.test.summarise(y, 0.9, seed=0).points["nll"] == pytest.approx(exact, abs=1e-4)


def test_a_mixture_of_narrow_components_is_not_stepped():
    means = normals(500, 200)
    fitted, _ = stored(test=NormalMixture(means, 1e-4))
    assert np.array_equal(fitted.test.means, means)


def test_a_mixture_from_a_formula_is_stored_by_its_factors():
    x = normals(2000, 1)
    noise = np.linspace(0.5, 2, 128)
    mixture = NormalMixture(x + x**2 / noise, np.sqrt(1 + x**2) * noise)
    fitted, size = stored(test=mixture)
    assert size < mixture.means.nbytes / 20
    assert fitted.test.means == pytest.approx(mixture.means, abs=1e-9, rel=0)
    assert fitted.test.sd == pytest.approx(mixture.sd, rel=1e-9)

    # One row that the others do not predict is not smoothed away.
    means = mixture.means.copy()
    means[1, 5] += 0.01
    fitted, _ = stored(test=NormalMixture(means, mixture.sd))
    assert fitted.test.means == pytest.approx(means, abs=1e-3, rel=0)


def test_draws_of_a_probability_are_stored_as_their_summary():
    drawn = Bernoulli.from_logits(normals(300, 200) + 30 * normals(300, 1))
    fitted, size = stored(test=drawn)
    assert size < drawn.p.nbytes / 20

    rows = np.arange(0, 300, 3)
    y = rows % 2
    expected = drawn.take(rows).summarise(y, 0.5, seed=0)
    assert fitted.test.take(rows).summarise(y, 0.5, seed=0).digest() == expected.digest()


def test_joint_draws_keep_whole_numbers_and_close_ties():
    batches = np.arange(100).reshape(10, 10)
    counts = np.random.default_rng(0).poisson(40, (100, 199)).astype(float)
    nearly_equal = normals(1, 199) + 1e-6 * normals(100, 199)
    for draws in (counts, nearly_equal):
        fitted, _ = stored(joint={"draws": draws, "batches": batches})
        assert np.array_equal(fitted.joint["draws"], draws)


@pytest.mark.parametrize(("offset", "scale"), UNITS)
def test_weights_are_stepped_with_the_named_values_that_repeat_them(offset, scale):
    weights = offset + scale * normals(4000, 10)
    values = np.column_stack([weights[:, 3], 2 * weights[:, 0], weights[:, 1]])
    fitted, size = stored(posterior=Posterior(weights, ["a", "b", "c"], values, chains=4))
    assert size < weights.nbytes / 2
    assert np.abs(fitted.posterior.weights - weights).max() < 2e-4 * scale
    assert np.array_equal(fitted.posterior.values[:, [0, 2]], fitted.posterior.weights[:, [3, 1]])
    assert np.array_equal(fitted.posterior.values[:, 1], values[:, 1])
    assert fitted.posterior.chains == 4


def test_weights_with_a_sharp_peak_keep_their_ranks():
    draws = normals(4000, 4)
    funnel = draws[:, 1:] * np.exp(1.5 * draws[:, :1])
    fitted, size = stored(posterior=Posterior(funnel, [], np.empty((4000, 0))))
    assert size < 0.6 * funnel.nbytes
    moves = stats.rankdata(fitted.posterior.weights, axis=0) - stats.rankdata(funnel, axis=0)
    assert np.abs(moves).max() <= 1


def test_weights_with_a_thin_ridge_or_an_atom_stay_exact():
    plain = Posterior(normals(4000, 3), [], np.empty((4000, 0)))
    ridge = plain.weights[:, :1] + 1e-4 * plain.weights
    with_atom = np.maximum(plain.weights, 0.1)
    for weights in (ridge, with_atom):
        fitted, _ = stored(posterior=replace(plain, weights=weights))
        assert np.array_equal(fitted.posterior.weights, weights)
