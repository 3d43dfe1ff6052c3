import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from harness.base.errors import InputError
from harness.predictives.bernoulli import Bernoulli
from harness.predictives.mixture import NormalMixture
from harness.predictives.normal import Normal
from harness.predictives.samples import Samples


def summary(predictive, seed):
    return predictive.summarise(np.zeros(len(predictive)), 0.9, seed, for_distances=True)


def distance(a, b):
    return summary(a, seed=0).distance(summary(b, seed=1))


def test_closed_forms():
    first, second = Normal([0, 0, 0], 1), Normal([1, -3, 0], [2, 1, 1])
    assert_allclose(distance(first, second), [1.166631, 3, 0], rtol=1e-6)
    assert_allclose(distance(Bernoulli([0.2]), Bernoulli([[0.5, 0.6, 0.7]])), 0.4)


def test_mixture_against_normal_agrees_with_quadrature():
    means, grid = np.random.default_rng(0).gamma(2, size=(5, 200)), np.linspace(-10, 20, 1501)
    cdf = stats.norm.cdf(grid[:, None, None], means, 0.5).mean(axis=2)
    exact = np.trapezoid(np.abs(cdf - stats.norm.cdf(grid, 2, 1)[:, None]), grid, axis=0)
    assert_allclose(distance(NormalMixture(means, 0.5), Normal(np.full(5, 2), 1)), exact, rtol=0.03)


@pytest.mark.parametrize("count", [2, 7, 63, 64, 65, 200])
def test_samples_agree_with_scipy(count):
    rng = np.random.default_rng(1)
    a, b = rng.standard_t(3, (10, count)), rng.normal(0.5, 2, (10, 333))
    exact = [stats.wasserstein_distance(*pair) for pair in zip(a, b, strict=True)]
    assert_allclose(distance(Samples(a), Samples(b)), exact, rtol=0.05)
    assert_allclose(distance(Samples(a), Samples(b + 99)), 99 + b.mean(1) - a.mean(1), rtol=1e-6)


def test_a_large_offset_costs_no_precision():
    assert distance(NormalMixture([[1e9]], 0.01), Normal([1e9], 0.01))[0] < 2e-5


@pytest.mark.parametrize("other", [Bernoulli([0.5]), Normal([0, 0], 1)])
def test_unlike_predictions_are_refused(other):
    with pytest.raises(InputError):
        distance(Normal([0], 1), other)
