import numpy as np
import pytest
from scipy import signal, stats

from harness import Fit, Model
from harness.core.posterior import Posterior
from harness.scoring.metrics.fit_metrics import weight_coverage
from harness.scoring.metrics.weights import gaussian_kl, gaussian_moments, kl_floor


def test_weight_coverage_ignores_a_noise_column():
    model = Model(inputs=3)
    draws = np.random.default_rng(0).normal(size=(4000, 5))
    posterior = Posterior.of(Fit.from_draws(model, draws), model)
    assert weight_coverage(posterior, np.array([0, 1.5, -1.8, 3]), 0.9).mean() == 0.5


def test_kl_agrees_with_simulation_and_ignores_units():
    reference = np.array([0.0, 1.0]), np.array([[1.0, 0.9], [0.9, 1.0]])
    other = np.array([0.5, 1.0]), np.diag([0.5, 2.0])
    first, second = stats.multivariate_normal(*reference), stats.multivariate_normal(*other)
    draws, kl = first.rvs(200_000, random_state=0), gaussian_kl(reference, other)
    assert kl == pytest.approx(np.mean(first.logpdf(draws) - second.logpdf(draws)), rel=0.01)
    units = np.array([1e-9, 1e9])
    scaled = [(mean * units, cov * np.outer(units, units)) for mean, cov in (reference, other)]
    assert gaussian_kl(*scaled) == pytest.approx(kl)


@pytest.mark.parametrize(
    "flatten", [lambda d: d[:3], lambda d: d[:, [0, 1, 1]], lambda d: 0 * d + 0.1]
)
def test_singular_covariances_give_nan(flatten):
    draws = np.random.default_rng(1).normal(size=(100, 3))
    full, flat = gaussian_moments(draws), gaussian_moments(flatten(draws))
    assert np.isnan(
        [gaussian_kl(full, flat), gaussian_kl(flat, full), kl_floor(flatten(draws))]
    ).all()


@pytest.mark.parametrize(("weights", "memory"), [(1, 0.0), (3, 0.0), (31, 0.0), (5, 0.8)])
def test_floor_is_the_kl_of_an_exact_method(weights, memory):
    noise = np.random.default_rng(2).normal(size=(400 // weights + 20, 1100, weights))
    chains = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=1)[:, 100:]
    exact = np.zeros(weights), np.eye(weights)
    kl = np.mean([gaussian_kl(gaussian_moments(chain), exact) for chain in chains])
    assert np.mean([kl_floor(chain) for chain in chains]) == pytest.approx(kl, rel=0.2)
