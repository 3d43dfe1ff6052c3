"""Models that once got a verdict they did not deserve. Predictions are N(0, 1) unless stated."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import ndtr, ndtri

import harness
from benchmarks._simulations import mixture, rare
from benchmarks.attacks import WRONG
from benchmarks.trust_maps import BACKGROUNDS, T3_SDS
from harness import Bernoulli, Normal, Samples
from harness.base.settings import Settings

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def standard(x, y, **settings):
    return harness.evaluate(x, y, Normal(np.zeros(len(y)), 1), **settings)


@pytest.mark.parametrize(("bias", "sd"), BACKGROUNDS.values(), ids=BACKGROUNDS)
def test_a_slight_overall_fault_hides_no_grave_local_one(rng, bias, sd):
    x = rng.random((20_000, 20))
    inside = (x[:, :2] > 0.875).all(axis=1)
    result = standard(x, rng.normal(bias, np.where(inside, 1.7, sd)))
    box = result.findings.iloc[0]
    assert (box.feature_1, box.feature_2, result.verdict) == ("x1", "x2", "rejected")
    assert (box.sd_ratio, box.coverage) == pytest.approx((1.7, 0.667), rel=0.12)
    assert box.bias == pytest.approx(-bias, abs=0.3)
    assert result.findings.kind.tolist() == ["box", "all"][: 1 + (bias > 0 or sd > 1)]
    verdicts = result.lookup(x, strict=True).verdict
    assert (verdicts[inside] == "rejected").mean() > 0.9
    assert (verdicts != result.lookup(x).verdict)[~inside].mean() < 0.01


@pytest.mark.parametrize(("share", "verdict"), [(1, "trusted"), (0.1, "rejected"), (0, "rejected")])
@pytest.mark.parametrize("flipped", [False, True])
def test_a_rare_event_is_judged_by_its_own_rate(rng, share, verdict, flipped):
    x = rng.random((20_000, 3))
    p = rare(rng, x)
    y, claimed = rng.random(20_000) < p, share * p
    result = harness.evaluate(x, y ^ flipped, Bernoulli(1 - claimed if flipped else claimed))
    assert result.verdict == verdict
    assert result.regions.n.tolist() == [5000] * 4
    assert share == 1 or "predicts class 1 at" in result.reason


def test_an_event_that_was_ruled_out_is_never_trusted(rng):
    x, p = np.arange(8000.0), np.tile([0.0, 0.5], 4000)
    y = rng.random(8000) < p
    assert harness.evaluate(x, y, Bernoulli(p), leaf_size=2000).verdict == "trusted"
    y[10] = True
    result = harness.evaluate(x, y, Bernoulli(p), leaf_size=2000)
    assert result.lookup([10.0, 7000.0]).verdict.tolist() == ["rejected", "trusted"]
    assert result.reason == "what it gave probability 0 happened in 1 row"
    assert result.findings.description.item().startswith("row 10 ")


@pytest.mark.parametrize(
    ("factor", "verdict"), [(1, "trusted"), (100, "rejected"), (0.3, "rejected")]
)
def test_zeros_drown_no_fault_in_the_amounts(rng, factor, verdict):
    values = (rng.random((10_000, 201)) > 0.95) * rng.gamma(2, size=(10_000, 201))
    result = harness.evaluate(rng.random(10_000), values[:, 0], Samples(factor * values[:, 1:]))
    assert result.verdict == verdict
    assert factor == 1 or result.reason.startswith("apart from the value 0: predicts")


def test_a_wrong_share_of_zeros_is_named(rng):
    y, draws = rng.random(10_000) > 0.9, rng.random((10_000, 100)) > 0.95
    result = harness.evaluate(
        rng.random(10_000),
        y * rng.gamma(2, size=y.shape),
        Samples(draws * rng.gamma(2, size=draws.shape)),
    )
    assert result.reason == "predicts the value 0 at 95%, but its rate is 90%"


def test_the_right_mean_and_sd_in_the_wrong_shape(rng):
    result = standard(rng.random((5000, 2)), rng.choice([-1.0, 1.0], 5000))
    assert (result.verdict, result.metrics["trusted_share"]) == ("rejected", 0)
    assert "cover 100%" in result.reason and "shape" in result.reason


@pytest.mark.parametrize(("level", "verdict"), [(0.99, "trusted"), (0.9999, "rejected")])
def test_tails_are_judged_by_the_coverage_that_the_tolerance_allows(rng, level, verdict):
    y = stats.laplace(scale=0.5**0.5).ppf(rng.permutation(np.arange(0.5, 50_000)) / 50_000)
    result = standard(rng.random((50_000, 2)), y, level=level)
    least = 2 * ndtr(ndtri((1 + level) / 2) / 1.25) - 1
    assert (result.metrics["coverage"] > least) == (verdict == "trusted")
    whole = result.findings.query("kind == 'all'").iloc[0]
    assert "heavier tails" in whole.description and whole.within_tolerance == (verdict == "trusted")
    assert (result.verdict == "rejected") == (verdict == "rejected")


def test_grave_faults_that_cancel_reject_the_whole_space(rng):
    x = rng.random((5000, 2))
    result = standard(x, rng.normal(0, np.where(x[:, 0] > 0.75, 1.9, 0.35)))
    assert result.verdict == "rejected" and set(result.regions.verdict) == {"rejected"}


def test_a_fault_along_the_prediction_is_found_there(rng, caplog):
    x = rng.normal(size=(5000, 40))
    mean = x.sum(axis=1) / 40**0.5
    result = harness.evaluate(x, rng.normal(mean, np.exp(mean / 4)), Normal(mean, 1.06))
    assert result.findings.feature_1[0] == "predicted mean" and result.verdict == "rejected"
    assert result.metrics["trusted_share"] < 0.3
    assert "trusted" not in set(result.lookup(x, strict=True).verdict)


def test_a_trend_names_the_inputs_that_carry_it_and_gates_them(rng, workspace):
    x = rng.normal(size=(5000, 30))
    along = (x[:, :6].sum(axis=1) - x[:, 6:12].sum(axis=1)) / 12**0.5
    result = standard(x, rng.normal(0.4 * along), out="map")
    trend = result.findings.query("kind == 'trend'").iloc[0]
    named = re.findall(r"(high|low) x(\d+)", trend.description)
    assert len(named) == 4 and all(int(number) <= 12 for _, number in named)
    assert len({(way == "high") == (int(number) <= 6) for way, number in named}) == 1
    for gate in (result, harness.load("map")):
        assert (gate.lookup(x[abs(along) > 2], strict=True).verdict == "rejected").mean() > 0.9


def test_one_wild_row_is_named_and_rejects_nothing(rng):
    x, y = rng.random((4001, 3)), rng.normal(size=4001)
    y[1234] = -10
    result = standard(x, y)
    assert result.findings.description.tolist() == [
        "row 1234 (counting from 0): predicts 10 too high; check its data"
    ]
    assert "rejected" not in set(result.lookup(x, strict=True).verdict)
    assert (result.verdict, result.reason) == (
        "inconclusive",
        "within the tolerance on average, but off in 1 single row",
    )


def test_a_finding_says_when_a_few_rows_drive_it(rng):
    x, y = np.arange(4000.0), rng.normal(size=4000)
    y[[10, 50, 90, 130, 170]] = [9, -9, 9, -9, 9]
    assert "driven by 5 rows" in standard(x[:500], y[:500]).findings.description[0]
    assert "driven by 3 rows" in standard(x[:100], y[:100]).reason


@pytest.mark.parametrize("name", [name for name in WRONG if "groups" not in name])
def test_no_sentence_contradicts_itself(rng, name):
    each = WRONG[name](rng, rng.random((3000, 5)))
    with warnings.catch_warnings(action="ignore"):
        result = harness.evaluate(each.x, each.y, each.predictive)
    for text in [result.reason, *result.regions.reason, *result.findings.description]:
        if match := re.search(r"cover ([\d.]+)% \(.*too (narrow|wide)", text):
            assert (float(match[1]) < 90) == (match[2] == "narrow"), text
        if match := re.search(r"(over|under)confident: ([\d.]+)% sure, but ([\d.]+)% right", text):
            assert (float(match[2]) > float(match[3])) == (match[1] == "over"), text
        if match := re.search(r"at (\S+), but its rate is ([\d.]+%)", text):
            assert match[1] != match[2], text


@pytest.mark.parametrize("ratio", [1.3, 1.5])
def test_for_heavy_tails_trust_means_the_coverage_that_is_promised(rng, ratio):
    """The tolerance is on the normal scores: a t(3) that is 1.3 times too narrow still keeps it."""
    result = mixture(np.zeros(100), T3_SDS, ratio)(rng, rng.random((20_000, 2))).trust_map(
        Settings(leaf_size=5000)
    )
    true_coverage = 2 * stats.t.cdf(stats.t.ppf(0.95, 3) / ratio, 3) - 1
    assert (result.count("trusted") > 0) == (0.812 < true_coverage < 0.960)
    assert all(
        0.8 < each.numbers["sd_ratio"] < 1.25
        for each in result.regions
        if each.verdict == "trusted"
    )


def test_counts_whose_draws_are_all_zero_in_some_rows(rng):
    values = rng.poisson(0.05 * rng.uniform(0.1, 1.9, (5000, 1)), (5000, 201))
    assert not values[:, 1:].any(axis=1).all()
    result = harness.evaluate(rng.random(5000), values[:, 0], Samples(values[:, 1:]))
    assert result.verdict != "rejected" and result.findings.empty
    assert np.isfinite(list(result.metrics.values())).all() and "anees" not in result.metrics


@pytest.mark.parametrize(
    "rounded",
    [
        lambda v: v.astype(np.float32),
        lambda v: v.astype(np.float32).astype(float),
        lambda v: 0.27 + 0.133 * ((v - 0.27) / 0.133),
        lambda v: 0.27 + 0.133 * ((v - 0.27) / 0.133).astype(np.float32).astype(float),
    ],
)
def test_ties_survive_rounding(rng, rounded):
    x, values = rng.random(3000), rng.integers(0, 6, (3000, 51)) / 10
    exact = harness.evaluate(x, values[:, 0], Samples(values[:, 1:]))
    result = harness.evaluate(x, values[:, 0], Samples(rounded(values[:, 1:])))
    assert result.regions.p_value.tolist() == exact.regions.p_value.tolist()
    assert result.verdict == "trusted"


def test_draws_that_happen_to_be_close_are_no_finding_along_the_sd(rng):
    values = rng.normal(size=(50_000, 11)) * np.exp(rng.normal(size=(50_000, 1)))
    summary = Samples(values[:, 1:]).summarise(values[:, 0], 0.9, seed=0)
    along = summary.points[summary.axes["predicted sd"]]
    assert_allclose(along, values.std(axis=1, ddof=1), atol=1e-5 * along.std())  # its rounding
    assert abs(stats.spearmanr(along, abs(summary.points["z"])).statistic) < 0.015


def test_many_labels_give_balanced_regions(rng, workspace):
    x = pd.DataFrame(
        {name: [f"{name}{i:02}" for i in rng.integers(32, size=8000)] for name in "ab"}
    )
    y = rng.normal(0, np.where(x.a < "a08", 2, 1))
    result = standard(x, y, leaf_size=1000, out="map")
    assert result.regions.n.between(400, 1000).all() and not result.notes
    for gate in (result, harness.load("map")):
        assert (
            gate.lookup(x).region.value_counts().sort_index().tolist() == result.regions.n.tolist()
        )
    sides = result.bounds.set_index(["region", "feature"]).high
    assert all(
        sides[region, f"a={label}"] == 1
        for region, label in zip(result.lookup(x).region[:99], x.a, strict=False)
    )
    assert "a is one of a00, a01" in Path("map/summary.md").read_text()


def test_advice_never_asks_for_a_leaf_size_that_is_already_given(rng):
    flags = 1.0 * (rng.random((5000, 3)) < 0.02)
    (advice,) = standard(flags, rng.normal(size=5000), leaf_size=1000).notes
    assert "rare values" in advice and "leaf size" not in advice


@pytest.mark.slow
def test_a_task_too_small_for_trust_says_so_in_place_of_a_share(cli):
    done = cli("run", "--methods", "linear", "--tasks", "collinear[n_test=200]", "--repeats", 1)
    assert done.stdout.count("too few points") == 2


def test_rare_errors_where_the_model_is_sure_deny_trust():
    """Among all rows errors are common, so that their gap alone would pass."""
    rng = np.random.default_rng(0)
    p = np.r_[rng.uniform(0.5, 0.95, 5000), np.full(5000, 1 - 0.058 / 5000)]
    x, y = np.arange(10_000), rng.random(10_000) < p
    right = harness.evaluate(x, y, harness.Bernoulli(p), leaf_size=5000)
    y[5400::800] = False
    wrong = harness.evaluate(x, y, harness.Bernoulli(p), leaf_size=5000)
    assert right.regions.verdict.tolist() == ["trusted", "trusted"]
    assert wrong.regions.verdict.tolist() == ["trusted", "rejected"]


def test_a_maps_lookup_trusts_no_row_in_a_place_that_the_scan_found():
    rng = np.random.default_rng(0)
    x, new = rng.random((2, 5000, 10))
    result = harness.evaluate(
        x, rng.normal(0, 1 + (x[:, 9] > 0.95)), harness.Normal(0 * x[:, 0], 1)
    )
    new[:, 9] = 0.97
    assert "trusted" not in set(result.lookup(new).verdict)
    assert (result.lookup(new, strict=False).verdict == "trusted").mean() > 0.5
