"""The gate's parts, each against something independent."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import expit, ndtr, ndtri
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import GammaRegressor, LinearRegression, LogisticRegression

import harness
from harness.predictives.parts.repairs import QuantileCurve, QuantileMoves, TargetValues
from harness.stats.conformal import conformal_quantiles, conformal_reach
from harness.stats.dependence import Dependence
from harness.stats.splits import deal, split_units
from harness.trust.gate.learner.boosters import trees_of
from harness.trust.gate.learner.losses import LogOdds, LogVariance, Mean
from harness.trust.gate.learner.model import LearningRows, learn
from harness.trust.gate.learner.trees import LEAVES
from harness.trust.gate.learner.trend import fit_trend

ENDS = np.array([0.05, 0.95])


def test_the_stored_trees_predict_what_scikit_learn_does():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 4)).astype(np.float32).astype(float)
    y = np.sin(2 * x[:, 0]) + x[:, 1] * (x[:, 2] > 0)
    booster = HistGradientBoostingRegressor(max_leaf_nodes=LEAVES, max_iter=40, max_bins=64)
    booster.fit(x[:2000], y[:2000])
    ours = y[:2000].mean() + trees_of(booster, 40, x[2000:2100]).predict(x[2000:])
    assert ours == pytest.approx(booster.predict(x[2000:]), abs=1e-5)


@pytest.mark.parametrize("change", ["hidden", "sides swapped", "leaves rescaled"])
def test_trees_that_scikit_learn_stores_in_another_way_are_refused(change):
    x = np.random.default_rng(0).normal(size=(300, 2))
    booster = HistGradientBoostingRegressor(max_leaf_nodes=LEAVES, max_iter=5).fit(x, x[:, 0])
    changed = SimpleNamespace(loss=booster.loss, staged_predict=booster.staged_predict)
    if change != "hidden":
        changed._predictors = copy.deepcopy(booster._predictors)
        nodes = changed._predictors[-1][0].nodes
        if change == "sides swapped":
            nodes[["left", "right"]] = nodes[["right", "left"]].copy()
        else:
            nodes["value"] /= booster.learning_rate
    with pytest.raises(harness.InputError, match="cannot be made with scikit-learn"):
        trees_of(changed, 5, x)


@pytest.mark.parametrize(
    ("loss", "draw", "peer"),
    [
        (Mean(), lambda rng, f: rng.normal(f), LinearRegression()),
        (LogVariance(), lambda rng, f: rng.normal(0, np.exp(f / 2)) ** 2, GammaRegressor(alpha=0)),
        (
            LogOdds(),
            lambda rng, f: (rng.random(len(f)) < expit(f)) * 1.0,
            LogisticRegression(C=1e9),
        ),
    ],
)
def test_a_clear_trend_is_the_maximum_likelihood_one(loss, draw, peer):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 3))
    y = draw(rng, 0.2 + x @ [0.5, -0.4, 0.3])
    _, slopes = fit_trend(x, y, np.zeros(len(y)), loss, 1.0)
    assert slopes == pytest.approx(peer.fit(x, y).coef_.ravel(), abs=0.01)


def test_a_trend_finds_three_inputs_among_a_hundred_and_none_in_noise():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2000, 100)), rng.normal(size=2000)
    _, slopes = fit_trend(x, 0.15 * x[:, :3].sum(axis=1) + noise, 0 * noise, Mean(), 1.0)
    assert slopes[:3] == pytest.approx(0.15, abs=0.05)
    assert np.abs(slopes[3:]).max() < 0.02
    assert np.abs(fit_trend(x, noise, 0 * noise, Mean(), 1.0)[1]).max() < 0.02


def test_learned_log_odds_are_added_to_those_given():
    rng = np.random.default_rng(0)
    x, start = rng.normal(size=(12_000, 2)), rng.normal(-1, 1.5, 12_000)
    happened = (rng.random(12_000) < expit(start + 1.2 * (np.abs(x[:, 0]) > 1))) * 1.0
    model, _ = learn(
        LearningRows(x, np.arange(12_000) % 3, Dependence()), happened, LogOdds(), start
    )
    assert model.predict(np.array([[-1.5, 0], [0, 0], [1.5, 0]])) == pytest.approx(
        [1.2, 0, 1.2], abs=0.2
    )


@pytest.mark.parametrize("n", [19, 50, 333, 2000])
def test_conformal_quantiles_cover_at_least_their_level(n):
    """Between the k-th and the l-th of n values lies a share (l − k) / (n + 1), on average."""
    low, high = conformal_quantiles(np.arange(1.0, n + 1), ENDS)
    assert 0.9 <= (high - low) / (n + 1) <= 0.9 + 0.25 / n**0.5 + 2 / n
    assert (
        0.9 <= conformal_reach(-np.arange(1.0, n + 1), 0.9) / (n + 1) <= 0.9 + 0.25 / n**0.5 + 1 / n
    )
    fewer = conformal_quantiles(np.arange(1.0, n + 1), ENDS, inflation=5)
    assert fewer[0] <= low and fewer[1] >= high


def test_no_split_parts_a_group_or_a_step_of_time():
    rng = np.random.default_rng(0)
    codes = rng.zipf(1.7, 3000) % 400
    for dependence in (Dependence(groups=codes), Dependence(time=codes)):
        part = deal(split_units(3000, dependence), 2, rng)
        assert all(len(set(part[codes == code])) == 1 for code in set(codes))
        assert 0.3 < part.mean() < 0.7


def test_a_curve_through_normal_quantiles_is_that_normal_far_beyond_its_ends():
    scores, y = ndtri([0.1, 0.3, 0.5, 0.9]), np.array([-40, 2.0, 3.0, 3.1, 90])
    curve = QuantileCurve(np.tile(3 + 2 * scores, (5, 1)), scores, 1.0)
    assert curve.score_of(y, 0) == pytest.approx((y - 3) / 2)
    assert curve.value_at((y[:, None] - 3) / 2)[:, 0] == pytest.approx(y)


def moves(count):
    return QuantileMoves(ENDS, np.tile(0.4 + 1.5 * ndtri(ENDS), (count, 1)))


def test_a_moved_density_integrates_to_its_cdf():
    distribution = (
        harness.Distribution(stats.gamma([2.0]))
        .with_moved_quantiles(moves(1), TargetValues())
        .univariate
    )
    area = integrate.quad(lambda y: np.exp(distribution.log_density(np.array([y])))[0], 0, 3)[0]
    expected = ndtr((ndtri(stats.gamma(2).cdf(3)) - 0.4) / 1.5)
    assert [area, distribution.cdf(np.array([3.0]))[0]] == pytest.approx([expected] * 2)
    assert distribution.quantiles(np.array([expected]))[0] == pytest.approx(3)


def test_moved_counts_are_counts_whose_probabilities_sum_to_their_cdf():
    distribution = (
        harness.Distribution(stats.poisson([3.0] * 40))
        .with_moved_quantiles(moves(40), TargetValues())
        .univariate
    )
    counts = np.arange(40.0)
    assert np.exp(distribution.log_density(counts)).cumsum() == pytest.approx(
        distribution.cdf(counts)
    )
    assert np.exp(distribution.log_density(counts)).sum() == pytest.approx(1)
    assert (distribution.log_density(counts + 0.5) == -np.inf).all()


def test_a_moved_mixture_has_its_interval_where_it_was_told_to():
    means, sds = np.array([[-1.0, 0, 4]]), np.array([[0.3, 1, 2]])
    moved = harness.NormalMixture(means, sds).with_moved_quantiles(moves(1), TargetValues())
    grid = np.linspace(-20, 30, 50_001)
    old, new = (
        stats.norm(m, s).cdf(grid[:, None]).mean(axis=1)
        for m, s in ((means, sds), (moved.means, moved.sd))
    )
    assert np.interp(ENDS, new, grid) == pytest.approx(
        np.interp(ndtr(moves(1).scores[0]), old, grid), abs=1e-4
    )
