import tracemalloc

import numpy as np
import pytest
import scoringrules
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from harness.base.errors import InputError
from harness.predictives.bernoulli import Bernoulli
from harness.predictives.mixture import NormalMixture
from harness.predictives.normal import Normal
from harness.predictives.samples import Samples


def summary(predictive, y, level=0.9):
    return predictive.summarise(y, level, seed=0).points


@pytest.mark.parametrize(
    ("predictive", "y", "nll"),
    [
        (Normal([0], 2), 2, 2.112086),
        (Normal([0], 1), 40, 800.9189),
        (NormalMixture([[0, 0]], 1), 40, 800.9189),
        (NormalMixture([[-2, 2]], 1), 2, 1.611750),
        (Bernoulli([0.0]), 1, np.inf),
    ],
)
def test_known_nll(predictive, y, nll):
    assert summary(predictive, [y])["nll"][0] == pytest.approx(nll, rel=1e-6)


def test_normal_agrees_with_scipy_and_scoringrules():
    rng = np.random.default_rng(0)
    mean, y, sd = *rng.normal(size=(2, 50)), rng.uniform(0.2, 3, 50)
    points = summary(Normal(mean, sd), y[:, None], level=0.8)
    assert_allclose([points["low"], points["high"]], stats.norm.interval(0.8, mean, sd))
    assert_allclose(points["crps"], scoringrules.crps_normal(y, mean, sd))
    assert_array_equal(points["inside"], (points["low"] <= y) & (y <= points["high"]))
    assert {values.shape for values in points.values()} == {(50,)}


@pytest.mark.parametrize("count", [1, 3, 100, 501])
@pytest.mark.parametrize("sd_shape", ["scalar", "point", "component", "both"])
def test_mixture_agrees_with_exact_formulas(count, sd_shape):
    rng, n = np.random.default_rng(1), 80
    shape = {"scalar": (), "point": (n, 1), "component": (1, count), "both": (n, count)}[sd_shape]
    means, sd = rng.gamma(2, size=(n, count)), rng.uniform(0.5, 1.5, shape)
    y, sds = rng.normal(2, 2, n), np.broadcast_to(sd, (n, count))
    points, parts = summary(NormalMixture(means, sd), y), stats.norm(means, sds)
    assert_allclose(stats.norm.cdf(points["z"]), parts.cdf(y[:, None]).mean(axis=1))
    assert_allclose(np.exp(-points["nll"]), parts.pdf(y[:, None]).mean(axis=1))
    assert_allclose(points["sd"] ** 2, (means**2 + sds**2).mean(axis=1) - means.mean(axis=1) ** 2)
    # 500 independent draws would miss by 0.013 and 5% at a point.
    held = (parts.cdf(points["high"][:, None]) - parts.cdf(points["low"][:, None])).mean(axis=1)
    assert np.sqrt(np.mean((held - 0.9) ** 2)) < 0.01
    exact = scoringrules.crps_mixnorm(y[:8], means[:8], sds[:8], np.full((8, count), 1 / count))
    assert np.sqrt(np.mean((points["crps"][:8] / exact - 1) ** 2)) < 0.025


def test_monte_carlo_error_cancels_over_points_that_share_their_components():
    rng = np.random.default_rng(2)
    means, sd = rng.normal(size=(1, 500)), rng.uniform(0.5, 2, (1, 500))
    points = summary(NormalMixture(np.repeat(means, 2000, axis=0), sd), np.ones(2000))
    exact = scoringrules.crps_mixnorm(1.0, means[0], sd[0], np.full(500, 1 / 500))
    assert points["crps"].mean() == pytest.approx(exact, rel=0.002)
    assert stats.norm.cdf(points["high"].mean(), means, sd).mean() == pytest.approx(0.95, abs=0.001)


def test_mixture_scores_are_unclipped_in_both_tails():
    y = np.array([-1e4, -40, -9, 9, 40, 1e4])
    assert_allclose(summary(NormalMixture(np.zeros((6, 3)), 1), y)["z"], y, rtol=1e-9)


def test_mixture_interval_at_a_high_level():
    points = summary(NormalMixture([[0.0]], 1), [0], level=0.999)
    assert points["high"][0] == pytest.approx(stats.norm.ppf(0.9995), rel=1e-3)


def test_crps_of_draws_is_the_fair_one():
    assert summary(Samples([[0, 2]]), [1])["crps"][0] == 0
    rng = np.random.default_rng(3)
    draws, y = rng.normal(size=(30, 17)), rng.normal(size=30)
    points = summary(Samples(draws), y)
    assert_allclose(points["crps"], scoringrules.crps_ensemble(y, draws, estimator="fair"))
    assert "nll" not in points


@pytest.mark.parametrize("count", [2, 5, 100])
def test_ranks_of_few_draws_are_exactly_normal(count):
    values = np.random.default_rng(0).standard_t(3, (20_000, count + 1))
    points = summary(Samples(values[:, 1:]), values[:, 0])
    assert stats.kstest(points["z"], "norm").pvalue > 0.001
    assert points["inside"].mean() == pytest.approx(0.9, abs=0.007)


def test_ranks_of_tied_draws_are_exactly_normal():
    values = np.random.default_rng(4).poisson(1.0, (10_000, 41))
    assert stats.kstest(summary(Samples(values[:, 1:]), values[:, 0])["z"], "norm").pvalue > 0.001


def test_interval_of_draws_holds_what_coverage_says():
    values = np.random.default_rng(5).normal(size=(2000, 20))
    y, points = values[:, 0], summary(Samples(values[:, 1:]), values[:, 0])
    assert_array_equal(points["inside"], (points["low"] <= y) & (y <= points["high"]))


def test_draws_of_p():
    p = np.random.default_rng(6).random((40, 31)).astype(np.float32)
    points = summary(Bernoulli(p), np.ones(40))
    assert_allclose(points["p"], p.mean(axis=1), rtol=1e-6)
    assert_allclose(points["p_sd"], p.std(axis=1, ddof=1), rtol=1e-5)
    interval = np.quantile(p, [0.1, 0.9], axis=1)
    assert_allclose([points["p_low"], points["p_high"]], interval, rtol=1e-5)


@pytest.mark.parametrize(
    ("predictive", "y", "message"),
    [
        (Samples([[1, 1], [2, 2]]), [0, 0], "all draws are equal"),
        (Normal([0, 0], 1), [0, np.nan], "row 1"),
        (Normal([0, 0], 1), [0], "2 predictions and 1 targets"),
        (Bernoulli([0.5, 0.5]), [0, 2], "0 or 1"),
    ],
)
def test_bad_input_gives_no_score(predictive, y, message):
    with pytest.raises(InputError, match=message):
        summary(predictive, y)


@pytest.mark.parametrize("make", [Samples, lambda values: NormalMixture(values, 1), Bernoulli])
def test_a_compact_prediction_changes_no_point_and_needs_little_memory(make):
    values = np.random.default_rng(7).random((4000, 1000), dtype=np.float32)
    predictive, y = make(values), np.ones(4000)
    tracemalloc.start()
    points = predictive.summarise(y, 0.9, seed=0, for_distances=True).points
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 3
    np.testing.assert_equal(points, summary(predictive, y))
    assert type(points) is dict


def test_the_log_odds_of_draws_stay_exact_where_every_probability_underflows():
    logits = np.array([[-900.0, -901.0], [900.0, 901.0], [-50.0, 50.0], [45.0, 45.0]])
    far = 900 - np.log((1 + np.exp(-1)) / 2)
    assert_allclose(Bernoulli.from_logits(logits).log_odds, [-far, far, 0, 45], atol=1e-12)
