import shutil

import numpy as np
import pytest
import scoringrules
from scipy import stats

from benchmarks.standings import same_posterior, same_test_rows
from harness.base.settings import Settings
from harness.report.content.common.scores import score_tasks
from harness.report.content.document import compose
from harness.results.storage.folder import RunFolder
from harness.scoring.comparisons.standings import rank_over_repeats
from harness.scoring.metrics.registry import describe_metric
from harness.stats.comparison import Thresholds, weigh
from harness.stats.estimates import Estimate, mean_and_error
from tests.report.folders import task, write_folder

NAN = np.nan
NOISE = np.random.default_rng(0).normal(0, 0.001, (3, 5))


def standings(values, metric="crps", overlap=0.0):
    about = describe_metric(metric)
    return rank_over_repeats(np.array(values, float), about, Settings(), overlap=overlap)


def outcomes(values, metric="crps"):
    return [standing.outcome for standing in standings(values, metric)]


def test_mean_and_error_agree_with_scipy():
    values = np.array([1.0, 4.0, NAN, 2.5])
    assert mean_and_error(values) == pytest.approx((2.5, stats.sem(values, nan_policy="omit")))
    assert np.isnan(mean_and_error(values[:1])[1])


@pytest.mark.parametrize(("metric", "side"), [("nll", "greater"), ("accuracy", "less")])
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
    assert standings(np.exp(values), overlap=0.25)[0].p_value == pytest.approx(2 * stats.t.sf(t, 9))


def test_a_steady_gap_among_large_swings_is_worse_or_tied_by_its_size():
    swings = np.array([1.0, 9.0, 4.0, 20.0, 2.0])
    assert outcomes(swings * (NOISE + np.array([[1], [1.05], [1.02]]))) == ["best", "worse", "tied"]
    assert outcomes(swings + NOISE + [[0], [0.05], [0.02]], "nll") == ["best", "worse", "tied"]


@pytest.mark.parametrize("repeats", [5, 20])
def test_few_standings_are_false_among_ten_equal_and_three_bad_methods(repeats):
    rng, means = np.random.default_rng(3), np.r_[[1.0] * 10, 1.04, 1.07, 1.3]
    found = np.array(
        [outcomes(rng.normal(means[:, None], 0.005, (13, repeats))) for _ in range(100)]
    )
    worse, tied = found == "worse", found == "tied"
    assert worse[:, :10].sum() <= 0.05 * worse.sum() and worse[:, 11:].mean() > 0.9
    assert tied[:, 10:].sum() <= 0.05 * tied.sum() and tied.sum() > 100


def test_a_noisy_method_is_undecided_and_is_told_what_would_decide_it():
    noisy = standings([1 + NOISE[0], [0.9, 1.4, 0.95, 1.3, 1.05]], "nll")[1]
    assert (noisy.outcome, noisy.won) == ("undecided", 2)
    t = 0.12 / np.std([0.9, 1.4, 0.95, 1.3, 1.05], ddof=1)
    assert noisy.needed == min(n for n in (10, 15, 20, 30) if stats.t.sf(t * n**0.5, n - 1) < 0.05)


def test_distances_and_positive_scores_are_compared_on_a_log_scale():
    best = np.array([0.03, 0.04, 0.03, 0.04, 0.035])
    erratic = [2, 5, 700, 8, 60]
    assert outcomes([best, erratic], "kl_nuts") == ["best", "worse"]
    assert outcomes([best, erratic], "crps") == ["best", "worse"]
    assert outcomes([best, erratic], "nll") == ["best", "undecided"]


def test_errors_on_both_sides_of_the_ideal_do_not_cancel():
    assert outcomes([[1.77, 0.44, 0.52, 1.76, 0.36], 1.15 + NOISE[0]], "anees") == ["worse", "best"]
    assert outcomes([[0.8, 1, 0.8, 1, 0.8], 0.88 + NOISE[0]], "coverage") == ["worse", "best"]
    assert outcomes(NOISE + np.array([[0.5], [1.6], [3.0]]), "anees") == ["worse", "best", "worse"]


def test_the_coverage_of_a_few_weights_is_judged_by_its_mean():
    """Two weights give 0, 0.5 or 1 a repeat; intervals that always cover must not win."""
    assert outcomes([[1.0, 1.0, 1.0, 1.0, 0.5], [1.0] * 5], "weight_coverage")[0] == "best"


@pytest.mark.parametrize("repeats", [1, 2])
def test_too_few_repeats_get_no_test(repeats):
    first, second = standings(NOISE[:2, :repeats] + [[1], [2]])
    assert (first.outcome, second.outcome, second.is_tested) == ("best", "undecided", False)


def test_failing_on_the_hard_repeats_does_not_make_a_method_best_or_tied():
    assert outcomes([[1.0, 1.1, 1.2, NAN, NAN], [1.0, 1.1, 1.2, 9.0, 9.0]]) == ["undecided", "best"]
    assert outcomes([[0.9, NAN, NAN], [1.0, 0.1, 0.1]]) == ["undecided", "best"]


def test_an_infinite_score_is_never_best():
    assert outcomes([[1, np.inf, 1], [5, 6, 7], [np.inf] * 3]) == ["worse", "best", "worse"]
    assert outcomes([[np.inf] * 3] * 2) == ["undecided"] * 2


