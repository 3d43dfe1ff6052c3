import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from harness.stats.elementary import entropy_terms, log_of_sum, logistic, mean_ranks, variances

LOGS = np.array([-np.inf, -800, -700, -40, -1, 0, 1e-20, 3, 40, 800])


def test_the_functions_equal_the_libraries_to_their_far_ends():
    log_odds = np.append(LOGS, [np.inf, np.nan])
    assert_allclose(logistic(log_odds), special.expit(log_odds), rtol=1e-14)
    assert_allclose(log_of_sum(LOGS[:, None], LOGS[1:]), np.logaddexp(LOGS[:, None], LOGS[1:]))
    p = special.expit(log_odds)
    assert_allclose(entropy_terms(p), special.entr(p), rtol=1e-14)


@pytest.mark.parametrize("shape", [(300, 500), (7, 2, 9), (0, 3)])
def test_variances_of_single_precision_lose_nothing_to_a_large_mean(shape):
    draws = np.random.default_rng(0).normal(1e4, 1, shape).astype(np.float32)
    assert_allclose(variances(draws), draws.var(axis=-1, dtype=float), rtol=1e-12)


@pytest.mark.parametrize("values", [[3, 1, 2], [2, np.nan, 2, -1, np.inf, np.inf, 2], [5]])
def test_ties_share_their_mean_rank(values):
    assert_array_equal(mean_ranks(np.array(values)), stats.rankdata(values, nan_policy="omit"))
