import numpy as np
import pytest
from scipy import stats

from harness.report.content.comparison import compare, mean_and_error
from harness.scoring.registry import describe_metric

NAN = np.nan
NOISE = np.random.default_rng(0).normal(0, 0.001, (3, 5))


def standings(values, metric="crps", overlap=0.0):
    about = describe_metric(metric)
    return compare(np.array(values, float), about, level=0.9, overlap=overlap, error_rate=0.05)


def places(values, metric="crps"):
    return [standing.place for standing in standings(values, metric)]


def test_mean_and_error_agree_with_scipy():
    values = np.array([1.0, 4.0, NAN, 2.5])
    assert mean_and_error(values) == pytest.approx((2.5, stats.sem(values, nan_policy="omit")))
    assert np.isnan(mean_and_error(values[:1])[1])


@pytest.mark.parametrize(("metric", "side"), [("crps", "greater"), ("accuracy", "less")])
def test_the_p_values_are_scipys_on_the_repeats_that_both_have(metric, side):
    values = np.random.default_rng(1).normal(size=(3, 7)) + np.array([[0], [1], [2]])
    values[1, 2] = values[2, 5] = NAN
    least = [
        min(
            stats.ttest_rel(values[i], values[j], nan_policy="omit", alternative=side).pvalue
            for j in {0, 1, 2} - {i}
        )
        for i in range(3)
    ]
    expected = stats.false_discovery_control(np.minimum(2 * np.array(least), 1))
    assert [each.p_value for each in standings(values, metric)] == pytest.approx(expected)


def test_overlapping_training_sets_widen_the_test():
    values = np.random.default_rng(2).normal([[3], [0]], size=(2, 10))
    differences = values[0] - values[1]
    t = differences.mean() / np.sqrt((1 / 10 + 0.25) * differences.var(ddof=1))
    assert standings(values, overlap=0.25)[0].p_value == pytest.approx(2 * stats.t.sf(t, 9))


def test_a_steady_gap_among_large_swings_is_worse_or_tied_by_its_size():
    swings = np.array([1.0, 9.0, 4.0, 20.0, 2.0])
    assert places(swings + NOISE + [[0], [0.5], [0.03]]) == ["best", "worse", "tied"]


@pytest.mark.parametrize("repeats", [5, 20])
def test_few_standings_are_false_among_ten_equal_and_three_bad_methods(repeats):
    rng, means = np.random.default_rng(3), np.r_[[1.0] * 10, 1.02, 1.05, 1.3]
    found = np.array([places(rng.normal(means[:, None], 0.005, (13, repeats))) for _ in range(100)])
    worse, tied = found == "worse", found == "tied"
    assert worse[:, :10].sum() <= 0.05 * worse.sum() and worse[:, 11:].mean() > 0.9
    assert tied[:, 10:].sum() <= 0.05 * tied.sum() and tied.sum() > 100


def test_a_noisy_method_is_undecided_and_is_told_what_would_decide_it():
    noisy = standings([1 + NOISE[0], [0.9, 1.4, 0.95, 1.3, 1.05]])[1]
    assert (noisy.place, noisy.won) == ("undecided", 2)
    t = 0.12 / np.std([0.9, 1.4, 0.95, 1.3, 1.05], ddof=1)
    assert noisy.needed == min(n for n in (10, 15, 20, 30) if stats.t.sf(t * n**0.5, n - 1) < 0.05)


def test_distances_are_compared_on_a_log_scale():
    best = np.array([0.03, 0.04, 0.03, 0.04, 0.035])
    erratic = [2, 5, 700, 8, 60]
    assert places([best, erratic], "kl_nuts") == ["best", "worse"]
    assert places([best, erratic]) == ["best", "undecided"]


def test_errors_on_both_sides_of_the_ideal_do_not_cancel():
    assert places([[1.77, 0.44, 0.52, 1.76, 0.36], 1.15 + NOISE[0]], "anees") == ["worse", "best"]
    assert places([[0.8, 1, 0.8, 1, 0.8], 0.88 + NOISE[0]], "coverage") == ["worse", "best"]
    assert places(NOISE + np.array([[0.5], [1.6], [3.0]]), "anees") == ["worse", "best", "worse"]


def test_the_coverage_of_a_few_weights_is_judged_by_its_mean():
    """Two weights give 0, 0.5 or 1 a repeat; intervals that always cover must not win."""
    assert places([[1.0, 1.0, 1.0, 1.0, 0.5], [1.0] * 5], "weight_coverage")[0] == "best"


@pytest.mark.parametrize("repeats", [1, 2])
def test_too_few_repeats_get_no_test(repeats):
    first, second = standings(NOISE[:2, :repeats] + [[1], [2]])
    assert (first.place, second.place, second.is_tested) == ("best", "undecided", False)


def test_failing_on_the_hard_repeats_does_not_make_a_method_best_or_tied():
    assert places([[1.0, 1.1, 1.2, NAN, NAN], [1.0, 1.1, 1.2, 9.0, 9.0]]) == ["undecided", "best"]
    assert places([[0.9, NAN, NAN], [1.0, 0.1, 0.1]]) == ["undecided", "best"]


def test_an_infinite_score_is_never_best():
    assert places([[1, np.inf, 1], [5, 6, 7], [np.inf] * 3]) == ["worse", "best", "worse"]
    assert places([[np.inf] * 3] * 2) == ["undecided"] * 2


def test_rounding_errors_are_no_difference():
    assert places([[1.0, 2.0, 3.0], np.array([1.0, 2.0, 3.0]) + 1e-12]) == ["best"] * 2


def test_an_erratic_best_does_not_shelter_a_method_that_another_beats():
    erratic = [0.1, 1.9, 0.2, 1.8, 0.5]
    assert places([erratic, 1 + NOISE[0], 1.3 + NOISE[1]]) == ["best", "undecided", "worse"]
