"""A reshaped prediction's density, CDF, quantiles and moments agree with each other."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr

import harness
from harness.predictives import Reshaped
from harness.predictives.parts.bounds import Bounds
from harness.predictives.parts.error_shape import ErrorShape
from harness.predictives.parts.repairs import Reshaping

SCORES = np.linspace(-7, 7, 141)
SKEWED = ErrorShape(SCORES, 3 * np.expm1(SCORES / 3))
GIVEN = {
    "normal": harness.Normal([1.0], 2.0),
    "mixture": harness.NormalMixture([[-3.0, 1.0, 9.0]], [[0.5, 1.0, 2.0]]),
    "gamma": harness.Distribution(stats.gamma([3.0])),
    "counts": harness.Distribution(stats.poisson([3.0])),
    "large counts": harness.Distribution(stats.poisson([900.0])),
}


def reshaped(form, bounds):
    return Reshaped.of(GIVEN[form], Reshaping(np.array([0.2]), np.array([0.7]), SKEWED), bounds)


def test_a_normal_with_exponentiated_errors_is_log_normal():
    predictive = reshaped("normal", Bounds())
    truth = stats.lognorm(1 / 3, loc=1.4 - 4.2, scale=4.2)
    assert predictive.quantile([0.01, 0.7])[0] == pytest.approx(truth.ppf([0.01, 0.7]), abs=0.002)
    assert predictive.mean == pytest.approx(truth.mean(), rel=1e-3)
    assert predictive.sd == pytest.approx(truth.std(), rel=1e-3)
    nll = predictive.summarise([3.0], 0.9, seed=0).points["nll"]
    assert nll == pytest.approx(-truth.logpdf(3), abs=0.02)


@pytest.mark.parametrize("bounds", [Bounds(), Bounds(1, 1000), Bounds(2, 5)], ids=str)
@pytest.mark.parametrize("form", GIVEN)
def test_the_moments_are_those_of_the_quantiles(form, bounds):
    predictive = reshaped(form, bounds)
    scores = np.linspace(-5, 5, 2001)
    weights = stats.norm.pdf(scores) / stats.norm.pdf(scores).sum()
    (values,) = predictive.quantile(ndtr(scores))
    mean = weights @ values
    sd = np.sqrt(weights @ (values - mean) ** 2)
    assert predictive.mean == pytest.approx(mean, abs=0.01 * sd + 1e-9)
    assert predictive.sd == pytest.approx(sd, rel=0.01, abs=1e-9)


@pytest.mark.parametrize("form", ["normal", "mixture", "gamma"])
def test_the_density_and_the_mass_on_the_bound_add_up_to_the_cdf(form):
    edges = np.linspace(1, 12, 2001)
    y = np.r_[1, (edges[1:] + edges[:-1]) / 2]
    predictive = reshaped(form, Bounds(low=1)).take(np.zeros(len(y), int))
    mass, *densities = np.exp(predictive.univariate.log_density(y))
    summed = mass + np.r_[0, np.cumsum(densities * np.diff(edges))]
    assert mass > 0
    assert summed == pytest.approx(predictive.cdf(edges), abs=1e-3)
    assert predictive.cdf(0.99) == pytest.approx(0)
    assert predictive.cdf(predictive.quantile(0.8)) == pytest.approx(0.8)


def test_the_probabilities_of_counts_add_up_to_the_cdf():
    counts = np.arange(8.0)
    predictive = reshaped("counts", Bounds(0, 7)).take(np.zeros(8, int))
    summed = np.cumsum(np.exp(predictive.univariate.log_density(counts)))
    assert summed == pytest.approx(predictive.cdf(counts))
    assert summed[-1] == pytest.approx(1)
