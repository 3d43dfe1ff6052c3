import numpy as np
import pytest
from scipy import stats
from scipy.special import betaln

from harness.scoring.metrics.dyadic import dyadic_batches, joint_nll_of_labels, joint_nll_of_numbers

BATCHES = np.arange(3000).reshape(300, 10)


def test_a_batch_holds_ten_different_rows_near_two_places():
    x = np.random.default_rng(0).random((1000, 1))
    batches = dyadic_batches(x, 50)
    assert batches.shape == (50, 10) and all(len(set(rows)) == 10 for rows in batches)
    assert np.ptp(x[batches].reshape(100, 5), axis=1).max() < 0.03
    assert len(dyadic_batches(x[:9], 50)) == 0


@pytest.mark.parametrize("shared", [0.0, 0.5, 0.99])
def test_numbers_get_the_nll_of_their_multivariate_normal(shared):
    covariance = shared * np.kron(np.eye(2), np.ones((5, 5))) + (1 - shared) * np.eye(10)
    normal = stats.multivariate_normal(cov=covariance, seed=0)
    y, draws = normal.rvs(300).ravel(), normal.rvs((300, 199)).swapaxes(1, 2).reshape(3000, 199)
    points = {"y": y, "z": y, "nll": -stats.norm.logpdf(y)}
    exact = -normal.logpdf(y[BATCHES]).mean() / 10
    assert joint_nll_of_numbers(points, draws, BATCHES) == pytest.approx(exact, abs=0.012)


def test_several_outputs_count_both_kinds_of_correlation():
    rows, outputs = 0.5 * np.ones((10, 10)) + 0.5 * np.eye(10), [[1, 0.9], [0.9, 1]]
    normal = stats.multivariate_normal(cov=np.kron(rows, outputs), seed=0)
    y = normal.rvs(300).reshape(3000, 2)
    draws = normal.rvs((300, 199)).swapaxes(1, 2).reshape(3000, 2, 199)
    points = {"y": y, "nll": -stats.multivariate_normal(cov=outputs).logpdf(y)}
    exact = -normal.logpdf(y.reshape(300, 20)).mean() / 10
    assert joint_nll_of_numbers(points, draws, BATCHES) == pytest.approx(exact, abs=0.03)


@pytest.mark.parametrize("certainty", [2.0, 1000.0])
def test_labels_get_the_nll_of_their_beta_binomial(certainty):
    rng = np.random.default_rng(0)
    y = rng.random((300, 10)) < rng.beta(certainty, certainty, (300, 1))
    copies = rng.random((300, 10, 8, 199)) < rng.beta(certainty, certainty, (300, 1, 1, 199))
    ones = y.sum(axis=1)
    exact = betaln(certainty, certainty) - betaln(certainty + ones, certainty + 10 - ones)
    points = {"y": y.ravel(), "nll": np.full(3000, np.log(2))}
    assert joint_nll_of_labels(points, copies, BATCHES) == pytest.approx(
        exact.mean() / 10, abs=0.004
    )
