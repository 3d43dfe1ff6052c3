import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from harness.stats.corrections import benjamini_hochberg
from harness.stats.exact_tests import binomial_p, poisson_binomial_log_p
from harness.stats.few_draws import rank_coverage, rank_response
from harness.stats.row_sets import RowSets
from harness.stats.tails import binomial_tails, deflated
from harness.trust.evidence.tolerance import Tolerance


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("n", [1, 2, 9, 40])
def test_binomial_sums_the_counts_that_are_no_likelier(level, n):
    mass = stats.binom.pmf(np.arange(n + 1), n, level)
    expected = [mass[mass <= each * (1 + 1e-7)].sum() for each in mass]
    assert_allclose(binomial_p(np.arange(n + 1), n, level), expected, rtol=1e-8)


@pytest.mark.parametrize("level", [0.01, 0.5, 0.9])
def test_binomial_equals_scipys_for_many_trials_of_different_numbers(level):
    trials = np.repeat([313, 5000, 1_000_000], 5)
    sds = np.tile([-9, -1, 0, 0.3, 4], 3) * np.sqrt(trials * level * (1 - level))
    counts = np.rint(trials * level + sds).clip(0, trials).astype(int)
    expected = [stats.binomtest(k, n, level).pvalue for k, n in zip(counts, trials, strict=True)]
    assert_allclose(binomial_p(counts, trials, level), expected, rtol=1e-8)


def test_benjamini_hochberg_makes_scipys_claims():
    for p in np.random.default_rng(0).random((50, 12)).round(1) ** 4:
        assert (benjamini_hochberg(p, 0.05) == (stats.false_discovery_control(p) <= 0.05)).all()


def test_benjamini_hochberg_steps_up():
    claims = benjamini_hochberg(np.array([0.9, 0.02, 0.024, 0.04]), 0.05)
    assert claims.tolist() == [False, True, True, False]


def log_p_by_recursion(p):
    log_mass = np.zeros(1)
    with np.errstate(divide="ignore"):
        for chance in p:
            stay, rise = log_mass + np.log1p(-chance), log_mass + np.log(chance)
            log_mass = np.logaddexp(np.append(stay, -np.inf), np.append(-np.inf, rise))
    lower, upper = np.logaddexp.accumulate(log_mass), np.logaddexp.accumulate(log_mass[::-1])[::-1]
    return np.minimum(np.log(2) + np.where(np.arange(len(p) + 1) < p.sum(), lower, upper), 0)


@pytest.mark.parametrize("n", [1, 3, 41, 300])
@pytest.mark.parametrize("shapes", [(1, 1), (0.01, 0.01), (0.2, 5), (0.5, 1e6), (50, 50)])
def test_poisson_binomial_agrees_with_the_recursion_at_every_count(n, shapes):
    p = np.random.default_rng(n).beta(*shapes, n)
    outcomes = np.arange(n) < np.arange(n + 1)[:, None]
    groups = RowSets([np.arange(n)] * (n + 1))
    log_p = poisson_binomial_log_p(outcomes.ravel(), p[groups.rows], groups)
    assert_allclose(log_p, log_p_by_recursion(p), atol=1e-5)


def test_poisson_binomial_of_many_points():
    n, groups = 200_000, RowSets([np.arange(200_000)])
    log_p = poisson_binomial_log_p(np.arange(n) < 61_500, np.full(n, 0.3), groups)
    assert log_p[0] == pytest.approx(np.log(2 * stats.binom.sf(61_499, n, 0.3)), abs=1e-5)


@pytest.mark.parametrize("draws", [2, 10, 100])
def test_rank_response_agrees_with_simulation(draws):
    rng, response = np.random.default_rng(0), rank_response(draws)

    def scores(bias, ratio):
        rank = rng.binomial(draws, stats.norm.cdf(rng.normal(bias, ratio, 200_000)))
        return stats.norm.ppf((rank + rng.random(200_000)) / (draws + 1))

    assert response.mean(0.25) == pytest.approx(scores(0.25, 1).mean(), abs=0.008)
    for ratio in (0.8, 1, 1.25, 3):
        assert response.sd(ratio) == pytest.approx(scores(0, ratio).std(), rel=0.006)


@pytest.mark.parametrize("draws", [2, 10, 100])
def test_the_coverage_of_ranks_agrees_with_simulation(draws):
    rng = np.random.default_rng(0)
    for ratio in (0.8, 1, 1.25):
        rank = rng.binomial(draws, stats.norm.cdf(rng.normal(0, ratio, 200_000)))
        inside = np.abs((rank + rng.random(200_000)) / (draws + 1) - 0.5) <= 0.45
        assert rank_coverage(draws, 0.9, ratio) == pytest.approx(inside.mean(), abs=0.003)


def test_tails_agree_with_scipy_and_stay_finite_beyond_it():
    count, n = np.array([0, 3, 40, 9000]), np.array([50, 50, 50, 10_000])
    tails = binomial_tails(count, n, 0.1)
    assert_allclose(tails[0], stats.binom.logcdf(count, n, 0.1), atol=1e-12)
    assert_allclose(tails[1, :3], stats.binom.logsf(count - 1, n, 0.1)[:3], atol=1e-12)
    assert tails[1, 3] == pytest.approx(stats.binom.logpmf(9000, 10_000, 0.1), rel=1e-3)


def test_a_deflated_test_is_that_of_fewer_rows():
    log_p = stats.norm.logsf([-1.0, 2, 80])
    assert_allclose(deflated(log_p, np.array(4.0)), stats.norm.logsf([-0.5, 1, 40]))
    assert_allclose(deflated(log_p, np.array(4.0), np.array(7)), stats.t.logsf([-0.5, 1, 40], 7))


def test_the_tolerance_allows_90_percent_intervals_to_cover_812_to_960():
    band = Tolerance(0.25).coverage(0.9)
    assert (band.low, band.high) == pytest.approx((0.812, 0.960), abs=5e-4)