def test_rounding_errors_are_no_difference():
    assert outcomes([[1.0, 2.0, 3.0], np.array([1.0, 2.0, 3.0]) + 1e-12]) == ["best"] * 2


def test_an_erratic_best_does_not_shelter_a_method_that_another_beats():
    erratic = [0.1, 1.9, 0.2, 1.8, 0.5]
    assert outcomes([erratic, 1 + NOISE[0], 1.3 + NOISE[1]]) == ["best", "undecided", "worse"]


@pytest.mark.parametrize(
    ("least", "expected"),
    [
        (0.01, ["worse", "better", "worse", "tied", "undecided"]),
        (1.0, ["tied", "tied", "worse", "tied", "undecided"]),
    ],
)
def test_a_real_difference_is_a_tie_if_it_is_below_the_least_that_counts(least, expected):
    means = np.array([0.5, -0.5, 2.0, 0.1, 0.1])
    errors = np.array([0.1, 0.1, 0.1, 0.1, 1.0])
    excess = Estimate(means, errors, degrees=np.full(5, 30))
    evidence = weigh(excess, Thresholds(rounding=0.001, least=least, margin=1.0))
    assert evidence.verdicts(0.05).tolist() == expected


def test_a_sum_of_estimates_is_tested_as_in_welchs_test():
    rng = np.random.default_rng(0)
    samples = rng.normal(1, 3, size=5), rng.normal(size=40)
    first, second = (
        Estimate.over_repeats(each.mean(), each.std(ddof=1), np.array(len(each)), overlap=0)
        for each in samples
    )
    expected = stats.ttest_ind(*samples, equal_var=False).pvalue
    assert (first + -second).p_not_zero() == pytest.approx(expected)


def schools(path, distances, floors):
    """A task like `eight-schools`: the same data in every repeat, and no test rows."""
    metrics = {("nuts", "posterior_mean[mu]"): [4.4] * 5}
    metrics["nuts", "parameter_distance_nuts_floor"] = floors
    metrics |= {(method, "parameter_distance_nuts"): each for method, each in distances.items()}
    fixed = task("schools", n_test=0, data_digests=["same"] * 5)
    methods = ["nuts", *distances]
    return compose(write_folder(path, [fixed], methods, metrics=metrics, references=["nuts"]))


def test_on_the_same_data_a_method_far_from_the_reference_is_worse(tmp_path):
    distances = {"hmc": 0.03 + NOISE[0], "mfvi": 0.08 + NOISE[1], "laplace": [2.1] * 5}
    fresh = schools(tmp_path / "fresh", distances, floors=0.04 + NOISE[2])
    found = fresh.tasks[0].standings("parameter_distance_nuts")
    assert [each.outcome for each in found.values()] == ["undecided", "worse", "worse"]
    assert "mfvi and laplace are shown to be worse on these data" in " ".join(fresh.answer)

    # One set of the reference's draws may lie towards hmc and away from mfvi, in every repeat.
    stored = schools(tmp_path / "stored", distances, floors=[0.04] * 5)
    found = stored.tasks[0].standings("parameter_distance_nuts")
    assert [each.outcome for each in found.values()] == ["undecided", "undecided", "worse"]


def test_one_set_of_reference_draws_makes_no_false_loser():
    exact, equally_far, twice_as_far = same_posterior(
        1, 30, np.random.default_rng(0), one_reference=True
    )
    assert max(exact, equally_far) <= 0.05 and twice_as_far > 0.9


def test_seeds_alone_would_make_false_losers_on_the_same_test_rows():
    by_seeds, with_rows, bad_found = same_test_rows("rmse", 0.1, 100, np.random.default_rng(0))
    assert by_seeds > 0.5 and with_rows <= 0.1 and bad_found > 0.9


def test_methods_that_draw_nothing_are_tested_over_the_fixed_rows(run, plugin, workspace):
    rng = np.random.default_rng(0)
    y = rng.normal(size=60)
    np.save(workspace / "y.npy", y)
    (workspace / "fixed.py").write_text(
        '"""The same rows in every repeat."""\n'
        "import numpy as np\n"
        "from harness import Model, Task\n"
        "def make(repeat):\n"
        "    x, y = np.arange(60.0), np.load('y.npy')\n"
        "    return Task(x_train=x, y_train=y, x_test=x, y_test=y, model=Model(inputs=1))\n"
    )
    shifts = {"centred": 0.0, "shifted": 0.3}
    methods = [plugin(name, f"mean += {shift} * sd") for name, shift in shifts.items()]
    path = run(methods, "./fixed.py", repeats=3).path

    centred, shifted = (
        scoringrules.crps_normal(y, y.mean() + shift * y.std(), y.std())
        for shift in shifts.values()
    )
    # The log of the ratio of the means, with its error over the rows by the delta method.
    error = stats.sem(shifted / shifted.mean() - centred / centred.mean())
    expected = stats.t.sf(np.log(shifted.mean() / centred.mean()) / error, df=len(y) - 1)
    standing = score_tasks(RunFolder(path))[0].standings("crps")["shifted"]
    assert standing.outcome == "undecided"
    assert standing.p_value == pytest.approx(2 * expected, rel=1e-3)  # corrected for two methods

    assert "crps" in RunFolder(path).points("fixed", 0, "shifted").group("test")  # for any form
    shutil.rmtree(path / "points")
    assert not score_tasks(RunFolder(path))[0].is_tested("crps")
